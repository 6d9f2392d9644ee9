"""How often does `check --thorough` close its bracket on random games, and can a search of our own beat a bound?

    python analysis/brackets.py [GAMES [FAMILY …]]

The independent search mutates the witness, truth and random sequences, and polishes the best of them by L-BFGS-B. On
the paper's game it shares no code with the toolkit. On mixed games it takes its gains from the engine, which the tests
hold to an enumeration of every path, and shares no code with the searches or the proofs.
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import gametools as gt
from gametools.engines.select import choose_engine

FAMILIES = [(scalings, "") for scalings in ("a>=1", "|a|>=1", "a>=0", "any", [1, 3])]
FAMILIES += [(scalings, kind) for kind in ("long and noise-free", "mixed") for scalings in ("a>=1", "|a|>=1")]
FORMULAS = ["norm2(m)", "norm2(m - mean)", "2*norm2(m) - dot(m, others)", "norm2(m - previous)"]
LARGEST_SCALING = 1000


def mixed_game(rng, scalings):
    """Each feature turns up in about a third of the games."""

    def sometimes():
        return rng.random() < 1 / 3

    count, dimension, step = int(rng.integers(3, 8)), int(rng.integers(1, 4)), rng.uniform(0.05, 0.3)
    clients = {"noise_std": rng.choice([0, 0.1, 0.5, 1])}
    if sometimes():
        owners = np.repeat(np.arange(count), rng.integers(4, 12, count))
        features = 0.7 * rng.normal(size=(len(owners), dimension))
        target = np.vecdot(features, rng.normal(size=(count, dimension))[owners]) + 0.3 * rng.normal(size=len(owners))
        clients |= {"model": "ridge", "data": features, "target": target, "client_column": owners, "l2": 0.05}
        clients |= {"intercept": False, "standardize": False, "batch_size": int(rng.integers(1, 9))}
    else:
        clients |= {"optima": rng.normal(size=(count, dimension)), "curvature": curvatures(rng, count, dimension)}
    protocol = {"rounds": int(np.exp(rng.uniform(np.log(2), np.log(101)))), "step_size": step}
    protocol |= {"start": 2 * rng.normal(size=dimension), "momentum": rng.uniform(0.1, 0.8) * sometimes()}
    protocol |= {"weights": rng.integers(1, 5, count) if sometimes() else None}
    protocol |= {"participation": int(rng.integers(3, count + 1)) if sometimes() else None}
    protocol |= {"local_steps": int(rng.integers(2, 4)) if sometimes() else 1}
    protocol |= {"message": "delta" if sometimes() else "gradient"}
    constant = step / count * 10 ** rng.uniform(-3, 1) / (step**2 if protocol["message"] == "delta" else 1)
    payment = {"formula": str(rng.choice(FORMULAS)), "constant": constant}
    return gt.Scenario(clients, protocol, payment, {"scalings": scalings}, prior={"optima_std": 0.5 * sometimes()})


def curvatures(rng, clients, dimension):
    rotations = np.linalg.qr(rng.normal(size=(clients, dimension, dimension))).Q
    return rotations * 10 ** rng.uniform(-1, 0, (clients, 1, dimension)) @ rotations.mT


def random_game(rng, scalings, kind):
    if kind == "mixed":
        return mixed_game(rng, scalings)
    long_and_noise_free = bool(kind)
    clients, dimension = rng.integers(3, 11), rng.integers(1, 6)
    rounds = rng.integers(100, 201) if long_and_noise_free else int(np.exp(rng.uniform(np.log(2), np.log(201))))
    curvature = curvatures(rng, clients, dimension)
    noise_std, step = 0 if long_and_noise_free else rng.choice([0, 0.1, 0.5, 1]), rng.uniform(0.05, 0.5)
    return gt.Scenario(
        gt.Clients(optima=rng.normal(size=(clients, dimension)), curvature=curvature, noise_std=noise_std),
        gt.Protocol(rounds=rounds, step_size=step, start=2 * rng.normal(size=dimension)),
        gt.Payment(constant=step / clients * 10 ** rng.uniform(-3, 1)),
        gt.Deviation(scalings=scalings),
    )


class PlainUtility:
    """Client 0's utility and its gradient, from the second moment of z = (θ − μ_0, 1)."""

    def __init__(self, scenario):
        game, optima = scenario.game, scenario.clients.optima - scenario.clients.optima[0]
        curvature, size = np.array(scenario.clients.curvature), game.dimension + 1
        gradients = np.zeros((game.clients, size, size))
        gradients[:, :-1] = np.concatenate([curvature, -np.matvec(curvature, optima)[..., None]], axis=2)
        squares, rate = gradients.mT @ gradients, game.step_sizes[0] / game.clients
        squares[:, -1, -1] += game.dimension * scenario.clients.noise_std**2
        self.others, self.loss, self.push = game.clients - 1, gradients[0] / 2, rate * gradients[0]
        self.paid, self.received = game.constants[0] * squares[0], game.constants[0] * squares[1:].mean(0)
        self.move = np.eye(size) - rate * gradients[1:].sum(0)
        self.fresh = (rate * scenario.clients.noise_std) ** 2 * np.diag(np.arange(size) < game.dimension)
        self.start = np.append(game.start - scenario.clients.optima[0], 1)

    def forward(self, candidates):
        moments, utility = [np.outer(self.start, self.start)], 0
        for scaling in candidates.T[..., None, None]:
            utility += np.sum((self.received - scaling**2 * self.paid) * moments[-1], axis=(-2, -1))
            move = self.move - scaling * self.push
            moments.append(move @ moments[-1] @ move.mT + (scaling**2 + self.others) * self.fresh)
        return utility - np.sum(self.loss * moments[-1], axis=(-2, -1)), moments

    def cost_and_gradient(self, scalings):
        (utility, moments), value, gradient = self.forward(scalings), -self.loss, np.empty(len(scalings))
        for t, scaling in reversed(list(enumerate(scalings))):
            move = self.move - scaling * self.push
            gradient[t] = 2 * np.vdot(value, scaling * self.fresh - self.push @ moments[t] @ move.T)
            gradient[t] -= 2 * scaling * np.vdot(self.paid, moments[t])
            value = move.T @ value @ move + self.received - scaling**2 * self.paid
        return -utility, -gradient


class EngineUtility:
    """The same, up to a constant, from the exact engine."""

    def __init__(self, scenario):
        self.baseline = choose_engine(scenario).baseline([[0]])

    def forward(self, candidates):
        return (self.baseline.play(candidates.T).gains,)

    def cost_and_gradient(self, scalings):
        play = self.baseline.play(scalings[:, None])
        return -play.gains[0], -2 * play.slopes.slope[:, 0]


@np.errstate(all="ignore")
def independent_search(scenario, witness, rng, utility):
    actions, rounds = scenario.game.actions.capped(LARGEST_SCALING), len(witness)
    best = np.vstack([witness, np.ones(rounds), rng.normal(0, 3, (2, rounds))])
    for spread in 10, 3, 1, 0.1:
        parents = best[rng.integers(len(best), size=48)]
        touched = rng.random(parents.shape) < rng.choice([1 / rounds, 4 / rounds, 0.5], (48, 1))
        changed = np.where(rng.random((48, 1)) < 0.4, -parents, parents + spread * rng.standard_cauchy(parents.shape))
        pool = actions.nearest(np.vstack([best, np.where(touched, changed, parents)]))
        best = pool[np.argsort(-np.nan_to_num(utility.forward(pool)[0], nan=-np.inf))[:8]]
    found = [best[0]]
    for start in best[0], best[-1], actions.nearest(rng.normal(1, 2, rounds)):
        bounds = np.transpose(actions.branch(start))
        found.append(minimize(utility.cost_and_gradient, start, jac=True, bounds=bounds, options={"maxfun": 25}).x)
    utilities = utility.forward(np.array(found))[0]
    return gt.evaluate(scenario, 0, found[np.nanargmax(utilities)])


def one_game(family, seed):
    rng = np.random.default_rng([2024, family, seed])
    scenario = random_game(rng, *FAMILIES[family])
    with threadpool_limits(1):
        start = time.process_time()
        response = gt.best_response(scenario, 0)
        seconds = time.process_time() - start
        if response.unbounded:
            return True, False, False, False, seconds
        utility = (EngineUtility if FAMILIES[family][1] == "mixed" else PlainUtility)(scenario)
        found = independent_search(scenario, response.witness.scalings, rng, utility)
    sure = found.gain - found.tolerance
    beaten = response.upper_bound is not None and sure > response.upper_bound
    outdone = sure > response.gain + 0.01 * max(response.gain, scenario.epsilon)
    return False, response.is_closed(scenario.epsilon), beaten, outdone, seconds


def main(games=400, *families):
    print("| Action set | Games | Unbounded | Closed | Bounds beaten | Witnesses outdone | Median s | Longest s |")
    print("|---|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor(int(os.environ.get("WORKERS", 0)) or None) as pool:
        for family in families or range(len(FAMILIES)):
            scalings, kind = FAMILIES[family]
            *flags, seconds = np.transpose(list(pool.map(one_game, [family] * games, range(games))))
            unbounded, closed, beaten, outdone = np.sum(flags, axis=1).astype(int)
            name = f"`{scalings}`".replace("|", r"\|") + (kind and f", {kind}")
            share = f"{closed / (games - unbounded):.1%}"
            cells = (
                name,
                games,
                unbounded,
                share,
                beaten,
                outdone,
                f"{np.median(seconds):.2f}",
                f"{seconds.max():.0f}",
            )
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
