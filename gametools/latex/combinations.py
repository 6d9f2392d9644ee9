"""A function defined as a weighted sum of others, such as F = (1/N) Σ F_i."""

from dataclasses import replace

from gametools.latex.printing import latex
from gametools.latex.tokens import Unreadable
from gametools.latex.tree import Given, Node


def as_combination(given: Given, functions: frozenset[str]) -> Given:
    """``given``, an equation read with its ``functions`` as plain names, as the definition of one of them."""
    name, body = given.terms[0].args

    def has_function(node: Node) -> bool:
        return any(symbol.stem in functions for symbol in node.symbols())

    def marked(node: Node) -> Node:
        carriers = [has_function(child) for child in node.args]
        if node.op == "name" and node.value.stem in functions - {name.value.stem}:
            return replace(node, op="function")
        is_scaled = (node.op == "multiply" and sum(carriers) == 1) or (node.op == "divide" and not carriers[1])
        if not (is_scaled or node.op in ("sum", "negate") or (node.op == "add" and all(carriers))) or not any(carriers):
            raise Unreadable(f"{latex(body)} is not a weighted sum of other declared functions")
        return node.over(
            *(marked(child) if carries else child for child, carries in zip(node.args, carriers, strict=True))
        )

    if name.op != "name" or name.value.slots or name.value.stem not in functions:
        raise Unreadable(f"{latex(name)} is not a declared function with no subscript")
    return Given("combination", (name.value,), (marked(body),), source=given.source)
