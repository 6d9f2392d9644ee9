"""Infer what is random where no given says so. That matters only under an expectation.

A constant counts as random, so taking a name as random can only lose a proof. A name is left fixed if the author
treats it as a constant: it stands outside every expectation, or a hypothesis bounds it and it is no Latin letter with
an index. Each such name is listed among the guesses, and one that may well be random is `taken_as_known`.
"""

from collections.abc import Iterator
from dataclasses import replace

from gametools.formulas.tree import CALLS, MEANS, SCALAR, Node, Symbol, number, symbol_at
from gametools.latex.names import letter_of
from gametools.latex.problem import INDEX_LETTERS, Given, StepProblem, is_field
from gametools.latex.tokens import GREEK

INFERRED = "inferred"
"""The source of a given that was inferred."""
_USUALLY_RANDOM = ("X", "Y", "Z", r"\xi")
_OFTEN_RANDOM = ("U", "V", "W", "R", "S", r"\zeta")


def with_random_indices(tree: Node, letters: set[str]) -> Node:
    """``tree`` with each member whose index is one of the random ``letters`` set apart from its family."""
    node = tree.over(*(with_random_indices(child, letters) for child in tree.args)) if tree.args else tree
    if node.op in ("field", "opaque"):
        return node
    own = letters & {*INDEX_LETTERS} if node.op == "name" else letters  # in σ_X the script only labels
    return replace(node, symbol=drawn_member(node.symbol, own))


def drawn_member(symbol: Symbol, letters: set[str]) -> Symbol:
    is_drawn = letters.intersection(symbol.letters) and not symbol.is_compound
    return symbol._replace(stem=symbol.stem.replace("#", "{#}")) if is_drawn else symbol


def inferred_givens(problem: StepProblem, infers_names: bool) -> list[Given]:
    """What may be random in ``problem``. Plain names are among it only if it ``infers_names``."""
    if not any(node.op in MEANS for node in problem.nodes):
        return []
    found = _names(problem) if infers_names else []
    draft = replace(problem, givens=(*problem.givens, *found))
    found += [Given("random", (node.symbol,), source=INFERRED) for node in _open_terms(draft)]
    found += [Given("random", (function,), source=INFERRED) for function in _sampled_functions(draft) if infers_names]
    declared = {*problem.declared_random}
    return [each for each in dict.fromkeys(found) if each.kind != "random" or each.subjects[0] not in declared]


def _open_terms(problem: StepProblem) -> Iterator[Node]:
    """The terms that may be random by themselves, whatever their operands are."""
    functions = {given.subjects[0].stem + "{}" for given in problem.of_kind("function")}
    for node in dict.fromkeys(problem.nodes):
        is_sampled = any(map(problem.is_random, node.args[1:]))  # as ∇f(x; ξ) is, whose chance is all in ξ
        is_known = is_sampled or (node.symbol.stem in functions and len(node.args) == 1)
        is_open = node.op == "opaque" or (node.op == "map" and not is_known) or node.symbol.is_compound
        is_open |= node.op == "other norm" and bool(node.symbol.slots)
        if is_open and node.op != "field" and node.symbol not in problem.declared_fixed:
            yield node


def _sampled_functions(problem: StepProblem) -> Iterator[Symbol]:
    """No one averages what is known. So the f_i of E_t ∇f_i(x_t) is drawn at random."""
    unknown = {*_open_terms(problem)}
    for mean in (node for node in problem.nodes if node.conditions and unknown.isdisjoint(node.body.walk())):
        inside = list(mean.body.walk())
        if all(n.symbol in problem.conditioned for n in inside if n.op == "name" and problem.is_random(n)):
            functions = (node.symbol for node in inside if node.op in (*CALLS, "map"))
            yield from (each for each in functions if mean.body.free_letters.intersection(each.letters))


def taken_as_known(problem: StepProblem) -> list[Symbol]:
    """The names that leave an expectation only because of a guess, though they may well be random.

    Not among them are a constant, a client's weight, a start, an optimum, and a function's point with no round.
    """
    means = (node for node in problem.nodes if node.op in MEANS and not any(each.args for each in node.conditions))
    averaged = problem.with_parts([symbol for mean in means for symbol in mean.body.symbols()], problem.equations)
    stated = (given for given in problem.givens if given.source != INFERRED)
    settled = {s for given in stated if given.kind in ("fixed", "measurable", "minimizer") for s in given.symbols()}
    settled |= {symbol for term in problem.function_constants for symbol in term.symbols()}
    settled |= {equation.args[0].symbol for equation in problem.definitions}
    guessed = {given.subjects[0] for given in problem.of_kind("measurable") if given.source == INFERRED}
    points = {node.body for node in problem.nodes if node.op in (*CALLS, "map")}

    def may_vary(name: Node) -> bool:
        stem, letters = name.symbol.stem, {*name.symbol.letters}
        if "*" in stem or _is_start(name.symbol) or name.symbol in settled or name.symbol not in averaged:
            return False
        if problem.is_random(name):
            return name.symbol in guessed and name not in points
        if name.shape == SCALAR:
            return bool(letters - {"i", "j"}) or letter_of(stem) in _OFTEN_RANDOM
        return bool(letters) or name not in points

    return list(dict.fromkeys(node.symbol for node in problem.nodes if node.op == "name" and may_vary(node)))


def with_less_known(problem: StepProblem, names: list[Symbol]) -> StepProblem:
    """``problem`` with the ``names`` random. E_t still knows a function's point x_t."""
    givens = [given for given in problem.givens if given.source != INFERRED or {*given.subjects}.isdisjoint(names)]
    points = dict.fromkeys(node.body for node in problem.nodes if node.op in CALLS)
    known = _known(problem, [point for point in points if point.op == "name" and point.symbol in names])
    random = (Given("random", (name,), source=INFERRED) for name in names)
    return replace(problem, givens=(*givens, *random, *known))


def _outside_means(node: Node) -> Iterator[Node]:
    if node.op not in MEANS:
        yield node
        for child in node.args:
            yield from _outside_means(child)


def _bounding(bound: Node, arguments: set[Node]) -> Iterator[Node]:
    """The constants of a ``bound``. Beside a function, those are only the plain names that are in no point."""
    outside = list(_outside_means(bound))
    has_function = any(node.op in CALLS for node in outside)
    for node in (node for node in outside if node.shape == SCALAR and not (has_function and node in arguments)):
        if not node.symbol.slots or (letter_of(node.symbol.stem) in GREEK and not has_function):
            yield node


def _names(problem: StepProblem) -> list[Given]:
    step = problem.step or number(0)
    relations = [given.terms[0] for given in problem.of_kind("relation")]
    arguments = {node for call in problem.nodes if call.op in CALLS for node in call.walk()}
    constants = {node for bound in relations if bound.op != "=" for node in _bounding(bound, arguments)}
    constants |= {*_outside_means(step)}
    constants -= {node for node in constants if letter_of(node.symbol.stem) in _USUALLY_RANDOM}
    points = (given.terms[0] for given in problem.of_kind("minimizer"))
    settled = {symbol for term in (*problem.function_constants, *points) for symbol in term.symbols()}
    settled |= {*problem.declared_fixed, *map(Symbol, (*problem.counts, *problem.ranges))}
    names = [node for node in dict.fromkeys(problem.nodes) if node.op == "name" and node.symbol not in settled]
    names = [name for name in names if "*" not in name.symbol.stem and not name.symbol.stem.startswith(r"\mathit")]
    defined = {equation.args[0] for equation in problem.definitions}  # each is as random as what defines it

    def stated(chosen: list[Node]) -> StepProblem:
        givens = (Given("random", (name.symbol,), source=INFERRED) for name in chosen if name not in defined)
        return replace(problem, givens=(*problem.givens, *givens))

    conditions = {each for node in problem.nodes for each in node.conditions}
    random = [name for name in names if name not in constants - conditions]
    draft = stated(random)
    unknown = {*_open_terms(draft)}
    for mean in (node for node in problem.nodes if node.op in MEANS):
        if not any(map(draft.is_random, mean.operands)) and unknown.isdisjoint(mean.walk()):
            random += [node for node in mean.walk() if node in names]
    families = {symbol.stem for symbol in stated(random).random_names}
    inside = {node for mean in step.walk() if mean.op in MEANS for node in mean.walk()}
    starts = [name for name in names if _is_start(name.symbol) and name in constants - inside - defined]
    random += [name for name in names if name.symbol.stem in families and name not in starts]
    fixed = [Given("fixed", (name.symbol,), source=INFERRED) for name in starts if name.symbol.stem in families]
    return [*stated(random).givens[len(problem.givens) :], *fixed, *_known(problem, random)]


def _is_start(symbol: Symbol) -> bool:
    return len(symbol.slots) == 1 and symbol.slots[0] in ((), (("", 1),))


def _next(iterate: Symbol) -> Symbol | None:
    letter = iterate.letters[-1] if iterate.letters else ""
    return symbol_at(iterate, letter, ((letter, 1), ("", 1))) if letter else None


def _known(problem: StepProblem, random: list[Node]) -> Iterator[Given]:
    """E_t knows an iterate x_t that stands outside it, as a function's point or beside x_{t+1}.

    An expectation over a sample knows such a point too.
    """
    made = {equation.args[0] for equation in problem.equations}
    for relation in (problem.step or number(0), *(given.terms[0] for given in problem.of_kind("relation"))):
        points = {node.body for node in _outside_means(relation) if node.op in ("call", "gradient")}
        averaged = {symbol for node in relation.walk() if node.op in MEANS for symbol in node.body.symbols()}
        points |= {node for node in _outside_means(relation) if node.op == "name" and _next(node.symbol) in averaged}
        for field in dict.fromkeys(node for node in relation.walk() if node.op == "field" and is_field(node.symbol)):
            for point in (each for each in random if each in points and each not in made):
                if (point not in field.args) if field.args else point.symbol.slots[-1:] == field.symbol.slots:
                    yield Given("measurable", (point.symbol,), (field,), source=INFERRED)
