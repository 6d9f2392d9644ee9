"""What the exact engine does not take, it says so at once; and what it takes has the meaning that users know."""

import subprocess
import sys

import numpy as np
import pytest

import gametools as gt
from gametools.base.errors import InputError
from tests.games import RAW_RIDGE, base_game


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"clients.optima": [1, 2], "clients.curvature": 1}, "three clients"),
        ({"protocol.step_size": 1}, "steps of at most"),
        ({"protocol.momentum": 0.5}, "momentum"),
        ({"protocol.participation": 2}, "participation"),
        ({"protocol.local_steps": 2}, "local_steps"),
        ({"protocol.weights": [2, 1, 1]}, "weights"),
        ({"protocol.aggregator": "median"}, "aggregator"),
    ],
)
def test_the_score_rule_says_why_it_does_not_apply(changes, cause):
    with pytest.raises(InputError, match=f"{cause}.*audited-groves"):
        base_game({"payment.rule": "score", **changes})


@pytest.mark.parametrize(
    "changes",
    [
        {"payment.formula": "norm(m)"},
        {"payment.formula": "norm2(m)*norm2(mean)"},
        {"protocol.aggregator": "lower-median"},
        {"protocol.domain": {"radius": 9}},
        {"payment.rule": lambda messages: np.zeros(messages.shape[:-1])},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_what_does_not_compile_is_never_exact(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        gt.evaluate(base_game(changes), 0, 2, engine="exact")


def test_the_subsets_of_a_thousand_clients_are_not_listed():
    optima, share = np.linspace(-1, 1, 1000), 1 / 500
    scenario = gt.Scenario({"optima": optima}, {"rounds": 1, "step_size": 1, "participation": 500})
    others = -optima[0] / 999 * 499 * share
    losses = [(-a * share + others + 1) ** 2 / 2 for a in (1, 3)]
    assert gt.evaluate(scenario, 0, 3, engine="exact").gain == pytest.approx((losses[0] - losses[1]) / 2)
    with pytest.raises(InputError, match="too many to list"):
        gt.evaluate(scenario.replace({"protocol.weights": 2 + optima}), 0, 3, engine="exact")


def test_clients_are_weighted_by_their_rows_only_on_request():
    rows = {"c": ["A"] * 9 + ["B"], "x": [1] * 10, "y": [1] * 9 + [-1]}
    scenario = gt.Scenario({**RAW_RIDGE, "data": rows}, {"rounds": 1, "step_size": 1})
    assert gt.evaluate(scenario).losses == pytest.approx((0.5, 0.5))
    assert gt.evaluate(scenario.replace({"protocol.weights": "rows"})).losses == pytest.approx((0.02, 1.62))
    for key, value in ("protocol.aggregator", "weighted-mean"), ("clients.weights", "rows"):
        with pytest.raises(InputError, match=r"protocol\W.*weights|weights.*\[protocol\]"):
            scenario.replace({key: value})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_game_inside_the_limits_that_outgrows_memory_is_refused(tmp_path):
    path = tmp_path / "large.toml"
    game = f"clients.optima = {[[1] * 1000, [-1] * 1000]}\nprotocol = {{rounds=20000, step_size=0.1}}\n"
    path.write_text(game + 'deviation.scalings = "|a|>=1"\n')
    command = ["sh", "-c", 'ulimit -v 4000000; exec "$0" -m gametools check "$1"', sys.executable, path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "memory" in done.stderr
