"""A program written against the release keeps working: its calls, its flags, and what it reads from results."""

import json
from pathlib import Path

import pytest

from tests.formats import interface

RELEASED = json.loads((Path(__file__).parent / "released_interface.json").read_text("utf-8"))
UNDOCUMENTED = {"steps[].findings"}


def accepts_the_calls_of(released, now):
    """Positions, names and defaults are kept, and whatever was added may be left out."""
    positional = [each for each in released if each[1] != "KEYWORD_ONLY"]
    keywords = [(name, default) for name, kind, default in released if kind == "KEYWORD_ONLY"]
    names = [name for name, _, _ in released]
    return (
        now[: len(positional)] == positional
        and set(keywords) <= {(name, default) for name, _, default in now}
        and all(name in names or default is not None for name, _, default in now)
    )


def test_every_released_call_is_accepted():
    now = interface.signatures()
    assert [name for name in RELEASED["signatures"] if name not in now] == []
    assert [name for name, then in RELEASED["signatures"].items() if not accepts_the_calls_of(then, now[name])] == []


def test_every_released_command_line_is_accepted():
    now = interface.flags()
    for command, released in RELEASED["flags"].items():
        for flag, then in released.items():
            assert now[command][flag] | {"choices": then["choices"]} == then, (command, flag)
            assert set(then["choices"]) <= set(now[command][flag]["choices"]), (command, flag)
        assert [flag for flag, how in now[command].items() if how["required"] and flag not in released] == []


@pytest.mark.parametrize("name", RELEASED["results"])
def test_a_result_keeps_its_keys_attributes_and_columns(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    then, now = RELEASED["results"][name], interface.contents(interface.CALLS[name]())
    filled = {line.partition(":")[0].removesuffix("[]") for line in now["json"]}  # what was null or [] may be filled
    assert set(then["json"]) - set(now["json"]) - filled == set()
    assert set(then["attributes"]) - set(now["attributes"]) - UNDOCUMENTED == set()
    assert now["columns"][: len(then["columns"])] == then["columns"]
