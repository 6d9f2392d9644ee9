"""Scenario files and objects that are valid."""

import dataclasses
import json
import pickle
import tomllib

import numpy as np
import pandas as pd
import pytest

import gametools as gt
from gametools.base.disk import read_text
from gametools.files.examples import find_scenario

GAME_A = find_scenario("game-a").read_text("utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_files_saved_on_windows_load(tmp_path, encoding):
    path = tmp_path / "game.toml"
    path.write_bytes(("# café\n" + GAME_A).replace("\n", "\r\n").encode(encoding))
    assert gt.load(path).to_dict() == gt.load("game-a").to_dict()


def test_a_table_is_found_beside_its_scenario(tmp_path):
    gt.examples("diabetes", out=tmp_path / "data")
    text = (tmp_path / "data/diabetes.toml").read_text("utf-8").replace('"diabetes.csv"', r"'data\diabetes.csv'")
    (tmp_path / "study.toml").write_text(text, "utf-8")
    assert gt.load(tmp_path / "study.toml").game.population.names[0] == "under 35"


def test_objects_build_the_same_game_as_the_file():
    built = gt.Scenario(
        gt.Clients(optima=np.array([-2, -1, 0.5, 1, 2]), noise_std=np.float32(0.5)),
        gt.Protocol(rounds=np.int64(50), step_size=0.1, start=3),
        gt.Payment(constant=0.0095),
        gt.Deviation(scalings="a ≥ 1"),
    )
    assert built.to_dict() == gt.load("game-a").to_dict()
    assert gt.check(pickle.loads(pickle.dumps(built))) == gt.check(built)


def test_a_frame_a_path_and_arrays_give_the_same_clients():
    path = find_scenario("diabetes").with_suffix(".csv")
    frame, names = pd.read_csv(path), {"target": "progression", "client_column": "age_band"}
    arrays = {"data": frame.drop(columns=list(names.values())).to_numpy()} | {
        key: frame[name] for key, name in names.items()
    }
    losses = [
        gt.evaluate(gt.Scenario(gt.Clients(model="ridge", **keys), gt.Protocol(rounds=5, step_size=0.1))).losses
        for keys in ({"data": path, **names}, {"data": frame, **names}, arrays)
    ]
    assert losses[1:] == [pytest.approx(losses[0], rel=1e-12)] * 2


@pytest.mark.parametrize("name", ["proposition-3", "x1", "game-b"])
def test_the_resolved_scenario_loads_again(name):
    result = gt.check(gt.load(name), 0)
    assert gt.check(gt.load(json.loads(result.to_json())["scenario"]), 0) == result


def test_curvature_may_mix_numbers_diagonals_and_matrices():
    clients = gt.Clients(optima=np.eye(3, 2), curvature=[2, [1, 3], [[2, 1], [1, 2]]])
    scenario = gt.Scenario(clients, gt.Protocol(rounds=1, step_size=0.1))
    expected = [[[2, 0], [0, 2]], [[1, 0], [0, 3]], [[2, 1], [1, 2]]]
    assert scenario.game.population.quadratics.curvature.tolist() == expected


def test_scenarios_and_results_are_frozen_and_keep_no_alias():
    optima = np.array([1.0, -1.0])
    scenario = gt.Scenario({"model": "mean", "optima": optima})
    optima[0] = 9
    assert scenario.clients.optima[0] == 1
    for target, name in (scenario, "epsilon"), (gt.check(scenario), "verdict"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(target, name, 0)


@pytest.mark.parametrize(("rounds", "first"), [(10, 0.1279), (100, 9.794e8), (1000, 3.111e140)])
def test_theorem_6s_constants_under_theorem_9s_steps(rounds, first):
    protocol, payment = gt.Protocol(rounds=rounds, step_size="theorem9"), {"epsilon": 0.1, "lipschitz": 1}
    scenario = gt.Scenario(gt.Clients(optima=list(range(10))), protocol, {"constant": "theorem6", **payment})
    assert scenario.game.step_sizes[:2] == pytest.approx([4 / 5, 4 / 6])
    assert scenario.game.constants[0] == pytest.approx(first, rel=5e-4)
    contraction = scenario.replace({"payment.constant": "contraction"}).game.constants
    assert contraction.max() == pytest.approx(4 / (4 + rounds))


@pytest.mark.parametrize(("name", "first"), [("game-a", 1.9e5), ("game-b", 1.2e7)])
def test_the_lipschitz_constant_is_computed_and_shown(name, first):
    scenario = gt.load(name, overrides={"payment.constant": "theorem6", "payment.epsilon": 0.1})
    assert scenario.game.constants[0] == pytest.approx(first, rel=0.03)
    assert scenario.to_dict()["payment"]["lipschitz"] == scenario.lipschitz


@pytest.mark.parametrize("domain", [{"low": -4, "high": [3, 4, 5, 4, 3]}, {"radius": 7}])
def test_the_lipschitz_constant_covers_the_domain(domain):
    scenario = gt.load(
        "game-b", overrides={"payment.constant": "contraction", "payment.epsilon": 1, "protocol.domain": domain}
    )
    points = np.random.default_rng(0).normal(size=(5000, 5))
    points = (
        7 * points / np.linalg.norm(points, axis=1, keepdims=True)
        if "radius" in domain
        else np.where(points > 0, domain["high"], -4)
    )
    gradients = np.matvec(np.array(scenario.clients.curvature), points[:, None] - scenario.clients.optima)
    largest = np.linalg.norm(gradients, axis=-1).max()
    assert largest * (1 - 1e-12) <= scenario.lipschitz <= largest * (1.15 if "radius" in domain else 1 + 1e-12)


@pytest.mark.parametrize("example", gt.examples().examples, ids=lambda example: example.name)
def test_every_bundled_scenario_says_what_it_shows_and_can_be_copied(example, tmp_path):
    gt.examples(example.name, out=tmp_path)
    copy = tmp_path / f"{example.name}.toml"
    assert copy.read_text("utf-8").startswith(f"# {example.summary}")
    assert gt.load(copy).to_dict()["clients"]["model"] == tomllib.loads(copy.read_text("utf-8"))["clients"]["model"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("word", ["Zürich", "é", "€5", "Ærø", "×÷§", "m²", "naïve – “x”", "coding: koi8-r ½"])
def test_short_unicode_text_is_never_garbled(tmp_path, word, encoding):
    for text in f"c,x,y\n{word},1,2\nB,2,3\n", f"# {word}\nepsilon = 0.1\n", "c;x\n" + f"{word};1,5\n" * 300:
        (tmp_path / "short").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "short", "the file", 10**6) == text


@pytest.mark.parametrize("text", ["Zürich", "µg"])
def test_western_text_that_would_pass_for_utf_16(tmp_path, text):
    (tmp_path / "short").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "short", "the file", 100) == text
