"""Read what stands under a sum, a maximum or an expectation."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from gametools.formulas.tree import (
    ARGMIN,
    INDICATOR,
    USUAL,
    Node,
    Slot,
    Symbol,
    as_slot,
    named,
    number,
    slot_node,
    slot_of,
)
from gametools.latex.names import Lexicon, NameReader, compound, is_letter, read_slot
from gametools.latex.opaque import NotRead, harmless
from gametools.latex.problem import CLIENT_LETTERS, Given, stating
from gametools.latex.tokens import Token, Unreadable, spelling, split, tokenize

EVERYTHING = named(r"n_{\mathrm{all}}")
"""How many things there are in all. A sum over a set runs over them, with the weight 1 for its members and else 0."""
WITHIN = INDICATOR + r"{# \in [#, #]}"
"""The stem of the weight that is 1 between two limits, and 0 outside them."""
_ROUNDS = ("t", "k", "r", "s", "n", "T", "K", r"\tau")
_LEAST = named(r"n_{\mathrm{least}}")
_LISTED = re.compile(r"(\\?\w+) ?(?:=|\\in \\\{)(\d)(?:,\d)*,?(?:\\dots |\.\.\.),?([^,]+?)(?:\\\})?")


class Binder(NamedTuple):
    """An index with its first value, its last, and the index that it skips, if any."""

    letter: str
    limits: tuple[Node, ...]
    weight: Node | None = None
    """For a sum over a set, or between limits that are no slots: 1 for the terms that it has, and otherwise 0."""


def indicator(letter: str, collection: list[Token]) -> Node:
    """1 if the index ``letter`` is in the set, and otherwise 0."""
    script = compound([Token(letter, 0), Token(r"\in", 0), *collection])
    return Node("name", symbol=script._replace(stem=f"{INDICATOR}{{{script.stem}}}"))


def size(collection: list[Token]) -> Node:
    """How many members the set has."""
    return Node("name", symbol=compound([Token(r"\lvert", 0), *collection, Token(r"\rvert", 0)]))


def is_size(node: Node) -> bool:
    return node.op == "name" and node.symbol.stem.startswith(r"{\lvert ")


def _among(letter: str, collection: list[Token], first: Node, count: Node) -> Binder:
    """The index over a set that has ``count`` members, none of them below ``first``."""
    weight = indicator(letter, collection)
    total = Node("sum", (weight, first, EVERYTHING), index=letter)
    return Binder(letter, total.args[1:], Node("described", (total, count), symbol=weight.symbol))


def _between(letter: str, first: list[Token], last: list[Token], parse: Callable[[list[Token]], Node]) -> Binder:
    """A range such as 0..τ_i − 1 is a set, of which the size is known."""
    low, high = parse(first), parse(last)
    if letter in low.free_letters | high.free_letters or any(n.op == "opaque" for n in (*low.walk(), *high.walk())):
        raise NotRead("a limit is not read")
    interval = [Token("[", 0), *first, Token(",", 0), *last, Token("]", 0)]
    return _among(letter, interval, low if low.op == "number" else _LEAST, high - low + 1)


def member(letter: str) -> Node:
    """The thing that the index ``letter`` counts. It is no whole number, as the x of Σ_{x ∈ S} x shows."""
    return Node("name", symbol=Symbol(r"\mathit{#}", (((letter, 1),),)))


def is_indicator(node: Node) -> bool:
    return node.symbol.stem.startswith((INDICATOR + r"{{# \in ", WITHIN))


def facts_of_indicator(weight: Node, source: str) -> list[Given]:
    """It is 0 or 1."""
    bounds = (stating(weight, op, number(bound), source) for op, bound in ((">=", 0), ("<=", 1)))
    return [stating(weight * weight, "=", weight, source), *bounds]


def minimizer(function: Symbol) -> Node:
    """A point at which the ``function`` is least."""
    return Node("name", symbol=function._replace(stem=rf"{ARGMIN} {function.stem}"))


def summed_set(below: list[Token]) -> list[Token]:
    """The S of i ∈ S, if that is all that stands ``below`` a sum and S is one name."""
    if below[2:] and is_letter(below[0].text) and below[1].text == r"\in":
        try:
            end = NameReader(below, Lexicon(), declaring=True).read(2)[1]
        except Unreadable:
            return []
        is_named = end == len(below) and r"\mathbb" not in spelling(below)
        return below[2:] if is_named and below[0].text not in [token.text for token in below[2:]] else []
    return []


def read_limits(scripts: dict[str, list[Token]], parse: Callable[[list[Token]], Node]) -> list[Binder]:
    """Each index that the ``scripts`` bind. Raises `NotRead` unless it runs over a range or a named set."""
    below = scripts.get("_", [])
    if (collection := summed_set(below)) and "^" not in scripts:
        return [_among(below[0].text, collection, number(1), size(collection))]
    parts = split(below, ",")
    if "^" not in scripts and parts[1:] and all(part[3:] and spelling(part[1:3]) == r"\in [" for part in parts):
        return [binder for part in parts for binder in read_limits({"_": part}, parse)]
    if "^" in scripts and below[2:] and is_letter(below[0].text) and below[1].text == "=" and not parts[1:]:
        ends = below[2:], scripts["^"]
        if r"\infty" not in spelling([*below, *ends[1]]) and None in (_as_limit(end, parse) for end in ends):
            return [_between(below[0].text, *ends, parse)]
    if listed := _LISTED.fullmatch(spelling(below)):
        below = tokenize(r"{1} \le {0} \le {2}".format(*listed.groups()))
    unread = NotRead(f"the range {spelling(below)} is not read")

    def limit(tokens: list[Token], shift: int = 0) -> Node:
        if read_slot(tokens) is not None and not shift:
            return parse(tokens)
        if (slot := _as_limit(tokens, parse)) is None:
            raise unread
        return slot_node(as_slot(slot_node(slot) + shift) or ())

    letters: list[str] = []
    first, last = USUAL, limit(scripts["^"]) if "^" in scripts else USUAL
    skipped: tuple[Node, ...] = ()
    flat = [token for token in below if token.text not in ("{", "}")]
    left_out = [k for k, token in enumerate(flat) if token.text == r"\setminus"]
    if left_out and len(flat) == left_out[0] + 4 and flat[left_out[0] + 1].text == r"\{":
        flat = [*flat[: left_out[0]], Token(",", 0), flat[0], Token(r"\ne", 0), flat[-2]]
    for part in split(flat, (",", ":")):
        texts = [token.text for token in part]
        if len(texts) > 4 and texts[1] == r"\le" and texts[3] in (r"\le", "<"):
            first, last, texts = limit(part[:1]), limit(part[4:], -(texts[3] == "<")), texts[2:3]
        if not texts or not is_letter(texts[0]):
            raise unread
        if texts[1:2] == [r"\ne"] and len(texts) == 3 and not skipped:
            if letters[-1:] == texts[2:] and texts[0] in letters:
                texts.reverse()
            if letters and texts[0] != letters[-1]:
                raise unread
            skipped = (limit([Token(texts[2], 0)]),)
        elif texts[1:2] == ["="] and first == USUAL:
            first = limit(part[2:])
        elif texts[1:3] == [r"\in", "["] and texts[-1] == "]" and last == USUAL:
            first, last = number(1), limit(part[3:-1])
        elif texts[1:]:
            raise unread
        letters += [texts[0]] if texts[0] not in letters else []
    if (first == USUAL and last != USUAL) or (last == USUAL and first == number(1)):
        first, last = number(1), last
    if (last == USUAL and first not in (USUAL, number(1))) or skipped == (named(letters[-1]),):
        raise unread
    if {*letters} & (first.free_letters | last.free_letters):
        raise unread
    return [Binder(letter, (first, last, *(skipped if letter == letters[-1] else ()))) for letter in letters]


def _as_limit(tokens: list[Token], parse: Callable[[list[Token]], Node]) -> Slot | None:
    """A slot holds only plain names, so one such as t_0 is made plain."""

    def plain(node: Node) -> Node:
        is_marked = node.op == "name" and marked_count(str(node.symbol))
        return named(str(node.symbol)) if is_marked else node.over(*map(plain, node.args))

    with suppress(Unreadable):
        return as_slot(plain(parse(tokens))) if tokens else None
    return None


def marked_count(stem: str) -> Node | None:
    """The name that is spelled ``stem`` in a limit, if that is one such as t_0."""
    match = re.fullmatch(r"(.+)_\{(\d)\}", stem)
    return match and Node("name", symbol=Symbol(match[1] + "_{#}", (slot_of({"": int(match[2])}),)))


def read_field(below: list[Token], lexicon: Lexicon) -> Node:
    """A subscript on E is the round whose past is known, or a name that is averaged over, with its law."""
    if below[0].text in ("i", "j") and spelling(below[1:2]) != "_":
        raise NotRead("an expectation over an index is not read")
    parts = split(below, ",")
    rounds = [slot for part in parts if (slot := read_slot(part)) is not None and {*dict(slot)} <= {"", *_ROUNDS}]
    if len(rounds) == len(parts):
        return Node("field", symbol=Symbol(rf"\mathcal{{F}}_{{{','.join('#' * len(parts))}}}", tuple(rounds)))
    if parts[1:] and r"\sim" not in spelling(below):
        fields = [read_field(part, lexicon) for part in parts if part]
        if not all(field.args for field in fields):
            raise NotRead(f"the subscript {spelling(below)} on an expectation is not read")
        names = [field.body.symbol for field in fields]
        stem = rf"\mathcal{{F}}_{{\setminus {', '.join(name.stem for name in names)}}}"
        symbol = Symbol(stem, tuple(slot for name in names for slot in name.slots))
        return Node("field", tuple(field.body for field in fields), symbol=symbol)
    name, end = NameReader(below, lexicon, declaring=True).read(0)
    law = below[end:]
    indices = {token.text for k, token in enumerate(law) if token.text in CLIENT_LETTERS or _is_script(law, k)}
    if law and (law[0].text != r"\sim" or indices - {*name.letters}):
        raise NotRead(f"the subscript {spelling(below)} on an expectation is not read")
    drawn = rf" \sim {harmless(law[1:])}".replace("{", " {") if law else ""
    symbol = Symbol(rf"\mathcal{{F}}_{{\setminus {name.stem}{drawn}}}", name.slots)
    return Node("field", (Node("name", symbol=name),), symbol=symbol)


def history(listed: list[Token]) -> Node:
    """The σ-field of a list such as x_1, …, x_t."""
    script = compound(listed)
    return Node("field", symbol=script._replace(stem=rf"\mathcal{{F}}_{{{script.stem}}}"))


def _is_script(tokens: list[Token], place: int) -> bool:
    """Whether the token at that ``place`` is a letter that opens a subscript or a superscript."""
    before = [token.text for token in tokens[:place] if token.text not in ("{", "(")]
    return is_letter(tokens[place].text) and before[-1:] in (["_"], ["^"])
