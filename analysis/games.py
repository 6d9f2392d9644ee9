"""One-round games: agreement with a brute force on random games, and the time that the known games take.

Run it as `python -m analysis.games [finite] [intervals] [times]`. It exits with 1 if anything disagrees.
"""

import os
import sys
from collections import Counter

import gametools as gt
from gametools.prover import worker
from tests.one_round.known_games import ANSWERS, known
from tests.one_round.random_games import RandomGame, beaten_bounds, disagreements

AUCTION = {
    "players": 6,
    "utility": "wins_i*(v_i - max_others(b_j))",
    "payment": "wins_i*max_others(b_j)",
    "types": {"v_i": {"values": list(range(8))}},
    "actions": {"b_i": {"truthful": "v_i"}},
}
WINNERS = {
    "ties shared": "if(b_i = max(b_j), 1/count(b_j = b_i), 0)",
    "ties to the lower number": "if(count(b_j > b_i or (b_j = b_i and j < i)) = 0, 1, 0)",
}


def compare(count, has_intervals):
    verdicts, faults, open_brackets = Counter(), 0, 0
    for seed in range(count):
        game = RandomGame(seed, has_intervals)
        result = gt.check(gt.load(game.tables))
        verdicts.update(claim.verdict for claim in result.claims.values())
        open_brackets += sum(x.upper_bound is None or x.upper_bound - x.gain > 1e-9 for x in result.claims.values())
        for fault in beaten_bounds(game, result, 1_000) if has_intervals else disagreements(game, result):
            print(f"seed {seed}: {fault}")
            faults += 1
    kind = "games with intervals" if has_intervals else "finite games"
    print(f"{count} {kind}: {faults} faults, {open_brackets} brackets left open, verdicts {dict(verdicts)}")
    return faults


def cpu_seconds(work, *arguments):
    """With those of the solver's process, which is started afresh and counted once it has ended."""
    before = sum(os.times()[:4])
    work(*arguments)
    worker._stop_worker()
    return sum(os.times()[:4]) - before


def times():
    gt.check(known("second-price.toml"))  # imports are not timed
    for name, wins in WINNERS.items():
        seconds = cpu_seconds(gt.check, gt.load(AUCTION | {"define": {"wins_i": wins}}))
        print(f"{seconds:5.2f} s  check, six bidders with eight values, {name}")
    for name, answers in ANSWERS.items():
        for command in (each for each in ("check", "calibrate", "repair", "equilibrium") if each in answers):
            print(f"{cpu_seconds(getattr(gt, command), known(name)):5.2f} s  {command} {name}")
    return 0


if __name__ == "__main__":
    studies = {"finite": lambda: compare(500, False), "intervals": lambda: compare(60, True), "times": times}
    sys.exit(bool(sum(studies[name]() for name in sys.argv[1:] or studies)))
