"""One-round games: agreement with a brute force on random games.

Run it as `python -m analysis.games [finite] [mixed] [intervals]`. It exits with 1 if anything disagrees.
"""

import sys
import warnings
from collections import Counter

import gametools as gt
from tests.one_round.random_games import RandomGame, faults

GAMES = {"finite": 500, "mixed": 100, "intervals": 100}


def compare(kind):
    verdicts, wrong, left_open = Counter(), 0, 0
    for seed in range(GAMES[kind]):
        game = RandomGame(seed, kind)
        result = gt.check(gt.load(game.tables))
        verdicts.update(claim.verdict for claim in result.claims.values())
        for name, claim in result.claims.items():
            if claim.gain < 1e12 and (claim.upper_bound is None or claim.upper_bound - claim.gain > 1e-9):
                print(f"seed {seed}: {name} is left open, as {'; '.join(claim.notes)}", flush=True)
                left_open += 1
        for fault in faults(game, result):
            print(f"seed {seed}: {fault}", flush=True)
            wrong += 1
    print(f"{GAMES[kind]} games, {kind}: {wrong} faults, {left_open} brackets left open, verdicts {dict(verdicts)}")
    return wrong


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* has no j")
    sys.exit(bool(sum(map(compare, sys.argv[1:] or GAMES))))
