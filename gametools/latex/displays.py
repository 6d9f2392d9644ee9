"""Find a document's displayed formulas, the text around them, and the comments that state givens."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, compress, pairwise
from operator import xor

from gametools.base.errors import InputError
from gametools.latex.macros import DEFINERS, Macro, Stream
from gametools.latex.tokens import GREEK, Token, Unreadable, argument, commands, tokenize

_ENVIRONMENTS = "align alignat flalign xalignat equation gather multline eqnarray displaymath dmath IEEEeqnarray"
_DISPLAYS = frozenset(_ENVIRONMENTS.split())
_WITH_COLUMNS = ("alignat", "xalignat", "IEEEeqnarray")
_GIVEN = re.compile(r"%+\s*givens?\s*:(.*)", re.IGNORECASE | re.DOTALL)
_CLEAR = re.compile(r"%+\s*clear\s+givens\W*", re.IGNORECASE)
_INCLUDES = (r"\input", r"\include", r"\subfile", r"\import")
_NOT_PROSE = commands(
    "documentclass usepackage newtheorem theoremstyle title author date part chapter section subsection subsubsection "
    "paragraph label vspace hspace bibliography bibliographystyle pagestyle"
)
_LAYOUTS = ("subequations", "center", "small")
_ANNOTATIONS = commands("tag intertext shortintertext footnote overset underset stackrel")
_BRACES = commands("underbrace overbrace underbracket")
_RELATES = {"=", "<", ">", ":=", "=:"} | commands("le leq ge geq ne neq in")
_NOT_CONDITIONALS = (r"\iff", r"\ifthenelse")
STIPULATES = re.compile(
    r"\b(?:assum|suppos|hypothes|defin|denot|satisf|updat|choos|"
    r"(?:let|set|take|fix|put|if|when|whenever|where|provided|such that|subject to|positive|non-?negative)\b)",
    re.IGNORECASE,
)
"""Words with which an author states a hypothesis or a definition."""


@dataclass
class Passage:
    """The words of one line, or one formula among words. ``formula`` is None if its macros do not end."""

    line: int
    words: str = ""
    formula: list[Token] | None = field(default_factory=list)


@dataclass(frozen=True)
class Display:
    kind: str
    tokens: list[Token]
    macros: dict[str, Macro]
    is_in_proof: bool = False


@dataclass
class Document:
    displays: list[Display] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    givens: list[Token] = field(default_factory=list)
    """Each given's text and line. An empty text clears those before it."""
    included: list[int] = field(default_factory=list)
    """The lines that name another file."""


def read_document(text: str) -> Document:
    """The displays in ``text``, with macros expanded. A text with no display is one display."""
    stream, document = Stream(tokenize(text, spaces=True)), Document()
    outside: list[Token] = []  # all that is in no display
    passages: list[Passage] = []
    macros: dict[str, Macro] = {}
    inline = whole = is_in_proof = False
    spaces = 0
    while (token := stream.take()).text:
        kind, is_spaced, spaces = "", stream.spaces > spaces, stream.spaces
        if token.text in DEFINERS:
            stream.define(token.text)
            macros = {}
        elif _opens_display(token.text, stream.macros):
            stream.expand(token)
        elif token.text == r"\iffalse":
            _skip_conditional(stream)
        elif token.text in _INCLUDES:
            document.included.append(token.line)
            passages.append(Passage(token.line, "another file"))
            stream.argument()
        elif token.text in _NOT_PROSE and not inline:
            stream.skip("*")
            stream.optional()
            outside += [token, Token("{", token.line), *stream.argument(), Token("}", token.line)]
        elif token.text == r"\[" or (token.text == "$" and not inline and stream.skip("$")):
            kind = token.text
        elif token.text in (r"\begin", r"\end"):
            name = _environment(stream, token)
            if name == "document" and token.text == r"\end":
                break
            if name == "document":
                whole, passages = True, []
            elif token.text == r"\begin" and name.rstrip("*") in _DISPLAYS:
                kind = name.rstrip("*")
            elif name:
                is_in_proof = token.text == r"\begin" if "proof" in name.lower() else is_in_proof
                outside += tokenize(f"{token.text}{{{name}}}", token.line)
                passages += [Passage(token.line, name)] * (not inline and name not in _LAYOUTS)
        elif token.text in ("$", r"\(", r"\)"):
            inline = not inline if token.text == "$" else token.text == r"\("
            passages.append(Passage(token.line))
        else:
            outside.append(token)
            _add_to_prose(passages, token, inline, is_spaced, stream.macros)
        if kind:
            macros, inline = macros or dict(stream.macros), False
            document.displays.append(Display(kind, _body(stream, kind, token.line), macros, is_in_proof))
    if not document.displays and not whole:
        document.displays.append(Display("align", _body(Stream(outside, stream.macros), "", 1), stream.macros))
        passages = passages if _has_prose(text) else []  # they are the formula itself
    formulas = Stream((), dict(stream.macros))
    for passage in passages:
        written, passage.formula = passage.formula, None
        with suppress(InputError):
            passage.formula = formulas.expand_next(written or [])
    annotations = (passage for display in document.displays for passage in _annotations(display.tokens))
    document.passages = sorted([*passages, *annotations], key=lambda passage: passage.line)
    for comment in stream.comments:
        if stated := _GIVEN.fullmatch(comment.text):
            document.givens += [Token(stated[1].strip(), comment.line)] if stated[1].strip() else []
        elif _CLEAR.fullmatch(comment.text):
            document.givens.append(Token("", comment.line))
    return document


def _has_prose(text: str) -> bool:
    """Whether a ``text`` with no display has words, and is not just one formula."""
    bare = re.sub(r"%.*|\\(?:text|math)[a-z]*\{[^{}]*\}|\\[a-zA-Z]+", " ", text)
    return bool(STIPULATES.search(bare) or ("$" in bare and any(map(str.isalpha, "".join(bare.split("$")[::2])))))


def _add_to_prose(
    passages: list[Passage], token: Token, inline: bool, is_spaced: bool, macros: dict[str, Macro]
) -> None:
    text, line = token
    if inline and passages and passages[-1].formula is not None:
        passages[-1].formula.append(token)
    elif text in GREEK or (text in macros and {"$", r"\ensuremath"} & {*macros[text].body}):
        passages += [Passage(line, formula=[token]), Passage(line)]
    else:
        passages += [Passage(line)] * (not passages or passages[-1].line != line)
        passages[-1].words += " " * is_spaced + (" " if text[0] == "\\" else text)


def _annotations(tokens: list[Token]) -> Iterator[Passage]:
    """The tags and notes inside a display that have mathematics in them, as \\tag{for $h = 1$} has."""
    for position, (text, line) in enumerate(tokens):
        if text in _ANNOTATIONS or text in _BRACES:
            with suppress(Unreadable):
                note, end = argument(tokens, position + 1)
                if text in _BRACES or [token.text for token in note] == ["*"]:
                    note = argument(tokens, end + (text in _BRACES))[0]
                texts = [token.text for token in note]
                if "$" in texts:
                    is_inline = accumulate((each == "$" for each in texts), xor)
                    yield Passage(line, formula=list(compress(note, is_inline)))
                elif _RELATES.intersection(texts):
                    yield Passage(line, formula=note)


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
