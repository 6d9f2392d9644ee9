"""Which letters are indices, and over what they range."""

from dataclasses import replace

from gametools.symbolic.steps.reading.limits import USUAL
from gametools.symbolic.steps.reading.printing import latex
from gametools.symbolic.steps.reading.tokens import Unreadable
from gametools.symbolic.steps.reading.tree import CLIENT_LETTERS, Given, Node, Slot, Symbol, as_slot, named, number

Range = tuple[Slot, Slot]
_ONE: Slot = (("", 1),)


def range_of(total: Node) -> Range:
    first, last = (as_slot(limit) for limit in total.args[1:3])
    assert first is not None
    assert last is not None
    return first, last


def differing(relation: Node) -> tuple[str, ...]:
    """The two indices, if ``relation`` is i ≠ j."""
    letters = tuple(side.value.stem for side in relation.args if side.op == "name")
    return letters if relation.op == r"\ne" and len({*letters} & {*CLIENT_LETTERS}) == 2 else ()


class Indices:
    """The indices of a ``step`` and its ``givens``. ``ranges`` has each one's ranges.

    The sums ``nearby`` in the step's chain add theirs under the key "∑", so that their limits stay counts.
    """

    def __init__(self, step: Node, givens: list[Given], nearby: list[Node]) -> None:
        trees = [step, *(term for given in givens for term in given.terms if not differing(term))]
        nodes = [node for tree in trees for node in tree.walk()]
        self.stems = {node.value.stem for node in nodes if node.op == "name"}
        self.stated = {symbol.stem for given in givens for symbol in given.symbols()}
        self.declared = {subject.stem for given in givens for subject in given.subjects}
        sums = [node for node in nodes if node.op == "sum"]
        listed = [
            Node("sum", (number(0), number(1), named(last)), letter)
            for given in givens
            for letter, last in given.quantified
            if last
        ]
        self.usual = self._usual_ranges(sums + nearby + listed)
        self.ranges: dict[str, tuple[Range, ...]] = {}
        for node in sums:
            self._add(node.value, range_of(self._with_limits(node)))
        symbols = [*(s for tree in trees for s in tree.symbols()), *(s for given in givens for s in given.subjects)]
        shifted = {letter for s in symbols for slot in s.slots if len(slot) > 1 for letter, _ in slot}
        skipped = [node.args[3] for node in sums if node.args[3:]]
        counted = {node.value.stem for node in nodes if node.op == "name" and not any(node is s for s in skipped)}
        for letter in CLIENT_LETTERS:
            clients = self.usual.get(letter, self.usual[""])
            is_count = letter not in self.ranges and (letter in shifted or letter in counted)
            if not is_count and (letter not in self.ranges or self.ranges[letter][0][1] == clients[1]):
                self._add(letter, clients)

        for limits in (range_of(self._with_limits(node)) for node in nearby):
            names = {name for end in limits for name, _ in end} - {""}
            if names and names <= {symbol.stem for symbol in step.symbols()} - self.ranges.keys():
                self._add("∑", limits)

    def _add(self, letter: str, limits: Range) -> None:
        self.ranges[letter] = tuple(dict.fromkeys((*self.ranges.get(letter, ()), limits)))

    def _usual_ranges(self, sums: list[Node]) -> dict[str, Range]:
        """The range of a sum with no limits: 1..N, unless the author counts with another letter."""
        written = [(node.value, range_of(node)) for node in sums if node.args[2] is not USUAL]
        counts = [(letter, limits) for letter, limits in written if limits[0] == _ONE and letter != "t"]
        counts.sort(key=lambda count: count[0] not in CLIENT_LETTERS)
        clients: Range = (_ONE, (("N", 1),))
        if "N" in self.stems and all(limits[1] != (("n", 1),) for _, limits in counts):
            counts = []
        others = {letter: limits for letter, limits in reversed(written) if letter not in ("i", "j")}
        if "N" in self.stems and ("k", clients) in written:
            others["k"] = clients
        return {"": counts[0][1] if counts else clients, "t": (_ONE, (("T", 1),)), **others}

    def _with_limits(self, total: Node) -> Node:
        if total.args[2] is not USUAL:
            return total
        limits = self.usual.get(total.value, self.usual[""])
        return total.over(total.args[0], *map(slot_node, limits), *total.args[3:])

    def resolved(self, node: Node, outside: frozenset[str] | None = None) -> Node:
        """``node`` with every limit written, and with the powers that looked like indices made powers."""
        if outside is None:
            outside = frozenset(_letters_outside_pairs(node))
        if node.op == "name":
            return self._name_or_power(node)
        if node.op != "sum":
            return node.over(*(self.resolved(child, outside) for child in node.args))
        body, first, last, *skipped = self._with_limits(node).args
        if node.args[2] is USUAL and not _is_whole_range(*range_of(self._with_limits(node))):
            raise Unreadable(f"the sum over {node.value} needs limits: the others' may be only a part of its range")
        total = node.over(self.resolved(body, outside | {node.value}), first, last, *skipped)
        other = skipped[0].value.stem if skipped and skipped[0].op == "name" else ""
        if other in CLIENT_LETTERS and other not in outside and node.value < other and other in body.free_letters():
            return Node("sum", (total, first, last), other)  # Σ_{i≠j}, with no j in sight, is over the pairs
        return total

    def _name_or_power(self, node: Node) -> Node:
        stem, slots = node.value
        if not stem.endswith("^{#}") or stem in self.declared or len(slots[-1]) != 1:
            return node
        letter, base = slots[-1][0][0], Symbol(stem.removesuffix("^{#}"), slots[:-1])
        if letter not in CLIENT_LETTERS or (base.stem not in self.stems and base.stem != "e"):
            return node
        power = Node("power", (Node("name", value=base), named(letter)))
        if letter not in self.ranges or self.ranges[letter][0][0] != _ONE:
            return power
        if base.slots or stem in self.stated or base.stem == "e":
            return node
        raise Unreadable(
            f"it is ambiguous: {latex(node)} reads as a power or as a family. "
            rf"Write ({base.stem})^{letter} or {base.stem}_{letter}"
        )

    def given(self, given: Given) -> Given:
        return replace(given, terms=tuple(map(self.resolved, given.terms)))


def _is_whole_range(first: Slot, last: Slot) -> bool:
    """Whether it counts from 0, or from 1 to a plain name or number."""
    return not first or (first == _ONE and len(last) == 1)


def _letters_outside_pairs(node: Node) -> set[str]:
    if node.op == "sum" and node.args[3:]:
        return set()
    if not node.args:
        return node.free_letters()
    own = node.value.letters if isinstance(node.value, Symbol) else []
    inner = set().union(own, *map(_letters_outside_pairs, node.args))
    return inner - {node.value} if node.op == "sum" else inner


def slot_node(slot: Slot) -> Node:
    terms = []
    for letter, count in slot or (("", 0),):
        size = number(abs(count))
        term = size if not letter else named(letter) if abs(count) == 1 else Node("multiply", (size, named(letter)))
        terms.append(Node("negate", (term,)) if count < 0 else term)
    return terms[0] if len(terms) == 1 else Node("add", tuple(terms))
