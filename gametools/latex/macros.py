"""An author's own macros: their definitions are recorded, and their uses replaced by their bodies."""

from collections.abc import Iterable
from typing import NamedTuple

from gametools.base.errors import InputError
from gametools.latex.tokens import Token, tokenize

MAX_EXPANSION = 20_000
"""Tokens that one use of a macro may produce, counting the macros inside it."""
MAX_TOTAL_EXPANSION = 1_000_000

_COMMANDS = (r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand")
_DELIMITERS = (r"\DeclarePairedDelimiter", r"\DeclarePairedDelimiterX")
_DOCUMENT_COMMANDS = (r"\NewDocumentCommand", r"\RenewDocumentCommand", r"\DeclareDocumentCommand")
_ENVIRONMENTS = (r"\newenvironment", r"\renewenvironment")
DEFINERS = frozenset(
    {*_COMMANDS, *_DELIMITERS, *_DOCUMENT_COMMANDS, *_ENVIRONMENTS, r"\def", r"\gdef", r"\let", r"\DeclareMathOperator"}
)


class Macro(NamedTuple):
    body: tuple[str, ...]
    arity: int = 0
    default: tuple[str, ...] | None = None
    sized: bool = False
    """Whether a star or a size in brackets may come first, as after a paired delimiter."""


def _texts(source: str) -> tuple[str, ...]:
    return tuple(token.text for token in tokenize(source))


_FROM_PACKAGES = {
    r"\norm": Macro(_texts(r"\lVert #1 \rVert"), 1, sized=True),
    r"\abs": Macro(_texts(r"\lvert #1 \rvert"), 1, sized=True),
}
_PRIMITIVE = "\0"  # marks a command that \let saved before the author redefined it


class Stream:
    """Tokens still to be read, and the macros defined so far."""

    def __init__(self, tokens: Iterable[Token], macros: dict[str, Macro] | None = None) -> None:
        self.pending = list(tokens)[::-1]
        self.macros = dict(_FROM_PACKAGES) if macros is None else macros
        self.comments: list[Token] = []
        self.spaces = 0
        """How many spaces have been passed over."""
        self._unexpanded = len(self.pending)
        self._produced = self._total = 0

    def peek(self) -> str:
        while self.pending and self.pending[-1].text[0] in "% ":
            if (token := self.pending.pop()).text == " ":
                self.spaces += 1
            else:
                self.comments.append(token)
        return self.pending[-1].text if self.pending else ""

    def take(self) -> Token:
        """The next token as written; an empty one at the end."""
        return self.pending.pop() if self.peek() else Token("", 0)

    def skip(self, text: str) -> bool:
        return self.peek() == text and bool(self.take())

    def expanded(self) -> Token:
        """The next token that is not a macro or a definition."""
        while True:
            token = self.take()
            if token.text in self.macros:
                self.expand(token)
            elif token.text in DEFINERS:
                self.define(token.text)
            else:
                return Token(token.text.removeprefix(_PRIMITIVE) or token.text, token.line)

    def expand_next(self, tokens: list[Token]) -> list[Token]:
        """``tokens`` with their macros expanded. They replace whatever was pending, and count towards its limit."""
        self.pending, self._unexpanded = tokens[::-1], len(tokens)
        expanded = []
        while (token := self.expanded()).text:
            expanded.append(token)
        return expanded

    def argument(self) -> list[Token]:
        return self._until("}") if self.skip("{") else [self.take()] if self.peek() else []

    def optional(self) -> list[Token] | None:
        return self._until("]") if self.skip("[") else None

    def _until(self, closer: str) -> list[Token]:
        tokens: list[Token] = []
        depth, line = 0, self.pending[-1].line if self.pending else 0
        while (token := self.take()).text != closer or depth > 0:
            if not token.text:
                raise InputError(f"A {closer} is missing from the argument that starts at line {line}. Add it.")
            depth += (token.text == "{") - (token.text == "}")
            tokens.append(token)
        return tokens

    def expand(self, use: Token) -> None:
        """Put the body of the macro just taken in front of the stream."""
        macro = self.macros[use.text]
        if len(self.pending) < self._unexpanded:
            self._produced = 0
        kind: list[Token] = []  # the p of \norm[p]{x}
        if macro.sized:
            self.skip("*")
            kind = [token for token in self.optional() or () if not token.text.lower().startswith(r"\big")]
        arguments = []
        if macro.default is not None:
            given = self.optional()
            arguments.append([Token(text, use.line) for text in macro.default] if given is None else given)
        arguments += [self.argument() for _ in range(macro.arity - len(arguments))]
        values = {f"#{number}": value for number, value in enumerate(arguments, 1)}
        size = 1 + sum(len(values.get(text, "1")) for text in macro.body)
        self._produced, self._total = self._produced + size, self._total + size
        if self._produced > MAX_EXPANSION or self._total > MAX_TOTAL_EXPANSION:
            limit = MAX_EXPANSION if self._produced > MAX_EXPANSION else MAX_TOTAL_EXPANSION
            raise InputError(
                f"The macro {use.text} at line {use.line} expands past the limit of {limit:,} tokens. "
                "Check that it does not use itself."
            )
        self._unexpanded = min(self._unexpanded, len(self.pending))
        body = [token for text in macro.body for token in values.get(text, [Token(text, use.line)]) if token.text]
        body += [*tokenize("_{", use.line), *kind, Token("}", use.line)] if kind else []
        self.pending += reversed(body)

    def define(self, definer: str) -> None:
        """Record the definition that follows ``definer``."""
        self.skip("*")
        name = "".join(token.text for token in self.argument())
        macro = self._meaning(definer, name)
        is_new = name not in self.macros or self.macros[name] is _FROM_PACKAGES.get(name)
        if name[:1] == "\\" and (is_new or definer != r"\providecommand"):
            self.macros[name] = macro

    def _meaning(self, definer: str, name: str) -> Macro:
        def words() -> tuple[str, ...]:
            return tuple(token.text for token in self.argument() if token.text)

        unreadable = Macro((_PRIMITIVE + name + " (whose definition is not followed)",))
        if definer == r"\let":
            self.skip("=")
            other = self.take().text
            return self.macros.get(other, Macro((_PRIMITIVE + other,)))
        if definer == r"\DeclareMathOperator":
            return Macro((r"\operatorname", "{", *words(), "}"))
        if definer in _DOCUMENT_COMMANDS:
            kinds, body = words(), words()
            return Macro(body, len(kinds)) if set(kinds) <= {"m"} else unreadable
        if definer in (r"\def", r"\gdef"):
            pattern = []
            while self.peek() not in ("{", ""):
                pattern.append(self.take().text)
            body = words()
            return Macro(body, len(pattern)) if all(text[0] == "#" for text in pattern) else unreadable
        count = "".join(token.text for token in self.optional() or ())
        arity = int(count) if count in tuple("123456789") else 0
        if definer in _DELIMITERS:
            left, right = words(), words()
            inside = words() if definer.endswith("X") else ("#1",)
            return Macro((r"\left", *left, *inside, r"\right", *right), arity or 1, sized=True)
        default, body = self.optional(), words()
        if definer in _ENVIRONMENTS:
            self.macros[rf"\begin{{{name}}}"], self.macros[rf"\end{{{name}}}"] = Macro(body), Macro(words())
        return Macro(body, arity, None if default is None else tuple(token.text for token in default))


def expand_all(text: str, line: int, macros: dict[str, Macro]) -> list[Token]:
    """The tokens of ``text``, from ``line``, with the ``macros`` expanded."""
    return Stream((), dict(macros)).expand_next(tokenize(text, line))
