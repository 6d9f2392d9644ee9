"""How tight is the bound for convex losses, and does any step of its proof fail?

    python -m analysis.convex table [ROW ...]
    python -m analysis.convex random [GAMES] [FIRST SEED]

The searches and the simulator behind them share no code with the proof.
"""

import sys
import time
from collections import Counter

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import gametools as gt
from gametools.proofs.convex.bound import convex_bound
from gametools.proofs.problem import Refusal
from tests.proofs.convex.games import losses, play, random_game
from tests.proofs.convex.inequalities import HUGE, REFERENCE_ERROR, GainProof

EPSILON = 1e-3
DIFFERENCE_STEP = 1e-6
IRIS = {"clients.model": "softmax", "clients.data": "sklearn:iris"}
WINE = {**IRIS, "clients.data": "sklearn:wine"}
ROWS = [
    *[(0.1, step, rounds, {}) for step in (0.18, 0.3) for rounds in (20, 50, 200)],
    *[(0.01, step, rounds, {}) for step, rounds in [(0.18, 20), (0.18, 50), (0.18, 100), (0.3, 20), (0.3, 50)]],
    (0.01, 0.18, 100, {"deviation.scalings": [1, 2]}),
    (0.1, 0.18, 50, {"protocol.domain": {"radius": 1.5}}),
    (0.1, 0.18, 50, {"protocol.domain": {"radius": 0.75}}),
    (0.1, 0.18, 20, {"clients.split": "iid"}),
    (0.1, 0.18, 20, {"clients.split": "dirichlet"}),
    (0.1, 0.18, 20, {"clients.holdout": 0.25}),
    (0.1, 0.18, 5, {"deviation.scalings": "|a|>=1", "clients.count": 10}),
    (0.1, 0.18, 20, {"deviation.scalings": "|a|>=1"}),
    (0.1, 0.18, 20, IRIS),
    (0.1, 0.18, 20, WINE),
    (0.1, 0.3, 20, WINE),
]


def load(l2, step, rounds, changes):
    clients = {"model": "logistic", "data": "sklearn:breast_cancer", "count": 5, "split": "label-skew", "l2": l2}
    tables = {"clients": clients, "protocol": {"rounds": rounds, "step_size": step}, "deviation": {"scalings": "a>=1"}}
    return gt.load(tables, overrides=changes).game


def utility_and_slopes(game, client, scalings):
    """By one backward pass, in which each product with a Hessian is a difference of gradients."""
    utilities, models, stepped = play(game, client, scalings[None])
    costate, slopes = -losses(game, models[-1, 0], scored=True)[1][client], np.zeros(game.rounds)
    own, everyone = np.arange(game.clients) == client, np.arange(game.clients)
    for number in reversed(range(game.rounds)):
        theta, factors = models[number, 0], np.where(own, scalings[number], 1)[:, None]
        costate = costate if game.domain is None else game.domain.adjoint(stepped[number, 0], costate)
        gradients, signs = losses(game, theta)[1], np.where(own, -1, 1 / (game.clients - 1))[:, None]
        worth = (
            2 * game.constants[number] * signs * factors * gradients - game.step_sizes[number] / game.clients * costate
        )
        slopes[number] = worth[client] @ gradients[client]
        moved = losses(game, theta + DIFFERENCE_STEP * factors * worth)[1][everyone, everyone]
        costate = costate + np.sum(moved - gradients, axis=0) / DIFFERENCE_STEP
    return utilities[0], slopes


def climbing_finds_nothing(game, client):
    truth = np.ones(game.rounds)
    truthful = utility_and_slopes(game, client, truth)[0]

    def loss(scalings):
        utility, slopes = utility_and_slopes(game, client, scalings)
        return (truthful - utility) / EPSILON, -slopes / EPSILON

    bounds = np.transpose(game.actions.capped(HUGE).branch(truth))
    return minimize(loss, truth, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-4}).fun >= -1


def search_finds_nothing(game, client):
    return GainProof(game, client).search(generations=4, population=12)[0] <= EPSILON and climbing_finds_nothing(
        game, client
    )


def is_certified(game, client):
    try:
        convex_bound(game, client, give_up_above=EPSILON)
    except Refusal:
        return False
    return True


def least_constant(passes, game, constant, most):
    """From ``constant`` up, to within 1%. Passing need not be monotone, so every client passes at the answer itself."""
    waiting = list(range(game.clients))
    while waiting:
        client, failed = waiting.pop(), None
        while not passes(game.with_constants(constant), client):
            failed, constant = constant, constant * 1.3
            if not constant <= most:
                return np.nan
        if failed is not None:
            waiting = [other for other in range(game.clients) if other != client]
            while constant > 1.01 * failed:
                middle = (failed * constant) ** 0.5
                failed, constant = (
                    (failed, middle) if passes(game.with_constants(middle), client) else (middle, constant)
                )
    return constant


def table(*numbers):
    print("| l2 | step_size | rounds | also | search allows | certified | ratio | CPU seconds |\n" + "|---" * 8 + "|")
    for row in [ROWS[number] for number in numbers] or ROWS:
        allowed = least_constant(climbing_finds_nothing, load(*row), row[1] / 100, 1)
        allowed = least_constant(search_finds_nothing, load(*row), allowed, 1)
        certified, seconds = least_constant(is_certified, load(*row), allowed, 20 * allowed), np.nan
        if np.isfinite(certified):
            game, began = load(*row).with_constants(certified), time.process_time()
            assert all(is_certified(game, client) for client in range(game.clients))
            seconds = time.process_time() - began
        cells = *row, f"{allowed:.3g}", f"{certified:.3g}", f"{certified / allowed:.2f}", f"{seconds:.1f}"
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def random(count=630, first=0):
    tally = Counter()
    for seed in range(first, first + count):
        game = random_game(seed)
        proof, rounds = GainProof(game, seed % game.clients, seed), range(game.rounds)
        excesses = {"reward": proof.reward_excess(), "budget": proof.budget_excess()}
        for step in ("curvature", "remainder", "contraction"):
            excesses[step] = max(getattr(proof, f"{step}_excess")(number) for number in (rounds[0], rounds[-1]))
        try:
            bound = proof.bound
        except Refusal:
            tally["refused"] += 1
        else:
            excesses["last stage"] = proof.last_stage_excess()
            gain, excesses["reach"] = proof.search()
            excesses |= {"round": max(map(proof.round_excess, rounds)), "search": gain - bound - REFERENCE_ERROR}
            tally.update(
                {
                    "bounded": 1,
                    "gain > 1e-4": int(gain > 1e-4),
                    "of those, bound < 2 gain": int(1e-4 < gain > bound / 2),
                }
            )
        for step in [step for step, excess in excesses.items() if not excess <= 0]:
            print(f"seed {seed}: {step} fails by {excesses[step]:.3g}")
            tally["failures"] += 1
    print({"games": count, "failures": 0, **tally})


if __name__ == "__main__":
    with threadpool_limits(1):
        {"table": table, "random": random}[sys.argv[1]](*map(int, sys.argv[2:]))
