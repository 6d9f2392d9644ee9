"""Refuse givens about an index that its range cannot honour. Read for all its values, they would say far more."""

from collections.abc import Mapping

from gametools.latex.indices import Range
from gametools.latex.tokens import Unreadable
from gametools.latex.tree import INDEX_LETTERS, Given, Node, Symbol, as_slot, named, slot_node

_SIGNS = {"<": (1,), r"\le": (1,), ">": (-1,), r"\ge": (-1,), "=": (1, -1)}


def require_whole_ranges(given: Given, ranges: Mapping[str, tuple[Range, ...]]) -> None:
    """Refuse ``given`` if it is about only a part of the ``ranges`` of an index."""
    for letter, count in given.quantified:
        for first, last in ranges.get(letter, ()) if count and letter in given.free_letters() else ():
            starts_within = dict(first).keys() == {""} and first[0][1] >= 1
            spare = _gap(Node(r"\le", (slot_node(last), named(count))))
            if not starts_within or spare.keys() - {""} or spare.get("", 0) < 0:
                raise Unreadable(f"{given.source} is for {letter} in [{count}], but {letter} has other values here")
    if given.kind == "member" and given.subjects[0].stem in ranges:
        raise _restricts(given, given.subjects[0].stem)
    if given.kind != "relation":
        return
    gap, sides = _gap(given.terms[0]), given.terms[0].args
    for letter in ranges:
        others = [side for side in sides if side != named(letter)]
        if len(others) == 1 and not gap and not others[0].free_letters() & ranges.keys():  # as in t ≥ T/2
            raise _restricts(given, letter)
    letters = sorted(gap.keys() & ranges.keys())
    if letters and given.terms[0].op == r"\ne":
        raise _restricts(given, letters[0])
    for sign in _SIGNS.get(given.terms[0].op, ()) if letters else ():
        tightest = {name: count for name, count in gap.items() if name not in letters}
        for letter in letters:
            for name, times in ranges[letter][0][sign * gap[letter] < 0]:
                tightest[name] = tightest.get(name, 0) + gap[letter] * times
        slack = sign * tightest.pop("", 0) - (given.terms[0].op in ("<", ">"))
        if slack < 0 or any(tightest.values()):  # it would fail at an end, or bound a sum's limit
            raise _restricts(given, letters[0])


def _restricts(given: Given, letter: str) -> Unreadable:
    return Unreadable(f"{given.source} restricts the index {letter}, but givens hold for all its values")


def _gap(relation: Node) -> dict[str, int]:
    """The right side less the left, if both are whole-number combinations of names."""
    left, right = relation.args
    return dict(as_slot(Node("add", (right, Node("negate", (left,))))) or ())


def require_fixed_indices(nodes: list[Node], random: list[Symbol]) -> None:
    """Refuse ``nodes`` in which a ``random`` name is an index or a limit. In σ_X it only labels."""
    letters = {name.stem for name in random if not name.slots}
    for node in nodes:
        used: set[str] = set()
        if node.op == "sum":
            used = {node.value}.union(*(limit.free_letters() for limit in node.args[1:]))
        elif node.op != "field" and isinstance(node.value, Symbol):
            used = {letter for letter in node.value.letters if node.op != "name" or letter in INDEX_LETTERS}
        if found := sorted(used & letters):
            raise Unreadable(f"{found[0]} is random, and a random index or limit is not read. Write its mean as a sum")
