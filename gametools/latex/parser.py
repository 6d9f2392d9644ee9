"""Recursive descent over one side of a relation. A node keeps a mark of any notation that `doubts` may question.

What is `NotRead` becomes an opaque term. That is one factor if brackets close it, and the rest of the product if an
operator such as ∏ opens it. Anything else may bind more loosely than +, so it takes the whole bracket that it is in.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from gametools.formulas.operators import OPERATORS, commanded
from gametools.formulas.printing import latex
from gametools.formulas.tree import CALLS, RELATIONS, USUAL, Node, Symbol, apply, named, number, replaced, slot_node
from gametools.latex.cursor import Cursor
from gametools.latex.limits import Binder, history, is_size, member, minimizer, read_field, read_limits, size
from gametools.latex.names import (
    BLACKBOARD,
    DECORATIONS,
    TRANSPOSES,
    Lexicon,
    NameReader,
    bare,
    compound,
    is_letter,
    letter_of,
    read_slot,
)
from gametools.latex.opaque import LARGE_OPERATORS, WORD_OPERATORS, NotRead, opaque, require_no_order
from gametools.latex.tokens import (
    BRACKETS,
    CLOSERS,
    OPENERS,
    RELATION_SIGNS,
    Token,
    Unreadable,
    argument,
    spelling,
    split,
)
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
ITERATE = "a name whose superscript is taken for a round"
MARKED_NORM = "a norm with its subscript"
UNBASED = "the text of a logarithm whose base is not written"
GUESSED = "a word taken for a name, or an optimum whose range is not written"

_ROUNDINGS = {r"\lfloor": ("floor", r"\rfloor"), r"\lceil": ("ceiling", r"\rceil")}
_BARS = {r"\|": r"\|", r"\lVert": r"\rVert", "|": "|", r"\lvert": r"\rvert"}
_TIMES = (r"\cdot", r"\times", "*")
_UNREAD_TIMES = (r"\odot", r"\otimes", r"\circ")
_ENDS = CLOSERS | {"", "+", "-", ",", ";", "/", r"\mid", *_TIMES}
_DERIVATIVE = re.compile(r"(d|\\mathrm \{d\})[^+-]*/(d|\\mathrm \{d\})(\\[a-z]+|[a-z])[^+-]*")
_EXTREMES = {"min": ("least", "infimum"), "max": ("greatest", "supremum")}
_EXTREMES |= {"inf": _EXTREMES["min"], "sup": _EXTREMES["max"]}
_REAL_RANGE = re.compile(r"(?P<all>\\in \\mathbb \{?R\}?)|(?P<positive>>0|\\ge 0)|")
_SPACE = re.compile(r"(.+?)(\\in \\mathbb \{?R\}?(?:\^\{?\w\}?)?)?")
_UNMARKED = re.compile(r"(Var|Cov|exp|log|ln|max|min|sign)(?=[(\[]|\\\{)|E(?=\[)")
_UNCLEAR = re.compile(r"(?:var|cov|sqrt|abs|sin|cos|tanh?|sum|tr|KL|Pr)(?=[(\[])|E(?=\(|\\\||\\lVert|\\langle)")
_UPRIGHT_WORD = re.compile(r"\\math(rm|bf|sf)\{[a-zA-Z]{2}")
_LOOSE_OPERATORS = LARGE_OPERATORS - {r"\sum", r"\min", r"\max"}
_EVENTS = (r"\mathbb{P}", r"\mathbb{1}")
_DIFFERENTIAL = re.compile(r"(?:(?<![\\a-z])d|[a-z]d|\\mathrm \{d\})(\\?[a-zA-Z]+)(?:[ _^]\S{0,12}|\(\S{0,9}\))?$")
_COUNTERS = (*"ijklmnrst", r"\ell", r"\tau")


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


class _LatexParser(Cursor):
    """``bound`` has the indices of the sums around the ``tokens``."""

    def __init__(self, tokens: list[Token], lexicon: Lexicon, depth: int, bound: tuple[str, ...] = ()) -> None:
        super().__init__(tokens)
        self.lexicon, self.depth, self.bound = lexicon, depth, bound
        self.closer = ""

    def whole(self) -> Node:
        node = self.expression("")
        if self.peek():
            raise Unreadable(f"{self.peek()} is out of place after {latex(node)}")
        return node

    def inner(self, tokens: list[Token]) -> Node:
        return _LatexParser(tokens, self.lexicon, self.depth, self.bound).whole()

    def opaque_from(self, start: int) -> Node:
        return opaque(self.tokens[start : self.position], self.bound)

    def or_opaque(self, read: Callable[[], Node], start: int, end: Callable[[], int]) -> Node:
        """What ``read`` gives, or else the opaque term from ``start`` to ``end``."""
        state = self.closer, self.depth, self.bound
        try:
            return read()
        except NotRead:
            (self.closer, self.depth, self.bound), self.position = state, end()
            return self.opaque_from(start)

    def in_brackets(self, read: Callable[[], Node], start: int) -> Node:
        """What ``read`` makes of the bracket just opened, or else the opaque term from ``start`` to its end."""
        inside = self.position
        return self.or_opaque(read, start, lambda: self.bracket_end(inside) + 1)

    def expression(self, closer: str) -> Node:
        start = self.position
        if closer in ("|", r"\|"):  # only reading it shows where it ends
            return self.terms(closer)
        ends = (",", ";", r"\mid") if closer else ()
        return self.or_opaque(
            lambda: self.terms(closer), start, lambda: min([*self.in_bracket(ends, start), self.bracket_end(start)])
        )

    def terms(self, closer: str) -> Node:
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
        start, node = self.position, self.factor()
        for _ in range(MAX_FACTORS):
            if self.peek() in _UNREAD_TIMES:
                self.take()
                self.product()
                return self.opaque_from(start)
            if self.factor_follows():
                if self.peek().isdigit() and self.tokens[self.position - 1].text.isdigit():
                    raise Unreadable(f"a digit follows {latex(node)}. Put braces around a script of several digits")
                is_enclosed = self.tokens[self.position - 1].text in BRACKETS.values()  # (a)(b) is no call
                is_mixed = self.peek() == r"\frac" and (node.args[-1] if node.op == "multiply" else node).op == "number"
                mark = BEFORE_BRACKET if self.peek() in BRACKETS and not is_enclosed else MIXED if is_mixed else ""
                node = Node("multiply", (node, self.factor()), notation=mark)
            elif self.peek() in (*_TIMES, "/"):
                sign = self.take()
                if sign == "/" and _word_of(self.peek_through_braces()) in _LOOSE_OPERATORS:
                    raise NotRead("it is not clear how much the divisor takes in")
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
        self.peek_through_braces()
        start = self.position
        node = self.primary()
        while self.peek() in ("_", "^", "'", "!"):
            node = self.scripted(node, start)
        self.depth -= 1
        return node

    def scripted(self, node: Node, start: int) -> Node:
        """``node``, which began at ``start``, with the scripts that come next."""
        scripts = self.scripts()
        if not scripts:
            self.take()
        with suppress(NotRead):
            if "_" in scripts and node.op == "norm" and not node.notation:
                node = _subscripted(node, scripts.pop("_"))
                return self.raised(node, scripts["^"]) if scripts else node
            marks = {mark: spelling(script) for mark, script in scripts.items()}
            if marks.get("_") == "+" or (marks == {"^": "+"} and node.op == "add"):  # the positive part
                node = apply("max", node, 0)
                return self.raised(node, scripts["^"]) if marks.keys() == {"_", "^"} else node
            if scripts.keys() == {"^"}:
                return self.raised(node, scripts["^"])
        return self.opaque_from(start)

    def raised(self, base: Node, exponent: list[Token]) -> Node:
        text = spelling(exponent)
        if text in TRANSPOSES:
            return Node("transpose", (base,))
        is_member = base.op != "name" and re.fullmatch(r"\([a-z]\)", text)  # [x]^{(i)} is a coordinate
        if is_member or not any(is_letter(token.text) or token.text.isdigit() for token in exponent) or text[0] == "+":
            raise NotRead(f"the superscript {text} is no power")
        if (power := self.inner(exponent)).op == "opaque" and not text.startswith((r"\l", r"\sum")):
            raise NotRead(f"the superscript {text} may be no power")
        return Node("power", (base, power))

    def primary(self) -> Node:
        text, start = self.peek_through_braces(), self.position
        if text.isascii() and (text.isdigit() or (text == "." and self.peek(1).isdigit())):
            return self.number()
        if _word_of(text) in (r"\inf", r"\min") and self.peek(1) in self.lexicon.functions and self.peek(2) in _ENDS:
            function, self.position = Symbol(self.peek(1)), start + 2
            return Node("call", (minimizer(function),), symbol=function, notation=GUESSED)
        if _word_of(text) in LARGE_OPERATORS and (self.peek(1) in ("_", "^") or not commanded(text)):
            return self.large_operator()
        if op := self.operator():
            return self.applied(op, start)
        if text in DECORATIONS:
            inside, end = argument(self.tokens, start + 1)
            if spelling(inside) in ("0", r"\nabla"):
                self.position = end
                return self.derivative(start, rf"{text}{{\nabla}}") if spelling(inside) != "0" else number(0)
        is_word = text == REMARK and spelling(argument(self.tokens, start + 1)[0]).isalpha()
        if is_letter(text) or is_word or text in DECORATIONS or text == r"\mathbb":
            return self.name_or_call()
        if text == "{":
            return self.name_or_call() if self.group_is_name(self.lexicon) else self.group()
        self.take()
        if text in ("[", r"\{") and is_letter(self.peek()) and self.peek(1) == BRACKETS[text]:  # a set, as [n] is
            self.position += 2
            return self.opaque_from(start)
        if text in BRACKETS:
            node = self.in_brackets(lambda: self.enclosed(BRACKETS[text], 1)[0], start)
            if self.peek() == "(" and _may_be_a_function(node):
                self.position = self.bracket_end(self.position + 1) + 1  # (f + g)(x) is a call
                return self.opaque_from(start)
            return node
        if text in _BARS:
            return self.between_bars(text)
        if text == r"\langle":
            return self.in_brackets(lambda: Node("dot", self.enclosed(r"\rangle", 2)), start)
        if text in (r"\frac", r"\binom"):
            return self.fraction(start)
        if text == r"\sqrt":
            degree = self.enclosed("]", 1) if self.skip("[") else ()
            body = self.inner(self.argument())
            return Node("power", (body, Node("divide", (number(1), *degree)))) if degree else Node("sqrt", (body,))
        if text == r"\nabla":
            return self.derivative(start, text)
        if text in _ROUNDINGS:
            op, closer = _ROUNDINGS[text]
            node = Node(op, (self.expression(closer),))
            return node if self.skip(closer) else self.not_read(text)
        if text in WORD_OPERATORS or text == r"\Pr":
            return self.word_operator(start, Symbol(text))
        return self.not_read(text)

    def not_read(self, text: str) -> Node:
        if text == REMARK:
            raise Unreadable(r"\text stands as a term. Write a name with \mathrm, or put \quad before a remark")
        if text in CLOSERS | {"", ","} and not self.closer:
            raise Unreadable(f"a term is missing before {text}" if text else "a term is missing")
        raise NotRead(f"{text} is not read")

    def group(self) -> Node:
        node = self.inner(self.argument())
        if node.op in ("add", "negate", "multiply", "sum", "opaque") and not self.closes_a_bracket():
            cause = f"braces do not print, so a script on {{{latex(node)}}} is unclear. Use parentheses"
            raise NotRead(cause) if node.op == "opaque" else Unreadable(cause)
        return node

    def between_bars(self, bar: str) -> Node:
        start = self.position
        is_norm = "V" in bar or bar == r"\|"
        (inside,) = self.enclosed(_BARS[bar], 1)
        written = self.tokens[start : self.position - 1]
        if not is_norm and spelling(written) in self.lexicon.sets:
            return size(written)
        return Node("norm" if is_norm else "abs", (inside,))

    def fraction(self, start: int) -> Node:
        above, below = self.argument(), self.argument()
        texts = f"{spelling(above)}/{spelling(below)}"
        if _DERIVATIVE.fullmatch(texts) or texts.startswith(r"\partial"):
            if self.factor_follows():  # it may be an operator
                self.product()
        elif self.tokens[start].text == r"\frac":
            return Node("divide", (self.inner(above), self.inner(below)))
        return self.opaque_from(start)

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
        if closer in BRACKETS.values() and any(len(self.in_bracket([bar], self.position)) % 2 for bar in ("|", r"\|")):
            raise NotRead("a bar has no partner")
        nodes = [self.expression(closer)]
        while len(nodes) != count and (self.skip(",") or self.skip(";")):
            nodes.append(self.expression(closer))
        if len(nodes) < (count or 1) or not self.skip(closer):
            wanted = "a comma" if len(nodes) < (count or 1) else closer
            kind = Unreadable if closer in ("|", r"\|") else NotRead
            raise kind(f"{wanted} is missing after {latex(nodes[-1])}")
        return tuple(nodes)

    def name_or_call(self) -> Node:
        start, lexicon = self.position, self.lexicon
        if (word := _UNCLEAR.match(spelling(self.tokens[start : start + 5]))) and self.is_unclaimed(word[0]):
            marked = r"\mathbb{E}" if word[0] == "E" else rf"\operatorname{{{word[0]}}}"
            raise Unreadable(rf"it is ambiguous: {word[0]} is an operator or a product. Write {marked}, or use \cdot")
        reader = NameReader(self.tokens, lexicon)
        symbol, self.position = reader.read(start)
        is_declared = symbol.stem in lexicon.functions | lexicon.projections
        if self.peek_through_braces() in BRACKETS and (is_declared or self.is_applied(reader)):
            return self.call(reader, start)
        if is_declared:
            raise Unreadable(f"the function {symbol} needs its point next, in parentheses")
        is_word = _UPRIGHT_WORD.match(symbol.stem) or symbol.stem.startswith(_EVENTS)
        if is_word and self.factor_follows() and not _is_transposed(reader):
            return self.word_operator(start, symbol)
        mark = ITERATE if reader.is_iterate else GUESSED if self.tokens[start].text == REMARK else ""
        node = Node("name", symbol=symbol, notation=mark)
        with suppress(NotRead):
            for exponent in reader.powers:
                node = self.raised(node, exponent)
            return node
        return self.opaque_from(start)

    def is_unclaimed(self, word: str) -> bool:
        """Whether the lexicon has no use for the letters of an operator that is written with no command."""
        return word not in self.lexicon.functions and not (word == "E" and self.lexicon.e_is_number)

    def is_applied(self, reader: NameReader) -> bool:
        """Whether the name just read is a function, and no factor of the bracket that comes next."""
        stem, lexicon = reader.symbol.stem, self.lexicon
        if stem in lexicon.applied or _UPRIGHT_WORD.match(stem) or stem.startswith(_EVENTS):
            return not _is_transposed(reader)
        kin = {_letter_and_font(each) for each in lexicon.functions | lexicon.projections}
        is_kin = _letter_and_font(stem) in kin and "*" not in stem and not reader.powers  # F^* is a number
        inside = self.position + 1
        is_order = letter_of(stem) in ("O", "o", r"\Theta", r"\Omega") and "_" not in stem and self.peek() == "("
        return is_kin or (self.peek() == "(" and bool(self.in_bracket(",;", inside))) or is_order

    def call(self, reader: NameReader, start: int, op: str = "call") -> Node:
        """The function that ``reader`` has read, at the bracket that comes next."""
        is_declared = reader.symbol.stem in self.lexicon.functions
        squared = reader.powers.pop() if is_declared and [*map(spelling, reader.powers)] == ["2"] else None
        reader.label_powers()
        if not is_declared:
            require_no_order(self.tokens[start : self.position + 3])
        op = "projection" if reader.symbol.stem in self.lexicon.projections else op
        closer = BRACKETS[self.take()]
        node = self.in_brackets(lambda: Node(op, self.enclosed(closer, None), symbol=reader.symbol), start)
        return self.raised(node, squared) if squared and node.op == op else node

    def derivative(self, start: int, nabla: str) -> Node:
        """A gradient. Any other derivative of a function, such as its Hessian, is a function by itself."""
        scripts = self.scripts()
        if self.peek_through_braces() in BRACKETS or not self.factor_follows():
            raise NotRead("a gradient of no function is not read")
        reader = NameReader(self.tokens, self.lexicon)
        self.position = reader.read(self.position)[1]
        if self.peek_through_braces() not in BRACKETS:
            return self.opaque_from(start)
        reader.label_powers()
        node = self.call(reader, start, "gradient")
        variable = letter_of(spelling(scripts.get("_", [])))
        if len(node.args) == 1 and node.body.op == "name" and letter_of(node.body.symbol.stem) == variable:
            del scripts["_"]  # ∇_θ L(θ_t)
        if node.op != "gradient" or (nabla == r"\nabla" and not scripts):
            return node
        parts = {mark: compound(script) for mark, script in scripts.items()}
        stem = nabla + "".join(mark + part.stem for mark, part in parts.items()) + " " + node.symbol.stem
        slots = tuple(slot for part in (*parts.values(), node.symbol) for slot in part.slots)
        return Node("call", node.args, symbol=Symbol(stem, slots))

    def word_operator(self, start: int, symbol: Symbol) -> Node:
        """An operator such as det or tr, which is a function if brackets follow, and else takes the product."""
        if not self.scripts() and self.peek_through_braces() in BRACKETS:
            closer = BRACKETS[self.take()]
            return self.in_brackets(lambda: Node("call", self.enclosed(closer, None), symbol=symbol), start)
        self.product()
        return self.opaque_from(start)

    def large_operator(self) -> Node:
        """A sum, an optimum or an integral, with the product after it."""
        start = self.position
        word = _word_of(self.take())[1:]
        scripts = self.scripts()
        below = scripts.get("_", [])
        letters = [token.text for token in below if is_letter(token.text)]
        binders: list[Binder] = []
        with suppress(NotRead):
            binders = read_limits(scripts, self.inner) if word in ("sum", *_EXTREMES) else []
        outer, self.bound = self.bound, (*self.bound, *letters[:2])
        body, self.bound = self.product(), outer
        if word == "sum" and binders and (total := _summed(body, binders)):
            return total
        if "int" in word:
            return self.integral(start, scripts, body)
        own = {each.letter for each in binders} or _bound_by(below)
        if (word == "arg" and self.peek() in ("+", "-")) or self.mentions_later(own):
            raise NotRead(f"the {word} may take in the terms after it")
        found = _extreme(*_EXTREMES[word], binders, below, body) if word in _EXTREMES and "^" not in scripts else None
        if word == "sum" and spelling(scripts.get("^", [])) in (r"\infty", r"+\infty") and _is_start(below):
            found = _over_a_variable("series", self.with_powers(body), below[0].text, self.inner(below[2:]))
        return self.explicit(found) or self.opaque_from(start)

    def explicit(self, node: Node | None) -> Node | None:
        """``node``, unless it binds a real variable that the definition of one of its names hides."""
        if node and OPERATORS[node.op].closed_form:
            letter = letter_of(node.args[1].symbol.stem)
            return None if any((stem, letter) in self.lexicon.hidden for stem in node.body.stems()) else node
        return node

    def with_powers(self, term: Node) -> Node:
        """The ``term`` of a series, in which the k of q^k names no client."""
        stem, slots = term.symbol
        has_rounds = letter_of(stem) in self.lexicon.iterates | self.lexicon.arrays
        if term.op == "name" and stem.endswith("^{#}") and not has_rounds:
            return Node("name", symbol=Symbol(stem.removesuffix("^{#}"), slots[:-1])) ** slot_node(slots[-1])
        return term.over(*map(self.with_powers, term.args))

    def integral(self, start: int, scripts: dict[str, list[Token]], body: Node) -> Node:
        """``body`` is the product after the sign, which must end with the differential."""
        differential = _DIFFERENTIAL.search(spelling(self.tokens[start : self.position]))
        if not differential:
            raise NotRead("it is not clear where the integral ends")
        letter, limits = differential[1], [split(scripts.get(mark, []), "=")[-1] for mark in "_^"]
        is_plain = body.op == "multiply" and body.args[1] == named(letter) and body.body.op == "multiply"
        if is_plain and all(limit and r"\infty" not in spelling(limit) for limit in limits):
            found = _over_a_variable("integral", body.body.body, letter, *map(self.inner, limits))
            return self.explicit(found) or self.opaque_from(start)
        return self.opaque_from(start)

    def operator(self) -> str:
        """Take the operator that comes next, if one does."""
        if options := [each for each in commanded(self.peek()) if each.name not in RELATIONS]:
            self.take()
            return options[0].name
        start = self.position
        if (word := _UNMARKED.match(spelling(self.tokens[start : start + 5]))) and self.is_unclaimed(word[0]):
            self.position += len(word[0])
            return commanded(rf"\operatorname{{{word[0]}}}")[0].name
        if (font := self.take()) in (r"\mathbb", r"\mathbf", r"\mathsf"):
            letter = spelling(self.argument())
            if letter in BLACKBOARD and (font == r"\mathbb" or letter == "E"):
                return BLACKBOARD[letter]
        self.position = start
        return ""

    def applied(self, op: str, start: int) -> Node:
        word = spelling(self.tokens[start : self.position])
        scripts, arity = self.scripts(), OPERATORS[op].arity
        below, above = scripts.get("_"), scripts.get("^")
        if op == "sum" or (arity != 1 and self.peek_through_braces() not in BRACKETS):
            raise NotRead(f"it is not clear what the {op} is of")
        conditions: tuple[Node, ...] = ()
        is_read = not any(scripts.values()) or (op == "log" and spelling(above or [])[:1] not in ("(", "-", "*"))
        with suppress(NotRead):
            if op in ("expect", "variance") and len(scripts) == 1 and (script := below or above):
                field = read_field(script, self.lexicon)
                if below or (not field.args and field.symbol.letters):  # above, only a round is read
                    conditions, is_read, above = (field,), True, None
        if arity != 1:
            closer = BRACKETS[self.take()]
            node = self.in_brackets(lambda: Node(op, self.enclosed(closer, arity or None)), start)
            is_read &= len(node.args) > 1 and not any(r"\dots" in each.text for each in node.args)
        else:
            node = self.with_its_operand(op, conditions)
        if not is_read or any(each.op == "opaque" for part in node.walk() for each in part.conditions):
            return self.opaque_from(start)
        if op == "log" and not below and node.op == op and "log" in word:
            node = replace(node, text=UNBASED)
        if below and op == "log":
            node = Node("multiply", (1 / apply("log", self.inner(below)), node), notation=BASED)
        return self.raised(node, above) if above else node

    def with_its_operand(self, op: str, conditions: tuple[Node, ...]) -> Node:
        opener = self.peek_through_braces()
        if opener in BRACKETS:
            closer = BRACKETS[self.take()]
            self.mark_condition()
            body = self.expression(closer)
            if op in ("expect", "variance") and self.skip(r"\mid"):
                conditions += self.conditions(closer)
            elif not self.skip(closer):
                raise NotRead(f"{closer} is missing after {latex(body)}")
            # A sum needs its parentheses anyway, so they may not be the expectation's own.
            is_open = (op, opener, body.op) == ("expect", "(", "add")
            node = Node(op, (body, *conditions), notation=OPEN_ENDED if is_open else "")
            if self.skip("^"):
                node = self.raised(node, self.script())
                node = (
                    replace(node, notation=AFTER_OPERATOR) if node.op == "power" and op not in ("exp", "sign") else node
                )
            elif op == "expect" and opener == self.peek() == "(":
                node = Node("multiply", (node, self.factor()), notation=AFTER_OPERATOR)
        elif op == "log" and opener == r"\frac":  # its bar closes it
            node = Node(op, (self.factor(),))
        else:
            body = self.factor()
            while op == "expect" and self.factor_follows() and not self.same_operator_follows(op):
                body = Node("multiply", (body, self.factor()), notation=UNBRACKETED)
            node = Node(op, (body, *conditions), notation=OPEN_ENDED)
            if self.factor_follows() and not self.same_operator_follows(op):
                node = Node("multiply", (node, self.factor()), notation=AFTER_OPERATOR)
        return node

    def conditions(self, closer: str) -> tuple[Node, ...]:
        end = self.bracket_end(self.position)
        listed = self.tokens[self.position : end]
        texts = {token.text for token in listed}
        if r"\dots" not in texts or texts & {*RELATION_SIGNS, r"\in"}:
            return self.enclosed(closer, None)
        self.position = end + 1
        return (history(listed),)

    def same_operator_follows(self, op: str) -> bool:
        start = self.position
        follows, self.position = self.operator() == op, start
        return follows


def _word_of(token: str) -> str:
    r"""\max for \operatorname{max}, and any other token as it is."""
    return re.sub(r"\\operatorname\{(\w+)\}", r"\\\1", token)


def _summed(body: Node, binders: list[Binder]) -> Node | None:
    """A sum over a set, or over every x, is over things. It is not read if it has their parts, such as x_j."""
    for letter, limits, weight in reversed(binders):
        if (weight and is_size(weight.args[1])) or (limits[1] == USUAL and letter not in _COUNTERS):
            body = replaced(body, {named(letter): member(letter)})
            stems = (node.symbol.stem for node in body.walk() if node.op in ("name", *CALLS))
            if any(letter_of(stem) == letter and not stem.startswith(r"\mathrm") for stem in stems):
                return None
        body = Node("sum", (weight * body if weight else body, *limits), index=letter)
    return body


def _subscripted(norm: Node, below: list[Token]) -> Node:
    for operator in commanded(rf"\|_{spelling(below)}"):
        return replace(norm, op=operator.name, notation=MARKED_NORM)
    script = compound(below)
    return replace(norm, op="other norm", symbol=script._replace(stem="_" + script.stem))


def _is_start(below: list[Token]) -> bool:
    """Whether a subscript is like k = 0."""
    return below[1:2] != [] and below[1].text == "=" and read_slot(below[2:]) is not None


def _bound_by(below: list[Token]) -> set[str]:
    """The letters that a subscript such as x ∈ C, (i, j) ∈ E or ‖x‖ = 1 may bind."""
    sides = split(below, (r"\in", "=", r"\to", ":", ">", r"\ge", r"\ne", r"\sim"))
    return {token.text for token in sides[0] if is_letter(token.text)}


def _extreme(over_index: str, over_reals: str, binders: list[Binder], below: list[Token], body: Node) -> Node | None:
    """A minimum or a maximum, if it is over a range of an index or has a closed form."""
    indices = {letter for symbol in body.symbols() for letter in symbol.letters if letter.isalpha()}
    if len(binders) == 1 and body.op != "opaque":
        ((letter, limits, weight),) = binders
        if letter in indices and not (weight or (USUAL in limits and letter not in "ijktn")):
            return Node(over_index, (body, *limits), index=letter)
    below = bare(below)
    is_of_a_function = body.op == "call" and len(body.args) == 1 and body.body.op == "name" and over_index == "least"
    if is_of_a_function and (written := _SPACE.fullmatch(spelling(below))):
        point = written[1].replace(" ", "")
        if point == str(body.body.symbol) and letter_of(point) not in (*"ijkt", *body.symbol.letters):
            return replace(body.over(minimizer(body.symbol)), notation="" if written[2] else GUESSED)
    if not (below and is_letter(below[0].text) and (written := _REAL_RANGE.fullmatch(spelling(below[1:])))):
        return None
    letter = below[0].text
    found = None if written["positive"] else _over_a_variable(over_reals, body, letter)
    found = found or (None if written["all"] else _over_a_variable(over_reals, body, letter, number(0)))
    is_whole = not written[0] and letter in "ijkmnKNT"  # it may count
    return None if is_whole else found and replace(found, notation="" if written[0] else GUESSED)


def _over_a_variable(op: str, body: Node, letter: str, *limits: Node) -> Node | None:
    """The operator over the real ``letter``, if it has a closed form. The variable is set apart from that name."""
    variable = named(rf"\mathit{{{letter}}}")
    operands = (replaced(body, {named(letter): variable}), variable, *limits)
    closed_form = OPERATORS[op].closed_form
    assert closed_form
    is_explicit = letter not in operands[0].free_letters and variable in operands[0].walk()
    return Node(op, operands) if is_explicit and closed_form(*operands) else None


def _may_be_a_function(node: Node) -> bool:
    stems = {*node.stems()} - {stem for each in node.walk() if each.op == "norm" for stem in each.stems()}
    return node.op == "opaque" or (bool(stems) and stems <= {*"fghFG", r"\phi", r"\psi"})


def _is_transposed(reader: NameReader) -> bool:
    return bool(reader.powers) and spelling(reader.powers[0]) in ("T", *TRANSPOSES)


def _letter_and_font(stem: str) -> tuple[str, bool]:
    return letter_of(stem), stem.startswith((r"\mathcal", r"\mathscr"))
