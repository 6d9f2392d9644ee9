"""``section.key=VALUE`` as the command line gives it."""

import tomllib
from collections.abc import Iterable
from typing import Any

from gametools.base.errors import InputError


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself as a bare word."""
    try:
        parsed = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        return text.strip()
    return parsed["value"] if len(parsed) == 1 else text.strip()


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Each key with its value. An empty value gives ``None``, which removes the key."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"Cannot read {assignment!r}. Write SECTION.KEY=VALUE, as in payment.constant=0.1.")
        changes[key.strip()] = parse_value(text) if text.strip() else None
    return changes
