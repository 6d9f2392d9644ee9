"""The most that a single round's scaling can gain, in exact arithmetic."""

import math
from fractions import Fraction


def best_gain_in_one_round(
    slopes: tuple[float, float], least_curvature: float, reference: float, low: float, high: float, gap: float
) -> float:
    """At least 0 and sup 2 b · slope − b² · curvature, over both ``slopes`` and the allowed ``reference`` + b."""
    if not all(map(math.isfinite, (*slopes, least_curvature))):
        return math.inf
    intervals = [(low, -gap), (gap, high)] if gap else [(low, high)]
    curvature, best = Fraction(least_curvature), Fraction(0)
    for slope in map(Fraction, slopes):
        for ends in intervals:
            first, last = (Fraction(end) - Fraction(reference) if math.isfinite(end) else end for end in ends)
            runs_down = first == -math.inf and (curvature < 0 or slope < 0)
            runs_up = last == math.inf and (curvature < 0 or slope > 0)
            if curvature > 0:
                changes = [min(max(slope / curvature, first), last)]
            elif runs_down or runs_up:
                return math.inf
            else:
                changes = [end for end in (first, last) if isinstance(end, Fraction)]
            best = max([best, *(Fraction(b * (2 * slope - b * curvature)) for b in changes)])
    if best > 1e300:
        return math.inf
    return float(best) if float(best) >= best else math.nextafter(float(best), math.inf)
