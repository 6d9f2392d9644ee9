import json
import os
import runpy
import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest

import gametools as gt
from gametools.paper.gallery.figures import FIGURES, module_of
from gametools.plots.figures import FigureFiles
from gametools.plots.style import print_style
from tests.plots.pictures import COMMITTED, ROOT, assert_embeds_truetype, assert_fit_to_print


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_is_committed_shown_and_drawn_from_its_csv_alone(name):
    with print_style():
        figure = module_of(name).draw(pd.read_csv(COMMITTED / f"{name}.csv"))
    assert_fit_to_print(figure)
    FigureFiles(COMMITTED, name)  # `make figures` may replace the committed files
    assert_embeds_truetype((COMMITTED / f"{name}.pdf").read_bytes())
    assert plt.imread(COMMITTED / f"{name}.png").shape[1] == round(300 * figure.get_figwidth())
    assert f"({name}.png)" in (COMMITTED / "README.md").read_text("utf-8")


def test_another_process_with_other_settings_writes_the_same_bytes(tmp_path):
    (tmp_path / "matplotlibrc").write_text("backend: TkAgg\ntext.usetex: True\nfont.size: 30\npdf.fonttype: 3\n")
    (tmp_path / "x1").write_text("a file that has a bundled scenario's name")
    screenless = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    command = [sys.executable, "-m", "gametools", "figures", "counterexamples", "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=screenless, capture_output=True, check=True)
    (theirs,) = json.loads(done.stdout)["figures"]

    (ours,) = gt.figures("counterexamples", "counterexamples", out=tmp_path / "new" / "folder").figures
    assert len(ours.files) == len(list((tmp_path / "figures").iterdir())) == 3
    for first, second in zip(theirs["files"], ours.files, strict=True):
        assert (tmp_path / first).read_bytes() == (tmp_path / second).read_bytes()


def test_listing_builds_nothing(cli, tmp_path):
    outcome = cli("figures", "--list", "--json", "--out", tmp_path)
    assert [entry["name"] for entry in outcome.json["figures"]] == list(FIGURES)
    assert not list(tmp_path.iterdir())


def test_a_wrong_name_is_refused_before_any_work(cli, tmp_path):
    outcome = cli("figures", "dynamics", "convergense", "--out", tmp_path)
    assert outcome.code == 2
    assert "Did you mean 'convergence'?" in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_path_that_cannot_be_written_is_refused_before_any_work(cli, tmp_path):
    (tmp_path / "convergence.png").mkdir()
    (tmp_path / "file").touch()
    assert "not an ordinary file" in cli("figures", "--out", tmp_path).err
    assert "is not a folder" in cli("figures", "--out", tmp_path / "file" / "inside").err
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "printed"),
    {
        "proposition-3": "gains 3.211 by scaling its update by 2.7",
        "where-lying-pays": "3.211",
        "real-data": "FedAvg  C = 0.0001  gain -",
        "dynamics": "everyone is truthful",
        "calibration": "7.937",
        "schedules": "3.67e+09",
        "counterexamples": "gain 531.8",
        "convergence": "0.0200     0.0064",
        "many-clients": "  256 ",
        "rules": "score           any     gain 0.0249  violated",
        "logistic": "found 0.00055, proved at most 0.000",
    }.items(),
)
def test_each_figure_has_a_script_that_runs(name, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    runpy.run_path(str(ROOT / "analysis" / f"{name.replace('-', '_')}.py"))
    plt.close("all")
    assert printed in capsys.readouterr().out
