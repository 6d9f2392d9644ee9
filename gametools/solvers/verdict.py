"""From the clients' brackets to one verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gametools.solvers.response import Response

EXIT_CODES = {"certified": 0, "violated": 1, "no-violation-found": 3, "inconclusive": 4}


@dataclass(frozen=True)
class Judgement:
    verdict: str
    worst: Response
    tolerance: float
    too_coarse: bool
    """Rounding is too large beside ε for anything to be certified."""


def least_gain(response: Response) -> float:
    """What the witness is known to gain. Replicates that diverged could have cost it anything."""
    if response.diverged:
        return -math.inf
    return response.gain if response.gain_interval is None else response.gain_interval[0]


def _most_gain(response: Response) -> float:
    if response.diverged:
        return math.inf
    return response.gain if response.gain_interval is None else response.gain_interval[1]


def _bound(response: Response) -> float:
    return math.inf if response.upper_bound is None else response.upper_bound


def judge(responses: Sequence[Response], epsilon: float) -> Judgement:
    tolerance = max(response.tolerance for response in responses)
    threshold, too_coarse = epsilon + tolerance, epsilon > 0 and tolerance > epsilon / 100
    violating = [response for response in responses if least_gain(response) > threshold]
    if violating:
        verdict, worst = "violated", max(violating, key=lambda response: response.gain)
    elif not too_coarse and all(_bound(response) <= threshold for response in responses):
        verdict, worst = "certified", max(responses, key=_bound)
    elif any(_most_gain(response) > threshold for response in responses):
        verdict, worst = "inconclusive", max(responses, key=_most_gain)
    else:
        verdict, worst = (
            "no-violation-found",
            max(responses, key=lambda response: (response.gain, _bound(response))),
        )
    return Judgement(verdict, worst, tolerance, too_coarse)
