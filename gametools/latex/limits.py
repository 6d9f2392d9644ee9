"""What stands under and over a summation sign, and under an expectation."""

import re
from collections.abc import Callable

from gametools.latex.names import Lexicon, NameReader, is_letter, read_slot
from gametools.latex.tokens import Token, Unreadable, spelling, split
from gametools.latex.tree import CLIENT_LETTERS, USUAL, Node, Symbol, as_slot, named, number

_ROUNDS = ("t", "k", "r", "s", "n", "T", "K", r"\tau")


def read_limits(
    scripts: dict[str, list[Token]], parse: Callable[[list[Token]], Node]
) -> list[tuple[str, tuple[Node, ...]]]:
    """Each index that the ``scripts`` bind, with its first value, its last, and the index it skips, if any."""
    below = scripts.get("_", [])
    unreadable = Unreadable(rf"the sum over {spelling(below) or 'nothing'} is not read. Write it as \sum_{{i=1}}^N")
    letters: list[str] = []
    first, last = USUAL, parse(scripts["^"]) if "^" in scripts else USUAL
    skipped: tuple[Node, ...] = ()
    flat = [token for token in below if token.text not in ("{", "}")]
    listed = [k for k, token in enumerate(flat) if token.text == r"\setminus"]
    if listed and len(flat) == listed[0] + 4 and flat[listed[0] + 1].text == r"\{":
        flat = [*flat[: listed[0]], Token(",", 0), flat[0], Token(r"\ne", 0), flat[-2]]
    for part in split(flat, (",", ":")):
        texts = [token.text for token in part]
        if len(texts) > 4 and texts[1] == texts[3] == r"\le":
            first, last, texts = parse(part[:1]), parse(part[4:]), texts[2:3]
        if not texts or not is_letter(texts[0]):
            raise unreadable
        if texts[1:2] == [r"\ne"] and len(texts) == 3 and not skipped:
            if letters[-1:] == texts[2:] and texts[0] in letters:
                texts.reverse()
            if letters and texts[0] != letters[-1]:
                raise unreadable
            skipped = (parse([Token(texts[2], 0)]),)
        elif texts[1:2] == ["="] and first == USUAL:
            first = parse(part[2:])
        elif texts[1:3] == [r"\in", "["] and texts[-1] == "]" and last == USUAL:
            first, last = number(1), parse(part[3:-1])
        elif texts[1:]:
            raise unreadable
        letters += [texts[0]] if texts[0] not in letters else []
    if (first == USUAL and last != USUAL) or (last == USUAL and first == number(1)):
        first, last = number(1), last
    if (last == USUAL and first not in (USUAL, number(1))) or skipped == (named(letters[-1]),):
        raise unreadable
    if any(limit != USUAL and as_slot(limit) is None for limit in (first, last, *skipped)):
        raise Unreadable("a sum's limits must be whole numbers and names, added or subtracted")
    return [(letter, (first, last, *(skipped if letter == letters[-1] else ()))) for letter in letters]


def read_field(below: list[Token], lexicon: Lexicon) -> Node:
    """A subscript on E is the round whose past is known, or a name that is averaged over, with its law."""
    if below[0].text in ("i", "j"):
        raise Unreadable("an expectation over an index is not read. Write it as a sum")
    slot = read_slot(below)
    if slot is not None and {*dict(slot)} <= {"", *_ROUNDS}:
        return Node("field", value=Symbol(r"\mathcal{F}_{#}", (slot,)))
    name, end = NameReader(below, lexicon, declaring=True).read(0)
    law = below[end:]
    if law and (law[0].text != r"\sim" or {token.text for token in law} & {*CLIENT_LETTERS} - {*name.letters}):
        raise Unreadable(f"the subscript {spelling(below)} on an expectation is not read")
    drawn = rf" \sim \mathrm{{{re.sub('[^a-zA-Z0-9]', '', spelling(law[1:]))}}}" if law else ""
    symbol = Symbol(rf"\mathcal{{F}}_{{\setminus {name.stem}{drawn}}}", name.slots)
    return Node("field", (Node("name", value=name),), symbol)
