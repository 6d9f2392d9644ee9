"""Mutate true steps, and compare `gametools steps` with direct evaluation.

A mutant has one or two changes: a number, a sign, a name, an operation, the relation, or a given left out. A proof is
wrong if one of up to 150 random worlds violates the step or leaves it undefined. A refutation is wrong unless its
counterexample, read back from its text, meets the givens and violates the step. On the first 150 mutants the prover is
also run alone, briefly, so that a refutation cannot hide a false proof.

Run ``python -m analysis.steps_mutation [MUTANTS [SEED]]``.
"""

import ast
import copy
import ctypes
import re
import signal
import statistics
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from importlib import import_module
from random import Random

import numpy as np

from analysis.steps_cases import GROUPS
from analysis.steps_direct import TOLERANCE, VECTORS, is_relation, meets, random_world, reported_world, tree
from gametools.latex.displays import read_document
from gametools.latex.document import steps_in
from gametools.latex.tokens import Unreadable
from gametools.prover.algebraic.normal_form import MaybeUndefined
from gametools.prover.algebraic.polynomials import Unsupported
from gametools.prover.algebraic.prover import QUICK, THOROUGH, Prover, proves_by_induction
from gametools.prover.decision import decide_step

WORLDS, CPU_SECONDS, CPU_SECONDS_ALONE = 150, 10, 0.2
FIRST_ALONE = 150
FORMS = {
    **{"n2": r"\|%s\|^2", "norm": r"\lVert %s \rVert", "dot": r"\langle %s, %s \rangle", "abs": r"\left| %s \right|"},
    **{"sqrt": r"\sqrt{%s}", "exp": r"\exp(%s)", "log": r"\log(%s)", "F": "F(%s)", "dF": r"\nabla F(%s)"},
    **{"E": r"\mathbb{E}[%s]", "Var": r"\operatorname{Var}(%s)", "Given": r"\mathbb{E}[%s \mid %s]"},
    **{"S": r"(\sum_{i=1}^N (%s))", "Sj": r"(\sum_j (%s))", "Others": r"(\sum_{j \neq i} (%s))"},
    **{"St": r"(\sum_{t=1}^{T} (%s))", "P": r"\Pi(%s)", "A": "A (%s)"},
    **{ast.Add: "(%s + %s)", ast.Sub: "(%s - %s)", ast.Mult: r"(%s) (%s)", ast.Div: r"\frac{%s}{%s}"},
    **{ast.Pow: "(%s)^{%s}", ast.LtE: r"%s \le %s", ast.GtE: r"%s \geq %s", ast.Eq: "%s = %s"},
}
WORDS = {
    "smooth": "F is L-smooth",
    "strong": "F is m-strongly convex",
    "lipschitz": "F is L-Lipschitz",
    "minimum": "x^* minimizes F",
    "symmetric": "A is symmetric",
}
DECLARED = [
    r"x, y, z, u, v, g, x^*, x_i, u_i \in \mathbb{R}^d",
    r"A \in \mathbb{R}^{d \times d}",
    r"\Pi is a projection",
    "F is differentiable",
]
SWAPS = {"n2": "norm", "norm": "n2", "Sj": "Others", "Others": "Sj", "sqrt": "abs", "exp": "abs", "Var": "n2"}


def latex(node):
    if isinstance(node, ast.Constant | ast.Name):
        return ast.unparse(node).replace("best", "x^*")
    if isinstance(node, ast.Subscript):
        return f"{node.value.id}_{{{ast.unparse(node.slice)}}}"
    if isinstance(node, ast.UnaryOp):
        return f"(-{latex(node.operand)})"
    if isinstance(node, ast.Call):
        return FORMS[node.func.id] % tuple(map(latex, node.args))
    if isinstance(node, ast.BinOp):
        return FORMS[type(node.op)] % (latex(node.left), latex(node.right))
    return FORMS[type(node.ops[0])] % (latex(node.left), latex(node.comparators[0]))


def given_latex(given):
    if is_relation(given):
        return latex(tree(given))
    word, *names = given.split()
    return WORDS.get(word) or ", ".join(latex(tree(name)) for name in names) + " " + word


def mutated(step, givens, random):
    """``step`` and ``givens`` with one change."""
    step = copy.deepcopy(step)
    slots = {id(inner) for node in ast.walk(step) if isinstance(node, ast.Subscript) for inner in ast.walk(node)}
    slots |= {id(node.func) for node in ast.walk(step) if isinstance(node, ast.Call)}
    nodes = [node for node in ast.walk(step) if isinstance(node, ast.expr) and id(node) not in slots]
    node = random.choice(nodes)
    if random.random() < 0.25:
        dropped = random.choice(givens)
        return step, [given for given in givens if given != dropped or given.startswith("random")]
    if isinstance(node, ast.Compare):
        node.ops = [random.choice([ast.LtE, ast.GtE, ast.Eq])()]
    elif isinstance(node, ast.Constant):
        node.value = random.choice([node.value + 1, node.value * 2, abs(node.value - 1)])
    elif isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Pow):
        node.op = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}[type(node.op)]()
    elif isinstance(node, ast.Name):
        alike = [n.id for n in nodes if isinstance(n, ast.Name) and (n.id in VECTORS) == (node.id in VECTORS)]
        node.id = random.choice([name for name in alike if name != "t"] or alike)
    elif isinstance(node, ast.Call) and node.func.id in SWAPS:
        node.func.id = SWAPS[node.func.id]
    else:
        side = ast.BinOp(ast.Constant(random.choice([0.5, 0.99, 1.01, 2])), ast.Mult(), step.comparators[0])
        step.comparators = [side]
    return step, givens


def mutants(count, seed):
    """Distinct mutants that the reader accepts, each with its givens and its problems."""
    random, seen = Random(seed), set()
    originals = [(tree(step), givens.split("; ")) for givens, *steps in GROUPS for step in steps]
    seen.update((ast.unparse(step), *givens) for step, givens in originals)
    while count:
        step, givens = random.choice(originals)
        for _ in range(random.choice([1, 1, 2])):
            step, givens = mutated(step, givens, random) if givens else (step, givens)
        if (key := (ast.unparse(step), *givens)) not in seen:
            seen.add(key)
            with suppress(Unreadable):  # a change can make shapes clash
                yield step, givens, posed(step, givens)
                count -= 1


def posed(step, givens):
    text = latex(step) + "".join(map(given_latex, givens))
    counts = [rf"{name} \in \mathbb{{Z}}; {name} \ge 1" for name in "NT" if name in text]
    (unposed,) = steps_in(read_document(latex(step)), [*DECLARED, *counts, *map(given_latex, givens)])
    return unposed.problems()


def is_violated(step, givens):
    """Whether some random world that meets the givens violates the step, or leaves it undefined."""
    rng = np.random.default_rng(0)
    worlds = (random_world(givens, rng) for _ in range(WORLDS))
    return any(not world.violation(step) <= TOLERANCE and meets(world, givens, 1e-12) for world in worlds)


def bearing_on(step, givens):
    """The givens that a chain of shared names links to the step. A counterexample leaves the others out."""

    def names(text):
        text = WORDS.get(text, text).replace("x^*", "best").replace("dF", "F")
        return set(re.findall(r"\b(?:best|[A-DFGLa-hk-su-z])\b\[?", text))

    known = names(ast.unparse(step))
    for _ in givens:
        known = known.union(*(names(given) for given in givens if names(given) & known))
    return [given for given in givens if names(given) & known]


@contextmanager
def within(seconds):
    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.05)  # again, if a destructor swallows the first
    try:
        with suppress(TimeoutError, ctypes.ArgumentError):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def study(count, seed):
    """The tally of outcomes, the mutants that were wrongly decided, and the CPU seconds of each decision."""
    for module in ("sympy", "scipy.optimize", "mpmath"):  # a time limit must not cut an import short
        import_module(module)
    tally, wrong, seconds = Counter(), [], []
    for step, givens, problems in mutants(count, seed):
        started, decision, alone = time.process_time(), None, False
        with within(CPU_SECONDS):
            decision = decide_step(problems)
        seconds.append(time.process_time() - started)
        verdict = decision.verdict if decision else "unknown"
        if verdict == "refuted" and len(seconds) <= FIRST_ALONE:
            with within(CPU_SECONDS_ALONE), suppress(MaybeUndefined, Unsupported):
                alone = Prover(problems[0]).proves(QUICK) or proves_by_induction(problems[0])
                alone = alone or Prover(problems[0]).proves(THOROUGH)
        with np.errstate(all="ignore"):
            is_false = is_violated(step, givens)
            if verdict == "refuted":
                world = reported_world(decision.counterexample)
                is_right = not alone and meets(world, bearing_on(step, givens), 1e-6) and world.violation(step) > 1e-12
            else:
                is_right = verdict == "unknown" or not is_false
        tally[verdict, "violated" if is_false else "not violated"] += 1
        wrong += [] if is_right else [(ast.unparse(step), givens, decision, alone)]
    return tally, wrong, seconds


if __name__ == "__main__":
    tally, wrong, seconds = study(*(int(word) for word in [*sys.argv[1:], 0][:2])) if sys.argv[1:] else study(1000, 0)
    for (verdict, direct), number in sorted(tally.items()):
        print(f"{verdict:8} and {direct:12} by direct evaluation: {number}")
    print(*wrong, f"Wrongly decided: {len(wrong)} of {tally.total()}", sep="\n")
    print(f"CPU seconds to decide: median {statistics.median(seconds):.3f}, longest {max(seconds):.1f}")
    sys.exit(bool(wrong))
