"""Read a project as TeX would meet it: words, formulas and displays, among headings, environments and references."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from gametools.base.errors import InputError, require_at_most
from gametools.latex.macros import Macro, Stream, joined
from gametools.latex.sources import MAX_CHARACTERS, MAX_FILES, Project
from gametools.latex.tokens import GREEK, PARAGRAPH, Line, Token, commands, file_of, place, tokenize

MAX_NESTED_FILES = 30

_ENVIRONMENTS = "align alignat flalign xalignat equation gather multline eqnarray displaymath dmath IEEEeqnarray"
_DISPLAYS = frozenset(_ENVIRONMENTS.split())
_WITH_COLUMNS = ("alignat", "xalignat", "IEEEeqnarray")
_SKIPPED = re.compile(r"tikz\w+|pgfpicture|picture|forest|tabular\w*|longtable|thebibliography|filecontents")
_GIVEN = re.compile(r"%+\s*givens?\s*:(.*)", re.IGNORECASE | re.DOTALL)
_CLEAR = re.compile(r"%+\s*clear\s+givens\W*", re.IGNORECASE)
_INCLUDES, _IMPORTS = commands("input include subfile"), commands("import subimport inputfrom subinputfrom")
_STYLES = {r"\usepackage": ".sty", r"\RequirePackage": ".sty", r"\documentclass": ".cls"}
_HEADINGS = [r"\part", r"\chapter", r"\section", r"\subsection", r"\subsubsection", r"\paragraph"]
_THEOREMS = commands("newtheorem spnewtheorem newmdtheoremenv")
REFERENCES = commands("ref eqref cref Cref autoref nameref vref")
_RANGES = commands("crefrange Crefrange")
_NOT_PROSE = commands(
    "theoremstyle title author date vspace hspace bibliography bibliographystyle pagestyle caption includegraphics url "
    "href color textcolor index todo cite citep citet parencite textcite pageref Comment COMMENT tcp tcc thanks "
    "sout xout st deleted marginpar"
)
_PICTURES = (".pdf_tex", ".pdf_t", ".eps_tex", ".pgf", ".tikz", ".pstex_t")
_BRANCHES = commands("ifthenelse iftoggle ifbool")
_BREAKS = commands("item State STATE Statex Require REQUIRE Ensure ENSURE KwIn KwOut Return RETURN")
_KEYWORD = re.compile(r"\\[ule]?(for(?:all|each)?|while|if|els(?:e?if|e)|end(?:for|while|if))", re.IGNORECASE)
_END_OF_FILE = r"\end of file"
_WORDY = re.compile(r"\b(?:assum|suppos|defin|denot|(?:let|set|take|fix|put|if|when|where|such that)\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Display:
    """``macros`` are those in force at it, for reading the givens."""

    kind: str
    tokens: list[Token]
    macros: dict[str, Macro]


class Piece(NamedTuple):
    """One thing that a reader meets.

    ``text`` is the words, a given, a label, or an environment's name. A heading has its depth in ``level``. It and the
    beginning of an environment have their ``title`` as pieces. A "missing" piece names a file that was not opened.
    """

    kind: Literal[
        "words", "formula", "display", "paragraph", "item", "keyword", "begin", "end", "heading", "label", "ref",
        "given", "clear", "missing",
    ]  # fmt: skip
    line: int
    text: str = ""
    formula: Display | None = None
    title: tuple["Piece", ...] = ()
    level: int = 0


@dataclass
class Document:
    pieces: list[Piece] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    captions: dict[str, str] = field(default_factory=dict)
    """What each of the author's theorem environments is called in print."""

    @property
    def displays(self) -> list[Display]:
        return [piece.formula for piece in self.pieces if piece.kind == "display" and piece.formula]


def read_document(source: Project | str) -> Document:
    """The document, with its files included and its macros expanded. A text with no display is one display."""
    project = Project(source) if isinstance(source, str) else source
    reader = _Reader(project)
    document = reader.read()
    if not document.displays and not reader.has_begun and len(document.files) == 1:
        kept = ("given", "clear", "missing", *(["words", "formula"] * _has_prose(project.text)))
        whole = _Reader(project)
        tokens = [token for token in whole.body("", 1) if token.text not in ("$", r"\(", r"\)")]
        document.pieces = [piece for piece in document.pieces if piece.kind in kept]
        document.pieces.append(Piece("display", 1, formula=Display("align", tokens, whole.stream.macros)))
    return document


def _has_prose(text: str) -> bool:
    """Whether a ``text`` with no display has words, and is not just one formula."""
    bare = re.sub(r"%.*|\\(?:text|math)[a-z]*\{[^{}]*\}|\\[a-zA-Z]+", " ", text)
    return bool(_WORDY.search(bare) or ("$" in bare and any(map(str.isalpha, "".join(bare.split("$")[::2])))))


class _Reader:
    def __init__(self, project: Project) -> None:
        self.open, self.document, self.stream = cache(project.read), Document(), Stream(())
        self.pieces: list[Piece] = []
        self.words: list[Token] = []
        self.footnotes: list[Token] = []
        """They wait for the paragraph's end, so that they break no sentence."""
        self.open_files: list[str] = []
        self.size = self.inclusions = self.depth = 0
        self.has_begun = False
        self._enter(project.main, project.text, 0)

    def read(self) -> Document:
        self._read_prose()
        self.document.pieces = self.pieces
        return self.document

    def _read_prose(self) -> None:
        stream, spaces, last = self.stream, self.stream.spaces, ""
        groups: list[dict[str, Macro] | None] = []  # None for a brace that may only hold an argument
        while (token := stream.expanded()).text:
            if stream.comments:
                self._add_givens()
            if stream.spaces > spaces and self.words:
                self.words.append(Token(" ", token.line))
            if token.text in ("{", r"\begin", r"\begingroup"):
                is_argument = token.text == "{" and (
                    last[:1] in ("\\", "]") or (last == "}" and stream.spaces == spaces)
                )
                groups.append(None if is_argument else stream.shared_macros())
            elif token.text in ("}", r"\end", r"\endgroup") and groups and (earlier := groups.pop()):
                stream.restore(earlier)
            spaces, last = stream.spaces, token.text
            if token.text == r"\begin":
                self._environment(token)
                del groups[len(groups) - (not self.pieces or self.pieces[-1].kind != "begin") :]  # it is over already
            elif token.text[0] in "\\$":
                self._command(token)
            elif token.text not in "{}":
                self.words.append(token)
        self._add_givens()
        self._end_words()

    def _end_words(self) -> None:
        words, self.words = self.words, []
        if text := "".join(token.text for token in words).replace("~", " "):
            self.pieces.append(Piece("words", words[0].line, text))

    def _add(self, piece: Piece) -> None:
        self._end_words()
        self.pieces.append(piece)

    def _add_givens(self) -> None:
        comments, self.stream.comments = self.stream.comments, []
        for text, line in comments:
            if (stated := _GIVEN.fullmatch(text)) and stated[1].strip():
                self._add(Piece("given", line, stated[1].strip()))
            elif _CLEAR.fullmatch(text):
                self._add(Piece("clear", line))

    def _name(self) -> str:
        """The next argument, as a name."""
        return joined(self.stream.expand_all(self._after_options()))

    def _after_options(self) -> list[Token]:
        self.stream.skip("*")
        while self.stream.optional() is not None:
            pass
        return self.stream.argument()

    def _title(self, tokens: list[Token] | None) -> tuple[Piece, ...]:
        self._end_words()
        if not tokens or self.depth:
            return ()
        outer = self.pieces, self.stream.pending
        self.pieces, self.stream.pending, self.depth = [], tokens[::-1], 1
        self._read_prose()
        title, (self.pieces, self.stream.pending), self.depth = self.pieces, outer, 0
        return tuple(title)

    def _command(self, token: Token) -> None:
        (text, line), stream = token, self.stream
        if text == r"\[" or (text == "$" and stream.pending and stream.pending[-1].text == "$" and stream.take()):
            self._display(text, line)
        elif text in ("$", r"\(", r"\ensuremath") or text in GREEK:
            self._add(Piece("formula", line, formula=Display("", self._inline(token), stream.shared_macros())))
        elif text == r"\end":
            self._environment(token)
        elif text in _BRANCHES:  # which one TeX takes is not known, so each keeps its hypotheses to itself
            stream.argument()
            for branch in [stream.argument(), stream.argument()][::-1]:
                stream.push([*tokenize(r"\begin{branch?}", line), *branch, *tokenize(r"\end{branch?}", line)])
        elif text == PARAGRAPH or (text in _HEADINGS and self.footnotes):
            stream.push([*self.footnotes, *[token] * bool(self.footnotes)])
            if not self.footnotes:
                self._add(Piece("paragraph", line))
            self.footnotes = []
        elif text in _HEADINGS:
            self._add(Piece("heading", line, title=self._title(self._after_options()), level=_HEADINGS.index(text)))
        elif text == r"\footnote":
            self.footnotes += [*tokenize(r"\begin{footnote}[]", line), *self._after_options()]
            self.footnotes += tokenize(r"\end{footnote}", line)
        elif text == r"\label":
            self._add(Piece("label", line, self._name()))
        elif text in REFERENCES or text in _RANGES:
            for label in [self._name(), "--", self._name()] if text in _RANGES else self._name().split(","):
                self._add(Piece("words" if label == "--" else "ref", line, label.strip()))
        elif text == r"\hyperref" and (label := joined(stream.optional())):
            self._add(Piece("ref", line, label))
        elif text in _BREAKS:
            self._add(Piece("item", line))
        elif keyword := _KEYWORD.fullmatch(text):
            self._add(Piece("keyword", line, keyword[1].lower(), title=self._title(self._condition(keyword[1]))))
        elif text in _THEOREMS:
            name = self._name()
            self.document.captions[name] = self._name()
        elif text in _NOT_PROSE:
            self._name()
        elif not self._file(token):
            self.words.append(Token("∎" if text in (r"\qed", r"\endproof") else " ", line))

    def _condition(self, keyword: str) -> list[Token] | None:
        """What an algorithm's loop or branch is for."""
        is_opening = keyword != keyword.lower() and keyword.lower()[:3] != "end" and keyword.lower() != "else"
        return self.stream.argument() if is_opening and self.stream.peek() == "{" else None

    def _inline(self, opener: Token) -> list[Token]:
        if opener.text not in ("$", r"\("):
            inside = [opener] if opener.text in GREEK else self.stream.expand_all(self.stream.argument())
            return [token for token in inside if token.text != " "]
        tokens: list[Token] = []
        depth = 0
        while (token := self.stream.expanded()).text:
            if token.text == r"\)" or (token.text == "$" and depth <= 0):
                break
            if token.text in (PARAGRAPH, _END_OF_FILE, r"\["):  # it was never closed
                self.stream.push([token])
                break
            depth += (token.text == "{") - (token.text == "}")
            tokens.append(token)
        return tokens

    def _environment(self, command: Token) -> None:
        stream, line = self.stream, command.line
        name = self._environment_name(command)
        is_end, plain_name = command.text == r"\end", name.rstrip("*")
        if name == "document":
            self._bound_document(is_end)
        elif is_end and name:
            self._add(Piece("end", line, plain_name))
        elif plain_name in _DISPLAYS:
            self._display(plain_name, line)
        elif _SKIPPED.fullmatch(plain_name):
            depth = 1
            while depth and (text := stream.take().text):
                if text in (r"\begin", r"\end") and joined(stream.argument()) == name:
                    depth += 1 if text == r"\begin" else -1
                elif text == _END_OF_FILE:
                    self._file(Token(text, line))
        elif name:
            title = self._title(stream.optional())
            if plain_name == "restatable":  # the command that restates it then stands for a heading
                self.document.captions[plain_name], again = self._name(), self._name()
                heading = tokenize(rf"\paragraph{{Proof of \ref{{restatable {again}}}}}", spaces=True)
                stream.record(rf"\{again}", Macro(tuple(token.text for token in heading)))
                title += (Piece("label", line, f"restatable {again}"),)
            self._add(Piece("begin", line, plain_name, title=title))

    def _environment_name(self, command: Token) -> str:
        """The name after \\begin or \\end; empty if it was the author's own name for others, now expanded."""
        name = joined(self.stream.argument())
        body = self.stream.macros.get(rf"\begin{{{name}}}", Macro(())).body
        inner = {"".join(body[k + 2 : k + 20]).partition("}")[0] for k, text in enumerate(body) if text == r"\begin"}
        known = _DISPLAYS | {"proof", "aligned", "split", *self.document.captions}
        opens = r"\[" in body or ("$", "$") in pairwise(body) or any(each.rstrip("*") in known for each in inner)
        if opens and name not in inner:
            self.stream.expand(Token(f"{command.text}{{{name}}}", command.line))
            return ""
        return name

    def _bound_document(self, is_end: bool) -> None:
        """What stands before the document or after it is not read. An included file may have its own."""
        if is_end:
            self._skip_rest_of_file()
        elif not self.has_begun:
            self._end_words()
            self.pieces = [piece for piece in self.pieces if piece.kind in ("given", "clear", "missing")]
            self.has_begun = True

    def _display(self, kind: str, line: int) -> None:
        self._end_words()
        tokens = self.body(kind, line)
        self._add_givens()
        self._add(Piece("display", line, formula=Display(kind, tokens, self.stream.shared_macros())))

    def body(self, kind: str, line: int) -> list[Token]:
        """The tokens up to the end of the display of this ``kind``; with none, to the end of the text."""
        stream = self.stream
        if kind in _WITH_COLUMNS:
            stream.argument()
        tokens: list[Token] = []
        while (token := stream.expanded()).text:
            if (kind, token.text) == (r"\[", r"\]") or (kind == token.text == "$" and stream.skip("$")):
                return tokens
            if token.text not in (r"\begin", r"\end"):
                tokens += [] if token.text == PARAGRAPH or self._file(token) else [token]
            elif name := self._environment_name(token).rstrip("*"):
                if token.text == r"\end" and name == kind:
                    return tokens
                tokens.append(Token(f"{token.text}{{{name}}}", token.line))
        if kind:
            raise InputError(f"The display that starts at {place(line)} never ends. Close it.")
        return tokens

    # Files

    def _file(self, token: Token) -> bool:
        """Carry out ``token``, if it opens or closes a file."""
        text, line = token
        if text == _END_OF_FILE:
            del self.open_files[-1:]
        elif text == r"\endinput":
            self._skip_rest_of_file()
        elif text in _STYLES:
            for name in self._name().split(","):
                self._read_style(name.strip() + _STYLES[text], line)
        elif text in _INCLUDES or text in _IMPORTS:
            name = posixpath.join(self._name(), self._name()) if text in _IMPORTS else self._file_name()
            beside = posixpath.join(posixpath.dirname(file_of(line)), name)
            names = (each + suffix for each in (name, beside)[:: -1 if "sub" in text else 1] for suffix in (".tex", ""))
            if found := next(filter(None, map(self.open, names)), None):
                self._enter(*found, line)
            elif not name.endswith(_PICTURES):
                self._add(Piece("missing", line, name))
        else:
            return False
        return True

    def _file_name(self) -> str:
        if self.stream.peek() == "{":
            return self._name().strip('"')
        tokens = []  # \input name
        while self.stream.pending and re.fullmatch(r"[\w./-]", self.stream.pending[-1].text):
            tokens.append(self.stream.pending.pop())
        return joined(tokens)

    def _skip_rest_of_file(self) -> None:
        while self.stream.pending and self.stream.pending[-1].text != _END_OF_FILE:
            self.stream.pending.pop()

    def _enter(self, name: str, text: str, line: int) -> None:
        if name in self.open_files:
            cycle = " → ".join([*self.open_files[self.open_files.index(name) :], name])
            raise InputError(f"The files include each other without end: {cycle}. Drop the one at {place(line)}.")
        self.open_files.append(name)
        self.size, self.inclusions = self.size + len(text), self.inclusions + 1
        require_at_most(len(self.open_files), MAX_NESTED_FILES, "The nesting of files", "Include fewer in each other.")
        require_at_most(self.inclusions, MAX_FILES, "The number of included files", "Split the document.")
        require_at_most(self.size, MAX_CHARACTERS, "The length of the document", "Split it.")
        self.document.files += [name] * (name not in self.document.files)
        self.stream.push([*tokenize(text, Line(1, name), spaces=True), Token(_END_OF_FILE, line)])

    def _read_style(self, name: str, line: int) -> None:
        """Take the definitions of a local style, but none inside a group, and stop at what is past reading."""
        found = self.open(name)
        if not found or found[0] in self.document.files:
            return
        stream, outer, open_files = self.stream, self.stream.pending, [*self.open_files]
        stream.pending = []
        self._enter(*found, line)
        while (token := stream.take()).text:
            if token.text in _THEOREMS or token.text in _STYLES or token.text in _INCLUDES:
                self._command(token)
                continue
            try:
                if token.text == "{":
                    stream.push([token])
                    stream.argument()
                stream.obey(token)
            except InputError:  # a style may change what a brace means
                break
        stream.pending, self.open_files = outer, open_files
