"""The score rule, which charges each client for what its reports do to the final model.

    W_t = (γ_t/N) Π_{s>t} (I − γ_s mean H),   W = Σ W_t          how far round t's report moves the final model
    r_t^j = m_t^j − H_j (θ_t − θ_1),   y_j = Σ_t W_t r_t^j        so θ_{T+1} = θ_1 − Σ y_j
    S(r) = τ Σ r_t′W_t r_t + (1 − τ) y′W⁻¹y + φ Σ ‖r_t − mean_s r_s‖²
    q_j = (S(r^j) − y_j′H_j y_j)/2,   c_jk = −y_j′H_j y_k
    p_i = q_i − mean_{j≠i} q_j + Σ_{k≠i} c_ik − Σ_{j≠k, both ≠ i} c_jk/(N − 2)

The H_j are the curvatures that the server believes. Its accounts are the ``totals`` y_j, and where φ is not 0 the
``sums`` Σ_t r_t^j.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gametools.base.arrays import Array, curvatures_from
from gametools.base.errors import InputError, require_at_most
from gametools.base.limits import MAX_NUMBERS
from gametools.payments.rule import KNOWLEDGE, AccountingRule, Federation, above_the_others

_INSTEAD = 'or use payment.rule = "audited-groves".'


@dataclass(frozen=True, eq=False)
class ScoreRule(AccountingRule):
    name, title = "score", "the score rule"
    keys = ("rule", "tau", "floor", "public_curvature")
    tuned_by = "tau and floor"
    server_knows = KNOWLEDGE[1]
    is_balanced = True

    tau: float
    floor: float
    """φ."""
    is_informed: bool
    """Whether the server knows the true curvatures."""
    step_sizes: Array
    scale: float
    """Of the losses that are rewarded, and so of the payments."""
    invert: Callable[[Array], Any] = np.linalg.inv

    @classmethod
    def of(cls, keys: Mapping[str, Any], federation: Federation) -> Self:
        count, dimension, steps = federation.clients, len(federation.start), federation.step_sizes
        if count < 3:
            raise InputError(
                f"The score rule needs three clients, to refund each pair's charge. Add a client, {_INSTEAD}"
            )
        if (true := federation.curvatures()) is None:
            raise InputError(
                f"The score rule needs public curvatures, which only quadratics have. Use ridge, {_INSTEAD}"
            )
        what = "(Clients + rounds) × dimension², which the score rule holds,"
        require_at_most((count + len(steps)) * dimension**2, MAX_NUMBERS, what, f"Use a smaller game, {_INSTEAD}")
        believed = true = _as_matrices(true)
        if (public := keys["public_curvature"]) is not None:
            believed = _as_matrices(curvatures_from(public, count, dimension, "payment.public_curvature"))
            if np.linalg.eigvalsh(believed).min() < -1e-12 * np.abs(believed).max():
                raise InputError("payment.public_curvature has a negative eigenvalue. Give semidefinite curvatures.")
        steepest = np.linalg.eigvalsh(believed.mean(axis=0))[-1]
        if steps.max() * steepest > 1 + 1e-12:
            raise InputError(
                f"The score rule needs steps of at most 1/{steepest:.4g}, the inverse of the mean curvature: after "
                f"a longer one it would reward a lie without limit. Lower protocol.step_size, {_INSTEAD}"
            )
        return cls(
            curvature=believed,
            start=federation.start,
            message_units=federation.message_units,
            tau=keys["tau"],
            floor=keys["floor"],
            is_informed=np.array_equal(believed, true),
            step_sizes=steps,
            scale=federation.loss_scale,
        )

    def in_numbers(self, exactly: Callable[[Any], Array], true_curvature: Array, solve: Callable[..., Array]) -> Self:
        """An informed server's curvatures are the engine's own, so that no rounding comes between them."""
        return replace(
            self,
            curvature=true_curvature if self.is_informed else exactly(self.curvature)[:, None],
            step_sizes=exactly(self.step_sizes),
            invert=lambda matrix: solve(matrix, np.eye(len(self.start))),
        )

    @property
    def accounts(self) -> tuple[str, ...]:
        return ("totals", "sums") if self.floor else ("totals",)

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
        return (self.influence * self.tau + np.eye(self.curvature.shape[-1]) * self.floor) * self.scale / 2

    @cached_property
    def pooled_weight(self) -> Array:
        """(1 − τ) W⁻¹."""
        inverse = self.invert(self.influence.sum(axis=0))
        return inverse - inverse * self.tau

    @property
    def condition_number(self) -> float:
        return float(np.linalg.cond(self.influence.sum(axis=0)).max()) if self.tau < 1 else 1.0

    def entry_weights(self, account: str) -> Array | None:
        return self.influence if account == "totals" else None

    def prices(self, constants: Array) -> Array:
        return (self.step_sizes / len(self.curvature) + self.floor) * self.scale / 2 / self.message_units**2

    def settlement(self, *accounts: Array) -> Array:
        """All of p_i but the rounds' charges."""
        totals, count = accounts[0], len(self.curvature)
        curvature = np.expand_dims(self.curvature, tuple(range(1, 1 + totals.ndim - self.curvature.ndim)))
        curved, rest = curvature @ totals, totals.sum(axis=0) - totals
        own = totals.mT @ (self.pooled_weight @ totals - curved)
        for sums in accounts[1:]:
            own = own - sums.mT @ sums * self.floor / len(self.step_sizes)
        paid, received = -curved.mT @ rest, -(curved.sum(axis=0) - curved).mT @ totals
        balanced = (own * count - own.sum(axis=0)) / (2 * (count - 1))
        return (balanced + paid - (paid.sum(axis=0) - paid - received) / (count - 2)) * self.scale

    def settlement_adjoint(self, weights: Array, *accounts: Array) -> list[Array]:
        """The pair's charge c_jk counts payer_j + payee_k times."""
        own, payee = above_the_others(weights)[:, None], weights[:, None] / (len(weights) - 2)
        payer, totals = weights[:, None] + payee - payee.sum(), accounts[0]

        def curve(vectors: Array) -> Array:
            return np.matvec(self.curvature, vectors)

        def others(vectors: Array) -> Array:
            return vectors.sum(axis=-2, keepdims=True) - vectors

        curved = curve(totals)
        pairs = curve(payer * others(totals) + others(payee * totals)) + others(payer * curved) + payee * others(curved)
        on_totals = own * (totals @ self.pooled_weight - curved) - pairs
        on_sums = (-own * sums * self.floor / len(self.step_sizes) for sums in accounts[1:])
        return [self.scale * each for each in (on_totals, *on_sums)]


def _as_matrices(curvature: Array) -> Array:
    return curvature if curvature.ndim == 3 else curvature[:, :, None] * np.eye(curvature.shape[1])
