"""Read what stands under a sum, a maximum or an expectation."""

import re
from collections.abc import Callable
from typing import NamedTuple

from gametools.formulas.tree import USUAL, Node, Symbol, as_slot, named, number, slot_node, slot_of
from gametools.latex.names import Lexicon, NameReader, compound, is_letter, read_slot
from gametools.latex.opaque import NotRead, harmless
from gametools.latex.problem import CLIENT_LETTERS, Given, stating
from gametools.latex.tokens import Token, Unreadable, spelling, split, tokenize

EVERYTHING = named(r"n_{\mathrm{all}}")
"""How many things there are in all. A sum over a set runs over them, with the weight 1 for its members and else 0."""
_INDICATOR = r"\mathbf{1}_"
WITHIN = _INDICATOR + r"{# \in [#, #]}"
"""The stem of the weight that is 1 between two limits, and 0 outside them."""
ARGMIN = r"\arg\min"
_ROUNDS = ("t", "k", "r", "s", "n", "T", "K", r"\tau")
_MARKED_COUNT = re.compile(r"([+-]?(\d+|([a-zA-Z]|\\tau )(_\d|_\{\d\})?))+")
_LISTED = re.compile(r"(\\?\w+) ?(?:=|\\in \\\{)(\d)(?:,\d)*,?(?:\\dots |\.\.\.),?([^,]+?)(?:\\\})?")


class Binder(NamedTuple):
    """An index with its first value, its last, and the index that it skips, if any."""

    letter: str
    limits: tuple[Node, ...]
    weight: Node | None = None
    """For a sum over a set, its `indicator`."""


def indicator(letter: str, collection: list[Token]) -> Node:
    """1 if the index ``letter`` is in the set, and otherwise 0."""
    script = compound([Token(letter, 0), Token(r"\in", 0), *collection])
    return Node("name", symbol=script._replace(stem=f"{_INDICATOR}{{{script.stem}}}"))


def member(letter: str) -> Node:
    """The thing that the index ``letter`` counts. It is no whole number, as the x of Σ_{x ∈ S} x shows."""
    return Node("name", symbol=Symbol(r"\mathit{#}", (((letter, 1),),)))


def is_indicator(node: Node) -> bool:
    return node.op == "name" and node.symbol.stem.startswith((_INDICATOR + r"{{# \in ", WITHIN))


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
        return [Binder(below[0].text, (number(1), EVERYTHING), indicator(below[0].text, collection))]
    parts = split(below, ",")
    if "^" not in scripts and parts[1:] and all(part[3:] and spelling(part[1:3]) == r"\in [" for part in parts):
        return [binder for part in parts for binder in read_limits({"_": part}, parse)]
    if listed := _LISTED.fullmatch(spelling(below)):
        below = tokenize(r"{1} \le {0} \le {2}".format(*listed.groups()))
    unread = NotRead(f"the range {spelling(below)} is not read")

    def limit(tokens: list[Token], shift: int = 0) -> Node:
        if (slot := read_slot(tokens)) is not None and not shift:
            return parse(tokens)
        if slot is None and (
            not _MARKED_COUNT.fullmatch(spelling(tokens)) or (slot := as_slot(_counts(parse(tokens)))) is None
        ):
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


def _counts(limit: Node) -> Node:
    """``limit`` with each name such as t_0 as a plain one, since a slot holds no other."""
    return named(str(limit.symbol)) if limit.op == "name" else limit.over(*map(_counts, limit.args))


def marked_count(stem: str) -> Node | None:
    """The name that is spelled ``stem`` in a limit, if that is one such as t_0."""
    match = re.fullmatch(r"(.+)_\{(\d)\}", stem)
    return match and Node("name", symbol=Symbol(match[1] + "_{#}", (slot_of({"": int(match[2])}),)))


def read_field(below: list[Token], lexicon: Lexicon) -> Node:
    """A subscript on E is the round whose past is known, or a name that is averaged over, with its law."""
    if below[0].text in ("i", "j") and spelling(below[1:2]) != "_":
        raise NotRead("an expectation over an index is not read")
    slot = read_slot(below)
    if slot is not None and {*dict(slot)} <= {"", *_ROUNDS}:
        return Node("field", symbol=Symbol(r"\mathcal{F}_{#}", (slot,)))
    name, end = NameReader(below, lexicon, declaring=True).read(0)
    law = below[end:]
    indices = {token.text for k, token in enumerate(law) if token.text in CLIENT_LETTERS or _is_script(law, k)}
    if law and (law[0].text != r"\sim" or indices - {*name.letters}):
        raise NotRead(f"the subscript {spelling(below)} on an expectation is not read")
    drawn = rf" \sim {harmless(law[1:])}".replace("{", " {") if law else ""
    symbol = Symbol(rf"\mathcal{{F}}_{{\setminus {name.stem}{drawn}}}", name.slots)
    return Node("field", (Node("name", symbol=name),), symbol=symbol)


def _is_script(tokens: list[Token], place: int) -> bool:
    """Whether the token at that ``place`` is a letter that opens a subscript or a superscript."""
    before = [token.text for token in tokens[:place] if token.text not in ("{", "(")]
    return is_letter(tokens[place].text) and before[-1:] in (["_"], ["^"])
