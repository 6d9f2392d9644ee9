"""``key=[v1, v2]`` as the command line gives it."""

import re
from collections.abc import Iterable
from typing import Any

from gametools.base.errors import InputError
from gametools.files.overrides import parse_value
from gametools.game.fields import brief

_QUOTED_OR_MARK = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[\[\]{},]""")
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


def parse_vary(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """Each key with its values. Words need no quotes, and the outer brackets may be left out."""
    vary: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        values = _values(text)
        if not key or not values:
            raise InputError(f"Cannot read --vary {brief(assignment)}. Write it as in 'payment.constant=[0, 0.1]'.")
        if key in vary:
            raise InputError(f"--vary names {key} twice. Give all its values in one list.")
        vary[key] = values
    return vary


def _values(text: str) -> list[Any]:
    if isinstance(parsed := parse_value(text), list):
        return parsed
    items = _split(text)
    if len(items) == 1 and text.startswith("[") and text.endswith("]"):
        items = _split(text[1:-1])
    return [parse_value(item) for item in items] if all(items) else []


def _split(text: str) -> list[str]:
    """The parts between outermost commas; none if the brackets do not match."""
    items, start, depth = [], 0, 0
    for mark in _QUOTED_OR_MARK.finditer(text):
        depth += _DEPTH_CHANGE.get(mark[0], 0)
        if mark[0] == "," and depth == 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [] if depth else [*items, text[start:].strip()]
