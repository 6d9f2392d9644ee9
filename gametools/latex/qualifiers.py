"""The words that say where a given holds. None is dropped: a given read too widely proves what is false."""

import re
from typing import NamedTuple

from gametools.latex.tokens import Unreadable

_QUANTIFIER = re.compile(r"(?:\bfor (?:all|each|every|any)\b|\\forall|\bfor\b)(.*)$")
_GAP = re.compile(r"(?:,|\\q?quad|\\[ ,;]|\s)*$")
_INDICES = re.compile(r"\s*([ijkt](?:\s*,\s*[ijkt])*)\s*(?:\\in\s*\[(\w)\])?\s*")
_LISTED = re.compile(r"(?<!^[ijkt])(?:,|\\q?quad)(\s*[ijkt](?:\s*,\s*[ijkt])*\s*\\in\s*\[\w\])$")
_DOTS = re.compile(
    r"(?<![^\s,])([ijkt])\s*(?:=|\\in\s*\\\{)\s*(?:(0)\s*,(?:\s*1\s*,(?:\s*2\s*,)?)?|1\s*,(?:\s*2\s*,)?)\s*"
    r"(?:\\[lc]?dots|\.\.\.|…)\s*,?\s*(\w(?:\s*[+-]\s*\d)?)\s*(?:\\\})?$"
)
_BOUNDED = re.compile(
    r"\s*(?:[01]\s*(?:\\leq?|≤)\s*)?([kt])\s*(?:(?:\\geq?|≥)\s*[01]|>\s*0|(?:\\leq?|≤|<)\s*[A-Z](?:\s*[+-]\s*1)?)\s*"
)
_POINTS = re.compile(r"((?:[\w\\{}' ]|,)+?)(?:\\in\s*(?:\\mathbb ?\{?R\}?|\\R)(?:\^\{?\w\}?)?)?\s*")
_APART = r"\s*([ijk])\s*(?:\\neq?|≠|\\not\s*=)\s*([ijk])\s*"
_ALWAYS = re.compile(r"[ ,]+(?:almost surely|a\.s\.?|always)(?=$|[ ,])")
_WORDS = (
    "or if iff when whenever where unless then else otherwise except with without not implies some given provided "
    "only on in over such that holds let set all any at as by [a-z]{4,}"
)
_CONDITION = re.compile(rf"(?<![^\s,(])({_WORDS.replace(' ', '|')})(?![^\s,])", re.IGNORECASE)


class Qualified(NamedTuple):
    clause: str
    apart: tuple[tuple[str, ...], ...] = ()
    """Two indices, if it holds only where they differ."""
    quantified: tuple[tuple[str, str], ...] = ()
    bounds: str = ""
    """What the quantifier says of its index, as a given."""
    points: str = ""
    """The names listed after "for all", if some are no indices."""


def qualified(clause: str) -> Qualified:
    """``clause`` without its quantifier, and what that says."""
    clause = _DOTS.sub(_as_range, _ALWAYS.sub("", clause))
    if quantifier := _QUANTIFIER.search(clause) or _LISTED.search(clause):
        rest = _GAP.sub("", clause[: quantifier.start()])
        if pair := re.fullmatch(_APART, quantifier[1]):
            return Qualified(rest, (pair.groups(),))
        if bounded := _BOUNDED.fullmatch(quantifier[1]):
            return Qualified(rest, (), ((bounded[1], ""),), bounded[0])
        if listed := _INDICES.fullmatch(quantifier[1]):
            quantified = tuple((letter.strip(), listed[2] or "") for letter in listed[1].split(","))
            return Qualified(rest, (), quantified, rf"t \in [{listed[2]}]" if listed[2] and "t" in listed[1] else "")
        if (points := _POINTS.fullmatch(quantifier[1])) and re.match(
            r"for (all|each|every|any)|\\forall", quantifier[0]
        ):
            return Qualified(rest, points=points[1])
        raise Unreadable("a given holds for all values of its indices, and for all points or for one")
    if pair := re.search(rf"(?:,|\\q?quad|\\[ ,;]){_APART}$", clause):
        return Qualified(clause, (pair.groups(),))
    return Qualified(clause)


def _as_range(dots: re.Match[str]) -> str:
    letter, zero, last = dots.groups()
    return rf"{letter} \in [{last}]" if not zero and len(last) == 1 else rf"{zero or 1} \le {letter} \le {last}"


def require_no_condition(clause: str) -> None:
    """Refuse a word among the symbols of ``clause``, whose letters would be read as a product."""
    if word := _CONDITION.search(clause):
        raise Unreadable(f'"{word[1]}" is not read. A given is a relation that always holds: check each case by itself')
