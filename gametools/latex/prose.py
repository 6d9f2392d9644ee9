"""The text around the displays. It is not understood, so a step that it may bear on is never refuted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from gametools.latex.names import is_letter
from gametools.latex.tokens import Token

STIPULATES = re.compile(
    r"\b(?:assum|suppos|hypothes|defin|denot|satisf|updat|choos|"
    r"(?:let|set|take|fix|put|if|when|whenever|where|provided|such that|subject to|positive|non-?negative)\b)",
    re.IGNORECASE,
)
"""Words with which an author states a hypothesis or a definition."""
_LONE_LETTER = re.compile(r"(?<![\w'.\\])[b-zB-HJ-Z](?![\w']|\.\w)")  # "a" and "I" are words


@dataclass
class Passage:
    """The words of one line, or one formula among words. ``formula`` is None if its macros do not end."""

    line: int
    words: str = ""
    formula: list[Token] | None = field(default_factory=list)


def letters_in(tokens: Iterable[Token]) -> set[str]:
    return {token.text for token in tokens if is_letter(token.text)}


class Prose:
    """The ``passages`` of one part of a file, as they bear on a step."""

    def __init__(self, passages: list[Passage]) -> None:
        self.first_words = next((each.line for each in passages if any(map(str.isalpha, each.words))), None)
        stipulations = (each for each in passages if each.formula is None or STIPULATES.search(each.words))
        self.first_stipulation = next((each.line for each in stipulations), None)
        self.mentions: dict[str, int] = {}
        """The first line that speaks of each letter."""
        for passage in passages:
            for letter in (*letters_in(passage.formula or ()), *_LONE_LETTER.findall(passage.words)):
                self.mentions.setdefault(letter, passage.line)

    def bearing_on(self, letters: set[str], has_givens: bool) -> str:
        """A clause that names the text that may describe these ``letters``, or "" if none does.

        Without givens, the words must be what says what the symbols are, in whatever language.
        """
        if mentioned := sorted((self.mentions[letter], letter) for letter in letters & self.mentions.keys()):
            line, letter = mentioned[0]
            return f"the text at line {line} speaks of {letter}"
        first = self.first_stipulation or (None if has_givens else self.first_words)
        return f"the text at line {first} may state a hypothesis" if first and letters else ""
