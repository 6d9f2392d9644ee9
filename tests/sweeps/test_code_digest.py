"""A saved point is reused only if all the code behind it is known to be the same."""

import sys
import threading

import pandas as pd
import pytest

import gametools as gt
from tests.sweeps.support import RULE, own_scenario, records

VARY = {"epsilon": [1]}
HELPER = "import deeper\nPOWER = 2\n\ndef power():\n    return POWER * deeper.FACTOR\n\ndef unused():\n    open('x')\n"
USES = {
    "a module": ("import helper", "helper.power()"),
    "a function": ("from helper import power", "power()"),
    "a number": ("from helper import power\nPOWER = power()", "POWER"),
    "an import when called": ("def power():\n    import helper\n    return helper.power()", "power()"),
    "a name as text": ("import helper", "getattr(helper, 'power')()"),
}


@pytest.fixture
def start_afresh(tmp_path, monkeypatch):
    """Write the helper modules, and forget them as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(factor=1):
        (tmp_path / "helper.py").write_text(HELPER)
        (tmp_path / "deeper.py").write_text(f"FACTOR = {factor}\n")
        for name in "helper", "deeper":
            sys.modules.pop(name, None)

    yield write
    write()


def plug_in(folder, preamble, power):
    return own_scenario(folder, rule=preamble + RULE.replace("**2", f"**({power})"))


def assert_computed_again(scenario, out, before):
    result = gt.sweep(scenario, VARY, out=out)
    assert (result.resumed, result.outdated) == (0, 1)
    assert result.rows == gt.sweep(scenario, VARY).rows != before.rows
    assert [float(row["gain"]) for row in records(out)] == [row["gain"] for row in result.rows]


@pytest.mark.parametrize("use", USES)
def test_an_edit_in_a_module_that_a_plug_in_reaches_is_noticed(tmp_path, start_afresh, use):
    out = tmp_path / "rows.csv"
    for resumed in 0, 1:
        start_afresh()
        before = gt.sweep(plug_in(tmp_path, *USES[use]), VARY, out=out)
        assert before.resumed == resumed
    start_afresh(factor=2)
    assert_computed_again(plug_in(tmp_path, *USES[use]), out, before)


def test_a_change_in_memory_or_on_disk_alone_is_noticed(tmp_path, start_afresh):
    start_afresh()
    out, scenario = tmp_path / "rows.csv", plug_in(tmp_path, *USES["a module"])
    before = gt.sweep(scenario, VARY, out=out)
    sys.modules["helper"].POWER = 4
    assert_computed_again(scenario, out, before)
    (tmp_path / "deeper.py").write_text("FACTOR = 2\n")  # workers would import this
    assert gt.sweep(scenario, VARY, out=out).outdated == 1


@pytest.mark.parametrize("when", ["loaded", "called"])
def test_a_file_that_a_plug_in_reads_is_noticed(tmp_path, when):
    out, setting = tmp_path / "rows.csv", tmp_path / "power.txt"
    reading = f"int(pathlib.Path({str(setting)!r}).read_text())"
    source = ("import pathlib", reading) if when == "called" else (f"import pathlib\nPOWER = {reading}", "POWER")
    setting.write_text("2")
    before = gt.sweep(plug_in(tmp_path, *source), VARY, out=out)
    setting.write_text("4")
    assert_computed_again(plug_in(tmp_path, *source), out, before)


def test_a_changed_attribute_of_a_function_is_noticed(tmp_path):
    def rule(messages):
        squares = (messages**rule.power).sum(-1)
        return squares - squares.mean(-1, keepdims=True)

    rule.power, out = 2, tmp_path / "rows.csv"
    scenario = own_scenario(tmp_path).replace({"payment.rule": rule})
    gt.sweep(scenario, VARY, out=out)
    rule.power = 4
    with pytest.raises(gt.InputError, match="another sweep"):
        gt.sweep(scenario, VARY, out=out)


def test_a_column_that_only_turns_categorical_is_noticed(tmp_path):
    frame = pd.DataFrame({"owner": list("aabb"), "level": [1, 2, 4, 1], "target": [0, 3, 1, 5]})

    def game(kind):
        clients = gt.Clients(model="ridge", data=frame.astype({"level": kind}), client_column="owner", l2=0.1)
        return gt.Scenario(clients, {"rounds": 1, "step_size": 0.2})

    before = gt.sweep(game("int64"), VARY, out=tmp_path / "rows.csv")
    assert_computed_again(game("category"), tmp_path / "rows.csv", before)


def test_another_gametools_computes_again_and_keeps_the_old_rows_until_then(tmp_path, monkeypatch):
    out, scenario = tmp_path / "rows.csv", gt.load("x1")
    gt.sweep(scenario, VARY, out=out)
    before, seen = out.read_bytes(), []
    monkeypatch.setattr("gametools.sweeps.code_digest._package_digest", lambda _: "another version")
    with gt.on_progress(lambda *_: seen.append(out.read_bytes())):
        result = gt.sweep(scenario, VARY, out=out)
    assert (result.outdated, seen[0]) == (1, before)
    assert "computed again" in repr(result)
    out.write_bytes(seen[1])  # as a kill would leave it, with both the old rows and the new
    assert gt.sweep(scenario, VARY, out=out).rows == result.rows


def test_an_object_whose_state_cannot_be_read_is_never_taken_as_unchanged(tmp_path):
    lock = threading.Lock()
    scenario = own_scenario(tmp_path).replace({"protocol.aggregator": lambda messages: lock and messages.mean(-2)})
    assert [gt.sweep(scenario, VARY, out=tmp_path / "rows.csv").outdated for _ in range(2)] == [0, 1]
