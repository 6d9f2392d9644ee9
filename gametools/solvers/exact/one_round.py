"""The most that a single round's scaling can gain, in exact arithmetic."""

import math
from fractions import Fraction

from gametools.game.actions import ActionSet


def best_gain_in_one_round(
    least_pull: float, greatest_pull: float, least_resistance: float, reference: float, actions: ActionSet
) -> float:
    """At least sup 2 b·pull − b²·resistance over the allowed ``reference`` + b; infinite if an input is."""
    if not all(map(math.isfinite, (least_pull, greatest_pull, least_resistance))):
        return math.inf
    intervals = [(actions.low, -1.0), (1.0, actions.high)] if actions.hollow else [(actions.low, actions.high)]
    resistance, best = Fraction(least_resistance), Fraction(0)
    for pull in map(Fraction, (least_pull, greatest_pull)):
        for ends in intervals:
            low, high = (Fraction(end) - Fraction(reference) if math.isfinite(end) else end for end in ends)
            if resistance > 0:
                changes = [min(max(pull / resistance, low), high)]
            elif any(
                end == sign * math.inf and (resistance < 0 or sign * pull > 0) for sign, end in ((-1, low), (1, high))
            ):
                return math.inf
            else:
                changes = [end for end in (low, high) if isinstance(end, Fraction)]
            best = max(best, *(Fraction(b * (2 * pull - b * resistance)) for b in changes), Fraction(0))
    if best > 1e300:
        return math.inf
    return float(best) if float(best) >= best else math.nextafter(float(best), math.inf)
