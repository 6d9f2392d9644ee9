"""Names of players and actions that a reader can tell apart."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from gametools.base.text import printable


def distinct_labels(names: Sequence[str], kind: str) -> list[str]:
    """The names, with ``kind`` and a number for each that is blank or looks like another."""
    looks = list(map(_appearance, names))
    counts = Counter(looks)
    numbered = [f"{name} [{kind} {index}]" if looks[index] else f"{kind} {index}" for index, name in enumerate(names)]
    labels = [names[index] if look and counts[look] == 1 else numbered[index] for index, look in enumerate(looks)]
    # A given name may itself read "action 0".
    return labels if len(set(map(_appearance, labels))) == len(labels) else numbered


def _appearance(name: str) -> str:
    """What is left to see in a table, where spacing and invisible characters are lost."""
    shown = unicodedata.normalize("NFKC", printable(name))
    return " ".join("".join(character for character in shown if unicodedata.category(character) != "Cf").split())
