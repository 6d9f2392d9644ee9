"""From a scenario's tables to its game: keys are checked against each other, and names become numbers."""

import math
import sys

import numpy as np

from gametools.base.arrays import Array, frozen
from gametools.base.errors import InputError, require_at_most
from gametools.base.limits import MAX_NUMBERS
from gametools.game.charges import NAMED_CHARGES, Charge
from gametools.game.client_settings import ClientSettings
from gametools.game.domains import Domain, build_domain
from gametools.game.population import Population, build_population, curvatures_from, one_each
from gametools.game.pytorch.model import torch_model_of
from gametools.game.regularity import curvature_of, lipschitz_of
from gametools.game.rules import Game
from gametools.game.schedules import STEP_SCHEDULES, log_constants
from gametools.game.score import ScoreRule
from gametools.game.settings import Deviation, Payment, Prior, Protocol, Simulation


def resolve(
    clients: ClientSettings,
    given_protocol: Protocol | None,
    payment: Payment,
    prior: Prior,
    deviation: Deviation,
    simulation: Simulation,
    epsilon: float,
) -> tuple[Game, float | None]:
    """The game, and the L inside its payment schedule if that is a named one."""
    protocol = _protocol_of(clients, given_protocol)
    population = build_population(clients)
    size = population.count * protocol.rounds
    require_at_most(size, MAX_NUMBERS, "Clients × protocol.rounds", "Use fewer clients or rounds.")
    start = one_each(protocol.start, population.dimension, "protocol.start", "coordinate")
    if "start" not in protocol.model_fields_set and (torch_model := torch_model_of(clients.model)) is not None:
        start = torch_model.start
    domain = build_domain(protocol.domain, start)
    if isinstance(protocol.step_size, str):
        steps = STEP_SCHEDULES[protocol.step_size](curvature_of(population), population.count, protocol.rounds)
    else:
        steps = one_each(protocol.step_size, protocol.rounds, "protocol.step_size", "round")
    reward_weights = _reward_weights(clients.reward_weights, population.count)
    constants, lipschitz = _constants(payment, population, reward_weights, start, domain, steps)
    for key, count in ("protocol.participation", protocol.participation), ("deviation.coalition", deviation.coalition):
        if (count or 0) > population.count:
            raise InputError(f"{key} is {count}, but there are only {population.count} clients. Lower it.")
    if prior.optima_std and population.quadratics is None:
        raise InputError("prior.optima_std moves the optima of quadratic losses. Remove it, or use ridge.")
    present = protocol.participation or population.count
    rule = "formula" if payment.formula is not None else "squared-norm" if payment.rule == "none" else payment.rule
    is_scaled = deviation.messages == "scaled"
    game = Game(
        population=population,
        start=frozen(start),
        step_sizes=frozen(steps),
        constants=frozen(constants),
        charge=_charge(payment, rule, present, bool(constants.any())),
        score=_score_rule(payment, population, frozen(steps)) if rule == "score" else None,
        trim=protocol.trim,
        momentum_on=protocol.momentum_on,
        actions=deviation.actions,
        epsilon=epsilon,
        simulation=simulation,
        reward_weights=reward_weights,
        domain=domain,
        aggregator=protocol.aggregator,
        weights=_weights(protocol, population, present),
        momentum=protocol.momentum,
        participation=None if present == population.count else present,
        local_steps=protocol.local_steps,
        message=protocol.message,
        rule=rule,
        prior_std=prior.optima_std,
        schedule=deviation.schedule if is_scaled else "per-round",
        max_noise=deviation.max_noise if is_scaled else 0.0,
        messages=deviation.messages,
        coalition=deviation.coalition,
    )
    beside = "reward_weights", "message", "rule", "prior_std", "schedule", "max_noise", "messages", "coalition"
    if rule == "score" and (features := game.unsupported(*beside)):
        raise InputError(
            f"The score rule needs plain FedSGD with everyone present, but {'; '.join(features)}. "
            'Change that, or use payment.rule = "audited-groves".'
        )
    return game, lipschitz


def _protocol_of(clients: ClientSettings, protocol: Protocol | None) -> Protocol:
    if clients.model == "mean":
        if protocol is not None:
            raise InputError('The "mean" model has one round and takes no [protocol] table. Remove the table.')
        return Protocol(rounds=1, step_size=1.0)
    if protocol is None:
        raise InputError("The [protocol] table is missing. Add it, with protocol.rounds and protocol.step_size.")
    return protocol


def _weights(protocol: Protocol, population: Population, present: int) -> Array | None:
    if protocol.weights is None:
        return None
    if protocol.aggregator != "mean":
        raise InputError('protocol.weights needs protocol.aggregator = "mean". Remove one of them.')
    if not isinstance(protocol.weights, str):
        weights = one_each(protocol.weights, population.count, "protocol.weights", "client")
    elif population.learners is not None:
        weights = np.array([len(rows.target) for rows in population.learners.rows.training], dtype=float)
    else:
        raise InputError('protocol.weights = "rows" needs clients with data. Give one weight per client.')
    if np.sum(weights == 0) >= present:
        raise InputError(f"protocol.weights could be 0 for all {present} clients present. Give fewer weights of 0.")
    return None if np.all(weights == weights[0]) else frozen(weights)


def _charge(payment: Payment, rule: object, present: int, is_paid: bool) -> Charge | None:
    if present == 1 and is_paid:
        raise InputError("A payment needs two clients in each round. Raise protocol.participation, or pay nothing.")
    text = payment.formula if rule == "formula" else NAMED_CHARGES.get(str(rule))
    return None if text is None else Charge.of(text, payment.balance, max(present, 2))


def _score_rule(payment: Payment, population: Population, steps: Array) -> ScoreRule:
    instead = 'or use payment.rule = "audited-groves".'
    count, dimension, quadratics = population.count, population.dimension, population.quadratics
    if count < 3:
        raise InputError(f"The score rule needs three clients, to refund each pair's charge. Add a client, {instead}")
    if quadratics is None:
        raise InputError(f"The score rule needs public curvatures, which only quadratics have. Use ridge, {instead}")
    what = "(Clients + rounds) × dimension², which the score rule holds,"
    require_at_most((count + len(steps)) * dimension**2, MAX_NUMBERS, what, f"Use a smaller game, {instead}")
    believed = true = quadratics.dense_curvature()
    if payment.public_curvature is not None:
        believed = curvatures_from(payment.public_curvature, count, dimension, "payment.public_curvature")
        believed = believed if believed.ndim == 3 else believed[:, :, None] * np.eye(dimension)
        if np.linalg.eigvalsh(believed).min() < -1e-12 * np.abs(believed).max():
            raise InputError("payment.public_curvature has a negative eigenvalue. Give semidefinite curvatures.")
    steepest = np.linalg.eigvalsh(believed.mean(axis=0))[-1]
    if steps.max() * steepest > 1 + 1e-12:
        raise InputError(
            f"The score rule needs steps of at most 1/{steepest:.4g}, the inverse of the mean curvature: after "
            f"a longer one it would reward a lie without limit. Lower protocol.step_size, {instead}"
        )
    return ScoreRule(payment.tau, payment.floor, believed, np.array_equal(believed, true), steps, population.loss_scale)


def _reward_weights(weights: Array | None, count: int) -> Array | None:
    if weights is None:
        return None
    if weights.shape != (count, count):
        raise InputError(
            f"clients.reward_weights has shape {weights.shape}. Give a row and a column for each of the "
            f"{count} clients."
        )
    return None if np.array_equal(weights, np.eye(count)) else weights


def _constants(
    payment: Payment, population: Population, weights: Array | None, start: Array, domain: Domain | None, steps: Array
) -> tuple[Array, float | None]:
    if payment.rule in ("none", "score", "audited-groves"):
        return np.zeros(len(steps)), None
    if not isinstance(payment.constant, str):
        return one_each(payment.constant, len(steps), "payment.constant", "round"), None
    assert payment.epsilon is not None
    lipschitz = payment.lipschitz or lipschitz_of(population, start, domain).of_rewards(weights, population.loss_scale)
    with np.errstate(over="ignore", invalid="ignore"):
        logs = log_constants(
            payment.constant, curvature_of(population), steps, population.count, lipschitz, payment.epsilon
        )
    if not logs.max() < math.log(sys.float_info.max):
        raise InputError(
            f'payment.constant = "{payment.constant}" reaches 1e{logs.max() / math.log(10):.0f}, beyond float64. '
            'Lower protocol.rounds or protocol.step_size, or use "contraction" or a number.'
        )
    return np.exp(logs), lipschitz
