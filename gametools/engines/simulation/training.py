"""The training run, for K candidates and R replicates at once.

    g_i = Σ_s g_i(θ_s^i),   θ_{s+1}^i = θ_s^i − γ_t g_i(θ_s^i),   θ_0^i = θ_t        over the local steps
    m_i = a_t^i g_i + noise,   θ_{t+1} = Π(θ_t − γ_t aggregate(m)),   p = C_t rule(m)

A run has diverged when a payment or loss is not finite, or when the clients' total loss ends above
``BLOW_UP`` · max a² times the game's own unit of loss: the total at the start, plus what one step can add.
The loss of a run that was steered to rare rows counts only by its weight.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.base.limits import MAX_NUMBERS
from gametools.engines.simulation.clients import Clients, Curve, QuadraticClients, with_copies
from gametools.engines.simulation.draws import Draws, RoundDraws, Sample, batch_size
from gametools.engines.simulation.learners import LearningClients, LinearClients, OwnModelClients, RidgeClients
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.rare_rows import Influence, influence_of, may_have_rare_rows, tilt_for
from gametools.engines.simulation.tilt import Tilt
from gametools.game.aggregators import AGGREGATORS
from gametools.game.losses import LinearModel, Ridge
from gametools.game.payments import PAYMENT_RULES
from gametools.game.plugins import own_operator, plugin_name
from gametools.game.rules import Game

BLOW_UP = 1e6
_PROBE = Sample(stream=0, replicates=2)
_PILOT = Sample(stream=99, replicates=1)
"""Shapes the tilt, so no measurement or search may share its stream."""


class Round(NamedTuple):
    """One round, with an entry for each candidate that has a path of its own so far."""

    number: int
    """From 0."""
    theta: Array
    draws: RoundDraws
    own_gradient: Array
    """(K, R, d): that of ``Plays.client``, before it lies."""
    messages: Array
    payments: Array
    curves: list[Curve]
    stepped: Array
    """The next θ, before projection."""


@dataclass(frozen=True, eq=False)
class Ending:
    """How each run ended. Losses and payments are (K, R, N)."""

    theta: Array
    losses: Array
    payments: Array
    diverged: Mask
    weights: Array
    """(R,): what each replicate counts for in a mean."""


class Training:
    def __init__(self, game: Game) -> None:
        self.game = game
        self.clients = _clients_of(game)
        if isinstance(game.rule, str):
            self.rule = PAYMENT_RULES[game.rule]
        else:
            self.rule = own_operator(plugin_name("payment.rule", game.rule), game.rule, -1)
        if isinstance(game.aggregator, str):
            self.aggregator = AGGREGATORS[game.aggregator](game.clients, game.trim)
        else:
            name = plugin_name("protocol.aggregator", game.aggregator)
            self.aggregator = own_operator(name, game.aggregator, -2)

    @property
    def has_plugins(self) -> bool:
        named = isinstance(self.game.rule, str) and isinstance(self.game.aggregator, str)
        return not named or isinstance(self.clients, OwnModelClients)

    def run(self, plays: Plays, draws: Draws, watch: Callable[[Round], None] | None = None) -> Ending:
        """Train to the end, showing each round to ``watch``."""
        theta = self.start(draws.count)
        payments = None
        for number, round_draws in enumerate(draws):
            if plays.running[number] > len(theta):
                theta = self.clients.stack(theta, plays.running[number])
            played = self.play(number, theta, plays, round_draws)
            if watch is not None:
                watch(played)
            payments = played.payments if payments is None else padded(payments, len(theta)) + played.payments
            theta = self._projected(played.stepped)
        assert payments is not None
        return self.ending(plays, draws, theta, payments)

    def ending(self, plays: Plays, draws: Draws, theta: Array, payments: Array) -> Ending:
        losses = padded(self.losses(theta), len(plays))
        payments = padded(payments, len(plays))
        weights = draws.weights
        bounded = np.abs(losses).sum(axis=-1) * np.minimum(weights, 1) <= self._ceilings(plays)[:, None] / draws.caution
        return Ending(theta, losses, payments, ~(bounded & np.isfinite(losses + payments).all(axis=-1)), weights)

    def start(self, replicates: int) -> Array:
        return self.clients.stack(np.broadcast_to(self.game.start, (1, replicates, self.game.dimension)), 1)

    def losses(self, theta: Array) -> Array:
        return self.game.population.loss_scale * self.clients.losses(theta)

    def reward_weights(self, client: int) -> Array:
        """How much each client's loss counts against this client's reward."""
        weights = self.game.reward_weights
        return np.eye(1, self.game.clients, client)[0] if weights is None else weights[client]

    def play(self, number: int, theta: Array, plays: Plays, draws: RoundDraws) -> Round:
        step_size, constant = self.game.step_sizes[number], self.game.constants[number]
        messages, curves = self._local_gradients(theta, step_size, draws)
        own_gradient = messages[:, :, plays.client].copy(order="K")
        count, liars = len(theta), plays.liars
        messages[:, :, liars] *= plays.scalings[:count, None, liars, number, None]
        if plays.policy is not None:
            fixed = plays.scalings[-1, plays.client, number]
            chosen = plays.policy.choose(number, theta[-1], own_gradient[-1], fixed, self.game.actions)
            messages[-1, :, plays.client] = chosen[:, None] * own_gradient[-1]
        if plays.noise is not None and draws.message_noise is not None:
            messages[:, :, plays.client] += plays.noise[:count, number, None, None] * draws.message_noise
        payments = constant * self.rule(messages) if constant else np.zeros_like(messages[..., 0])
        stepped = theta - step_size * self.aggregator(messages)
        return Round(number, theta, draws, own_gradient, messages, payments, curves, stepped)

    def _local_gradients(self, theta: Array, step_size: float, draws: RoundDraws) -> tuple[Array, list[Curve]]:
        shared = theta[:, :, None]
        total, curve = self.clients.gradients(shared, draws.steps[0])
        curves = [curve]
        for draw in draws.steps[1:]:
            gradients, curve = self.clients.gradients(shared - step_size * total, draw)
            total += gradients
            curves.append(curve)
        return total, curves

    @cached_property
    def starting_losses(self) -> Array:
        return self.losses(self.start(1))[0, 0]

    @cached_property
    def first_gradients(self) -> tuple[Array, Curve]:
        draws = next(iter(Draws(self.game, _PROBE, range(_PROBE.replicates), message_noise=False)))
        return self.clients.gradients(self.start(_PROBE.replicates)[:, :, None], draws.steps[0])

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
        sampled += sum(probed[0].pulls.mean() for probed in self._influences) / max(batch_size(game), 1)
        energy = sampled + game.dimension * np.sum(game.population.noise_std**2)
        return float(np.abs(self.starting_losses).sum() + self._stride * energy)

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
        theta, truth = self.start(1), Plays(game.truthful_profile()[None])
        with np.errstate(all="ignore"):
            for number, draws in enumerate(Draws(game, _PILOT, range(1), message_noise=False)):
                theta = self._projected(self.play(number, theta, truth, draws).stepped)
            probes = [at for at in (game.start, theta[0, 0]) if np.isfinite(np.sum(at**4))]
            return [[influence_of(self.clients, rows, at) for at in probes] for rows in learners.rows.training]

    def _projected(self, theta: Array) -> Array:
        return theta if self.game.domain is None else self.game.domain.project(theta)

    @property
    def _stride(self) -> float:
        return self.game.step_sizes.max() * self.game.local_steps

    def _ceilings(self, plays: Plays) -> Array:
        added = 0.0 if plays.noise is None else self._stride * np.max(plays.noise**2, axis=1)
        return BLOW_UP * np.max(plays.scalings**2, axis=(1, 2), initial=1) * (self.loss_unit + added)


def padded(values: Array, candidates: int) -> Array:
    """``values`` with an entry for each candidate that still shares the path of the first."""
    if len(values) == candidates:
        return values
    return with_copies(values, np.empty_like(values, shape=(candidates, *values.shape[1:])))


def _clients_of(game: Game) -> Clients:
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
