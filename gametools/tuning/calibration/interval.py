"""The interval of multiples under which every gain is at most ε.

The best gain is a supremum of affine functions of the multiple, and so convex. Hence a failed probe's witness
says on which side the interval lies, and whatever lies between two certified multiples is acceptable too.

1. Find one multiple that passes, in the range that the cuts leave.
2. Approach each end from outside, at the root of the latest cut: Newton's method.
3. Step inward from each end until a proof holds, and bisect back towards the end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gametools.tuning.calibration.convex_losses import ConvexBoundSearch
from gametools.tuning.calibration.cuts import binding
from gametools.tuning.calibration.survey import Survey
from gametools.tuning.search import Range, between, near, probes_in, roundest
from gametools.tuning.trial import PASSING

LOW, HIGH = 0, 1
CERTIFIED = ("certified",)
_RESTARTS = 3
"""A search starts again whenever a later witness refutes all that had passed."""
_FARTHEST = 1000
"""Where no upper end shows, the largest multiple tried is this many times one that passed."""
_WIDEST_RANGE = 1e18
_MOST_INCONCLUSIVE = 4
_MARGINS_FOR_A_PROOF = (0, 0.04, 0.4, 2.5, 15)
_PROOF_PROBES = 8
_PROOF_PRECISION = 0.004
_CHEAP_ENOUGH = 0.15


@dataclass(frozen=True)
class AcceptableMultiples:
    low: float
    high: float
    verdict: str
    """What ``check`` says at both ends."""
    recommended: float


def find_interval(survey: Survey) -> AcceptableMultiples | None:
    """``None`` if no multiple passes."""
    endless = None
    for _ in range(_RESTARTS):
        if not _find_passing(survey):
            return None
        if endless is None:
            endless = survey.family.is_exact and survey.promising()[HIGH] == math.inf and survey.payments_alone_deter()
        _approach(survey, LOW)
        if survey.family.has_convex_proof and (ends := ConvexBoundSearch(survey).certified_ends()):
            return AcceptableMultiples(*ends, "certified", ends[LOW])
        if not endless:
            _approach(survey, HIGH)
        precision = max(_PROOF_PRECISION, survey.budget.precision)
        if _prove(survey, LOW, _MARGINS_FOR_A_PROOF, precision) and not endless:
            _prove(survey, HIGH, _MARGINS_FOR_A_PROOF, precision)
        if interval := _recommend(survey, endless):
            return interval
    return None


def find_cheapest(survey: Survey) -> float | None:
    """A multiple near the low end, certified if one can be. That end itself gets no proof, unless it is 0."""
    for _ in range(_RESTARTS):
        if not _find_passing(survey):
            return None
        if survey.family.has_convex_proof and (least := ConvexBoundSearch(survey).least_certified()):
            return least
        _approach(survey, LOW)
        _prove(survey, LOW, _MARGINS_FOR_A_PROOF[0 not in survey.passed() :], _CHEAP_ENOUGH)
        if passed := survey.passed(CERTIFIED) or survey.passed():
            return passed[0]
    return None


def _find_passing(survey: Survey) -> bool:
    natural = survey.family.natural

    def promising() -> Range | None:
        doubtful = sum(probe.verdict == "inconclusive" for probe in survey.probes.values())
        if survey.is_empty or survey.passed() or doubtful >= _MOST_INCONCLUSIVE:
            return None
        low, high = survey.promising()
        if high == math.inf:  # an inconclusive probe may leave no cut
            low = max([low, *survey.probes])
        return min(low, natural * _WIDEST_RANGE), high

    for multiple in probes_in(promising, natural, survey.budget.probes, tried=survey.probes, leap=3):
        survey.search(multiple)
    return bool(survey.passed()) and not survey.is_empty


def _unsettled(survey: Survey, side: int, verdicts: Sequence[str]) -> Range | None:
    """From the nearest failure or root beyond this end, to the outermost multiple that has one of these verdicts."""
    passed = survey.passed(verdicts)
    if not passed or survey.is_empty:
        return None
    inside, root = passed[-side], survey.promising()[side]
    failed = survey.probes if verdicts == PASSING else survey.checks
    if side == LOW:
        return min(max([root, *(each for each in failed if each < inside)]), inside), inside
    outside = max(min([root, *(each for each in failed if each > inside)]), inside)
    return None if outside == math.inf else (outside, inside)


def _approach(survey: Survey, side: int) -> None:
    natural, budget, passed = survey.family.natural, survey.budget, survey.passed()
    if side == HIGH and passed and _unsettled(survey, HIGH, PASSING) is None:
        survey.search(near(_FARTHEST * max(passed[-1], natural), 0.1))
    for multiple in probes_in(
        lambda: _unsettled(survey, side, PASSING),
        natural,
        budget.probes,
        precision=budget.precision,
        tried=survey.probes,
        newton=True,
    ):
        suspect = binding(survey.cuts)[side]
        survey.search(multiple, None if suspect is None else suspect.members)


def _prove(survey: Survey, side: int, margins: Sequence[float], precision: float) -> bool:
    """Whether a multiple is certified near this end. Proofs come more easily away from the ends."""
    if not (survey.family.is_exact and survey.family.lists_every_group):
        return False
    for margin in margins:
        if not (passed := survey.passed()):
            return False
        multiple, certified = _inward(survey, side, passed[-side], margin), survey.passed(CERTIFIED)
        if (certified and certified[0] <= multiple <= certified[-1]) or survey.check(multiple).verdict == "certified":
            break
    for multiple in probes_in(
        lambda: _unsettled(survey, side, CERTIFIED),
        survey.family.natural,
        _PROOF_PROBES,
        precision=precision,
        tried=survey.checks,
    ):
        survey.check(multiple)
    return bool(survey.passed(CERTIFIED))


def _inward(survey: Survey, side: int, end: float, margin: float) -> float:
    """A little more than ``margin`` inside this end, and at most halfway to the other."""
    if margin == 0 or (end == 0 and side == HIGH):
        return end
    other = survey.promising()[1 - side]
    if side == LOW:
        end = end or min(survey.family.natural, other or math.inf) / 20
        multiple = roundest(end * (1 + margin), end * (1 + 1.6 * margin))
    else:
        multiple = roundest(end / (1 + 1.6 * margin), end / (1 + margin))
    return (min, max)[side](multiple, between(end, other)) if 0 < other < math.inf else multiple


def _check_the_ends(survey: Survey, verdicts: Sequence[str]) -> None:
    """A probe's search may be short, but an end that is reported gets the whole one. If it fails, the next is tried."""
    for side in LOW, HIGH:
        while (passed := survey.passed(verdicts)) and passed[-side] not in survey.checks:
            survey.check(passed[-side])


def _recommend(survey: Survey, endless: bool) -> AcceptableMultiples | None:
    """The first candidate at which ``check`` says what it says at the ends."""
    verdicts = CERTIFIED if survey.passed(CERTIFIED) else PASSING
    if not survey.family.is_exact:
        _check_the_ends(survey, verdicts)
    passed, margin = survey.passed(verdicts), survey.budget.margin
    if not passed or survey.is_empty:
        return None
    low, high = passed[0], math.inf if endless else passed[-1]
    candidates = list(passed)
    if 0 < low < high:
        middle = math.inf if endless else between(low, high)
        cheap = [_inward(survey, LOW, low, share) for share in (margin, 4 * margin)]
        cheap[:1] = [each for each in passed if low * (1 + margin) <= each <= low * (1 + 3 * margin)][:1] or cheap[:1]
        candidates = [*(min(each, middle) for each in cheap), *passed[1:], low]
    for multiple in candidates:
        if survey.check(multiple).verdict in verdicts and multiple in (kept := survey.passed(verdicts)):
            return AcceptableMultiples(kept[0], math.inf if endless else kept[-1], verdicts[-1], multiple)
    return None
