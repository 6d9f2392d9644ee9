"""The reader of formulas such as ``x^2 + 1 >= 2*x``. From the loosest binding to the tightest::

    or;  and;  not;  chained comparisons;  + -;  * /;  a sign;  ^ (to the right);  brackets and calls

Python's own parser is not used: it reads decimals as floats, refuses ``lambda`` as a name, and merges names that
Unicode normalisation makes equal.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from gametools.base.errors import InputError, require_at_most
from gametools.formulas.arithmetic import MAX_ROOT, Exact
from gametools.formulas.evaluation import Evaluator
from gametools.formulas.intervals import NoValue
from gametools.formulas.operators import OPERATORS, Operation, rational
from gametools.formulas.tree import RELATIONS, SCALAR, USUAL, Node, Symbol, named, negation, number

MAX_CHARACTERS = 20_000
MAX_NESTING = 40
MAX_DEGREE = 500
MAX_EXPONENT = 10_000
MAX_EXPONENT_DIGITS = 100
MAX_DIGITS = 2_000

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?")
_OPERATOR = re.compile(r"\*\*|[<>=!]=|[-+*/^<>=(),−×·≤≥≠]")
_SUPERSCRIPT = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_PLAIN = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−", "0123456789--")
_SPELLINGS = {"**": "^", "==": "=", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="}
_WORDS = ("and", "or", "not")
_HINTS = {
    "|": "Write abs(x) for |x|, and 'or' between alternatives.",
    "&": "Write 'and' between conditions.",
    "–": "Write - for a minus sign.",
    "√": "Write sqrt(x).",
    **dict.fromkeys("[]{}", "Group with round brackets, and write x_1 for an indexed symbol."),
}
_DIGITS_AND_COMMAS = re.compile(r"(?<![\w.'′])[0-9.]+(?:,[0-9][0-9.]*)+")
_THOUSANDS = re.compile(r"(?<![0-9.])[1-9][0-9]{0,2},[0-9]{3}(?![0-9])")
_BARE_ROOT = re.compile(r"\s*([-−]?1\s*/\s*[0-9]+)")


class Grammar(NamedTuple):
    """What one kind of formula may have.

    It may call the operators that ``admits``. If it ``is_for_proofs``, each exponent must be a rational number, and
    each term within the prover's limits.
    """

    admits: Callable[[Operation], bool]
    is_for_proofs: bool = True
    max_nesting: int = MAX_NESTING
    max_characters: int = MAX_CHARACTERS
    takes_named_exponents: bool = False

    def calls(self) -> dict[str, list[Operation]]:
        """What each name before a bracket may stand for."""
        found: dict[str, list[Operation]] = {}
        for operator in filter(self.admits, OPERATORS.values()):
            for name in (*operator.calls, *(f"{call}_others" for call in operator.calls if operator.binds)):
                found.setdefault(name, []).append(operator)
        return found


GAMES = Grammar(lambda operator: operator.shape([SCALAR]) == SCALAR, max_characters=1_000_000)
"""Numbers, and sums and the like over the players j. A payment that `repair` writes is long."""
CLAIMS = Grammar(lambda operator: GAMES.admits(operator) and not operator.binds)


class Misread(InputError):
    """The ``problem`` at the character with the index ``position`` of a formula."""

    def __init__(self, text: str, position: int, problem: str) -> None:
        shown = text if len(text) <= 60 else f"…{text[max(position - 30, 0) : position + 30]}…"
        super().__init__(f"Cannot read {shown!r} at character {position + 1}: {problem}")
        self.text, self.position, self.problem = text, position, problem

    def __reduce__(self) -> tuple[type, tuple[str, int, str]]:
        return Misread, (self.text, self.position, self.problem)


def parse(text: str, grammar: Grammar = CLAIMS) -> Node:
    """The statement that ``text`` makes. Raises `InputError` if it makes none, or is past a limit."""
    parser = _InfixParser(text, grammar)
    statement = parser.statement(parser.joined("or"))
    parser.finish()
    return statement


def parse_term(text: str, grammar: Grammar = CLAIMS) -> Node:
    """As `parse`, for a formula with no comparison."""
    parser = _InfixParser(text, grammar)
    term = parser.term(parser.joined("or"))
    parser.finish()
    return parser.within_limits(term)


def names_in(text: str) -> set[str]:
    """Those of the symbols in ``text``, which may be past the limits."""
    return {token.text for token, after in pairwise(_tokenize(text)) if token.kind == "name" and after.kind != "("}


def as_typed(node: Node) -> str:
    """A relation or a term as it was typed; if it was not, as it could be."""
    if node.op in RELATIONS:
        return f" {node.op} ".join(map(as_typed, node.args))
    if node.text or node.op == "number":
        return node.text or str(node.number)
    from gametools.formulas.expressions import to_expression, to_text

    return to_text(to_expression(node))


def size(term: Node) -> tuple[int, float]:
    """The degree of a term as written, and about how many digits its coefficients can have."""
    if term.op == "number":
        return 0, math.log10(max(abs(term.number.numerator), term.number.denominator))
    if term.op == "name":
        return 1, 0.0
    if term.op == "power":
        degree, digits = size(term.args[0])
        times = max(abs((rational(term.args[1]) or 1).numerator), 1)
        return degree * times, digits * times
    degrees, lengths = zip(*map(size, term.operands), strict=True)
    if term.op in ("multiply", "divide"):
        return sum(degrees), sum(lengths)
    # Constant fractions can multiply their denominators when they are added.
    constants = sum(digits for degree, digits in zip(degrees, lengths, strict=True) if degree == 0)
    return max(degrees), max(constants, *lengths) + math.log10(len(lengths))


class _Token(NamedTuple):
    kind: str  # "number", "name", "superscript", "end", or the operator or word itself
    text: str
    start: int
    end: int


def _tokenize(text: str) -> Iterator[_Token]:
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        token = _token_at(text, position)
        yield token
        position = token.end
    yield _Token("end", "", position, position)


def _token_at(text: str, start: int) -> _Token:
    for kind, pattern in ("number", _NUMBER), ("superscript", _SUPERSCRIPT):
        if found := pattern.match(text, start):
            return _Token(kind, found[0].translate(_PLAIN), start, found.end())
    if found := _OPERATOR.match(text, start):
        return _Token(_SPELLINGS.get(found[0], found[0]), found[0], start, found.end())
    character = text[start]
    if _is_raised(character):
        mend = "Write a power with ^ and a number, as in x^2, and a label with _, as in x_n."
        raise Misread(text, start, f"the superscript {character!r} could be a power or a label. {mend}")
    if not (character.isalpha() or character == "_"):
        hint = _HINTS.get(character, "Use numbers, names, + - * / ^, comparisons, 'and' and 'or'.")
        raise Misread(text, start, f"{character!r} has no meaning here. {hint}")
    end = start + 1
    while end < len(text) and _continues_name(text[end]):
        end += 1
    name = text[start:end]
    return _Token(name if name in _WORDS else "name", name, start, end)


def _is_raised(character: str) -> bool:
    """Unicode counts ⁿ and ᵀ as letters, and also the ˆ that a PDF gives for ^."""
    return unicodedata.decomposition(character).startswith("<super>") or character in "ˆˇᕽᐟ"


def _continues_name(character: str) -> bool:
    return not _is_raised(character) and (
        character.isalpha() or character in "_0123456789₀₁₂₃₄₅₆₇₈₉'′" or unicodedata.category(character) in ("Mn", "Mc")
    )


class _InfixParser:
    def __init__(self, text: str, grammar: Grammar) -> None:
        require_at_most(len(text), grammar.max_characters, "The formula's length", "Split it into smaller ones.")
        self.text, self.grammar, self.calls = text, grammar, grammar.calls()
        self.tokens = list(_tokenize(text))
        self.digits_and_commas = list(_DIGITS_AND_COMMAS.finditer(text))
        self.position = self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def accept(self, *kinds: str) -> _Token | None:
        if self.next.kind not in kinds:
            return None
        self.position += 1
        return self.tokens[self.position - 1]

    def error(self, problem: str) -> Misread:
        return Misread(self.text, self.next.start, problem)

    def unexpected(self, wanted: str) -> Misread:
        if self.next.kind == ",":
            self.refuse_comma_in_number([self.next], could_separate=False)
        found = repr(self.next.text[:30]) if self.next.text else "the end"
        hint = " Write * for a product." if self.next.kind in ("name", "number", "(") else ""
        return self.error(f"expected {wanted}, found {found}.{hint}")

    def typed_from(self, start: int, node: Node) -> Node:
        """``node``, with the text from the character ``start`` to the last token read."""
        return replace(node, text=self.text[start : self.tokens[self.position - 1].end], start=start)

    def nested(self, rule: Callable[..., Node], *arguments: str) -> Node:
        self.depth += 1
        require_at_most(self.depth, self.grammar.max_nesting, "The depth of nesting", "Write the formula flatter.")
        node = rule(*arguments)
        self.depth -= 1
        return node

    def term(self, node: Node) -> Node:
        if node.is_statement:
            raise self.error("a comparison stands where a number is needed. Check the brackets.")
        return node

    def statement(self, node: Node) -> Node:
        if not node.is_statement:
            raise self.unexpected("a comparison (<, <=, =, !=, >= or >)")
        return node

    def within_limits(self, term: Node) -> Node:
        if self.grammar.is_for_proofs:
            degree, digits = size(term)
            require_at_most(degree, MAX_DEGREE, "The degree of a term", "Use smaller powers.")
            require_at_most(digits, MAX_DIGITS, "The number of digits in a term", "Use smaller numbers or powers.")
        return term

    def refuse_comma_in_number(self, commas: list[_Token], could_separate: bool) -> None:
        """Refuse 1,000 and 0,5, unless the comma can only be meant to part two arguments."""
        spaced = any(self.text[comma.end : comma.end + 1].isspace() for comma in commas)
        for found in self.digits_and_commas:
            if not any(found.start() < comma.start < found.end() for comma in commas):
                continue
            ambiguous = len(commas) > 1 and (spaced or _THOUSANDS.search(found[0]))
            if ambiguous or not could_separate or re.search(",0[0-9]", found[0]):
                mend = "Write a number as 1000 or 0.5, and put a space after a comma between arguments."
                raise Misread(self.text, found.start(), f"{found[0][:30]} could be one number or several. {mend}")

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected("an operator or the end")

    def joined(self, word: str) -> Node:
        """Statements with ``word``, which is "or" or "and", between them."""
        parts = [self.joined("and") if word == "or" else self.comparison()]
        while self.next.kind == word:
            self.statement(parts[-1])
            self.accept(word)
            parts.append(self.statement(self.joined("and") if word == "or" else self.comparison()))
        return Node(word, tuple(parts)) if parts[1:] else parts[0]

    def comparison(self) -> Node:
        if self.accept("not"):
            return negation(self.statement(self.nested(self.comparison)))
        left, links = self.sum(), []
        while relation := self.accept(*RELATIONS):
            right = self.sum()
            links.append(Node(relation.kind, tuple(self.within_limits(self.term(side)) for side in (left, right))))
            left = right
        return Node("and", tuple(links)) if links[1:] else links[0] if links else left

    def sum(self) -> Node:
        start, terms = self.next.start, [self.product()]
        while sign := self.accept("+", "-"):
            term = self.term(self.product())
            terms.append(term if sign.kind == "+" else replace(-term, text=f"-{term.text}", start=term.start))
        return self.typed_from(start, Node("add", tuple(map(self.term, terms)))) if terms[1:] else terms[0]

    def product(self) -> Node:
        """The factors over the divisors, so that a long product makes no deep tree."""
        start, factors, divisors = self.next.start, [self.signed()], list[Node]()
        while sign := self.accept("*", "/"):
            (factors if sign.kind == "*" else divisors).append(self.term(self.signed()))
        if not factors[1:] and not divisors:
            return factors[0]
        above = Node("multiply", tuple(map(self.term, factors))) if factors[1:] else self.term(factors[0])
        return self.typed_from(start, Node("divide", (above, *divisors)) if divisors else above)

    def signed(self) -> Node:
        start = self.next.start
        if sign := self.accept("+", "-"):
            operand = self.term(self.nested(self.signed))
            return self.typed_from(start, operand if sign.kind == "+" else -operand)
        base = self.typed_from(start, self.atom())
        if raised := self.accept("superscript"):
            exponent = replace(number(self.number(raised.text)), start=raised.start)
        elif caret := self.accept("^"):
            if self.grammar.is_for_proofs and (root := _BARE_ROOT.match(self.text, caret.end)):
                mend = f"For a root, write ^({root[1]}). For a quotient, put the power in brackets."
                raise self.error(f"^{root[1]} could be a root or a quotient. {mend}")
            exponent = self.term(self.nested(self.signed))
        else:
            return base
        if not self.grammar.is_for_proofs or (self.grammar.takes_named_exponents and exponent.symbols()):
            return self.typed_from(start, self.term(base) ** exponent)
        fixed = self.exponent(exponent)
        return self.typed_from(start, self.term(base) ** fixed if fixed else Node("zeroth power", (self.term(base),)))

    def exponent(self, term: Node) -> Fraction:
        if term.symbols():
            raise self.error("an exponent must be a number. Write e^x as exp(x), and b^x as exp(x*log(b)).")
        require_at_most(size(term)[1], MAX_EXPONENT_DIGITS, "The number of digits in an exponent", "Simplify it.")
        try:
            value = Evaluator(Exact()).value(term)
        except NoValue:
            value = None
        if not isinstance(value, Fraction):
            raise self.error("an exponent must be a rational number, such as 2, -1 or (1/3).")
        require_at_most(value.denominator, MAX_ROOT, "The order of a root", "Write it as in x^(1/3).")
        require_at_most(abs(value.numerator), MAX_EXPONENT, "An exponent", "Use a smaller power.")
        return value

    def number(self, text: str) -> Fraction:
        mantissa, _, scale = text.lower().partition("e")
        digits = len(mantissa) + (abs(int(scale or 0)) if len(scale) < 18 else math.inf)
        require_at_most(digits, MAX_DIGITS, "The number of digits in a number", "Use a shorter one.")
        return Fraction(text)

    def atom(self) -> Node:
        if token := self.accept("number"):
            return number(self.number(token.text))
        if token := self.accept("name"):
            return self.call(token) if self.accept("(") else Node("name", symbol=Symbol(token.text))
        if not self.accept("("):
            raise self.unexpected("a number, a name or '('")
        inner = self.nested(self.joined, "or")
        if not self.accept(")"):
            raise self.unexpected("')'")
        return inner

    def call(self, function: _Token) -> Node:
        name, known = function.text.lower(), self.calls  # SymPy prints Abs, Min and Max
        if name not in known:
            # No guess, since sin is one letter from min.
            mend = f"Choose from: {', '.join(known)}. For a product, write * before the bracket."
            raise Misread(self.text, function.start, f"unknown function {function.text[:30]!r}. {mend}")
        operands, commas = [self.nested(self.joined, "or")], []
        while comma := self.accept(","):
            commas.append(comma)
            operands.append(self.nested(self.joined, "or"))
        if not (closer := self.accept(")")):
            raise self.unexpected("')'")
        count, arity = len(operands), known[name][0].arity
        operator = next((each for each in known[name] if each.arity == count or (not each.arity and commas)), None)
        if commas and self.grammar.is_for_proofs:
            self.refuse_comma_in_number(commas, could_separate=operator is not None)
        if operator is None:
            wanted = {0: "two or more arguments", 1: "one argument"}.get(arity, f"{arity} arguments")
            place = commas[arity - 1] if 0 < arity < count else closer
            raise Misread(self.text, place.start, f"{name} takes {wanted}.")
        for order, operand in enumerate(operands):
            (self.statement if order < operator.takes_conditions else self.term)(operand)
        if operator.binds:
            skipped = [named("i")] * name.endswith("_others")
            return Node(operator.name, (*operands, USUAL, USUAL, *skipped), index="j")
        return Node(operator.name, tuple(operands))
