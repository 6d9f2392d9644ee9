"""Server momentum on deltas, under a step that changes."""

import pytest

import gametools as gt

PROTOCOL = {"rounds": 6, "step_size": [0.1] * 3 + [0.01] * 3, "local_steps": 2, "weights": [1, 2, 2, 5]}


@pytest.mark.parametrize("engine", ["exact", "simulation"])
@pytest.mark.parametrize(
    ("keys", "gain"),
    [({}, -3.954200), ({"momentum_on": "gradients"}, 2.816996), ({"message": "gradient"}, 2.816996)],
    ids=str,
)
def test_fedavgm_keeps_its_momentum_on_the_deltas(engine, keys, gain):
    """The first gain is that of Flower's FedAvgM."""
    scenario = gt.Scenario({"optima": [-1, 2, 3, 6]}, PROTOCOL | {"momentum": 0.8, "message": "delta"} | keys)
    assert gt.evaluate(scenario, 3, 2, engine=engine).gain == pytest.approx(gain, abs=1e-6)
