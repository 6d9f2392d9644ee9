"""What stands under and over a summation sign."""

from collections.abc import Callable

from gametools.symbolic.steps.reading.names import is_letter
from gametools.symbolic.steps.reading.tokens import Token, Unreadable, spelling, split
from gametools.symbolic.steps.reading.tree import USUAL, Node, as_slot, named, number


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
