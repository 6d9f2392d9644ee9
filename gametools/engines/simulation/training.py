"""The training run, for K candidates and R replicates at once.

A run has diverged when a payment or loss is not finite, or when the clients' total loss ends above
``BLOW_UP`` · max a² times the game's own unit of loss: the total at the start, plus what one step can add.
The loss of a run that was steered to rare rows counts only by its weight.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.base.errors import InputError
from gametools.base.limits import MAX_NUMBERS
from gametools.engines.simulation.clients import (
    Curve,
    LearningClients,
    LinearClients,
    OwnModelClients,
    QuadraticClients,
    RidgeClients,
    SimulatedClients,
    with_copies,
)
from gametools.engines.simulation.draws import Draws, Sample, batch_size
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.rare_rows import Influence, Tilt, influence_of, may_have_rare_rows, tilt_for
from gametools.engines.simulation.rounds import Round, SimulatedRounds, State
from gametools.game.game import Game
from gametools.game.losses import LinearModel, Ridge
from gametools.game.plugins import OwnRule
from gametools.tables.partition import Rows

BLOW_UP = 1e6
_PROBE = Sample(stream=0, replicates=2)
_PILOT = Sample(stream=99, replicates=1)
"""Shapes the tilt, so no measurement or search may share its stream."""


_PLAYED = (
    *("reward_weights", "domain", "aggregator", "weights", "momentum", "participation", "local_steps", "message"),
    *("server_step", "proximal", "rule", "prior_std", "schedule", "max_noise", "messages", "coalition"),
)


class Opening(NamedTuple):
    """The first rounds of all the replicates of a sample, already played."""

    rounds: int
    state: State

    def on(self, draws: Draws) -> "Opening":
        """For these replicates alone. Where training is not random, one stands for all."""
        chosen = np.array(draws.span) % self.state.theta.shape[1]
        parts = (each[:, chosen] if isinstance(each, np.ndarray) else each for each in self.state)
        return Opening(self.rounds, State._make(parts))


@dataclass(frozen=True, eq=False)
class Ending:
    """How each run ended. Losses and payments are (K, R, N)."""

    state: State
    shifts: Array | None
    losses: Array
    payments: Array
    settlement: Array
    """The part of the payments that is made after the last round."""
    diverged: Mask
    weights: Array
    """(R,): what each replicate counts for in a mean."""


class Training:
    def __init__(self, game: Game) -> None:
        if features := game.unsupported(*_PLAYED):
            raise InputError(f"The simulator does not apply: {'; '.join(features)}. Change that.")
        self.game = game
        self.clients = _clients_of(game)
        self.rounds = SimulatedRounds(game, self.clients)

    @property
    def has_plugins(self) -> bool:
        game = self.game
        return isinstance(game.rule, OwnRule) or game.has_own_aggregator or isinstance(self.clients, OwnModelClients)

    def in_float32(self) -> "Training | None":
        """The same training with about half the time and half the digits, for a built-in model that reads rows."""
        learners = self.game.population.learners
        if learners is None or type(self.clients) is not LinearClients or self.has_plugins:
            return None

        def rounded(clients: tuple[Rows, ...]) -> tuple[Rows, ...]:
            return tuple(Rows(own.features.astype(np.float32), own.target.astype(np.float32)) for own in clients)

        rows = learners.rows
        rows = replace(rows, training=rounded(rows.training), held_out=rows.held_out and rounded(rows.held_out))
        _ = self.tilt, self.loss_unit, self.stiffness  # the copy shares them
        rough = copy.copy(self)
        rough.clients = LinearClients(replace(learners, rows=rows), self.game.dimension)
        rough.rounds = SimulatedRounds(self.game, rough.clients)
        return rough

    def run(
        self, plays: Plays, draws: Draws, watch: Callable[[Round], None] | None = None, opening: Opening | None = None
    ) -> Ending:
        """Train to the end, showing each round to ``watch``. The rounds of an opening are not shown or paid for."""
        first, state = opening.on(draws) if opening else (0, self.start(draws.count, len(plays), draws.is_reported))
        payments, shifts = None, None
        for number, round_draws in islice(enumerate(draws), first, None):
            if (count := plays.running[number]) > len(state.theta):
                theta, velocity, previous = (self.clients.stack(vector, count) for vector in state[:3])
                accounts = None if state.accounts is None else padded(state.accounts, count)
                state = State(theta, velocity, previous, accounts, state.memory, state.servers)
            played = self.rounds.play(number, state, plays, round_draws)
            if watch is not None:
                watch(played)
            payments = played.payments if payments is None else padded(payments, count) + played.payments
            state, shifts = played.after, round_draws.shifts
        assert payments is not None
        return self.ending(plays, draws, state, payments, shifts)

    def ending(self, plays: Plays, draws: Draws, state: State, payments: Array, shifts: Array | None = None) -> Ending:
        losses = self.losses(state.theta, shifts)
        settlement = np.zeros((1, 1, self.game.clients))
        if self.rounds.accounting is not None and state.accounts is not None:
            settlement = self.rounds.accounting.settled(state.accounts)
        if self.game.rule.is_audited:
            before = self.starting_losses if shifts is None else self.losses(self.start(1).theta, shifts)
            settlement = settlement + self.game.rule.audit(losses - before)
        losses, payments, settlement = (padded(values, len(plays)) for values in (losses, payments, settlement))
        payments, weights = payments + settlement, draws.weights
        bounded = np.abs(losses).sum(axis=-1) * np.minimum(weights, 1) <= self._ceilings(plays)[:, None] / draws.caution
        diverged = ~(bounded & np.isfinite(losses + payments).all(axis=-1))
        return Ending(state, shifts, losses, payments, settlement, diverged, weights)

    def start(self, replicates: int, candidates: int = 1, is_reported: bool = True) -> State:
        """With one path, which up to so many ``candidates`` will branch off."""
        game = self.game
        theta = self.clients.stack(np.broadcast_to(game.start, (1, replicates, game.dimension)), 1)
        count = len(game.rule.accounts)
        accounts = np.zeros((1, replicates, count, game.clients, game.dimension)) if count else None
        servers = None if game.flower is None else game.flower.runs(candidates, is_reported=is_reported)
        return State(theta, np.zeros_like(theta), np.zeros_like(theta), accounts, servers=servers)

    def losses(self, theta: Array, shifts: Array | None = None) -> Array:
        """Those that are rewarded; with ``shifts``, each F_j(θ − δ_j)."""
        population, losses = self.game.population, self.clients.losses(theta)
        if shifts is not None and (scored := population.scored_quadratics) is not None:
            losses = losses + np.vecdot(shifts, scored.curve(shifts) / 2 - scored.gradients(theta))
        return population.loss_scale * losses.astype(float, copy=False)

    def final_cotangent(self, plays: Plays, ending: Ending, payers: Array) -> State:
        """The gradient of the members' summed utility in the last state. Payments count by ``payers`` (N,)."""
        population, state, rule = self.game.population, ending.state, self.rounds.accounting
        weights = -population.loss_scale * self.game.loss_weights(plays.members)
        on_theta = self.clients.loss_gradient(state.theta, weights)
        if ending.shifts is not None and (scored := population.scored_quadratics) is not None:
            on_theta = on_theta - weights @ scored.curve(ending.shifts)
        on_accounts = None
        if rule is not None and state.accounts is not None:
            on_accounts = np.stack(rule.settlement_adjoint(payers, *np.unstack(state.accounts, axis=-3)), axis=-3)
        return State(on_theta, np.zeros_like(on_theta), np.zeros_like(on_theta), on_accounts)

    @cached_property
    def starting_losses(self) -> Array:
        return self.losses(self.start(1).theta)[0, 0]

    @cached_property
    def first_gradients(self) -> tuple[Array, Curve]:
        draws = next(iter(Draws(self.game, _PROBE, range(_PROBE.replicates), message_noise=False)))
        return self.clients.gradients(self.start(_PROBE.replicates).theta[:, :, None], draws.steps[0])

    @cached_property
    def stiffness(self) -> float:
        """The curvature of the losses along their first gradients."""
        gradients, curve = self.first_gradients
        size = np.abs(gradients).max()
        with np.errstate(all="ignore"):
            ratio = np.linalg.norm(curve(gradients / size)) / np.linalg.norm(gradients / size)
        return float(ratio) if np.isfinite(ratio) else 0.0

    @cached_property
    def loss_unit(self) -> float:
        """The total loss at the start plus γ E‖g‖², which is about the most that stable training reaches."""
        game = self.game
        sampled = np.sum(self.first_gradients[0] ** 2) / _PROBE.replicates
        sampled += sum(probed[0].scatters.mean() for probed in self._influences) / max(batch_size(game), 1)
        energy = sampled + game.dimension * np.sum(game.population.noise_std**2)
        unit = np.abs(self.starting_losses).sum() + self._stride * energy
        if game.prior_std and (quadratics := game.population.quadratics) is not None:
            unit += game.prior_std**2 * np.sum(quadratics.eigenvalues * (1 + self._stride * quadratics.eigenvalues))
        if game.has_own_aggregator:  # it may move the model whatever the gradients are, even if all vanish
            with np.errstate(all="ignore"):
                draws = next(iter(Draws(game, _PILOT, range(1), message_noise=False)))
                after = self.rounds.play(0, self.start(1), Plays(game.truthful_profile()[None]), draws).after
                return float(unit + self._stride * game.clients * np.nan_to_num(np.sum(after.velocity**2))) or np.inf
        return float(unit)

    @cached_property
    def tilt(self) -> Tilt | None:
        """How a sample must lean towards rare rows, if there are any."""
        with np.errstate(all="ignore"):
            return tilt_for(self.game, self._influences) if self._influences else None

    @cached_property
    def _influences(self) -> list[list[Influence]]:
        """Of each client's rows, at the start and at the end of one truthful run."""
        game, learners = self.game, self.game.population.learners
        if learners is None or not may_have_rare_rows(learners):
            return []
        assert isinstance(self.clients, LearningClients)
        state, truth = self.start(1), Plays(game.truthful_profile()[None])
        with np.errstate(all="ignore"):
            for number, draws in enumerate(Draws(game, _PILOT, range(1), message_noise=False)):
                state = self.rounds.play(number, state, truth, draws).after
            probes = [at for at in (game.start, state.theta[0, 0]) if np.isfinite(np.sum(at**4))]
            return [[influence_of(self.clients, rows, at) for at in probes] for rows in learners.rows.training]

    @property
    def _stride(self) -> float:
        game = self.game
        return game.server_step * game.step_sizes.max() * game.local_steps / (1 - game.momentum)

    def _ceilings(self, plays: Plays) -> Array:
        """A lie raises the ceiling by its size: the square of what it multiplies by, and of what it adds."""
        multiplied, added = np.max(plays.scalings**2, axis=(1, 2), initial=1), np.zeros((len(plays), self.game.rounds))
        for part in plays.noise, plays.bias:
            if part is not None:
                added += np.sum(part**2, axis=tuple(range(1, part.ndim - 1)))
        if plays.reacting is not None and plays.reacting.feedback is not None:
            on_state, on_gradient, _ = plays.reacting.feedback.arrays
            multiplied[-1] = np.max(on_gradient**2, initial=1)
            added[-1] = np.sum(on_state[..., -1] ** 2, axis=(1, 2))
        return BLOW_UP * multiplied * (self.loss_unit + self._stride * np.max(added / self.rounds.units**2, axis=1))


def padded(values: Array, candidates: int) -> Array:
    """``values`` with an entry for each candidate that still shares the path of the first."""
    if len(values) == candidates:
        return values
    return with_copies(values, np.empty_like(values, shape=(candidates, *values.shape[1:])))


def _clients_of(game: Game) -> SimulatedClients:
    population, learners = game.population, game.population.learners
    if learners is not None:
        if not isinstance(learners.model, LinearModel):
            return OwnModelClients(learners, game.dimension)
        fewer_rows_than_features = game.clients * game.dimension > sum(
            len(rows.target) for rows in learners.rows.training
        )
        too_wide = learners.batch_size and game.clients * game.dimension**2 > MAX_NUMBERS
        if not isinstance(learners.model, Ridge) or fewer_rows_than_features or too_wide:
            return LinearClients(learners, game.dimension)
    assert population.quadratics is not None
    assert population.scored_quadratics is not None
    if learners is not None and learners.batch_size:
        return RidgeClients(learners, game.dimension, population.scored_quadratics)
    return QuadraticClients(population.quadratics, population.scored_quadratics)
