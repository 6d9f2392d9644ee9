"""Which letters are indices, over what they range, and which givens those ranges cannot honour."""

from collections.abc import Mapping
from dataclasses import replace

from gametools.formulas.tree import RELATIONS, SCALAR, USUAL, Node, Slot, Symbol, as_slot, named, number, slot_node
from gametools.latex.limits import EVERYTHING
from gametools.latex.parser import ITERATE
from gametools.latex.problem import CLIENT_LETTERS, Given, Range, UnusableGiven, range_of
from gametools.latex.tokens import Unreadable

_ONE: Slot = (("", 1),)
_SIGNS = {"<": (1,), "<=": (1,), ">": (-1,), ">=": (-1,), "=": (1, -1)}


def differing(relation: Node) -> tuple[str, ...]:
    """The two indices, if ``relation`` is i ≠ j."""
    letters = tuple(side.symbol.stem for side in relation.args if side.op == "name")
    return letters if relation.op == "!=" and len({*letters} & {*CLIENT_LETTERS}) == 2 else ()


class Indices:
    """The indices of a ``step`` and its ``givens``. ``ranges`` has each one's ranges.

    The sums ``nearby`` in the step's chain add theirs under the key "∑", so that their limits stay counts.
    """

    def __init__(self, step: Node, givens: list[Given], nearby: list[Node]) -> None:
        trees = [step, *(term for given in givens for term in given.terms if not differing(term))]
        nodes = [node for tree in trees for node in tree.walk()]
        self.stems = {node.symbol.stem for node in nodes if node.op == "name"}
        self.raised = {node.body for node in nodes if node.op == "power" and node.args[1].symbols()}
        """The names that have a power with a letter in it."""
        self.stated = {symbol.stem for given in givens for symbol in given.symbols()}
        self.declared = {subject.stem for given in givens for subject in given.subjects}
        self.arrays = {s.stem for given in givens if given.shape != SCALAR for s in given.subjects}
        sums = [node for node in nodes if node.index]
        listed = [
            Node("sum", (number(0), number(1), named(last)), index=letter)
            for given in givens
            for letter, last in given.quantified
            if last
        ]
        self.usual = self._usual_ranges(sums + nearby + listed)
        self._written = [(node.index, node.last) for node in sums + nearby + listed if node.last != USUAL]
        written = {last for _, last in self._written}
        self.guessed = {
            node.index: range_of(total)
            for node in sums
            if node.last == USUAL and (total := self.with_limits(node)).args[2] not in written
        }
        """The sums that have no limits, and none to borrow."""
        self.ranges: dict[str, tuple[Range, ...]] = {}
        for node in sums:
            self._add(node.index, range_of(self.with_limits(node)))
        symbols = [*(s for tree in trees for s in tree.symbols()), *(s for given in givens for s in given.subjects)]
        shifted = {letter for s in symbols for slot in s.slots if len(slot) > 1 for letter, _ in slot}
        skipped = [node.args[3] for node in sums if node.skipped]
        counted = {node.symbol.stem for node in nodes if node.op == "name" and not any(node is s for s in skipped)}
        for letter in CLIENT_LETTERS:
            clients = self.usual.get(letter, self.usual[""])
            is_count = letter not in self.ranges and (letter in shifted or letter in counted)
            if not is_count and (letter not in self.ranges or self.ranges[letter][0][1] == clients[1]):
                self._add(letter, clients)

        for limits in (range_of(self.with_limits(node)) for node in nearby):
            names = {name for end in limits for name, _ in end} - {""}
            if names and names <= {symbol.stem for symbol in step.symbols()} - self.ranges.keys():
                self._add("∑", limits)
        self.focal = self._focal(trees[1:])
        """The client i who is left out by givens that hold for j ≠ i and do not mention i."""

    def _focal(self, terms: list[Node]) -> str:
        found = set()
        for relation in (term for term in terms if term.op in RELATIONS):
            own = set().union(*(side.free_letters for side in relation.args))
            for pair in (pair for pair in relation.distinct if not own.issuperset(pair)):
                found |= {*pair} - own
                ranges = {limits for letter in pair for limits in self.ranges.get(letter, ())}
                if len(ranges) != 1 or min(ranges)[0] != _ONE or len(found) > 1:
                    raise Unreadable(
                        rf"{pair[0]} \ne {pair[1]} needs one range from 1 for both, and one index to be left out"
                    )
        return "".join(found)

    def _add(self, letter: str, limits: Range) -> None:
        self.ranges[letter] = tuple(dict.fromkeys((*self.ranges.get(letter, ()), limits)))

    def _usual_ranges(self, sums: list[Node]) -> dict[str, Range]:
        """The range of a sum with no limits: 1..N, unless the author counts with another letter."""
        written = [(node.index, range_of(node)) for node in sums if node.last not in (USUAL, EVERYTHING)]
        counts = [(letter, limits) for letter, limits in written if limits[0] == _ONE and letter != "t"]
        counts.sort(key=lambda count: count[0] not in CLIENT_LETTERS)
        clients: Range = (_ONE, (("N", 1),))
        if "N" in self.stems and all(limits[1] != (("n", 1),) for _, limits in counts):
            counts = []
        others = {letter: limits for letter, limits in reversed(written) if letter not in ("i", "j")}
        if "N" in self.stems and ("k", clients) in written:
            others["k"] = clients
        return {"": counts[0][1] if counts else clients, "t": (_ONE, (("T", 1),)), **others}

    def with_limits(self, total: Node) -> Node:
        """The sum ``total``, with the usual limits if it has none."""
        if total.last != USUAL:
            return total
        limits = self.usual.get(total.index, self.usual[""])
        return total.over(total.body, *map(slot_node, limits), *total.skipped)

    def resolved(self, tree: Node) -> Node:
        """``tree`` with every limit written, and with the powers that looked like indices made powers."""
        outside = frozenset(_letters_outside_pairs(tree))
        bodies = (node.body for node in tree.walk() if node.index and node.skipped)
        summed = {node.index for node in tree.walk() if node.index}
        varied = set().union(*(body.free_letters for body in bodies))

        def walk(node: Node, outside: frozenset[str]) -> Node:
            if node.op == "name":
                return self._name_or_power(node)
            if not node.index:
                return node.over(*(walk(child, outside) for child in node.args))
            body, first, last, *skipped = self.with_limits(node).args
            if node.last == USUAL:
                self._require_usual(self.with_limits(node))
            total = node.over(walk(body, outside | {node.index}), first, last, *skipped)
            other = skipped[0].symbol.stem if skipped and skipped[0].op == "name" else ""
            if other not in CLIENT_LETTERS or other in outside:
                return total
            if node.index < other and other in varied:  # Σ_{i≠j}, with no j in sight
                return Node(node.op, (total, first, last), index=other)
            if node.index < other or (other in summed and other in body.free_letters):
                raise Unreadable(
                    rf"it is ambiguous: \sum_{{{node.index} \ne {other}}} may be over pairs, or skip one term. "
                    rf"Write \sum_{other} before it, or skip an index that no other sum has"
                )
            return total

        return walk(tree, outside)

    def _require_usual(self, total: Node) -> None:
        """Refuse a sum whose limits were taken from sums that may well have another range."""
        letter, last = total.index, total.last
        if not _is_whole_range(*range_of(total)):
            raise Unreadable(f"the sum over {letter} needs limits: the others' may be only a part of its range")
        own = {each for other, each in self._written if other == letter}
        is_borrowed = letter not in self.guessed and last not in (named("N"), named("n")) and not total.skipped
        if (last not in own and letter != "i") if own else is_borrowed:
            raise Unreadable(f"the sum over {letter} needs limits: they may not be those of the other sums")

    def _name_or_power(self, node: Node) -> Node:
        """A superscript that was read as a label may be a power, if the name also stands without it."""
        stem, slots = node.symbol
        mark = next((mark for mark in ("^{#}", "^{(#)}") if stem.endswith(mark)), "")
        base = Node("name", symbol=Symbol(stem.removesuffix(mark), slots[:-1]))
        is_label = not mark or node.notation == ITERATE or stem in self.declared
        if is_label or base.symbol.stem not in {*self.stems, *self.declared, "e"}:
            return node
        exponent = slot_node(slots[-1])
        letter = next((letter for letter in CLIENT_LETTERS if exponent == named(letter)), "")
        is_counter = bool(letter) and (letter not in self.ranges or self.ranges[letter][0][0] != _ONE)
        if base in self.raised and stem not in self.stated and not (letter in ("i", "j") and base.symbol.slots):
            return Node("power", (base, exponent))
        if mark == "^{#}" and (is_counter or (base == named("e") and not letter and stem not in self.stated)):
            return Node("power", (base, exponent))
        if stem in self.stated or (letter in ("i", "j") and (base.symbol.letters or mark == "^{(#)}")):
            return node
        return replace(node, notation=ITERATE)  # it may be a power, of which a family is the more general reading


def _is_whole_range(first: Slot, last: Slot) -> bool:
    """Whether it counts from 0, or from 1 to a plain name or number."""
    return not first or (first == _ONE and len(last) == 1)


def _letters_outside_pairs(node: Node) -> set[str]:
    if node.index and node.skipped:
        return set()
    if not node.args:
        return {*node.free_letters}
    own = node.symbol.letters if node.symbol else []
    inner = set().union(own, *map(_letters_outside_pairs, node.args))
    return inner - {node.index} if node.index else inner


def require_whole_ranges(given: Given, ranges: Mapping[str, tuple[Range, ...]]) -> None:
    """Refuse ``given`` if it is about only a part of the ``ranges`` of an index."""
    for letter, count in given.quantified:
        for first, last in ranges.get(letter, ()) if count and letter in given.free_letters else ():
            starts_within = dict(first).keys() == {""} and first[0][1] >= 1
            spare = _gap(Node("<=", (slot_node(last), named(count))))
            if not starts_within or spare.keys() - {""} or spare.get("", 0) < 0:
                raise UnusableGiven(given, f"{letter} is in [{count}], but it has other values here")
    if given.kind == "member" and given.subjects[0].stem in ranges:
        raise _restricts(given, given.subjects[0].stem)
    if given.kind != "relation":
        return
    gap, sides = _gap(given.terms[0]), given.terms[0].args
    for letter in ranges:
        others = [side for side in sides if side != named(letter)]
        if len(others) == 1 and not gap and not others[0].free_letters & ranges.keys():  # as in t ≥ T/2
            raise _restricts(given, letter)
    letters = sorted(gap.keys() & ranges.keys())
    if letters and given.terms[0].op == "!=":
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
    return UnusableGiven(given, f"a condition restricts the index {letter}, but givens hold for all its values")


def _gap(relation: Node) -> dict[str, int]:
    """The right side less the left, if both are whole-number combinations of names."""
    left, right = relation.args
    return dict(as_slot(Node("add", (right, Node("negate", (left,))))) or ())


def require_fixed_indices(nodes: list[Node], random: list[Symbol]) -> None:
    """Refuse ``nodes`` in which a ``random`` name is the index or a limit of a sum."""
    letters = {name.stem for name in random if not name.slots}
    for node in nodes:
        used = {node.index}.union(*(limit.free_letters for limit in node.args[1:])) if node.index else set()
        if found := sorted(used & letters):
            raise Unreadable(f"{found[0]} is random, and a sum's random index or limit is not read")
