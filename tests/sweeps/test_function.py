"""Sweeps over the parameters of a function that makes scenarios."""

import pandas as pd
import pytest

import gametools as gt
from tests.sweeps.support import own_scenario, table

VARY = {"spread": [2, 3], "constant": [0, 0.01]}


def make(spread, constant=0, noise=1):
    clients = {"model": "mean", "optima": [spread, 0, 0], "noise_std": noise}
    return gt.Scenario(clients, payment={"constant": constant}, deviation={"scalings": "|a|>=1"})


def test_gains_follow_the_closed_form():
    frame = gt.sweep(make, VARY, client=0).to_frame()
    assert list(zip(frame.spread, frame.constant, strict=True)) == [(2, 0), (2, 0.01), (3, 0), (3, 0.01)]
    curvature = (frame.spread**2 + 1) * (1 / 9 + frame.constant)
    assert list(frame.gain) == pytest.approx(list(curvature * (frame.spread**2 / 3 / curvature - 1) ** 2))


def test_workers_need_neither_the_function_nor_its_files(tmp_path):
    def shifted(shift):
        own_scenario(tmp_path)
        (tmp_path / "table.csv").write_text(table(shift=shift))
        return gt.load(tmp_path / "scenario.toml", allow_plugins=True)

    rows = gt.sweep(shifted, {"shift": [0, 5]}, workers=2).rows
    alone = [client.gain for shift in (0, 5) for client in gt.check(shifted(shift)).clients]
    assert [row["gain"] for row in rows] == alone
    assert alone[:2] != alone[2:]


def test_resuming_goes_by_the_scenarios_and_not_by_the_functions_text(tmp_path):
    out = tmp_path / "rows.csv"
    gt.sweep(make, VARY, out=out)
    assert gt.sweep(lambda **keys: make(**keys), VARY | {"spread": [2, 3, 4]}, out=out).resumed == 4
    before = out.read_bytes()
    with pytest.raises(gt.InputError, match=r"spread = 3, constant = 0 .* now gives another scenario"):
        gt.sweep(lambda spread, constant: make(spread, constant, spread - 1), VARY | {"spread": [2.0, 3.0]}, out=out)
    assert out.read_bytes() == before


def test_a_point_at_which_the_function_fails_is_recorded_and_tried_again(tmp_path):
    out, vary = tmp_path / "rows.csv", {"spread": [0, 1]}
    first = gt.sweep(lambda spread: make(1 / spread), vary, out=out)
    assert (first.failed, first.rows[0]["error"]) == (1, "ZeroDivisionError: division by zero")
    again = gt.sweep(make, vary, out=out)
    assert (again.failed, again.resumed, again.other_points) == (0, 1, 0)


def test_a_parameter_may_be_the_scenarios_epsilon():
    result = gt.sweep(lambda epsilon: make(3).replace({"epsilon": epsilon}), {"epsilon": [1, 4]}, client=0)
    assert [row["verdict"] for row in result.rows] == ["violated", "certified"]


@pytest.mark.parametrize(
    ("function", "vary", "message"),
    [
        (make, {"spread": [1], "nois": [1]}, "nois"),
        (make, {"constant": [1]}, "spread"),
        (lambda spread: None, {"spread": [1]}, "must return a Scenario"),
        (lambda gain: make(gain), {"gain": [1]}, "Rename"),
        (lambda epsilon: make(epsilon), {"epsilon": [1]}, "scenario's epsilon"),
        (lambda n: gt.Scenario({"model": "mean", "optima": [0] * 100}), {"n": range(10_001)}, "Points × clients"),
    ],
)
def test_an_unfit_function_is_refused_before_any_file_is_made(function, vary, message, tmp_path):
    with pytest.raises(gt.InputError, match=message):
        gt.sweep(function, vary, out=tmp_path / "rows.csv")
    assert not list(tmp_path.iterdir())


def test_settings_that_only_look_alike_are_not_shared_between_points():
    frame = pd.DataFrame({"owner": list("aabb"), "level": [1, 2, 4, 1], "target": [0, 3, 1, 5]})

    def game(kind, share):
        def shrunk(messages):
            return messages.mean(-2) * shrunk.share

        shrunk.share = share
        clients = gt.Clients(model="ridge", data=frame.astype({"level": kind}), client_column="owner")
        protocol = gt.Protocol(rounds=1, step_size=0.2, aggregator=shrunk)
        return gt.Scenario(clients, protocol, simulation={"replicates": 2})

    rows = gt.sweep(game, {"kind": ["int64", "category"], "share": [0.5, 1]}, client=0).rows
    alone = [gt.evaluate(game(row["kind"], row["share"])).utilities[0] for row in rows]
    assert [row["truthful_utility"] for row in rows] == pytest.approx(alone)
    assert len(set(alone)) == 4


def test_functions_that_differ_only_in_an_attribute_are_points_of_their_own():
    def aggregator(share):
        def shrunk(messages):
            return messages.mean(-2) * shrunk.share

        shrunk.share = share
        return shrunk

    scenario = gt.Scenario({"optima": [1, -1, 3]}, {"rounds": 1, "step_size": 0.2})
    rows = gt.sweep(scenario, {"protocol.aggregator": [aggregator(0.5), aggregator(1), aggregator(1)]}, client=0).rows
    assert [row["truthful_utility"] for row in rows] == pytest.approx([-(0.9**2) / 2, -(0.8**2) / 2])
