"""Statements about real numbers, as polynomial constraints for Z3. Every question to Z3 is put here.

Claim: the constraints have a model wherever the statements hold. If nothing in them is hidden, the converse is true
too. A relation holds where it is defined and true.

Z3 gives x/0 an arbitrary value, so it never sees a division: each term is a *monomial*, a fraction times whole powers
of polynomials, and each relation carries the conditions under which it is defined. A root is a new variable,
constrained only where the root exists. So is an exp, a log or an opaque term, which is then *hidden*: the constraints
say nothing of it, until `exponentials` adds true facts.

The constraints are written in SMT-LIB, from names of our own, as that is many times quicker than Z3's Python objects.
"""

import re
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from typing import Any, Literal, NamedTuple

import z3

from gametools.formulas.operators import OPERATORS, domain, expansion, rational
from gametools.formulas.tree import RELATIONS, Node, apply, named

WORK = 60_000
"""Z3's resource units for one unit of effort: unlike seconds, they give the same answer on every machine."""
_MILLISECONDS = 400  # for one unit of effort; Z3 does not count its work on algebraic numbers
_HIGH_POWER = 10
_PRODUCT_OF_UNKNOWNS = re.compile(r"\(\* [^a-z]+ [xt]\d+ [xt]\d")  # as `_text` writes it


class Answer(NamedTuple):
    """If it is "sat", ``model`` has each name's value: a fraction, or one of Z3's algebraic numbers."""

    status: Literal["sat", "unsat", "unknown"]
    model: dict[str, Any]

    def rounded(self, digits: int = 20) -> dict[str, Fraction]:
        """The model in fractions."""
        model = self.model.items()
        return {name: x if isinstance(x, Fraction) else x.approx(digits).as_fraction() for name, x in model}


class Exponential(NamedTuple):
    """Two names that stand for some u and exp(u). ``source`` is a term for u, if there is one."""

    exponent: Node
    value: Node
    source: Node | None


class _Monomial(NamedTuple):
    scale: Fraction
    powers: dict[str, int]  # by the name of a variable or a polynomial


def is_high_power(node: Node) -> bool:
    exponent = rational(node.args[1]) if node.op == "power" else None
    return exponent is not None and max(abs(exponent.numerator), exponent.denominator) >= _HIGH_POWER


class Encoding:
    """The statements added so far. With ``hide_powers``, a high power x^n is ±exp(n log |x|), to keep degrees low."""

    def __init__(self, statements: Iterable[Node] = (), hide_powers: bool = False) -> None:
        self.hide_powers = hide_powers
        self.exponentials: list[Exponential] = []
        self.is_exact = True
        """Whether nothing is hidden."""
        self._variables: dict[str, str] = {}  # Z3's name for each of ours
        self._shorthands: dict[tuple[str, str], str] = {}  # the name for each sort and text
        self._assertions: list[str] = []
        self._terms: dict[Node, _Monomial] = {}
        self._defined: dict[Node, str] = {}
        self._roots: dict[tuple[Node, int], _Monomial] = {}
        self.add(*statements)

    def __len__(self) -> int:
        return len(self._terms)

    def add(self, *statements: Node) -> None:
        for statement in statements:
            self._assert(self._formula(statement))

    def solve(self, *extra: Node, effort: float = 1, attempt: int = 0, by_simplex: bool = False) -> Answer:
        """Whether the statements can all hold, with the ``extra`` ones. ``effort`` bounds the work.

        The time that Z3 needs swings with its method and its order of variables, so each ``attempt`` varies them.
        Linear constraints may go ``by_simplex``, which is far quicker on many variables and branches.
        """
        script = self._script([self._formula(statement) for statement in extra])
        context, method = _nlsat()
        if by_simplex and self.is_linear:
            solver = z3.SimpleSolver(context)
        elif attempt % 3 == 1:
            solver = z3.SolverFor("QF_NRA", context)
        else:
            solver = (z3.With(method, shuffle_vars=True, seed=attempt) if attempt else method).solver()
        solver.set(rlimit=min(int(effort * WORK), 2**31), timeout=min(int(effort * _MILLISECONDS), 2**31))
        solver.from_string(script)
        try:
            status = solver.check()
        except z3.Z3Exception as error:
            raise MemoryError from error
        if status == z3.unknown:  # Z3 can crash in a context in which a search was cut short
            start_afresh()
        if status != z3.sat:
            return Answer("unsat" if status == z3.unsat else "unknown", {})
        model = solver.model()
        values = {variable.name(): model[variable] for variable in model.decls()}
        return Answer("sat", {ours: _value(values.get(name)) for ours, name in self._variables.items()})

    @property
    def is_linear(self) -> bool:
        texts = (*(text for _, text in self._shorthands), *self._assertions)
        return not any(map(_PRODUCT_OF_UNKNOWNS.search, texts))

    def holds_for_each(self, stem: str) -> bool:
        """True only if, whatever value from 0 up that name has, the statements can hold. It may never return."""
        context = z3.Context()
        constraints = z3.And(*z3.parse_smt2_string(self._script([]), ctx=context))
        others = {ours: z3.Real(name, context) for ours, name in self._variables.items()}
        free = others.pop(stem)
        solver = z3.SolverFor("NRA", context)
        solver.add(free >= 0, z3.ForAll([*others.values()], z3.Not(constraints)) if others else z3.Not(constraints))
        return self.is_exact and solver.check() == z3.unsat

    def _script(self, formulas: list[str]) -> str:
        return (
            "".join(f"(declare-const {name} Real)" for name in self._variables.values())
            + "".join(f"(define-fun {name} () {sort} {text})" for (sort, text), name in self._shorthands.items())
            + "".join(f"(assert {formula})" for formula in (*self._assertions, *formulas))
        )

    def _assert(self, formula: str) -> None:
        self._assertions.append(formula)

    def _shorthand(self, text: str, sort: str = "Real") -> str:
        return self._shorthands.setdefault((sort, text), f"t{len(self._shorthands)}")

    def _variable(self, stem: str) -> str:
        return self._variables.setdefault(stem, f"x{len(self._variables)}")

    def _new_name(self) -> Node:
        """No reader makes a name with a space in it."""
        self._variable(stem := f"hidden {len(self._variables)}")
        return named(stem)

    def _formula(self, statement: Node) -> str:
        if statement.op not in RELATIONS:
            return _joined(statement.op, map(self._formula, statement.args))
        return _joined("and", [self._where_defined(statement), self._relation(statement)])

    def _where_defined(self, node: Node) -> str:
        if node.args and node not in self._defined:
            inner = [self._where_defined(operand) for operand in node.args]
            if node.op == "if" and inner[1:] != ["true", "true"]:
                inner[1:] = [f"(ite {self._formula(node.args[0])} {inner[1]} {inner[2]})"]
            text = _joined("and", dict.fromkeys([*inner, *map(self._relation, domain(node))]))
            self._defined[node] = self._shorthand(text, "Bool") if text[0] == "(" else text
        return self._defined[node] if node.args else "true"

    def _relation(self, relation: Node) -> str:
        """True where ``relation`` is, if its terms are defined."""
        left, right = map(self._term, relation.args)
        return _against_zero(self._sum([left, _negated(right)]), relation.op)

    def _term(self, node: Node) -> _Monomial:
        if node not in self._terms:
            self._terms[node] = self._encoded(node)
            for fact in OPERATORS[node.op].facts(node):
                self._assert(f"(=> {self._where_defined(node)} {self._formula(fact)})")
        return self._terms[node]

    def _encoded(self, node: Node) -> _Monomial:
        match node.op:
            case "number":
                return _Monomial(node.number, {})
            case "name":
                return _lone(self._variable(node.symbol.stem))
            case "add":
                return self._sum([self._term(term) for term in node.args])
            case "multiply":
                return _product(self._term(factor) for factor in node.args)
            case "power" if (exponent := rational(node.args[1])) is not None:
                is_hidden = self.hide_powers and is_high_power(node)
                return (self._hidden_power if is_hidden else self._power)(node.args[0], exponent)
            case "abs":
                return self._largest([self._term(node.body), _negated(self._term(node.body))])
            case "max":
                return self._largest([self._term(each) for each in node.args])
            case "min":
                return _negated(self._largest([_negated(self._term(each)) for each in node.args]))
            case "if":
                return self._chosen(self._formula(node.args[0]), self._term(node.args[1]), self._term(node.args[2]))
            case "exp":
                pair = self._exponential(node.body)
                self._define(pair.exponent, node.body)
                return self._term(pair.value)
            case "log":
                pair = self._exponential(node)
                self._define(pair.value, node.body, ">")
                return self._term(pair.exponent)
        expanded = expansion(node)
        self.is_exact &= expanded is not None
        return self._term(expanded or self._new_name())

    def _sum(self, terms: list[_Monomial]) -> _Monomial:
        terms = [term for term in terms if term.scale]
        if len(terms) < 2 or not any(term.powers for term in terms):
            return _Monomial(sum((term.scale for term in terms), Fraction(0)), terms[0].powers if terms else {})
        numerators, below = _over_one_denominator(terms)
        return _Monomial(Fraction(1), {self._shorthand(f"(+ {' '.join(numerators)})"): 1} | below)

    def _largest(self, terms: list[_Monomial]) -> _Monomial:
        (best, *others), below = _over_one_denominator(terms)
        for other in others:
            gap = _Monomial(Fraction(1), {self._shorthand(f"(- {best} {other})"): 1} | below)
            best = self._shorthand(f"(ite {_against_zero(gap, '>=')} {best} {other})")
        return _product([_lone(best if others else self._shorthand(best)), _Monomial(Fraction(1), below)])

    def _chosen(self, condition: str, first: _Monomial, second: _Monomial) -> _Monomial:
        """The denominator is chosen too, as that of the other branch may be 0."""
        tops, bottoms = [], []
        for branch in first, second:
            (top,), below = _over_one_denominator([branch])
            tops.append(top)
            bottoms.append(_text(Fraction(1), {name: -power for name, power in below.items()}))
        top, bottom = (f"(ite {condition} {' '.join(pair)})" for pair in (tops, bottoms))
        below = {} if bottoms == ["1.0", "1.0"] else {self._shorthand(bottom): -1}
        return _product([_lone(self._shorthand(top)), _Monomial(Fraction(1), below)])

    def _power(self, base: Node, exponent: Fraction) -> _Monomial:
        times, order = exponent.as_integer_ratio()
        if order > 1 and (base, order) not in self._roots:
            root = self._new_name()
            self._roots[base, order] = self._term(root)
            self._assert(_against_zero(self._term(root), ">="))
            self._define(Node("multiply", (root,) * order), base, ">=")
        scale, powers = self._roots[base, order] if order > 1 else self._term(base)
        if not scale and times < 0:  # it is defined nowhere, so any value will do
            return _Monomial(scale, {})
        return _Monomial(scale**times, {name: n * times for name, n in powers.items() if times})

    def _exponential(self, source: Node | None) -> Exponential:
        self.is_exact = False
        self.exponentials.append(Exponential(self._new_name(), self._new_name(), source))
        return self.exponentials[-1]

    def _define(self, unknown: Node, term: Node, sign: str = "") -> None:
        """``unknown`` is ``term``, wherever that has no denominator of 0 and stands to 0 as any ``sign`` says."""
        value = self._term(term)
        exists = [f"(distinct {name} 0.0)" for name, power in value.powers.items() if power < 0]
        exists += [_against_zero(value, sign)] if sign else []
        self._assert(f"(=> {_joined('and', exists)} {self._relation(apply('=', unknown, term))})")

    def _hidden_power(self, term: Node, exponent: Fraction) -> _Monomial:
        base, result = self._new_name(), self._new_name()
        self._define(base, term)
        inner, outer = self._exponential(None), self._exponential(None)
        negative = -outer.value if exponent.numerator % 2 else outer.value
        self.add(
            apply("=", outer.exponent, exponent * inner.exponent),
            apply("<=" if 0 < exponent < 1 else ">=", outer.value, 1 + exponent * (inner.value - 1)),  # Bernoulli
            apply(
                "or", apply("<=", base, 0), apply("and", apply("=", inner.value, base), apply("=", result, outer.value))
            ),
            apply(
                "or", apply(">=", base, 0), apply("and", apply("=", inner.value, -base), apply("=", result, negative))
            ),
            apply("or", apply("!=", base, 0), apply("=", result, 0)),
        )
        return self._term(result)


def _lone(name: str) -> _Monomial:
    return _Monomial(Fraction(1), {name: 1})


def _negated(term: _Monomial) -> _Monomial:
    return _Monomial(-term.scale, term.powers)


def _product(factors: Iterable[_Monomial]) -> _Monomial:
    scale, powers = Fraction(1), dict[str, int]()
    for factor in factors:
        scale = scale if factor.scale == 1 else scale * factor.scale
        for name, power in factor.powers.items():
            powers[name] = powers.get(name, 0) + power
    return _Monomial(scale, {name: power for name, power in powers.items() if power and scale})


def _over_one_denominator(terms: list[_Monomial]) -> tuple[list[str], dict[str, int]]:
    """Each term's numerator, and the negative powers that they share."""
    below: dict[str, int] = {}
    for name, power in (item for term in terms for item in term.powers.items() if item[1] < 0):
        below[name] = min(power, below.get(name, 0))
    numerators = (
        {name: term.powers.get(name, 0) - below.get(name, 0) for name in term.powers | below} for term in terms
    )
    return [_text(term.scale, powers) for term, powers in zip(terms, numerators, strict=True)], below


def _against_zero(term: _Monomial, relation: str) -> str:
    """Wherever no denominator is 0. Only the parity of a power matters to its sign."""
    if relation in ("=", "!="):
        powers = {name: 1 for name, power in term.powers.items() if power > 0}
    else:
        powers = {name: 1 if power % 2 else 2 * (power > 0) for name, power in term.powers.items()}
    return f"({'distinct' if relation == '!=' else relation} {_text(term.scale, powers)} 0.0)"


def _text(scale: Fraction, powers: dict[str, int]) -> str:
    top, bottom = scale.as_integer_ratio()
    size = f"{abs(top)}.0" if bottom == 1 else f"(/ {abs(top)}.0 {bottom}.0)"
    literal = f"(- {size})" if top < 0 else size
    factors = "".join(f" {name}" * power for name, power in powers.items())
    return f"(* {literal}{factors})" if factors else literal


def _joined(connective: str, formulas: Iterable[str]) -> str:
    neutral = "true" if connective == "and" else "false"
    parts = [formula for formula in formulas if formula != neutral]
    return f"({connective} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else neutral


def _value(numeral: Any) -> Any:
    """A variable that a model leaves out can be anything."""
    if numeral is None:
        return Fraction(0)
    return numeral.translate(z3.main_ctx()) if z3.is_algebraic_value(numeral) else Fraction(numeral.as_string())


@cache
def _nlsat() -> tuple[z3.Context, z3.Tactic]:
    """Z3's qfnra-nlsat without its factoring pass, which corrupts the heap if the work runs out inside it."""
    context = z3.Context()
    tidy = z3.With(z3.Tactic("simplify", context), elim_and=True, blast_distinct=True)
    undivided = z3.With(z3.Tactic("purify-arith", context), complete=False)  # solving an equation may divide
    passes = "propagate-values", "solve-eqs", "elim-uncnstr", "elim-term-ite", undivided, tidy, "tseitin-cnf"
    return context, z3.Then(tidy, *passes, tidy, "nlsat", ctx=context)


def start_afresh() -> None:
    """Give Z3 a new context, so that no earlier question sways its search."""
    _nlsat.cache_clear()
