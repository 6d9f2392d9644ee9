"""A tree as LaTeX, with the brackets that leave it one reading."""

import re

from gametools.latex.tree import RELATIONS, USUAL, Node, Slot, Symbol

_TEMPLATES = {
    "divide": r"\frac{{{}}}{{{}}}",
    "dot": r"\langle {}, {} \rangle",
    "norm": r"\lVert {} \rVert",
    "abs": r"\lvert {} \rvert",
    "sqrt": r"\sqrt{{{}}}",
    "exp": r"\exp({})",
    "log": r"\ln({})",
    "covariance": r"\operatorname{{Cov}}({}, {})",
}
_CLOSED = ("name", "dot", "norm", "abs", "call", "gradient", "projection")


def slot_text(slot: Slot) -> str:
    terms = (f"{c:+}" if not letter else {1: "+", -1: "-"}.get(c, f"{c:+}") + letter for letter, c in slot)
    return "".join(terms).removeprefix("+") or "0"


def symbol_text(symbol: Symbol) -> str:
    text = symbol.stem
    for slot in symbol.slots:
        text = text.replace("#", slot_text(slot), 1)
    return text


def latex(node: Node) -> str:
    """The reading of ``node``. It holds only commands of ours and the letters of names."""
    op, args = node.op, node.args
    if op in RELATIONS:
        return f"{latex(args[0])} {op} {latex(args[1])}"
    if op in _TEMPLATES:
        return _TEMPLATES[op].format(*map(latex, args))
    if op == "number":
        whole, parts = node.value.as_integer_ratio()
        return str(whole) if parts == 1 else rf"\frac{{{whole}}}{{{parts}}}"
    if op in ("name", "field", "function"):
        return symbol_text(node.value)
    if op in ("call", "gradient", "projection"):
        return "\\nabla " * (op == "gradient") + f"{symbol_text(node.value)}({latex(args[0])})"
    if op == "add":
        rest = (f"- {_term(arg.args[0])}" if arg.op == "negate" else f"+ {_term(arg)}" for arg in args[1:])
        return " ".join([latex(args[0]) if args[0].op == "negate" else _term(args[0]), *rest])
    if op == "negate":
        return "-" + _term(args[0])
    if op == "multiply":
        last = args[0].args[1] if args[0].op == "multiply" else args[0]
        left = f"({latex(args[0])})" if last.op == "sum" else _term(args[0])
        right = _term(args[1])
        is_mixed = last.op == "number" and re.match(r"\\frac\{\d+\}\{\d+\}", right)
        needs_dot = is_mixed or right[0].isdigit() or (right[0] == "(" and last.op == "name")
        return left + (r" \cdot " if needs_dot else " ") + right
    if op in ("power", "transpose"):
        base = latex(args[0])
        is_closed = args[0].op in _CLOSED and not (args[0].op == "name" and ("^" in base or "'" in base))
        base = base if is_closed or base.isdigit() else f"({base})"
        return base + (r"^{\top}" if op == "transpose" else f"^{{{latex(args[1])}}}")
    if op == "sum":
        skipped = "".join(rf", {node.value} \ne {latex(index)}" for index in args[3:])
        if args[2] == USUAL:
            return rf"\sum_{{{skipped.removeprefix(', ') or node.value}}} {_term(args[0])}"
        limits = f"_{{{node.value}={latex(args[1])}{skipped}}}^{{{latex(args[2])}}}"
        return rf"\sum{limits} {_term(args[0])}"
    if op in ("expect", "variance"):
        condition = r" \mid " + ", ".join(map(latex, args[1:])) if args[1:] else ""
        return (r"\mathbb{E}" if op == "expect" else r"\operatorname{Var}") + f"[{latex(args[0])}{condition}]"
    return rf"\{op}({', '.join(map(latex, args))})"


def _term(node: Node) -> str:
    return f"({latex(node)})" if node.op in ("add", "negate") else latex(node)
