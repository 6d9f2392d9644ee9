"""Utilities worked out with none of the engine's code, and random games to use them on."""

import itertools
from fractions import Fraction

import numpy as np

import gametools as gt

ACTION_SETS = ["a>=1", "|a|>=1", "a>=0", "any", [1, 3], [-2, 2.5]]


def quadratic(optima, *, rounds=1, step=0.5, start=0, constant=0, scalings="a>=1", epsilon=0.01, **keys):
    schedule = keys.pop("schedule", "per-round")
    return gt.Scenario(
        gt.Clients(optima=optima, **keys),
        gt.Protocol(rounds=rounds, step_size=step, start=start),
        gt.Payment(constant=constant),
        gt.Deviation(scalings=scalings, schedule=schedule),
        epsilon=epsilon,
    )


def random_game(rng, *, rounds, clients=None, dimension=None, **keys):
    """Singular curvature, noise-free clients, uneven schedules and rivals all turn up."""
    clients, dimension = clients or rng.integers(2, 5), dimension or rng.integers(1, 4)
    roots = rng.normal(size=(clients, dimension, dimension)) * (rng.random((clients, 1, dimension)) < 0.9)
    curvature = roots @ roots.mT
    curvature /= max(np.linalg.eigvalsh(curvature).max(), 0.5)
    drawn = {
        "curvature": curvature,
        "noise_std": rng.choice([0, 0.3, 1]) * rng.integers(0, 3, clients),
        "step": rng.uniform(0.1, 1.5, rounds),
        "start": rng.normal(size=dimension),
        "constant": rng.choice([0, 1, 1, 1, 1]) * 10 ** rng.uniform(-3, 0.5) * rng.uniform(0.3, 2, rounds),
        "reward_weights": np.eye(clients) + (rng.random() < 0.25) * rng.normal(0, 0.4, (clients, clients)),
    }
    return quadratic(rng.normal(size=(clients, dimension)), rounds=rounds, **drawn | keys)


def _parts(scenario, number=float):
    clients, game = scenario.clients, scenario.game
    count, dimension = game.clients, game.dimension
    given = clients.curvature if isinstance(clients.curvature, tuple) else [clients.curvature] * count
    curvature = [entry if np.ndim(entry) == 2 else entry * np.eye(dimension) for entry in given]
    weights = np.eye(count) if clients.reward_weights is None else clients.reward_weights
    optima, noise = clients.optima.reshape(count, -1), np.broadcast_to(clients.noise_std, count)
    parts = optima, curvature, noise, weights, game.start, game.step_sizes, game.constants
    return [np.vectorize(number, otypes=[float if number is float else object])(part) for part in parts]


def enumerate_paths(scenario, profile):
    """Utilities, losses and payments, averaged over every path of noise that is exactly ±std."""
    optima, curvature, noise, weights, start, steps, constants = _parts(scenario)
    count, dimension = optima.shape
    signs = np.array(list(itertools.product([-1, 1], repeat=count * dimension))).reshape(-1, count, dimension)
    theta, payments = start[None], np.zeros(count)
    for step, constant, scalings in zip(steps, constants, np.transpose(profile), strict=True):
        gradients = np.einsum("nij,pnj->pni", curvature, theta[:, None] - optima)
        messages = scalings[:, None] * (gradients[:, None] + noise[:, None] * signs)
        squares = np.mean(np.sum(messages**2, axis=-1), axis=(0, 1))
        payments += constant * (squares - [np.delete(squares, i).mean() for i in range(count)])
        theta = (theta[:, None] - step * messages.mean(axis=2)).reshape(-1, dimension)
    offsets = theta[:, None] - optima
    losses = np.einsum("pni,nij,pnj->n", offsets, curvature, offsets) / (2 * len(theta))
    return -weights @ losses - payments, losses, payments


def utilities_of(scenario, client, candidates, number=float):
    """One client's utility for each row of ``candidates``, from raw second moments of (θ, 1)."""
    optima, curvature, noise, weights, start, steps, constants = _parts(scenario, number)
    count, dimension = optima.shape
    identity = np.eye(dimension + 1, dtype=int)
    shifts = [np.hstack([identity[:-1, :-1], -optimum[:, None]]) for optimum in optima]
    gradients = [h @ shift for h, shift in zip(curvature, shifts, strict=True)]
    lifted = np.append(start, number(1))
    moment, utility = np.outer(lifted, lifted)[None], 0
    played = np.vectorize(number, otypes=[optima.dtype])(np.transpose(candidates))
    for step, constant, own in zip(steps, constants, played, strict=True):
        scalings = [own if j == client else 1 + 0 * own for j in range(count)]
        move, variance = 0, 0
        for j, (a, gradient, std) in enumerate(zip(scalings, gradients, noise, strict=True)):
            square = a * a * (np.sum(gradient.T @ gradient * moment, axis=(1, 2)) + dimension * std * std)
            utility = utility + constant * (-square if j == client else square / (count - 1))
            move, variance = move + a[:, None, None] * gradient, variance + a * a * std * std
        update = identity - step / count * identity[:, :-1] @ move
        fresh = (step / count) ** 2 * variance[:, None, None] * (identity[:, :-1] @ identity[:-1])
        moment = update @ moment @ update.transpose(0, 2, 1) + fresh
    loss = sum(w * shift.T @ gradient for w, shift, gradient in zip(weights[client], shifts, gradients, strict=True))
    return utility - np.sum(loss * moment, axis=(1, 2)) / 2


def exact_gain(scenario, client, scalings):
    """In fractions, with no rounding at all."""
    lying, truthful = utilities_of(scenario, client, [scalings, np.ones(len(scalings))], Fraction)
    return lying - truthful


def brute_force(scenario, client, rng, samples=3000):
    """The best gain, worked out in fractions, of a random search that narrows in on its best points."""
    game = scenario.game
    width = 1 if game.lies.is_constant else game.rounds
    best = np.ones((1, width))
    for spread in None, 1, 0.3, 0.03, 0.003, 3e-4:
        steps = rng.standard_cauchy((samples, width)) * (rng.random((samples, width)) < 0.7)
        centres = best[rng.integers(len(best), size=samples)]
        moved = centres + spread * steps if spread else rng.choice([-1, 1], (samples, width)) + 2 * steps
        candidates = game.actions.nearest(np.clip(np.vstack([best, moved]), -100, 100))
        candidates = np.unique(candidates, axis=0)
        values = utilities_of(scenario, client, np.broadcast_to(candidates, (len(candidates), game.rounds)))
        best = candidates[np.argsort(-values)[:10]]
    return exact_gain(scenario, client, np.broadcast_to(best[0], game.rounds))
