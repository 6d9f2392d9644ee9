"""``section.key=VALUE`` as the command line gives it."""

import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from gametools.base.errors import InputError


def parse_value(text: str, decimal: Callable[[str], Any] = float) -> Any:
    """A TOML value, also with Python's ``.5`` and ``False``, or else the text itself as a bare word."""
    respelt = re.sub(r"\b(True|False)\b", lambda word: word[0].lower(), re.sub(r"(?<![\w.])\.(?=\d)", "0.", text))
    for spelling in text, respelt:
        with suppress(ValueError, RecursionError):
            if len(parsed := tomllib.loads(f"value = {spelling}", parse_float=decimal)) == 1:
                return parsed["value"]
    return text.strip()


def parse_assignments(assignments: Iterable[str], decimal: Callable[[str], Any] = float) -> dict[str, Any]:
    """Each key with its value. An empty value gives ``None``, which removes the key."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"Cannot read {assignment!r}. Write SECTION.KEY=VALUE, as in payment.constant=0.1.")
        changes[key.strip()] = parse_value(text, decimal) if text.strip() else None
    return changes
