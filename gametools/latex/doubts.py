"""Notation that its author may have meant otherwise than it reads. `DOUBTS` has a row for each kind.

Where the literal reading could prove a false step, the step is refused. Where it could only refute a true one, a
proof stands, but a counterexample counts only if the step also fails under the other reading.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from fractions import Fraction
from string import ascii_lowercase
from typing import Any, NamedTuple

from gametools.formulas.printing import latex
from gametools.formulas.tree import CALLS, MEANS, SCALAR, Node, Symbol, apply, named, number, slot_node
from gametools.latex.indices import Indices
from gametools.latex.names import Lexicon, letter_of
from gametools.latex.parser import (
    AFTER_OPERATOR,
    AFTER_SLASH,
    BASED,
    BEFORE_BRACKET,
    MIXED,
    OPEN_ENDED,
    UNBASED,
    UNBRACKETED,
    parse,
)
from gametools.latex.problem import CLIENT_LETTERS, INDEX_LETTERS, Given, StepProblem, stating
from gametools.latex.tokens import Token, Unreadable

_OPERATOR = re.compile(r"\\Delta$|\\mathrm\{[a-zA-Z]{2}|\\math(cal|scr)")
_USUAL_LAW = re.compile(r"[PQq]|\\(mu|nu|pi)")
_MARKED = re.compile(r"'|\\(bar|hat|tilde)(?![a-z])")

Findings = Iterator[tuple[Any, ...]]
"""For each place in doubt, the parts that its advice and its other reading need."""


class DoubtStage(Enum):
    WRITTEN = auto()
    """The test takes one side of a relation, as it was parsed. What it finds is refused."""
    MAY_PROVE = auto()
    """The test takes a `ParsedStep` step. What it finds is refused."""
    MAY_REFUTE = auto()
    """The test takes a `ParsedStep` step. What it finds is an `Alternative`."""


class Doubt(NamedTuple):
    """``other`` makes the other reading of a finding: a formula, or givens. It is None if none can be stated.

    ``advice`` is a clause, then the mend. {0}, {1} are the finding's parts, and {other} is the other formula.
    """

    stage: DoubtStage
    test: Callable[[Any], Iterable[tuple[Any, ...]]]
    other: Callable[..., Node | list[Given]] | None
    advice: str


class ParsedStep(NamedTuple):
    """A step as it was ``parsed``, and as the ``step`` of its ``problem``.

    ``random`` has the random names of all the givens, whether they are connected to the step or not.
    """

    parsed: Node
    step: Node
    problem: StepProblem
    indices: Indices
    random: list[Symbol]


class Alternative(NamedTuple):
    """What else the author may have meant: more givens, another step, or None if that cannot be stated."""

    advice: str
    reading: Node | list[Given] | None = None


def alternatives(stage: DoubtStage, subject: Node | ParsedStep) -> Iterator[Alternative]:
    """What each doubt of this ``stage`` finds in the ``subject``."""
    for doubt in (doubt for doubt in DOUBTS if doubt.stage is stage):
        for parts in doubt.test(subject):
            other = doubt.other(*parts) if doubt.other else None
            shown = (latex(part) if isinstance(part, Node) else part for part in parts)
            yield Alternative(doubt.advice.format(*shown, other=isinstance(other, Node) and latex(other)), other)


def refuse_doubtful(stage: DoubtStage, subject: Node | ParsedStep) -> None:
    for alternative in alternatives(stage, subject):
        raise Unreadable(alternative.advice)


def read_formula(tokens: Iterable[Token], lexicon: Lexicon) -> Node:
    """The tree of ``tokens``, if they have just one reading."""
    refuse_doubtful(DoubtStage.WRITTEN, formula := parse(list(tokens), lexicon))
    return formula


# How far an operator reaches


def _marked(notation: str) -> Callable[[Node], Findings]:
    return lambda formula: ((node,) for node in formula.walk() if node.notation == notation)


def _under_the_slash(product: Node) -> Node:
    quotient, factor = product.args
    return quotient.args[0] / (quotient.args[1] * factor)


def _inside_the_operator(node: Node) -> Node:
    operator, rest = node.args
    return operator.over(node.over(operator.body, rest), *operator.conditions)


def _mixed_numbers(formula: Node) -> Findings:
    for (product,) in _marked(MIXED)(formula):
        fraction = product.args[1]
        if fraction.op == "divide" and all(each.op == "number" for each in fraction.args):
            yield (_last_factor(product.args[0]) * fraction,)


def _random_before_the_last(posed: ParsedStep) -> Findings:
    """E X Y takes both factors. That is in doubt if both are random."""
    for product in posed.problem.nodes:
        if product.notation == UNBRACKETED and all(map(posed.problem.is_random, product.args)):
            yield apply("expect", product.args[0]) * product.args[1], product


def _open_ended_operators(posed: ParsedStep) -> Findings:
    """A logarithm with no brackets may take in the next factor, and such an expectation any random one after it."""

    def found_in(node: Node, right: Node, is_last: bool) -> tuple[Node, Node] | None:
        """The operator, and ``node`` without it."""
        if node.notation == OPEN_ENDED and (right.notation, right.op) != (OPEN_ENDED, node.op):
            return (node, node.body) if (is_last if node.op == "log" else posed.problem.is_random(right)) else None
        if node.notation == BASED:
            return (node, node.args[1].body) if found_in(node.args[1], right, is_last) else None
        for place in {"multiply": (1, 0), "divide": (0,), "transpose": (0,)}.get(node.op, ()):
            if found := found_in(node.args[place], right, is_last and place == 1):
                return found[0], node.over(*node.args[:place], found[1], *node.args[place + 1 :])
        return None

    for product in (node for node in posed.problem.nodes if node.op in ("multiply", "divide")):
        if found := found_in(product.args[0], product.args[1], is_last=True):
            yield product, *found


def _taking_in(product: Node, operator: Node, rest: Node) -> Node:
    inside = product.over(rest, product.args[1])
    if operator.notation == BASED:  # the change of base stays outside
        return operator.over(operator.args[0], operator.args[1].over(inside))
    return operator.over(inside, *operator.conditions)


def _sums_before_terms(posed: ParsedStep) -> Findings:
    if (wider := with_wider_sums(posed.parsed)) != posed.parsed:
        yield (wider,)


def with_wider_sums(node: Node) -> Node:
    """``node`` as if each sum also took the terms after it that have its index, or else one that is subtracted."""
    terms = [with_wider_sums(child) for child in node.args]
    place = 0
    while node.op == "add" and (place := place + 1) < len(terms):
        path = [terms[place - 1]]
        while path[-1].op in ("multiply", "negate"):
            path.append(path[-1].args[-1])
        total, rest = path.pop(), terms[place:]
        plain = next((k for k, term in enumerate(rest) if any(each.index for each in term.walk())), len(rest))
        indexed = [k + 1 for k, term in enumerate(rest[:plain]) if total.index in term.free_letters]
        count = max(indexed, default=int(plain > 0 and rest[0].op == "negate"))
        if total.op == "sum" and count:
            wider = total.over(Node("add", (total.body, *rest[:count])), *total.args[1:])
            for outer in reversed(path):
                wider = outer.over(*outer.args[:-1], wider)
            terms[place - 1 : place + count] = [wider]
    return terms[0] if node.op == "add" and len(terms) == 1 else node.over(*terms)


# Functions and operators that are read as factors, and so as linear


def _last_factor(node: Node) -> Node:
    return node.args[-1] if node.op == "multiply" else node


def _factors_before(problem: StepProblem, is_like_a_call: Callable[[Node, Node], object]) -> Findings:
    """Each name that is written as a function or an operator is, those products, and whether it is never alone."""
    uses = Counter(node.symbol.stem for node in problem.nodes if node.op == "name")
    uses.update(subject.stem for given in problem.of_kind("shape", "integer", "fixed") for subject in given.subjects)
    products: dict[str, list[Node]] = {}
    for node in (node for node in problem.nodes if node.op == "multiply"):
        if (name := _last_factor(node.args[0])).op == "name" and is_like_a_call(name, node):
            products.setdefault(name.symbol.stem, []).append(node)
    for stem, own in products.items():
        yield _last_factor(own[0].args[0]), own, len(own) >= uses[stem] and stem not in problem.counts


def _is_like_a_call(name: Node, product: Node) -> object:
    return product.notation == BEFORE_BRACKET or (not product.notation and _OPERATOR.match(name.symbol.stem))


def _operators_as_factors(posed: ParsedStep) -> Findings:
    for name, products, is_never_alone in _factors_before(posed.problem, _is_like_a_call):
        if is_never_alone and not products[0].notation and name.shape == SCALAR:
            yield (name,)


def _functions_as_factors(posed: ParsedStep) -> Findings:
    """A name that is a function elsewhere. That happens only if the formulas were read with different lexicons."""
    functions = {node.symbol.stem.removesuffix("{}") for node in posed.problem.nodes if node.op in ("map", *CALLS)}
    for name, products, _ in _factors_before(posed.problem, _is_like_a_call):
        if name.symbol.stem in functions and any(product.notation for product in products):
            yield (name,)


def lone_factors(problem: StepProblem) -> Iterator[tuple[Node, Node]]:
    """The C of C(a + b) and the δ of δM, if they have no other use. Each comes with its first product."""

    def is_like_a_call(name: Node, product: Node) -> bool:
        is_variation = name == named(r"\delta") and not product.notation and product.args[1].op == "name"
        return product.notation == BEFORE_BRACKET or is_variation

    for name, products, is_never_alone in _factors_before(problem, is_like_a_call):
        if is_never_alone and not any(name.symbol in given.symbols() for given in problem.givens):
            yield name, products[0]


# Names that are read as fixed, and so would leave every expectation


def _names(node: Node) -> list[Node]:
    return [each for each in node.walk() if each.op == "name"]


def _means(posed: ParsedStep) -> list[Node]:
    return [node for node in posed.problem.nodes if node.op in MEANS]


def _means_of_nothing_random(posed: ParsedStep) -> Findings:
    problem = posed.problem
    for mean in (mean for mean in _means(posed) if not any(map(problem.is_random, mean.operands))):
        names = {name.symbol for name in _names(mean.body)}
        is_in_step = any(mean is each for each in posed.step.walk())
        is_slip = mean.args[1:] or not problem.random_names or not is_in_step
        if is_slip and names and not names & {*problem.declared_fixed}:
            yield (mean,)


def _both_random_and_fixed(posed: ParsedStep) -> Findings:
    problem = posed.problem
    for fixed in (name for name in problem.declared_fixed if problem.ranges.keys() & name.letters or not name.slots):
        if any(problem.overlap(fixed, other) for other in problem.declared_random):
            yield (fixed,)


def _fixed_in_a_random_family(posed: ParsedStep) -> Findings:
    problem, means = posed.problem, _means(posed)
    families = {name.stem for name in problem.declared_random if name.letters}
    settled = {*problem.declared_fixed, *(equation.args[0].symbol for equation in problem.equations)}
    bodies = [*(mean.body for mean in means), *(equation.args[1] for equation in problem.equations if means)]
    for name in (name for body in bodies for name in _names(body)):
        if name.symbol.stem in families and name.symbol not in settled and not problem.is_random(name):
            yield (name,)


def _made_constant(posed: ParsedStep) -> Findings:
    """An equation with just one random part, if only arithmetic joins that to the rest."""
    problem = posed.problem

    def random_parts(node: Node) -> list[Node]:
        if node.op in ("=", "add", "negate", "multiply", "divide"):
            return [part for child in node.args for part in random_parts(child)]
        return [node] * problem.is_random(node)

    for given in (given for given in problem.of_kind("relation") if given.terms[0].op == "="):
        varying = random_parts(given.terms[0])
        if len(varying) == 1 and varying[0].op == "name" and varying[0].symbol in problem.declared_random:
            yield given.source, varying[0]


def _derived_from_random(posed: ParsedStep) -> Findings:
    """The x̄, x′ or x_0 of a random x, a y_x, and what is conditioned on, are seldom meant as fixed. The μ of μ̂ is."""
    problem = posed.problem
    stated = {symbol for given in problem.of_kind("relation", "minimizer") for symbol in given.symbols()}
    plain = [name for name in posed.random if not _MARKED.search(name.stem)]

    def is_derived(name: Symbol) -> bool:
        kin = (other for other in plain if letter_of(other.stem) == letter_of(name.stem))
        is_marked = any(_MARKED.search(name.stem) or len(name.slots) > len(other.slots) for other in kin)
        is_marked |= any(Symbol(letter) in posed.random for letter in name.letters)
        return is_marked and name not in stated and "*" not in name.stem

    for mean in _means(posed):
        derived = (name for operand in mean.operands for name in _names(operand) if is_derived(name.symbol))
        for name in (*derived, *(condition for condition in mean.conditions if condition.op == "name")):
            if not problem.is_random(name) and name.symbol not in problem.declared_fixed:
                yield name, mean


def _draws(posed: ParsedStep) -> list[tuple[Node, Node]]:
    """Each expectation over a name, as E_ξ is, with its σ-field. That holds the name."""
    return [(mean, field) for mean in _means(posed) for field in mean.conditions if field.op == "field" and field.args]


def _two_laws(posed: ParsedStep) -> Findings:
    laws: dict[Node, Node] = {}
    for _, field in _draws(posed):
        first = laws.setdefault(field.body, field)
        if first != field and all(r"\sim" in each.symbol.stem for each in (field, first)):
            yield (field.body,)


def _two_measures(posed: ParsedStep) -> Findings:
    """The Q of E_Q X is a law, so no other expectation undoes this one."""
    for mean, field in _draws(posed):
        is_law = _USUAL_LAW.fullmatch(letter_of(field.body.symbol.stem)) and r"\sim" not in field.symbol.stem
        if is_law and not any(stem.startswith(field.body.symbol.stem) for stem in mean.body.stems()):
            others = (each for each in _means(posed) if field not in each.conditions)
            yield from [(field.body,)] * any(others)


def _means_over_the_fixed(posed: ParsedStep) -> Findings:
    for mean, field in _draws(posed):
        drawn = (name for name in _names(mean.body) if name.symbol == field.body.symbol)
        if any(not posed.problem.is_random(name) for name in drawn):
            yield (field.body,)


def _random_starts(posed: ParsedStep) -> Findings:
    """An x_0 or x_1 outside every expectation, in a step that has one."""
    problem, step = posed.problem, posed.step
    means = [node for node in step.walk() if node.op in ("expect", "variance")]
    inside = {symbol for mean in means for symbol in mean.symbols()}
    for name in dict.fromkeys(_names(step) if means else ()):
        is_start = any(slot in ((), (("", 1),)) for slot in name.symbol.slots) and name.symbol not in inside
        if is_start and problem.is_random(name) and name.symbol not in problem.random_names:
            yield (name,)


# Indices


def _indices_outside_their_sums(posed: ParsedStep) -> Findings:
    problem = posed.problem
    free = problem.free_indices(posed.step)
    return ((letter,) for letter in free if letter not in CLIENT_LETTERS and len(problem.ranges[letter]) > 1)


def _indices_as_numbers(posed: ParsedStep) -> Findings:
    def counts_with(node: Node, letter: str) -> bool:
        children = (node.first, node.last) if node.index == letter else node.args
        return node == named(letter) or any(counts_with(child, letter) for child in children)

    problem = posed.problem
    for tree in (posed.step, *problem.function_constants):
        letters = (letter for letter in problem.free_indices(tree) if letter not in CLIENT_LETTERS)
        yield from ((letter,) for letter in letters if counts_with(tree, letter))


def _words_of_indices(posed: ParsedStep) -> Findings:
    for total in (node for node in posed.problem.nodes if node.index):
        for word in (w for s in total.symbols() for w in re.findall(r"[{,]\\mathrm\{(\w{2,4})\}", s.stem)):
            others = {*word} - {*posed.problem.ranges, *INDEX_LETTERS}
            if total.index in word and word not in ("min", "init") and (len(others) <= 1 or word in ascii_lowercase):
                yield word, ",".join(word)


def _definitions_without_the_index(posed: ParsedStep) -> Findings:
    def outside_means(node: Node) -> set[str]:
        if node.op in ("add", "negate", "multiply", "divide", "sqrt", "power"):
            return set().union(*map(outside_means, node.args))
        return set() if node.op in MEANS else {*node.free_letters}

    for given in (given for given in posed.problem.givens if given.defines and not given.terms[0].distinct):
        name, body = given.terms[0].args
        loose = posed.problem.varying_indices(given.terms[0]) - name.free_letters - {*dict(given.quantified)}
        yield from ((given.source, letter, name) for letter in sorted(loose & outside_means(body)))


def _minimizers_without_the_index(posed: ParsedStep) -> Findings:
    focal, givens = posed.problem.focal, posed.problem.of_kind("minimizer")
    return ((given.source,) for given in givens if focal in given.free_letters - given.terms[0].free_letters)


def _guessed_limits(posed: ParsedStep, from_zero: bool) -> Findings:
    """A sum with no limits runs from 1 to N or T, but the author may count from 0, or with another letter."""
    problem, indices = posed.problem, posed.indices
    stems = {node.symbol.stem for node in problem.nodes if node.op == "name"}
    has_start = any(() in node.symbol.slots for node in problem.nodes)
    for letter, (_, last) in indices.guessed.items():
        counts = {letter.upper(), *(() if last[0][0] in indices.stems else "nmMK")} & stems - {last[0][0]}
        may_start = has_start and letter not in ("i", "j")
        if letter in problem.ranges and may_start == from_zero and (may_start or counts):
            yield letter, slot_node(last), sorted(counts)


def _other_clients(posed: ParsedStep) -> Findings:
    problem, step = posed.problem, posed.step
    others = sorted(problem.varying_indices(step) & {*CLIENT_LETTERS})
    return ((named(other), named(problem.focal)) for other in others[:1] if problem.focal and not step.distinct)


# Names with a usual meaning


def _scalars(problem: StepProblem) -> list[Node]:
    return list(dict.fromkeys(node for node in problem.nodes if node.op == "name" and node.shape == SCALAR))


def _undescribed(problem: StepProblem) -> list[Node]:
    stated = {symbol for given in problem.givens for symbol in given.symbols()}
    return [name for name in _scalars(problem) if name.symbol not in stated]


def _bare(stem: str, where: Callable[[StepProblem], object] = bool) -> Callable[[ParsedStep], list[tuple[Node]]]:
    """The test for a name that no given describes."""
    return lambda posed: [(named(stem),)] * (named(stem) in _undescribed(posed.problem) and bool(where(posed.problem)))


def _powers_of_t(posed: ParsedStep) -> Findings:
    problem = posed.problem
    return (
        (name,) for name in _undescribed(problem) if name ** named("T") in problem.nodes and "T" not in problem.counts
    )


def _parts_of_arrays(posed: ParsedStep) -> Findings:
    indices = posed.indices
    for name in (name for name in _scalars(posed.problem) if name.symbol.stem not in indices.declared):
        stem, letter = name.symbol.stem, letter_of(name.symbol.stem)
        is_coordinate = stem.startswith(letter + "_{#") and letter in map(_respelled, indices.arrays)
        if is_coordinate or (stem.endswith("'") and stem[:-1] in indices.arrays):
            yield (name,)


def _respelled(stem: str) -> str:
    """``stem`` with no bold face, no variant of a Greek letter, and no brackets in its scripts."""
    return re.sub(r"\\(?:mathbf|boldsymbol)\{([^{}]*)\}|(?<=\\)var|[()\[\]]", r"\1", stem)


def _respelled_givens(posed: ParsedStep) -> Findings:
    stated = posed.indices.stated
    spellings = {*map(_respelled, stated - posed.indices.arrays)}
    unstated = (name for name in _scalars(posed.problem) if name.symbol.stem not in stated)
    return ((name,) for name in unstated if _respelled(name.symbol.stem) in spellings)


def _upright_twins(posed: ParsedStep) -> Findings:
    spellings: dict[str, Node] = {}
    for name in _undescribed(posed.problem):
        first = spellings.setdefault(re.sub(r"\\mathrm\{(\w)\}", r"\1", str(name.symbol)), name)
        if first != name:
            yield (name, first)


def _binary_logarithms(posed: ParsedStep) -> Findings:
    """Where a power of two stands under a log, that may be to base 2."""

    def binary(node: Node) -> Node:
        node = node.over(*map(binary, node.args))
        return apply("log", node.body) / apply("log", 2) if node.op == "log" and node.text == UNBASED else node

    logs = (node for node in posed.parsed.walk() if node.op == "log" and node.text == UNBASED)
    if any(each.number in (2, 4, 8, 16, 32, 64) for log in logs for each in log.walk()):
        yield (binary(posed.parsed),)


def _rounded_decimals(posed: ParsedStep) -> Findings:
    """In √2 = 1.414, the last digit may be rounded."""
    step = posed.parsed
    for exact, decimal in (step.args, step.args[::-1]) if step.op == "=" and not step.stems()[1:] else ():
        if decimal.op == "number" and not {*exact.stems()} - {"e"} and 10 % decimal.number.denominator:
            unit = next(Fraction(1, 10**k) for k in range(101) if not 10**k % decimal.number.denominator)
            yield (apply("<", apply("abs", exact - decimal), unit),)


_WRITTEN, _MAY_PROVE, _MAY_REFUTE = DoubtStage
_BOTH = "it is ambiguous: it reads as {0} or as {other}. Write one of those"
_LIMITS = "the sum over {0} was taken from 1 to {1}. Write its limits"

# fmt: off
DOUBTS = [
    # a/bc;  3½;  E[X]², E(a)(b) and log x y;  E X Y;  log a / 2;  Σ_t r_t − r_{t+1}
    Doubt(_WRITTEN, _marked(AFTER_SLASH), _under_the_slash, _BOTH),
    Doubt(_WRITTEN, _mixed_numbers, lambda product: Node("add", product.args), _BOTH),
    Doubt(_WRITTEN, _marked(AFTER_OPERATOR), _inside_the_operator, _BOTH),
    Doubt(_MAY_PROVE, _random_before_the_last, lambda _, product: apply("expect", product), _BOTH),
    Doubt(_MAY_PROVE, _open_ended_operators, _taking_in, _BOTH),
    Doubt(_MAY_REFUTE, _sums_before_terms, lambda wider: wider,
          "a sum may take in more, as in {0}. Put brackets in it"),

    # Δx;  Q(x);  C(a + b) and δM
    Doubt(_MAY_PROVE, _operators_as_factors, None,
          r"{0} may be an operator or a factor. Name what it gives, or write \cdot after it"),
    Doubt(_MAY_PROVE, _functions_as_factors, None,
          r"{0} is a function in one place and a factor in another. Say `{0} is a function`, or write \cdot after it"),
    Doubt(_MAY_REFUTE, lambda posed: lone_factors(posed.problem), None,
          r"{0} may be a function or an operator. For a product, write \cdot after it"),

    # What is random
    Doubt(_MAY_PROVE, _means_of_nothing_random, None,
          "nothing in {0} is declared random. Say what is, as in `X random`, or say `X is fixed`"),
    Doubt(_MAY_PROVE, _both_random_and_fixed, None, "{0} is said to be both random and fixed"),
    Doubt(_MAY_PROVE, _fixed_in_a_random_family, None,
          "another of the family of {0} is random. Say `{0} random` or `… is fixed`"),
    Doubt(_MAY_PROVE, _made_constant, None, "{0} would make {1} constant. Say which of its other names is random too"),
    Doubt(_MAY_PROVE, _two_laws, None, "{0} is drawn from two laws. Give each draw its own name"),
    Doubt(_MAY_PROVE, _two_measures, None, "{0} may be a law, and not that of the other expectations. Name its means"),
    Doubt(_MAY_PROVE, _means_over_the_fixed, None, "an expectation is over {0}, which is fixed. Say `{0} random`"),
    Doubt(_MAY_PROVE, _derived_from_random, None,
          "{0} may be meant as random in {1}. Say `{0} random` or `… is fixed`"),
    Doubt(_MAY_REFUTE, _random_starts, lambda name: [Given("fixed", (name.symbol,))],
          "{0} is random, as its family is. If it is not, say `{0} is fixed`"),

    # Indices
    Doubt(_MAY_PROVE, _minimizers_without_the_index, None,
          "{0} may be for one client or for all. Index the point too, or write it with j"),
    Doubt(_MAY_PROVE, _indices_outside_their_sums, None,
          "{0} stands outside the sums over it, and those have different limits"),
    Doubt(_MAY_PROVE, _indices_as_numbers, None, "{0} is both the index of a sum and a number outside it. Rename one"),
    Doubt(_MAY_PROVE, _words_of_indices, None,
          "the script {0} may be a word or several indices. Write {1}, or a longer word"),
    Doubt(_MAY_PROVE, _definitions_without_the_index, None,
          "{0} would hold for every {1}, with one {2} for all. Put the index on {2}, or add `for all {1}`"),
    Doubt(_MAY_REFUTE, lambda posed: _guessed_limits(posed, from_zero=True), None, _LIMITS),
    Doubt(_MAY_REFUTE, lambda posed: _guessed_limits(posed, from_zero=False),
          lambda _, last, counts: [stating(named(count), "=", last) for count in counts], _LIMITS),
    Doubt(_MAY_REFUTE, _other_clients, lambda other, focal: [stating(other, "!=", focal)],
          r"it may be meant for {0} \ne {1}. Say so beside it"),

    # Names with a usual meaning
    Doubt(_MAY_REFUTE, _bare("e"), lambda e: [stating(e, "=", apply("exp", 1))],
          r"e may be Euler's number. Write \exp(1)"),
    Doubt(_MAY_REFUTE, _bare(r"\pi"), None, r"\pi is read as any number. Bound it in a given"),
    Doubt(_MAY_REFUTE, _bare("I", lambda problem: problem.dimensions), lambda one: [stating(one, "=", number(1))],
          r"I may be the identity. Write \mathbf{{I}}"),
    Doubt(_MAY_REFUTE, _bare("N", lambda problem: "N" not in problem.counts),
          lambda count: [Given("integer", (count.symbol,)), stating(count, ">=", number(1))],
          r"N may be the number of clients. Say `N \ge 1; N is an integer`"),
    Doubt(_MAY_REFUTE, _binary_logarithms, lambda binary: binary, r"\log may be to base 2. Write \ln or \log_2"),
    Doubt(_MAY_REFUTE, _rounded_decimals, lambda near: near, r"the decimal may be rounded. Write \approx"),
    Doubt(_MAY_REFUTE, _powers_of_t, None, "{0}^T may be a transpose. Declare {0}, as a vector or a number"),
    Doubt(_MAY_REFUTE, _parts_of_arrays, None, "{0} may be a coordinate or a transpose. If it is a number, declare it"),
    Doubt(_MAY_REFUTE, _respelled_givens, None,
          "{0} may be a name of the givens, spelled another way. Spell both alike"),
    Doubt(_MAY_REFUTE, _upright_twins, None, "{0} may be {1}, spelled another way. Spell both alike"),
]
# fmt: on
