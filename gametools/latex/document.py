"""Read a whole text: each step, posed under the givens in force at it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from gametools.base.errors import InputError, require_at_most
from gametools.latex.chains import Written, written_steps
from gametools.latex.displays import Display, Document
from gametools.latex.givens import read_given
from gametools.latex.interpretation import BESIDE, interpret
from gametools.latex.names import Lexicon, letter_of
from gametools.latex.parser import parse
from gametools.latex.posing import IMPLIED
from gametools.latex.printing import latex, symbol_text
from gametools.latex.problem import Problem
from gametools.latex.stated import Stated, lexicon_of
from gametools.latex.tokens import Token, Unreadable
from gametools.latex.tree import Given, Node, named, number

MAX_STEPS = 2_000
MAX_GIVENS = 300
_EVERY_CLIENT = re.compile(r"[ijk,]+ ?(\\in ?\[\w\]|(=|\\in ?\\\{)1,(2,)?\\[lc]?dots ?,\w(\\\})?)")
_SOME_CLIENT = Node(r"\ge", (named("N"), number(1)), ())


@dataclass(frozen=True)
class Unposed:
    """A step, with the givens in force."""

    written: Written
    givens: tuple[Stated, ...]

    @property
    def line(self) -> int:
        return self.written.relation.line

    def problems(self) -> list[Problem]:
        """The step's problem, then the givens that have no bearing on it. Raises `Unreadable`."""
        written = self.written
        if written.obstacle:
            raise Unreadable(written.obstacle)
        lexicon = lexicon_of(self.givens, [written.left, written.right, *(f for g in self.givens for f in g.formulas)])
        try:
            step = Node(written.relation.text, (parse(written.left, lexicon), parse(written.right, lexicon)), ())
            givens = list(dict.fromkeys(_parsed(each, lexicon) for each in self.givens))
            nearby = [node for side in written.sides for node in _sums_in(side, lexicon)]
            conditions = {each: _remarked(each.text, lexicon) for each in written.conditions if not each.is_aside}
            return interpret(step, givens, nearby, conditions)
        except RecursionError:
            raise Unreadable("it is nested too deeply") from None

    def notes(self, problem: Problem) -> Iterator[str]:
        """What a reader of the verdict should know of how ``problem`` was posed."""
        assert problem.step
        stated = [given.terms[0] for given in problem.of_kind("relation") if given.source != IMPLIED]
        for given in problem.givens:
            if given.source == IMPLIED and given.terms[0] not in (_SOME_CLIENT, *stated):
                yield f"No sum or family is empty: {latex(given.terms[0])} is taken for granted"
        if any(n.op in ("expect", "variance") and not problem.is_random(n.args[0]) for n in problem.nodes):
            yield "An expectation has nothing random in it. A name is fixed unless a given says `X random`"
        names = dict.fromkeys(node for node in problem.step.walk() if node.op == "name")
        random = {name.stem for given in self.givens if given.given.kind == "random" for name in given.given.subjects}
        letters = set(map(letter_of, random))
        means = (node.args[0] for node in problem.step.walk() if node.op in ("expect", "variance"))
        for node in dict.fromkeys(node for body in means for node in body.walk() if node.op == "name"):
            is_variant = letter_of(node.value.stem) in letters - {node.value.stem} and "*" not in node.value.stem
            if is_variant and not problem.is_random(node):
                yield f"{latex(node)} is fixed, though a name like it is random. If it is random too, say so"
        for node in (node for node in names if random.intersection(node.value.letters)):
            yield f"{symbol_text(node.value)} is one name: its script is a label, and not a random index"
        if any(given.source == BESIDE for given in problem.givens):
            assumed = ", ".join(each.text for each in self.written.conditions if each.is_certain)
            yield f"`{assumed}` is assumed, as the display says"
        if any(each.is_aside for each in self.written.conditions):
            yield "A remark states a relation, which is neither checked nor assumed"
        for given in (given for given in problem.of_kind("relation") if given.quantified):
            if {*map(named, dict(given.quantified).keys() - problem.ranges.keys())} & {*given.terms[0].args}:
                yield f"It is checked for {latex(given.terms[0])}, where a given holds"
        for first, second in problem.step.value:
            yield rf"It is checked for {first} \ne {second}"
        if problem.singled_out:
            yield rf"A given is for the clients other than {problem.singled_out}, so that is one client throughout"


def _remarked(text: str, lexicon: Lexicon) -> tuple[Given, ...] | None:
    """The givens that a condition's ``text`` states; None if it cannot be read."""
    if _EVERY_CLIENT.fullmatch(text):
        return ()
    with suppress(Unreadable):
        return tuple(each.parsed(lexicon) for each in read_given(text, BESIDE, {})) or None
    return None


def _sums_in(side: list[Token], lexicon: Lexicon) -> list[Node]:
    with suppress(Unreadable):
        if any(token.text == r"\sum" for token in side):
            return [node for node in parse(side, lexicon).walk() if node.op == "sum"]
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
    """The steps of ``document``. The ``givens`` hold throughout, and those in comments from their line on."""
    found: list[Unposed] = []
    waiting: list[Token] = sorted(document.givens, key=lambda comment: comment.line)[::-1]
    always: list[Stated] | None = None
    stated: list[Stated] = []
    for display in document.displays:
        for written in written_steps(display):
            if always is None:
                always = [each for text in givens for each in _read(text, f"the given `{text[:80]}`", display)]
            while waiting and waiting[-1].line <= written.last_line:
                text, line = waiting.pop()
                stated = stated + _read(text, f"the given at line {line}", display) if text else []
                count = len(always) + len(stated)
                require_at_most(count, MAX_GIVENS, f"The number of givens at line {line}", "Use `% clear givens`.")
            found.append(Unposed(written, (*always, *stated)))
            require_at_most(len(found), MAX_STEPS, "The number of steps", "Split the file.")
    return found
