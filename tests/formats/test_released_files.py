"""Files of every released format must still open, whole. Never edit or rebuild the files in these folders."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import gametools as gt

FOLDERS = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdigit())
each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"format {folder.name}")


def saved(folder, name):
    return json.loads((folder / f"{name}.json").read_text("utf-8"))


@each_format
def test_a_scenario_and_its_resolved_copy_give_the_saved_result(folder):
    before = saved(folder, "check")
    for scenario in gt.load(folder / "scenario.toml"), gt.load(before["scenario"]):
        now = gt.check(scenario).to_dict()
        assert (now["verdict"], set(before) - set(now)) == (before["verdict"], set())
        assert [each["gain"] for each in now["clients"]] == pytest.approx([each["gain"] for each in before["clients"]])


@each_format
def test_saved_witnesses_replay(folder):
    scenario = gt.load(folder / "scenario.toml")
    for name in "check", "adaptive":
        for client in saved(folder, name)["clients"]:
            replay = gt.evaluate(scenario, client["client"], witness=folder / f"{name}.json")
            assert replay.gain == pytest.approx(client["gain"])
    played = gt.evaluate(scenario, witness=folder / "equilibrium.json")
    assert played.utilities == pytest.approx(saved(folder, "equilibrium")["utilities"])
    binding = gt.evaluate(scenario, witness=folder / "calibrate.json")
    assert binding.reward_gain == pytest.approx(saved(folder, "calibrate")["binds_low"]["reward_gain"])


@each_format
def test_a_saved_sweep_resumes(folder, tmp_path):
    out = shutil.copy(folder / "sweep.csv", tmp_path)
    result = gt.sweep(gt.load(folder / "scenario.toml"), {"payment.constant": [0.01, 1, 2]}, out=out)
    assert (result.points, result.resumed, result.failed) == (3, 2, 0)


MORE = Path(__file__).parent / "released"
"""Scenarios with the keys that the first lacks, each beside the release's ``check --client 0 --json``."""


def test_the_saved_scenarios_use_every_released_key():
    signatures = saved(MORE.parent, "released_interface")["signatures"]
    scenarios = [tomllib.loads(path.read_text("utf-8")) for path in MORE.parent.glob("*/*.toml")]
    for table in "clients", "protocol", "payment", "deviation", "simulation":
        used = {key for scenario in scenarios for key in scenario.get(table, ())}
        assert {key for key, *_ in signatures[f"gt.{table.title()}"]} - used == set()


@pytest.mark.parametrize("name", ["mean", "ridge", "logistic", "softmax", "bare", "score"])
def test_a_scenario_is_the_same_game_and_its_witness_replays(name):
    before, scenario = saved(MORE, name), gt.load(MORE / f"{name}.toml", allow_plugins=True)
    now = json.loads(json.dumps(scenario.to_dict()))
    for table, keys in before["scenario"].items():
        assert keys.items() <= now[table].items() if isinstance(keys, dict) else keys == now[table]
    assert scenario.game.step_sizes == pytest.approx(before["step_sizes"])
    assert scenario.game.constants == pytest.approx(before["constants"])
    (client,) = before["clients"]
    low, high = client["gain_interval"] or (client["gain"], client["gain"])
    gain = gt.evaluate(scenario, 0, witness=MORE / f"{name}.json").gain
    assert low < gain < high or gain == pytest.approx(client["gain"])


def test_a_saved_evaluation_replays():
    replay = gt.evaluate(gt.load(MORE / "ridge.toml"), witness=MORE / "evaluate.json")
    assert replay.utilities == pytest.approx(saved(MORE, "evaluate")["utilities"])


def test_an_exported_game_has_the_saved_equilibria():
    now, before = gt.nash(MORE / "grid.nfg").to_dict(), saved(MORE, "nash")
    for found, then in zip(now["equilibria"], before["equilibria"], strict=True):
        assert then.items() <= found.items()
