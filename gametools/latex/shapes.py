"""Give each node its shape, as declared or as `inference` finds it, and refuse shapes that do not fit."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from gametools.formulas.operators import OPERATORS, shape_of
from gametools.formulas.printing import latex
from gametools.formulas.tree import ARGMIN, CALLS, RELATIONS, SCALAR, Node, Shape, Symbol, is_zero, named, number
from gametools.latex.inference import Inference, as_meant, is_matrix, is_nought, key_of
from gametools.latex.names import letter_of
from gametools.latex.problem import FUNCTION_KINDS, Given, UnusableGiven, is_field
from gametools.latex.tokens import Unreadable

SECOND_DIMENSION = "d'"
"""That of an undeclared vector, if d has another use."""
_MAX_DIMENSIONS = 12
_IDENTITY = re.compile(r"(I|\\(?:mathbf|boldsymbol|mathbb)\{I\})(_\{#\})?")


def _described(node: Node) -> str:
    rows, columns = node.shape
    kind = "a number" if node.shape == SCALAR else "a row vector" if rows == "1" else f"a {rows} by {columns} matrix"
    return f"{latex(node)} is {f'a vector of length {rows}' if columns == '1' != rows else kind}"


class Shapes:
    """The shapes that ``givens`` declare, and those that their definitions pass on. `infer` finds the rest."""

    def __init__(self, step: Node, givens: list[Given]) -> None:
        self.step, self.givens = step, givens
        self.inferred: dict[Hashable, Shape] = {}
        self.has_matrix_sum = False
        nodes = [*step.walk(), *(node for given in givens for node in given.nodes())]
        self.functions = {
            node.symbol.stem for node in nodes if node.op in ("gradient", "function") and not node.args[1:]
        }
        """Those that take one point to a number."""
        self.functions.update(g.subjects[0].stem for g in givens if g.kind in (*FUNCTION_KINDS[1:], "combination"))
        self.described = {given.subjects[0].stem for given in givens if given.kind == "function"}
        self.letters = {letter for node in nodes for letter in node.free_letters}
        self.known: dict[Symbol, Shape] = {}
        self.domains: dict[str, Shape] = {}
        self.e_is_constant = any(map(_goes_with_e, step.walk()))
        for given in givens:
            for subject in given.subjects if given.kind == "shape" else ():
                if self.known.setdefault(subject, given.shape) != given.shape:
                    raise Unreadable(f"{subject} is given two shapes. `% clear givens` starts afresh")
        self.e_is_name = any(Symbol("e") in given.subjects or any(map(_has_bare_e, given.terms)) for given in givens)
        waiting = [
            term.args for given in givens for term in given.terms if term.op == "=" and term.args[0].op == "name"
        ]
        while waiting := [(name, body) for name, body in waiting if self._declared(name.symbol) is None]:
            if not any([self._pass_on(name.symbol, body) for name, body in waiting]):  # noqa: C419
                break

    def _pass_on(self, symbol: Symbol, body: Node) -> bool:
        try:
            shape = self.typed(body).shape
        except Unreadable:
            shape = SCALAR  # it may wait for another definition; if not, it is refused when its turn comes
        self.domains.clear()
        if shape != SCALAR:
            self.known[symbol] = shape
        return shape != SCALAR

    def _declared(self, symbol: Symbol) -> Shape | None:
        """A shape declared for x_t or x_i holds for the whole family."""
        family = (shape for other, shape in self.known.items() if other.stem == symbol.stem and other.letters)
        return self.known.get(symbol) or next(family, None)

    def infer(self, uses: Iterable[Node], is_among_prose: bool, generalises: bool) -> None:
        """From the step and the givens, and then from such other ``uses`` as fit with them."""
        dimensions = list(dict.fromkeys(size for shape in self.known.values() for size in shape if size != "1"))
        if len(dimensions) > _MAX_DIMENSIONS:
            raise Unreadable(f"its givens have over {_MAX_DIMENSIONS} dimensions")
        fresh = SECOND_DIMENSION if "d" in (*self.letters, *dimensions) else "d"
        inference = Inference(self._declared, self.functions, dimensions, fresh)
        if not inference.absorb(self.step):
            self.typed(self.step)  # it names the cause, if the declared shapes show it
            raise Unreadable(f"no shapes of its names fit {latex(self.step)}. Declare each vector")
        for given in self.givens:
            if not all(map(inference.absorb, _formulas(given))):
                raise UnusableGiven(given, "the shapes do not fit those of the step. Declare each vector")
        for formula in uses:
            inference.absorb(formula)
        kin = {letter_of(symbol.stem): shape for symbol, shape in self.known.items() if shape != SCALAR}
        if generalises:
            inference.generalise(is_among_prose, kin)
        self.inferred = inference.settled(kin)
        sums = (cells[-1] for node, cells in inference.terms if node.op == "add" and "I" in node.stems())
        self.has_matrix_sum = any(all(map(is_matrix, inference.options[cell])) for cell in sums)
        self.domains.clear()

    def guesses(self, nodes: list[Node]) -> Iterator[str]:
        """What was inferred of the typed ``nodes``."""
        names = [n for n in nodes if n.op == "name" and n.shape != SCALAR and not self._declared(n.symbol)]
        names = [name for name in names if not name.symbol.stem.startswith(ARGMIN)]
        for one, several, own in (
            ("a vector", "vectors", [name for name in names if not is_matrix(name.shape)]),
            ("a matrix", "matrices", [name for name in names if is_matrix(name.shape)]),
            ("the identity", "", [node for node in nodes if node.op == "identity"][:1]),
        ):
            yield from taken_as(
                [latex(node) for node in {n.symbol.stem: n for n in own[::-1]}.values()][::-1], one, several
            )

    def typed_given(self, given: Given) -> Given:
        try:
            return given.mapped(self.typed)
        except Unreadable as error:
            raise UnusableGiven(given, error) from None

    def typed(self, node: Node) -> Node:
        """``node`` with the shape of each part."""
        if node.op == "name":
            return self._name(node)
        if node.op in ("field", "identity"):
            return node
        if is_nought(node):
            return number(0)
        if node.op == "power" and node.args[0] == named("e") and not self.e_is_name:
            node = Node("exp", node.args[1:]) if self._name(node.body).shape == SCALAR else node
        if node.op in ("expect", "variance"):
            node = node.over(node.body, *map(_as_condition, node.conditions))
        node = as_meant(node.over(*map(self.typed, node.args)))
        if node.op in (*CALLS, "map", "opaque") and not self._is_plain_call(node):
            return self._uninterpreted(node)
        if (closed_form := OPERATORS[node.op].closed_form) and not closed_form(*node.args):
            raise Unreadable(f"{latex(node)} is read only for numbers, and not for matrices")
        if node.op in RELATIONS or node.op == "add":
            shape = next((arg.shape for arg in node.args if not is_zero(arg)), SCALAR)
            node = node.over(*(replace(arg, shape=shape) if is_zero(arg) else arg for arg in node.args))
        return replace(node, shape=self._shape(node))

    def _name(self, node: Node) -> Node:
        if declared := self._declared(node.symbol):
            return replace(node, shape=declared)
        shape = self.inferred.get(key_of(node), SCALAR)
        if node == named("e") and self.e_is_constant and not self.e_is_name and shape == SCALAR:
            return Node("exp", (number(1),))
        spelt = _IDENTITY.fullmatch(node.symbol.stem)  # a plain I may also count, and so scale a vector
        if spelt and shape[0] == shape[1] != "1" and (spelt[1] != "I" or self.has_matrix_sum):
            return Node("identity", shape=shape)
        return replace(node, shape=shape)

    def _is_plain_call(self, node: Node) -> bool:
        """Whether it is of a function from one point to a number, or is a gradient or a projection."""
        if node.op not in CALLS or len(node.args) != 1:
            return False
        is_number = node.symbol.stem in self.described and self.inferred.get(key_of(node), SCALAR) == SCALAR
        return node.op != "call" or node.symbol.stem in self.functions or (is_number and node.body.shape[1] == "1")

    def _uninterpreted(self, node: Node) -> Node:
        shape = self.inferred.get(key_of(node), node.shape)
        if node.op not in CALLS:
            return replace(node, shape=shape)
        # The braces print nothing. They set the map apart from a name or a plain function with its stem.
        stem = r"\nabla " * (node.op == "gradient") + node.symbol.stem + "{}"
        return Node("map", node.args, symbol=node.symbol._replace(stem=stem), shape=shape)

    def _shape(self, node: Node) -> Shape:
        """By the operator's rule. A function also takes points of one shape throughout."""
        shape = shape_of(node)
        if shape and (
            node.op not in CALLS or self.domains.setdefault(node.symbol.stem, node.body.shape) == node.body.shape
        ):
            return shape
        raise self._mismatch(node)

    def _mismatch(self, node: Node) -> Unreadable:
        parts = list({arg.shape: arg for arg in reversed(node.args)}.values())[::-1]
        names = [n for arg in node.args for n in arg.walk() if n.op == "name" and not self._declared(n.symbol)]
        mend = r"Declare each vector, as in `% given: x \in \mathbb{R}^d`, and each function, as in `F is convex`"
        if node.op == "multiply":
            dot = Node("dot", node.args)
            mend = f"It could be {latex(dot)} or {latex(node.over(node.args[0], Node('transpose', node.args[1:])))}"
        elif node.op in ("power", "abs"):
            mend = f"Write {latex(Node('norm', node.args[:1]))} for a length"
        elif not names:
            mend = ""
        cause = f"the shapes do not fit in {latex(node)}: {' and '.join(map(_described, parts))}"
        return Unreadable(f"{cause}. {mend}" if mend else cause)


def taken_as(names: list[str], one: str, several: str) -> list[str]:
    """The clause that says what the ``names`` are taken as, if there are any."""
    listed = ", ".join(names[:8]) + ", …" * (len(names) > 8)
    return [f"{listed} are taken as {several}" if names[1:] else f"{listed} is taken as {one}"] * bool(names)


def _formulas(given: Given) -> list[Node]:
    """What ``given`` says of shapes."""
    if given.kind == "minimizer":
        return [Node("gradient", given.terms, symbol=given.subjects[0])]
    if given.kind in ("smooth", "strongly convex", "Lipschitz", "integer"):
        return [Node("abs", (term,)) for term in given.terms or [Node("name", symbol=given.subjects[0])]]
    if given.kind == "symmetric":
        matrix = Node("name", symbol=given.subjects[0])
        return [Node("=", (matrix, Node("transpose", (matrix,))))]
    return list(given.terms)


def _goes_with_e(node: Node) -> bool:
    """Whether ``node`` is an exponential, a logarithm, or a power such as (1 + 1/K)^K."""
    if node.op != "power":
        return node.op in ("exp", "log")
    base, exponent = node.args
    return base == named("e") or (base.op == "add" and base.body == number(1) and bool(exponent.symbols()))


def _has_bare_e(node: Node) -> bool:
    children = node.args[1:] if node.op == "power" and node.args[0] == named("e") else node.args
    return node == named("e") or any(map(_has_bare_e, children))


def _as_condition(node: Node) -> Node:
    return replace(node, op="field") if node.op == "name" and is_field(node.symbol) else node
