"""One-round games, in CPU seconds. Those of the solver's process count too, from its start."""

import os

import gametools as gt
from gametools.prover.worker import stop_workers
from tests.one_round.known_games import ANSWERS, known

SIX = {"players": 6, "types": {"v_i": {"values": list(range(1, 9))}}, "actions": {"b_i": {"truthful": "v_i"}}}
AUCTION = {"utility": "wins_i*(v_i - max_others(b_j))", "payment": "wins_i*max_others(b_j)"}
COSTS = {"parameters": {"c_i": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]}}
GAMES_OF_SIX = {
    "an auction that shares ties": AUCTION | {"define": {"wins_i": "if(b_i = max(b_j), 1/count(b_j = b_i), 0)"}},
    "an auction whose ties go by number": AUCTION
    | {"define": {"wins_i": "if(count(b_j > b_i or (b_j = b_i and j < i)) = 0, 1, 0)"}},
    "shares of a prize at unequal costs": COSTS | {"utility": "v_i*b_i/sum(b_j) - c_i*b_i"},
    "a logarithm of pooled data at unequal costs": COSTS | {"utility": "v_i*log(1 + sum(b_j)) - c_i*b_i"},
    "shares of a prize, where no two players have the same values": {
        "utility": "v_i*b_i/sum(b_j) - b_i/4",
        "types": {"v_i": [{"values": list(range(low, low + 8))} for low in range(1, 7)]},
    },
}


def timed(command, game):
    before = sum(os.times()[:4])
    command(game)
    stop_workers()  # a child's time is counted once it has ended
    return sum(os.times()[:4]) - before


def rows():
    gt.repair(known("second-price.toml"))  # loads what it imports
    for name, tables in GAMES_OF_SIX.items():
        seconds = timed(gt.check, gt.load(SIX | tables))
        yield f"`check`, six players with eight values, {name}", "", "under 2 s", f"{seconds:.2f} s"
    for name, answers in ANSWERS.items():
        commands = [each for each in ("check", "calibrate", "repair", "equilibrium") if each in answers]
        measured = ", ".join(f"`{each}` {timed(getattr(gt, each), known(name)):.2f} s" for each in commands)
        yield f"`{name}`", "", "under 10 s", measured
