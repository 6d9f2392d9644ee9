import numpy as np
import pytest

import gametools as gt
from tests.checking.games import base_game

MECHANISMS = [
    {"payment__formula": "norm2(m - previous)", "payment__constant": 0.02},
    {"protocol__momentum": 0.5, "payment__constant": 0.01},
    {"protocol__participation": 2, "payment__constant": 0.02},
    {"protocol__weights": [2, 1, 1], "prior__optima_std": 1, "payment__constant": 0.02},
    {"payment__rule": "audited-groves"},
]


@pytest.mark.parametrize("changes", MECHANISMS, ids=lambda changes: next(iter(changes)))
def test_no_nudge_gains_at_an_equilibrium(changes):
    scenario = base_game(**changes, deviation__scalings=[1, 3])
    result = gt.equilibrium(scenario, tolerance=1e-9)
    assert result.status == "converged"
    assert np.max(result.scalings) > 1
    for client, row in enumerate(result.scalings):
        staying = gt.evaluate(scenario, client, row, profile=result.scalings).gain
        for nudge in 0.05 * np.vstack([np.eye(2), -np.eye(2)]):
            assert (
                gt.evaluate(scenario, client, np.clip(row + nudge, 1, 3), profile=result.scalings).gain
                <= staying + 1e-8
            )


def test_other_messages_and_coalitions_show_as_regrets():
    result = gt.equilibrium(base_game(payment__rule="score", deviation__messages="any", deviation__coalition=2))
    assert (result.status, np.unique(result.scalings).tolist()) == ("converged", [1])
    assert result.unrestricted_regret == pytest.approx([1 / 9] * 3)
    assert "Coalitions" in repr(result)


def test_a_start_is_judged_as_scalings_where_the_scenario_allows_biases():
    assert gt.equilibrium(base_game(deviation__messages="biased"), start=2).status == "converged"


def test_results_on_a_table_say_what_was_read():
    scenario = gt.load("diabetes", overrides={"protocol.rounds": 1})
    for result in gt.equilibrium(scenario, max_iterations=0), gt.calibrate(scenario), gt.audit(scenario):
        assert result.to_dict()["data"]["rows"] == 442
        assert "Read 442 rows" in repr(result)
