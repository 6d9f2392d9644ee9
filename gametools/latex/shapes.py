"""Give each node its shape, and refuse shapes that do not fit."""

from dataclasses import replace

from gametools.latex.printing import latex, symbol_text
from gametools.latex.tokens import Unreadable
from gametools.latex.tree import RELATIONS, SCALAR, Given, Node, Shape, Symbol, is_field, named, number


def _described(node: Node) -> str:
    rows, columns = node.shape
    kind = "a number" if node.shape == SCALAR else "a row vector" if rows == "1" else f"a {rows} by {columns} matrix"
    return f"{latex(node)} is {f'a vector of length {rows}' if columns == '1' != rows else kind}"


def is_zero(node: Node) -> bool:
    return node.op == "number" and node.value == 0


class Shapes:
    """The shapes that ``givens`` declare, and those that their definitions pass on."""

    def __init__(self, givens: list[Given], e_is_constant: bool) -> None:
        self.known: dict[Symbol, Shape] = {}
        self.domains: dict[str, Shape] = {}
        self.e_is_constant = e_is_constant
        for given in givens:
            for subject in given.subjects if given.kind == "shape" else ():
                if self.known.setdefault(subject, given.shape) != given.shape:
                    raise Unreadable(f"{symbol_text(subject)} is given two shapes. `% clear givens` starts afresh")
        self.e_is_name = any(Symbol("e") in given.subjects or any(map(_has_bare_e, given.terms)) for given in givens)
        waiting = [
            term.args for given in givens for term in given.terms if term.op == "=" and term.args[0].op == "name"
        ]
        while waiting := [(name, body) for name, body in waiting if self._declared(name.value) is None]:
            if not any([self._pass_on(name.value, body) for name, body in waiting]):  # noqa: C419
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
            return replace(node, shape=self._declared(node.value) or SCALAR)
        if node.op == "field":
            return node
        if node.op == "power" and node.args[0] == named("e") and not self.e_is_name:
            node = Node("exp", node.args[1:])
        if node.op in ("expect", "variance"):
            node = node.over(node.args[0], *map(_as_condition, node.args[1:]))
        node = node.over(*map(self.typed, node.args))
        if node.op == "power" and node.args[0].shape != SCALAR and node.args[1] == named("T"):
            node = Node("transpose", node.args[:1])
        if node.op == "multiply" and node.args[0].shape == node.args[1].shape != SCALAR and node.value == r"\cdot":
            node = Node("dot", node.args) if node.args[0].shape[1] == "1" else node
        if node.op in RELATIONS or node.op == "add":
            shape = next((arg.shape for arg in node.args if not is_zero(arg)), SCALAR)
            node = node.over(*(replace(arg, shape=shape) if is_zero(arg) else arg for arg in node.args))
        return replace(node, shape=self._shape(node))

    def _shape(self, node: Node) -> Shape:
        op, args = node.op, node.args
        shapes = [arg.shape for arg in args]
        if op in ("negate", "expect", "sum"):
            return shapes[0]
        if op == "transpose" and shapes[0] != SCALAR:
            return shapes[0][1], shapes[0][0]
        if op == "multiply" and SCALAR in shapes:
            return shapes[shapes[0] == SCALAR]
        if op == "multiply" and shapes[0][1] == shapes[1][0]:
            return shapes[0][0], shapes[1][1]
        if op == "divide" and shapes[1] == SCALAR:
            return shapes[0]
        if op in ("add", "=", r"\ne") and len(set(shapes)) == 1:
            return shapes[0] if op == "add" else SCALAR
        if op in ("call", "gradient", "projection") and shapes[0][1] == "1":
            if self.domains.setdefault(node.value.stem, shapes[0]) == shapes[0]:
                return SCALAR if op == "call" else shapes[0]
        elif op in ("norm", "dot", "variance", "covariance"):
            operands = set(shapes[:1] if op == "variance" else shapes)
            if len(operands) == 1 and shapes[0][1] == "1" and (shapes[0] != SCALAR or op not in ("norm", "dot")):
                return SCALAR
        elif set(shapes) <= {SCALAR} and op != "transpose":
            return SCALAR
        raise self._mismatch(node)

    def _mismatch(self, node: Node) -> Unreadable:
        parts = list({arg.shape: arg for arg in reversed(node.args)}.values())[::-1]
        names = [n for arg in node.args for n in arg.walk() if n.op == "name" and not self._declared(n.value)]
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
    return replace(node, op="field") if node.op == "name" and is_field(node.value) else node
