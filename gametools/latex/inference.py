"""Infer from use the shapes that no given declares.

Each term starts with every shape that it could have, and each operator's rule strikes out those that cannot fit, as in
arc consistency. Where a choice is left, the *more general* reading is taken: a vector before a number, and a matrix
before a scaling. A number is the case d = 1 of the one and a multiple of I of the other, so a proof covers it too.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

from gametools.formulas.operators import rational, shape_of
from gametools.formulas.tree import CALLS, MEANS, SCALAR, Node, Shape, Symbol, is_zero, named
from gametools.latex.names import letter_of

Options = frozenset[Shape]
_NUMBER: Options = frozenset([SCALAR])
_OF_ARRAYS = ("norm", "1-norm", "max-norm", "other norm", "dot", "transpose")


def is_vector(shape: Shape) -> bool:
    return shape[0] != "1" == shape[1]


def is_matrix(shape: Shape) -> bool:
    return "1" not in shape


def is_array(shape: Shape) -> bool:
    return shape != SCALAR


def is_nought(node: Node) -> bool:
    """Whether ``node`` is 0, or a plain number times 0. Then it may have any shape."""
    return is_zero(node) or (node.op == "multiply" and is_zero(node.args[1]) and rational(node.args[0]) is not None)


def as_meant(node: Node) -> Node:
    """``node`` as the operator that its notation stands for, at the shapes of its operands."""
    shapes = [operand.shape for operand in node.args]
    match node.op:
        case "power" if is_array(shapes[0]) and node.args[1] == named("T"):
            return Node("transpose", node.args[:1])
        case "power" if is_matrix(shapes[0]):
            return node.body * node.body if node.args[1] == named("2") else replace(node, op="matrix power")
        case "multiply" if node.notation == r"\cdot" and shapes[0] == shapes[1] and is_vector(shapes[0]):
            return Node("dot", node.args)
        case "dot" if shapes == [SCALAR, SCALAR]:
            return Node("multiply", node.args)
        case "transpose" if shapes == [SCALAR]:
            return Node("add", node.args)
        case "norm" | "1-norm" | "max-norm" if shapes == [SCALAR]:
            return Node("abs", node.args)
        case "norm" | "1-norm" | "max-norm" if not is_vector(shapes[0]):
            below = {"norm": "_{2}" * bool(node.notation), "1-norm": "_{1}", "max-norm": r"_{\infty}"}[node.op]
            return Node("other norm", node.args, symbol=Symbol(below or "{}"))
    return node


@lru_cache(maxsize=10_000)
def _fitting(outline: Node, notation: str, options: tuple[Options, ...]) -> tuple[Options, ...]:
    """Of the ``options`` for each operand of ``outline`` and then for itself, those that fit with the others."""
    kept: list[set[Shape]] = [set() for _ in options]
    for shapes in product(*options[:-1]):
        operands = (replace(operand, shape=shape) for operand, shape in zip(outline.args, shapes, strict=True))
        if (result := shape_of(as_meant(Node(outline.op, tuple(operands), notation=notation)))) in options[-1]:
            for own, shape in zip(kept, (*shapes, result), strict=True):
                own.add(shape)
    return tuple(map(frozenset, kept))


def key_of(node: Node) -> Hashable:
    """What the terms that have one shape share: a family's stem, or a function's."""
    return node.symbol.stem if node.op == "name" else (node.op.replace("map", "call"), node.symbol.stem, len(node.args))


class Inference:
    """The shapes of the names in some formulas. A *cell* numbers a term, and ``options`` has each cell's shapes.

    ``declared`` gives a name's shape if that is known. The ``functions`` take one point to a number. The
    ``dimensions`` are those of the declared shapes, and ``fresh`` is one that is none of those.
    """

    def __init__(
        self, declared: Callable[[Symbol], Shape | None], functions: set[str], dimensions: list[str], fresh: str
    ) -> None:
        self.declared, self.functions, self.fresh = declared, functions, fresh
        sizes = ["1", fresh, *dimensions]
        self.all: Options = frozenset(product(sizes, sizes))
        self.options: list[Options] = []
        self.rules: dict[int, list[tuple[Node, tuple[int, ...]]]] = {}
        """For each cell, the operators that it is an operand or the value of, with all their cells."""
        self.unknowns: dict[Hashable, tuple[Node, int]] = {}
        self.terms: list[tuple[Node, tuple[int, ...]]] = []

    def absorb(self, formula: Node) -> bool:
        """Take in what ``formula`` says of its names. If that cannot fit with the rest, leave it out."""
        before, count = list(self.options), len(self.terms)
        demands: list[tuple[int, Options]] = []
        self._cell(formula, demands)
        if all(self._narrow(cell, options) for cell, options in demands):
            return True
        for term in self.terms[count:]:
            for cell in term[1]:
                self.rules[cell] = [rule for rule in self.rules[cell] if rule is not term]
        self.options[: len(before)], self.terms[count:] = before, []
        return False

    def _new(self, options: Iterable[Shape]) -> int:
        self.options.append(frozenset(options))
        return len(self.options) - 1

    def _unknown(self, node: Node, key: Hashable, options: Iterable[Shape]) -> int:
        if key not in self.unknowns:
            self.unknowns[key] = node, self._new(options)
        return self.unknowns[key][1]

    def _cell(self, node: Node, demands: list[tuple[int, Options]]) -> int:
        """The cell of ``node``. What its operators ask of their operands is added to the ``demands``."""
        if node.op == "name" and not (declared := self.declared(node.symbol)):
            return self._unknown(node, key_of(node), (s for s in self.all if s[0] != "1" or s == SCALAR))
        if node.op in ("name", "identity"):
            return self._new([declared if node.op == "name" and declared else node.shape])
        if node.op in ("number", "usual", "field", "function", "described") or is_nought(node):
            return self._new(self.all if is_nought(node) else _NUMBER)
        cells = [self._cell(child, demands) for child in node.args]
        if node.index:
            demands += [(cell, _NUMBER) for cell in (*cells[1:], self._cell(named(node.index), demands))]
        if node.op in CALLS and len(cells) == 1 and (node.op != "call" or node.symbol.stem in self.functions):
            point = self._unknown(node.body, ("point", node.symbol.stem), (s for s in self.all if s[1] == "1"))
            self._rule(Node("add", node.args * 2), [point, cells[0]], demands)
            return self._new(_NUMBER) if node.op == "call" else cells[0]
        if node.op in (*CALLS, "map", "opaque"):
            return self._unknown(node, key_of(node), self.all)
        cells = cells[: len(node.operands)]
        if node.op in _OF_ARRAYS and not any(self._is_number(operand) for operand in node.operands):
            demands += [(cell, self.all - _NUMBER) for cell in cells]
        if node.op in ("add", "multiply", "divide", "min", "max"):  # two at a time, as each choice is tried
            while cells[2:]:
                cells[:2] = [self._rule(node, cells[:2], demands)]
        return self._rule(node, cells, demands)

    def _is_number(self, node: Node) -> bool:
        """Whether ``node`` is a number whatever the unknowns are. Only then may its norm be an absolute value."""
        if node.op in ("name", "call"):
            return self.declared(node.symbol) == SCALAR if node.op == "name" else node.symbol.stem in self.functions
        if node.op in ("add", "multiply", "negate", "sum", "expect"):
            return (any if node.op == "add" else all)(map(self._is_number, node.operands))
        if node.op in ("divide", "power", "sign", "gradient", "projection", "transpose"):
            return self._is_number(node.body)
        return node.op not in ("map", "opaque", "identity") and not is_zero(node)

    def _rule(self, node: Node, cells: list[int], demands: list[tuple[int, Options]]) -> int:
        term = node, (*cells, own := self._new(self.all | {SCALAR}))
        self.terms.append(term)
        for cell in term[1]:
            self.rules.setdefault(cell, []).append(term)
        demands.append((own, self.options[own]))
        return own

    def _narrow(self, cell: int, options: Options) -> bool:
        """Keep the ``cell`` to the ``options``, and follow that through. False if some cell is left with none."""
        self.options[cell] &= options
        waiting = [cell]
        while waiting:
            for node, cells in self.rules.get(waiting.pop(), ()):
                exponent = [node.args[1]] if node.op == "power" and node.args[1] in _EXPONENTS else []
                outline = Node(node.op, (*[_ANY] * (len(cells) - 1 - len(exponent)), *exponent))
                fitting = _fitting(outline, node.notation, tuple(self.options[each] for each in cells))
                for each, kept in zip(cells, fitting, strict=True):
                    if not self.options[each] <= kept:
                        self.options[each] &= kept
                        waiting.append(each)
                if not all(self.options[each] for each in cells):
                    return False
        return bool(self.options[cell])

    def prefer(self, cell: int, is_wanted: Callable[[Shape], object]) -> None:
        """Keep the ``cell`` to the shapes that are wanted, if that fits."""
        wanted = frozenset(filter(is_wanted, self.options[cell]))
        if wanted and wanted != self.options[cell]:
            before = list(self.options)
            if not self._narrow(cell, wanted):
                self.options = before

    def generalise(self, is_among_prose: bool, kin: dict[str, Shape]) -> None:
        """Take the most general reading that the letters allow. ``kin`` has a declared shape for some letters.

        In a file of displays and givens alone, a name that no array touches is a number.
        """
        for cell, is_wanted in self._preferences(is_among_prose, kin):
            self.prefer(cell, is_wanted)

    def _preferences(
        self, is_among_prose: bool, kin: dict[str, Shape]
    ) -> Iterator[tuple[int, Callable[[Shape], object]]]:
        values = [(node, cell) for key, (node, cell) in self.unknowns.items() if key == key_of(node)]
        products = [(node, cells) for node, cells in self.terms if node.op == "multiply"]
        yield from ((cell, lambda shape: not is_matrix(shape)) for node, cell in values if not _may_be_matrix(node))
        for node, cell in values:
            if node.op == "name" and _is_bold(node):
                yield cell, is_matrix if _may_be_matrix(node) else is_vector
            elif (node.op == "opaque" and "matrix" in node.text) or node.symbol.stem.startswith(r"\nabla^"):
                yield cell, is_matrix
            elif node.op == "gradient":
                yield cell, is_vector if is_among_prose else bool
        for node, cells in self.terms:
            if node.op in _OF_ARRAYS[:-1] and SCALAR not in self.options[cells[0]]:
                yield cells[0], is_vector
        transposed = {node.body for node, _ in products if node.body.op == "power" and node.body.args[1] == named("T")}
        transposed |= {node.body.args[-1] for node, _ in products if node.body.op == "multiply"}
        for node, cells in self.terms:
            if node.op == "power" and node.args[1] == named("T") and node in transposed:
                yield cells[0], is_array
        if is_among_prose:
            yield from ((cell, is_vector) for key, (node, cell) in self.unknowns.items() if key != key_of(node))
            for node, cell in values:
                yield cell, lambda shape: node.op == "name" and shape == kin.get(letter_of(node.symbol.stem))  # noqa: B023
        for _, (_, right, whole) in reversed(products):
            if SCALAR not in self.options[whole]:
                yield right, is_array
        averaged = {each for node, _ in self.terms if node.op in MEANS for each in node.walk()}
        factors = {cell for node, cells in self.terms if node.op in ("multiply", "power", "add") for cell in cells[:-1]}
        for node, cell in values:
            if _may_be_matrix(node) and cell in factors and self._scales_an_array(cell):
                yield cell, is_matrix
        has_products = any(node.op in ("multiply", "power") for node, _ in self.terms)
        for node, cell in values if is_among_prose and has_products else ():
            if _may_be_matrix(node) and cell in factors and node not in averaged:
                yield cell, is_matrix if node.op == "name" or is_usual_matrix(node) else bool

    def _scales_an_array(self, cell: int) -> bool:
        """Whether the ``cell`` is a part of a factor whose product is an array."""
        reached = [cell]
        for each in reached:  # it grows
            for node, cells in self.rules.get(each, ()):
                if each in cells[:-1] and node.op in ("multiply", "add", "negate", "power", "divide", "sum", "expect"):
                    if node.op == "multiply" and any(SCALAR not in self.options[c] for c in cells[:-1] if c != each):
                        return True
                    reached += [cells[-1]] * (cells[-1] not in reached)
        return False

    def settled(self, kin: dict[str, Shape]) -> dict[Hashable, Shape]:
        """One shape for each unknown: a number if it may be, or else in its letter's dimension or a fresh one."""
        for _, cell in self.unknowns.values():
            self.prefer(cell, lambda shape: shape == SCALAR)
        for node, cell in self.unknowns.values():
            self.prefer(cell, lambda shape: shape == kin.get(letter_of(node.symbol.stem)))  # noqa: B023
        for _, cell in self.unknowns.values():
            for choice in sorted(
                self.options[cell], key=lambda s: (is_matrix(s), -s.count(self.fresh), s[0] == "1", s)
            ):
                self.prefer(cell, choice.__eq__)
        return {key: min(self.options[cell], default=SCALAR) for key, (_, cell) in self.unknowns.items()}


_ANY = named("x")
_EXPONENTS = (named("T"), named("2"))


def _is_bold(node: Node) -> bool:
    return bool(re.match(r"(\\\w+\{)*\\(mathbf|boldsymbol|vec)\{", node.symbol.stem))


def is_usual_matrix(node: Node) -> bool:
    return letter_of(node.symbol.stem) in (*"ABCHMPQW", r"\Sigma", r"\Lambda") and node.op != "opaque"


def _may_be_matrix(node: Node) -> bool:
    """A small letter is no matrix, unless its use demands that."""
    is_capital = letter_of(node.symbol.stem).lstrip("\\")[:1].isupper()
    return is_capital or node.op == "opaque" or node.symbol.stem.startswith(r"\nabla^")
