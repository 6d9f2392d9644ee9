"""One thing that a document says: a hypothesis, a definition, a claim, or something that was not understood."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gametools.base.errors import InputError
from gametools.formulas.tree import Slot, Symbol, slot_of
from gametools.latex.givens import Stated, read_given
from gametools.latex.names import DECORATIONS, Lexicon, NameReader, is_letter, letter_of, read_slot
from gametools.latex.problem import DECLARATIONS
from gametools.latex.tokens import Token, Unreadable, outermost, spelling, split, tokenize, unclosed
from gametools.latex.typography import GAP, plain, require_shallow

Role = Literal["given", "hypothesis", "definition", "claim", "unread", "mention"]
"""What is "unread" may stipulate something. A "mention" only speaks of its letters."""

_DOTS = r"(?:\\[lc]?dots ?|\.\.\.)"
_LETTER = r"(?:\\[a-zA-Z]+ ?|[a-z])"
_REALS = r"\\mathbb \{?R\}?"
_REWORDINGS = [
    (rf"^({_LETTER})(?:=|\\in \\\{{)([^,]+),(?:[^,]+,){{0,2}}?{_DOTS},?([^,]+?)(?:\\\}})?$", r"\2 \\le \1 \\le \3"),
    (rf"^({_LETTER})(?:=|\\in \\\{{)(\d),(?:\d,)*{_DOTS}(?:\\\}})?$", r"\2 \\le \1"),
    (r"^([a-z])\\in \[([^,]+)\]$", r"1 \\le \1 \\le \2"),
    (rf"^(.+?)_\{{?[01]\}}?,(?:\1_\{{?[12]\}}?,)?{_DOTS},?\1_\{{?\w\}}?(?=$|\\in |[<>]|\\[lg]e )", r"\1_i"),
    (rf"^([^:]+?)(?::|\\colon ).*\\(?:to|rightarrow|mapsto) {_REALS}(?:_\{{?\+\}}?)?$", r"\1 is differentiable"),
    (
        rf"^(.+?)(?::?=|\\in ).{{0,16}}arg\W*min\W*_\{{?({_LETTER})(?:\\in {_REALS}(?:\^\{{?\w\}}?)?)?\}}?"
        r"(?!\\in )([^()]+)\(\2\)$",
        r"\1 minimizes \3",
    ),
    (r"^(.+?)(?::?=|\\in ).{0,16}arg\W*min\W*_\{\S+?\\in ((?:\\mathcal \{\w\}|\\?\w+) ?)\}.*", r"\1 \\in \2"),
    (r"\\equiv ", "="),
]
_SIGNS = ("=", ":=", "=:", "<", ">", r"\le", r"\ge", r"\ne", r"\in", ":", r"\colon", r"\subset", r"\subseteq", r"\sim")


class IndexLimit(NamedTuple):
    """``letter`` is at least ``limit`` if ``side`` is 1, and at most if it is −1."""

    letter: str
    side: int
    limit: Slot


@dataclass(eq=False)
class Statement:
    """``number`` is its place among all of a document's. ``stated`` is None if it was not read."""

    number: int
    line: int
    text: str
    role: Role
    stated: Stated | None = None
    letters: frozenset[str] = frozenset()
    every: frozenset[str] = frozenset()
    """The indices and points for all of whose values it holds, within its ``limits``."""
    generic: frozenset[str] = frozenset()
    """The indices that stand for any member, so that it holds under a sum. It says nothing of t + 1 for t."""
    limits: tuple[Stated, ...] = ()
    steps: tuple[int, ...] = ()
    """The steps that make this claim. An inline claim has none, and is never proved."""
    caveat: str = ""
    """What a proof that uses it takes for granted."""
    subjects: frozenset[str] = frozenset()
    """The stems of the names that it is about."""
    is_general: bool = False
    """Whether it is a claim that also serves at shifts of its ``generic`` indices. None in an induction does."""

    @cached_property
    def defined(self) -> Symbol | None:
        """The name or function that stands alone on the left, if this is such an equation."""
        return defined_by(*self.stated.formulas) if self.stated and self.stated.relation == "=" else None

    @cached_property
    def names(self) -> frozenset[str]:
        """The stems of all its names; its letters, if it was not read."""
        if not self.stated:
            return self.letters
        written = (name for formula in self.stated.formulas for name in names_in(formula))
        return frozenset(name.stem for name in (*self.stated.given.symbols(), *written))

    @cached_property
    def subject_letters(self) -> frozenset[str]:
        return frozenset(map(letter_of, self.subjects))

    @cached_property
    def is_declaration(self) -> bool:
        return bool(self.stated and self.stated.given.kind in DECLARATIONS)


def letters_in(tokens: Iterable[Token]) -> frozenset[str]:
    return frozenset(token.text for token in tokens if is_letter(token.text))


def letters_of(stated: Stated) -> frozenset[str]:
    written = (token for symbol in stated.given.symbols() for token in tokenize(str(symbol).replace("mathrm", " ")))
    return letters_in([*written, *(token for formula in stated.formulas for token in formula)])


def tidy(tokens: list[Token]) -> list[Token]:
    """An inline formula without its typography and its punctuation."""
    try:
        require_shallow(tokens)
        kept = [token for token in plain(tokens) if token.text != GAP]
    except (Unreadable, InputError):
        return []
    while kept and kept[-1].text in ".,;":
        kept.pop()
    return kept


def read_inline(text: str) -> list[Stated]:
    """What the formula or the wording ``text`` states; nothing if it cannot be read."""
    for pattern, wording in _REWORDINGS if len(text) < 500 else ():
        text = re.sub(pattern, wording, text)
    with suppress(Unreadable, InputError):
        if not re.search(r"\\(?:forall|exists|text |[rR]ightarrow|implies|iff|approx|to )", text):
            return read_given(text, "", {})
    return []


def name_at(tokens: Sequence[Token], start: int = 0) -> tuple[Symbol | None, int]:
    """The name at ``start``, with any round as its superscript, and the position after it."""
    with suppress(Unreadable, IndexError):
        own = frozenset(token.text for token in tokens[start : start + 8])
        reader = NameReader(list(tokens), Lexicon(iterates=own))
        symbol, end = reader.read(start)
        return None if reader.powers else symbol, end
    return None, start + 1


def lone_name(tokens: Sequence[Token]) -> Symbol | None:
    symbol, end = name_at(tokens)
    return symbol if end == len(tokens) else None


def names_in(tokens: Sequence[Token]) -> set[Symbol]:
    """Every name in ``tokens``, which need not be readable as a formula."""
    starts = (k for k, token in enumerate(tokens) if is_letter(token.text) or token.text in DECORATIONS)
    names, end = set(), 0
    for start in starts:
        if start >= end:
            symbol, end = name_at(tokens, start)
            names.add(symbol or Symbol(tokens[start].text))
            end = end if symbol else start + 1
    return names


def defined_by(left: Sequence[Token], right: Sequence[Token]) -> Symbol | None:
    """What left = right could define: a name, or a function at names, that is not on the right too."""
    symbol, end = name_at(left)
    rest = list(left[end:])
    is_call = spelling(rest[:1]) == "(" and all(map(lone_name, split(rest[1:-1], ",;"))) and not unclosed(rest)
    if symbol is None or (rest and not is_call) or (rest and symbol == Symbol("E")):
        return None
    return None if symbol in names_in(right) else symbol


def subject_text(tokens: list[Token]) -> str:
    """The names that an inline formula is about, as x and y are in x, y ∈ ℝ; or "" if it is about none."""
    cuts = outermost(tokens, _SIGNS)
    text = spelling(tokens[: cuts[0]] if cuts else tokens)
    text = re.sub(*_REWORDINGS[3], text)
    text = re.sub(r"\((?:\\cdot |[a-z])\)$", "", text)
    return text if all(map(lone_name, split(tokenize(text), ","))) else ""


def subjects_of(stated: Stated) -> frozenset[str]:
    """The stems that ``stated`` declares, or that stand alone on one side of it."""
    if stated.given.kind == "minimizer":
        return frozenset(stated.given.terms[0].stems())
    if stated.given.kind != "relation":
        return frozenset(
            symbol.stem for symbol in stated.given.subjects[: 1 if stated.given.kind == "member" else None]
        )
    if stated.relation == "=" and (name := defined_by(*stated.formulas)):
        return frozenset([name.stem])
    return frozenset(name.stem for side in stated.formulas if (name := lone_name(side)))


def bounds_in(stated: Stated | None, indices: Iterable[str]) -> list[IndexLimit]:
    """``stated`` as a bound on one of the ``indices``, if it is one."""
    if not stated or stated.relation not in ("<", ">", r"\le", r"\ge"):
        return []
    small, large = stated.formulas[:: 1 if stated.relation in ("<", r"\le") else -1]
    found = []
    for own, other, side in (large, small, 1), (small, large, -1):
        if (letter := spelling(own)) in indices and (limit := read_slot(list(other))) is not None:
            shift = side * (stated.relation in "<>")
            found.append(IndexLimit(letter, side, slot_of(dict(limit) | {"": dict(limit).get("", 0) + shift})))
    return found


def indices_in(formulas: Iterable[list[Token]]) -> frozenset[str]:
    """The letters that the document counts with: i, j, k and t, and any that it sums over or shifts in a script."""
    pattern = re.compile(rf"\\sum (?:\\limits )?_\{{({_LETTER})(?:=|\\in )|[_^]\{{\(?({_LETTER})[+-]1\)?\}}")
    found = {(each[1] or each[2]).strip() for tokens in formulas for each in pattern.finditer(spelling(tokens))}
    return frozenset(letter for letter in found if letter_of(letter)) | {*"ijkt"}
