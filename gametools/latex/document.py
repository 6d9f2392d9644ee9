"""Read a whole text: each step, posed under the givens in force at it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from gametools.base.errors import InputError, require_at_most
from gametools.formulas.operators import commanded
from gametools.formulas.printing import latex
from gametools.formulas.tree import Node, apply, named
from gametools.latex.chains import Written, written_steps
from gametools.latex.definitions import DEFINED, Definition, Definitions, Role
from gametools.latex.displays import Display, Document, Piece
from gametools.latex.doubts import read_formula
from gametools.latex.givens import Stated, read_given
from gametools.latex.lexicon import lexicon_of
from gametools.latex.names import Lexicon, letter_of
from gametools.latex.outline import kind_of
from gametools.latex.posing import BESIDE, IMPLIED, interpret
from gametools.latex.problem import CLIENT_LETTERS, Given, OtherReading, StepProblem
from gametools.latex.scope import StepContext, settings_in
from gametools.latex.statements import letters_in
from gametools.latex.tokens import RELATION_SIGNS, Token, Unreadable, place, spelling

MAX_STEPS = 2_000
MAX_GIVENS = 300
_MAX_DEFINITIONS = 30
_EVERY_CLIENT = re.compile(r"[ijk,]+ ?(\\in ?\[\w\]|(=|\\in ?\\\{)1,(2,)?\\[lc]?dots ?,\w(\\\})?)")
_NOTED = re.compile(r"\\(tag|overset|stackrel|footnote|intertext) \{[^{}]*[=<>$]|brace")
_SOME_CLIENT = apply(">=", named("N"), 1)


@dataclass(frozen=True)
class Unposed:
    """A step, with all that is in force at it."""

    written: Written
    givens: tuple[Stated, ...]
    role: Role
    definitions: tuple[Definition, ...]
    """The earlier ones that bear on it."""
    origins: Mapping[str, tuple[int, str]]
    """The line and the text of each given and definition, by its source."""
    noted: frozenset[str] = frozenset()
    """The letters of the displays that have a note with mathematics in it."""
    setting: StepContext | None = None
    """What the prose puts in force, if there is any."""
    via: tuple[Token, ...] = ()
    """A side that stood between its own two, and that shows which premises it may need."""

    @property
    def line(self) -> int:
        return self.written.relation.line

    @property
    def source(self) -> str:
        return spelling([*self.written.left, self.written.relation, *self.written.right])

    def problems(self) -> list[StepProblem]:
        """The step's problem, then those of the givens that are not connected to it. Raises `Unreadable`."""
        if self.written.obstacle:
            raise Unreadable(self.written.obstacle)
        usable = [made.stated for made in self.definitions[-_MAX_DEFINITIONS:] if made.stated]
        try:
            problem, *others = self._posed(usable)
        except Unreadable:
            if not usable:
                raise
            usable = []
            problem, *others = self._posed([])
        unread = [OtherReading(reason) for reason in self._unread(problem, usable)]
        return [replace(problem, other_readings=(*problem.other_readings, *unread)), *others]

    def _posed(self, definitions: list[Stated]) -> list[StepProblem]:
        written, in_force = self.written, [*self.givens, *definitions]
        lexicon = lexicon_of(in_force, [written.left, written.right, *(f for g in in_force for f in g.formulas)])
        try:
            return self.under(self.parsed(lexicon), [each.parsed(lexicon) for each in definitions], lexicon)
        except RecursionError:
            raise Unreadable("it is nested too deeply") from None

    def require_readable_givens(self) -> None:
        lexicon = lexicon_of(self.givens, [formula for each in self.givens for formula in each.formulas])
        for each in self.givens:
            _parsed(each, lexicon)

    def parsed(self, lexicon: Lexicon) -> Node:
        sides = read_formula(self.written.left, lexicon), read_formula(self.written.right, lexicon)
        return Node(RELATION_SIGNS[self.written.relation.text], sides)

    def under(
        self, step: Node, premises: list[Given], lexicon: Lexicon, uses: Sequence[Node] = (), sums: Sequence[Node] = ()
    ) -> list[StepProblem]:
        """The problems of the parsed ``step`` under its givens and the ``premises``; see `interpret`.

        A sum with no limits takes those of the ``sums``, if there are none in its chain.
        """
        written = self.written
        givens = list(dict.fromkeys([*(_parsed(each, lexicon) for each in self.givens), *premises]))
        nearby = [node for side in written.sides for node in _sums_in(side, lexicon)]
        conditions = {each: None if each.is_aside else _remarked(each.text, lexicon) for each in written.conditions}
        is_among_prose = self.setting is not None and (self.setting.is_in_a_paper or not self.givens)
        return interpret(step, givens, [*nearby, *sums], conditions, is_among_prose=is_among_prose, uses=uses)

    def _unread(self, problem: StepProblem, used: list[Stated]) -> Iterator[str]:
        """Why a counterexample to ``problem``, which has the definitions ``used``, may be none to the step."""
        if self.role == "either":
            yield "it may define its left side. Write := for a definition, or swap the sides of a claim"
        if made := next((made for made in self.definitions if made.stated not in used), None):
            yield f"what line {made.line} says of {made.letter} is not read. State it in a `% given:` comment"
        letters = {letter_of(symbol.stem) for node in problem.nodes for symbol in node.symbols()}
        letters |= letters_in([*self.written.left, *self.written.right]) - {*CLIENT_LETTERS}
        if noted := sorted(letters & self.noted):
            yield f"a note in a display speaks of {noted[0]}, and is not read. State it in a `% given:` comment"

    def reading(self) -> str | None:
        """How a definition was read, if it could be."""
        sides = [self.written.left, self.written.right]
        with suppress(Unreadable, RecursionError):
            lexicon = lexicon_of(self.givens, sides)
            return f" {self.written.relation.text} ".join(latex(read_formula(side, lexicon)) for side in sides)
        return None

    def notes(self, problem: StepProblem) -> Iterator[str]:
        """What a reader of the verdict should know of how ``problem`` was posed."""
        assert problem.step
        stated = [given.terms[0] for given in problem.of_kind("relation") if given.source != IMPLIED]
        for given in problem.givens:
            if given.source == IMPLIED and given.terms[0] not in (_SOME_CLIENT, *stated):
                yield f"No sum or family is empty: {latex(given.terms[0])} is taken for granted"
        if any(n.op in ("expect", "variance") and not problem.is_random(n.args[0]) for n in problem.nodes):
            yield "An expectation has nothing random in it. A name is fixed unless a given says `X random`"
        random = {name.stem for given in self.givens if given.given.kind == "random" for name in given.given.subjects}
        letters = set(map(letter_of, random))
        means = (node.args[0] for node in problem.step.walk() if node.op in ("expect", "variance"))
        for node in dict.fromkeys(node for body in means for node in body.walk() if node.op == "name"):
            is_variant = letter_of(node.symbol.stem) in letters and "*" not in node.symbol.stem
            if is_variant and not problem.is_random(node):
                yield f"{latex(node)} is fixed, though a name like it is random. If it is random too, say so"
        names = dict.fromkeys(node for node in problem.step.walk() if node.op == "name")
        for node in (node for node in names if random.intersection(node.symbol.letters)):
            yield f"{node.symbol} is one name: its script is a label, and not a random index"
        if any(given.source == BESIDE for given in problem.givens):
            assumed = ", ".join(each.text for each in self.written.conditions if each.is_certain)
            yield f"`{assumed}` is assumed, as the display says"
        for source in (given.source for given in problem.givens if given.source.startswith(DEFINED)):
            yield f"It is checked under {source}"
        if any(each.is_aside and each.relates for each in self.written.conditions):
            yield "A remark states a relation, which is neither checked nor assumed"
        for given in (given for given in problem.of_kind("relation") if given.quantified):
            if {*map(named, dict(given.quantified).keys() - problem.ranges.keys())} & {*given.terms[0].args}:
                yield f"It is checked for {latex(given.terms[0])}, where a given holds"
        for first, second in problem.step.distinct:
            yield rf"It is checked for {first} \ne {second}"
        if problem.focal:
            yield rf"A given is for the clients other than {problem.focal}, so that is one client throughout"


def _remarked(text: str, lexicon: Lexicon) -> tuple[Given, ...] | None:
    """The givens that a condition's ``text`` states; None if it cannot be read."""
    if _EVERY_CLIENT.fullmatch(text):
        return ()
    with suppress(Unreadable):
        return tuple(each.parsed(lexicon) for each in read_given(text, BESIDE, {})) or None
    return None


def _sums_in(side: list[Token], lexicon: Lexicon) -> list[Node]:
    with suppress(Unreadable):
        if any(each.binds for token in side for each in commanded(token.text)):
            return [node for node in read_formula(side, lexicon).walk() if node.index]
    return []


@lru_cache(maxsize=4 * MAX_GIVENS)
def _parsed(stated: Stated, lexicon: Lexicon) -> Given:
    try:
        return stated.parsed(lexicon)
    except Unreadable as error:
        raise InputError(f"Cannot read {stated.given.source}: {error}.") from None


def _read(text: str, source: str, display: Display) -> list[Stated]:
    try:
        return read_given(text, source, display.macros)
    except Unreadable as error:
        raise InputError(f"Cannot read {source}: {error}.") from None


def steps_in(document: Document, givens: Sequence[str]) -> list[Unposed]:
    """The steps of ``document``. The ``givens`` hold throughout, and those in comments from their line on.

    Each `% clear givens` starts a new part, on which the definitions and the text of the others have no bearing.
    """
    parts: list[list[Piece]] = [[]]
    for piece in document.pieces:
        parts += [[]] if piece.kind == "clear" else []
        parts[-1].append(piece)
    found: list[Unposed] = []
    always: list[Stated] | None = None
    origins = {_argument(text): (0, text) for text in givens}
    for part in parts:
        settings = iter(settings_in(part, document)) if _has_prose(part, document) else None
        displays = [piece.formula.tokens for piece in part if piece.formula]
        noted = letters_in(token for tokens in displays if _NOTED.search(spelling(tokens)) for token in tokens)
        definitions = Definitions()
        waiting: list[Piece] = []
        stated: list[Stated] = []
        for piece in part:
            waiting += [piece] * (piece.kind == "given")
            if piece.kind != "display" or not (display := piece.formula):
                continue
            for written in written_steps(display):
                if always is None:
                    always = [each for text in givens for each in _read(text, _argument(text), display)]
                while waiting and not written.last_line < waiting[0].line <= display.tokens[-1].line:
                    given = waiting.pop(0)
                    origins[source := f"the given at {place(given.line)}"] = given.line, given.text
                    stated += _read(given.text, source, display)
                    count = len(always) + len(stated)
                    require_at_most(count, MAX_GIVENS, "The number of givens in force", "Use `% clear givens`.")
                step = Unposed(written, (*always, *stated), "claim", (), origins, noted)
                found.append(_among_prose(step, next(settings)) if settings else _after(step, definitions))
                origins[f"{DEFINED} {place(step.line)}"] = step.line, step.source
                require_at_most(len(found), MAX_STEPS, "The number of steps", "Split the file.")
    return found


def _argument(text: str) -> str:
    return f"the given `{text[:80]}`"


def _has_prose(part: list[Piece], document: Document) -> bool:
    return any(
        piece.kind in ("formula", "missing")
        or (piece.kind == "words" and any(map(str.isalpha, piece.text)))
        or (piece.kind == "begin" and kind_of(piece.text, document.captions))
        for piece in part
    )


def _among_prose(step: Unposed, setting: StepContext) -> Unposed:
    written = replace(step.written, obstacle=step.written.obstacle or setting.obstacle)
    return replace(step, written=written, role="definition" if setting.is_assumed else "claim", setting=setting)


def _after(step: Unposed, definitions: Definitions) -> Unposed:
    """``step`` with the ``definitions`` before it, to which it is added if it is one."""
    written = step.written
    formulas = (token for each in step.givens for formula in each.formulas for token in formula)
    earlier = tuple(definitions.bearing_on(letters_in([*written.left, *written.right, *formulas])))
    return replace(step, role=definitions.read(written, step.givens), definitions=earlier)
