"""Files of every released format must still open, whole. Never edit or rebuild the files in these folders."""

import json
import shutil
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
