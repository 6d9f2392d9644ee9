"""Find a document's displayed formulas, and the comments that state givens."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from gametools.base.errors import InputError
from gametools.latex.macros import DEFINERS, Macro, Stream
from gametools.latex.tokens import Token, tokenize

_ENVIRONMENTS = "align alignat flalign xalignat equation gather multline eqnarray displaymath dmath IEEEeqnarray"
_DISPLAYS = frozenset(_ENVIRONMENTS.split())
_WITH_COLUMNS = ("alignat", "xalignat", "IEEEeqnarray")
_GIVEN = re.compile(r"%+\s*givens?\s*:(.*)", re.IGNORECASE | re.DOTALL)
_CLEAR = re.compile(r"%+\s*clear\s+givens\W*", re.IGNORECASE)
_INCLUDES = (r"\input", r"\include", r"\subfile", r"\import")
_NOT_CONDITIONALS = (r"\iff", r"\ifthenelse")


@dataclass(frozen=True)
class Display:
    kind: str
    tokens: list[Token]
    macros: dict[str, Macro]


@dataclass
class Document:
    displays: list[Display] = field(default_factory=list)
    givens: list[Token] = field(default_factory=list)
    """Each given's text and line. An empty text clears those before it."""
    included: list[int] = field(default_factory=list)
    """The lines that name another file."""


def read_document(text: str) -> Document:
    """The displays in ``text``, with macros expanded. A text with no display is one display."""
    stream, document = Stream(tokenize(text)), Document()
    prose: list[Token] = []
    macros: dict[str, Macro] = {}
    inline = whole = False
    while (token := stream.take()).text:
        kind = ""
        if token.text in DEFINERS:
            stream.define(token.text)
            macros = {}
        elif _opens_display(token.text, stream.macros):
            stream.expand(token)
        elif token.text == r"\iffalse":
            _skip_conditional(stream)
        elif token.text in _INCLUDES:
            document.included.append(token.line)
            stream.argument()
        elif token.text == r"\[" or (token.text == "$" and not inline and stream.skip("$")):
            kind = token.text
        elif token.text in (r"\begin", r"\end"):
            name = _environment(stream, token)
            whole |= name == "document"
            if name == "document" and token.text == r"\end":
                break
            if token.text == r"\begin" and name.rstrip("*") in _DISPLAYS:
                kind = name.rstrip("*")
            elif name:
                prose += tokenize(f"{token.text}{{{name}}}", token.line)
        elif token.text == "$":
            inline = not inline
        elif token.text not in (r"\(", r"\)"):
            prose.append(token)
        if kind:
            macros, inline = macros or dict(stream.macros), False
            document.displays.append(Display(kind, _body(stream, kind, token.line), macros))
    if not document.displays and not whole:
        bare = Stream(prose, stream.macros)
        document.displays.append(Display("align", _body(bare, "", 1), stream.macros))
    for comment in stream.comments:
        if stated := _GIVEN.fullmatch(comment.text):
            document.givens += [Token(stated[1].strip(), comment.line)] if stated[1].strip() else []
        elif _CLEAR.fullmatch(comment.text):
            document.givens.append(Token("", comment.line))
    return document


def _opens_display(name: str, macros: dict[str, Macro]) -> bool:
    """Other macros in prose are left alone: they may use any of TeX."""
    body = macros[name].body if name in macros else ()
    if r"\[" in body or ("$", "$") in pairwise(body):
        return True
    return any(text == r"\begin" and _named(body[k + 2 : k + 20]) in _DISPLAYS for k, text in enumerate(body))


def _named(texts: tuple[str, ...]) -> str:
    return "".join(texts).partition("}")[0].rstrip("*")


def _environment(stream: Stream, command: Token) -> str:
    """The name after \\begin or \\end; empty if it was the author's own, now expanded."""
    name = "".join(token.text for token in stream.argument())
    own = Token(f"{command.text}{{{name}}}", command.line)
    if own.text in stream.macros and _opens_display(rf"\begin{{{name}}}", stream.macros):
        stream.expand(own)
        return ""
    return name


def _skip_conditional(stream: Stream) -> None:
    depth, comments = 1, len(stream.comments)
    while depth and (text := stream.take().text) and (text, depth) != (r"\else", 1):
        depth += (text.startswith(r"\if") and text not in _NOT_CONDITIONALS) - (text == r"\fi")
    del stream.comments[comments:]


def _body(stream: Stream, kind: str, line: int) -> list[Token]:
    if kind in _WITH_COLUMNS:
        stream.argument()
    tokens: list[Token] = []
    while (token := stream.expanded()).text:
        if (kind, token.text) == (r"\[", r"\]") or (kind == token.text == "$" and stream.skip("$")):
            return tokens
        if token.text == r"\iffalse":
            _skip_conditional(stream)
        elif token.text not in (r"\begin", r"\end"):
            tokens.append(token)
        elif name := _environment(stream, token):
            if token.text == r"\end" and name.rstrip("*") == kind:
                return tokens
            tokens.append(Token(f"{token.text}{{{name.rstrip('*')}}}", token.line))
    if kind:
        raise InputError(f"The display that starts at line {line} never ends. Close it.")
    return tokens
