"""The truthful path, enclosed. It does not depend on the payment, so one serves every client and constant.

With the step size γ and the losses' convexity m, a truthful step multiplies distances by at most q = 1 − γm, and the
projection by at most 1. So the errors of the rounds add up, where iterating in intervals would multiply them.
"""

from dataclasses import dataclass
from functools import cached_property

from gametools.base.arrays import Array
from gametools.game.domains import Ball, Domain
from gametools.proofs.convex.losses import ConvexLosses, Expansion
from gametools.proofs.convex.outward import IntervalArray, above


@dataclass(frozen=True, eq=False)
class TruthfulRound:
    losses: ConvexLosses
    step_size: float
    """γ."""
    theta: IntervalArray
    gradients: IntervalArray
    """ḡ, (N, d)."""

    @property
    def clients(self) -> int:
        return len(self.gradients.low)

    @cached_property
    def share(self) -> IntervalArray:
        """h = γ/N, by which one message moves the model."""
        return IntervalArray.of(self.step_size) / self.clients

    @cached_property
    def contraction(self) -> IntervalArray:
        """q."""
        return 1 - IntervalArray.of(self.step_size) * self.losses.convexity

    @cached_property
    def stepped(self) -> IntervalArray:
        """v̄, the next model before projection."""
        return self.theta - self.share * self.gradients.sum(axis=0)

    @cached_property
    def gradient_norms(self) -> IntervalArray:
        return self.gradients.norm()

    @cached_property
    def expansion(self) -> Expansion:
        return self.losses.around(self.theta)


@dataclass(frozen=True, eq=False)
class TruthfulPath:
    rounds: tuple[TruthfulRound, ...]
    final: IntervalArray
    """θ̄ after the last round."""


def truthful_path(losses: ConvexLosses, start: Array, step_sizes: Array, domain: Domain | None) -> TruthfulPath:
    """Training on ``losses`` from ``start`` within ``domain``. The ``step_sizes`` must meet the step condition."""
    rounds, centre, drift = [], start, 0.0
    for step_size in step_sizes:
        point = IntervalArray.of(centre)
        computed = TruthfulRound(losses, step_size, point, losses.gradients(point))
        lipschitz = above(losses.smoothness + abs(losses.convexity))[:, None]
        gradients = computed.gradients.widened(above(lipschitz * drift))
        rounds.append(TruthfulRound(losses, step_size, point.widened(drift), gradients))
        following = _projected(computed.stepped, domain)
        centre, drift = following.middle, above(computed.contraction.high * drift + following.error)
    return TruthfulPath(tuple(rounds), IntervalArray.of(centre).widened(drift))


def _projected(theta: IntervalArray, domain: Domain | None) -> IntervalArray:
    if domain is None:
        return theta
    if isinstance(domain, Ball):
        return theta / (theta.norm() / domain.radius).clip(1)
    return theta.clip(domain.low, domain.high)
