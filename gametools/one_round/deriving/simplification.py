"""Expanding and factoring within limits, since SymPy keeps no time of its own."""

import functools
from collections import defaultdict
from collections.abc import Set

import sympy
from sympy.polys.polyerrors import HeuristicGCDFailed

from gametools.base.errors import require_at_most
from gametools.formulas.expressions import Expression

MAX_SIZE = 30_000
MAX_DEGREE = 60
MAX_PRODUCTS = 10_000
# SymPy's time to cancel and to factor soars with the number of terms and of symbols.
_MOST_CANCELLED, _MOST_FACTORED = 1_000, 400  # terms times symbols
_MOST_SYMBOLS_FACTORED, _MOST_SYMBOLS_GROUPED = 14, 8
_LARGEST_GROUPED = 500
_MEND = "Simplify the game, or use fewer players."


@functools.lru_cache(maxsize=20_000)
def _measure(expression: Expression) -> tuple[int, int]:
    """Its number of parts when written out, and its degree. A number counts by its length."""
    if expression.is_Rational:
        return 1, (expression.p * expression.q).bit_length() // 100
    sizes, degrees = zip(*map(_measure, expression.args), strict=True) if expression.args else ((), (1,))
    if expression.is_Pow and expression.exp.is_Rational:
        return 1 + sum(sizes), degrees[0] * abs(expression.exp.p)
    return 1 + sum(sizes), sum(degrees) if expression.is_Mul else max(degrees)


def within_limits(expression: Expression) -> Expression:
    size, degree = _measure(expression)
    require_at_most(size, MAX_SIZE, "The number of parts in one of the game's formulas", _MEND)
    require_at_most(degree, MAX_DEGREE, "The degree of one of the game's formulas", _MEND)
    return expression


def by_monomial(expression: Expression, variables: Set[Expression]) -> dict[Expression, Expression]:
    """The coefficient of each product of factors that have these variables. Coefficients are not expanded."""
    if expression.free_symbols.isdisjoint(variables):
        return {sympy.S.One: expression}
    if expression.is_Add:
        return _added([pair for part in expression.args for pair in by_monomial(part, variables).items()])
    if expression.is_Mul:
        return functools.reduce(_multiplied, (by_monomial(part, variables) for part in expression.args))
    if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
        return functools.reduce(_multiplied, [by_monomial(expression.base, variables)] * int(expression.exp))
    return {expression: sympy.S.One}


def _added(pairs: list[tuple[Expression, Expression]]) -> dict[Expression, Expression]:
    groups = defaultdict(list)
    for monomial, coefficient in pairs:
        groups[monomial].append(coefficient)
    return {monomial: within_limits(sympy.Add(*group)) for monomial, group in groups.items()}


def _multiplied(first: dict[Expression, Expression], second: dict[Expression, Expression]) -> dict:
    require_at_most(len(first) * len(second), MAX_PRODUCTS, "The number of terms in an expanded product", _MEND)
    return _added([(m * n, a * b) for m, a in first.items() for n, b in second.items()])


def factored(expression: Expression) -> Expression:
    """In lowest terms and factored, or as it is if that would take long."""
    atoms = list(sympy.ordered(_atoms(expression)))
    if not 0 < len(atoms) <= _MOST_SYMBOLS_FACTORED:
        return expression
    field, *generators = sympy.field([sympy.Dummy() for _ in atoms], sympy.QQ)
    values = dict(zip(atoms, generators, strict=True))

    def small(fraction: Expression, limit: int = _MOST_CANCELLED) -> Expression:
        if max(len(fraction.numer), len(fraction.denom)) * len(atoms) > limit:
            raise OverflowError
        return fraction

    @functools.cache
    def convert(part: Expression) -> Expression:
        if part in values or part.is_Rational:
            return values[part] if part in values else field(part)
        if part.is_Add:
            return functools.reduce(lambda a, b: small(a + b), map(convert, part.args))
        if part.is_Mul:
            return functools.reduce(lambda a, b: small(a * b), map(convert, part.args))
        base = convert(part.base) if part.exp > 0 else 1 / convert(part.base)
        return functools.reduce(lambda a, b: small(a * b), [base] * abs(int(part.exp)))

    try:
        fraction = small(convert(expression), _MOST_FACTORED)
    except (OverflowError, ZeroDivisionError, HeuristicGCDFailed):
        return expression
    # Roots and calls stay hidden, so that nothing is rewritten inside them.
    names = [atom if atom.is_Symbol else dummy for atom, dummy in zip(atoms, field.symbols, strict=True)]
    result = sympy.factor(fraction.as_expr(*names))
    return result.xreplace({name: atom for name, atom in zip(names, atoms, strict=True) if name != atom})


@functools.lru_cache(maxsize=2_000)
def grouped(expression: Expression) -> Expression:
    """The same, easier to read: each long polynomial is collected in the symbol that shortens it most."""
    if expression.is_Relational or isinstance(expression, sympy.Max):
        return expression.func(*map(grouped, expression.args), evaluate=False)
    if not (expression.is_Add or expression.is_Mul or expression.is_Pow) or _measure(expression)[0] > _LARGEST_GROUPED:
        return expression
    if not (expression.is_Add and _is_expanded(expression)):
        return expression.func(*map(grouped, expression.args))
    if len(expression.free_symbols) > _MOST_SYMBOLS_GROUPED:
        return expression
    forms = [expression]
    for symbol in sympy.ordered(expression.free_symbols):
        forms.append(sympy.Add(*(key * factored(part) for key, part in by_monomial(expression, {symbol}).items())))
    best = min(forms, key=lambda form: _measure(form)[0])
    return best if best == expression else best.func(*map(grouped, best.args))


def _is_expanded(polynomial: Expression) -> bool:
    return len(polynomial.args) > 2 and not any(term.has(sympy.Add) for term in polynomial.args)


def _atoms(expression: Expression) -> set[Expression]:
    if expression.is_Add or expression.is_Mul or (expression.is_Pow and expression.exp.is_Integer):
        return set().union(*map(_atoms, expression.args))
    return set() if expression.is_Rational else {expression}
