"""TeX's tokens, each with its line."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gametools.formulas.operators import OPERATORS
from gametools.formulas.printing import GREEK as GREEK_NAMES
from gametools.formulas.tree import RELATIONS


def commands(names: str) -> frozenset[str]:
    """The commands with these ``names``, which spaces separate."""
    return frozenset("\\" + name for name in names.split())


GREEK = commands(" ".join(GREEK_NAMES) + " varepsilon vartheta varphi varrho varsigma varpi varkappa ell")
BRACKETS = {"(": ")", "[": "]", r"\{": r"\}"}
OPENERS = frozenset({"{", "(", "[", r"\{", r"\langle", r"\lVert", r"\lvert"})
CLOSERS = frozenset({"}", ")", "]", r"\}", r"\rangle", r"\rVert", r"\rvert"})
RELATION_SIGNS = {sign: op for op in RELATIONS for sign in OPERATORS[op].commands}
TEXTS = commands("text textrm textit textnormal textup textsf texttt mbox hbox emph")
PARAGRAPH = r"\par"

_SYMBOLS = {
    **{"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "−": "-", "·": r"\cdot", "⋅": r"\cdot", "×": r"\times", "∈": r"\in"},
    **{"‖": r"\|", "⟨": r"\langle", "⟩": r"\rangle", "∇": r"\nabla", "∑": r"\sum", "’": "'", "′": "'", "λ": r"\lambda"},
    **{"<=": r"\le", ">=": r"\ge", "!=": r"\ne"},
}
_TOKEN = re.compile(
    r"""(?P<verbatim> \\begin\{(?P<kind>verbatim\*?|comment|lstlisting|minted)\} .*? (?:\\end\{(?P=kind)\}|\Z)
                    | \\verb\*?(?P<fence>[^a-zA-Z\s]) [^\n]*? (?:(?P=fence)|$)
                    | \\(?:url|href|nolinkurl)\{ [^{}\n%]* % [^{}\n]* \} )  # an address's % starts no comment
      | \\[a-zA-Z][a-zA-Z@]* | \\@[a-zA-Z@]+ | \\. | %[^\n]* | \s+ | \|\| | [<>]= | := | =: | \#[1-9] | .""",
    re.DOTALL | re.VERBOSE | re.MULTILINE,
)


class Unreadable(Exception):
    """A formula has no reading, or more than one. The message is a clause that gives the cause."""


class Line(int):
    """The number of a line, which also knows its file. A text that is no file's has the file ""."""

    file: str

    def __new__(cls, number: int, file: str = "") -> "Line":
        line = super().__new__(cls, number)
        line.file = file
        return line


def file_of(line: int) -> str:
    return line.file if isinstance(line, Line) else ""


def place(line: int) -> str:
    """``line`` as a message names it."""
    return f"{file_of(line)}:{line}" if file_of(line) else f"line {line}"


class Token(NamedTuple):
    text: str
    line: int


def tokenize(text: str, line: int = 1, spaces: bool = False) -> list[Token]:
    """The tokens of ``text``, which starts at ``line``. A comment is one token.

    A space in \\text is kept as ~. Any other is dropped, unless ``spaces`` asks for those between words, and for \\par
    in place of an empty line.
    """
    tokens: list[Token] = []
    depth = 0  # of braces, from those of a \text
    for match in _TOKEN.finditer(text):
        word = match.group()
        if depth or (tokens and tokens[-1].text in TEXTS):
            depth = max(depth + (word == "{") - (word == "}"), 0)
        if not word.isspace():
            if not match.group("verbatim") and word not in "\ufeff\u200b":
                tokens.append(Token(r"\ " if word[1:].isspace() and word[0] == "\\" else _spelled(word), line))
        elif depth or spaces:
            tokens.append(Token("~" if depth else PARAGRAPH if word.count("\n") > 1 else " ", line))
        if "\n" in word:
            line = Line(line + word.count("\n"), file_of(line))
    return tokens


def _spelled(word: str) -> str:
    if word in _SYMBOLS or len(word) > 1 or word.isascii():
        return _SYMBOLS.get(word, word)
    *kind, name = unicodedata.name(word, "?").split()
    command = "\\" + (name.lower() if "SMALL" in kind else name.capitalize())
    return command if kind[:1] == ["GREEK"] and command in GREEK else word


def group_end(tokens: Sequence[Token], start: int) -> int:
    """The position after the argument at ``start``: one token, or a group in braces."""
    depth = 0
    for position in range(start, len(tokens)):
        depth += (tokens[position].text == "{") - (tokens[position].text == "}")
        if depth <= 0:
            return position + 1
    raise Unreadable("a { is never closed" if start < len(tokens) else "an argument is missing at the end")


def argument(tokens: Sequence[Token], start: int) -> tuple[list[Token], int]:
    """The argument at ``start`` without its braces, and the position after it."""
    end = group_end(tokens, start)
    return list(tokens[start + 1 : end - 1] if tokens[start].text == "{" else tokens[start:end]), end


def outermost(tokens: Sequence[Token], wanted: Iterable[str]) -> list[int]:
    """The positions of the ``wanted`` tokens that no bracket encloses."""
    texts, depth, found = set(wanted), 0, []
    for position, token in enumerate(tokens):
        if depth <= 0 and token.text in texts:
            found.append(position)
        depth += (token.text in OPENERS) - (token.text in CLOSERS)
    return found


def unclosed(tokens: Iterable[Token]) -> int:
    """How many more brackets open in ``tokens`` than close."""
    return sum((token.text in OPENERS) - (token.text in CLOSERS) for token in tokens)


def split(tokens: Sequence[Token], separators: Iterable[str]) -> list[list[Token]]:
    """``tokens`` cut at each of the ``separators`` that no bracket encloses."""
    cuts = [-1, *outermost(tokens, separators), len(tokens)]
    return [list(tokens[cuts[k] + 1 : cuts[k + 1]]) for k in range(len(cuts) - 1)]


def spelling(tokens: Iterable[Token]) -> str:
    """The tokens as LaTeX again."""
    return "".join(token.text + " " * (token.text[:1] == "\\" and token.text[-1].isalpha()) for token in tokens).strip()
