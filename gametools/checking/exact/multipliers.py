"""Multipliers for the open-loop certificate, by rules of thumb that need no recursion."""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import diagonal, inner, lifted, norm, product
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs.certificate import Multipliers, Rounds
from gametools.proofs.limits import Limits

_MARGIN = 1e-3
"""The share of a round's curvature that may pay for what is left of its slope."""


@dataclass(frozen=True)
class Tuning:
    directional: bool
    allowance: float
    """As a share of the round's stiffness."""
    spending: float = 0.0
    """The share of the room between the witness's gain and the target that goes into slack."""


PLAIN = (Tuning(False, 0.2), Tuning(False, 0.5, 0.05), Tuning(False, 0.05, 0.05), Tuning(False, 0.2, 0.9))
SPARING, GENEROUS = Tuning(True, 0.07, 0.05), Tuning(True, 0.25, 0.05)
DIRECTIONAL = (Tuning(True, 0.1), SPARING, GENEROUS, Tuning(True, 0.03, 0.9))


def choose(play: Play, errors: RoundingErrors, limits: Limits, tuning: Tuning, spare_gain: Array) -> Multipliers:
    form, slopes, stiffness = play.form, play.slopes, play.stakes.stiffness
    binds, (_, linear, square) = limits.binds(play.scalings), limits.inequality(play.scalings, form.numbers)
    binds &= linear != 0
    linear, square, energy = np.where(binds, linear, 1), square * binds, slopes.energy + 1e-300
    error = errors.slopes.slope + np.abs(slopes.slope) * errors.slopes.energy / energy
    pressure = np.where(binds, -slopes.slope * np.sign(linear) - 4 * error, 0)
    most = np.maximum(pressure, 0) / (energy * np.abs(linear))
    least = diagonal(stiffness).min(axis=(-2, -1))
    wanted = np.where(binds, np.maximum(_best_price(play, linear, square, least), 0), 0)
    # With no direction of its own, the plain certificate would pay dearly for any slope that the price leaves.
    price = np.minimum(wanted, most) if tuning.directional else most
    scale = norm(stiffness) + 1e-300
    spare = np.minimum(least - square * price, slopes.curvature / energy - square * most)
    allowance = tuning.allowance * np.maximum(spare, 1e-6 * scale)
    budget = np.maximum(spare_gain, 0) / form.rounds
    needed = (np.abs(slopes.slope) + 2 * error) ** 2 / (_MARGIN * np.abs(slopes.curvature) + 1e-300) + 1e-300
    slack = np.maximum(np.where(pressure > 4 * error, 0, needed), budget)
    aligned = slopes.energy > 2e3 * errors.slopes.energy + 1e-270
    if aligned.all() and not tuning.spending:
        return Multipliers(price, slack, allowance, aligned)
    blind = Rounds(play, errors, limits, Multipliers(wanted, slack, allowance, aligned & False), tuning.directional)
    whole = (np.sqrt(blind.remainder_square) + errors.incentive + wanted * errors.gradient) ** 2
    cost = whole / (0.1 * np.maximum(least - square * wanted, 1e-6 * scale)) + 1e-300
    aligned &= cost > budget
    return Multipliers(
        np.where(aligned, price, wanted), np.where(aligned, slack, np.maximum(cost, budget)), allowance, aligned
    )


def _best_price(play: Play, linear: Array, square: Array, stiffness: Array) -> Array:
    """The p that minimises ‖K + (p c₁ − a R) G‖² / (R − p c₂), which is about what the round adds to the cost-to-go."""
    gradient = play.form.gradient[..., 1:]
    coupling = play.stakes.coupling[..., 1:] - lifted(play.scalings) * product(play.stakes.stiffness, gradient)
    size = norm(coupling) + 1e-300
    coupling, weight = coupling / lifted(size), inner(gradient, gradient) * linear**2 + 1e-300
    fitted = -inner(coupling, gradient) * linear / weight
    misfit = size * np.sqrt(np.maximum(1 / weight - fitted**2, 0))
    left = np.hypot(stiffness - square * size * fitted, square * misfit)
    return np.nan_to_num(np.where(square == 0, size * fitted, (stiffness - left) / square))
