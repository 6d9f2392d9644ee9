"""Recursive descent over one side of a relation. A node keeps a mark of any notation that `doubts` may question."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction

from gametools.formulas.operators import OPERATORS, commanded
from gametools.formulas.printing import latex
from gametools.formulas.tree import RELATIONS, USUAL, Node, Symbol, apply, as_slot, named, number
from gametools.latex.names import DECORATIONS, TRANSPOSES, Lexicon, NameReader, is_letter, letter_of, read_slot, script
from gametools.latex.problem import CLIENT_LETTERS
from gametools.latex.tokens import CLOSERS, OPENERS, Token, Unreadable, argument, group_end, spelling, split
from gametools.latex.typography import MAX_DEPTH, REMARK

MAX_TOKENS = 3_000
MAX_FACTORS = 30

# The marks on a node's notation. A product with a sign has that sign, and any other none.
BEFORE_BRACKET = "a(b + c)"
AFTER_SLASH = "a/b c"
AFTER_OPERATOR = "E[X]^2, E(a)(b) or log a b"
MIXED = "3 1/2"
OPEN_ENDED = "an operator whose end no bracket marks"
UNBRACKETED = "the product in E a X"
BASED = "the product that changes a logarithm's base"

_BRACKETS = {"(": ")", "[": "]", r"\{": r"\}"}
_BARS = {r"\|": r"\|", r"\lVert": r"\rVert", "|": "|", r"\lvert": r"\rvert"}
_TIMES = (r"\cdot", r"\times", "*")
_ENDS = CLOSERS | {"", "+", "-", ",", "/", r"\mid", *_TIMES}
_BLACKBOARD = {"E": "expect", "V": "variance"}
_DERIVATIVE = re.compile(r"(d|\\mathrm \{d\})[^+-]*/(d|\\mathrm \{d\})(\\[a-z]+|[a-z])[^+-]*")
_SAMPLED = (
    "a function of two arguments is not read. Name a stochastic gradient, "
    r"as in `g random; \mathbb{E}[g] = \nabla F(x)`"
)
_ROUNDS = ("t", "k", "r", "s", "n", "T", "K", r"\tau")
_WORDS = "Var|var|Cov|cov|exp|log|ln|max|min|sqrt|abs|sin|cos|tanh?|sign|sum"
_OPERAND = r"[(\[]|\\\||\\lVert|\\langle"
_UNMARKED = re.compile(rf"(?:{_WORDS})(?=[(\[])|E(?={_OPERAND})")
_PLAIN_E = re.compile(rf"(?<!\\mathbb )E(?!{_OPERAND}|[_}}a-z])")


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
    node = _LatexParser(tokens, lexicon, 0).whole()
    groups: dict[int, list[int]] = {}  # the bars that stand directly in each bracket
    brackets = [-1]
    for position, (text, _) in enumerate(tokens):
        if text == "|":
            groups.setdefault(brackets[-1], []).append(position)
        elif text in OPENERS - {"{"}:
            brackets.append(position)
        elif text in CLOSERS - {"}"} and brackets[1:]:
            brackets.pop()
    # A bar that closed one value may have opened another inside it.
    for opener, closer in (pair for bars in groups.values() for pair in zip(bars[1::2], bars[2:-1:2], strict=False)):
        if tokens[opener + 1].text not in {*_ENDS, "^", "_"} and tokens[closer - 1].text not in ("+", "-"):
            nested = list(tokens)
            nested[opener], nested[closer] = Token(r"\lvert", 0), Token(r"\rvert", 0)
            try:
                other = _LatexParser(nested, lexicon, 0).whole()
            except Unreadable:
                continue
            if other != node:
                raise Unreadable(f"it is ambiguous: it reads as {latex(node)} or as {latex(other)}. Write one of those")
    return node


class _Cursor:
    """A position in a formula's tokens."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.position = list(tokens), 0

    def peek(self, ahead: int = 0) -> str:
        position = self.position + ahead
        return self.tokens[position].text if position < len(self.tokens) else ""

    def take(self) -> str:
        text = self.peek()
        self.position += 1
        return text

    def skip(self, text: str) -> bool:
        return self.peek() == text and bool(self.take())

    def peek_through_braces(self) -> str:
        """Braces that no script follows do not print, so the formula is read as if they were not there."""
        while self.peek() == "{":
            end = group_end(self.tokens, self.position)
            is_operator = self.peek(1) == r"\mathbb" or self.peek(1).startswith(r"\operatorname")
            if self.peek(end - self.position) in ("^", "_", "'") and not is_operator:
                break
            del self.tokens[end - 1], self.tokens[self.position]
        return self.peek()

    def argument(self) -> list[Token]:
        tokens, self.position = argument(self.tokens, self.position)
        return tokens

    def script(self) -> list[Token]:
        tokens, self.position = script(self.tokens, self.position)
        return tokens

    def scripts(self) -> dict[str, list[Token]]:
        """The subscript and superscript that come next, keyed by _ and ^."""
        found: dict[str, list[Token]] = {}
        while self.peek() in ("_", "^") and self.peek() not in found:
            mark = self.take()
            found[mark] = self.script()
        return found

    def group_is_name(self, lexicon: Lexicon) -> bool:
        try:
            NameReader(self.tokens, lexicon).read(self.position)
        except Unreadable:
            return False
        return True

    def closes_a_bracket(self) -> bool:
        """Whether the group just read is one visible bracket from end to end."""
        depth, position = 0, self.position - 2
        while position >= 0:
            depth += (self.tokens[position].text in CLOSERS) - (self.tokens[position].text in OPENERS)
            position -= 1
            if depth <= 0:
                break
        return position >= 0 and self.tokens[position].text == "{" and self.tokens[position + 1].text != "{"

    def in_bracket(self, wanted: str, start: int) -> list[int]:
        """The positions of the ``wanted`` characters that stand directly in the bracket that is open at ``start``."""
        depth, found = 0, []
        for position in range(start, len(self.tokens)):
            text = self.tokens[position].text
            depth += (text in OPENERS) - (text in CLOSERS)
            if depth < 0:
                break
            if depth == 0 and text in wanted:
                found.append(position)
        return found

    def mark_condition(self) -> None:
        """In the bracket just opened, a last bar with no partner means "given"."""
        bars = self.in_bracket("|", self.position)
        if len(bars) % 2:
            self.tokens[bars[-1]] = Token(r"\mid", self.tokens[bars[-1]].line)


class _LatexParser(_Cursor):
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
        return _LatexParser(tokens, self.lexicon, self.depth).whole()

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
                is_enclosed = self.tokens[self.position - 1].text in _BRACKETS.values()  # (a)(b) is no call
                is_mixed = self.peek() == r"\frac" and (node.args[-1] if node.op == "multiply" else node).op == "number"
                mark = BEFORE_BRACKET if self.peek() in _BRACKETS and not is_enclosed else MIXED if is_mixed else ""
                node = Node("multiply", (node, self.factor()), notation=mark)
            elif self.peek() in (*_TIMES, "/"):
                sign = self.take()
                other = Node("negate", (self.factor(),)) if self.signs() else self.factor()
                node = node / other if sign == "/" else Node("multiply", (node, other), notation=sign)
                if sign == "/" and self.factor_follows():
                    node = Node("multiply", (node, self.factor()), notation=AFTER_SLASH)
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
                node = self.subscripted(node)
            elif self.skip("^"):
                exponent = self.script()
                if self.peek() == "_" and node.op == "norm":
                    node = self.subscripted(node)
                node = self.raised(node, exponent)
        self.depth -= 1
        return node

    def subscripted(self, norm: Node) -> Node:
        self.take()
        kind = spelling(self.script())
        for operator in commanded(rf"\|_{kind}"):
            return replace(norm, op=operator.name)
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
        node, opener = Node("name", symbol=symbol), self.peek_through_braces()
        if symbol.stem in self.lexicon.projections:
            op = "projection"
        if op != "call" or symbol.stem in self.lexicon.functions:
            if opener in _BRACKETS and self.in_bracket(",;", self.position + 1):
                raise Unreadable(_SAMPLED)
            if opener not in _BRACKETS or reader.powers:
                raise Unreadable(f"the function {symbol} needs its point next, in parentheses")
            return Node(op, self.enclosed(_BRACKETS[self.take()], 1), symbol=symbol)
        if symbol.stem in ("O", r"\mathcal{O}", r"\tilde{O}", r"\tilde{\mathcal{O}}", "o") and opener == "(":
            raise Unreadable("O(…) hides a constant. Write the bound out")
        if opener in _BRACKETS and not reader.powers and looks_like_function(symbol, self.lexicon):
            raise Unreadable(rf"{symbol} is not a declared function. For a product, write \cdot after it")
        for exponent in reader.powers:
            if spelling(exponent) == "0":
                name = str(symbol)
                raise Unreadable(rf"{name}^0 looks like an iterate. If it is, declare {name}^t \in \mathbb{{R}}")
            node = self.raised(node, exponent)
        return node

    def operator(self) -> str:
        """Take the operator that comes next, if one does."""
        if options := [each for each in commanded(self.peek()) if each.name not in RELATIONS]:
            self.take()
            return min(options, key=lambda each: each.binds != (self.peek() == "_")).name
        start = self.position
        if (font := self.take()) in (r"\mathbb", r"\mathbf", r"\mathsf"):
            letter = spelling(self.argument())
            if letter in _BLACKBOARD and (font == r"\mathbb" or letter == "E"):
                return _BLACKBOARD[letter]
        self.position = start
        return ""

    def applied(self, op: str) -> Node:
        scripts, arity = self.scripts(), OPERATORS[op].arity
        if OPERATORS[op].binds:
            binders = read_limits(scripts, self.inner)
            body = self.product()
            for letter, limits in reversed(binders):
                body = Node(op, (body, *limits), index=letter)
            return body
        below = scripts.pop("_", None)
        if scripts or (below and op not in ("expect", "variance", "log")):
            raise Unreadable(f"a script on {op} is not read")
        opener = self.peek_through_braces()
        conditions: tuple[Node, ...] = (read_field(below, self.lexicon),) if below and op != "log" else ()
        if arity != 1:
            if opener not in _BRACKETS:
                raise Unreadable(f"{op} needs its arguments in brackets")
            operands = self.enclosed(_BRACKETS[self.take()], arity or None)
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
            is_open = (op, opener, body.op) == ("expect", "(", "add")
            node = Node(op, (body, *conditions), notation=OPEN_ENDED if is_open else "")
            if self.skip("^"):
                node = self.raised(node, self.script())
                node = replace(node, notation=AFTER_OPERATOR) if node.op == "power" and op != "exp" else node
            elif op == "expect" and opener == self.peek() == "(":
                node = Node("multiply", (node, self.factor()), notation=AFTER_OPERATOR)
        else:
            body = self.factor()
            while op == "expect" and self.factor_follows() and not self.same_operator_follows(op):
                body = Node("multiply", (body, self.factor()), notation=UNBRACKETED)
            node = Node(op, (body, *conditions), notation=OPEN_ENDED)
            if self.factor_follows() and not self.same_operator_follows(op):
                node = Node("multiply", (node, self.factor()), notation=AFTER_OPERATOR)
        if below and op == "log":
            return Node("multiply", (1 / apply("log", self.inner(below)), node), notation=BASED)
        return node

    def same_operator_follows(self, op: str) -> bool:
        start = self.position
        follows, self.position = self.operator() == op, start
        return follows


def read_limits(
    scripts: dict[str, list[Token]], parse: Callable[[list[Token]], Node]
) -> list[tuple[str, tuple[Node, ...]]]:
    """Each index that the ``scripts`` bind, with its first value, its last, and the index it skips, if any."""
    below = scripts.get("_", [])
    unreadable = Unreadable(rf"the sum over {spelling(below) or 'nothing'} is not read. Write it as \sum_{{i=1}}^N")
    letters: list[str] = []
    first, last = USUAL, parse(scripts["^"]) if "^" in scripts else USUAL
    skipped: tuple[Node, ...] = ()
    flat = [token for token in below if token.text not in ("{", "}")]
    listed = [k for k, token in enumerate(flat) if token.text == r"\setminus"]
    if listed and len(flat) == listed[0] + 4 and flat[listed[0] + 1].text == r"\{":
        flat = [*flat[: listed[0]], Token(",", 0), flat[0], Token(r"\ne", 0), flat[-2]]
    for part in split(flat, (",", ":")):
        texts = [token.text for token in part]
        if len(texts) > 4 and texts[1] == texts[3] == r"\le":
            first, last, texts = parse(part[:1]), parse(part[4:]), texts[2:3]
        if not texts or not is_letter(texts[0]):
            raise unreadable
        if texts[1:2] == [r"\ne"] and len(texts) == 3 and not skipped:
            if letters[-1:] == texts[2:] and texts[0] in letters:
                texts.reverse()
            if letters and texts[0] != letters[-1]:
                raise unreadable
            skipped = (parse([Token(texts[2], 0)]),)
        elif texts[1:2] == ["="] and first == USUAL:
            first = parse(part[2:])
        elif texts[1:3] == [r"\in", "["] and texts[-1] == "]" and last == USUAL:
            first, last = number(1), parse(part[3:-1])
        elif texts[1:]:
            raise unreadable
        letters += [texts[0]] if texts[0] not in letters else []
    if (first == USUAL and last != USUAL) or (last == USUAL and first == number(1)):
        first, last = number(1), last
    if (last == USUAL and first not in (USUAL, number(1))) or skipped == (named(letters[-1]),):
        raise unreadable
    if any(limit != USUAL and as_slot(limit) is None for limit in (first, last, *skipped)):
        raise Unreadable("a sum's limits must be whole numbers and names, added or subtracted")
    return [(letter, (first, last, *(skipped if letter == letters[-1] else ()))) for letter in letters]


def read_field(below: list[Token], lexicon: Lexicon) -> Node:
    """A subscript on E is the round whose past is known, or a name that is averaged over, with its law."""
    if below[0].text in ("i", "j"):
        raise Unreadable("an expectation over an index is not read. Write it as a sum")
    slot = read_slot(below)
    if slot is not None and {*dict(slot)} <= {"", *_ROUNDS}:
        return Node("field", symbol=Symbol(r"\mathcal{F}_{#}", (slot,)))
    name, end = NameReader(below, lexicon, declaring=True).read(0)
    law = below[end:]
    if law and (law[0].text != r"\sim" or {token.text for token in law} & {*CLIENT_LETTERS} - {*name.letters}):
        raise Unreadable(f"the subscript {spelling(below)} on an expectation is not read")
    drawn = rf" \sim \mathrm{{{re.sub('[^a-zA-Z0-9]', '', spelling(law[1:]))}}}" if law else ""
    symbol = Symbol(rf"\mathcal{{F}}_{{\setminus {name.stem}{drawn}}}", name.slots)
    return Node("field", (Node("name", symbol=name),), symbol=symbol)


def has_plain_e(formulas: Iterable[Iterable[Token]]) -> bool:
    """Whether E stands in one of the ``formulas`` where only a number can, as in E − 1."""
    return any(_PLAIN_E.search(spelling(formula)) for formula in formulas)


def require_no_unmarked_operator(tokens: list[Token], lexicon: Lexicon) -> None:
    """Refuse ``tokens`` that start like log(x) or E[X], unless the ``lexicon`` knows better."""
    word = _UNMARKED.match(spelling(tokens))
    if word and word[0] not in lexicon.functions and not (word[0] == "E" and lexicon.e_is_number):
        marked = r"\mathbb{E}" if word[0] == "E" else rf"\operatorname{{{word[0]}}}"
        raise Unreadable(rf"it is ambiguous: {word[0]} is an operator or a product. Write {marked}, or use \cdot")


def looks_like_function(name: Symbol, lexicon: Lexicon) -> bool:
    """Whether ``name`` is an upright word, or has the letter of a function in the ``lexicon``. F^* is a number."""
    letters = {_letter_and_font(stem) for stem in lexicon.functions | lexicon.projections}
    is_word = re.match(r"\\mathrm\{[a-zA-Z]{2}", name.stem)
    return bool(is_word) or (_letter_and_font(name.stem) in letters and "*" not in name.stem)


def _letter_and_font(stem: str) -> tuple[str, bool]:
    return letter_of(stem), stem.startswith((r"\mathcal", r"\mathscr"))
