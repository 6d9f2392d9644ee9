"""What else the author may have meant, where the literal reading is the weaker one.

A proof uses none of it. A counterexample counts only if each rival reading has one too.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from gametools.latex.indices import Indices
from gametools.latex.names import letter_of
from gametools.latex.printing import latex, symbol_text
from gametools.latex.problem import Problem
from gametools.latex.tree import CLIENT_LETTERS, SCALAR, Given, Node, Symbol, named, number, slot_node, stating


class Doubt(NamedTuple):
    """``givens`` state the other reading, or are None if none can. ``reason`` is a clause, then the mend."""

    reason: str
    givens: tuple[Given, ...] | None = None


def doubts(problem: Problem, indices: Indices) -> Iterator[Doubt]:
    """What the notation of ``problem``, posed with these ``indices``, may take for granted."""
    assert problem.step
    stated = {symbol for given in problem.givens for symbol in given.symbols()}
    names = list(dict.fromkeys(node for node in problem.nodes if node.op == "name" and node.shape == SCALAR))
    for name in (name for name in names if name.value not in stated):
        if name == named("e"):
            yield Doubt(r"e may be Euler's number. Write \exp(1)", (stating(name, "=", Node("exp", (number(1),))),))
        elif name == named(r"\pi"):
            yield Doubt(r"\pi is read as any number. Bound it in a given")
        elif name == named("I") and problem.dimensions:
            yield Doubt("I may be the identity, which is not read", (stating(name, "=", number(1)),))
        elif name == named("N") and "N" not in problem.counts:
            count = Given("integer", (name.value,)), stating(name, r"\ge", number(1))
            yield Doubt(r"N may be the number of clients. Say `N \ge 1; N is an integer`", count)
        elif Node("power", (name, named("T"))) in problem.nodes and "T" not in problem.counts:
            yield Doubt(rf"{latex(name)}^T may be a transpose. Declare {latex(name)}, as a vector or a number")
    for symbol in (name.value for name in names if name.value.stem not in indices.declared):
        letter = letter_of(symbol.stem)
        is_part = symbol.stem.startswith(letter + "_{#") and letter in map(_respelled, indices.arrays)
        if is_part or (symbol.stem.endswith("'") and symbol.stem[:-1] in indices.arrays):
            yield Doubt(f"{symbol_text(symbol)} may be a coordinate or a transpose. If it is a number, declare it")
        twins = (stem for stem in indices.stated - indices.arrays if _respelled(stem) == _respelled(symbol.stem))
        if symbol.stem not in indices.stated and any(twins):
            yield Doubt(f"{symbol_text(symbol)} may be a name of the givens, spelled another way. Spell both alike")
    spellings: dict[str, Symbol] = {}
    for symbol in (name.value for name in names if name.value not in stated):
        printed = re.sub(r"\\mathrm\{(\w)\}", r"\1", symbol_text(symbol))
        if (other := spellings.setdefault(printed, symbol)) != symbol:
            yield Doubt(f"{symbol_text(symbol)} may be {symbol_text(other)}, spelled another way. Spell both alike")
    yield from _operators(problem, stated)
    yield from _limits(problem, indices)
    means = [node for node in problem.step.walk() if node.op in ("expect", "variance")]
    inside = {symbol for mean in means for symbol in mean.symbols()}
    for node in dict.fromkeys(node for node in problem.step.walk() if means and node.op == "name"):
        is_start = any(slot in ((), (("", 1),)) for slot in node.value.slots) and node.value not in inside
        if is_start and problem.is_random(node) and node.value not in problem.random_names:
            reason = f"{latex(node)} is random, as its family is. If it is not, say `{latex(node)} is fixed`"
            yield Doubt(reason, (Given("fixed", (node.value,)),))
    others = sorted(problem.varying_indices(problem.step) & {*CLIENT_LETTERS})
    if problem.singled_out and others and not problem.step.value:
        pair = named(others[0]), r"\ne", named(problem.singled_out)
        yield Doubt(rf"it may be meant for {others[0]} \ne {problem.singled_out}. Say so beside it", (stating(*pair),))


def _respelled(stem: str) -> str:
    """``stem`` with no bold face, no variant of a Greek letter, and no parentheses in its scripts."""
    return re.sub(r"\\(?:mathbf|boldsymbol)\{([^{}]*)\}|(?<=\\)var|[()\[\]]", r"\1", stem)


def _operators(problem: Problem, stated: set[Symbol]) -> Iterator[Doubt]:
    """A name that no given describes, and that only ever stands before a bracket, may be a function; δ an operator."""
    uses = Counter(node.value for node in problem.nodes if node.op == "name")
    for product in (node for node in problem.nodes if node.op == "multiply"):
        name = product.args[0].args[1] if product.args[0].op == "multiply" else product.args[0]
        is_variation = name == named(r"\delta") and not product.value and product.args[1].op == "name"
        if name.op == "name" and name.value not in stated and (product.value == "(" or is_variation):
            uses[name.value] -= 1
            if not uses[name.value] and name.value.stem not in problem.counts:
                yield Doubt(rf"{latex(name)} may be a function or an operator. For a product, write \cdot after it")


def _limits(problem: Problem, indices: Indices) -> Iterator[Doubt]:
    """A sum with no limits runs from 1 to N or T, but the author may count from 0 or with another letter."""
    stems = {node.value.stem for node in problem.nodes if node.op == "name"}
    has_start = any(() in symbol.slots for node in problem.nodes if isinstance(symbol := node.value, Symbol))
    for letter, (_, last) in indices.guessed.items():
        reason = f"the sum over {letter} was taken from 1 to {latex(slot_node(last))}. Write its limits"
        counts = {letter.upper(), *(() if last[0][0] in indices.stems else "nmMK")} & stems - {last[0][0]}
        if letter in problem.ranges and has_start and letter not in ("i", "j"):
            yield Doubt(reason)
        elif letter in problem.ranges and counts:
            yield Doubt(reason, tuple(stating(named(count), "=", slot_node(last)) for count in sorted(counts)))


def with_wider_sums(node: Node) -> Node:
    """``node`` as if each sum also took the terms after it that have its index, or else one that is subtracted."""
    terms = [with_wider_sums(child) for child in node.args]
    place = 0
    while node.op == "add" and (place := place + 1) < len(terms):
        path = [terms[place - 1]]
        while path[-1].op in ("multiply", "negate"):
            path.append(path[-1].args[-1])
        total, rest = path.pop(), terms[place:]
        plain = next((k for k, term in enumerate(rest) if any(each.op == "sum" for each in term.walk())), len(rest))
        indexed = [k + 1 for k, term in enumerate(rest[:plain]) if total.value in term.free_letters()]
        count = max(indexed, default=int(plain > 0 and rest[0].op == "negate"))
        if total.op == "sum" and count:
            wider = total.over(Node("add", (total.args[0], *rest[:count])), *total.args[1:])
            for outer in reversed(path):
                wider = outer.over(*outer.args[:-1], wider)
            terms[place - 1 : place + count] = [wider]
    return terms[0] if node.op == "add" and len(terms) == 1 else node.over(*terms)
