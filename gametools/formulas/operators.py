"""The table of operators. Each is one record, which both readers, the printer, the evaluator and the prover consult.

To add one, add its record. The prover knows + × ^ abs min max exp log if, and the operators of vectors and
expectations. It takes any other by its ``expansion`` into those. Without one it is an opaque term, of which only its
``facts`` are known.
"""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, Literal

from gametools.formulas import calculus
from gametools.formulas.arithmetic import NumberSystem
from gametools.formulas.tree import SCALAR, Node, Shape, apply, is_zero, number

ShapeRule = Callable[[list[Shape]], Shape | None]
"""From the shapes of the operands to that of the value, or None if they do not fit."""


def of_numbers(shapes: list[Shape]) -> Shape | None:
    return SCALAR if set(shapes) <= {SCALAR} else None


def alike(shapes: list[Shape]) -> Shape | None:
    return shapes[0] if len(set(shapes)) == 1 else None


def of_points(shapes: list[Shape]) -> Shape | None:
    """A number, from numbers or from vectors of one length."""
    return SCALAR if alike(shapes) and shapes[0][1] == "1" else None


def of_vectors(shapes: list[Shape]) -> Shape | None:
    return None if SCALAR in shapes else of_points(shapes)


def like_its_point(shapes: list[Shape]) -> Shape | None:
    return of_points(shapes) and shapes[0]


def of_anything(shapes: list[Shape]) -> Shape | None:
    return SCALAR


def _of_product(shapes: list[Shape]) -> Shape | None:
    rows, columns = SCALAR
    for shape in (shape for shape in shapes if shape != SCALAR):
        if (rows, columns) != SCALAR and columns != shape[0]:
            return None
        rows, columns = shape if (rows, columns) == SCALAR else (rows, shape[1])
    return rows, columns


def everywhere(*operands: Node) -> list[Node]:
    return []


def _domain_of_power(base: Node, exponent: Node) -> list[Node]:
    fixed = rational(exponent)
    if fixed is not None and fixed.denominator == 1:
        return [apply("!=", base, 0)] * (fixed < 0)
    return [apply(">=" if fixed is not None and fixed > 0 else ">", base, 0)]


@dataclass(frozen=True)
class Operation:
    """What an operator is called, takes and means.

    Attributes
    ----------
    latex
        Its template, with {0}, {1} for the operands, {all} for their list and {symbol} and {text} for the node's.
    shape
        The rule for its shape.
    domain
        From its operands, the relations that must hold for it to be defined once they are.
    value
        From a `NumberSystem` and its operands' values, its own. It is None where only an instance gives the meaning,
        as for a name or an expectation, and then nothing is refuted by it without one.
    calls
        Its names in the infix reader, as in ``log(x)``.
    commands
        Its tokens in the LaTeX reader. That of a norm has its subscript.
    arity
        How many operands a call takes; 0 for two or more.
    takes_conditions
        How many of the first operands are statements, and not numbers.
    is_lazy
        Whether ``value`` is given functions for its operands, so that it can leave some of them out.
    binds
        Whether it runs over an index. Then ``value`` is given each term's value, and the infix reader also knows it
        with ``_others`` after its name.
    brackets
        What the printer brackets: no operand, each one that is a sum, or the base of a power unless it is closed.
    expansion
        From its operands, a formula in other operators that equals it wherever it is defined. Only proofs use it,
        and only ``value`` confirms a counterexample, so a slip in one is not repeated in the other.
    facts
        From a node of it, relations that hold wherever it is defined.
    closed_form
        For an operator that binds a real variable, which is its second operand: its value in other operators.
    """

    name: str
    latex: str
    shape: ShapeRule
    domain: Callable[..., list[Node]]
    value: Callable[..., Any] | None
    _: KW_ONLY
    calls: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    arity: int = 1
    takes_conditions: int = 0
    is_lazy: bool = False
    binds: bool = False
    brackets: Literal["none", "sums", "base"] = "none"
    expansion: Callable[..., Node] | None = None
    facts: Callable[[Node], list[Node]] = everywhere
    closed_form: Callable[..., calculus.ClosedForm | None] | None = None


def word(*names: str) -> tuple[str, ...]:
    r"""The LaTeX tokens of an operator that is written as a word, such as \exp."""
    return tuple(token for name in names for token in (f"\\{name}", rf"\operatorname{{{name}}}"))


def _relation(name: str, sign: str) -> Operation:
    def shape(shapes: list[Shape]) -> Shape | None:
        return alike(shapes) and SCALAR if name in ("=", "!=") else of_numbers(shapes)

    def value(arithmetic: NumberSystem, left: Any, right: Any) -> Any:
        return arithmetic.compare(arithmetic.add(left, arithmetic.negate(right)), name)

    return Operation(name, f"{{0}} {sign} {{1}}", shape, everywhere, value, commands=(sign,))


def _over_players(call: str, value: Callable[..., Any], empty: int | None = None, conditions: int = 0) -> Operation:
    """As in ``max(b_j)``. Over no players its value is ``empty``, or else it is undefined."""

    def over(arithmetic: NumberSystem, *terms: Any) -> Any:
        if terms:
            return value(arithmetic, *terms)
        nothing = arithmetic.number(Fraction(empty or 0))
        return arithmetic.reciprocal(nothing) if empty is None else nothing

    latex = rf"\operatorname*{{{{{call}}}}}{{limits}}({{0}})"
    return Operation(
        f"{call} over players",
        latex,
        of_numbers,
        everywhere,
        over,
        calls=(call,),
        takes_conditions=conditions,
        binds=True,
    )


def _median_by_rank(*terms: Node) -> Node:
    """The term of rank k, from 0, has at most k terms below it, and more than k that are not above it."""

    def counted(relation: str, term: Node) -> Node:
        return Node("add", tuple(apply("if", apply(relation, other, term), 1, 0) for other in terms))

    def of_rank(rank: int) -> Node:
        found = terms[-1]
        for term in terms[:-1]:
            has_rank = apply("and", apply("<=", counted("<", term), rank), apply(">", counted("<=", term), rank))
            found = apply("if", has_rank, term, found)
        return found

    middle = len(terms) // 2
    return of_rank(middle) if len(terms) % 2 else (of_rank(middle - 1) + of_rank(middle)) / 2


def _over_the_reals(name: str, template: str, form: Callable[..., calculus.ClosedForm | None]) -> Operation:
    """The reader makes such a node only if it has a closed ``form``."""

    def closed(*operands: Node) -> calculus.ClosedForm:
        found = form(*operands)
        assert found
        return found

    return Operation(
        name,
        template,
        (lambda shapes: of_numbers(shapes[1:]) and shapes[0]) if name in ("integral", "series") else of_numbers,
        lambda *operands: closed(*operands).requirements,
        None,
        brackets="sums",
        expansion=lambda *operands: closed(*operands).value,
        closed_form=form,
    )


def _extreme(name: str, command: str, choose: Callable[..., Any]) -> Operation:
    def value(arithmetic: NumberSystem, *terms: Any) -> Any:
        arithmetic.require(bool(terms))
        return choose(arithmetic, *terms)

    template = rf"\{command}{{limits}} {{0}}"
    return Operation(name, template, of_numbers, everywhere, value, binds=True, brackets="sums")


def _within_one(small: Node, large: Node) -> list[Node]:
    return [apply("<=", small, large), apply("<", large, small + 1)]


_TABLE = [
    # Leaves. A field is a σ-field, and a function stands with no point only in the definition of another.
    Operation("number", "", of_numbers, everywhere, None),
    Operation("usual", "", of_numbers, everywhere, None),
    Operation("name", "{symbol}", of_numbers, everywhere, None),
    Operation("field", "{symbol}", of_anything, everywhere, None),
    Operation("identity", "I", of_anything, everywhere, None),
    Operation("function", "{symbol}", of_numbers, everywhere, None),
    # A name that brings an equation, between its two operands. Posing a step makes that a given.
    Operation("described", "{symbol}", of_anything, everywhere, None),
    # Numbers. Sums and products take any number of operands, and a quotient any number of divisors.
    Operation("add", "{all}", alike, everywhere, lambda a, *terms: a.add(*terms), brackets="sums"),
    Operation("multiply", "{all}", _of_product, everywhere, lambda a, *factors: a.multiply(*factors), brackets="sums"),
    Operation(
        "negate", "-{0}", alike, everywhere, lambda a, x: a.negate(x), brackets="sums", expansion=lambda x: -1 * x
    ),
    Operation(
        "divide",
        r"\frac{{{0}}}{{{1}}}",
        lambda shapes: of_numbers(shapes[1:]) and shapes[0],
        lambda _, *divisors: [apply("!=", each, 0) for each in divisors],
        lambda a, x, *divisors: a.multiply(x, *map(a.reciprocal, divisors)),
        expansion=lambda x, *divisors: apply("multiply", x, *(each**-1 for each in divisors)),
    ),
    Operation("power", "{0}^{{{1}}}", of_numbers, _domain_of_power, lambda a, x, p: a.power(x, p), brackets="base"),
    Operation(  # x^0 as `prove` reads it. In LaTeX that is a power, and 0⁰ is 1, as a geometric series needs
        "zeroth power",
        "{0}^{{0}}",
        of_numbers,
        lambda x: [apply("!=", x, 0)],
        lambda a, x: a.multiply(x, a.reciprocal(x)),
        brackets="base",
        expansion=lambda _: number(1),
    ),
    Operation(
        "sqrt",
        r"\sqrt{{{0}}}",
        of_numbers,
        lambda x: [apply(">=", x, 0)],
        lambda a, x: a.root(x, 2),
        calls=("sqrt",),
        expansion=lambda x: x ** Fraction(1, 2),
    ),
    Operation("abs", r"\lvert {0} \rvert", of_numbers, everywhere, lambda a, x: a.absolute(x), calls=("abs",)),
    Operation(
        "min",
        r"\min({all})",
        of_numbers,
        everywhere,
        lambda a, *x: a.minimum(*x),
        calls=("min",),
        commands=word("min"),
        arity=0,
    ),
    Operation(
        "max",
        r"\max({all})",
        of_numbers,
        everywhere,
        lambda a, *x: a.maximum(*x),
        calls=("max",),
        commands=word("max"),
        arity=0,
    ),
    Operation(
        "median",
        r"\operatorname{{median}}({all})",
        of_numbers,
        everywhere,
        lambda a, *x: a.median(*x),
        calls=("median",),
        arity=0,
        expansion=_median_by_rank,
    ),
    Operation(
        "if",
        r"\begin{{cases}} {1} & \text{{if }} {0} \\ {2} & \text{{otherwise}} \end{{cases}}",
        of_numbers,
        everywhere,
        lambda a, condition, first, second: a.choose(condition(), first, second),
        calls=("if",),
        arity=3,
        takes_conditions=1,
        is_lazy=True,
    ),
    Operation("exp", r"\exp({0})", of_numbers, everywhere, lambda a, x: a.exp(x), calls=("exp",), commands=word("exp")),
    Operation(
        "log",
        r"\ln({0})",
        of_numbers,
        lambda x: [apply(">", x, 0)],
        lambda a, x: a.log(x),
        calls=("log", "ln"),
        commands=word("log", "ln"),
    ),
    Operation(  # of each coordinate. Authors differ on the sign of 0, so that may be anything from −1 to 1
        "sign", r"\operatorname{{sign}}({0})", like_its_point, everywhere, None, commands=word("sign", "sgn")
    ),
    Operation("floor", r"\lfloor {0} \rfloor", of_numbers, everywhere, None, facts=lambda n: _within_one(n, n.body)),
    Operation("ceiling", r"\lceil {0} \rceil", of_numbers, everywhere, None, facts=lambda n: _within_one(n.body, n)),
    # Vectors and matrices
    Operation(
        "dot", r"\langle {0}, {1} \rangle", of_vectors, everywhere, lambda a, x, y: a.dot(x, y), calls=("dot",), arity=2
    ),
    Operation(
        "norm",
        r"\lVert {0} \rVert",
        of_vectors,
        everywhere,
        lambda a, x: a.length(x),
        calls=("norm",),
        commands=(r"\|_2",),
    ),
    Operation(
        "1-norm",
        r"\lVert {0} \rVert_{{1}}",
        of_vectors,
        everywhere,
        lambda a, x: a.add(*a.coordinates(a.absolute(x))),
        commands=(r"\|_1",),
    ),
    Operation(
        "max-norm",
        r"\lVert {0} \rVert_{{\infty}}",
        of_vectors,
        everywhere,
        lambda a, x: a.maximum(*a.coordinates(a.absolute(x))),
        commands=(r"\|_\infty",),
    ),
    Operation(  # its symbol is its subscript
        "other norm",
        r"\lVert {0} \rVert{symbol}",
        of_anything,
        everywhere,
        None,
        facts=lambda node: [apply(">=", node, 0)],
    ),
    Operation(
        "norm2",
        r"\lVert {0} \rVert^{{2}}",
        of_vectors,
        everywhere,
        lambda a, x: a.dot(x, x),
        calls=("norm2",),
        expansion=lambda x: apply("norm", x) ** 2,
    ),
    Operation(
        "transpose",
        r"{0}^{{\top}}",
        lambda shapes: None if shapes == [SCALAR] else (shapes[0][1], shapes[0][0]),
        everywhere,
        lambda a, x: a.transpose(x),
        brackets="base",
    ),
    Operation(
        "matrix power",
        "{0}^{{{1}}}",
        lambda shapes: shapes[0] if shapes[0][0] == shapes[0][1] and shapes[1:] == [SCALAR] else None,
        everywhere,
        None,
        brackets="base",
    ),
    # Over an index
    Operation(
        "sum",
        r"\sum{limits} {0}",
        alike,
        everywhere,
        lambda a, *terms: a.add(a.number(Fraction(0)), *terms),
        calls=("sum",),
        commands=(r"\sum",),
        binds=True,
        brackets="sums",
    ),
    _over_players("product", lambda a, *x: a.multiply(*x), empty=1),
    _over_players("max", lambda a, *x: a.maximum(*x)),
    _over_players("min", lambda a, *x: a.minimum(*x)),
    _over_players("median", lambda a, *x: a.median(*x)),
    _over_players("count", lambda a, *truths: a.count(*truths), empty=0, conditions=1),
    _extreme("least", "min", lambda a, *terms: a.minimum(*terms)),
    _extreme("greatest", "max", lambda a, *terms: a.maximum(*terms)),
    # Over a real variable. A third operand, 0, says that an optimum is over the positive numbers.
    _over_the_reals("infimum", r"\inf_{{{1}{above}}} {0}", partial(calculus.optimum, 1)),
    _over_the_reals("supremum", r"\sup_{{{1}{above}}} {0}", partial(calculus.optimum, -1)),
    _over_the_reals("integral", r"\int_{{{2}}}^{{{3}}} {0} \, d{1}", calculus.integral),
    _over_the_reals("series", r"\sum_{{{1}={2}}}^{{\infty}} {0}", calculus.series),
    # A map is any other function, and an opaque term is notation that is not read. Either may have any shape.
    Operation("map", "{symbol}({all})", of_anything, everywhere, None),
    Operation("opaque", r"\boxed{{{text}}}", of_anything, everywhere, None),
    # Functions that the givens describe
    Operation("call", "{symbol}({all})", of_points, everywhere, None),
    Operation("gradient", r"\nabla {symbol}({all})", like_its_point, everywhere, None),
    Operation("projection", "{symbol}({all})", like_its_point, everywhere, None),
    # Expectations. A vector's variance is E‖X − EX‖².
    Operation("expect", r"\mathbb{{E}}[{0}{given}]", alike, everywhere, None, commands=(r"\operatorname{E}",)),
    Operation(
        "variance",
        r"\operatorname{{Var}}[{0}{given}]",
        of_points,
        everywhere,
        None,
        commands=(r"\operatorname{Var}", r"\operatorname{var}", r"\operatorname{V}"),
    ),
    Operation(
        "covariance",
        r"\operatorname{{Cov}}({all})",
        of_points,
        everywhere,
        None,
        commands=(r"\operatorname{Cov}", r"\operatorname{cov}"),
        arity=2,
    ),
    # Statements
    *map(_relation, ("<", "<=", "=", "!=", ">=", ">"), ("<", r"\le", "=", r"\ne", r"\ge", ">")),
    Operation("and", r" \text{ and } ", of_numbers, everywhere, lambda a, *truths: a.every(list(truths))),
    Operation("or", r" \text{ or } ", of_numbers, everywhere, lambda a, *truths: a.some(list(truths))),
]
OPERATORS = {operator.name: operator for operator in _TABLE}


@lru_cache(maxsize=4_096)
def commanded(token: str) -> tuple[Operation, ...]:
    """The operators that a LaTeX ``token`` may stand for."""
    return tuple(operator for operator in OPERATORS.values() if token in operator.commands)


def shape_of(node: Node) -> Shape | None:
    """From the shapes of its operands. None if they do not fit."""
    return OPERATORS[node.op].shape([operand.shape for operand in node.operands])


def rational(node: Node) -> Fraction | None:
    """The value of a plain fraction, as an exponent is most often."""
    if node.op == "number":
        return node.number
    parts = [rational(child) for child in node.args] if node.op in ("add", "negate", "multiply", "divide") else [None]
    if None in parts or (node.op == "divide" and 0 in parts[1:]):
        return None
    value = OPERATORS[node.op].value
    return value and value(NumberSystem(), *parts)


def domain(node: Node) -> list[Node]:
    """What must hold for ``node`` to be defined, once the nodes inside it are."""
    return OPERATORS[node.op].domain(*node.operands)


def requirements(node: Node) -> list[Node]:
    """What must hold for every term in ``node`` to be defined, innermost first."""
    if node.op == "if":
        condition, first, second = node.args
        # A branch's need, such as x > 0, becomes if(condition, x, 1) > 0, which is still one relation.
        taken = [apply(need.op, apply("if", condition, *_or_met(need)), 0) for need in requirements(first)]
        others = [apply(need.op, apply("if", condition, *_or_met(need)[::-1]), 0) for need in requirements(second)]
        return list(dict.fromkeys([*requirements(condition), *taken, *others]))
    inner = [need for child in node.args for need in requirements(child)]
    if OPERATORS[node.op].closed_form:  # the variable keeps to where the body is defined
        inner = [need for need in inner if node.args[1] not in need.walk()]
    return list(dict.fromkeys([*inner, *domain(node)]))


def _or_met(need: Node) -> tuple[Node, Node]:
    """What ``need`` compares with 0, and a number that would meet it."""
    left, right = need.args
    return left if is_zero(right) else left - right, number({"<": -1, "<=": -1, "=": 0}.get(need.op, 1))


def expansion(node: Node) -> Node | None:
    """``node`` in other operators, if its record says how."""

    def shaped(part: Node) -> Node:
        if not part.args or part.shape != SCALAR or any(part is operand for operand in node.args):
            return part
        part = part.over(*map(shaped, part.args))
        return replace(part, shape=shape_of(part) or SCALAR)

    expand = OPERATORS[node.op].expansion
    if expand is None:
        return None
    is_scalar = all(operand.shape == SCALAR for operand in node.args)
    return expand(*node.args) if is_scalar else shaped(expand(*node.args))


def primitives(node: Node) -> Iterator[Node]:
    """Every distinct node that ``node`` is made of, once all is expanded."""
    waiting, seen = [node], {node}
    while waiting:
        expanded = expansion(part := waiting.pop())
        if expanded is None:
            yield part
        inner = [each for each in dict.fromkeys([expanded] if expanded else part.args) if each not in seen]
        seen.update(inner)
        waiting += inner


def is_transcendental(node: Node) -> bool:
    return any(part.op in ("exp", "log") for part in primitives(node))
