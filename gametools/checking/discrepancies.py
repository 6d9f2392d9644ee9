"""What a proof file says, held against what was worked out again.

Only fields are compared, never sentences, and a file may claim less than can be proved. So a proof stays valid
when a later release words its summary otherwise, or gets a tighter bound from the same multipliers.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from gametools.base.result import to_plain
from gametools.base.verdict import EXIT_CODES
from gametools.checking.response import Group, Response
from gametools.checking.result import CheckResult
from gametools.checking.verdict import Judgement, judge
from gametools.game.fields import brief

_PLATFORMS = 1e-9
"""How far another machine's floats may differ, as a share of a value, beyond the value's own tolerance."""


def members_of(entry: dict[str, Any]) -> Group:
    return tuple(entry.get("members") or [entry["client"]])


def false_claims(claimed: dict[str, Any], result: CheckResult, in_floats: CheckResult) -> Iterator[str]:
    """``result`` may be in higher precision; then ``in_floats`` says how far rounding explains a difference."""
    entries = {members_of(entry): entry for entry in (*claimed["clients"], *claimed.get("coalitions", ()))}
    weaker = _on_its_own_bounds(entries, result)
    # A sampled violation that a proved bound rules out is no weaker claim, but a false one.
    if claimed["verdict"] not in (result.verdict, result.verdict if weaker.verdict == "violated" else weaker.verdict):
        yield f"The verdict is given as {brief(claimed['verdict'])}, but works out as {result.verdict}."
    opening = str(claimed.get("summary")).partition(":")[0]
    if opening in EXIT_CODES and opening != claimed["verdict"]:
        yield f"The summary opens with another verdict than the file's. The true one is {result.summary}"
    if result.only_client is None and len(result.clients) < result.source.game.clients:
        yield f"The file lists {len(result.clients)} of the game's {result.source.game.clients} clients."
    for response, rough in zip(result.responses, in_floats.responses, strict=True):
        for complaint in false_claims_about(entries[response.members], response, rough, result.epsilon):
            yield f"For {response.subject}, {complaint}."
    for key in "epsilon", "step_sizes", "constants", "coalitions_allowed":
        if key in claimed and not _agrees(claimed[key], to_plain(getattr(result, key)), 0):
            yield f"{key} is given as {brief(claimed[key])}, which is not the scenario's."
    if "data" in claimed and not (result.data.agrees_with(claimed["data"]) if result.data else claimed["data"] is None):
        yield f"data is given as {brief(claimed['data'])}, which is not the scenario's."
    if not 0 <= float(claimed["tolerance"]) <= 2 * in_floats.tolerance + 1e-300:
        yield f"The tolerance is given as {claimed['tolerance']}, but works out as {in_floats.tolerance:.3g}."
    yield from _about_the_worst(claimed, entries, (result.worst, weaker.worst), 3 * in_floats.tolerance)


def _on_its_own_bounds(entries: dict[Group, dict[str, Any]], result: CheckResult) -> Judgement:
    """The judgement where each bound is only as tight as the file says, and never tighter than is proved."""

    def loosened(response: Response) -> Response:
        given, proved = entries[response.members]["upper_bound"], response.upper_bound
        bound = None if given is None or proved is None else max(proved, float(given))
        return dataclasses.replace(response, upper_bound=bound)

    # No looser bound certifies what the true ones do not, so their verdict also tells whether anyone is missing.
    return judge([*map(loosened, result.responses)], result.epsilon, is_complete=result.verdict == "certified")


def _about_the_worst(
    claimed: dict[str, Any], entries: dict[Group, dict[str, Any]], worst: tuple[Response, Response], slack: float
) -> Iterator[str]:
    """The file may name the worst by the true bounds or by its own, or anyone who ties with either."""
    named = entries.get(tuple(claimed.get("worst_members") or [claimed["worst_client"]]))
    measure = "upper_bound" if claimed["verdict"] == "certified" else "gain"
    if (
        named is None
        or named["client"] != claimed["worst_client"]
        or not any(_agrees(named[measure], entries[each.members][measure], slack) for each in worst)
    ):
        yield f"The verdict turns on {worst[0].subject}, not on the one that the file names."
    elif claimed.get("worst_gain", named["gain"]) != named["gain"]:
        yield f"worst_gain is given as {brief(claimed['worst_gain'])}, but is {named['gain']}."


def false_claims_about(entry: dict[str, Any], response: Response, rough: Response, epsilon: float) -> Iterator[str]:
    """Those of one client's or coalition's entry, as clauses. ``rough`` is the ``response`` in floats."""
    size = abs(response.reward_gain) + abs(response.payment_change)
    slack = 2 * rough.tolerance + (_PLATFORMS * size if response.gain_interval else 0)
    optional = [key for key in ("max_distortion", "alone_utility") if entry.get(key) is not None]
    for key in "gain", "reward_gain", "payment_change", "gain_interval", "truthful_utility", *optional:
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
