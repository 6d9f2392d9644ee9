"""Run every example in the README and the manual.

A page runs top to bottom in an empty folder. A block with a ``title`` is written to that file, a ``python`` block
is executed, and in a ``console`` block each command must end in a verdict and begin with all that is shown
under it, spacing aside. There ``[…]`` stands for any text.
"""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import gametools as gt
from gametools.cli.app import build_app
from gametools.game.scenario import SECTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(name):
    return (ROOT / name).read_text("utf-8")


def run_console(block, cli):
    for entry in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, _, shown = entry.partition("\n")
        program, *arguments = shlex.split(command, comments=True)
        assert program == "gametools"
        saved_to = arguments[-1] if arguments[-2:-1] == [">"] else None
        outcome = cli(*arguments[: -2 if saved_to else None])
        assert outcome.code in (0, 1, 3, 4), f"{command}: {outcome.err}"
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("[…]"))
        assert re.match(pattern, " ".join(outcome.out.split())), f"{command}\n{outcome.out}"
        if saved_to:
            Path(saved_to).write_text(outcome.out, "utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in text_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, cli, capsys, tmp_path, monkeypatch):
    for extra in re.findall(r"^(?:import|from) (torch|flwr)\b", text_of(page), re.MULTILINE):
        pytest.importorskip(extra)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, title, block in BLOCK.findall(text_of(page)):
        if title:
            Path(title).write_text(block, "utf-8")
        elif language == "python":
            exec(compile(block, page.name, "exec"), namespace)
            capsys.readouterr()
        elif language == "console":
            run_console(block, cli)


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", text_of(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text_of("README.md")] == []


def test_the_reference_covers_every_key_flag_and_name():
    keys = [key for kind in SECTIONS.values() for key in kind.model_fields]
    assert [key for key in keys if f"`{key}`" not in text_of("docs/scenarios.md")] == []
    commands = get_command(build_app()).commands
    flags = {flag for command in commands.values() for option in command.params for flag in option.opts}
    words = [*commands, *(flag for flag in flags if flag.startswith("--"))]
    assert [word for word in words if word not in text_of("docs/commands.md")] == []
    assert [name for name in gt.__all__ if not getattr(gt, name).__doc__] == []  # the site's reference shows these
