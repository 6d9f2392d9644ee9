"""No command loses a file of the user's."""

import ntpath
import os
import stat
import sys
import xml.dom.minidom
from pathlib import Path

import pytest
from PIL import Image

import gametools as gt
from gametools.base.writing import path_from, require_replaceable, seal, write_sealed

OWN_TABLE = """
clients = { model = "ridge", data = "training.csv", target = "mean_loss", client_column = "play", l2 = 1 }
protocol = { rounds = 1, step_size = 0.001 }
"""
WITNESS = ("figures", "witness", "--scenario", "proposition-3", "--out", ".")
WRITERS = {
    "p.json": ("check", "x1", "--proof", "p.json"),
    "p.pdf": ("check", "x1", "--plot", "p.pdf"),
    "p.svg": ("sweep", "x1", "--vary", "epsilon=[1]", "--plot", "p.svg"),
    "r.toml": ("repair", "proposition-3", "--out", "r.toml"),
    "g.nfg": ("nash", "x1", "--grid", "1,2", "--export", "g.nfg"),
    "witness.png": WITNESS,
    "witness.csv": WITNESS,
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refuses(cli):
    """Assert that a command is refused before any work, and leaves the folder as it was."""

    def run(command, cause):
        before, heard = {path: path.read_bytes() for path in Path().iterdir()}, []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("gametools.cli.output.on_progress", lambda _: gt.on_progress(lambda *s: heard.append(s)))
            outcome = cli(*command)
        assert (outcome.code, outcome.out, heard) == (2, "", [])
        assert cause in outcome.err
        assert {path: path.read_bytes() for path in Path().iterdir()} == before

    return run


@pytest.mark.parametrize(("name", "command"), WRITERS.items())
def test_only_an_unchanged_output_is_replaced(cli, refuses, name, command):
    path = Path(name)
    path.write_text("a year of work")
    refuses(command, f"Cannot write {name}: it exists")

    path.unlink()
    assert cli(*command).code in (0, 1)
    written = path.read_bytes()
    path.chmod(0o640)
    assert cli(*command).code in (0, 1)
    assert path.read_bytes() == written
    assert sys.platform == "win32" or stat.S_IMODE(path.stat().st_mode) == 0o640

    path.chmod(0o440)
    refuses(command, "it is read-only")
    path.chmod(0o640)
    path.write_bytes(written + b"\n# a remark of mine\n")
    refuses(command, "Move or delete it")


def test_a_figure_of_another_game_replaces_the_last_one_even_if_a_picture_is_gone(cli):
    cli(*WITNESS)
    first = Path("witness.csv").read_text()
    Path("witness.pdf").unlink()
    assert cli(*WITNESS, "--set", "clients.noise_std=2").code == 0
    assert Path("witness.csv").read_text() != first


def test_a_table_that_is_read_is_kept_even_if_figures_wrote_it(cli, refuses):
    cli("figures", "training", "--scenario", "proposition-3", "--out", ".")
    Path("my.toml").write_text(OWN_TABLE)
    refuses(("figures", "training", "--scenario", "my.toml", "--out", "."), "a file that this command reads")


def test_a_sealed_picture_is_still_a_valid_file():
    result = gt.check(gt.load("x1"))
    gt.plots.save_plot(result, "p.png")
    gt.plots.save_plot(result, "p.svg")
    with Image.open("p.png") as image:
        image.verify()  # every chunk's CRC
    assert xml.dom.minidom.parse("p.svg").documentElement.tagName == "svg"


def test_an_output_of_another_kind_is_kept():
    write_sealed("file", "proof", seal("proof"))
    with pytest.raises(gt.InputError, match="is not a picture"):
        require_replaceable("file", "picture")


def test_an_edit_during_the_work_is_kept():
    require_replaceable("file", "proof")
    Path("file").write_text("mine")
    with pytest.raises(gt.InputError, match="it exists"):
        write_sealed("file", "proof", seal("proof"))
    assert Path("file").read_text() == "mine"


def test_an_empty_file_and_other_line_ends_are_no_edit():
    Path("file").touch()
    write_sealed("file", "scenario", f"# {seal('scenario')}\nepsilon = 1\n")
    Path("file").write_bytes(Path("file").read_bytes().replace(b"\n", b"\r\n"))
    write_sealed("file", "scenario", f"# {seal('scenario')}\nepsilon = 2\n")
    assert Path("file").read_text().endswith("epsilon = 2\n")


def test_examples_leaves_an_equal_file_untouched(cli):
    cli("examples", "x1")
    Path("x1.toml").chmod(0o400)
    before = Path("x1.toml").stat()
    assert cli("examples", "x1").code == 0
    assert (Path("x1.toml").stat().st_ino, Path("x1.toml").stat().st_mode) == (before.st_ino, before.st_mode)


def test_a_sweep_s_file_keeps_its_mode_and_is_refused_if_read_only(cli, refuses):
    command = "sweep", "x1", "--out", "grid.csv", "--vary"
    cli(*command, "epsilon=[2]")
    Path("grid.csv").chmod(0o600)
    assert cli(*command, "epsilon=[1, 2]").code == 0
    assert sys.platform == "win32" or stat.S_IMODE(Path("grid.csv").stat().st_mode) == 0o600
    Path("grid.csv").chmod(0o400)
    refuses((*command, "epsilon=[3]"), "it is read-only")


def test_a_path_on_another_drive_is_named_in_full(monkeypatch):
    monkeypatch.setattr(os.path, "relpath", ntpath.relpath)
    assert path_from("C:/out", "D:/tables/rows.csv").endswith("D:/tables/rows.csv")
