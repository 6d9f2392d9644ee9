"""The derivative of one client's utility in all its scalings and noise levels, by one backward pass.

With λ = ∂U/∂θ_{t+1} taken back through the projection, and e the client's unit vector,

    m̄ = aggregateᵀ(−γ_t λ) + ruleᵀ(−C_t e),   ∂U/∂a_t = m̄_i · g_i,   ∂U/∂θ_t = λ + Σ_j J_jᵀ a_t^j m̄_j.

Only θ_t and the draws are kept on the way forward; each round is played again on the way back.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.simulation.draws import Draws, RoundDraws
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.training import Round, Training


@dataclass(frozen=True, eq=False)
class Slopes:
    """Each field is a weighted sum over replicates, and each array has an entry per round."""

    weight: float
    reward: float
    """NaN if a replicate diverged."""
    payments: Array
    energies: Array
    """‖g_i‖²."""
    in_scalings: Array
    in_noise: Array

    def __add__(self, other: "Slopes") -> "Slopes":
        return Slopes(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def mean(self) -> "Slopes":
        return Slopes(*(total / self.weight for total in vars(self).values()))


def slopes_of(training: Training, plays: Plays, draws: Draws, share: float, backward: bool) -> Slopes:
    """For a single open-loop candidate, with each replicate counted ``share`` times its weight."""
    game, client = training.game, plays.client
    payments, energies = np.zeros((2, game.rounds, draws.count))
    in_scalings, in_noise = np.zeros((2, game.rounds))
    tape: list[tuple[Array, RoundDraws]] = []

    def record(played: Round) -> None:
        payments[played.number] = played.payments[0, :, client]
        energies[played.number] = np.einsum("krd,krd->r", played.own_gradient, played.own_gradient)
        if backward:
            tape.append((played.theta, played.draws))

    ending = training.run(plays, draws, record)
    shares = share * ending.weights
    reward = np.nan if ending.diverged.any() else game.rewards(ending.losses)[0, :, client] @ shares
    if backward and np.isfinite(reward):
        unit, weights = np.eye(1, game.clients, client)[0], training.reward_weights(client)
        pull = training.clients.loss_gradient(ending.theta, -game.population.loss_scale * weights)
        for number in reversed(range(game.rounds)):
            theta, round_draws = tape.pop()
            played = training.play(number, theta, plays, round_draws)
            pull, on_own_message = _back_through(training, plays, played, pull, unit)
            on_own_message *= shares[:, None]
            in_scalings[number] = np.einsum("rd,rd->", on_own_message, played.own_gradient[0])
            if round_draws.message_noise is not None:
                in_noise[number] = np.einsum("rd,rd->", on_own_message, round_draws.message_noise)
    return Slopes(shares.sum(), float(reward), payments @ shares, energies @ shares, in_scalings, in_noise)


def _back_through(training: Training, plays: Plays, played: Round, pull: Array, unit: Array) -> tuple[Array, Array]:
    """∂U/∂θ_t and ∂U/∂m_i, from ∂U/∂θ_{t+1}."""
    game = training.game
    step_size, constant = game.step_sizes[played.number], game.constants[played.number]
    assert training.aggregator.adjoint is not None
    if game.domain is not None:
        pull = game.domain.adjoint(played.stepped, pull)
    on_messages = np.empty_like(played.messages)
    on_messages[...] = training.aggregator.adjoint(played.messages, -step_size * pull)
    if constant:
        assert training.rule.adjoint is not None
        on_messages += training.rule.adjoint(played.messages, -constant * unit)
    on_own_message = on_messages[0, :, plays.client].copy(order="K")
    on_messages[:, :, plays.liars] *= plays.scalings[0, plays.liars, played.number, None]
    on_local_models = played.curves[-1](on_messages)
    for curve in reversed(played.curves[:-1]):
        on_local_models += curve(on_messages - step_size * on_local_models)
    return pull + on_local_models.sum(axis=2), on_own_message
