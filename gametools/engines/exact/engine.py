"""The exact engine. Losses and payments are quadratic in θ_t, so its mean and covariance give their expectations."""

import dataclasses
import warnings
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.engines.exact.baseline import OVERFLOW_MEND, Deviators, Play
from gametools.engines.exact.batches import batches
from gametools.engines.exact.system import MeanPath, System, sum_of_others
from gametools.engines.interface import Comparison, Outcome
from gametools.game.rules import Game
from gametools.game.strategy import Strategy

MAX_ENTRIES_PER_CLIENT = 20_000_000
MAX_GRADIENT_ENTRIES = 100_000_000
MAX_TRUTHFUL_GROWTH = 100


class ExactEngine:
    name = "exact"

    def __init__(self, game: Game) -> None:
        self.game = game
        smaller = "Use fewer protocol.rounds or a smaller game."
        size = game.clients * game.rounds * game.dimension
        require_at_most(size, MAX_GRADIENT_ENTRIES, "Clients × rounds × dimension", smaller)
        self.system = System.of(game)
        self.entries_per_client = game.rounds * self.system.trained.curvature[0].size
        what = "Rounds × the entries of one client's curvature"
        require_at_most(self.entries_per_client, MAX_ENTRIES_PER_CLIENT, what, smaller)
        _require_stable_training(self.system, game)

    def utilities(self, profiles: Array) -> Array:
        entries = self.game.clients * (self.game.dimension + self.game.rounds) + self.entries_per_client
        utilities = np.empty(profiles.shape[:2])
        for batch in batches(len(profiles), entries):
            utilities[batch] = self._worth(profiles[batch])[0]
        return np.where(np.isfinite(utilities).all(axis=1, keepdims=True), utilities, np.nan)

    def outcome(self, profile: Array | None = None, deviator: tuple[int, Strategy] | None = None) -> Outcome:
        if profile is None and deviator is None:
            return self._truthful_outcome
        played = self._or_truthful(profile).copy()
        if deviator is not None:
            played[deviator[0]] = _open_loop(deviator[1])
        utilities, losses, payments = (part[0] for part in self._worth(played[None]))
        if not np.isfinite([utilities, losses, payments]).all():
            culprit = "Truthful play" if np.all(played == 1) else "Under these scalings, play"
            raise InputError(f"{culprit} gives losses or payments beyond float64. {OVERFLOW_MEND}")
        return Outcome(utilities=utilities, losses=losses, payments=payments)

    def compare(self, client: int, strategy: Strategy, profile: Array | None = None) -> Comparison:
        with np.errstate(all="ignore"):
            baseline = self.deviators(profile).baseline([client])
            (comparison,) = baseline.compare(Play(baseline.view, _open_loop(strategy)[:, None]))
        if not np.isfinite([value or 0 for value in dataclasses.astuple(comparison)]).all():
            raise InputError("These scalings give a gain beyond float64. Use smaller scalings.")
        return comparison

    def deviators(self, profile: Array | None = None) -> Deviators:
        self.outcome(profile)  # refuses a profile that overflows
        return Deviators(MeanPath.of(self.system, self._or_truthful(profile)))

    @cached_property
    def _truthful_outcome(self) -> Outcome:
        return self.outcome(self.game.truthful_profile())

    def _or_truthful(self, profile: Array | None) -> Array:
        return self.game.truthful_profile() if profile is None else np.asarray(profile, dtype=float)

    @np.errstate(all="ignore")
    def _worth(self, profiles: Array) -> tuple[Array, Array, Array]:
        """Utilities, losses and payments, each (P, N)."""
        system, algebra = self.system, self.system.algebra
        scalings, identity = np.moveaxis(profiles, 2, 0), algebra.identity(system.dimension)
        rates = system.rates[:, None]
        transitions = identity - system.mix(rates[..., None] * scalings, system.trained.curvature)
        covariances = np.zeros((len(scalings) + 1, *transitions.shape[1:]))
        algebra.writable_diagonal(covariances)[1:] = (rates**2 * (scalings**2 @ system.noise))[..., None]
        position, squares = np.tile(system.start, (len(profiles), 1)), np.empty(scalings.shape)
        for t, transition in enumerate(transitions):
            gradients, position = system.step_mean(t, position, scalings[t])
            squares[t] = algebra.dot(gradients, gradients)
            covariances[t + 1] += algebra.product(algebra.product(transition, covariances[t]), transition)
        squares += algebra.flat(covariances[:-1]) @ algebra.flat(system.squared_curvature).T
        squares = scalings**2 * (squares + system.noise * system.dimension)
        paying = system.constants > 0  # an overflow in a free round is no fault
        charges = np.tensordot(system.constants[paying], squares[paying], 1)
        losses = system.loss_scale * system.scored.expected(position, covariances[-1])
        payments = charges - sum_of_others(charges) / (self.game.clients - 1)
        return self.game.rewards(losses) - payments, losses, payments


def _open_loop(strategy: Strategy) -> Array:
    if strategy.policy is not None or strategy.noise is not None:
        raise InputError("The exact engine values fixed scalings only. Use --engine simulation.")
    return np.array(strategy.scalings)


def _require_stable_training(system: System, game: Game) -> None:
    eigenvalues = system.algebra.eigenvalues(system.trained.curvature.mean(axis=0))
    with np.errstate(divide="ignore"):
        digits = np.log10(np.abs(1 - np.outer(game.step_sizes, eigenvalues))).sum(axis=0).max()
    if digits <= 1e-6:
        return
    cause = (
        f"it multiplies the distance to the optimum by {f'{10**digits:.3g}' if digits < 99 else f'1e{digits:.0f}'}. "
        f"Lower protocol.step_size to under {2 / eigenvalues.max():.4g}."
    )
    if digits > np.log10(MAX_TRUTHFUL_GROWTH):
        raise InputError(f"Truthful training diverges: {cause}")
    warnings.warn(f"Truthful training is unstable: {cause}", GametoolsWarning, stacklevel=2)
