"""The same arithmetic on unknowns, so that Z3 can solve for an instance of a fixed size."""

from fractions import Fraction
from typing import Any

from gametools.prover.steps import smt
from gametools.prover.steps.exact import Exact, Interval, Rejected

_MAX_TERMS = 5_000


class Unknown:
    def __init__(self, name: str, system: "Equations") -> None:
        self.name, self.system = name, system

    def __add__(self, other: Any) -> Any:
        return self if other == 0 else self.system.term(f"(+ {self.name} {_text(other)})")

    def __mul__(self, other: Any) -> Any:
        return other if other == 0 else self if other == 1 else self.system.term(f"(* {self.name} {_text(other)})")

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else value.name if isinstance(value, Unknown) else smt.literal(value)


class Equations(Exact):
    """Collects what an instance must satisfy. A comparison of unknowns is a formula."""

    def __init__(self) -> None:
        self.variables: list[str] = []
        self.terms: dict[str, Unknown] = {}
        self.formulas: list[str] = []
        self.is_approximate = False
        self._solved_for: dict[tuple[str, str], Unknown] = {}

    def variable(self) -> Unknown:
        self.variables.append(f"x{len(self.variables)}")
        return Unknown(self.variables[-1], self)

    def term(self, text: str) -> Unknown:
        if len(self.terms) > _MAX_TERMS:
            raise Rejected
        return self.terms.setdefault(text, Unknown(f"t{len(self.terms)}", self))

    def solve(self, effort: float) -> smt.Answer:
        shorthands = "".join(f"(define-fun {term.name} () Real {text})" for text, term in self.terms.items())
        return smt.solve(self.variables, self.formulas, effort, shorthands)

    def pin(self, variable: str, value: Fraction) -> None:
        self.formulas.append(f"(= {variable} {smt.literal(value)})")

    def _rounded(self, value: Any) -> Any:
        self.is_approximate |= isinstance(value, Interval)
        return value.low.limit_denominator(1000) if isinstance(value, Interval) else value

    def compare(self, value: Any, relation: str) -> Any:
        return f"({relation} {value.name} 0.0)" if isinstance(value, Unknown) else super().compare(value, relation)

    def negate(self, truth: Any) -> Any:
        return f"(not {truth})" if isinstance(truth, str) else not truth

    def every(self, truths: list[Any]) -> Any:
        return smt.combined("and", map(_text, truths), "true")

    def require(self, truth: Any) -> None:
        if not truth:
            raise Rejected
        self.formulas.append(_text(truth))

    def _such_that(self, value: Unknown, condition: str) -> Unknown:
        """A new unknown y with the ``condition``, a formula in x (the ``value``) and y."""
        if (value.name, condition) not in self._solved_for:
            new = self._solved_for[value.name, condition] = self.variable()
            self.require(condition.format(x=value.name, y=new.name))
        return self._solved_for[value.name, condition]

    def reciprocal(self, value: Any) -> Any:
        if isinstance(value, Unknown):
            return self._such_that(value, "(= (* {x} {y}) 1.0)")
        return super().reciprocal(value)

    def root(self, value: Any) -> Any:
        if isinstance(value, Unknown):
            return self._such_that(value, "(and (>= {y} 0.0) (= (* {y} {y}) {x}))")
        return self._rounded(super().root(value))

    def maximum(self, first: Any, second: Any) -> Any:
        if isinstance(first, Fraction) and isinstance(second, Fraction):
            return max(first, second)
        return self.term(f"(ite (>= {_text(first)} {_text(second)}) {_text(first)} {_text(second)})")

    def exp(self, value: Any) -> Any:
        self.is_approximate = True
        if isinstance(value, Unknown):
            return self._such_that(value, "(and (> {y} 0.0) (>= {y} (+ 1.0 {x})) (<= (* {y} (- 1.0 {x})) 1.0))")
        return self._rounded(super().exp(value))

    def log(self, value: Any) -> Any:
        self.is_approximate = True
        if isinstance(value, Unknown):
            return self._such_that(value, "(and (> {x} 0.0) (<= {y} (- {x} 1.0)) (>= (* {x} {y}) (- {x} 1.0)))")
        return self._rounded(super().log(value))
