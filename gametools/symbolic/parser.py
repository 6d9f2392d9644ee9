"""A claim's grammar and size limits. From the loosest binding to the tightest::

or;  and;  not;  chained comparisons;  + -;  * /;  a sign;  ^ (to the right);  brackets and calls
"""

import math
from collections.abc import Callable
from fractions import Fraction

from gametools.base.errors import InputError, require_at_most, suggest
from gametools.symbolic import syntax
from gametools.symbolic.substitution import RATIONALS, Irrational, Undefined, value_at
from gametools.symbolic.syntax import Comparison, Connective, Node, Number, Operation, Power, Statement, Symbol, Term
from gametools.symbolic.tokens import Token, tokenize, unreadable

MAX_CHARACTERS = 20_000
MAX_NESTING = 40
MAX_DEGREE = 500
MAX_EXPONENT = 10_000
MAX_EXPONENT_DIGITS = 100
MAX_ROOT = 100
MAX_DIGITS = 2_000

_FUNCTIONS = ("abs", "sqrt", "min", "max")
_MINUS_ONE = Number(Fraction(-1))
_Parsed = tuple[Node, str]


def parse(text: str) -> Statement:
    """The statement that ``text`` makes. Raises `InputError` if it makes none, or is past a limit."""
    require_at_most(len(text), MAX_CHARACTERS, "The claim's length", "Split it into smaller claims.")
    return _Parser(text).whole()


def _size(term: Term) -> tuple[int, float]:
    """The degree of a term as written, and about how many digits its coefficients can have."""
    match term:
        case Number(value):
            return 0, math.log10(max(abs(value.numerator), value.denominator))
        case Symbol():
            return 1, 0.0
        case Power(base, exponent):
            degree, digits = _size(base)
            times = max(abs(exponent.numerator), 1)
            return degree * times, digits * times
    degrees, lengths = zip(*map(_size, term.parts), strict=True)
    if term.name == "*":
        return sum(degrees), sum(lengths)
    # Constant fractions can multiply their denominators when they are added.
    constants = sum(digits for degree, digits in zip(degrees, lengths, strict=True) if degree == 0)
    return max(degrees), max(constants, *lengths) + math.log10(len(lengths))


def _within_limits(term: Term) -> Term:
    degree, digits = _size(term)
    require_at_most(degree, MAX_DEGREE, "The degree of a term", "Use smaller powers.")
    require_at_most(digits, MAX_DIGITS, "The number of digits in a term", "Use smaller numbers or powers.")
    return term


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(tokenize(text))
        self.index = 0
        self.depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.index]

    def accept(self, *kinds: str) -> Token | None:
        if self.next.kind not in kinds:
            return None
        self.index += 1
        return self.tokens[self.index - 1]

    def error(self, problem: str) -> InputError:
        return unreadable(self.text, self.next.start, problem)

    def unexpected(self, wanted: str) -> InputError:
        found = repr(self.next.text[:30]) if self.next.text else "the end"
        hint = " Write * for a product." if self.next.kind in ("name", "number", "(") else ""
        return self.error(f"expected {wanted}, found {found}.{hint}")

    def with_text(self, rule: Callable[[], Node]) -> _Parsed:
        start = self.next.start
        node = rule()
        return node, self.text[start : self.tokens[self.index - 1].end]

    def nested(self, rule: Callable[[], Node]) -> Node:
        self.depth += 1
        require_at_most(self.depth, MAX_NESTING, "The depth of nesting", "Write the claim flatter.")
        node = rule()
        self.depth -= 1
        return node

    def term(self, node: Node) -> Term:
        if isinstance(node, Statement):
            raise self.error("a comparison stands where a number is needed. Check the brackets.")
        return node

    def statement(self, node: Node) -> Statement:
        if not isinstance(node, Statement):
            raise self.unexpected("a comparison (<, <=, =, !=, >= or >)")
        return node

    def whole(self) -> Statement:
        statement = self.statement(self.disjunction())
        if self.next.kind != "end":
            raise self.unexpected("an operator or the end")
        return statement

    def disjunction(self) -> Node:
        return self.joined("or", lambda: self.joined("and", self.negated))

    def joined(self, word: str, rule: Callable[[], Node]) -> Node:
        first = rule()
        if self.next.kind != word:
            return first
        parts = [self.statement(first)]
        while self.accept(word):
            parts.append(self.statement(rule()))
        return Connective(word, tuple(parts))

    def negated(self) -> Node:
        if self.accept("not"):
            return syntax.negation(self.statement(self.nested(self.negated)))
        left, left_text = self.with_text(self.sum)
        links = []
        while relation := self.accept(*syntax.RELATIONS):
            right, right_text = self.with_text(self.sum)
            sides = _within_limits(self.term(left)), _within_limits(self.term(right))
            links.append(Comparison(relation.kind, *sides, (left_text, right_text)))
            left, left_text = right, right_text
        if len(links) > 1:
            return Connective("and", tuple(links))
        return links[0] if links else left

    def sum(self) -> Node:
        parts = [self.product()]
        while sign := self.accept("+", "-"):
            part = self.term(self.product())
            parts.append(part if sign.kind == "+" else Operation("*", (_MINUS_ONE, part)))
        return Operation("+", tuple(map(self.term, parts))) if len(parts) > 1 else parts[0]

    def product(self) -> Node:
        parts = [self.signed()]
        while sign := self.accept("*", "/"):
            part, text = self.with_text(self.signed)
            parts.append(part if sign.kind == "*" else Power(self.term(part), Fraction(-1), text))
        return Operation("*", tuple(map(self.term, parts))) if len(parts) > 1 else parts[0]

    def signed(self) -> Node:
        if sign := self.accept("+", "-"):
            part = self.term(self.nested(self.signed))
            return part if sign.kind == "+" else Operation("*", (_MINUS_ONE, part))
        base, text = self.with_text(self.atom)
        if raised := self.accept("superscript"):
            exponent = self.number(raised.text)
        elif self.accept("^"):
            exponent = self.exponent(self.term(self.nested(self.signed)))
        else:
            return base
        require_at_most(exponent.denominator, MAX_ROOT, "The order of a root", "Write it as in x^(1/3).")
        require_at_most(abs(exponent.numerator), MAX_EXPONENT, "An exponent", "Use a smaller power.")
        return Power(self.term(base), exponent, text)

    def exponent(self, term: Term) -> Fraction:
        if syntax.symbol_names(term):
            raise self.error("an exponent must be a number. Give the whole power a name of its own.")
        digits = _size(term)[1]
        require_at_most(digits, MAX_EXPONENT_DIGITS, "The number of digits in an exponent", "Simplify it.")
        try:
            return value_at(term, {}, RATIONALS)
        except (Undefined, Irrational):
            raise self.error("an exponent must be a rational number, such as 2, -1 or (1/3).") from None

    def number(self, text: str) -> Fraction:
        mantissa, _, scale = text.lower().partition("e")
        digits = len(mantissa) + (abs(int(scale or 0)) if len(scale) < 18 else math.inf)
        require_at_most(digits, MAX_DIGITS, "The number of digits in a number", "Use a shorter one.")
        return Fraction(text)

    def atom(self) -> Node:
        if token := self.accept("number"):
            return Number(self.number(token.text))
        if token := self.accept("name"):
            return self.call(token) if self.accept("(") else Symbol(token.text)
        if not self.accept("("):
            raise self.unexpected("a number, a name or '('")
        inner = self.nested(self.disjunction)
        self.close()
        return inner

    def close(self) -> None:
        if not self.accept(")"):
            raise self.unexpected("')'")

    def call(self, function: Token) -> Term:
        name = function.text.lower()  # SymPy prints Abs, Min and Max
        if name not in _FUNCTIONS:
            mend = f"{suggest(name, _FUNCTIONS)} For a product, write * before the bracket."
            raise unreadable(self.text, function.start, f"unknown function {function.text[:30]!r}. {mend}")
        first, text = self.with_text(lambda: self.nested(self.sum))
        parts = [self.term(first)]
        while self.accept(","):
            parts.append(self.term(self.nested(self.sum)))
        self.close()
        takes_one = name in ("abs", "sqrt")
        if takes_one != (len(parts) == 1):
            wanted = "one argument" if takes_one else "two or more arguments"
            raise unreadable(self.text, function.start, f"{name} takes {wanted}.")
        return Power(parts[0], Fraction(1, 2), text) if name == "sqrt" else Operation(name, tuple(parts))
