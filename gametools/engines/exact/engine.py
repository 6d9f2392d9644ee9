"""The exact engine. Losses and payments are quadratic in the state, so its first two moments give their means."""

import dataclasses
import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.engines.exact.algebra import expected, flat, inner, trace
from gametools.engines.exact.arithmetic import FLOATS, Arithmetic
from gametools.engines.exact.assembly import Assembly
from gametools.engines.exact.batches import batches, keep_temporaries
from gametools.engines.exact.billing import payments_of
from gametools.engines.exact.compilation import form_of
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.mechanism import Mechanism, is_separable, obstacles
from gametools.engines.exact.play import OVERFLOW_MEND, Baseline, Play
from gametools.engines.exact.rounding import comparisons
from gametools.engines.exact.strategies import loop_of
from gametools.engines.interface import Comparison, Outcome
from gametools.game.rules import Game
from gametools.game.strategy import Strategy

MAX_ENTRIES_PER_CLIENT = 20_000_000
MAX_GRADIENT_ENTRIES = 100_000_000
MAX_TRUTHFUL_GROWTH = 100
_MAX_SPREAD_GROWTH = 1e6
_ARRAYS_HELD = 30


class ExactEngine:
    name = "exact"

    def __init__(self, game: Game, numbers: Arithmetic = FLOATS, separate: bool | None = None) -> None:
        if found := obstacles(game):
            raise InputError(f"The exact engine does not apply: {'; '.join(found)}. Change that, or use --engine auto.")
        self.game, self.numbers = game, numbers
        smaller, dimension = "Use fewer protocol.rounds or a smaller game.", game.dimension
        size = game.clients * game.rounds * dimension
        require_at_most(size, MAX_GRADIENT_ENTRIES, "Clients × rounds × dimension", smaller)
        size = game.rounds * dimension ** (1 if is_separable(game) else 2)
        require_at_most(size, MAX_ENTRIES_PER_CLIENT, "Rounds × the entries of one client's curvature", smaller)
        with np.errstate(all="ignore"):
            self.mechanism = Mechanism(game, numbers, separate)
        self.entries_per_client = game.rounds * self.mechanism.blocks * self.mechanism.states**2
        try:
            keep_temporaries()
            np.empty((_ARRAYS_HELD, self.entries_per_client))  # never touched, so it only asks
        except MemoryError:
            gigabytes = _ARRAYS_HELD * self.entries_per_client * 8 / 1e9
            raise InputError(
                f"This game needs about {gigabytes:.0f} GB of memory, more than there is. {smaller}"
            ) from None
        if numbers.unit:
            self._require_stable_training()

    @property
    def is_random(self) -> bool:
        game = self.game
        is_sampled = self.mechanism.messages.tensor is not None or game.participation is not None
        return is_sampled or bool(game.population.noise_std.any()) or game.prior_std > 0

    def assembly(
        self, groups: Sequence[Sequence[int]] | Indices, profile: Array | None, by_presence: bool = False
    ) -> Assembly:
        played = self.game.truthful_profile() if profile is None else np.asarray(profile, dtype=float)
        return Assembly(self.mechanism, played[None], np.asarray(groups, dtype=np.intp), by_presence)

    def baseline(self, groups: Sequence[Sequence[int]] | Indices, profile: Array | None = None) -> Baseline:
        """For the scalings of groups of one size, whose members take turns."""
        return Baseline.of(form_of(self.assembly(groups, profile)).in_turns())

    def play(self, client: int, strategy: Strategy, profile: Array | None = None) -> Play:
        loop = loop_of(self._assembly_for(client, strategy, profile), strategy)
        return Play(Baseline.of(loop.form), loop)

    def compare(self, client: int, strategy: Strategy, profile: Array | None = None) -> Comparison:
        self.outcome(profile)  # refuses a profile that overflows
        with np.errstate(all="ignore"):
            (comparison,) = comparisons(self.play(client, strategy, profile))
        if not np.isfinite([value or 0 for value in dataclasses.astuple(comparison)]).all():
            raise InputError("These scalings give a gain beyond float64. Use smaller scalings.")
        return comparison

    def utilities(self, profiles: Array) -> Array:
        utilities = np.empty(profiles.shape[:2])
        for batch in batches(len(profiles), self.game.clients * self._entries_per_payer(profiles)):
            utilities[batch] = self._worth_of_profiles(profiles[batch])[0]
        return np.where(np.isfinite(utilities).all(axis=1, keepdims=True), utilities, np.nan)

    def outcome(self, profile: Array | None = None, deviator: tuple[int, Strategy] | None = None) -> Outcome:
        """Under a prior, each client's values are given its own optimum, or all are given the deviator's."""
        if profile is None and deviator is None:
            return self._truthful_outcome
        played = self.game.truthful_profile() if profile is None else np.asarray(profile, dtype=float)
        with np.errstate(all="ignore"):
            if deviator is None:
                worth = self._worth_of_profiles(played[None])
            else:
                assembly = self._assembly_for(*deviator, played)
                worth = self._worth(assembly, loop_of(assembly, deviator[1]), played[None])
        if not np.isfinite(worth).all():
            culprit = "Truthful play" if np.all(played == 1) and deviator is None else "Under these scalings, play"
            raise InputError(f"{culprit} gives losses or payments beyond float64. {OVERFLOW_MEND}")
        return Outcome(utilities=worth[0, 0], losses=worth[1, 0], payments=worth[2, 0])

    @cached_property
    def _truthful_outcome(self) -> Outcome:
        return self.outcome(self.game.truthful_profile())

    def _assembly_for(self, client: int, strategy: Strategy, profile: Array | None) -> Assembly:
        engine, feedback = self, strategy.feedback
        if feedback is not None and len(feedback.on_state[0]) != self.mechanism.blocks:
            if self.mechanism.blocks == 1:
                raise InputError(
                    "The witness treats each coordinate apart, and this game does not. Use --engine simulation."
                )
            engine = ExactEngine(self.game, self.numbers, separate=False)
        return engine.assembly([strategy.players(client)], profile, feedback is not None and feedback.by_presence)

    def _entries_per_payer(self, profiles: Array) -> int:
        copies = 1 if np.all(profiles == profiles[..., :1]) else self.game.rounds
        return copies * (self.game.clients + 4 * self.entries_per_client // self.game.rounds) + self.game.rounds

    @np.errstate(all="ignore")
    def _worth_of_profiles(self, profiles: Array) -> Array:
        views = []
        for client in range(self.game.clients if self.game.prior_std else 1):
            assembly = Assembly(self.mechanism, profiles, np.full((len(profiles), 1), client))
            views.append(self._worth(assembly, Loop.of_scalings(form_of(assembly), assembly.base), profiles))
        return np.diagonal(views, axis1=0, axis2=3) if self.game.prior_std else views[0]

    def _worth(self, assembly: Assembly, loop: Loop, profiles: Array) -> Array:
        """Utilities, losses and payments, (3, rows, N)."""
        mechanism, moments, rows = assembly.mechanism, loop.moments(), len(assembly.members)
        states, count = mechanism.states, self.game.clients
        kept = np.r_[:states, loop.form.states : loop.form.states + loop.form.controls]
        inputs = loop.input_moment(moments.second[:-1])[0][..., kept, :][..., kept]
        constants = assembly.constants[:, :, None, None, None]
        inputs = np.where(constants > 0, constants * inputs, 0)  # an overflow in a free round is no fault
        mean, covariance = moments.mean[-1, :, None, :, :states], moments.covariance[-1, :, None, :, :states, :states]
        losses, payments = expected(mechanism.losses, mean, covariance), np.empty((rows, count))
        for payers in batches(count, rows * self._entries_per_payer(profiles)):
            each = np.repeat(np.arange(rows), len(payers))
            by_presence = len(assembly.cases) > 1
            repeated = Assembly(
                mechanism, profiles[each] if rows > 1 else profiles, assembly.members[each], by_presence
            )
            charges, final = (
                np.broadcast_to(part, (len(part), len(each), *part.shape[2:])).reshape(
                    len(part), rows, -1, *part.shape[2:]
                )
                for part in payments_of(repeated, np.tile(payers, rows)[:, None])
            )
            paid = inputs.sum(axis=0, keepdims=True) if len(charges) == 1 else inputs
            payments[:, payers] = inner(charges, paid[:, :, None]).sum(axis=0) + expected(final[0], mean, covariance)
        return np.array([self.game.rewards(losses) - payments, losses, payments])

    @np.errstate(all="ignore")
    def _require_stable_training(self) -> None:
        game, mechanism = self.game, self.mechanism
        weights = np.ones(game.clients) if game.weights is None else game.weights
        slopes = mechanism.messages.mean[..., 1:] / mechanism.units[:, None, None, None, None]
        mean = np.tensordot(weights / weights.sum(), slopes, (0, 1))
        eigenvalues = flat(np.linalg.eigvalsh(np.nan_to_num(mean))[..., None])
        # The larger root of x² − (1 + β − γλ) x + β.
        half = np.abs(1 + game.momentum - game.step_sizes[:, None] * eigenvalues) / 2
        roots = np.maximum(half + np.sqrt(np.maximum(half**2 - game.momentum, 0)), np.sqrt(game.momentum))
        digits = np.log10(roots).sum(axis=0).max()
        if digits > 1e-6:
            steepest = (
                2 * np.linalg.eigvalsh(np.tensordot(weights / weights.sum(), mechanism.trained, 1)[..., 1:, 1:]).max()
            )
            limit = f" to under {2 * (1 + game.momentum) / steepest:.4g}" if game.local_steps == 1 else ""
            factor = f"{10**digits:.3g}" if digits < 99 else f"1e{min(digits, 999):.0f}"
            cause = f"it multiplies the distance to the optimum by {factor}. Lower protocol.step_size{limit}."
            if digits > np.log10(MAX_TRUTHFUL_GROWTH):
                raise InputError(f"Truthful training diverges: {cause}")
            warnings.warn(f"Truthful training is unstable: {cause}", GametoolsWarning, stacklevel=3)
        if mechanism.messages.tensor is not None or game.participation is not None:
            form = form_of(self.assembly([[0]], None))
            squares = trace(Loop.of_scalings(form, form.base).moments().second)[:, 0]
            if not squares[-1] <= _MAX_SPREAD_GROWTH * game.rounds**2 * squares[:2].max():
                raise InputError(
                    "Truthful training diverges: the model's spread grows without limit, though its mean does not. "
                    "Lower protocol.step_size, or raise clients.batch_size or protocol.participation."
                )
