"""The simulator beside JAX (jit, vmap and scan, warm), in float64 and in CPU seconds.

W1  dense quadratics, N = 10, d = 10, T = 200, 16 candidate profiles × 512 replicates
W2  softmax on digits, N = 10, minibatches of 32, T = 100, 8 candidate profiles × 32 replicates

Both sides return every client's mean utility under each profile. JAX is handed the simulator's own random
numbers, drawn beforehand, so the answers must agree to rounding; the simulator draws them on the clock.
Each peer is written twice, as the plain loop body under vmap and with its batch axes rearranged for speed,
and the faster one counts.

Run ``python -m analysis.benchmarks.simulator``, with OPENBLAS_CORETYPE unset so that NumPy picks its kernels.
"""

import time

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_info

import gametools as gt
from gametools.engines.simulation.draws import Draws, Sample
from gametools.engines.simulation.engine import MEASUREMENT_STREAM, Simulator

jax.config.update("jax_enable_x64", True)

REPEATS = 5


def best_seconds(*runs):
    """The least time of each run, taking turns so that a busy spell hits all of them."""
    seconds = np.full(len(runs), np.inf)
    for _ in range(REPEATS):
        for index, run in enumerate(runs):
            start = time.process_time()
            run()
            seconds[index] = min(seconds[index], time.process_time() - start)
    return seconds


def candidate_profiles(game, count):
    """Client 0 lies in every round, so that no two candidates share any of their path."""
    profiles = np.ones((count, game.clients, game.rounds))
    profiles[:, 0] = np.random.default_rng(1).uniform(1, 3, (count, game.rounds))
    return profiles


def draws_of(game, field):
    """(T, R, N, ...)."""
    replicates = game.simulation.replicates
    draws = Draws(game, Sample(MEASUREMENT_STREAM, replicates), range(replicates), message_noise=False)
    return np.array([getattr(one_round.steps[0], field) for one_round in draws])


def rule_one(norms, axis):
    return norms - (norms.sum(axis, keepdims=True) - norms) / (norms.shape[axis] - 1)


def quadratic_workload():
    generator = np.random.default_rng(0)
    factors = generator.standard_normal((10, 10, 10))
    curvature = factors @ factors.mT / 20 + 0.5 * np.eye(10)
    optima = generator.standard_normal((10, 10))
    step, constant = 0.1, 0.01
    game = gt.Scenario(
        gt.Clients(optima=optima, curvature=curvature, noise_std=0.5),
        gt.Protocol(rounds=200, step_size=step),
        gt.Payment(constant=constant),
        simulation=gt.Simulation(replicates=512),
    ).game
    profiles, noise = candidate_profiles(game, 16), draws_of(game, "noise")
    pulls = np.einsum("nij,nj->ni", curvature, optima)

    def losses(theta):
        return jnp.einsum("...ni,nij,...nj->...n", *(offset := theta[..., None, :] - optima, curvature, offset)) / 2

    def one_run(scalings, noise):
        def one_round(state, inputs):
            theta, paid = state
            messages = inputs[0][:, None] * (curvature @ theta - pulls + inputs[1])
            return (theta - step * messages.mean(0), paid + constant * rule_one((messages**2).sum(1), 0)), None

        (theta, paid), _ = jax.lax.scan(one_round, (jnp.zeros(10), jnp.zeros(10)), (scalings.T, noise))
        return -losses(theta) - paid

    def plain(profiles, noise):
        return jax.vmap(jax.vmap(one_run, (None, 1)), (0, None))(profiles, noise).mean(1)

    def tuned(profiles, noise):
        def one_round(state, inputs):
            theta, norms = state
            gradients = jnp.einsum("nij,jkr->nikr", curvature, theta) + (inputs[1] - pulls[..., None])[:, :, None]
            messages = inputs[0][:, None, :, None] * gradients
            return (theta - step * messages.mean(0), norms + (messages**2).sum(1)), None

        start = jnp.zeros((10, 16, 512))
        (theta, norms), _ = jax.lax.scan(one_round, (start, start), (profiles.T, noise))
        return (-losses(theta.transpose(1, 2, 0)) - constant * rule_one(norms, 0).transpose(1, 2, 0)).mean(1)

    return game, profiles, [(plain, noise), (tuned, np.moveaxis(noise, 1, -1))]


def softmax_workload():
    changes = {"clients.count": 10, "clients.batch_size": 32, "protocol.rounds": 100, "simulation.replicates": 32}
    game = gt.load("digits", overrides=changes).game
    learners, step, constant = game.population.learners, game.step_sizes[0], game.constants[0]
    owned = learners.rows.training
    features = jnp.asarray(np.concatenate([rows.features for rows in owned]))
    labels = jax.nn.one_hot(np.concatenate([rows.target for rows in owned]), 10)
    sizes = np.array([len(rows.target) for rows in owned])
    shares = np.repeat(np.eye(10) / sizes, sizes, axis=0)
    batches = draws_of(game, "rows") + (np.cumsum(sizes) - sizes)[:, None]

    def losses(theta):
        fits = -(jax.nn.log_softmax(features @ theta.T) * labels).sum(1)
        return fits @ shares + learners.l2 / 2 * (theta**2).sum()

    def one_run(scalings, batches):
        def one_round(state, inputs):
            theta, paid = state
            rows = features[inputs[1]]
            errors = jax.nn.softmax(rows @ theta.T) - labels[inputs[1]]
            messages = inputs[0][:, None, None] * (errors.mT @ rows / 32 + learners.l2 * theta)
            charged = constant * rule_one((messages**2).sum((1, 2)), 0)
            return (theta - step * messages.mean(0), paid + charged), None

        (theta, paid), _ = jax.lax.scan(one_round, (jnp.zeros((10, 65)), jnp.zeros(10)), (scalings.T, batches))
        return -losses(theta) - paid

    def plain(profiles, batches):
        return jax.vmap(jax.vmap(one_run, (None, 1)), (0, None))(profiles, batches).mean(1)

    def tuned(profiles, batches):
        """One replicate at a time, which keeps a round in cache."""
        each = jax.lax.map(
            lambda own: jax.vmap(one_run, (0, None))(profiles, own[:, 0]), batches.swapaxes(0, 1)[:, :, None]
        )
        return each.mean(0)

    return game, candidate_profiles(game, 8), [(plain, batches), (tuned, batches)]


def race(workload):
    """The seconds of the simulator, and of each peer."""
    game, profiles, peers = workload()
    simulator = Simulator(game)
    expected = simulator.utilities(profiles)
    runs = []
    for peer, draws in peers:
        compiled, inputs = jax.jit(peer), (jnp.asarray(profiles), jnp.asarray(draws))
        np.testing.assert_allclose(compiled(*inputs), expected, rtol=1e-9, atol=1e-12)
        runs.append(lambda compiled=compiled, inputs=inputs: compiled(*inputs).block_until_ready())
    return best_seconds(lambda: simulator.utilities(profiles), *runs)


def dgemm_gflops(size=1500):
    matrix = np.random.default_rng(0).standard_normal((size, size))
    return 2 * size**3 / best_seconds(lambda: matrix @ matrix)[0] / 1e9


def rows() -> list[tuple[str, str, str, str]]:
    """The work, the peer, the target and what was measured."""

    def summary(seconds):
        ours, plain, tuned = seconds
        return f"{min(plain, tuned) / ours:.1f}× ({ours:.2f} s; JAX {plain:.2f} s plain, {tuned:.2f} s tuned)"

    quadratic, softmax = race(quadratic_workload), race(softmax_workload)
    # Two products per round, each of 320 rows by 650 weights.
    gflops = 2 * 2 * 320 * 650 * 100 * 8 * 32 / softmax[0] / 1e9
    kernels = next(pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas")
    throughput = f"{gflops:.0f} GFLOP/s against dgemm's {dgemm_gflops():.0f} ({kernels} kernels)"
    peer = "JAX jit + vmap + scan, warm"
    return [
        ("Simulator, W1: dense quadratics", peer, "2× faster", summary(quadratic)),
        ("Simulator, W2: softmax on digits", peer, "at least as fast", f"{summary(softmax)}; {throughput}"),
    ]


if __name__ == "__main__":
    for row in rows():
        print(" | ".join(row))
