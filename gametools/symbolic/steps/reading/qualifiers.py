"""The words that say where a given holds. None is dropped: a given read too widely proves what is false."""

import re
from typing import NamedTuple

from gametools.symbolic.steps.reading.tokens import Unreadable

_QUANTIFIER = re.compile(r"(?:\bfor (?:all|each|every|any)\b|\\forall|\bfor\b)(.*)$")
_GAP = re.compile(r"(?:,|\\q?quad|\\[ ,;]|\s)*$")
_INDICES = re.compile(r"\s*([ijkt](?:\s*,\s*[ijkt])*)\s*(?:\\in\s*\[(\w)\])?\s*")
_LISTED = re.compile(r"(?<!^[ijkt])(?:,|\\q?quad)(\s*[ijkt](?:\s*,\s*[ijkt])*\s*\\in\s*\[\w\])$")
_APART = r"\s*([ijk])\s*(?:\\neq?|≠|\\not\s*=)\s*([ijk])\s*"
_ALWAYS = re.compile(r"[ ,]+(?:almost surely|a\.s\.?|always)(?=$|[ ,])")
_WORDS = (
    "or if iff when whenever where unless then else otherwise except with without not implies some given provided "
    "only on in over such that holds"
)
_CONDITION = re.compile(rf"(?<![^\s,(])({_WORDS.replace(' ', '|')})(?![^\s,])", re.IGNORECASE)


class Qualified(NamedTuple):
    clause: str
    apart: tuple[tuple[str, ...], ...] = ()
    """Two indices, if it holds only where they differ."""
    quantified: tuple[tuple[str, str], ...] = ()


def qualified(clause: str) -> Qualified:
    """``clause`` without its quantifier, and what that says."""
    clause = _ALWAYS.sub("", clause)
    if quantifier := _QUANTIFIER.search(clause) or _LISTED.search(clause):
        rest = _GAP.sub("", clause[: quantifier.start()])
        if pair := re.fullmatch(_APART, quantifier[1]):
            return Qualified(rest, (pair.groups(),))
        if listed := _INDICES.fullmatch(quantifier[1]):
            return Qualified(rest, (), tuple((letter.strip(), listed[2] or "") for letter in listed[1].split(",")))
        raise Unreadable("a given holds for all values of its indices, and for the one value of each other name")
    pair = re.search(rf"(?:,|\\q?quad|\\[ ,;]){_APART}$", clause)
    return Qualified(clause, (pair.groups(),) if pair else ())


def require_no_condition(clause: str) -> None:
    """Refuse a word among the symbols of ``clause``, whose letters would be read as a product."""
    if word := _CONDITION.search(clause):
        raise Unreadable(f'"{word[1]}" is not read. A given is a relation that always holds: check each case by itself')
