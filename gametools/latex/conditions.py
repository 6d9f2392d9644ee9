"""What a display itself says of when its relation holds, as in "if x > 0"."""

import re
from typing import NamedTuple

from gametools.latex.names import is_letter
from gametools.latex.remarks import BINARY, SIGNS
from gametools.latex.tokens import Token, spelling, split
from gametools.latex.tree import INDEX_LETTERS

_ANYWHERE = r"\b(?:if|whenever|provided(?: that)?|as long as|for (?:all|any|each|every))\b|\\forall"
_FIRST = r"(?:for|when|where|with|assuming|suppose|let|s\.t\.|subject to|such that)(?![a-zA-Z])"
_PREMISE = re.compile(rf"(?:{_ANYWHERE}|^{_FIRST})(.*)", re.IGNORECASE)
_WEAKENS = re.compile(
    r"\b(?:for (?:some|large|small|suff)|probability|w\.(?:h\.)?p|in (?:expectation|mean|law|distribution)|on average|"
    r"unless|otherwise|up to|eventually|asymptotically|approximately)|\\exists",
    re.IGNORECASE,
)
_RELATES = re.compile(r"[=<>]|\\(?:[lgn]eq?|in)(?![a-zA-Z])")
_WORD = re.compile(r"(?<![\\a-zA-Z{])[a-zA-Z]{3}|\b(?:by|as|so)\b|\\because")
_SYMBOL = re.compile(r"(?<![\w'.\\(])[b-zB-HJ-Z](?![a-zA-Z')]|\.\w)|\ba (?:is|and)\b|\ba$|\\[a-zA-Z]+")


class Condition(NamedTuple):
    """``text`` is worded as a given. It is empty if the relation itself may be a premise, and not a claim."""

    text: str
    is_certain: bool = False
    """Whether it is surely a condition of this step, and not a reason for it or the condition of another."""
    is_aside: bool = False
    """Whether it is no condition, but a remark on the symbols, such as "since x > 0"."""


def is_premise(words: str) -> bool:
    """Whether ``words`` start as a condition does."""
    return bool(_PREMISE.match(words))


def conditions_in(remark: str) -> list[Condition]:
    """The condition in the ``remark`` that follows a formula, if it has one."""
    text = remark.strip(" ,.;")
    text = text[1:-1].strip() if text[:1] == "(" and text[-1] == ")" else text
    if _WEAKENS.search(text):
        return [Condition(text)]
    if premise := _PREMISE.search(text):
        rest = re.sub(r"\\forall", ",", premise[1]).strip(" ,")
        is_plain = not _RELATES.search(rest) and not _WORD.search(rest)  # as in "for all x"
        return [] if is_plain else [Condition(rest, is_certain=premise.start() == 0 and text[:4] != "with")]
    if _RELATES.search(text):
        return [Condition(text, is_aside=bool(_WORD.search(text)))]
    return [Condition(text, is_aside=True)] if _WORD.search(text) and _SYMBOL.search(text) else []


def side_condition(statement: list[Token], neighbours: list[list[Token]], opening: str) -> Condition | None:
    """``statement`` as a condition on its ``neighbours``, if it looks like one. ``opening`` is the words before it."""
    text, mentioned = spelling(statement), {token.text for each in neighbours for token in each}
    if is_premise(opening):
        return Condition(text)
    for side in split(statement, SIGNS):
        texts = [token.text for token in side if token.text != "|"]
        if texts and is_letter(texts[0]) and texts[0] in mentioned and len(texts) <= 6 and not BINARY & {*texts}:
            is_range = texts[0] in INDEX_LETTERS and not texts[1:] and re.search(r"dots|\\in |^. ?\\ne .$", text)
            return Condition(text, is_certain=bool(is_range))
    return None
