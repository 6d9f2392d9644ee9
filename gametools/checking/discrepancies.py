"""What a proof file says, held against what was worked out again."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from gametools.base.result import to_plain
from gametools.checking.explanation import headline
from gametools.checking.response import Group, Response
from gametools.checking.result import CheckResult
from gametools.checking.verdict import Judgement
from gametools.game.fields import brief

_PLATFORMS = 1e-9
"""How far another machine's floats may differ, as a share of a value, beyond the value's own tolerance."""
_NUMBER = re.compile(r"-?[0-9][0-9.]*(?:e[-+][0-9]+)?")


def false_claims(claimed: dict[str, Any], result: CheckResult, in_floats: CheckResult) -> Iterator[str]:
    """``result`` may be in interval arithmetic; then ``in_floats`` says how far rounding explains a difference."""
    if claimed["verdict"] != result.verdict:
        yield f"The verdict is given as {brief(claimed['verdict'])}, but works out as {result.verdict}."
    if result.only_client is None and len(result.clients) < result.source.game.clients:
        yield f"The file lists {len(result.clients)} of the game's {result.source.game.clients} clients."
    entries = [*claimed["clients"], *claimed.get("coalitions", ())]
    by_members = {tuple(entry.get("members") or [entry["client"]]): entry for entry in entries}
    for response, rough in zip(result.responses, in_floats.responses, strict=True):
        for complaint in _about(by_members[response.members], response, rough, result.epsilon):
            yield f"For {response.subject}, {complaint}."
    for key in "epsilon", "step_sizes", "constants", "coalitions_allowed", "data":
        if key in claimed and not _agrees(claimed[key], to_plain(getattr(result, key)), 0):
            yield f"{key} is given as {brief(claimed[key])}, which is not the scenario's."
    if not 0 <= float(claimed["tolerance"]) <= 2 * in_floats.tolerance + 1e-300:
        yield f"The tolerance is given as {claimed['tolerance']}, but works out as {in_floats.tolerance:.3g}."
    members = tuple(claimed.get("worst_members") or [claimed["worst_client"]])
    named = by_members.get(members)
    worst, measure = result.worst, "upper_bound" if result.verdict == "certified" else "gain"
    if (
        named is None
        or named["client"] != claimed["worst_client"]
        or not _agrees(named[measure], by_members[worst.members][measure], 3 * in_floats.tolerance)
    ):
        yield f"The verdict turns on {worst.subject}, not on the one that the file names."
    elif not any(_reads_as(str(claimed["summary"]), each, members) for each in (result, in_floats)):
        yield f"The summary is not the true one, which is: {result.summary}"


def _about(entry: dict[str, Any], response: Response, rough: Response, epsilon: float) -> Iterator[str]:
    size = abs(response.reward_gain) + abs(response.payment_change)
    slack = 2 * rough.tolerance + (_PLATFORMS * size if response.gain_interval else 0)
    for key in "gain", "reward_gain", "payment_change", "gain_interval", "max_distortion", "truthful_utility":
        if not _agrees(entry[key], to_plain(getattr(response, key)), slack):
            yield f"{key} is given as {brief(entry[key])}, but works out as {brief(to_plain(getattr(response, key)))}"
    for key in "client", "name", "diverged":
        if entry[key] != getattr(response, key):
            yield f"{key} is given as {brief(entry[key])}, but is {brief(getattr(response, key))}"
    excused = rough.proved.rounding if rough.proved else 0.0
    if entry["unbounded"] is not False and not response.unbounded:
        yield "the gain is given as unbounded, which nothing in the file proves"
    if entry["upper_bound"] is not None:
        if response.upper_bound is None:
            yield "an upper bound is given, which nothing in the file proves"
        elif (
            not float(entry["upper_bound"]) >= (1 - _PLATFORMS) * response.upper_bound - _PLATFORMS * epsilon - excused
        ):
            yield f"the upper bound is given as {entry['upper_bound']}, but only {response.upper_bound} is proved"
    if entry["approximately_truthful"] not in (None, response.approximately_truthful, rough.approximately_truthful):
        yield "approximately_truthful is not what the witness and its bound show"
    if entry["proof"] not in (None, response.proof) and response.proof:
        yield f"the proof is named as {brief(entry['proof'])}, but is the {response.proof}"
    if not 0 <= float(entry["tolerance"]) <= 2 * rough.tolerance + 1e-300:
        yield f"the tolerance is given as {entry['tolerance']}, but works out as {rough.tolerance:.3g}"


def _agrees(claimed: Any, true: Any, slack: float) -> bool:
    if claimed == true:
        return True
    try:
        first, second = np.array(claimed, dtype=float), np.array(true, dtype=float)
    except (TypeError, ValueError):
        return False
    return first.shape == second.shape and np.allclose(first, second, rtol=_PLATFORMS, atol=slack)


def _reads_as(summary: str, result: CheckResult, members: Group) -> bool:
    """The same words, and numbers that differ by no more than their rounding.

    Another machine may break a tie otherwise, so the true summary is written about the ``members`` that the file names.
    """
    named = next(each for each in result.responses if each.members == members)
    judgement = Judgement(verdict=result.verdict, worst=named, tolerance=result.tolerance, too_coarse=False)
    expected = headline(judgement, result.source.game, result.only_client)
    if _NUMBER.sub("", summary) != _NUMBER.sub("", expected):
        return False
    given, true = ([float(text.rstrip(".")) for text in _NUMBER.findall(each)] for each in (summary, expected))
    near = 1e-6 * result.epsilon + min(3 * result.tolerance, 1e-9)
    return len(given) == len(true) and all(
        math.isclose(*pair, rel_tol=1e-3, abs_tol=near) for pair in zip(given, true, strict=True)
    )
