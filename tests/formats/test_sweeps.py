"""Sweeps that gametools 0.1 began. Never rebuild the files in ``sweeps/``.

Those of `WITHOUT_CHECKSUMS` are from before rows had checksums, and the others from commit 89d98c1.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import gametools as gt
from tests.sweeps.support import own_scenario, records

FOLDER = Path(__file__).parent / "sweeps"
CONSTANTS = {"payment.constant": [0, 0.1]}
SCALINGS = {"scalings": "|a|>=1"}


def game(deviation, constant=0, **protocol):
    clients = {"optima": [-2, 0.5, 2], "noise_std": 0.5}
    return gt.Scenario(clients, {"rounds": 2, "step_size": 0.3, **protocol}, {"constant": constant}, deviation)


def with_a_function(folder):
    def middle(messages):
        return messages.mean(-2)

    return own_scenario(folder).replace({"protocol.aggregator": middle})


def with_an_import(folder):
    return own_scenario(folder, rule="from operator import mul\n\ndef rule(m):\n    return 0 * mul(m, m).sum(-1)\n")


def with_postcodes(folder, **keys):
    (folder / "rows.txt").write_text("site,x,postcode,y\na,1,02139,3\na,2,02140,1\nb,4,10027,0\nb,3,02139,5\n")
    clients = gt.Clients(model="ridge", data=folder / "rows.txt", target="y", client_column="site", l2=0.1, **keys)
    return gt.Scenario(clients, {"rounds": 1, "step_size": 0.1}, deviation=SCALINGS), {"epsilon": [1]}


WITHOUT_CHECKSUMS = {
    "bundled-table": lambda _: (gt.load("diabetes"), {"payment.constant": [0.01]}),
    "own-table": lambda folder: (own_scenario(folder), {"clients.data": ["table.csv"], "epsilon": [1]}),
    "sampled": lambda folder: (own_scenario(folder), {"clients.batch_size": [1]}),
    "resolved": lambda _: (gt.load(gt.load("game-a").to_dict()), {"protocol.rounds": [3]}),
    "unbounded": lambda _: (gt.load("proposition-3"), {"clients.reward_weights": [[[0, -1, 0], [0, 1, 0], [0, 0, 1]]]}),
}
UNCHANGED = WITHOUT_CHECKSUMS | {
    "x1": lambda _: (gt.load("x1"), {"epsilon": [0.1, 1]}),
    "coalitions": lambda _: (game({"messages": "any", "coalition": 2}), CONSTANTS),
    "defaults-given": lambda _: (gt.load(game(SCALINGS).to_dict()), CONSTANTS),
    "function": lambda _: (lambda C: game({"scalings": "a>=1", "coalition": 1}, C, momentum=0), {"C": [0, 0.1]}),
}
MAY_HAVE_CHANGED = {
    "import": lambda folder: (with_an_import(folder), {"epsilon": [1]}),
    "python-function": lambda folder: (with_a_function(folder), {"epsilon": [1]}),
    "momentum": lambda _: (game(SCALINGS, message="delta", momentum=0.5, step_size=[0.3, 0.1]), {"epsilon": [1]}),
}
WITHOUT_LIES = {
    "no-lies": lambda deviation: (game(deviation), CONSTANTS),
    "no-lies-function": lambda deviation: (lambda C: game(deviation, C), {"C": [0, 0.1]}),
}


def results(rows, columns):
    return [{key: row[key] for key in columns if key not in ("checksum", "point", "fingerprint")} for row in rows]


def assert_resumes_whole(name, sweep, folder, **options):
    out = shutil.copy(FOLDER / f"{name}.csv", folder)
    before = records(out)
    for _ in "as it was saved", "as it was migrated":
        result = gt.sweep(*sweep, out=out, **options)
        assert result.resumed == result.points
        assert results(records(out), before[0]) == results(before, before[0])
    assert all(row["lies_checked"].startswith("any ") for row in result.rows)
    return result


@pytest.mark.parametrize("name", UNCHANGED)
def test_a_released_sweep_resumes_with_its_values(name, tmp_path):
    assert_resumes_whole(name, UNCHANGED[name](tmp_path), tmp_path)


def test_a_released_sweep_of_one_client_now_says_so(tmp_path):
    result = assert_resumes_whole("one-client", (game(SCALINGS), CONSTANTS), tmp_path, client=2)
    assert {row["only_client"] for row in result.rows} == {2}


def test_a_released_sweep_resumes_after_an_upgrade_step(tmp_path):
    scenario, vary = MAY_HAVE_CHANGED["momentum"](tmp_path)
    assert_resumes_whole("momentum", (scenario.replace({"protocol.momentum_on": "gradients"}), vary), tmp_path)
    assert_resumes_whole("postcodes", with_postcodes(tmp_path, features=["x", "postcode"]), tmp_path)
    out = shutil.copy(FOLDER / "postcodes.csv", tmp_path)
    with pytest.raises(gt.InputError, match="another sweep"):
        gt.sweep(*with_postcodes(tmp_path, features=["postcode"]), out=out)


def test_points_outside_the_grid_are_kept_until_a_grid_has_them(tmp_path):
    out = shutil.copy(FOLDER / "no-lies.csv", tmp_path)
    assert gt.sweep(game(SCALINGS), {"payment.constant": [0]}, out=out).other_points == 1
    assert gt.sweep(game(SCALINGS), CONSTANTS, out=out).resumed == 2


@pytest.mark.parametrize("name", MAY_HAVE_CHANGED)
def test_rows_that_may_be_stale_are_computed_again(name, tmp_path):
    if name == "python-function" and sys.version_info[:2] != (3, 11):
        pytest.skip("a function's digest is that of its bytecode")
    out, sweep = shutil.copy(FOLDER / f"{name}.csv", tmp_path), MAY_HAVE_CHANGED[name](tmp_path)
    result = gt.sweep(*sweep, out=out)
    assert (result.resumed, result.outdated, result.rows) == (0, 1, gt.sweep(*sweep).rows)


@pytest.mark.parametrize("name", WITHOUT_LIES)
def test_rows_about_the_old_default_lies_resume_only_once_the_scenario_states_them(name, tmp_path):
    out = Path(shutil.copy(FOLDER / f"{name}.csv", tmp_path))
    with pytest.raises(gt.InputError, match=r'write scalings = "\|a\|>=1"'):
        gt.sweep(*WITHOUT_LIES[name](None), out=out)
    assert out.read_bytes() == (FOLDER / out.name).read_bytes()
    assert_resumes_whole(name, WITHOUT_LIES[name](SCALINGS), tmp_path)


def test_todays_rows_about_any_message_are_not_taken_for_released_ones(tmp_path):
    gt.sweep(game(None), CONSTANTS, out=tmp_path / "rows.csv")
    with pytest.raises(gt.InputError, match="another sweep"):
        gt.sweep(game(SCALINGS), CONSTANTS, out=tmp_path / "rows.csv")


@pytest.mark.parametrize(("only", "form"), [(None, "%.15g"), (None, "%.2f"), ("gain", "%.6f")])
def test_rounded_values_without_checksums_are_computed_again(only, form, tmp_path):
    out, sweep = tmp_path / "rows.csv", WITHOUT_CHECKSUMS["bundled-table"](tmp_path)
    frame = pd.DataFrame(records(FOLDER / "bundled-table.csv"))
    for name in [only] if only else frame:
        frame[name] = [form % float(cell) if "." in cell else cell for cell in frame[name]]
    frame.to_csv(out, index=False)
    with pytest.warns(gt.GametoolsWarning, match="spreadsheet may have rounded"):
        result = gt.sweep(*sweep, out=out)
    assert (result.resumed, result.rows) == (0, gt.sweep(*sweep).rows)
