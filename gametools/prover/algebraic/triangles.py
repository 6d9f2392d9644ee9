"""Sums whose limit is another sum's index, as in Σ_{t=1}^T Σ_{s=1}^t a_s.

Claim: such a sum equals the sum over the widest range of its index, with the weight 1 within its own limits and 0
outside them. The weights add up to the number of its terms.
"""

from dataclasses import replace

from gametools.formulas.tree import Node, Symbol, as_slot, slot_node
from gametools.latex.limits import WITHIN, facts_of_indicator
from gametools.latex.problem import Given, StepProblem, range_of, stating
from gametools.prover.algebraic.polynomials import Unsupported


def rectangular(problem: StepProblem) -> StepProblem:
    """``problem`` with no limit that depends on an index."""
    ranges = {letter: tuple(dict.fromkeys(map(problem.widest, own))) for letter, own in problem.indices}
    if ranges == problem.ranges:
        return problem
    facts: list[Given] = []

    def widened(node: Node) -> Node:
        node = node.over(*map(widened, node.args))
        if not node.index or (limits := problem.widest(range_of(node))) == range_of(node):
            return node
        if node.op != "sum" or node.skipped:
            raise Unsupported("a limit depends on an index")
        weight = Node("name", symbol=Symbol(WITHIN, (((node.index, 1),), *range_of(node))))
        facts.extend(facts_of_indicator(weight, ""))
        count = as_slot(node.last - node.first + 1) or ()
        fewest = dict(problem.widest((count, count))[0])
        if fewest.keys() <= {""} and fewest.get("", 0) >= 0:
            total = Node("sum", (weight, *map(slot_node, limits)), index=node.index)
            facts.append(stating(total, "=", slot_node(count)))
        return node.over(replace(weight * node.body, shape=node.shape), *map(slot_node, limits))

    wide = problem.mapped(widened)
    return replace(wide, givens=(*wide.givens, *dict.fromkeys(facts)), indices=tuple(ranges.items()))
