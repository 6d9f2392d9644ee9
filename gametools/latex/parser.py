"""Recursive descent over one side of a relation. What has two readings is refused, with both."""

import re
from fractions import Fraction
from itertools import pairwise
from typing import NoReturn

from gametools.latex.cursor import Cursor
from gametools.latex.layout import MAX_DEPTH, REMARK
from gametools.latex.limits import read_field, read_limits
from gametools.latex.lookalikes import looks_like_function, require_no_unmarked_operator
from gametools.latex.names import DECORATIONS, TRANSPOSES, Lexicon, NameReader, is_letter
from gametools.latex.printing import latex, symbol_text
from gametools.latex.tokens import CLOSERS, Token, Unreadable, argument, spelling
from gametools.latex.tree import Node, number

MAX_TOKENS = 3_000
MAX_FACTORS = 30
UNBRACKETED = "E"
"""The mark on a product that follows an expectation with no brackets."""
BASED = "log"
"""The mark on the product that changes a logarithm's base."""
_BRACKETS = {"(": ")", "[": "]", r"\{": r"\}"}
_BARS = {r"\|": r"\|", r"\lVert": r"\rVert", "|": "|", r"\lvert": r"\rvert"}
_TIMES = (r"\cdot", r"\times", "*")
_ENDS = CLOSERS | {"", "+", "-", ",", "/", r"\mid", *_TIMES}
_OPERATORS = {
    **{rf"\operatorname{{{word}}}": op for word, op in [("E", "expect"), ("Var", "variance"), ("Cov", "covariance")]},
    **{form.format(op): op for op in ("exp", "log", "max", "min") for form in ("\\{}", r"\operatorname{{{}}}")},
}
_BLACKBOARD = {"E": "expect", "V": "variance"}
_DERIVATIVE = re.compile(r"(d|\\mathrm \{d\})[^+-]*/(d|\\mathrm \{d\})(\\[a-z]+|[a-z])[^+-]*")
_SAMPLED = (
    "a function of two arguments is not read. Name a stochastic gradient, "
    r"as in `g random; \mathbb{E}[g] = \nabla F(x)`"
)


def parse(tokens: list[Token], lexicon: Lexicon) -> Node:
    """The tree of the formula in ``tokens``, whose functions the ``lexicon`` names."""
    if len(tokens) > MAX_TOKENS:
        raise Unreadable(f"a side of it has over {MAX_TOKENS:,} symbols")
    texts = [token.text for token in tokens]
    if "||" not in texts:
        return _with_one_pairing(tokens, lexicon)
    # Two bars are a norm, unless they close one absolute value and open the next.
    spellings = [[r"\|"], ["|", "|"]][:: -1 if texts[: texts.index("||")].count("|") % 2 else 1]
    first, second = (
        [Token(text, token.line) for token in tokens for text in (bars if token.text == "||" else [token.text])]
        for bars in spellings
    )
    try:
        return _with_one_pairing(first, lexicon)
    except Unreadable:
        return _with_one_pairing(second, lexicon)


def _with_one_pairing(tokens: list[Token], lexicon: Lexicon) -> Node:
    """The tree of ``tokens``, unless their bars also pair in another way, as those of |a|b|c| do."""
    node = _Parser(tokens, lexicon, 0).whole()
    bars = [position for position, token in enumerate(tokens) if token.text == "|"]
    for opener, closer in pairwise(bars[1:-1]):
        if tokens[opener + 1].text not in {*_ENDS, "^", "_"} and tokens[opener - 1].text not in ("+", "-"):
            nested = list(tokens)
            nested[opener], nested[closer] = Token(r"\lvert", 0), Token(r"\rvert", 0)
            try:
                other = _Parser(nested, lexicon, 0).whole()
            except Unreadable:
                continue
            if other != node:
                refuse_both(node, other)
    return node


def refuse_both(first: Node, second: Node) -> NoReturn:
    """Refuse a formula that reads as ``first`` and as ``second``."""
    raise Unreadable(f"it is ambiguous: it reads as {latex(first)} or as {latex(second)}. Write one of those")


def _times(left: Node, right: Node) -> Node:
    return Node("multiply", (left, right))


def _require_no_mixed_number(product: Node) -> None:
    """3½ may be three and a half."""
    left, fraction = product.args
    whole = left.args[1] if left.op == "multiply" else left
    if fraction.op == "divide" and all(each.op == "number" for each in (whole, *fraction.args)):
        refuse_both(_times(whole, fraction), Node("add", (whole, fraction)))


class _Parser(Cursor):
    def __init__(self, tokens: list[Token], lexicon: Lexicon, depth: int) -> None:
        super().__init__(tokens)
        self.lexicon, self.depth = lexicon, depth
        self.closer = ""

    def whole(self) -> Node:
        node = self.expression("")
        if self.peek():
            raise Unreadable(f"{self.peek()} is out of place after {latex(node)}")
        return node

    def inner(self, tokens: list[Token]) -> Node:
        return _Parser(tokens, self.lexicon, self.depth).whole()

    def expression(self, closer: str) -> Node:
        outer, self.closer = self.closer, closer
        terms: list[Node] = []
        while not terms or self.peek_through_braces() in ("+", "-"):
            negative = self.signs()
            terms.append(Node("negate", (self.product(),)) if negative else self.product())
        self.closer = outer
        return terms[0] if len(terms) == 1 else Node("add", tuple(terms))

    def signs(self) -> bool:
        negative = False
        while self.peek_through_braces() in ("+", "-"):
            negative ^= self.take() == "-"
        return negative

    def factor_follows(self) -> bool:
        return self.peek_through_braces() not in _ENDS and self.peek() != self.closer

    def product(self) -> Node:
        node = self.factor()
        for _ in range(MAX_FACTORS):
            if self.factor_follows():
                if self.peek().isdigit() and self.tokens[self.position - 1].text.isdigit():
                    raise Unreadable(f"a digit follows {latex(node)}. Put braces around a script of several digits")
                is_fraction = self.peek() == r"\frac" and self.tokens[self.position - 1].text.isdigit()
                is_enclosed = self.tokens[self.position - 1].text in _BRACKETS.values()  # (a)(b) is no call
                mark = "(" if self.peek() in _BRACKETS and not is_enclosed else None
                node = Node("multiply", (node, self.factor()), mark)
                if is_fraction:
                    _require_no_mixed_number(node)
            elif self.peek() in (*_TIMES, "/"):
                sign = self.take()
                other = Node("negate", (self.factor(),)) if self.signs() else self.factor()
                if sign == "/" and self.factor_follows():
                    last = self.factor()
                    refuse_both(
                        _times(Node("divide", (node, other)), last), Node("divide", (node, _times(other, last)))
                    )
                node = Node("divide", (node, other)) if sign == "/" else Node("multiply", (node, other), sign)
            else:
                return node
        raise Unreadable(f"a product has over {MAX_FACTORS} factors")

    def factor(self) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unreadable(f"it is nested over {MAX_DEPTH} deep")
        node = self.primary()
        for count in range(4):
            if self.peek() == "_" and node.op == "norm" and not count:
                self.euclidean()
            elif self.skip("^"):
                exponent = self.script()
                if self.peek() == "_" and node.op == "norm":
                    self.euclidean()
                node = self.raised(node, exponent)
        self.depth -= 1
        return node

    def euclidean(self) -> None:
        self.take()
        if (kind := spelling(self.script())) != "2":
            raise Unreadable(f"only the Euclidean norm is read, not the one marked {kind}")

    def raised(self, base: Node, exponent: list[Token]) -> Node:
        if spelling(exponent) in TRANSPOSES:
            return Node("transpose", (base,))
        return Node("power", (base, self.inner(exponent)))

    def primary(self) -> Node:
        text = self.peek_through_braces()
        if text.isascii() and (text.isdigit() or (text == "." and self.peek(1).isdigit())):
            return self.number()
        if op := self.operator():
            return self.applied(op)
        if text in DECORATIONS and spelling(argument(self.tokens, self.position + 1)[0]) == "0":
            self.take()
            return self.inner(self.argument())
        if is_letter(text) or text in DECORATIONS or (text == "{" and self.group_is_name(self.lexicon)):
            return self.name_or_call()
        if text == "{":
            node = self.inner(self.argument())
            if node.op in ("add", "negate", "multiply", "sum") and not self.closes_a_bracket():
                raise Unreadable(f"braces do not print, so a script on {{{latex(node)}}} is unclear. Use parentheses")
            return node
        self.take()
        if text in _BRACKETS:
            return self.enclosed(_BRACKETS[text], 1)[0]
        if text in _BARS:
            return Node("norm" if "V" in text or text == r"\|" else "abs", self.enclosed(_BARS[text], 1))
        if text == r"\langle":
            return Node("dot", self.enclosed(r"\rangle", 2))
        if text == r"\frac":
            above, below = self.argument(), self.argument()
            if _DERIVATIVE.fullmatch(f"{spelling(above)}/{spelling(below)}"):
                raise Unreadable(r"a derivative is read only as \nabla F(x). For a quotient, write d last")
            return Node("divide", (self.inner(above), self.inner(below)))
        if text == r"\sqrt":
            degree = self.enclosed("]", 1) if self.skip("[") else ()
            body = self.inner(self.argument())
            return Node("power", (body, Node("divide", (number(1), *degree)))) if degree else Node("sqrt", (body,))
        if text == r"\sum":
            binders = read_limits(self.scripts(), self.inner)
            body = self.product()
            for letter, limits in reversed(binders):
                body = Node("sum", (body, *limits), letter)
            return body
        if text == r"\nabla":
            return self.name_or_call("gradient")
        if text.startswith(r"\begin"):
            raise Unreadable("cases and arrays are not read. Check each case by itself, with its condition as a given")
        if text == REMARK:
            raise Unreadable(r"\text stands as a term. Write a name with \mathrm, or put \quad before a remark")
        if text[:1] == "\\" and text not in _ENDS:
            raise Unreadable(f"{text} is not a command that is read here, nor a macro defined in this file")
        raise Unreadable(f"a term is missing before {text}" if text else "a term is missing")

    def number(self) -> Node:
        digits = ""
        while self.peek().isascii() and (self.peek().isdigit() or (self.peek() == "." and "." not in digits)):
            digits += self.take()
        if (self.peek(), self.peek(1)) == ("e", "-") and self.peek(2).isdigit():
            raise Unreadable(rf"it is ambiguous: {digits}e-… may be a power of ten. Write 10^{{-3}}, or \cdot before e")
        if len(digits) > 100:
            raise Unreadable("a number has over 100 digits")
        return number(Fraction(digits))

    def enclosed(self, closer: str, count: int | None) -> tuple[Node, ...]:
        nodes = [self.expression(closer)]
        while len(nodes) != count and self.skip(","):
            nodes.append(self.expression(closer))
        if len(nodes) < (count or 1) or not self.skip(closer):
            wanted = "a comma" if len(nodes) < (count or 1) else closer
            raise Unreadable(f"{wanted} is missing after {latex(nodes[-1])}")
        return tuple(nodes)

    def name_or_call(self, op: str = "call") -> Node:
        require_no_unmarked_operator(self.tokens[self.position : self.position + 5], self.lexicon)
        reader = NameReader(self.tokens, self.lexicon)
        symbol, self.position = reader.read(self.position)
        node, opener = Node("name", value=symbol), self.peek_through_braces()
        if symbol.stem in self.lexicon.projections:
            op = "projection"
        if op != "call" or symbol.stem in self.lexicon.functions:
            if opener in _BRACKETS and self.in_bracket(",;", self.position + 1):
                raise Unreadable(_SAMPLED)
            if opener not in _BRACKETS or reader.powers:
                raise Unreadable(f"the function {symbol_text(symbol)} needs its point next, in parentheses")
            return Node(op, self.enclosed(_BRACKETS[self.take()], 1), symbol)
        if symbol.stem in ("O", r"\mathcal{O}", r"\tilde{O}", r"\tilde{\mathcal{O}}", "o") and opener == "(":
            raise Unreadable("O(…) hides a constant. Write the bound out")
        if opener in _BRACKETS and not reader.powers and looks_like_function(symbol, self.lexicon):
            raise Unreadable(rf"{symbol_text(symbol)} is not a declared function. For a product, write \cdot after it")
        for exponent in reader.powers:
            if spelling(exponent) == "0":
                name = symbol_text(symbol)
                raise Unreadable(rf"{name}^0 looks like an iterate. If it is, declare {name}^t \in \mathbb{{R}}")
            node = self.raised(node, exponent)
        return node

    def operator(self) -> str:
        """Take the operator that comes next, if one does."""
        if self.peek() in _OPERATORS:
            return _OPERATORS[self.take()]
        start = self.position
        if (font := self.take()) in (r"\mathbb", r"\mathbf", r"\mathsf"):
            letter = spelling(self.argument())
            if letter in _BLACKBOARD and (font == r"\mathbb" or letter == "E"):
                return _BLACKBOARD[letter]
        self.position = start
        return ""

    def applied(self, op: str) -> Node:
        scripts = self.scripts()
        below = scripts.pop("_", None)
        if scripts or (below and op not in ("expect", "variance", "log")):
            raise Unreadable(f"a script on {op} is not read")
        opener = self.peek_through_braces()
        conditions: tuple[Node, ...] = (read_field(below, self.lexicon),) if below and op != "log" else ()
        if op in ("max", "min", "covariance"):
            if opener not in _BRACKETS:
                raise Unreadable(f"{op} needs its arguments in brackets")
            operands = self.enclosed(_BRACKETS[self.take()], 2 if op == "covariance" else None)
            if len(operands) < 2:
                raise Unreadable(f"a {op} over an index is not read. Name it, and state its bound as a given")
            return Node(op, operands)
        if opener in _BRACKETS:
            closer = _BRACKETS[self.take()]
            self.mark_condition()
            body = self.expression(closer)
            if op in ("expect", "variance") and self.skip(r"\mid"):
                conditions += self.enclosed(closer, None)
            elif not self.skip(closer):
                raise Unreadable(f"{closer} is missing after {latex(body)}")
            # A sum needs its parentheses anyway, so they may not be the expectation's own.
            node = Node(op, (body, *conditions), (op, opener, body.op) == ("expect", "(", "add") or None)
            if self.skip("^"):
                exponent = self.script()
                if spelling(exponent) not in TRANSPOSES and op != "exp":
                    refuse_both(self.raised(node, exponent), node.over(self.raised(body, exponent), *conditions))
                node = self.raised(node, exponent)
            elif op == "expect" and opener == self.peek() == "(":
                last = self.factor()
                refuse_both(_times(node, last), node.over(_times(body, last), *conditions))
        else:
            body = self.factor()
            while op == "expect" and self.factor_follows() and not self.same_operator_follows(op):
                body = Node("multiply", (body, self.factor()), UNBRACKETED)
            node = Node(op, (body, *conditions), value=True)
            if self.factor_follows() and not self.same_operator_follows(op):
                last = self.factor()
                refuse_both(_times(node, last), node.over(_times(body, last), *conditions))
        if below and op == "log":
            return Node("multiply", (Node("divide", (number(1), Node("log", (self.inner(below),)))), node), BASED)
        return node

    def same_operator_follows(self, op: str) -> bool:
        start = self.position
        follows, self.position = self.operator() == op, start
        return follows
