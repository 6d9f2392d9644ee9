"""The guesses that a proof may owe its success to.

Most of what is inferred from use is the more general reading, so a proof covers the other too. These few are the
narrower one, as authors nearly always mean it. Each is reported unless the step also holds without it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from gametools.formulas.printing import latex
from gametools.formulas.tree import SCALAR, Node, Symbol, as_slot, named, number
from gametools.latex.doubts import lone_factors
from gametools.latex.inference import is_usual_matrix
from gametools.latex.parser import BEFORE_BRACKET
from gametools.latex.posing import IMPLIED
from gametools.latex.problem import StepProblem, stating
from gametools.latex.randomness import taken_as_known, with_less_known
from gametools.latex.shapes import taken_as
from gametools.prover.algebraic.prover import QUICK, proves
from gametools.prover.instances.search import Refuter


@lru_cache(maxsize=16)
def caveats(problem: StepProblem) -> tuple[str, ...]:
    """For a ``problem`` among prose whose step is proved. Each is a clause."""
    return tuple(clause for kind in (_known, _vectors, _functions, _factors, _empty_sums) for clause in kind(problem))


def _known(problem: StepProblem) -> Iterator[str]:
    if (names := taken_as_known(problem)) and not proves(with_less_known(problem, names), QUICK):
        yield from taken_as(list(map(str, names)), *["known under the expectation"] * 2)


def _vectors(problem: StepProblem) -> Iterator[str]:
    """The ‖A‖ of a matrix may be the spectral norm, which comes from no inner product."""
    declared = {subject.stem for given in problem.of_kind("shape") for subject in given.subjects}

    def may_be_matrix(node: Node) -> bool:
        return node.op == "name" and is_usual_matrix(node) and node.symbol.stem not in declared

    def arrays_in(norm: Node) -> list[Node]:
        return [node for node in norm.walk() if node.shape != SCALAR and not node.args]

    def general(node: Node) -> Node:
        is_open = node in norms
        node = node.over(*map(general, node.args))
        return replace(node, op="other norm", symbol=Symbol("_{op}")) if is_open else node

    norms = [node for node in problem.nodes if node.op == "norm" and all(map(may_be_matrix, arrays_in(node)))]
    names = dict.fromkeys(latex(name) for norm in norms for name in arrays_in(norm))
    if names and not proves(problem.mapped(general), QUICK):
        yield from taken_as(list(names), "a vector, and no matrix", "vectors, and no matrices")


def _functions(problem: StepProblem) -> Iterator[str]:
    """The p-norms of a function are ordered the other way than those of a vector."""
    declared = {subject.stem for given in problem.of_kind("shape") for subject in given.subjects}
    normed = (node.body for node in problem.nodes if node.op in ("1-norm", "max-norm") and node.body.op == "name")
    names = dict.fromkeys(latex(name) for name in normed if name.symbol.stem in {"f", "F"} - declared)
    yield from taken_as(list(names), "a vector, and no function", "vectors, and no functions")


def _factors(problem: StepProblem) -> Iterator[str]:
    """The u of u(a + b), if nothing shows that it is a number."""
    names = [name for name, product in lone_factors(problem) if product.notation == BEFORE_BRACKET]
    yield from taken_as(list(map(latex, names)), "a factor, and no function", "factors, and no functions")


def _empty_sums(problem: StepProblem) -> Iterator[str]:
    """Σ_{s=1}^{t−1} is taken to have a term, but t may well be 1."""
    for given in (given for given in problem.of_kind("relation") if given.source == IMPLIED):
        last, first = given.terms[0].args
        counts = dict(as_slot(last - first) or ())
        if counts.pop("", 0) < -1 and list(counts.values()) == [1]:
            wider = stating(named(*counts), ">=", number(1), IMPLIED)
            givens = tuple(wider if each is given else each for each in problem.givens)
            if Refuter(replace(problem, givens=givens)).counterexample(thorough=False):
                yield f"it fails where a sum is empty, so {latex(given.terms[0])} is taken for granted"
