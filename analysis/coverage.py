"""How often the simulator's 95% intervals cover, and how often it wrongly says ``violated``.

Each game is quadratic, so the exact engine knows the truth. Its ε is set to the best gain that the exact
engine finds and proves, which makes every ``violated`` a false alarm on the hardest case. A run is one
simulated ``check`` with a seed of its own. It covers when every client's interval holds the exact gain of
that client's witness.

The second table does the same for tables with rare rows. There the truth comes from enumeration, and ε is a
thousandth above the best gain.

A costly game is measured on plain runs if they meet each row often enough. The last table takes the hardest case of
that: the best lie in a game that one row decides, on the fewest replicates that count as enough.

Run ``python -m analysis.coverage [RUNS [RUNS_WITH_RARE_ROWS]]``.
"""

import itertools
import sys

import gametools as gt
from analysis.heavy_tails import GAMES
from gametools.engines.simulation.engine import Simulator
from gametools.engines.simulation.plays import Plays
from gametools.game.strategy import Strategy

RUNS, RUNS_WITH_RARE_ROWS = 1000, 200
LEAST_COVERED, MOST_VIOLATED = 0.93, 0.06
MOST_VIOLATED_WITH_RARE_ROWS = 0.05
ON_PLAIN_RUNS = "Logistic, a mislabelled outlier, 2 rounds"

MEAN_GAME = {"clients": {"model": "mean", "optima": [3, 0, 0], "noise_std": 1}, "payment": {"constant": 0.1}}
TWO_RIVALS = {
    "clients": {"optima": [1, -1], "noise_std": 1},
    "protocol": {"rounds": 2, "step_size": 0.5},
    "payment": {"constant": 0.01},
}
THREE_CLIENTS = {
    "clients": {"optima": [2, 0, -1], "curvature": [1, 2, 3], "noise_std": [1, 0, 2]},
    "protocol": {"rounds": 3, "step_size": 0.25, "start": 1},
    "payment": {"constant": 0.01},
}
STUDIES = {
    "Mean game, one client checked": (MEAN_GAME, 0, 256),
    "The same with few replicates": (MEAN_GAME, 0, 32),
    "Two clients, both at ε": (TWO_RIVALS, None, 256),
    "Three unequal clients": (THREE_CLIENTS, None, 256),
}


def at_the_threshold(tables, client, replicates):
    """The scenario whose ε is its true best gain."""
    scenario = gt.load(tables, overrides={"deviation.scalings": "a>=1", "simulation.replicates": replicates})
    responses = gt.check(scenario, client, engine="exact").clients
    best = max(response.gain for response in responses)
    if not all(response.upper_bound <= best * (1 + 1e-6) for response in responses):
        raise RuntimeError("The exact engine did not prove its best gain, so the study has no ground truth.")
    return scenario.replace({"epsilon": best})


def one_run(scenario, client, seed):
    """Whether all intervals cover, and whether the verdict is ``violated``."""
    result = gt.check(scenario.replace({"simulation.seed": seed}), client, engine="simulation")

    def covers(response):
        truth = gt.evaluate(scenario, response.client, response.witness, engine="exact").gain
        return response.gain_interval[0] <= truth <= response.gain_interval[1]

    return all(map(covers, result.clients)), result.verdict == "violated"


def rates(tables, client, replicates, runs):
    scenario = at_the_threshold(tables, client, replicates)
    covered, violated = zip(*(one_run(scenario, client, seed) for seed in range(runs)), strict=True)
    return sum(covered) / runs, sum(violated) / runs


def rates_with_rare_rows(game, runs):
    """How often the interval covers, how often the verdict is ``violated``, and the worst witness's share."""
    best = game.gain(game.best)
    scenario = game.scenario(epsilon=1.001 * best)
    covered, violated, shares = 0, 0, []
    for seed in range(runs):
        result = gt.check(scenario.replace({"simulation.seed": seed}), 0, engine="simulation")
        truth, (low, high) = game.gain(result.worst.witness.scalings), result.worst.gain_interval
        if truth > scenario.epsilon:
            raise RuntimeError("A witness beats the best gain, so the study has no ground truth.")
        covered += low <= truth <= high
        violated += result.verdict == "violated"
        shares.append(truth / best)
    return covered / runs, violated / runs, min(shares)


def rates_on_plain_runs(game, runs):
    """The fewest replicates that are not steered, how often the interval covers, and how often it lies too high."""
    lie, truth = Strategy.of(game.best), game.gain(game.best)

    def simulator(replicates, seed=0):
        return Simulator(game.scenario(simulation__replicates=replicates, simulation__seed=seed).game, shares_runs=True)

    def is_plain(replicates):
        engine = simulator(replicates)
        profile = engine.game.truthful_profile()
        return engine.sample_for(profile, Plays.of_strategy(profile, 0, lie, after_profile=False)).tilt is None

    fewest = next(filter(is_plain, itertools.count(100, 100)))
    intervals = [simulator(fewest, seed).compare(0, lie).gain_interval for seed in range(runs)]
    covered = sum(low <= truth <= high for low, high in intervals)
    return fewest, covered / runs, sum(low > truth for low, _ in intervals) / runs


def main(runs=RUNS, runs_with_rare_rows=RUNS_WITH_RARE_ROWS):
    """Print the tables. The exit code is 1 if a row covers too seldom, or is called ``violated`` too often."""
    print(f"| Game ({runs:,} runs each) | Replicates | All intervals cover | Called `violated` |")
    print("|---|---|---|---|")
    missed = False
    for name, (tables, client, replicates) in STUDIES.items():
        covered, violated = rates(tables, client, replicates, runs)
        missed |= covered < LEAST_COVERED or violated > MOST_VIOLATED
        print(f"| {name} | {replicates} | {covered:.1%} | {violated:.1%} |", flush=True)
    print(f"\n| Game ({runs_with_rare_rows:,} runs each) | Interval covers | Called `violated` | Worst witness |")
    print("|---|---|---|---|")
    for name, game in GAMES.items():
        covered, violated, share = rates_with_rare_rows(game, runs_with_rare_rows)
        missed |= violated > MOST_VIOLATED_WITH_RARE_ROWS
        print(f"| {name} | {covered:.1%} | {violated:.1%} | {share:.1%} |", flush=True)
    replicates, covered, above = rates_on_plain_runs(GAMES[ON_PLAIN_RUNS], RUNS)
    missed |= covered < LEAST_COVERED or above > MOST_VIOLATED_WITH_RARE_ROWS
    print(f"\n| Game ({RUNS:,} runs) | Plain replicates | Interval covers | Interval lies above the gain |")
    print(f"|---|---|---|---|\n| {ON_PLAIN_RUNS} | {replicates:,} | {covered:.1%} | {above:.1%} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
