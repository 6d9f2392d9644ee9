"""From the clients' brackets to one verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gametools.base.verdict import Verdict
from gametools.checking.response import Response, is_within


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    worst: Response
    tolerance: float
    too_coarse: bool
    """Rounding is too large beside ε for anything to be certified."""


def least_gain(response: Response) -> float:
    """What the witness is known to gain. Replicates that diverged could have cost it anything."""
    if response.diverged:
        return -math.inf
    return response.gain if response.gain_interval is None else min(response.gain_interval[0], _bound(response))


def _most_gain(response: Response) -> float:
    if response.diverged:
        return math.inf
    return response.gain if response.gain_interval is None else min(response.gain_interval[1], _bound(response))


def _bound(response: Response) -> float:
    return math.inf if response.upper_bound is None else response.upper_bound


def judge(responses: Sequence[Response], epsilon: float, *, is_complete: bool = True) -> Judgement:
    """Each client is held to its own tolerance, so that one's rounding cannot hide another's gain.

    Unless the responses cover everyone who may lie, nothing is certified.
    """
    tolerance = max(response.tolerance for response in responses)
    too_coarse = epsilon > 0 and tolerance > epsilon / 100
    if violating := [each for each in responses if least_gain(each) > epsilon + each.tolerance]:
        worst = max(violating, key=lambda response: response.gain)
        return Judgement(
            "violated", worst, tolerance if least_gain(worst) > epsilon + tolerance else worst.tolerance, too_coarse
        )
    if (
        is_complete
        and not too_coarse
        and all(is_within(_bound(each), each, each.proved, epsilon) for each in responses)
    ):
        return Judgement("certified", max(responses, key=_bound), tolerance, too_coarse)
    if doubtful := [each for each in responses if _most_gain(each) > epsilon]:
        return Judgement("inconclusive", max(doubtful, key=_most_gain), tolerance, too_coarse)
    worst = max(responses, key=lambda response: (response.gain, _bound(response)))
    return Judgement("no-violation-found", worst, tolerance, too_coarse)
