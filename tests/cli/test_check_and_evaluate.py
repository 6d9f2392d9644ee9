"""What the commands print, and the codes they exit with."""

import dataclasses
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

import gametools as gt
from gametools.base.progress import on_progress
from gametools.base.writing import write_atomically
from gametools.files.overrides import parse_value

WEAK = "--set", "payment.constant=0.001"
HOSTILE_NAME = "[bold]=1+1 & $x_\\ <b>\x1b[2J"


def test_check_leads_with_who_gains_how_much_and_how(cli):
    outcome = cli("check", "x1")
    assert outcome.code == 1
    assert outcome.out.startswith("violated: client 0 gains 0.375 by scaling its update by -1,")
    assert all(word in outcome.out for word in ("reward gain", "payment change", "distortion", "L = 7"))


def test_the_json_has_the_promised_keys_and_matches_the_attributes(cli):
    outcome = cli("check", "game-a", "--json", *WEAK)
    document, result = outcome.json, gt.check(gt.load("game-a", overrides={"payment.constant": 0.001}))
    assert document == result.to_dict()
    assert {"format", "verdict", "engine", "epsilon", "tolerance", "scenario", "clients"} <= set(document)
    assert all(hasattr(result, key) for key in document)
    promised = "client truthful_utility witness gain gain_interval upper_bound unbounded reward_gain payment_change"
    first = document["clients"][0]
    assert {*promised.split(), "max_distortion"} <= set(first)
    assert first["gain"] == first["reward_gain"] - first["payment_change"]
    assert (first["gain_interval"], len(first["witness"]["scalings"])) == (None, 50)


@pytest.mark.parametrize(
    ("arguments", "verdict", "code"),
    [
        ((), "certified", 0),
        (WEAK, "violated", 1),
        ((*WEAK, "--client", "2"), "certified", 0),
        (("--engine", "simulation", "--client", "2"), "no-violation-found", 3),
        ((*WEAK, "--engine", "simulation", "--client", "0", "--set", "epsilon=0.8196"), "inconclusive", 4),
    ],
)
def test_each_verdict_has_its_exit_code(cli, arguments, verdict, code):
    outcome = cli("check", "game-a", *arguments)
    assert (outcome.out.partition(":")[0], outcome.code) == (verdict, code)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("schedule", ["per-round", "adaptive"])
def test_a_saved_witness_replays(cli, tmp_path, schedule, encoding):
    keys = *WEAK, "--set", f"deviation.schedule={schedule}", "--json"
    checked, path = cli("check", "game-a", *keys), tmp_path / "result.json"
    path.write_text(checked.out, encoding)
    gains = [each["gain"] for each in checked.json["clients"]]
    assert cli("evaluate", "game-a", "--witness", path, *keys).json["gain"] == pytest.approx(max(gains))
    assert cli("evaluate", "game-a", "--witness", path, "--client", 3, *keys).json["gain"] == pytest.approx(gains[3])


def test_a_witness_saved_alone_replays_for_the_client_that_is_named(cli, tmp_path):
    (tmp_path / "witness.json").write_text(json.dumps(cli("check", "x1", "--json").json["clients"][0]["witness"]))
    replay = "evaluate", "x1", "--witness", tmp_path / "witness.json", "--json"
    assert cli(*replay, "--client", 0).json["gain"] == 0.375
    assert "whose it is" in cli(*replay).err


@pytest.mark.parametrize(
    "document",
    [
        "[1",
        "[]",
        "{}",
        '{"format": 9}',
        '{"clients": []}',
        '{"scalings": "x"}',
        '{"clients": [{"client": 0, "witness": {"kind": "constant", "scalings": [null]}}]}',
    ],
)
def test_a_damaged_result_file_is_refused(cli, tmp_path, document):
    (tmp_path / "result.json").write_text(document)
    outcome = cli("evaluate", "x2", "--witness", tmp_path / "result.json")
    assert (outcome.code, "result.json" in outcome.err) == (2, True)


def test_one_scaling_serves_all_rounds_and_an_illegal_one_is_flagged(cli):
    once, twice = (cli("evaluate", "x2", "--scalings", text, "--json").json for text in ("1/2", "0.5,0.5"))
    assert once == twice
    assert once["allowed"] is False
    assert "does not allow" in cli("evaluate", "x2", "--scalings", "-1").out


def test_a_name_stays_text_in_the_terminal_a_notebook_and_latex():
    rows = {
        "who": [HOSTILE_NAME] * 3 + ["b"] * 3,
        "x": [0.1, 1.4, 2.3, 0.2, 1.1, 2.9],
        "target": [1.5, 2, 3, 3, 2.5, 0],
    }
    result = gt.check(
        gt.Scenario({"model": "ridge", "data": rows, "client_column": "who"}, {"rounds": 2, "step_size": 0.1})
    )
    assert "[bold]=1+1" in str(result)
    assert "\x1b" not in str(result)
    assert "<b>" not in result._repr_html_()
    assert r"\& \$x\_\textbackslash{}" in result.to_latex()
    assert result.to_frame()["name"][0] == json.loads(result.to_json())["clients"][0]["name"] == HOSTILE_NAME


def test_examples_never_overwrites_an_edited_copy(cli, tmp_path):
    assert cli("examples", "x1", "--out", tmp_path).code == cli("examples", "x1", "--out", tmp_path).code == 0
    (tmp_path / "x1.toml").write_text("mine")
    assert cli("examples", "x1", "--out", tmp_path).code == 2
    assert (tmp_path / "x1.toml").read_text() == "mine"


@pytest.mark.parametrize(("fault", "code"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 70), (EOFError, 70)])
def test_an_interrupt_or_a_bug_never_reads_as_a_verdict(cli, monkeypatch, fault, code):
    def fail(*_, **__):
        raise fault

    monkeypatch.delenv("GAMETOOLS_DEBUG", raising=False)
    monkeypatch.setattr("gametools.checking.check.respond", fail)
    outcome = cli("check", "x1", "--json")
    assert (outcome.code, outcome.out) == (code, "")
    assert "Traceback" not in outcome.err


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    write_atomically(tmp_path / "result", "old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "result", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_long_runs_announce_their_progress():
    heard = []
    with on_progress(lambda *step: heard.append(step)):
        gt.check(gt.load("game-a"))
    assert ("Finding best responses", 0, 5) in heard


def test_help_imports_nothing_heavy():
    script = "import sys; from gametools.cli.app import run; run(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "check" in loaded
    assert not {"numpy", "pydantic", "rich", "sympy", "matplotlib"} & set(loaded)


def test_every_public_name_resolves():
    assert all(getattr(gt, name) is not None for name in gt.__all__)


def test_a_wheel_checks_a_bundled_scenario_outside_the_checkout(tmp_path):
    root, source = Path(__file__).parents[2], tmp_path / "source"
    shutil.copytree(root / "gametools", source / "gametools", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "setup.cfg", "pyproject.toml", "README.md":
        shutil.copy(root / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    shutil.unpack_archive(next(source.glob("dist/*.whl")), tmp_path / "site", "zip")
    script = "import gametools as gt; print(gt.__file__, gt.check(gt.load('diabetes')).verdict)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site", text=True)
    assert printed.split() == [str(tmp_path / "site/gametools/__init__.py"), "violated"]


def test_results_print_as_their_report():
    scenario = gt.load("x1")
    for result in gt.evaluate(scenario, 0, -1), gt.best_response(scenario, 0):
        assert repr(result).startswith("Client 0 gains 0.375 by scaling its update by -1")


def test_the_deviation_behind_an_impossible_calibration_replays(cli, tmp_path):
    (tmp_path / "result.json").write_text(cli("calibrate", "x1", "--json").out)
    assert cli("evaluate", "x1", "--witness", tmp_path / "result.json", "--json").json["gain"] == 0.375


def test_a_deviation_that_always_diverges_has_no_gain(cli):
    arguments = "evaluate", "game-a", "--engine", "simulation", "--scalings", "1e6"
    assert cli(*arguments).out.startswith("Training diverges in all 256 replicates")
    assert [cli(*arguments, "--json").json[key] for key in ("gain", "diverged")] == [None, 256]


def test_a_result_replays_as_its_own_client():
    scenario = gt.load("game-b", overrides={"payment.constant": 0.003})
    result = gt.check(scenario)
    assert result.worst_client != 0
    for witness in result, result.worst:
        assert gt.evaluate(scenario, witness=witness).gain == pytest.approx(result.worst.gain)
    with pytest.raises(gt.InputError, match="whose"):
        gt.evaluate(scenario, witness=result.worst.witness)
    with pytest.warns(gt.GametoolsWarning, match="other clients"):
        gt.evaluate(gt.load("game-a"), witness=result)


@pytest.mark.parametrize(
    ("text", "value"), [(".5", 0.5), ("[.1, -.2, 1.5]", [0.1, -0.2, 1.5]), ("False", False), ("a.5.csv", "a.5.csv")]
)
def test_a_value_may_be_spelt_as_in_python(text, value):
    assert parse_value(text) == value


@pytest.mark.parametrize("width", [40, 80])
def test_a_narrow_terminal_breaks_no_word(width):
    console = Console(file=io.StringIO(), width=width)
    gt.check(gt.load("diabetes")).table().show(console)
    assert all(text in console.file.getvalue() for text in ("distortion", "4 (65 and over)", "per-round", "6.852"))


def test_a_sweeps_table_shows_the_bound_that_covers_every_client():
    result = gt.sweep(gt.load("game-a"), {"payment.constant": [0.001, 0.003]})
    loosened = tuple(row | {"upper_bound": 9.0} if index == 2 else row for index, row in enumerate(result.rows))
    bounds = [row[-1] for row in dataclasses.replace(result, rows=loosened).table().rows]
    assert bounds == [9, max(row["upper_bound"] for row in result.rows[5:])]


def test_a_missing_extra_names_its_package(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    outcome = cli("check", "x1", "--rigorous")
    assert (outcome.code, 'pip install "python-flint"' in outcome.err) == (2, True)


def test_a_broken_installation_does_not_read_as_a_verdict():
    script = "import sys; sys.modules['typer'] = None; from gametools.__main__ import main; main()"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 70
