"""The score rule, which charges each client for what its reports do to the final model.

    W_t = (γ_t/N) Π_{s>t} (I − γ_s mean H),   W = Σ W_t          how far round t's report moves the final model
    r_t^j = m_t^j − H_j (θ_t − θ_1),   y_j = Σ_t W_t r_t^j        so θ_{T+1} = θ_1 − Σ y_j
    S(r) = τ Σ r_t′W_t r_t + (1 − τ) y′W⁻¹y + φ Σ ‖r_t − mean_s r_s‖²
    q_j = (S(r^j) − y_j′H_j y_j)/2,   c_jk = −y_j′H_j y_k
    p_i = q_i − mean_{j≠i} q_j + Σ_{k≠i} c_ik − Σ_{j≠k, both ≠ i} c_jk/(N − 2)

The H_j are the curvatures that the server believes, and the messages are in a gradient's units. Vectors here are
columns (…, d, k). With k = 1 they are values; the exact engine passes the coefficients of linear maps instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gametools.base.arrays import Array


@dataclass(frozen=True, eq=False)
class ScoreRule:
    tau: float
    floor: float
    """φ."""
    curvature: Array
    """(N, …, d, d)."""
    is_informed: bool
    """Whether the server knows the true curvatures."""
    step_sizes: Array
    scale: float
    """Of the losses that are rewarded, and so of the payments."""
    invert: Callable[[Array], Any] = np.linalg.inv

    @cached_property
    def influence(self) -> Array:
        """W_t, (T, …, d, d)."""
        count, identity = len(self.curvature), np.eye(self.curvature.shape[-1])
        mean, carried, weights = self.curvature.sum(axis=0) / count, identity + 0 * self.curvature[0], []
        for step in self.step_sizes[::-1]:
            weights.append(carried * step / count)
            carried = carried - mean @ carried * step
        return np.array(weights[::-1])

    @cached_property
    def round_weights(self) -> Array:
        """Round t's part of q_j is r′·this·r, and is balanced like any charge."""
        return (self.influence * self.tau + np.eye(self.curvature.shape[-1]) * self.floor) * self.scale / 2

    @cached_property
    def pooled_weight(self) -> Array:
        """(1 − τ) W⁻¹."""
        inverse = self.invert(self.influence.sum(axis=0))
        return inverse - inverse * self.tau

    def final_payments(self, totals: Array, sums: Array) -> Array:
        """The rest of each p_i, (N, …, k, k), from the y_j and the Σ_t r_t^j, each (N, …, d, k)."""
        count = len(totals)
        curvature = np.expand_dims(self.curvature, tuple(range(1, 1 + totals.ndim - self.curvature.ndim)))
        curved, rest = curvature @ totals, totals.sum(axis=0) - totals
        own = totals.mT @ (self.pooled_weight @ totals - curved) - sums.mT @ sums * self.floor / len(self.step_sizes)
        paid, received = -curved.mT @ rest, -(curved.sum(axis=0) - curved).mT @ totals
        balanced = (own * count - own.sum(axis=0)) / (2 * (count - 1))
        return (balanced + paid - (paid.sum(axis=0) - paid - received) / (count - 2)) * self.scale


def audited_payments(changes: Array, axis: int = -1) -> Array:
    """Audited Groves: p_i = mean_j F̂_j − F̂_i, where F̂_j is what training did to j's loss on the server's sample."""
    return changes.sum(axis=axis, keepdims=True) / changes.shape[axis] - changes
