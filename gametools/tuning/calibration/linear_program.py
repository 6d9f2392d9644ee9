"""Deviations as linear constraints on a whole schedule, and the linear programs over them.

A deviation gains r − Σ_t C_t p_t, so every schedule that works has p·C ≥ r − ε. For any weights y ≥ 0 on
such rows,

    ΣC_t ≥ y·(r − ε) / max_t (y·p)_t,

and no schedule works if the numerator is positive and the denominator is not. The solver only proposes y:
both conclusions are then computed from the rows, each of which was first weakened by its rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import inner
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.play import Play, Stakes
from gametools.engines.exact.rounding import comparisons
from gametools.game.strategy import Strategy

_ROUNDING = 1e-13
_SLACK = 1e-6


@dataclass(frozen=True, eq=False)
class Constraint:
    client: int
    strategy: Strategy
    reward_gain: float
    tolerance: float
    payment_changes: Array
    """In each round, per unit of C_t; rounded upward."""


def payment_changes(play: Play) -> Array:
    """(T, rows): what each strategy adds to each round's payment, per unit of C_t, rounded upward."""
    form, before, states = play.form, play.baseline.moments.second[:-1], play.form.states
    rows = form.charges[..., states:, :]
    own = -play.gains_against(Stakes(-rows[..., :states], rows[..., states:]))
    charges = Loop.of_scalings(form, form.base).folded(form.charges)
    parts = *play.shifted(-1), play.added_noise
    lies = np.broadcast_to(sum(np.any(part != 0, axis=(2, 3, 4)) for part in parts) > 0, own.shape)
    follows_a_lie = np.cumsum(lies, axis=0) > lies
    later = inner(charges, play.moments.second[:-1] - before)
    magnitude = inner(np.abs(charges[..., 1:, :]), (np.abs(play.moments.second[:-1]) + np.abs(before))[..., 1:, :])
    return own + follows_a_lie * later + _ROUNDING * form.rounds * (np.abs(own) + follows_a_lie * magnitude)


class LinearProgram:
    """``scale`` is a typical constant; the programs work in that unit."""

    def __init__(self, rounds: int, scale: float) -> None:
        self.rounds, self.scale = rounds, scale
        self.rows: list[Constraint] = []

    def add(self, deviations: Sequence[tuple[int, Strategy]], play: Play) -> list[float]:
        """Enter each row of ``play`` that is a lie. Returns what each gains beyond rounding."""
        compared, changes = comparisons(play), payment_changes(play)
        for (client, strategy), each, paid in zip(deviations, compared, changes.T, strict=True):
            if each.max_distortion > 0 and np.isfinite([each.reward_gain, each.tolerance, *paid]).all():
                self.rows.append(Constraint(client, strategy, each.reward_gain, each.tolerance, paid))
        return [each.gain - each.tolerance for each in compared]

    def cheapest(self, epsilon: float, floor: float = 0.0, leeway: float = 0.0) -> tuple[Array, float] | None:
        """The least schedule that holds the rows' gains to ε, and a lower bound on the ΣC_t of all such.

        Each constant is at least ``floor``, and could be off by the share ``leeway`` without breaking a row.
        """
        if not self.rows:
            return np.full(self.rounds, floor), 0.0
        prices, needs = self._normalised(epsilon)
        solution = _solve(np.ones(self.rounds), leeway * np.abs(prices) - prices, -needs, (floor / self.scale, None))
        if solution.status != 0:
            return None
        weights = np.maximum(-solution.ineqlin.marginals, 0)
        dearest = np.max(weights @ prices)
        bound = (1 - 1e-9) * float(weights @ needs / dearest) if dearest > 0 else 0.0
        return np.maximum(solution.x * self.scale, floor), max(bound, 0.0) * self.scale

    def forget_slack(self, schedule: Array, epsilon: float) -> None:
        """Keep the programs small: only the rows that come nearest to binding at ``schedule`` stay."""
        keep = 4 * self.rounds + 100
        if len(self.rows) > 1.5 * keep:
            prices, needs = self._normalised(epsilon)
            order = np.argsort(prices @ schedule / self.scale - needs, kind="stable")
            self.rows = [self.rows[index] for index in sorted(order[:keep])]

    def refutation(self, epsilon: float) -> list[tuple[Constraint, float]]:
        """Deviations with weights, whose mean gain exceeds ε under every schedule; or none."""
        free = [
            row for row in self.rows if row.payment_changes.max() <= 0 and row.reward_gain - row.tolerance > epsilon
        ]
        if free or not self.rows:
            return [(max(free, key=lambda row: row.reward_gain), 1.0)] if free else []
        prices, needs = self._normalised(epsilon)
        # The slack keeps the solver's own tolerance from spoiling the signs that are verified below.
        limits = np.vstack([(prices + _SLACK * np.abs(prices)).T, np.ones(len(needs))])
        limits[:-1] /= np.maximum(np.abs(limits[:-1]).max(axis=1, keepdims=True), 1e-300)
        solution = _solve(-needs, limits, np.append(np.zeros(self.rounds), 1e3), (0, None))
        if solution.status != 0:
            return []
        weights = np.maximum(solution.x, 0)
        if np.max(weights @ prices) > 0 or weights @ needs <= 1e-9 * (weights @ np.abs(needs)):
            return []
        shares = weights / self._sizes(epsilon)
        return [(self.rows[index], shares[index] / shares.sum()) for index in np.argsort(-shares) if shares[index]]

    def _raw(self, epsilon: float) -> tuple[Array, Array]:
        prices = self.scale * np.array([row.payment_changes for row in self.rows])
        return prices, np.array([row.reward_gain - row.tolerance - epsilon for row in self.rows])

    def _sizes(self, epsilon: float) -> Array:
        prices, needs = self._raw(epsilon)
        return np.maximum(np.maximum(np.abs(prices).max(axis=1), 1e-3 * np.abs(needs)), 1e-300)

    def _normalised(self, epsilon: float) -> tuple[Array, Array]:
        (prices, needs), sizes = self._raw(epsilon), self._sizes(epsilon)
        return prices / sizes[:, None], needs / sizes


def _solve(costs: Array, matrix: Array, limits: Array, bounds: tuple[float, None]) -> Any:
    from scipy.optimize import linprog

    return linprog(costs, matrix, limits, bounds=bounds, options={"presolve": False})
