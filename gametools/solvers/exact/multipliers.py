"""The multiplier bound: price the action set, and solve what is left by a Riccati recursion.

A change of message u = b g that stays in the action set has c₀ + 2c₁b + c₂b² ≥ 0. So for D positive semidefinite
and Ω skew,

    c₀ g′D g + 2 u′(c₁D + Ω) g + c₂ u′D u ≥ 0.

Adding that to each round of a relaxation can only raise its value Π. Every choice of multipliers gives a bound.

In a tethered part the form holds 2⟨u, N δ⟩, and the term left out is 2⟨u, N z⟩ = 2b⟨H z, N z⟩ + 2b⟨H δ, N z⟩.
The first is linear in b, and the second is at most β‖H δ‖² + b²‖N z‖²/β for any β > 0.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.game.actions import ActionSet
from gametools.solvers.exact.arithmetic import FLOATS, Arithmetic, power_of_two
from gametools.solvers.exact.relaxation import Part, Relaxation


@dataclass(frozen=True, eq=False)
class Multipliers:
    """D = root root′ and Ω = twist − twist′ in each round, and for a tethered part β."""

    root: Array
    twist: Array
    weight: Array | None = None

    def shrunk(self, share: float) -> "Multipliers":
        return Multipliers(self.root * np.sqrt(1 - share), self.twist * (1 - share), self.weight)


@dataclass(frozen=True, eq=False)
class Limits:
    """Per round, the scalings between ``low`` and ``high``, or those not between where ``outside`` is set."""

    low: Array
    high: Array
    outside: Mask

    @classmethod
    def of(cls, actions: ActionSet, rounds: int) -> "Limits":
        low, high = (-1.0, 1.0) if actions.hollow else (actions.low, actions.high)
        return cls(np.full(rounds, low), np.full(rounds, high), np.full(rounds, actions.hollow))

    def coefficients(self, scalings: Array, numbers: Arithmetic = FLOATS) -> Array:
        """c₀, c₁, c₂ per round, from (a − low)(high − a) with 1 for the factor of an infinite end."""
        has_low, has_high, one = np.isfinite(self.low), np.isfinite(self.high), 1 + 0 * scalings
        above = np.where(has_low, scalings - np.where(has_low, self.low, 0), one)
        below = np.where(has_high, np.where(has_high, self.high, 0) - scalings, one)
        rising, falling = has_low * one, has_high * one
        terms = np.stack([above * below, (rising * below - falling * above) / 2, -rising * falling], axis=-1)
        size = power_of_two(np.abs(numbers.midpoint(terms)).max(axis=-1))
        return terms * (np.where(self.outside, -1.0, 1.0) * (has_low | has_high) / size)[:, None]


def priced(part: Part, coefficients: Array, definite: Array, skew: Array) -> Array:
    """The forms (T, k, ·, ·) that k choices of multipliers per round add to a part."""
    if part.tether is not None:
        # With c₀ ≠ 0 there would be a term between δ and z that b does not multiply.
        coefficients = coefficients * (coefficients[:, :1] == 0)
    gradient, states = part.gradient[:, None], part.states
    constant, linear, square = (coefficients[:, index, None, None, None] for index in range(3))
    form = constant * (gradient.mT @ definite @ gradient)
    cross = (linear * definite + skew) @ gradient
    form[..., states:, :] += cross
    form[..., :, states:] += cross.mT
    form[..., states:, states:] += square * definite
    return form


def tether_slope(part: Part, forms: Array) -> Array:
    """⟨H z, N z⟩ for each of the forms (T, k, ·, ·)."""
    assert part.tether is not None
    weights = part.gradient[..., : part.states] @ part.tether
    return np.sum(forms[..., part.states :, : part.states] * weights[:, None], axis=(-2, -1))


def even_prices(relaxation: Relaxation, prices: Array) -> list[Multipliers]:
    """For an adaptive relaxation: D = price · I in the game's own units, and no Ω."""
    root = np.sqrt(prices)[:, None, None] * relaxation.message_unit * np.eye(relaxation.parts[0].controls)
    return [Multipliers(root, 0 * root)]


def _priced_form(part: Part, coefficients: Array, chosen: Multipliers, numbers: Arithmetic) -> tuple[Array, Array]:
    """The part's form with its multipliers, and the size of the terms in each of its rows."""
    root, twist = numbers.exactly(chosen.root)[:, None], numbers.exactly(chosen.twist)[:, None]
    definite, skew = root @ root.mT, twist - twist.mT
    reach = 1 + np.abs(numbers.midpoint(part.gradient)).sum(axis=(1, 2))
    price = np.abs(chosen.root).sum(axis=(1, 2)) ** 2 + np.abs(chosen.twist).sum(axis=(1, 2))
    sizes = np.abs(numbers.midpoint(part.form)).sum(axis=-1) + (price * reach**2)[:, None]
    return part.form + priced(part, coefficients, definite, skew)[:, 0], sizes


def _tie(forms: list[Array], parts: tuple[Part, ...], weight: Array) -> None:
    """Add to both forms what stands for the tethered part's missing term."""
    spread, constant = parts[1], parts[0].states - 1
    assert spread.tether is not None
    coupling = forms[1][:, spread.states :, : spread.states]
    slope = tether_slope(spread, forms[1][:, None])[:, 0]
    forms[0][:, -1, -1] += abs(np.sum(coupling @ spread.tether * coupling, axis=(1, 2))) / weight
    forms[0][:, -1, constant] += slope
    forms[0][:, constant, -1] += slope
    forms[1] += weight[:, None, None] * (spread.gradient.mT @ spread.gradient)


def riccati_bound(
    relaxation: Relaxation, coefficients: Array, multipliers: list[Multipliers], numbers: Arithmetic = FLOATS
) -> tuple[float, list[Array]]:
    """The bound that these multipliers prove (infinite if none), and each part's Π for t = 1..T+1."""
    parts = relaxation.parts
    pairs = [_priced_form(part, coefficients, multipliers[part.multipliers], numbers) for part in parts]
    forms, sizes = map(list, zip(*pairs, strict=True))
    values = [np.concatenate([part.entry, part.entry[:1]]) * 0 for part in parts]
    if parts[-1].tether is not None:
        weight = multipliers[1].weight
        if weight is None or not np.all(weight > 0):
            return np.inf, values
        _tie(forms, parts, numbers.exactly(weight))
    for t in range(len(coefficients) - 1, -1, -1):
        for part, form, size, value in zip(parts, forms, sizes, values, strict=True):
            dynamics, later = part.dynamics[t], values[part.successor][t + 1]
            total = form[t] + dynamics.T @ later @ dynamics
            if part.spill is not None:
                total += np.trace(values[1][t + 1]) * part.spill[t]
            if numbers.unit:
                # A symmetric error is at most the diagonal matrix of its absolute row sums.
                terms = (
                    size[t]
                    + np.abs(total).sum(axis=1)
                    + np.abs(dynamics.T) @ np.abs(later) @ np.abs(dynamics).sum(axis=1)
                )
                total += np.diag(
                    4 * numbers.unit * terms + 4 * relaxation.doubt[t] * (1 + size[t] / relaxation.round_scales[t])
                )
            for last in range(len(total) - 1, part.states - 1, -1):
                if not total[last, last] < 0:
                    return np.inf, values
                total = total[:last, :last] - np.outer(total[:last, last], total[last, :last] / total[last, last])
            value[t] = total
    bound = sum(np.sum(part.entry * value[:-1]) for part, value in zip(parts, values, strict=True))
    upper = float(numbers.upper(np.array([bound]))[0])
    return (upper if np.isfinite(upper) else np.inf), values


def best_bound(
    relaxation: Relaxation, coefficients: Array, candidates: Iterable[list[Multipliers]]
) -> tuple[float, list[Array], list[Multipliers]]:
    """The least bound along a line of multipliers, with its Π. It is convex, so the first rise ends the search."""
    best = None
    for multipliers in candidates:
        bound, values = riccati_bound(relaxation, coefficients, multipliers)
        if best is not None and bound > best[0]:
            break
        best = bound, values, multipliers
    assert best is not None
    return best
