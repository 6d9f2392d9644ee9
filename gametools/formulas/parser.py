"""A claim's grammar and size limits. From the loosest binding to the tightest::

or;  and;  not;  chained comparisons;  + -;  * /;  a sign;  ^ (to the right);  brackets and calls
"""

import math
import re
from collections.abc import Callable
from fractions import Fraction

from gametools.base.errors import InputError, require_at_most
from gametools.formulas import syntax
from gametools.formulas.substitution import RATIONALS, Irrational, Undefined, value_at
from gametools.formulas.syntax import Comparison, Connective, Node, Number, Operation, Power, Statement, Symbol, Term
from gametools.formulas.tokens import Token, tokenize, unreadable

MAX_CHARACTERS = 20_000
MAX_NESTING = 40
MAX_DEGREE = 500
MAX_EXPONENT = 10_000
MAX_EXPONENT_DIGITS = 100
MAX_ROOT = 100
MAX_DIGITS = 2_000

FUNCTIONS = ("abs", "sqrt", "min", "max", "exp", "log", "ln")
_DIGITS_AND_COMMAS = re.compile(r"(?<![\w.'′])[0-9.]+(?:,[0-9][0-9.]*)+")
_THOUSANDS = re.compile(r"(?<![0-9.])[1-9][0-9]{0,2},[0-9]{3}(?![0-9])")
_BARE_ROOT = re.compile(r"\s*([-−]?1\s*/\s*[0-9]+)")
_Parsed = tuple[Node, str]


def parse(text: str, functions: tuple[str, ...] = FUNCTIONS) -> Statement:
    """The statement that ``text`` makes. Raises `InputError` if it makes none, or is past a limit."""
    parser = _Parser(text, functions)
    statement = parser.statement(parser.disjunction())
    parser.finish()
    return statement


def parse_term(text: str, functions: tuple[str, ...] = FUNCTIONS) -> Term:
    """As `parse`, for a formula with no comparison."""
    parser = _Parser(text, functions)
    term = parser.term(parser.disjunction())
    parser.finish()
    return _within_limits(term)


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
    def __init__(self, text: str, functions: tuple[str, ...]) -> None:
        require_at_most(len(text), MAX_CHARACTERS, "The claim's length", "Split it into smaller claims.")
        self.text = text
        self.functions = functions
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
        if self.next.kind == ",":
            self.refuse_comma_in_number([self.next], could_separate=False)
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

    def refuse_comma_in_number(self, commas: list[Token], could_separate: bool) -> None:
        """Refuse 1,000 and 0,5, unless the comma can only be meant to part two arguments."""
        spaced = any(self.text[comma.end : comma.end + 1].isspace() for comma in commas)
        for found in _DIGITS_AND_COMMAS.finditer(self.text):
            if not any(found.start() < comma.start < found.end() for comma in commas):
                continue
            ambiguous = len(commas) > 1 and (spaced or _THOUSANDS.search(found[0]))
            if ambiguous or not could_separate or re.search(",0[0-9]", found[0]):
                mend = "Write a number as 1000 or 0.5, and put a space after a comma between arguments."
                raise unreadable(self.text, found.start(), f"{found[0][:30]} could be one number or several. {mend}")

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected("an operator or the end")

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
        part, text = self.with_text(self.product)
        parts, texts = [part], [text]
        while sign := self.accept("+", "-"):
            part, text = self.with_text(self.product)
            parts.append(self.term(part) if sign.kind == "+" else Operation("*", (syntax.MINUS_ONE, self.term(part))))
            texts.append(text if sign.kind == "+" else f"-{text}")
        return Operation("+", tuple(map(self.term, parts)), tuple(texts)) if len(parts) > 1 else parts[0]

    def product(self) -> Node:
        parts = [self.signed()]
        while sign := self.accept("*", "/"):
            part, text = self.with_text(self.signed)
            parts.append(part if sign.kind == "*" else Power(self.term(part), Fraction(-1), text))
        return Operation("*", tuple(map(self.term, parts))) if len(parts) > 1 else parts[0]

    def signed(self) -> Node:
        if sign := self.accept("+", "-"):
            part = self.term(self.nested(self.signed))
            return part if sign.kind == "+" else Operation("*", (syntax.MINUS_ONE, part))
        base, text = self.with_text(self.atom)
        if raised := self.accept("superscript"):
            exponent = self.number(raised.text)
        elif caret := self.accept("^"):
            if root := _BARE_ROOT.match(self.text, caret.end):
                mend = f"For a root, write ^({root[1]}). For a quotient, put the power in brackets."
                raise self.error(f"^{root[1]} could be a root or a quotient. {mend}")
            exponent = self.exponent(self.term(self.nested(self.signed)))
        else:
            return base
        require_at_most(exponent.denominator, MAX_ROOT, "The order of a root", "Write it as in x^(1/3).")
        require_at_most(abs(exponent.numerator), MAX_EXPONENT, "An exponent", "Use a smaller power.")
        return Power(self.term(base), exponent, text)

    def exponent(self, term: Term) -> Fraction:
        if syntax.symbol_names(term):
            raise self.error("an exponent must be a number. Write e^x as exp(x), and b^x as exp(x*log(b)).")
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
        if name not in self.functions:
            # No guess, since sin is one letter from min.
            mend = f"Choose from: {', '.join(self.functions)}. For a product, write * before the bracket."
            raise unreadable(self.text, function.start, f"unknown function {function.text[:30]!r}. {mend}")
        first, text = self.with_text(lambda: self.nested(self.sum))
        parts, commas = [self.term(first)], []
        while comma := self.accept(","):
            commas.append(comma)
            parts.append(self.term(self.nested(self.sum)))
        self.close()
        takes_one = name not in ("min", "max")
        if commas:
            self.refuse_comma_in_number(commas, could_separate=not takes_one)
        if takes_one != (len(parts) == 1):
            wanted = "one argument" if takes_one else "two or more arguments"
            raise unreadable(self.text, function.start, f"{name} takes {wanted}.")
        if name == "sqrt":
            return Power(parts[0], Fraction(1, 2), text)
        return Operation("log" if name == "ln" else name, tuple(parts), (text,))
