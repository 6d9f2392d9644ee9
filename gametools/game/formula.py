"""A client's charge as the user writes it, such as ``2*norm2(m) - dot(m, others)``. It is parsed, never run."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NoReturn

from gametools.base.errors import InputError, suggest
from gametools.base.text import printable

VECTORS = ("m", "mean", "others", "previous")
FUNCTIONS = {"norm2": 1, "norm": 1, "dot": 2}
"""Each takes this many vectors, and gives a number."""
MAX_LENGTH, MAX_DEPTH = 1000, 60

_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[A-Za-z_][A-Za-z_0-9]*|\*\*|\S")
_SPELLINGS = {"**": "^", "−": "-", "×": "*", "·": "*"}


@dataclass(frozen=True)
class Term:
    """``kind`` is ``number``, ``N``, a vector's name, a function's name, or one of ``+ - * / ^``."""

    kind: str
    operands: tuple["Term", ...] = ()
    value: Fraction = Fraction(0)
    is_vector: bool = False

    def mentions(self, name: str) -> bool:
        return self.kind == name or any(operand.mentions(name) for operand in self.operands)

    @property
    def depth(self) -> int:
        return 1 + max((operand.depth for operand in self.operands), default=0)


def parse_formula(text: str) -> Term:
    if len(text) > MAX_LENGTH:
        raise InputError(f"payment.formula has {len(text):,} characters, past the limit of {MAX_LENGTH:,}. Shorten it.")
    return _Parser(text).charge()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = re.sub(r"\s", " ", text)
        self.tokens = [(_SPELLINGS.get(match[0], match[0]), match.start()) for match in _TOKEN.finditer(self.text)]
        self.tokens.append(("", len(self.text)))
        self.position = self.nesting = 0

    def charge(self) -> Term:
        term = self.sum()
        if self.next:
            self.fail(f"has {self.next!r} where an operator belongs. Join terms with + - * / or ^")
        if term.is_vector:
            self.fail("is a vector, but a charge is a number. Put it in norm2(…) or norm(…)", 0)
        return term

    @property
    def next(self) -> str:
        return self.tokens[self.position][0]

    def take(self) -> tuple[str, int]:
        self.position += 1
        return self.tokens[self.position - 1][0], self.position - 1

    def expect(self, token: str, why: str) -> None:
        if self.next != token:
            self.fail(f"needs {token!r} here, {why}")
        self.position += 1

    def fail(self, complaint: str, position: int | None = None) -> NoReturn:
        column = self.tokens[self.position if position is None else position][1]
        before, after = printable(self.text[max(column - 50, 0) : column]), printable(self.text[column : column + 30])
        raise InputError(
            f"payment.formula, at character {column + 1}, {complaint}{'' if complaint[-1] in '.?' else '.'}\n"
            f"    {before}{after}\n    {' ' * len(before)}^"
        )

    def combined(self, operator: str, position: int, left: Term, right: Term) -> Term:
        if operator in "+-" and left.is_vector != right.is_vector:
            self.fail("mixes a vector and a number. Put the vector in norm2(…), norm(…) or dot(…, …)", position)
        if operator == "*" and left.is_vector and right.is_vector:
            self.fail("multiplies two vectors. Write dot(…, …)", position)
        if operator == "/" and right.is_vector:
            self.fail("divides by a vector. Divide by its norm(…)", position)
        if operator == "^" and (left.is_vector or right.is_vector):
            self.fail("has a vector in a power. Write norm2(…) for its square", position)
        term = Term(operator, (left, right), is_vector=left.is_vector or right.is_vector)
        if term.depth > MAX_DEPTH:
            self.fail(f"chains more than {MAX_DEPTH} operations. Simplify it", position)
        return term

    def sum(self) -> Term:
        term = self.product()
        while self.next in ("+", "-"):
            term = self.combined(*self.take(), term, self.product())
        return term

    def product(self) -> Term:
        term = self.signed()
        while self.next in ("*", "/"):
            term = self.combined(*self.take(), term, self.signed())
        return term

    def signed(self) -> Term:
        self.nesting += 1
        if self.nesting > MAX_DEPTH:
            self.fail(f"nests more than {MAX_DEPTH} deep. Simplify it")
        if self.next in ("+", "-"):
            sign, position = self.take()
            term = self.combined("*", position, Term("number", value=Fraction(f"{sign}1")), self.signed())
        else:
            term = self.atom()
            if self.next == "^":
                term = self.combined(*self.take(), term, self.signed())
        self.nesting -= 1
        return term

    def atom(self) -> Term:
        token, position = self.take()
        if token == "(":
            term = self.sum()
            self.expect(")", "to close the bracket")
            return term
        if token in FUNCTIONS:
            return self.call(token)
        if token in (*VECTORS, "N"):
            return Term(token, is_vector=token != "N")
        if re.match(r"\.?[0-9]", token):
            if re.search(r"[eE][-+]?0*[1-9][0-9]{2}", token) or float(token) > 1e75:
                self.fail("has a number too far from 1. Move its size into payment.constant", position)
            return Term("number", value=Fraction(token))
        if token.isidentifier():
            self.fail(f"has the unknown name {token!r}. {suggest(token, [*VECTORS, 'N', *FUNCTIONS])}", position)
        return self.fail(
            f"{f'has {token!r}' if token else 'ends'} where a number, a name or a bracket belongs", position
        )

    def call(self, name: str) -> Term:
        usage = f"as in {name}({', '.join(('m', 'others')[: FUNCTIONS[name]])})"
        arguments = []
        for opener in "(,"[: FUNCTIONS[name]]:
            self.expect(opener, usage)
            position = self.position
            arguments.append(self.sum())
            if not arguments[-1].is_vector:
                self.fail(f"gives {name} a number, but it takes a vector, {usage}", position)
        self.expect(")", usage)
        return Term(name, tuple(arguments))
