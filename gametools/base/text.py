"""Numbers as text, and escapes that keep users' text as text."""

import math
import unicodedata
from collections.abc import Sequence

_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδζηθικμνξπρστυχψω"}
_GREEK |= {letter: unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΦΨΩ"}
_GREEK |= {"ε": "varepsilon", "φ": "varphi", "λ": "lambda", "Λ": "Lambda"}
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's \\, a bracket or a star would be read as its argument.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "√": r"$\surd$",
    "²": "$^2$",
    "…": r"\dots{}",
    "·": r"$\cdot$",
    "‖": r"$\|$",
    **{letter: f"$\\{name}$" for letter, name in _GREEK.items()},
}
_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_MOST_CLIENTS_NAMED = 5


def number(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value + 0.0:.{digits}g}"


def interval_text(interval: tuple[float, float] | None) -> str | None:
    return None if interval is None else f"[{number(interval[0])}, {number(interval[1])}]"


def clients_named(labels: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    named, more = ", ".join(labels[:_MOST_CLIENTS_NAMED]), len(labels) - _MOST_CLIENTS_NAMED
    return f"client{'s' * (len(labels) > 1)} {named}" + f" and {more} more" * (more > 0)


def client_label(client: int, name: str) -> str:
    """The client's number, with its name where it has one."""
    return name if name == str(client) else f"{client} ({name})"


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot drive the terminal."""
    return "".join(
        ascii(character)[1:-1]
        if character != "\n" and (unicodedata.category(character) in ("Cc", "Cs") or character in _DIRECTION_OVERRIDES)
        else character
        for character in text
    )


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text).replace("\n", " "))
