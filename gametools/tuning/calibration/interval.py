"""The interval of multiples under which every gain is at most ε.

The best gain is a supremum of affine functions of the multiple, and so convex. Hence a failed probe's witness
says on which side the interval lies, and whatever lies between two certified multiples is acceptable too.

1. Find one multiple that passes, by cutting the range that is left.
2. Approach each end from outside, at the root of the latest cut: Newton's method. Where that crawls, bisect
   between the root and a multiple that passed.
3. Move each end inward until a proof reaches it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gametools.tuning.calibration.cuts import binding
from gametools.tuning.calibration.family import between, near, roundest
from gametools.tuning.calibration.provable import ConvexProbes
from gametools.tuning.calibration.survey import Survey
from gametools.tuning.calibration.trial import PASSING

LOW, HIGH = 0, 1
CERTIFIED = ("certified",)
FARTHEST = 1000
"""Where no upper end shows, the largest multiple tried is this many times one that passed."""
_WIDEST_RANGE = 1e18
_PROOF_PRECISION = 0.004
_PROOF_PROBES = 8
_CHEAP_ENOUGH = 0.15
_MOST_INCONCLUSIVE = 4
_MARGINS_FOR_A_PROOF = (0.04, 0.4, 2.5, 15.0)


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    verdict: str
    """What ``check`` says at both ends."""
    recommended: float


def find_interval(survey: Survey) -> Interval | None:
    """``None`` if no multiple passes."""
    endless, asked = False, False
    for _ in range(3):  # again whenever a later witness refutes all that had passed
        if not _find_passing(survey):
            return None
        if survey.family.is_exact and not asked:
            asked, endless = True, survey.promising()[HIGH] == math.inf and survey.payments_alone_deter()
        sides = (LOW,) if endless else (LOW, HIGH)
        _approach(survey, LOW)
        if survey.family.has_convex_proof and (ends := ConvexProbes(survey).certified_ends()):
            return Interval(*ends, "certified", ends[0])
        if not endless:
            _approach(survey, HIGH)
        if survey.family.is_exact and survey.family.lists_every_group and _find_certified(survey, endless):
            for side in sides:
                _extend_proof(survey, side)
        if interval := _recommend(survey, endless):
            return interval
    return None


def find_cheapest(survey: Survey) -> float | None:
    """A multiple near the cheap end, certified if one can be. The ends themselves get no proof."""
    for _ in range(3):  # again whenever a check refutes what a search had passed
        if not _find_passing(survey):
            return None
        if survey.family.has_convex_proof and (least := ConvexProbes(survey).least_certified()):
            return least
        _approach(survey, LOW)
        if survey.family.is_exact and survey.passed():
            _prove_near_the_cheap_end(survey)
        if passed := survey.passed(CERTIFIED) or survey.passed():
            return passed[0]
    return None


def _prove_near_the_cheap_end(survey: Survey) -> None:
    failed = least = survey.passed()[0]
    if least == 0 and survey.check(0.0).verdict != "no-violation-found":
        return
    low = least or survey.family.natural / 20
    for margin in _MARGINS_FOR_A_PROOF:
        high = survey.promising()[HIGH]
        multiple = min(_above(low, margin), between(low, high) if 0 < high < math.inf else math.inf)
        verdict = survey.check(multiple).verdict
        if verdict == "certified":
            while failed and not _is_narrow(multiple, failed, _CHEAP_ENOUGH):
                middle = between(failed, multiple)
                failed, multiple = (failed, middle) if survey.check(middle).verdict == verdict else (middle, multiple)
            return
        if least not in survey.passed() or not survey.family.lists_every_group:
            return
        failed = multiple


def _above(low: float, margin: float) -> float:
    return roundest(low * (1 + margin), low * (1 + 1.6 * margin))


def _find_passing(survey: Survey) -> bool:
    natural = survey.family.natural
    for attempt in range(survey.effort.probes):
        doubtful = sum(probe.verdict == "inconclusive" for probe in survey.probes.values())
        if survey.is_empty or survey.passed() or doubtful >= _MOST_INCONCLUSIVE:
            break
        low, high = survey.promising()
        leap = 1.5 * 2.0**attempt
        if low == 0 and (high == 0 or (high < math.inf and attempt > 2 and 0 not in survey.probes)):
            multiple = 0.0
        elif not 0 < high < math.inf and low > 0:
            multiple = near(min(low * leap, natural * _WIDEST_RANGE), 0.1)
        elif low == 0:
            multiple = near(min(high / leap, natural * 4.0**attempt), 0.1)
        else:
            multiple = between(min(low, natural * _WIDEST_RANGE), high)
            if not attempt and 2 * low < natural < high / 2:
                multiple = natural
        if multiple in survey.probes:
            break
        survey.search(multiple)
    return bool(survey.passed()) and not survey.is_empty


def _bracket(survey: Survey, side: int, verdicts: Sequence[str]) -> tuple[float, float] | None:
    """The outermost multiple with one of these verdicts, and the nearest beyond it that lacks them."""
    passed = survey.passed(verdicts)
    if not passed or survey.is_empty:
        return None
    inside, root = passed[-side], survey.promising()[side]
    failed = survey.probes if verdicts == PASSING else survey.checks
    if side == LOW:
        return inside, min(max([root, *(each for each in failed if each < inside)]), inside)
    return inside, max(min([root, *(each for each in failed if each > inside)]), inside)


def _is_narrow(inside: float, outside: float, precision: float) -> bool:
    return inside == outside or max(inside, outside) <= min(inside, outside) * (1 + precision)


def _approach(survey: Survey, side: int) -> None:
    precision, roots = survey.effort.precision, []
    for attempt in range(survey.effort.probes):
        bracket = _bracket(survey, side, PASSING)
        if bracket is None or _is_narrow(*bracket, precision):
            return
        inside, outside = bracket
        if outside == math.inf:
            if attempt:
                return
            multiple = near(FARTHEST * max(inside, survey.family.natural), 0.1)
        elif outside == 0:
            multiple = near(inside / 8, 0.2) if side == LOW and attempt < 2 else 0.0
        elif inside == 0:
            multiple = near(outside / (1 + precision) / 2**attempt, precision / 4)
        else:
            roots.append(math.log(outside))
            last_chance = attempt >= survey.effort.probes - 2
            if outside != survey.promising()[side] or _crawls(roots) or last_chance:
                multiple, roots = between(inside, outside), []
            else:
                multiple = near(outside * (1 + 0.65 * precision) ** (1 - 2 * side), precision / 4)
        suspect = binding(survey.cuts)[side]
        survey.search(multiple, None if suspect is None else suspect.members)


def _crawls(roots: list[float]) -> bool:
    return len(roots) > 2 and abs(roots[-1] - roots[-2]) > 0.6 * abs(roots[-2] - roots[-3])


def _find_certified(survey: Survey, endless: bool) -> bool:
    """Proofs come more easily away from the ends, and with stronger payments."""
    for margin in _MARGINS_FOR_A_PROOF:
        passed = survey.passed()
        if survey.passed(CERTIFIED) or not passed:
            break
        low, high = passed[0], passed[-1]
        if (low == high and not endless) or (low == 0 and 0 not in survey.checks):
            survey.check(low)
        else:
            low = low or min(survey.family.natural, high or math.inf) / 20
            survey.check(min(_above(low, margin), math.inf if endless else between(low, high)))
    return bool(survey.passed(CERTIFIED))


def _extend_proof(survey: Survey, side: int) -> None:
    for _ in range(_PROOF_PROBES):
        bracket = _bracket(survey, side, CERTIFIED)
        if bracket is None:
            return
        (inside, outside), unproved = bracket, survey.passed()[-side]
        if inside == unproved or _is_narrow(inside, outside, max(_PROOF_PRECISION, survey.effort.precision)):
            return
        if unproved not in survey.checks and min(bracket) <= unproved <= max(bracket):
            survey.check(unproved)
        elif min(bracket) == 0:
            survey.check(near(max(bracket) / 4, 0.2))
        else:
            # The proof usually fails only very near the end, so the first steps inward are short.
            is_first = _is_narrow(outside, unproved, 0.02) and not _is_narrow(inside, outside, 0.2)
            share = 0.05 if is_first else 0.5
            step = share * math.log(inside / outside)
            survey.check(near(outside * math.exp(step), min(abs(step) / 4, 0.2)))


def _recommend(survey: Survey, endless: bool) -> Interval | None:
    """The first candidate at which ``check`` says what it says at the ends."""
    verdicts = CERTIFIED if survey.passed(CERTIFIED) else PASSING
    passed, margin = survey.passed(verdicts), survey.effort.margin
    if not passed or survey.is_empty:
        return None
    low, high = passed[0], math.inf if endless else passed[-1]
    candidates = list(passed)
    if 0 < low < high:
        middle = math.inf if endless else between(low, high)
        cheap = [_above(low, share) for share in (margin, 4 * margin)]
        cheap[:1] = [each for each in passed if low * (1 + margin) <= each <= low * (1 + 3 * margin)][:1] or cheap[:1]
        candidates = [*(min(each, middle) for each in cheap), *passed[1:], low]
    for multiple in candidates:
        if survey.check(multiple).verdict in verdicts and multiple in (kept := survey.passed(verdicts)):
            return Interval(kept[0], math.inf if endless else kept[-1], verdicts[-1], multiple)
    return None
