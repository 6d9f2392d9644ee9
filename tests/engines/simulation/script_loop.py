"""The protocol as a script would run it, one replicate and one client at a time, sharing no arithmetic."""

import numpy as np
from scipy.special import expit, log_softmax, softmax
from scipy.stats import trim_mean

from gametools.engines.simulation.draws import Draws, Sample
from gametools.engines.simulation.engine import MEASUREMENT_STREAM


def _loss_and_gradient(scenario, client, theta, chosen=None, scored=False):
    settings, learners = scenario.clients, scenario.game.population.learners
    if learners is None:
        quadratics = scenario.game.population.quadratics
        curvature, offset = quadratics.dense_curvature()[client], theta - quadratics.optima[client]
        return offset @ curvature @ offset / (1 if settings.model == "mean" else 2), curvature @ offset
    rows = ((scored and learners.rows.held_out) or learners.rows.training)[client]
    x, y = (rows.features, rows.target) if chosen is None else (rows.features[chosen], rows.target[chosen])
    if settings.model == "ridge":
        losses, errors = (x @ theta - y) ** 2 / 2, x @ theta - y
    elif settings.model == "softmax":
        scores = x @ theta.reshape(-1, x.shape[1]).T
        labels = np.eye(scores.shape[1])[y.astype(int)]
        losses, errors = (-np.sum(log_softmax(scores, axis=1) * labels, axis=1), softmax(scores, axis=1) - labels)
    else:
        chance = expit(x @ theta)
        losses, errors = -np.log(np.where(y, chance, 1 - chance)), chance - y
    return losses.mean() + settings.l2 / 2 * theta @ theta, (errors.T @ x).ravel() / len(y) + settings.l2 * theta


def _aggregate(game, messages):
    if game.aggregator == "trimmed-mean":
        return trim_mean(messages, max(game.trim, 1 / game.clients))
    return {"mean": np.mean, "median": np.median}[game.aggregator](messages, axis=0)


def _project(scenario, theta):
    domain = scenario.protocol and scenario.protocol.domain
    if domain and "radius" in domain:
        return theta * min(1, domain["radius"] / np.linalg.norm(theta))
    return np.clip(theta, domain["low"], domain["high"]) if domain else theta


def _one_run(scenario, profile, deviator, strategy, draws, replicate):
    game = scenario.game
    theta, paid, distortions = game.start, np.zeros(game.clients), []
    for number, drawn in enumerate(draws):
        step, gradients = game.step_sizes[number], np.zeros((game.clients, game.dimension))
        for client in range(game.clients):
            local = theta
            for noise, rows in drawn.steps:
                chosen = None if rows is None else rows[replicate, client]
                gradient = _loss_and_gradient(scenario, client, local, chosen)[1]
                gradient = gradient if noise is None else gradient + noise[replicate, client]
                local = local - step * gradient
                gradients[client] += gradient
        messages = profile[:, number, None] * gradients
        scaling = strategy.scalings[number]
        if strategy.policy is not None:
            scaling = strategy.policy.choose(number, theta, gradients[deviator], scaling, game.actions)
        messages[deviator] = scaling * gradients[deviator]
        if strategy.noise is not None:
            messages[deviator] += strategy.noise[number] * drawn.message_noise[replicate]
        distortions.append(np.sum((messages[deviator] - gradients[deviator]) ** 2))
        charges = np.sum((messages - (game.rule == "distance") * messages.mean(axis=0)) ** 2, axis=1)
        paid += [game.constants[number] * (own - np.delete(charges, at).mean()) for at, own in enumerate(charges)]
        theta = _project(scenario, theta - step * _aggregate(game, messages))
    losses = np.array([_loss_and_gradient(scenario, at, theta, scored=True)[0] for at in range(game.clients)])
    weights = np.eye(game.clients) if game.reward_weights is None else game.reward_weights
    return -weights @ losses - paid, np.array(distortions)


def script_loop(scenario, profile, deviator, strategy):
    """Utilities (R, N) and squared distortions (R, T), on the simulator's measurement draws."""
    count = scenario.simulation.replicates
    draws = list(Draws(scenario.game, Sample(MEASUREMENT_STREAM, count), range(count), message_noise=True))
    runs = [_one_run(scenario, profile, deviator, strategy, draws, replicate) for replicate in range(count)]
    return tuple(map(np.array, zip(*runs, strict=True)))
