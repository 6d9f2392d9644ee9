"""The exact check of all clients beside two JAX searches, in float64 and in CPU seconds, over a grid of twelve.

Both peers fold the truthful clients into sums, compile one gradient for all clients, and hand it to SciPy's
L-BFGS-B with its default stopping rule. Their witnesses are then valued on the exact engine. They search only a ≥ 1,
also where we search and prove |a| ≥ 1.
"""

import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

import gametools as gt
from analysis.benchmarks.games import timed_game
from analysis.benchmarks.turns import ratio_over_turns

jax.config.update("jax_enable_x64", True)

REPLICATES, REPEATS = 512, 3
SIZES, PAYMENTS, ACTION_SETS = ((10, 10, 200), (5, 30, 50)), (0.01, 0.1, 1), ("a>=1", "|a|>=1")


def sums_for(scenario, client):
    """With x = θ − μ_i: own curvature, and the others' summed curvature, pull and squared gradient."""
    curvature, optima = np.array(scenario.clients.curvature), scenario.clients.optima
    others, gaps = np.delete(curvature, client, 0), np.delete(optima, client, 0) - optima[client]
    squares = others @ others
    pull, slope = np.matvec(others, gaps).sum(0), np.matvec(squares, gaps).mean(0)
    return (curvature[client], others.sum(0), pull, squares.mean(0), slope, scenario.game.start - optima[client])


def sampled_cost(game, std):
    rate, constant = game.step_sizes[0] / game.clients, game.constants[0]
    shape = (2, game.rounds, REPLICATES, game.dimension)
    noise = std * jax.random.normal(jax.random.key(0), shape)

    def cost(scalings, sums, noise):
        own, others, pull, square, slope, start = sums

        def step(x, inputs):
            scaling, own_noise, others_noise = inputs
            message = scaling * (x @ own + own_noise)
            paid = jnp.mean(jnp.sum(message**2 - x * (x @ square - 2 * slope), axis=1))
            return x - rate * (message + x @ others - pull + np.sqrt(game.clients - 1) * others_noise), paid

        x, paid = jax.lax.scan(step, jnp.tile(start, (REPLICATES, 1)), (scalings, *noise))
        return jnp.mean(jnp.sum(x * (x @ own), axis=1)) / 2 + constant * paid.sum()

    compiled = jax.jit(jax.value_and_grad(cost))
    return lambda scalings, sums: compiled(scalings, sums, noise)


def expected_cost(game, std):
    rate, constant, identity = game.step_sizes[0] / game.clients, game.constants[0], np.eye(game.dimension)

    def cost(scalings, sums):
        own, others, pull, square, slope, start = sums
        own_square = own @ own

        def step(state, scaling):
            mean, covariance = state
            second = covariance + jnp.outer(mean, mean)
            paid = scaling**2 * (jnp.vdot(own_square, second) + game.dimension * std**2)
            paid += 2 * slope @ mean - jnp.vdot(square, second)
            move = identity - rate * (others + scaling * own)
            fresh = (rate * std) ** 2 * (scaling**2 + game.clients - 1) * identity
            return (move @ mean + rate * pull, move @ covariance @ move + fresh), paid

        (mean, covariance), paid = jax.lax.scan(step, (start, 0 * identity), scalings)
        return (mean @ own @ mean + jnp.vdot(own, covariance)) / 2 + constant * paid.sum()

    return jax.jit(jax.value_and_grad(cost))


def search(scenario, value_and_gradient):
    """Each client's scalings, and the seconds that finding them took."""
    start, rounds, found = time.process_time(), scenario.game.rounds, []
    for client in range(scenario.game.clients):
        sums = jax.device_put(sums_for(scenario, client))

        def objective(scalings, sums=sums):
            value, gradient = value_and_gradient(scalings, sums)
            return float(value), np.asarray(gradient)

        found.append(minimize(objective, np.ones(rounds), jac=True, method="L-BFGS-B", bounds=[(1, None)] * rounds).x)
    return found, time.process_time() - start


def timed_check(scenario):
    start = time.process_time()
    result = gt.check(scenario)
    return result, time.process_time() - start


def require_no_better(scenario, result, found):
    gains = np.array([gt.evaluate(scenario, client, scalings).gain for client, scalings in enumerate(found)])
    ours = np.array([response.gain for response in result.clients])
    assert np.all(gains <= ours + result.tolerance), "a peer found a better deviation"
    assert np.all(gains >= 0.9 * ours - scenario.epsilon), "a peer does not solve the same problem"


def points(sizes, pay):
    """For each action set: its name, the closed brackets, and each turn's seconds for us and the three peers."""
    scenarios = [timed_game(*sizes, pay=pay, scalings=scalings) for scalings in ACTION_SETS]
    game, std, laps = scenarios[0].game, float(scenarios[0].clients.noise_std), []
    gt.check(scenarios[0])  # loads what the check imports
    for _ in range(REPEATS):  # taking turns lets a busy spell hit all of them
        jax.clear_caches()
        results, seconds = zip(*map(timed_check, scenarios), strict=True)
        by_sampling, sampling = search(scenarios[0], sampled_cost(game, std))
        recursion = expected_cost(game, std)
        (by_recursion, cold), (_, warm) = search(scenarios[0], recursion), search(scenarios[0], recursion)
        laps.append([(ours, sampling, cold, warm) for ours in seconds])
    for found in by_sampling, by_recursion:
        require_no_better(scenarios[0], results[0], found)
    for scalings, result, seconds in zip(ACTION_SETS, results, np.transpose(laps, (1, 2, 0)), strict=True):
        name = "N, d, T = {}, {}, {}; `{}`; pay {}".format(*sizes, scalings.replace("|", r"\|"), pay)
        yield name, [response.is_closed(result.epsilon) for response in result.clients], seconds


def rows():
    ratios, closed = [], []
    for sizes, pay in itertools.product(SIZES, PAYMENTS):
        for name, is_closed, (ours, *peers) in points(sizes, pay):
            ratios.append([np.median(peer / ours) for peer in peers])
            closed += is_closed
            against = "; ".join(ratio_over_turns(peer, ours) for peer in peers)
            yield (
                name,
                "JAX Monte Carlo; exact moments, compiling; warm",
                "",
                (f"{np.median(ours):.2f} s, {sum(is_closed)} of {len(is_closed)} closed: {against}"),
            )
    sampling, _, warm = np.transpose(ratios)
    mean = np.exp(np.log(sampling).mean())
    yield (
        "The grid: worst; geometric mean; best",
        "JAX Monte Carlo",
        "10×; 25×",
        f"{sampling.min():.1f}×; {mean:.1f}×; {sampling.max():.1f}×",
    )
    yield "The grid: worst; best", "JAX on exact moments, warm", "", f"{warm.min():.2f}×; {warm.max():.2f}×"
    yield "The grid: brackets closed", "", "", f"{sum(closed)} of {len(closed)}"


if __name__ == "__main__":
    print(*rows(), sep="\n")
