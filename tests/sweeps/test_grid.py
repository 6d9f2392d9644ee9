"""The rows of a sweep against closed forms and single checks, and what is refused up front."""

import itertools

import numpy as np
import pandas as pd
import pytest

import gametools as gt
from gametools.cli.sweep import parse_vary
from tests.sweeps.support import RULE, own_scenario, table


@pytest.fixture(scope="module")
def proposition_3():
    return gt.load("proposition-3")


def test_rows_follow_proposition_3(proposition_3):
    result = gt.sweep(proposition_3, {"payment.constant": np.array([0, 0.19]), "epsilon": [0.01, 4]})
    frame = result.to_frame()
    expected = list(itertools.product([0, 0.19], [0.01, 4], range(3)))
    assert list(frame[["payment.constant", "epsilon", "client"]].itertuples(index=False)) == expected
    assert frame.columns.is_unique
    first = frame[frame.client == 0]
    assert list(first.gain) == pytest.approx([289 / 90, 289 / 90, 0, 0])
    assert list(first.verdict) == ["violated", "certified", "certified", "certified"]


def test_each_client_has_its_own_verdict_beside_the_points():
    frame = gt.sweep(gt.load("game-a"), {"payment.constant": [0.001], "epsilon": [0.5]}).to_frame()
    assert set(frame.verdict) == {"violated"}
    assert list(frame.client_verdict == "violated") == list(frame.gain > 0.5)
    assert "certified" in set(frame.client_verdict)


def test_simulated_rows_are_those_of_single_checks(proposition_3):
    scenario = proposition_3.replace({"simulation.replicates": 16})
    result = gt.sweep(scenario, {"simulation.seed": range(2)}, engine="simulation", client=0)
    for seed, row in enumerate(result.rows):
        alone = gt.best_response(scenario.replace({"simulation.seed": seed}), 0, engine="simulation")
        assert (row["gain"], row["gain_low"], row["gain_high"]) == (alone.gain, *alone.gain_interval)
    assert len({row["gain"] for row in result.rows}) == 2


def test_varied_tables_and_plugins_are_read_beside_the_scenario(tmp_path):
    scenario = own_scenario(tmp_path)
    (tmp_path / "other.csv").write_text(table(("a", "b", "c"), shift=3))
    (tmp_path / "other.py").write_text(RULE.replace("**2", "**4"))
    vary = {"clients.data": ["other.csv", "missing.csv"], "payment": [{"rule": "other.py:rule", "constant": 1}]}
    with pytest.raises(gt.InputError, match="allow-plugins"):
        gt.sweep(scenario, vary)
    *rows, missing = gt.sweep(scenario, vary, allow_plugins=True).rows
    changed = gt.load(scenario, overrides={key: values[0] for key, values in vary.items()}, allow_plugins=True)
    assert [(row["name"], row["gain"]) for row in rows] == [(c.name, c.gain) for c in gt.check(changed).clients]
    assert "missing.csv" in missing["error"]


def test_failing_points_are_recorded_and_the_rest_go_on(tmp_path):
    def broken(messages):
        raise ZeroDivisionError("my\nfault")

    result = gt.sweep(own_scenario(tmp_path), {"payment.rule": ["nothing", broken, "none"]})
    assert (result.failed, result.exit_code) == (2, 0)
    assert [row["verdict"] == "error" for row in result.rows] == [True, True, False, False]
    assert "'nothing'" in result.rows[0]["error"]
    assert "my\\nfault" in result.rows[1]["error"]


def test_a_points_warning_is_in_its_rows():
    result = gt.sweep(gt.load("game-a"), {"protocol.rounds": [5], "protocol.step_size": [0.1, 2.5]}, client=0)
    calm, unstable = (row["warning"] for row in result.rows)
    assert calm is None
    assert "unstable" in unstable
    assert "unstable" in repr(result)


def test_a_repeated_value_counts_once(proposition_3):
    assert gt.sweep(proposition_3, {"epsilon": [1, 1.0, np.float64(1), 2]}).points == 2


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ({"payment.constnat": [1]}, {}, "Did you mean 'constant'"),
        ({"protocol.lr": [1]}, {}, "Did you mean protocol.step_size"),
        ({"paymnt.constant": [1]}, {}, "Did you mean 'payment'"),
        ({"seed": [1]}, {}, "Did you mean simulation.seed"),
        ({"clients.l2": [1]}, {}, "does not apply"),
        ({"protocol.rounds": [1]}, {}, "does not apply"),
        ({}, {}, "needs keys"),
        ({"epsilon": []}, {}, "no values"),
        ({"epsilon": 1}, {}, "must be a list"),
        ({"payment.rule": "none"}, {}, "must be a list"),
        ({"clients.optima": pd.DataFrame({"a": [1]})}, {}, "must be a list"),
        ({"simulation.seed": range(10**30)}, {}, "past the limit"),
        ({"simulation.seed": itertools.count()}, {}, "past the limit"),
        ({"simulation.seed": range(1000), "epsilon": range(101)}, {}, "101,000, past the limit"),
        ({"simulation.seed": range(1001), "clients.optima": [[0] * 1000]}, {}, "Points × clients"),
        ({"epsilon": [1]}, {"workers": 0}, "at least 1"),
        ({"epsilon": [1]}, {"workers": 10**6}, "past the limit"),
        ({"epsilon": [1]}, {"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "exclude each other"),
        ({"epsilon": [1]}, {"engine": "exakt"}, "Did you mean 'exact'"),
        ({"epsilon": [1]}, {"client": 9}, "client"),
    ],
)
def test_bad_input_is_refused_before_any_file_is_made(proposition_3, tmp_path, vary, options, message):
    with pytest.raises(gt.InputError, match=message):
        gt.sweep(proposition_3, vary, out=tmp_path / "rows.csv", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[0, 1e-3]", [0, 0.001]),
        ("0,-1", [0, -1]),
        ("3", [3]),
        ("[mean, trimmed-mean]", ["mean", "trimmed-mean"]),
        ('[a>=1, [0, 2], "x,]"]', ["a>=1", [0, 2], "x,]"]),
        ("[1, 2], [3, 4]", [[1, 2], [3, 4]]),
        ("[{low = 0, high = 1}]", [{"low": 0, "high": 1}]),
    ],
)
def test_values_on_the_command_line(text, values):
    assert parse_vary([f"key={text}"]) == {"key": values}


@pytest.mark.parametrize("texts", [["key"], ["key=[]"], ["key=[1,"], ["key=1,,2"], ["=1"], ["a=1", "a=2"]])
def test_unreadable_values_are_refused(texts):
    with pytest.raises(gt.InputError, match="--vary"):
        parse_vary(texts)


def test_the_command_exits_with_0_unless_every_point_fails(cli):
    outcome = cli("sweep", "proposition-3", "--vary", "payment.constant=[-1, 0]", "--client", 0, "--json")
    assert outcome.code == 0
    assert [row["verdict"] for row in outcome.json["rows"]] == ["error", "violated"]
    outcome = cli("sweep", "proposition-3", "--vary", "payment.constant=[-1, -2]")
    assert outcome.code == 2
    assert "must be at least 0" in outcome.out


def test_lists_of_files_and_the_keys_that_read_them_can_vary(tmp_path):
    for name, rows in {"a": "1,1\n2,3\n3,\n", "b": "1,5\n3,2\n", "c": "2,2\n4,1\n"}.items():
        (tmp_path / f"{name}.csv").write_text(f"x,y\n{rows}")
    a, b, c = (str(tmp_path / f"{name}.csv") for name in "abc")
    scenario = gt.Scenario(gt.Clients(model="ridge", data=[b, c], target="y"), {"rounds": 1, "step_size": 0.1})
    rows = gt.sweep(scenario, {"clients.data": [[a, b]], "clients.missing": ["refuse", "drop"]}).rows
    alone = gt.check(gt.load(scenario, overrides={"clients.data": [a, b], "clients.missing": "drop"}))
    assert [row["gain"] for row in rows] == [None, *(client.gain for client in alone.clients)]


def test_a_sweep_says_what_it_read(tmp_path):
    scenario = own_scenario(tmp_path)
    data = gt.sweep(scenario.replace({"clients.intercept": False}), {"epsilon": [1]}).to_dict()["data"]
    assert data == {"rows": 8, "dropped": 0, "features": ["x"], "labels": {}, "encoding": "utf-8"}
    (tmp_path / "longer.csv").write_text(table(rows=11))
    result = gt.sweep(scenario, {"clients.data": ["table.csv", "longer.csv"]}, client=0)
    assert (result.data, [row["rows_read"] for row in result.rows]) == (None, [8, 11])
    assert "read 8 to 11 rows" in repr(result)


def test_a_sweep_of_one_client_says_so_everywhere(cli):
    command = "sweep", "diabetes", "--client", 2, "--vary", "payment.constant=[0.0065]"
    headline = cli(*command).out.splitlines()[0]
    assert "Only client 2 was checked" in headline
    assert "that client cannot gain more than ε by any per-round scaling with a ≥ 1" in headline
    plain = cli(*command, "--json").json
    assert (plain["only_client"], plain["rows"][0]["only_client"], plain["rows"][0]["verdict"]) == (2, 2, "certified")
    result = gt.sweep(gt.load("x1"), {"epsilon": [1]}, client=1)
    assert list(result.to_frame().only_client) == [1]
    assert "only client" in result.to_latex(columns=["verdict"])
    assert "only client" in result.to_latex(pivot="epsilon")
    assert "Only client 1" in gt.plots.plot(result).get_legend().get_title().get_text()


def test_a_certified_summary_names_each_points_lies(proposition_3):
    result = gt.sweep(proposition_3, {"deviation.messages": ["scaled", "any"], "epsilon": [10]})
    assert result.only_client is None
    assert "no client can gain more than ε by that point's lies" in result.report().headline
    assert "scaling with a ≥ 1; or any message" in result.report().headline


def test_a_pivot_puts_one_keys_values_across(proposition_3):
    result = gt.sweep(proposition_3, {"payment.constant": [0, 0.19], "epsilon": [0.01, 4]})
    gains = result.table(pivot="payment.constant")
    assert gains.columns == ("epsilon", "payment.constant = 0", "0.19")
    assert np.array(gains.rows) == pytest.approx(np.array([[0.01, 289 / 90, 0], [4, 289 / 90, 0]]))
    latex = result.to_latex(columns=["verdict"], pivot="epsilon")
    assert "0 & violated & certified" in latex
    assert result.table(["verdict", "gain"], "epsilon").columns[-2:] == ("4: verdict", "4: gain")
    assert result.table(["gain", "epsilon"]).columns == ("gain", "epsilon")
    for options in {"pivot": "epsilom"}, {"columns": ["epsilom"]}:
        with pytest.raises(gt.InputError, match="Did you mean 'epsilon'"):
            result.to_latex(**options)
