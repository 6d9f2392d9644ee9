"""A bound on one scaling a for all rounds, whose gain is a polynomial in a of degree at most 2T.

On an interval, 2T + 1 values fix the polynomial, and its Chebyshev coefficients bound it between samples. Beyond
some |a| the payments outweigh anything that lying can bring, which a multiplier bound shows.
"""

import itertools
import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import batches
from gametools.engines.exact.play import Baseline
from gametools.engines.exact.rounding import tolerances
from gametools.game.actions import ActionSet
from gametools.proofs.limits import Limits
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, Numbers, require
from gametools.proofs.relaxation import PricedScalings

_OVERSAMPLING = 64
_LEBESGUE = 10
"""How much interpolation can magnify errors in the samples, at any degree that the limits allow."""


@dataclass(frozen=True, eq=False)
class Polynomial(GainProof):
    """``tail`` covers all |a| ≥ ``reach``, and ``cuts`` split the rest into pieces."""

    name: ClassVar[str] = "polynomial bound"
    cuts: Numbers
    reach: float | None = None
    tail: PricedScalings | None = None
    kind: Literal["polynomial"] = "polynomial"

    def bound(self, problem: BestResponseProblem) -> Bound:
        game, actions, bounds = problem.game, problem.game.actions, [0.0]
        is_one_number = game.lies.only_scales and game.lies.is_constant and len(problem.members) == 1
        require(is_one_number, "it covers only one constant scaling")
        require(problem.numbers.unit, "it is worked out only in floats")
        if self.tail is not None and self.reach is not None:
            require(1 <= self.reach < math.inf, "its tail starts nowhere")
            actions = actions.capped(self.reach)
            bounds.append(self.tail.bound(problem, beyond(self.reach, game.rounds)).value)
        require(actions.is_bounded and self.cuts.ndim == 1, "it leaves large scalings out")
        bounds += [bound_on_piece(problem.baseline, *piece) for piece in pieces(actions, self.cuts)]
        return self.at_most(max(bounds))


def beyond(reach: float, rounds: int) -> Limits:
    """Every |a| ≥ ``reach``."""
    return Limits(*(np.full((rounds, 1), end) for end in (-math.inf, math.inf, reach)))


def pieces(actions: ActionSet, cuts: Array) -> list[tuple[float, float]]:
    """Intervals that cover the action set. A lone point gets a little width."""
    ends = np.unique(actions.nearest(np.append(cuts, [actions.low, -1, 1, actions.high])))
    found = [(low, high) for low, high in itertools.pairwise(ends) if actions.contains((low + high) / 2)]
    lone = set(ends) - set(itertools.chain(*found))
    return found + [(end - 1e-6 * abs(end), end + 1e-6 * abs(end)) for end in sorted(lone)]


def constant_gains(baseline: Baseline, scalings: Array) -> tuple[Array, Array]:
    """Each constant's gain and its tolerance."""
    gains, errors = np.empty((2, len(scalings)))
    for batch in batches(len(scalings), baseline.form.entries):
        play = baseline.play(np.tile(scalings[batch], (baseline.form.rounds, 1)))
        gains[batch], errors[batch] = play.gains, tolerances(play)
    return gains, errors


def bound_on_piece(baseline: Baseline, low: float, high: float) -> float:
    """At least the gain of every constant from ``low`` to ``high``."""
    count, base = 2 * baseline.form.rounds + 1, baseline.form.base[:, 0, 0]
    points = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(count) + 0.5) / count)
    gains, errors = constant_gains(baseline, points)
    # The gain vanishes at the base, so its quotient is a polynomial too, and that one's sign can be proved.
    distance, misplacement = np.abs(points - base[0]), 4e-16 * (abs(low) + abs(high)) / (high - low)
    is_beside = np.all(base == base[0]) and not low < base[0] < high
    if is_beside and greatest_value(gains / distance, errors / distance, misplacement) <= 0:
        return 0.0
    return greatest_value(gains, errors, misplacement)


def greatest_value(samples: Array, errors: Array, misplacement: float) -> float:
    """At least the greatest value of the polynomial with these values at the Chebyshev points.

    The points may be off by ``misplacement`` of the interval; Markov's inequality bounds what that does.
    """
    from scipy.fft import dct

    count = len(samples)
    coefficients = dct(samples) / (2 * count)
    fine = dct(np.pad(coefficients, (0, (_OVERSAMPLING - 1) * count + 1)), type=1)
    second_derivative = 2 * np.sum(np.arange(count) ** 2 * np.abs(coefficients))
    between = second_derivative * (np.pi / (_OVERSAMPLING * count)) ** 2 / 8
    shift = 4 * _LEBESGUE * count**2 * misplacement
    bound = fine.max() + between + _LEBESGUE * errors.max() + shift * _LEBESGUE * np.abs(samples).max()
    return float(bound) if np.isfinite(bound) and shift < 0.5 else math.inf
