"""The protocol as a script would run it, one replicate and one client at a time, sharing no arithmetic."""

import inspect
from functools import reduce
from itertools import permutations, product

import numpy as np
from numpy.linalg import norm
from scipy.spatial.distance import cdist
from scipy.special import expit, log_softmax, softmax
from scipy.stats import trim_mean

from gametools.engines.simulation.draws import Draws, Sample
from gametools.engines.simulation.engine import MEASUREMENT_STREAM
from tests.engines.simulation.games import CURVED, QUADRATIC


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


def _call(plugin, messages, context):
    return plugin(messages, **{name: context[name] for name in list(inspect.signature(plugin).parameters)[1:]})


def weiszfeld(points, steps=20_000):
    median = points.mean(axis=0)
    for _ in range(steps):
        weights = 1 / np.maximum(norm(points - median, axis=1), 1e-200)
        median, last = weights @ points / weights.sum(), median
        if norm(median - last) < 1e-15:
            break
    return median


def _aggregate(game, messages, present, context):
    if callable(game.aggregator):
        return _call(game.aggregator, messages, context)
    if game.aggregator == "trimmed-mean":
        return trim_mean(messages, max(game.trim, 1 / game.clients))
    if game.aggregator == "krum":
        squares = np.sort(cdist(messages, messages, "sqeuclidean"))
        return messages[squares[:, 1 : max(len(messages) - game.byzantine - 1, 2)].sum(axis=1).argmin()]
    if game.aggregator == "geometric-median":
        return weiszfeld(messages)
    if game.aggregator == "clipped-mean":
        return np.mean([m * game.clip / norm(m) if norm(m) > game.clip else m for m in messages], axis=0)
    if game.aggregator == "mean":
        return np.average(messages, axis=0, weights=None if game.weights is None else game.weights[present])
    return np.quantile(messages, 0.5, axis=0, method="lower" if game.aggregator == "lower-median" else "linear")


def _balanced(charges):
    return np.array([own - np.delete(charges, at).mean() for at, own in enumerate(charges)])


def _round_payments(scenario, messages, context):
    if callable(scenario.payment.rule):
        return _call(scenario.payment.rule, messages, context)
    charges, mean, previous = [], messages.mean(axis=0), context["previous"]
    for at, m in enumerate(messages):
        others = np.delete(messages, at, axis=0).mean(axis=0)
        curved = norm(m - mean) ** 1.5 / (len(messages) + norm(previous)) - norm(others) * m @ mean / (1 + m @ m)
        known = {
            "distance": norm(m - mean) ** 2,
            QUADRATIC: 2 * norm(m - previous / 2) ** 2 - m @ others + 1,
            CURVED: curved + 2 ** min(norm(mean), 99),
        }
        charges.append(known.get(scenario.payment.formula or scenario.payment.rule, m @ m))
    return _balanced(charges) if scenario.payment.balance else np.array(charges)


def _influences(game):
    kept = [np.eye(game.dimension) - step * game.rule.curvature.mean(axis=0) for step in game.step_sizes]
    later = (reduce(np.matmul, kept[t + 1 :], np.eye(game.dimension)) for t in range(game.rounds))
    return np.array([step / game.clients * carried for step, carried in zip(game.step_sizes, later, strict=True)])


def _score_payments(game, reports):
    """From the reports (T, N, d)."""
    rule, influences, everyone = game.rule, _influences(game), range(game.clients)
    totals = np.einsum("tab,tjb->ja", influences, reports)
    pairs = -np.einsum("ja,jab,kb->jk", totals, rule.curvature, totals)
    scores = (
        rule.tau * np.einsum("tja,tab,tjb->j", reports, influences, reports)
        + (1 - rule.tau) * np.einsum("ja,ab,jb->j", totals, np.linalg.inv(influences.sum(axis=0)), totals)
        + rule.floor * np.sum((reports - reports.mean(axis=0)) ** 2, axis=(0, 2))
    )
    paid = _balanced((scores + np.diag(pairs)) / 2)
    for i, (j, k) in product(everyone, permutations(everyone, 2)):
        paid[i] += pairs[j, k] * (1 if i == j else 0 if i == k else -1 / (game.clients - 2))
    return game.population.loss_scale * paid


def _project(scenario, theta):
    domain = scenario.protocol and scenario.protocol.domain
    if domain and "radius" in domain:
        return theta * min(1, domain["radius"] / np.linalg.norm(theta))
    return np.clip(theta, domain["low"], domain["high"]) if domain else theta


def _true_message(scenario, client, theta, number, drawn, replicate):
    game, local = scenario.game, theta
    for noise, rows, _ in drawn.steps:
        gradient = _loss_and_gradient(scenario, client, local, None if rows is None else rows[replicate, client])[1]
        gradient = gradient + game.proximal * (local - theta)
        local = local - game.step_sizes[number] * (gradient if noise is None else gradient + noise[replicate, client])
    return (theta - local) / (1 if game.message == "delta" else game.step_sizes[number])


def _one_run(scenario, profile, members, strategy, draws, replicate):
    game, feedback, everyone = scenario.game, strategy.feedback, np.arange(scenario.game.clients)
    theta, paid, distortions, reports, memory = game.start, np.zeros(game.clients), [], [], None
    velocity = previous = np.zeros(game.dimension)
    shifts = np.zeros(game.clients) if draws[0].shifts is None else draws[0].shifts[replicate]
    for number, drawn in enumerate(draws):
        step, present = game.step_sizes[number], everyone if drawn.present is None else drawn.present[replicate]
        unit, attending = step if game.message == "delta" else 1, np.isin(members, present)
        truths = np.array([_true_message(scenario, j, theta - shifts[j], number, drawn, replicate) for j in everyone])
        messages = profile[:, number, None] * truths
        for place, (member, part) in enumerate(zip(members, strategy.parts, strict=True)):
            scaling = part.scalings[number]
            if part.policy is not None:
                scaling = part.policy.choose(number, theta, truths[member], scaling, game.actions)
            messages[member] = scaling * truths[member] + (part.bias[number] if part.bias else 0)
            if part.noise is not None:
                messages[member] += part.noise[number] * drawn.message_noise[replicate, place]
        if feedback is not None:
            seen = {"theta": theta[None], "velocity": velocity[None], "previous": previous[None]}
            if game.rule.name == "score":
                past = np.reshape(reports, (number, *truths.shape))
                seen |= {"totals": np.einsum("tab,tjb->ja", _influences(game)[:number], past), "sums": past.sum(axis=0)}
            state = feedback.state(seen, memory)
            messages[members] = feedback.messages(number, state, truths[members], attending)
        distortions.append(np.where(attending, np.sum((messages - truths)[members] ** 2, axis=1), np.nan))
        context = {"theta": theta, "previous": previous, "round": number + 1, "step_size": step}
        paid[present] += game.constants[number] * _round_payments(scenario, messages[present], context)
        if game.rule.name == "score":
            reports.append(messages / unit - game.rule.curvature @ (theta - game.start))
        previous = _aggregate(game, messages[present], present, context)
        last_update = velocity * (game.step_sizes[max(number - 1, 0)] if game.message == "delta" else 1)
        velocity = (game.momentum * last_update + previous) / unit  # momentum is kept on the messages
        theta = _project(scenario, theta - game.server_step * step * velocity)
        if feedback is not None:
            memory = feedback.remember(number, state, attending[:, None] * messages[members], theta)
    before, losses = (
        np.array([_loss_and_gradient(scenario, j, at - shifts[j], scored=True)[0] for j in everyone])
        for at in (game.start, theta)
    )
    if scenario.payment.rule == "audited-groves":
        paid += np.mean(losses - before) - (losses - before)
    if game.rule.name == "score":
        paid += _score_payments(game, np.array(reports))
    weights = np.eye(game.clients) if game.reward_weights is None else game.reward_weights
    return -weights @ losses - paid, np.array(distortions)


def script_loop(scenario, profile, deviator, strategy):
    """Utilities (R, N) and squared distortions (R, T, M; NaN where absent), on the simulator's measurement draws."""
    count, members = scenario.simulation.replicates, strategy.players(deviator)
    draws = list(Draws(scenario.game, Sample(MEASUREMENT_STREAM, count), range(count), True, members))
    runs = [_one_run(scenario, profile, list(members), strategy, draws, replicate) for replicate in range(count)]
    return tuple(map(np.array, zip(*runs, strict=True)))
