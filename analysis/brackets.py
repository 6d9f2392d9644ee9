"""How often does `check` close its bracket on random games, and can a search of our own beat a bound?

    python analysis/brackets.py [GAMES]

The rival search shares no code with the toolkit. It mutates the witness, truth and random sequences, and polishes
the best of them by L-BFGS-B.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import gametools as gt

FAMILIES = [(scalings, False) for scalings in ("a>=1", "|a|>=1", "a>=0", "any", [1, 3])]
FAMILIES += [("a>=1", True), ("|a|>=1", True)]
LARGEST_SCALING = 1000


def random_game(rng, scalings, long_and_noise_free):
    clients, dimension = rng.integers(3, 11), rng.integers(1, 6)
    rounds = rng.integers(100, 201) if long_and_noise_free else int(np.exp(rng.uniform(np.log(2), np.log(201))))
    rotations = np.linalg.qr(rng.normal(size=(clients, dimension, dimension))).Q
    curvature = rotations * 10 ** rng.uniform(-1, 0, (clients, 1, dimension)) @ rotations.mT
    noise_std, step = 0 if long_and_noise_free else rng.choice([0, 0.1, 0.5, 1]), rng.uniform(0.05, 0.5)
    return gt.Scenario(
        gt.Clients(optima=rng.normal(size=(clients, dimension)), curvature=curvature, noise_std=noise_std),
        gt.Protocol(rounds=rounds, step_size=step, start=2 * rng.normal(size=dimension)),
        gt.Payment(constant=step / clients * 10 ** rng.uniform(-3, 1)),
        gt.Deviation(scalings=scalings),
    )


class Rival:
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


@np.errstate(all="ignore")
def rival_search(scenario, witness, rng):
    rival, actions, rounds = Rival(scenario), scenario.game.actions.capped(LARGEST_SCALING), len(witness)
    best = np.vstack([witness, np.ones(rounds), rng.normal(0, 3, (2, rounds))])
    for spread in 10, 3, 1, 0.1:
        parents = best[rng.integers(len(best), size=48)]
        touched = rng.random(parents.shape) < rng.choice([1 / rounds, 4 / rounds, 0.5], (48, 1))
        changed = np.where(rng.random((48, 1)) < 0.4, -parents, parents + spread * rng.standard_cauchy(parents.shape))
        pool = actions.nearest(np.vstack([best, np.where(touched, changed, parents)]))
        best = pool[np.argsort(-np.nan_to_num(rival.forward(pool)[0], nan=-np.inf))[:8]]
    found = [best[0]]
    for start in best[0], best[-1], actions.nearest(rng.normal(1, 2, rounds)):
        bounds = np.transpose(actions.branch(start))
        found.append(minimize(rival.cost_and_gradient, start, jac=True, bounds=bounds, options={"maxfun": 25}).x)
    utilities = rival.forward(np.array(found))[0]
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
        rival = rival_search(scenario, response.witness.scalings, rng)
    sure = rival.gain - rival.tolerance
    beaten = response.upper_bound is not None and sure > response.upper_bound
    outdone = sure > response.gain + 0.01 * max(response.gain, scenario.epsilon)
    return False, response.is_closed(scenario.epsilon), beaten, outdone, seconds


def main(games):
    print("| Action set | Games | Unbounded | Closed | Bounds beaten | Witnesses outdone | Median s | Longest s |")
    print("|---|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for family, (scalings, long_and_noise_free) in enumerate(FAMILIES):
            *flags, seconds = np.transpose(list(pool.map(one_game, [family] * games, range(games))))
            unbounded, closed, beaten, outdone = np.sum(flags, axis=1).astype(int)
            name = f"`{scalings}`".replace("|", r"\|") + (", long and noise-free" if long_and_noise_free else "")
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
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
