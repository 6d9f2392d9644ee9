"""Refuse a typed problem whose literal reading is unlikely to be the author's, and would prove too much."""

import re
from collections import Counter
from collections.abc import Iterator

from gametools.latex.names import letter_of
from gametools.latex.parser import BASED, UNBRACKETED, refuse_both
from gametools.latex.printing import latex, symbol_text
from gametools.latex.problem import Problem
from gametools.latex.tokens import Unreadable
from gametools.latex.tree import CLIENT_LETTERS, INDEX_LETTERS, MEANS, SCALAR, Node, Symbol, named

_OPERATOR = re.compile(r"\\Delta$|\\mathrm\{[a-zA-Z]{2}|\\math(cal|scr)")
_MARKED = re.compile(r"'|\\(bar|hat|tilde)(?![a-z])")
_USUAL_FUNCTION = re.compile(r"([fFgh]|\\(ell|phi|varphi|psi))(?![a-z])|\\math(cal|scr)")


def require_one_reading(problem: Problem) -> None:
    """Raise `Unreadable`, with the cause and the mend, if the step or a given of ``problem`` is in doubt."""
    for node in problem.nodes:
        if node.op in ("multiply", "divide"):
            _require_clear_scope(node, problem)
    for causes in (_calls, _constants, _fields, _functions, _indices):
        for cause in causes(problem):
            raise Unreadable(cause)


def require_fixed_on_purpose(problem: Problem, random: list[Symbol]) -> None:
    """The x̄, x′ or x_0 of a ``random`` x, a y_x, and what is conditioned on, are seldom meant to be fixed.

    The μ of μ̂ is.
    """
    stated = {symbol for given in problem.of_kind("relation", "minimizer") for symbol in given.symbols()}
    plain = [name for name in random if not _MARKED.search(name.stem)]

    def is_derived(name: Symbol) -> bool:
        kin = (other for other in plain if letter_of(other.stem) == letter_of(name.stem))
        is_marked = any(_MARKED.search(name.stem) or len(name.slots) > len(other.slots) for other in kin)
        is_marked |= any(Symbol(letter) in random for letter in name.letters)
        return is_marked and name not in stated and "*" not in name.stem

    for mean in (node for node in problem.nodes if node.op in MEANS):
        operands, conditions = mean.averaged_and_given()
        derived = (name for operand in operands for name in _names(operand) if is_derived(name.value))
        for name in (*derived, *(condition for condition in conditions if condition.op == "name")):
            if not problem.is_random(name) and name.value not in problem.declared_fixed:
                text = latex(name)
                raise Unreadable(f"{text} may be meant as random in {latex(mean)}. Say `{text} random` or `… is fixed`")


def _last_factor(node: Node) -> Node:
    return node.args[1] if node.op == "multiply" else node


def _base(node: Node) -> Node:
    return node.args[0] if node.op == "power" else node


def _require_clear_scope(product: Node, problem: Problem) -> None:
    """A logarithm with no brackets may take in the next factor, and such an expectation any random one after it."""
    left, right = product.args
    if product.value == UNBRACKETED and problem.is_random(left):
        refuse_both(product.over(Node("expect", (left,)), right), Node("expect", (product,)))

    def widened(node: Node, is_last: bool) -> tuple[Node, Node] | None:
        """The operator, and ``node`` without it."""
        if node.value is True and not (right.value is True and right.op == node.op):
            return (node, node.args[0]) if (is_last if node.op == "log" else problem.is_random(right)) else None
        if node.value == BASED:
            return (node, node.args[1].args[0]) if widened(node.args[1], is_last) else None
        for place in {"multiply": (1, 0), "divide": (0,), "transpose": (0,)}.get(node.op, ()):
            if found := widened(node.args[place], is_last and place == 1):
                return found[0], node.over(*node.args[:place], found[1], *node.args[place + 1 :])
        return None

    if found := widened(left, True):
        operator, rest = found
        if operator.value == BASED:
            scale, logarithm = operator.args
            refuse_both(product, operator.over(scale, logarithm.over(product.over(rest, right))))
        refuse_both(product, operator.over(product.over(rest, right), *operator.args[1:]))


def _calls(problem: Problem) -> Iterator[str]:
    """Read as a factor, the Q of Q(x) or the Δ of Δx would be linear."""
    uses = Counter(node.value.stem for node in problem.nodes if node.op == "name")
    uses.update(subject.stem for given in problem.of_kind("shape", "integer", "fixed") for subject in given.subjects)
    products: dict[str, list[Node]] = {}
    for node in (node for node in problem.nodes if node.op == "multiply"):
        name = _last_factor(node.args[0])
        if name.op == "name" and (node.value == "(" or (not node.value and _OPERATOR.match(name.value.stem))):
            products.setdefault(name.value.stem, []).append(node)
    for stem, own in products.items():
        name = _last_factor(own[0].args[0])
        text = latex(name)
        is_never_alone = len(own) >= uses[stem] and stem not in problem.counts
        if is_never_alone and own[0].value != "(":
            yield rf"{text} may be an operator or a factor. Name what it gives, or write \cdot after it"
        # A product would need no brackets around x, nor around 2x or x^2.
        points = [_base(_last_factor(node.args[1])) if is_never_alone else node.args[1] for node in own if node.value]
        is_call = any(point.op in ("name", "number") for point in points) and name.shape == SCALAR
        if is_call or (is_never_alone and _USUAL_FUNCTION.match(stem)):
            yield rf"{text} is not a declared function. Say `{text} is a function`, or write \cdot after it"


def _names(node: Node) -> list[Node]:
    return [each for each in node.walk() if each.op == "name"]


def _constants(problem: Problem) -> Iterator[str]:
    """A name that the author forgot to call random would leave every expectation."""
    assert problem.step
    means = [node for node in problem.nodes if node.op in MEANS]
    for node in (node for node in means if not any(map(problem.is_random, node.averaged_and_given()[0]))):
        names = [name.value for name in _names(node.args[0])]
        is_slip = node.args[1:] or not problem.random_names or all(node is not each for each in problem.step.walk())
        if is_slip and names and not {*names} & {*problem.declared_fixed}:
            yield f"nothing in {latex(node)} is declared random. Say what is, as in `X random`, or say `X is fixed`"
    for fixed in (name for name in problem.declared_fixed if problem.ranges.keys() & name.letters or not name.slots):
        if any(problem.overlap(fixed, other) for other in problem.declared_random):
            yield f"{symbol_text(fixed)} is said to be both random and fixed"
    families = {name.stem for name in problem.declared_random if name.letters}
    settled = {*problem.declared_fixed, *(equation.args[0].value for equation in problem.equations)}
    bodies = [*(node.args[0] for node in means), *(equation.args[1] for equation in problem.equations if means)]
    for name in (name for body in bodies for name in _names(body)):
        if name.value.stem in families and name.value not in settled and not problem.is_random(name):
            yield f"another of the family of {latex(name)} is random. Say `{latex(name)} random` or `… is fixed`"
    for given in (given for given in problem.of_kind("relation") if given.terms[0].op == "="):
        varying = [term for side in given.terms[0].args for term in _random_terms(side, problem)]
        if len(varying) == 1 and varying[0].op == "name" and varying[0].value in problem.declared_random:
            yield f"{given.source} would make {latex(varying[0])} constant. Say which of its other names is random too"


def _random_terms(node: Node, problem: Problem) -> list[Node]:
    """The random parts of ``node`` that only arithmetic joins."""
    if node.op in ("add", "negate", "multiply", "divide"):
        return [term for child in node.args for term in _random_terms(child, problem)]
    return [node] * problem.is_random(node)


def _fields(problem: Problem) -> Iterator[str]:
    """The name under an expectation is random, and has one law."""
    laws: dict[Node, Node] = {}
    for mean in (node for node in problem.nodes if node.op in MEANS):
        for field in (field for field in mean.args[1:] if field.op == "field" and field.args):
            (name,) = field.args
            if laws.setdefault(name, field) != field and all(r"\sim" in f.value.stem for f in (field, laws[name])):
                yield f"{latex(name)} is drawn from two laws. Give each draw its own name"
            if any(each.value == name.value and not problem.is_random(each) for each in _names(mean.args[0])):
                yield f"an expectation is over {latex(name)}, which is fixed. Say `{latex(name)} random`"


def _functions(problem: Problem) -> Iterator[str]:
    for term in (given.terms[0] for given in problem.of_kind("smooth", "strongly convex", "Lipschitz")):
        if term.shape != SCALAR or problem.is_random(term):
            yield f"the constant {latex(term)} of a function must be a fixed number"
    for given in problem.of_kind("combination"):
        (body,), stem = given.terms, given.subjects[0].stem
        is_nested = any(symbol.stem in problem.combinations for symbol in body.symbols())
        is_loose = problem.free_indices(given) or problem.is_random(body) or body.shape != SCALAR
        if is_nested or is_loose or problem.combinations[stem] != body:
            yield f"{stem} must be defined once, by fixed weights on functions that have no definition"
    domains = problem.domains
    for given in problem.of_kind("minimizer"):
        if domains[given.subjects[0].stem] != given.terms[0].shape:
            yield f"the minimizer {latex(given.terms[0])} needs the shape of its function's other points"
        if problem.singled_out in given.free_letters() and problem.singled_out not in given.terms[0].free_letters():
            yield f"{given.source} may be for one client or for all. Index the point too, or write it with j"


def _indices(problem: Problem) -> Iterator[str]:
    assert problem.step
    constants = (given.terms[0] for given in problem.of_kind("smooth", "strongly convex", "Lipschitz"))
    for tree in (problem.step, *constants):
        for letter in (letter for letter in problem.free_indices(tree) if letter not in CLIENT_LETTERS):
            if len(problem.ranges[letter]) > 1 and tree is problem.step:
                yield f"{letter} stands outside the sums over it, and those have different limits"
            if _counts_with(tree, letter):
                yield f"{letter} is both the index of a sum and a number outside it. Rename one"
    for total in (node for node in problem.nodes if node.op == "sum"):
        for word in (w for s in total.symbols() for w in re.findall(r"[{,]\\mathrm\{(\w{2,3})\}", s.stem)):
            if total.value in word and word != "min" and len({*word} - {*problem.ranges, *INDEX_LETTERS}) <= 1:
                yield f"the script {word} may be a word or several indices. Write {','.join(word)}, or a longer word"
    for given in (given for given in problem.givens if given.defines):
        name, body = given.terms[0].args
        loose = problem.varying_indices(given.terms[0]) - name.free_letters() - {*dict(given.quantified)}
        if not given.terms[0].value and (letters := loose & _letters_outside_means(body)):
            yield (
                f"{given.source} would hold for every {min(letters)}, with one {latex(name)} for all. "
                f"Put the index on {latex(name)}, or add `for all {min(letters)}`"
            )


def _counts_with(node: Node, letter: str) -> bool:
    children = node.args[1:3] if node.op == "sum" and node.value == letter else node.args
    return node == named(letter) or any(_counts_with(child, letter) for child in children)


def _letters_outside_means(node: Node) -> set[str]:
    if node.op in ("add", "negate", "multiply", "divide", "sqrt", "power"):
        return set().union(*map(_letters_outside_means, node.args))
    return set() if node.op in MEANS else {*node.free_letters()}
