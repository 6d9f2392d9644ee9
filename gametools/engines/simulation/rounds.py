"""One round, for K candidates and R replicates at once, and its adjoint.

    g_i = u_t Σ_s h_s,   h_s = ∇_i(θ_s) + μ (θ_s − θ_t),   θ_{s+1} = θ_s − γ_t h_s        over local steps from θ_t
    m_i = what the client's plan makes of g_i,   p = C_t rule(m),   over the clients present
    v ← β_t v + aggregate(m)/u_t,   θ ← Π(θ − η γ_t v)

The unit u_t is γ_t where messages are deltas, and else 1. ``Game.momenta`` gives β_t. Under a prior, ∇_i is
taken at θ − δ_i.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.base.operators import Context
from gametools.base.progress import spend
from gametools.engines.simulation.clients import Curve, SimulatedClients
from gametools.engines.simulation.draws import RoundDraws
from gametools.engines.simulation.plays import ExpectedMessages, Plays
from gametools.game.aggregators import AGGREGATORS, Aggregator, Shape, weighted_mean
from gametools.game.flower.server import FlowerRuns
from gametools.game.game import Game
from gametools.game.plugins import own_operator, plugin_name
from gametools.payments.rule import AccountingRule

_MULTIPLICATIONS_PER_TOUCH = 16
_TOUCHES_OF_ACCOUNTS = 4
_WORK_OF_THE_WAY_BACK = 2


class State(NamedTuple):
    """What passes from one round to the next, or the gradient in it. The vectors are (K, R, d)."""

    theta: Array
    velocity: Array
    previous: Array
    accounts: Array | None = None
    """(K, R, accounts, N, d), for a payment rule that keeps any."""
    memory: Array | None = None
    """Of the last candidate's feedback."""
    servers: FlowerRuns | None = None
    """A Flower strategy's copies. They change in place, so such a round cannot be played twice."""


class Round(NamedTuple):
    """One round, with an entry for each candidate that has a path of its own so far."""

    number: int
    """From 0."""
    before: State
    draws: RoundDraws
    context: Context
    truths: Array
    """(K, R, M, d): the members' true messages."""
    messages: Array
    """(K, R, N, d), as if everyone were present."""
    sent: Array
    """(K, R, k, d), by those who are."""
    payments: Array
    curves: list[Curve]
    stepped: Array
    """The next θ, before projection."""
    after: State


class SimulatedRounds:
    def __init__(self, game: Game, clients: SimulatedClients) -> None:
        self.game, self.clients, self.units = game, clients, game.message_units
        self.momenta = game.momenta()
        self.charges, self.factors = game.rule.operator(), game.charge_factors
        self.prices = game.rule.prices(game.constants)
        self.accounting = game.rule if isinstance(game.rule, AccountingRule) else None
        self.aggregator = None if game.flower else _aggregator_of(game)
        """``None`` for a Flower strategy, which has state and so is part of `State`."""
        per_gradient = clients.footprint + clients.multiplications / _MULTIPLICATIONS_PER_TOUCH
        of_accounts = _TOUCHES_OF_ACCOUNTS * game.clients * game.dimension if game.rule.accounts else 0
        self.work = per_gradient * game.local_steps + of_accounts + self.cost_of_aggregating[0]
        """The numbers that one round of one run touches, with the multiplications of matrix products discounted."""

    @property
    def cost_of_aggregating(self) -> tuple[float, float]:
        """An `Aggregator`'s ``work`` and ``overhead``."""
        if self.aggregator is None:
            return self.game.aggregator.cost()
        return self.aggregator.work, self.aggregator.overhead

    @cached_property
    def expectations(self) -> ExpectedMessages:
        return ExpectedMessages(self.game)

    def play(self, number: int, state: State, plays: Plays, draws: RoundDraws) -> Round:
        game, unit, factor = self.game, float(self.units[number]), self.factors[number]
        context = Context(number + 1, float(game.step_sizes[number]), state.theta, state.previous, draws.present)
        messages, curves = self._local_gradients(state.theta, context.step_size, draws)
        if unit != 1:
            messages *= unit
        truths = messages[:, :, plays.own].copy(order="K")
        self._follow_plans(number, state.theta, plays, draws, messages)
        seen = self._react(number, state, plays, draws, truths[-1], messages[-1])
        sent = messages if draws.present is None else messages[:, _runs(draws.present), draws.present]
        if factor and self.charges is not None:
            payments = self._for_everyone(factor * self.charges.apply(sent, context), draws)
        else:
            payments = np.zeros_like(messages[..., 0])
        if self.aggregator is not None:
            aggregate = self.aggregator.apply(sent, context)
        else:
            assert state.servers is not None
            aggregate = state.servers.aggregate(sent, context, unit, draws.server_seeds)
        velocity = aggregate if unit == 1 else aggregate / unit
        if game.momentum:
            velocity = velocity + float(self.momenta[number]) * state.velocity
        stepped = state.theta - game.server_step * context.step_size * velocity
        theta = stepped if game.domain is None else game.domain.project(stepped)
        accounts = memory = None
        if self.accounting is not None and state.accounts is not None:
            accounts = state.accounts + self.accounting.entries(sent, context)
        if seen is not None and plays.reacting and plays.reacting.feedback:
            own = messages[-1][:, plays.own] * attendance(draws, plays)[..., None]
            memory = plays.reacting.feedback.remember(number, seen, own, theta[-1])
        after = State(theta, velocity, aggregate, accounts, memory, state.servers)
        spend(self.work * theta.shape[0] * theta.shape[1])
        return Round(number, state, draws, context, truths, messages, sent, payments, curves, stepped, after)

    def back_through(self, plays: Plays, played: Round, cotangent: State, payers: Array) -> tuple[State, Array]:
        """The gradients before the round and in the members' messages (R, M, d), for one plan.

        ``cotangent`` is the gradient after the round, and the payments count by ``payers`` (N,).
        """
        game, number, context, present = self.game, played.number, played.context, played.draws.present
        unit, precision = float(self.units[number]), played.sent.dtype
        on_theta = cotangent.theta if game.domain is None else game.domain.adjoint(played.stepped, cotangent.theta)
        on_velocity = cotangent.velocity - game.server_step * context.step_size * on_theta
        assert self.aggregator is not None
        assert self.aggregator.adjoint is not None
        parts = [self.aggregator.adjoint(played.sent, context, on_velocity / unit + cotangent.previous)]
        if self.factors[number] and self.charges is not None:
            assert self.charges.adjoint is not None
            weights = self.factors[number] * (payers if present is None else payers[present])
            parts.append(self.charges.adjoint(played.sent, context, weights.astype(precision)))
        if self.accounting is not None and cotangent.accounts is not None:
            parts.append(self.accounting.entries_adjoint(context, cotangent.accounts))
        on_messages, on_previous = np.zeros_like(played.sent), np.zeros_like(on_theta)
        for part in parts:
            on_messages += part.messages
            on_theta, on_previous = on_theta + part.theta, on_previous + part.previous
        on_messages = self._for_everyone(on_messages, played.draws)
        on_own = on_messages[0][:, plays.own].copy(order="K")
        if plays.expected is not None:
            on_expected = plays.expected[0, :, number, None] * on_own
            on_theta += self.expectations.adjoint(number, plays.members, on_expected)
        on_messages[:, :, plays.liars] *= plays.scalings[0, plays.liars, number, None].astype(precision)
        on_local_models = curved = played.curves[-1](on_messages)
        for curve in reversed(played.curves[:-1]):
            on_messages = (1 - context.step_size * game.proximal) * on_messages - context.step_size * curved
            curved = curve(on_messages)
            on_local_models += curved
        on_theta += unit * on_local_models.sum(axis=2)
        spend(_WORK_OF_THE_WAY_BACK * self.work * on_theta.shape[1])
        return State(on_theta, float(self.momenta[number]) * on_velocity, on_previous, cotangent.accounts), on_own

    def _local_gradients(self, theta: Array, step_size: float, draws: RoundDraws) -> tuple[Array, list[Curve]]:
        first = theta[:, :, None] if draws.shifts is None else theta[:, :, None] - draws.shifts
        total, curve = self.clients.gradients(first, draws.steps[0])
        curves = [curve]
        for draw in draws.steps[1:]:
            gradients, curve = self.clients.gradients(first - step_size * total, draw)
            if self.game.proximal:
                total *= 1 - step_size * self.game.proximal
            total += gradients
            curves.append(curve)
        return total, curves

    def _follow_plans(self, number: int, theta: Array, plays: Plays, draws: RoundDraws, messages: Array) -> None:
        """Turns the true ``messages`` into the planned ones."""
        count = len(theta)
        messages[:, :, plays.liars] *= plays.scalings[:count, None, plays.liars, number, None].astype(theta.dtype)
        if plays.noise is not None and draws.message_noise is not None:
            messages[:, :, plays.own] += plays.noise[:count, None, :, number, None] * draws.message_noise
        if plays.expected is not None:
            expected = self.expectations.at(number, plays.members, theta)
            messages[:, :, plays.own] += plays.expected[:count, None, :, number, None] * expected
        if plays.bias is not None:
            messages[:, :, plays.own] += plays.bias[:count, None, :, :, number]

    def _react(
        self, number: int, state: State, plays: Plays, draws: RoundDraws, truths: Array, messages: Array
    ) -> Array | None:
        """Rewrites the last candidate's ``messages`` (R, N, d), and returns what its feedback saw."""
        if plays.reacting is None:
            return None
        for member, part, truth in zip(plays.members, plays.reacting.parts, truths.swapaxes(0, 1), strict=True):
            if part.policy is not None:
                fixed = part.scalings[number]
                chosen = part.policy.choose(number, state.theta[-1], truth, fixed, self.game.actions)
                messages[:, member] += (chosen[:, None] - fixed) * truth
        if (feedback := plays.reacting.feedback) is None:
            return None
        readings = {name: getattr(state, name)[-1][:, None] for name in ("theta", "velocity", "previous")}
        if state.accounts is not None:
            readings.update(zip(self.game.rule.accounts, np.unstack(state.accounts[-1], axis=-3), strict=True))
        seen = feedback.state(readings, state.memory)
        present = None if draws.present is None else attendance(draws, plays)
        messages[:, plays.own] = feedback.messages(number, seen, truths, present)
        return seen

    def _for_everyone(self, values: Array, draws: RoundDraws) -> Array:
        """From (K, R, k, ...) to (K, R, N, ...), with 0 for the absent."""
        if draws.present is None:
            return values
        spread = np.zeros((*values.shape[:2], self.game.clients, *values.shape[3:]), values.dtype)
        spread[:, _runs(draws.present), draws.present] = values
        return spread


def _aggregator_of(game: Game) -> Aggregator:
    if callable(game.aggregator):
        own = own_operator(plugin_name("protocol.aggregator", game.aggregator), game.aggregator, -2, game.dimension)
        return Aggregator(own.apply, own.adjoint)
    if game.weights is not None:
        return weighted_mean(game.weights)
    return AGGREGATORS[game.aggregator](Shape(game.present, game.dimension, game.trim, game.byzantine, game.clip))


def attendance(draws: RoundDraws, plays: Plays) -> Mask:
    """Whether each member is present; it broadcasts to (R, M)."""
    if draws.present is None:
        return np.ones((1, len(plays.members)), dtype=bool)
    return np.asarray((draws.present[:, :, None] == plays.members).any(axis=1))


def _runs(present: Indices) -> Indices:
    return np.arange(len(present))[:, None]
