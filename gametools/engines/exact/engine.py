"""The exact engine. Losses and payments are quadratic in the state, so its first two moments give their means."""

import copy
import dataclasses
import warnings
from collections.abc import Sequence
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np

from gametools.base.arrays import Array, Indices, keep_freed_memory
from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.base.progress import announce
from gametools.engines.exact.algebra import batches, expected, flat, inner, joined, product, trace
from gametools.engines.exact.arithmetic import FLOATS, Arithmetic
from gametools.engines.exact.compilation import Assembly, form_of, payments_of
from gametools.engines.exact.form import Form
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.mechanism import Mechanism, is_separable, obstacles, once_if_constant
from gametools.engines.exact.play import OVERFLOW_MEND, Baseline, Play
from gametools.engines.exact.rounding import comparisons
from gametools.engines.interface import Comparison, Outcome
from gametools.game.game import Game
from gametools.game.strategy import Feedback, Strategy, in_blocks

MAX_ENTRIES_PER_CLIENT = 20_000_000
MAX_GRADIENT_ENTRIES = 100_000_000
_ARRAYS_HELD = 30
MAX_TRUTHFUL_GROWTH = 100
_MAX_SPREAD_GROWTH = 1e6


class ExactEngine:
    """Works out what linear strategies are worth, in floats or in ``numbers``.

    ``separate`` says whether each coordinate is a block of its own. By default it is where that pays.
    """

    name = "exact"
    is_exact = True
    is_costly = False

    def __init__(self, game: Game, numbers: Arithmetic = FLOATS, separate: bool | None = None) -> None:
        if found := obstacles(game):
            raise InputError(f"The exact engine does not apply: {'; '.join(found)}. Use --engine auto.")
        self.game, self.numbers = game, numbers
        self._baselines_in_use: WeakValueDictionary[object, Baseline] = WeakValueDictionary()
        smaller, dimension = "Use fewer protocol.rounds or a smaller game.", game.dimension
        size = game.clients * game.rounds * dimension
        require_at_most(size, MAX_GRADIENT_ENTRIES, "Clients × rounds × dimension", smaller)
        size = game.rounds * dimension ** (1 if is_separable(game) else 2)
        require_at_most(size, MAX_ENTRIES_PER_CLIENT, "Rounds × the entries of one client's curvature", smaller)
        with np.errstate(all="ignore"):
            self.mechanism = Mechanism(game, numbers, separate)
        self.entries_per_client = game.rounds * self.mechanism.blocks * self.mechanism.states**2
        try:
            keep_freed_memory()
            np.empty((_ARRAYS_HELD, self.entries_per_client))  # never touched, so it only asks
        except MemoryError:
            gigabytes = _ARRAYS_HELD * self.entries_per_client * 8 / 1e9
            raise InputError(
                f"This game needs about {gigabytes:.0f} GB of memory, more than there is. {smaller}"
            ) from None
        if numbers.unit:
            _require_stable_training(self.mechanism)

    @property
    def is_random(self) -> bool:
        return self.mechanism.has_noise or self.game.participation is not None or self.game.prior_std > 0

    @cached_property
    def without_noise(self) -> "ExactEngine":
        """For the same game with the lies that add no noise. It shares the forms, which no lie changes."""
        engine = copy.copy(self)
        engine.game = dataclasses.replace(self.game, lies=self.game.lies.without_noise)
        return engine

    def can_value(self, strategy: Strategy) -> bool:
        return is_linear(strategy)

    def played(self, profile: Array | None) -> Array:
        """As the game's, but the truth takes no memory, and no time to recognise."""
        return (
            np.broadcast_to(1.0, (self.game.clients, self.game.rounds))
            if profile is None
            else self.game.played(profile)
        )

    def assembly(
        self, groups: Sequence[Sequence[int]] | Indices, profile: Array | None, by_presence: bool = False
    ) -> Assembly:
        return Assembly(self.mechanism, self.played(profile)[None], np.asarray(groups, dtype=np.intp), by_presence)

    def baseline(self, groups: Sequence[Sequence[int]] | Indices, profile: Array | None = None) -> Baseline:
        """For the scalings of groups of one size, whose members take turns."""
        if np.shape(groups) == (1, 1):
            return self.joint(tuple(groups[0]), profile)
        return Baseline.of(form_of(self.assembly(groups, profile)).in_turns())

    def joint(self, members: tuple[int, ...], profile: Array | None = None, by_presence: bool = False) -> Baseline:
        """For one group, whose members send together. A baseline that is still in use is shared."""
        key = members, by_presence, None if profile is None else self.game.played(profile).tobytes()
        if (baseline := self._baselines_in_use.get(key)) is None:
            form = form_of(self.assembly([members], None if profile is None else np.array(profile), by_presence))
            baseline = self._baselines_in_use[key] = Baseline.of(form)
        return baseline

    def play(self, client: int, strategy: Strategy, profile: Array | None = None) -> Play:
        engine = self._suited_to(strategy)
        baseline = engine.joint(strategy.players(client), profile, _sees_presence(strategy))
        loop = loop_of(baseline.form, engine.mechanism, strategy)
        return Play(baseline if loop.form is baseline.form else Baseline.of(loop.form), loop)

    def compare(
        self, client: int, strategy: Strategy, profile: Array | None = None, *, statements: int = 1
    ) -> Comparison:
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
        played = self.game.played(profile)
        with np.errstate(all="ignore"):
            if deviator is None:
                worth = self._worth_of_profiles(played[None])
            else:
                client, strategy = deviator
                assembly = self._suited_to(strategy).assembly(
                    [strategy.players(client)], played, _sees_presence(strategy)
                )
                worth = self._worth(assembly, loop_of(form_of(assembly), assembly.mechanism, strategy), played[None])
        if not np.isfinite(worth).all():
            culprit = "Truthful play" if np.all(played == 1) and deviator is None else "Under these scalings, play"
            raise InputError(f"{culprit} gives losses or payments beyond float64. {OVERFLOW_MEND}")
        return Outcome(utilities=worth[0, 0], losses=worth[1, 0], payments=worth[2, 0])

    @cached_property
    def _truthful_outcome(self) -> Outcome:
        return self.outcome(self.played(None))

    def _suited_to(self, strategy: Strategy) -> "ExactEngine":
        """One whose blocks are those of the strategy's feedback."""
        if strategy.feedback is None or len(strategy.feedback.on_state[0]) == self.mechanism.blocks:
            return self
        if self.mechanism.blocks == 1:
            raise InputError(
                "The witness treats each coordinate apart, and this game does not. Use --engine simulation."
            )
        return ExactEngine(self.game, self.numbers, separate=False)

    def _entries_per_payer(self, profiles: Array) -> int:
        copies = len(once_if_constant(np.moveaxis(profiles, 2, 0)))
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
            if len(payers) < count:
                announce("Working out the payments", int(payers[0]), count)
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


def _sees_presence(strategy: Strategy) -> bool:
    return strategy.feedback is not None and strategy.feedback.by_presence


def is_linear(strategy: Strategy) -> bool:
    """A feedback chooses the whole message, so the form has no place for noise beside it."""
    return all(part.policy is None for part in strategy.parts) and not (strategy.feedback and adds_noise(strategy))


def adds_noise(strategy: Strategy) -> bool:
    return any(part.noise is not None for part in strategy.parts)


def loop_of(form: Form, mechanism: Mechanism, strategy: Strategy) -> Loop:
    """For a form of one row, whose blocks and senders are those of the strategy's feedback if it has one."""
    if not is_linear(strategy):
        raise InputError(
            "The exact engine values neither adaptive scalings nor a feedback with noise. Use --engine simulation."
        )
    if strategy.feedback is not None:
        return _with_feedback(form, mechanism, strategy.feedback)
    exactly = form.numbers.exactly
    loop = Loop.of_scalings(form, exactly(np.transpose([part.scalings for part in strategy.parts]))[:, None])
    if adds_noise(strategy):
        loop = dataclasses.replace(loop, added_noise=form.variances(noise_norms(strategy)))
    if all(part.bias is None for part in strategy.parts):
        return loop
    zero = np.zeros((form.rounds, mechanism.game.dimension))
    biases = np.stack([zero if part.bias is None else np.array(part.bias) for part in strategy.parts], axis=1)
    added = exactly(in_blocks(biases, mechanism.blocks))[:, None, ..., None] * form.message_scale
    return dataclasses.replace(loop, feedback=added * mechanism.readings(()))


def noise_norms(strategy: Strategy) -> Array:
    """(T, members)."""
    return np.transpose([part.noise or np.zeros(len(part.scalings)) for part in strategy.parts])


def _with_feedback(form: Form, mechanism: Mechanism, feedback: Feedback) -> Loop:
    on_state, on_gradient, update = feedback.arrays
    on_state, on_gradient = (form.numbers.exactly(array[:, None]) for array in (on_state, on_gradient))
    readings: Array = mechanism.readings(feedback.reads)
    if update is not None:
        states, memory = form.states, update.shape[-2]
        padding, remembered = np.eye(states, states + memory), np.eye(memory, states + memory, states)
        readings = joined([readings[:, :-1] @ padding, remembered, readings[:, -1:] @ padding], -2)
        sizes = np.cumsum([readings.shape[-2], form.controls])
        on_old, on_messages, on_theta = np.split(form.numbers.exactly(update[:, None]), sizes, axis=-1)
        entering = joined([np.eye(states), on_theta @ mechanism.readings(("theta",))[:, :-1]], -2)
        carried = remembered.T @ joined([on_old @ readings, on_messages / form.message_scale], -1)
        inputs = np.delete(np.eye(states + memory + form.controls), np.s_[states : states + memory], axis=0)
        form = form.with_more_states(entering, carried, inputs, np.eye(form.controls))
    return Loop(form, on_gradient, product(on_state, readings) * form.message_scale)


@np.errstate(all="ignore")
def _require_stable_training(mechanism: Mechanism) -> None:
    game = mechanism.game
    weights = np.ones(game.clients) if game.weights is None else game.weights
    shares = weights / weights.sum()
    slopes = mechanism.messages.mean[..., 1:] / mechanism.units[:, None, None, None, None]
    mean = np.tensordot(shares, slopes, (0, 1))
    eigenvalues = flat(np.linalg.eigvalsh(np.nan_to_num(mean))[..., None])
    # The larger root of x² − (1 + β − ηγλ) x + β.
    half = np.abs(1 + game.momentum - game.server_step * game.step_sizes[:, None] * eigenvalues) / 2
    roots = np.maximum(half + np.sqrt(np.maximum(half**2 - game.momentum, 0)), np.sqrt(game.momentum))
    digits = np.log10(roots).sum(axis=0).max()
    if digits > 1e-6:
        steepest = 2 * np.linalg.eigvalsh(np.tensordot(shares, mechanism.trained, 1)[..., 1:, 1:]).max()
        limit = (
            f" to under {2 * (1 + game.momentum) / steepest / game.server_step:.4g}" if game.local_steps == 1 else ""
        )
        factor = f"{10**digits:.3g}" if digits < 99 else f"1e{min(digits, 999):.0f}"
        cause = f"it multiplies the distance to the optimum by {factor}. Lower protocol.step_size{limit}."
        if digits > np.log10(MAX_TRUTHFUL_GROWTH):
            raise InputError(f"Truthful training diverges: {cause}")
        warnings.warn(f"Truthful training is unstable: {cause}", GametoolsWarning, stacklevel=3)
    if mechanism.messages.tensor is not None or game.participation is not None:
        form = form_of(Assembly(mechanism, game.truthful_profile()[None], np.array([[0]])))
        squares = trace(Loop.of_scalings(form, form.base).moments().second)[:, 0]
        if not squares[-1] <= _MAX_SPREAD_GROWTH * game.rounds**2 * squares[:2].max():
            raise InputError(
                "Truthful training diverges: the model's spread grows without limit, though its mean does not. "
                "Lower protocol.step_size, or raise clients.batch_size or protocol.participation."
            )
