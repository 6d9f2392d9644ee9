"""Give each node its shape, and refuse shapes that do not fit."""

from dataclasses import replace

from gametools.formulas.operators import shape_of
from gametools.formulas.printing import latex
from gametools.formulas.tree import CALLS, RELATIONS, SCALAR, Node, Shape, Symbol, is_zero, named, number
from gametools.latex.problem import Given, is_field
from gametools.latex.tokens import Unreadable


def _described(node: Node) -> str:
    rows, columns = node.shape
    kind = "a number" if node.shape == SCALAR else "a row vector" if rows == "1" else f"a {rows} by {columns} matrix"
    return f"{latex(node)} is {f'a vector of length {rows}' if columns == '1' != rows else kind}"


class Shapes:
    """The shapes that ``givens`` declare, and those that their definitions pass on."""

    def __init__(self, givens: list[Given], e_is_constant: bool) -> None:
        self.known: dict[Symbol, Shape] = {}
        self.domains: dict[str, Shape] = {}
        self.e_is_constant = e_is_constant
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

    def typed(self, node: Node) -> Node:
        """``node`` with the shape of each part."""
        if node.op == "name":
            if node == named("e") and self.e_is_constant and not self.e_is_name:
                return Node("exp", (number(1),))
            return replace(node, shape=self._declared(node.symbol) or SCALAR)
        if node.op == "field":
            return node
        if node.op == "power" and node.args[0] == named("e") and not self.e_is_name:
            node = Node("exp", node.args[1:])
        if node.op in ("expect", "variance"):
            node = node.over(node.body, *map(_as_condition, node.conditions))
        node = node.over(*map(self.typed, node.args))
        if node.op == "power" and node.args[0].shape != SCALAR and node.args[1] == named("T"):
            node = Node("transpose", node.args[:1])
        if node.op == "multiply" and node.args[0].shape == node.args[1].shape != SCALAR and node.notation == r"\cdot":
            node = Node("dot", node.args) if node.args[0].shape[1] == "1" else node
        if node.op in RELATIONS or node.op == "add":
            shape = next((arg.shape for arg in node.args if not is_zero(arg)), SCALAR)
            node = node.over(*(replace(arg, shape=shape) if is_zero(arg) else arg for arg in node.args))
        return replace(node, shape=self._shape(node))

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


def _has_bare_e(node: Node) -> bool:
    children = node.args[1:] if node.op == "power" and node.args[0] == named("e") else node.args
    return node == named("e") or any(map(_has_bare_e, children))


def _as_condition(node: Node) -> Node:
    return replace(node, op="field") if node.op == "name" and is_field(node.symbol) else node
