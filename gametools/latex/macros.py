"""An author's own macros: their definitions are recorded, and their uses replaced by their bodies.

TeX is never run. A macro whose body computes, with conditionals or TeX's internals, is left as an unknown command.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from gametools.base.errors import InputError
from gametools.latex.tokens import PARAGRAPH, Token, commands, file_of, place, tokenize

MAX_EXPANSION = 100_000
"""Tokens that the macros on one line may add, counting the macros inside them."""
MAX_TOTAL_EXPANSION = 5_000_000

_COMMANDS = commands("newcommand renewcommand providecommand DeclareRobustCommand newrobustcmd")
_DELIMITERS = commands("DeclarePairedDelimiter DeclarePairedDelimiterX DeclarePairedDelimiterXPP")
_DOCUMENT_COMMANDS = commands("NewDocumentCommand RenewDocumentCommand DeclareDocumentCommand")
_ENVIRONMENTS = commands("newenvironment renewenvironment")
_COPIES = commands("let LetLtxMacro NewCommandCopy")
_DEFINERS = (
    _COMMANDS | _DELIMITERS | _DOCUMENT_COMMANDS | _ENVIRONMENTS | _COPIES | commands("def gdef DeclareMathOperator")
)
_KEPT = commands(
    "begin end input include item label ref eqref cite par caption footnote part chapter section subsection "
    "subsubsection paragraph appendix newtheorem usepackage maketitle title author stackrel overset underset "
    "underbrace overbrace left right tag"
)
"""Commands whose meaning stays, though a style may change their look."""
_CONDITIONAL = re.compile(r"\\if(?!f$|thenelse|str|blank|toggle|bool|defempty|mtarg)[a-zA-Z@]*")
_COMPUTES = re.compile(r"\\(?:if(?!f$|mmode).*|If\w+TF?|@.+|expandafter|csname|futurelet|edef|loop)")
_IS_EMPTY = r"\ifstrempty"
_TESTS_OF_EMPTINESS = [
    (r"\\ifthenelse \{ \\isempty \{ (#\d) \} \}", r"\\ifstrempty { \1 }"),
    (r"\\ifthenelse \{ \\equal \{ (#\d) \} \{ \} \}", r"\\ifstrempty { \1 }"),
    (r"\\(?:ifblank|IfNoValueTF)", r"\\ifstrempty"),
]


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
    r"\texorpdfstring": Macro(("#1",), 2),
    r"\mathchoice": Macro(("#1",), 4),
}
_PRIMITIVE = "\0"  # marks a command that \let saved before the author redefined it


def joined(tokens: Iterable[Token] | None) -> str:
    """The text of an argument that is a name, such as a label or a path."""
    return "".join(token.text for token in tokens or ()).strip()


class Stream:
    """Tokens still to be read, and the macros defined so far. ``macros`` is replaced, never changed, once shared."""

    def __init__(self, tokens: Iterable[Token], macros: dict[str, Macro] | None = None) -> None:
        self.pending = list(tokens)[::-1]
        self.macros = _FROM_PACKAGES if macros is None else macros
        self.comments: list[Token] = []
        self.spaces = 0
        """How many spaces have been passed over."""
        self._is_shared = True
        self._switches = {r"\iftrue": True, r"\iffalse": False, r"\ifmmode": True}
        self._added: Counter[tuple[str, int]] = Counter()
        self._moved = 0

    def shared_macros(self) -> dict[str, Macro]:
        """The macros as they stand now, which later definitions leave alone."""
        self._is_shared = True
        return self.macros

    def restore(self, earlier: dict[str, Macro]) -> None:
        """Undo what a group redefined. ``earlier`` are the macros that were shared at its start."""
        if earlier is not self.macros:
            self.macros = self.macros | {k: m for k, m in earlier.items() if m is not _FROM_PACKAGES.get(k)}

    def push(self, tokens: list[Token]) -> None:
        self.pending += reversed(tokens)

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
        """The next token that is not a macro, a definition, or a conditional whose outcome is known."""
        while (token := self.take()).text[:1] in ("\\", _PRIMITIVE):
            if token.text in self.macros:
                self.expand(token)
            elif not self.obey(token):
                return Token(token.text.removeprefix(_PRIMITIVE) or token.text, token.line)
        return token

    def obey(self, token: Token) -> bool:
        """Carry out the command just taken, if it defines something or chooses a branch."""
        text = token.text
        if text in _DEFINERS:
            self._define(text)
        elif text == r"\newif":
            self._switches[self.take().text] = False
        elif (setting := re.fullmatch(r"\\(.+)(true|false)", text)) and rf"\if{setting[1]}" in self._switches:
            self._switches[rf"\if{setting[1]}"] = setting[2] == "true"
        elif text in self._switches:
            self._choose(token)
        elif text == _IS_EMPTY:
            is_empty, first, second = not joined(self.argument()), self.argument(), self.argument()
            self.push(first if is_empty else second)
        else:
            return False
        return True

    def _choose(self, conditional: Token) -> None:
        """Keep only the branch that the ``conditional`` just taken selects."""
        branches: list[list[Token]] = [[]]
        depth = 1
        while self.pending:
            token = self.pending.pop()
            depth += bool(_CONDITIONAL.fullmatch(token.text)) - (token.text == r"\fi")
            if not depth:
                break
            if (token.text, depth) == (r"\else", 1):
                branches.append([])
            else:
                branches[-1].append(token)
        self._charge(conditional, 0, len(branches[0]))
        self.push([*branches, []][not self._switches[conditional.text]])

    def expand_all(self, tokens: list[Token]) -> list[Token]:
        """``tokens`` with their macros expanded, and a space wherever they had some."""
        outer, self.pending = self.pending, tokens[::-1]
        found: list[Token] = []
        spaces = self.spaces
        while (token := self.expanded()).text:
            found += [Token(" ", token.line)] * (self.spaces > spaces) + [token]
            spaces = self.spaces
        self.pending = outer
        return found

    def argument(self) -> list[Token]:
        return self._until("}") if self.skip("{") else [self.take()] if self.peek() else []

    def optional(self) -> list[Token] | None:
        return self._until("]") if self.skip("[") else None

    def _until(self, closer: str) -> list[Token]:
        tokens: list[Token] = []
        depth, line = 0, self.pending[-1].line if self.pending else 0
        while self.pending:
            token = self.pending.pop()
            if token.text == closer and depth <= 0:
                return tokens
            depth += (token.text == "{") - (token.text == "}")
            tokens.append(token)
        raise InputError(f"A {closer} is missing from the argument that starts at {place(line)}. Add it.")

    def expand(self, use: Token) -> None:
        """Put the body of the macro just taken in front of the stream."""
        macro = self.macros[use.text]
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
        size = sum(len(values.get(text, "1")) for text in macro.body)
        self._charge(use, 1 + max(size - sum(map(len, arguments)), len(macro.body)), size)
        body = [token for text in macro.body for token in values.get(text, [Token(text, use.line)])]
        self.push(body + ([*tokenize("_{", use.line), *kind, Token("}", use.line)] if kind else []))

    def _charge(self, use: Token, added: int, moved: int) -> None:
        line = file_of(use.line), int(use.line)
        self._added[line] += added
        self._moved += moved + added
        if self._added[line] > MAX_EXPANSION or self._moved > MAX_TOTAL_EXPANSION:
            limit = MAX_EXPANSION if self._added[line] > MAX_EXPANSION else MAX_TOTAL_EXPANSION
            raise InputError(
                f"The macro {use.text} at {place(use.line)} expands past the limit of {limit:,} tokens. "
                "Check that it does not use itself."
            )

    def record(self, name: str, macro: Macro) -> None:
        if self._is_shared:
            self.macros, self._is_shared = dict(self.macros), False
        self.macros[name] = macro

    def _define(self, definer: str) -> None:
        """Record the definition that follows ``definer``."""
        self.skip("*")
        name = joined(self.argument())
        macro = self._meaning(definer, name)
        if macro is None or any(_COMPUTES.fullmatch(text) and text != _IS_EMPTY for text in macro.body):
            macro = Macro((_PRIMITIVE + name + " (whose definition is not followed)",))
        is_new = name not in self.macros or self.macros[name] is _FROM_PACKAGES.get(name)
        if name[:1] == "\\" and name not in _KEPT | _DEFINERS and (is_new or definer != r"\providecommand"):
            self.record(name, macro)

    def _body(self) -> tuple[str, ...]:
        texts = [token.text for token in self.argument() if token.text[0] != "%"]
        if not any(text.lower().startswith(r"\if") for text in texts):
            return tuple(texts)
        body = " ".join(text for text in texts if text != " ")
        for pattern, plainer in _TESTS_OF_EMPTINESS:
            body = re.sub(pattern, plainer, body)
        return _texts(body)

    def _meaning(self, definer: str, name: str) -> Macro | None:
        if definer in _COPIES:
            self.skip("=")
            other = joined(self.argument())
            return self.macros.get(other, Macro((_PRIMITIVE + other,)))
        if definer == r"\DeclareMathOperator":
            return Macro((r"\operatorname", "{", *self._body(), "}"))
        if definer in _DOCUMENT_COMMANDS:
            kinds = re.fullmatch(r"(o|O\{(.*)\})?(m*)", "".join(self._body()).replace(" ", ""))
            body = self._body()
            return kinds and Macro(body, bool(kinds[1]) + len(kinds[3]), _texts(kinds[2] or "") if kinds[1] else None)
        if definer in (r"\def", r"\gdef"):
            pattern = []
            while self.peek() not in ("{", "", PARAGRAPH):
                pattern.append(self.take().text)
            body = self._body()
            return Macro(body, len(pattern)) if all(text[0] == "#" for text in pattern) else None
        count = joined(self.optional())
        arity = int(count) if count in tuple("123456789") else 0
        if definer in _DELIMITERS:
            has_ends = definer.endswith("PP")
            before = self._body() if has_ends else ()
            left, right = self._body(), self._body()
            after = self._body() if has_ends else ()
            inside = self._body() if "X" in definer else ("#1",)
            return Macro((*before, r"\left", *left, *inside, r"\right", *right, *after), arity or 1, sized=True)
        default = self.optional()
        macro = Macro(self._body(), arity, None if default is None else tuple(token.text for token in default))
        if definer in _ENVIRONMENTS:
            self.record(rf"\begin{{{name}}}", macro)
            self.record(rf"\end{{{name}}}", Macro(self._body()))
        return macro


def expand_all(text: str, line: int, macros: dict[str, Macro]) -> list[Token]:
    """The tokens of ``text``, from ``line``, with the ``macros`` expanded."""
    return [token for token in Stream((), macros).expand_all(tokenize(text, line)) if token.text != " "]
