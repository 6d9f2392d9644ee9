"""Which statements hold at each step of a document.

- A hypothesis ends with its sentence, case, environment or section. A later choice of a name replaces an earlier one.
- A proof has its statement's hypotheses, and never its conclusion.
- A claim *needs* all that was stipulated where it was made, and serves only where that still holds.
- Claims are ordered, each conclusion at the end of its proof, and serve only later steps. So no argument is circular.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from gametools.latex import outline
from gametools.latex.conventions import Convention, conventions_in, family_of
from gametools.latex.displays import Document, Piece
from gametools.latex.givens import Stated, relation
from gametools.latex.names import letter_of
from gametools.latex.prose import (
    Known,
    Place,
    Said,
    labels_in,
    notes_in,
    read_sentence,
    reasons_in,
    references_in,
    unread_words,
)
from gametools.latex.sentences import Mood, Sentence, sentences
from gametools.latex.statements import Statement, bounds_in, indices_in, letters_in, lone_name, name_at, names_in
from gametools.latex.tokens import RELATION_SIGNS, place, spelling, tokenize

MAX_IN_FORCE = 400
_MAX_CLAIMS = 25
_CHAPTER, _SECTION, _PARAGRAPH = 1, 2, 5
_NEXT_CASE = (
    r"case|otherwise|conversely|instead|other hand|(?:now|next|finally),? (?:suppose|assume|consider|let|if)"
    r"|(?:suppose|assume) (?:now|next)|(?:both|all|two) cases|in general|contradict\w+|induct\w+ step|altogether"
    r"|absurd|impossible|if not|else|remaining|back to|иначе"
)
_SINGLES_OUT = "some|particular|certain|single|one|winner|largest|smallest|highest|lowest|first|last|best"
_ANY_ROUND = r"§\d+§ ?-? ?th (?:step|iteration|round)|(?:step|iteration|round) §\d+§(?= ?[.,:]| of\b)"
_ABSURD = r"absurd|impossible|contradict\w+"
_OTHER_NORM = r"(?:any|arbitrary|general|some|be a|denotes? a) norm"
_REASON = re.compile(r"(?:uses?|using|since|because)~?\$")
_BRIEF = r"base case|for example|for instance|e\.g|as an example"
_PART = re.compile(r"(?:(?:part|proof of|for) )?(?:\(?(?:[a-e]|i{1,3}|iv|v|\d)\)|\( ?§0§ ?\))", re.IGNORECASE)
_PART_LEVEL = _PARAGRAPH + 2
_ONWARD = r"throughout|from now on|henceforth|in what follows|(?:this|the) (?:paper|thesis|work|sequel)|we assume"


class StepContext(NamedTuple):
    """All that bears on one step."""

    is_assumed: bool
    excuse: str
    """Why it is not called wrong if it fails, or ""."""
    in_force: tuple[Statement, ...]
    cited: frozenset[int]
    doubts: tuple[Statement, ...]
    """What may bear on it, though it is not in force."""
    indices: frozenset[str]
    is_in_a_paper: bool = False
    """Whether the document has theorems with proofs, and is not just a derivation with some words."""
    obstacle: str = ""
    """Why it cannot be checked, if the text gives its notation another meaning."""
    remark: str = ""
    """Words near it that name no symbol, and were not understood, as in "by orthogonality"."""
    conventions: tuple[Convention, ...] = ()
    borrowed: tuple[Statement, ...] = ()
    """Definitions of its names that are out of scope. They prove nothing, but they show what the author may mean."""
    gloss: str = ""
    """Unread words right after it, which may give its notation another meaning."""


@dataclass(eq=False)
class _Frame:
    """An environment, an item, or a proof under a heading. ``outer`` is what was in force before it."""

    kind: outline.Kind
    outer: list[Statement]
    name: str = ""
    level: int | None = None
    opening: Mood = "plain"
    is_hedged: bool = False
    made: list[Statement] = field(default_factory=list)
    suppositions: list[Statement] = field(default_factory=list)
    conclusions: list[Statement] = field(default_factory=list)
    premises: list[Statement] | None = None
    """Of a statement: what is in force at all its conclusions."""
    steps: list["_Step"] = field(default_factory=list)
    proves: "_Frame | None" = None
    has_proof: bool = False
    cites_assumptions: bool = False
    sentences: int = 0
    is_inductive: bool = False
    cites: list["_Frame"] = field(default_factory=list)
    """Of a statement: those that its proof cites."""


@dataclass
class _Step:
    said: Said
    position: int
    in_force: list[Statement]
    cited: set[Statement]
    frames: list[_Frame]
    obstacle: str
    remark: str
    conventions: tuple[Convention, ...]


def settings_in(pieces: list[Piece], document: Document) -> list[StepContext]:
    """The setting of each step among the ``pieces``, in order."""
    reader = _Scopes(document, indices_in(piece.formula.tokens for piece in pieces if piece.formula))
    for item in sentences(pieces):
        reader.sentence(item) if isinstance(item, Sentence) else reader.piece(item)
    while reader.frames[1:]:
        reader.close()
    return [reader.setting(step) for step in reader.steps]


class _Scopes:
    def __init__(self, document: Document, indices: frozenset[str]) -> None:
        self.captions, self.indices, self.clock = document.captions, indices, count()
        self.frames = [_Frame("text", [])]
        self.in_force: list[Statement] = []
        self.steps: list[_Step] = []
        self.labels: dict[str, _Frame | list[Statement]] = {}
        self.needs: dict[Statement, list[Statement]] = {}
        self.limited: dict[Statement, tuple[Statement, list[Statement]]] = {}
        self.settled: dict[Statement, int] = {}
        """The position from which each claim may serve."""
        self.concluded_by: dict[Statement, _Frame] = {}
        self.reach: dict[Statement, int] = {}
        """The level of the heading that ends each stipulation of the running text."""
        self.public: dict[Statement, None] = {}
        """What was said outside every theorem, proof and example."""
        self.standing: set[Statement] = set()
        """What the assumption environments say."""
        self.seen: set[str] = set()
        self.has_proofs = False
        self.other_norm = 0
        """The line that lets ‖·‖ be any norm, until a later one makes it Euclidean."""
        self.conventions: dict[str, Convention] = {}
        self.notation: list[Statement] = []
        """Every definition of a plain name, whatever its scope."""
        self.brief: list[Statement] = []
        """What is supposed for an example or a base case."""
        self.arbitrary: set[Statement] = set()
        """What only names a round, as "consider the k-th step" does. It singles none out."""
        self.argued_for: dict[Statement, _Frame] = {}
        """The statement in whose proof each claim stands."""
        self.remark = ""
        self.it, self.level, self.section_start, self.is_setting = "", _SECTION, 0, True
        self.unproved: _Frame | None = None
        """The statement that a proof with no title would be of."""
        self.lead: tuple[Mood, bool] = "plain", False
        """The mood in which the last sentence ended, and whether it was hedged: a list goes on from there."""

    @property
    def frame(self) -> _Frame:
        return self.frames[-1]

    @property
    def block(self) -> _Frame:
        """The innermost frame that is no part of a list."""
        return next(frame for frame in reversed(self.frames) if frame.kind not in ("list", "item"))

    # Structure

    def piece(self, piece: Piece) -> None:
        if piece.kind in ("paragraph", "heading") and self.block.kind == "text":
            self.remark = ""
        if piece.kind == "item":
            self._end_part()
        if piece.kind == "begin" and (kind := outline.kind_of(piece.text, self.captions)):
            self._begin(kind, piece)
        elif piece.kind == "end" and any(frame.name == piece.text for frame in self.frames):
            while (closed := self.close()).name != piece.text:
                pass
            if closed.proves and self.frame.proves is closed.proves and self.frame.level is not None:
                self.close()
        elif piece.kind == "heading":
            self._heading(piece)
        elif piece.kind == "item" and self.frame.kind in ("list", "item") and self.frame.name != "branch":
            if self.frame.kind == "item":
                self.close()
            self._open("item", opening=self.frame.opening, is_hedged=self.frame.is_hedged)
        elif piece.kind == "keyword":
            self._keyword(piece)
        elif piece.kind == "label" and self.block.kind in (
            "statement",
            "assumption",
            "definition",
            "algorithm",
            "aside",
        ):
            self.labels[_key(piece.text)] = self.frame if self.block.kind == "assumption" else self.block
            outer = (frame for frame in self.frames if frame.kind == "algorithm")
            self.labels[_key(piece.text)] = next(outer, self.labels[_key(piece.text)])
        elif piece.kind == "paragraph" and self.frame.suppositions and self._has_step_since(self.frame.suppositions[0]):
            self._blur(self.frame.suppositions)
        elif piece.kind == "missing":
            self._put(Statement(next(self.clock), piece.line, f"the file {piece.text}, which is missing", "unread"))

    def _open(self, kind: outline.Kind, **details: object) -> _Frame:
        self.frames.append(replace(_Frame(kind, self.in_force), **details))  # type: ignore[arg-type]
        return self.frame

    def _begin(self, kind: outline.Kind, piece: Piece) -> None:
        if kind == "proof":
            is_named = outline.references_of(piece.title) or re.search(r"\d| of ", outline.words_of(piece.title))
            statement = None if is_named else self.unproved or self.frame.proves
            self._begin_proof(self._named(outline.references_of(piece.title)) or statement, name=piece.text)
            return
        if kind == "statement":
            self.remark = ""
            self._end_part()
        if kind == "statement" and self.frame.level == _PARAGRAPH + 1:
            self.close()
        opening: Mood = "suppose" if kind == "assumption" else "define" if kind == "algorithm" else "plain"
        opening, is_hedged = self.lead if kind == "list" else (opening, False)
        opening = self.frame.opening if opening == "plain" and kind == "list" else opening
        self._open(kind, name=piece.text, opening=opening, is_hedged=is_hedged)
        for label in (each for each in piece.title if each.kind == "label"):
            self.piece(label)

    def _named(self, references: Iterable[str]) -> _Frame | None:
        found = [self.labels.get(label) for label in dict.fromkeys(map(_key, references))]
        statements = [each for each in found if isinstance(each, _Frame) and each.kind in ("statement", "aside")]
        return statements[0] if len(statements) == 1 and statements[0] not in self.frames else None

    def _begin_proof(self, statement: _Frame | None, **details: object) -> None:
        is_inside = statement is not None and self.frame.proves is statement
        self._open("proof", proves=statement, **details)
        self.unproved = None
        if statement and not is_inside:
            self.has_proofs = True
            statement.has_proof, own = True, statement.premises or []
            letters = {letter for each in own for letter in each.letters}
            around, self.in_force = self.in_force, []
            for each in around:  # of what came between the two, only notation and claims reach the proof
                is_new = each.role == "definition" and not each.subject_letters & letters
                is_near = each.number > self.section_start and each.role in ("unread", "mention")
                if each.number > statement.sentences and (each.role == "claim" or is_new or is_near):
                    self.in_force.append(each)
            self.in_force = list(dict.fromkeys([*own, *self.in_force]))

    def _heading(self, piece: Piece) -> None:
        while self.frame.level is not None and piece.level <= self.frame.level:
            self.close()
        self._end_case()
        if len(self.frames) == 1:
            self.in_force = [each for each in self.in_force if self.reach.get(each, -1) < piece.level]
            self.level = max(piece.level, _SECTION)
            if piece.level <= _SECTION:
                self.is_setting = outline.is_setting(piece.title, not self.public)
                self.section_start = next(self.clock)
        if outline.is_proof(piece.title):
            is_bare = len(outline.words_of(piece.title).split()) == 1
            statement = self._named(outline.references_of(piece.title)) or (self.unproved if is_bare else None)
            self._begin_proof(statement, level=piece.level)
        elif re.match(r"\s*case", outline.words_of(piece.title), re.IGNORECASE):
            self._title(piece, "case")
        self.unproved = None

    def _end_part(self) -> None:
        if self.frame.level == _PART_LEVEL:
            self.close()

    def _title(self, piece: Piece, word: str) -> None:
        for item in sentences([Piece("words", piece.line, word + " "), *piece.title]):
            if isinstance(item, Sentence):
                self.sentence(item)

    def _keyword(self, piece: Piece) -> None:
        """What an algorithm does in a branch is not always done."""
        if piece.text in ("else", "elseif", "elsif", "endif") and self.frame.name == "branch":
            self.close()
        if piece.text in ("if", "else", "elseif", "elsif"):
            self._open("item", name="branch", opening="define", is_hedged=True)

    def close(self) -> _Frame:
        """End the innermost frame, and keep in force what outlasts it."""
        frame, inside = self.frames.pop(), self.in_force
        own = set(frame.made)
        self.in_force, made = frame.outer, [each for each in inside if each in own]
        is_shared = self.block.kind in ("assumption", "algorithm") or (
            self.block.kind == "statement" and not any(each.role == "claim" for each in frame.made)
        )
        if frame.kind in ("assumption", "algorithm", "list") or (frame.kind == "item" and is_shared):
            kept = made
        elif frame.kind == "definition" or (frame.kind == "item" and self.block.kind == "text"):
            kept = [each for each in made if each.role in ("definition", "claim", "mention") or each.is_declaration]
        else:  # an inline claim of a proof may be a choice that was not recognised
            kept = [each for each in made if each.role == "claim" and (each.steps or frame.kind != "proof")]
        if frame.kind in ("statement", "aside"):
            frame.premises = inside if frame.premises is None else frame.premises
            frame.premises = [each for each in frame.premises if each not in frame.conclusions]
            frame.sentences, self.unproved, kept = next(self.clock), frame, frame.conclusions
        if frame.proves:
            self._conclude(frame, frame.proves, inside)
        for each in kept:
            self._put(each)
            self.frame.made.append(each)
        return frame

    def _conclude(self, proof: _Frame, statement: _Frame, inside: list[Statement]) -> None:
        """The conclusions come after the ``proof``, whose claims and notation they may use."""
        position = next(self.clock)
        self.settled |= dict.fromkeys(statement.conclusions, position)
        for step in statement.steps:
            letters = step.said.letters.union(*(each.letters for each in step.in_force if each.stated))
            notation = [d for d in inside if d.role == "definition" and not d.subject_letters & letters]
            claims = [each for each in inside if each.role == "claim"]
            step.position, step.in_force = position, list(dict.fromkeys([*step.in_force, *notation, *claims]))

    # Statements

    def sentence(self, sentence: Sentence) -> None:
        if re.match(rf"(?:{outline.PROOF})(?: of \w+ ¶)? ?[.:]", sentence.text, re.I) and self.block.kind == "text":
            self._begin_proof(self._named(sentence.references[:1]) or self.unproved, level=_PARAGRAPH + 1)
        if sentence.says(_NEXT_CASE) and not sentence.says(f"in (?:this|that|which) case|§.*(?:{_ABSURD})"):
            self._end_case()
        if _PART.match(sentence.text) and ("§" not in sentence.text[:4] or "arrow" in sentence.shown()[:20]):
            self._end_part()
            self._open("item", level=_PART_LEVEL, opening=self.frame.opening, is_hedged=self.frame.is_hedged)
        if sentence.says("euclidean norm") or sentence.says(_OTHER_NORM):
            self.other_norm = sentence.line if sentence.says(_OTHER_NORM) else 0
        self.block.is_inductive |= sentence.says(r"induct\w+|индукци\w+")
        self.remark = sentence.shown() if unread_words(sentence) else self.remark
        cited = self._cite(sentence)
        found = read_sentence(sentence, self._known())
        moods = sentence.moods(self.frame.opening)
        is_open = not sentence.text.endswith(".")
        supposes = sentence.says("suppose|assume") and not sentence.says("then")
        self.lead = "suppose" if is_open and supposes else "plain", is_open and sentence.is_hedged
        self._introduce(sentence, found)
        self.conventions |= {each.name: each for each in conventions_in(sentence)}
        self._say(sentence, found, cited, moods)
        if sentence.says(f"§.*(?:{_ABSURD})") and not sentence.says("suppose|assume"):
            self._end_case()
        if self.brief and any(said.written and said.role == "claim" for said in found):
            self.frame.suppositions += self.brief
            self._blur(self.frame.suppositions)
            self.brief = []
        self.seen |= {stem for said in found for stem in said.subjects}
        self.frame.sentences += 1
        if "∎" in sentence.text:
            self._end_part()
        if "∎" in sentence.text and self.frame.level == _PARAGRAPH + 1:
            self.close()

    def _known(self) -> Known:
        kind = self.block.kind
        place: Place = "text" if kind in ("aside", "list", "item") else kind  # type: ignore[assignment]
        defined = {stem for each in self.in_force if each.role == "definition" for stem in each.subjects}
        is_setting = self.is_setting and kind == "text"
        return Known(
            place, self.frame.opening, defined, self.seen, is_setting, self.it, self.frame.is_hedged, self.indices
        )

    def _cite(self, sentence: Sentence) -> set[Statement]:
        """Put in force the assumptions, algorithms and definitions that ``sentence`` cites."""
        labels = [*sentence.references]
        labels += [label for each in sentence.formulas if each.formula for label in references_in(each.formula)]
        targets = [target for label in labels if (target := self.labels.get(_key(label)))]
        for statement in (frame.proves for frame in self.frames if frame.proves):
            statement.cites += [each for each in targets if isinstance(each, _Frame) and each is not statement]
        cited = [each for target in targets for each in (target.made if isinstance(target, _Frame) else target)]
        if (assumptions := [each for each in cited if each in self.standing]) and re.search(
            "¶ ?[-–]+ ?¶", sentence.text
        ):
            numbers = range(min(each.number for each in assumptions), max(each.number for each in assumptions))
            cited += [each for each in self.public if each in self.standing and each.number in numbers]
        is_unknown = sentence.says("assumptions?") and not assumptions
        if self.block.kind == "statement" and (assumptions or is_unknown) and not self.block.cites_assumptions:
            self.block.cites_assumptions = True
            self.in_force = [each for each in self.in_force if each not in self.standing or each.is_declaration]
        if sentence.is_hedged:
            self.in_force = [each for each in self.in_force if each not in assumptions]
            return set()
        for each in cited:
            if each in self.public and each.role != "claim" and each not in self.in_force:
                self._put(each)
        return set() if sentence.says(rf"prov\w+|{outline.PROOF}|show|establish") else set(cited)

    def _introduce(self, sentence: Sentence, found: list[Said]) -> None:
        """End what was said of the names that ``sentence`` introduces afresh."""
        is_any = sentence.says("any|arbitrary|all|every")
        is_opening = self.block.kind == "proof" and not self.frame.sentences and not is_any
        for said in found:
            is_new = said.mood == "let" or (said.mood in ("suppose", "case") and self._is_a_new_case(said))
            if (
                not is_new
                or is_opening
                or said.role == "definition"
                or (r"\dots" in said.text and not said.stated and not sentence.says("be"))
                or re.match(r"be the\b", sentence.after(said.place))
                or (
                    not said.stated and re.search(r"\b(?:be|of|to|at|from|on)(?: \w+ly)?$", sentence.before(said.place))
                )
            ):
                continue
            for stem in said.subjects if said.mood == "let" and said.role == "hypothesis" and is_any else ():
                self.conventions.pop(family_of(stem), None)
            is_own = self.block.kind in ("statement", "assumption") and not is_any
            self.in_force = [
                each
                for each in self.in_force
                if not _is_about(each, said.subjects, self.indices)
                or (is_own and (each in self.block.made or each in self.standing))
                or (said.mood != "let" and each not in self.frame.suppositions)
            ]

    def _is_a_new_case(self, said: Said) -> bool:
        return any(each.subjects & said.subjects and self._has_step_since(each) for each in self.frame.suppositions)

    def _has_step_since(self, statement: Statement) -> bool:
        return any(step.position > statement.number and step.said.role == "claim" for step in self.steps[-1:])

    def _end_case(self) -> None:
        self.in_force = [each for each in self.in_force if each not in self.frame.suppositions]
        self.frame.suppositions = []

    def _blur(self, suppositions: list[Statement]) -> None:
        """It is not clear whether the case goes on. So nothing rests on it, and what comes next still needs it."""
        vague = [replace(each, stated=None, role="unread", subjects=frozenset()) for each in suppositions]
        self._end_case()
        self.in_force, self.frame.suppositions = [*self.in_force, *vague], vague

    def _say(self, sentence: Sentence, found: list[Said], cited: set[Statement], moods: list[Mood]) -> None:
        last_claim = max((said.place for said in found if said.written and said.role == "claim"), default=-1)
        conditions = [said for said in found if said.mood in ("if", "for")]
        pinned = self._pinned(sentence, found)
        early = [  # "where" binds backwards
            said
            for said in found
            if said.role != "claim" and said not in conditions and (said.mood == "where" or not said.letters
            or said.role in ("unread", "mention")) and (said.place > last_claim or not said.stated)
            and not said.written
        ]  # fmt: skip
        early += [s for s in found if s.written and s.role != "claim" and s.mood == "where" and s.place > last_claim]
        for said in early:
            self._stipulate(said, sentence, pinned)
        chain: list[tuple[Said, Statement]] = []
        for said in found if sentence.says("since|because|as|due to") else ():  # so does a reason
            if said.role == "claim" and said.mood == "assert" and not said.written and said.place > last_claim >= 0:
                self._claim(said, sentence, [], pinned)
        for said in found:
            if said.written:
                local = [each for each in conditions if each.place < said.place or each.place > last_claim]
                for note in (each for each in said.notes if _REASON.search(spelling(each))):
                    for reason in reasons_in(note):  # a reason lasts, where a condition holds for its own step
                        self._claim(replace(reason, display=said.display), sentence, [], pinned)
                self._step(said, local, cited)
            if said.role == "claim" and said.mood != "goal":
                chain = [] if not said.written or said.written.opens_chain else chain
                self._claim(said, sentence, chain, pinned)
            elif said not in early and said not in conditions and said.mood != "goal":
                self._stipulate(said, sentence, pinned)
        if self.block.kind in ("statement", "aside") and not last_claim >= 0 and conditions:
            self._conclusion_has([*self.in_force, *(self._statement(each, pinned) for each in conditions)])
        if self.block.kind == "proof":
            for said in conditions:  # the next sentences may still be about this case
                vague = replace(self._statement(said, pinned), stated=None, role="unread", subjects=frozenset())
                if said.mood == "if":
                    self._add(vague)
                    self.frame.suppositions.append(vague)

    def _pinned(self, sentence: Sentence, found: list[Said]) -> frozenset[str]:
        """The indices that stand for one particular value: those that are chosen, or that a proof supposes about."""
        chosen = {stem for said in found if said.mood in ("let", "define") for stem in said.subjects}
        if sentence.is_existential or sentence.says("some"):
            chosen |= {stem for said in found if said.mood != "for" for stem in said.subjects}
        if sentence.says(_SINGLES_OUT):
            chosen |= {stem for said in found if not said.stated for stem in said.subjects}
        earlier = (each for each in self.in_force if each.role == "unread" and each not in self.arbitrary)
        return self.indices & chosen.union(*(each.subjects for each in earlier))

    def _statement(self, said: Said, pinned: frozenset[str]) -> Statement:
        limits = tuple(each.stated for each in said.limits if each.stated)
        stated = said.stated if len(limits) == len(said.limits) else None
        role = said.role if stated or said.role == "mention" else "unread" if said.role != "claim" else "mention"
        if role == "definition" and stated and _is_recursion(stated) and self.block.kind != "proof":
            pinned = frozenset()
        own = said.letters & self.indices - pinned
        is_local = self.block.kind == "proof" and role == "hypothesis"
        is_rule = role == "definition" or (role == "hypothesis" and self.block.kind in ("assumption", "algorithm"))
        if role == "definition" and self.block.kind == "proof" and stated and stated.formulas:
            own &= letters_in(stated.formulas[1])  # a_i = 1 may be for one i
        every = said.every - pinned | (own if is_rule else frozenset())
        if role == "definition" and stated and stated.relation == "=" and not lone_name(stated.formulas[0]):
            left = stated.formulas[0]
            every |= {name.stem for name in names_in(left[name_at(left)[1] :])}  # a function's parameters
        generic = frozenset() if is_local else own
        line, subjects = said.line, said.subjects
        return Statement(
            next(self.clock),
            line,
            said.text,
            role,
            stated,
            said.letters,
            every,
            generic,
            limits,
            (),
            said.caveat,
            subjects,
        )

    def _stipulate(self, said: Said, sentence: Sentence, pinned: frozenset[str]) -> None:
        statement = self._statement(said, pinned)
        if statement.stated and statement.stated.given.kind in ("function", "convex", "smooth"):
            self.it = str(statement.stated.given.subjects[0])
        if said.role == "definition" and not statement.stated:
            statement = replace(statement, role="definition")
        self._add(statement, said)
        if (
            not said.stated
            and re.search(_ANY_ROUND, sentence.text)
            and not sentence.says(f"{_SINGLES_OUT}|be|suppose|assume")
        ):
            self.arbitrary.add(statement)
        self.brief += [statement] * sentence.says(_BRIEF)
        if statement.defined and not statement.every and (":=" in said.text or sentence.says("denotes?|is the")):
            self.notation.append(statement)
        is_onward = sentence.says(_ONWARD)
        if said.mood in ("suppose", "case") and self.block.kind in ("text", "proof", "aside"):
            self.frame.suppositions += [statement] * (not is_onward or statement.role == "unread")
        if re.search(r"\bthis (sub)?section", " ".join([sentence.text]), re.IGNORECASE):
            self.reach[statement] = self.level if sentence.says("subsection") else _SECTION
        elif self.block.kind in ("assumption", "definition", "algorithm") and not is_onward:
            self.reach[statement] = _CHAPTER
        elif self.block.kind == "text" and not is_onward:
            is_notation = said.written or ":=" in said.text or said.mood in ("let", "define")
            is_again = any(each.subjects == said.subjects for each in self.public if each is not statement)
            is_value = statement.letters <= statement.subject_letters or (
                is_again and not (said.stated and _is_recursion(said.stated))
            )
            lasts = self.is_setting or (said.role == "definition" and is_notation and not is_value)
            self.reach[statement] = _CHAPTER if lasts and statement.role != "unread" else _SECTION

    def _add(self, statement: Statement, said: Said | None = None) -> None:
        self._put(statement)
        self.frame.made.append(statement)
        if all(
            frame.kind in ("text", "assumption", "definition", "algorithm", "list", "item") for frame in self.frames
        ):
            self.public[statement] = None
            self.standing |= {statement} if self.block.kind == "assumption" else set()
        for label in labels_in(said.display) if said and said.display else ():
            if isinstance(labelled := self.labels.setdefault(_key(label), []), list):
                labelled.append(statement)

    def _put(self, statement: Statement) -> None:
        """Put ``statement`` in force, in place of those that it replaces."""
        gone = [each for each in self.in_force if each.subjects & statement.subjects and _replaces(statement, each)]
        kept = [each for each in self.in_force if each is not statement and each not in gone]
        if any(each.role == "definition" for each in gone):
            changed = statement.subject_letters
            kept = [
                e for e in kept if not (e.defined and not e.defined.slots and e.letters & changed and e.role != "claim")
            ]
        if len(kept) > MAX_IN_FORCE:
            forgotten = set([each for each in kept if each.role in ("mention", "claim")][: MAX_IN_FORCE // 8])
            kept = [each for each in kept if each not in forgotten]
        self.in_force = [*kept, statement]

    def _step(self, said: Said, conditions: list[Said], cited: set[Statement]) -> None:
        fresh = {stem for each in conditions for stem in each.every} | said.every
        in_force = [each for each in self.in_force if not (fresh and _is_about(each, fresh, self.indices))]
        in_force += [self._statement(each, frozenset()) for each in conditions if each is not said]
        claims = [each for each in cited if each.role == "claim"]
        for reason in (each for note in said.notes for each in reasons_in(note)):
            claims.append(claim := self._statement(reason, frozenset()))
            self.needs[claim], self.settled[claim], cited = [], claim.number, cited | {claim}
        usual = tuple(each for each in self.conventions.values() if each.name not in fresh - self.indices)
        around, obstacle = list(dict.fromkeys([*in_force, *claims])), _obstacle(said, in_force, self.other_norm)
        step = _Step(said, next(self.clock), around, cited, [*self.frames], obstacle, self.remark, usual)
        self.steps.append(step)
        if said.role == "claim" and self.block.kind in ("statement", "aside"):
            self.block.steps.append(step)
            self._conclusion_has(in_force)

    def _conclusion_has(self, in_force: list[Statement]) -> None:
        earlier = self.block.premises
        texts = {(each.text, each.role) for each in in_force}
        self.block.premises = in_force if earlier is None else [e for e in earlier if (e.text, e.role) in texts]

    def _claim(
        self, said: Said, sentence: Sentence, chain: list[tuple[Said, Statement]], pinned: frozenset[str]
    ) -> None:
        is_asserted = said.written or said.mood == "assert" or self.block.kind == "proof"
        statement = self._statement(said if is_asserted else replace(said, stated=None), pinned)
        statement.steps = (len(self.steps) - 1,) if said.written else ()
        chain.append((said, statement))
        if said.may_define and said.mood != "assert" and self.block.kind != "statement":
            # If it does define its name, the old meaning is gone.
            ended = replace(statement, role="definition", stated=said.stated)
            self.in_force = [e for e in self.in_force if self.block.kind == "proof" or not _replaces(ended, e)]
        if not said.written and self.block.kind == "statement" and not sentence.says("if|when|for"):
            self._conclusion_has(self.in_force)
        needs = [each for each in self.in_force if each.role not in ("claim", "mention") and not each.is_declaration]
        particular = {k for each in needs for k in each.letters - each.generic - each.every if self._pins(each, k)}
        for claim in (statement, *_end_to_end(chain, next(self.clock))):
            claim.generic -= particular
            claim.every -= particular
            claim.is_general = not any(frame.is_inductive for frame in self.frames[1:])
            self.needs[claim], self.settled[claim] = needs, claim.number
            self._add(claim, said)
            if self.block.proves:
                self.argued_for[claim] = self.block.proves
            if not said.written and self.block.kind == "text":
                self.reach[claim] = _SECTION
            if self.block.kind == "statement":
                self.block.conclusions.append(claim)
                self.concluded_by[claim] = self.block

    def _pins(self, statement: Statement, letter: str) -> bool:
        return letter in self.indices and statement not in self.arbitrary and not bounds_in(statement.stated, [letter])

    # The result

    def setting(self, step: _Step) -> StepContext:
        said = step.said
        stipulated = [each for each in step.in_force if each.role != "claim"]
        goals = {each.text for frame in step.frames if frame.proves for each in frame.proves.conclusions}
        claims = [each for each in step.in_force if each.role == "claim" and (each.text not in goals or each.steps[1:])]
        claims = [each for each in claims if each.letters & said.letters and self._may_serve(each, step)]
        near = [each for k, each in enumerate(claims) if len(claims) - k <= _MAX_CLAIMS or each in step.cited]
        present: set[Statement | str] = {*stipulated, *(each.text for each in stipulated if each.stated)}
        definitions = [each for each in stipulated if each.role == "definition"]
        usable = [claim for each in near if (claim := self._where_it_holds(each, present, definitions))]
        around = self.public | {each: None for frame in step.frames[1:] for each in frame.made}
        used = {each.number for each in usable}
        doubts = [each for each in around if each.role != "claim" and each not in present]
        doubts += [each for each in claims if each.number not in used]
        doubts = [each for each in doubts if each.letters & said.letters - self.indices][-_MAX_CLAIMS:] or doubts
        excuse = "it may be stipulated, or be meant in a weaker sense" if said.may_define else ""
        for note in map(spelling, notes_in(said.display)) if said.display else ():
            doubts.append(Statement(-1, said.line, note, "unread", letters=letters_in(tokenize(note))))
        for note in (spelling(each) for each in said.notes if not reasons_in(each)):
            excuse = f"its note `{note}` is not read" if re.search("[=<>]", note) else excuse
        cited = frozenset(each.number for each in step.cited)
        in_force, borrowed = (*stipulated, *usable), self._borrowed(step, definitions)
        is_assumed = said.role != "claim"
        return StepContext(
            is_assumed,
            excuse,
            in_force,
            cited,
            tuple(doubts),
            self.indices,
            self.has_proofs,
            step.obstacle,
            step.remark,
            step.conventions,
            borrowed,
            said.gloss,
        )

    def _borrowed(self, step: _Step, definitions: list[Statement]) -> tuple[Statement, ...]:
        """For each name with no definition in force, its latest elsewhere that has only the step's own letters."""
        defined = {stem for each in definitions if each.stated for stem in each.subjects}
        own = (each for each in self.notation if each.number < step.position and each.letters <= step.said.letters)
        latest = {each.subjects: each for each in own if each.letters > each.subject_letters}
        return tuple(each for each in latest.values() if not each.subjects & defined)

    def _may_serve(self, claim: Statement, step: _Step) -> bool:
        statement = self.concluded_by.get(claim)
        rests_on = [statement] if statement else [*self.argued_for[claim].cites] if claim in self.argued_for else []
        for each in rests_on:  # it grows
            rests_on += [other for other in dict.fromkeys(each.cites) if other not in rests_on]
        if any(frame.proves in rests_on for frame in step.frames):
            return False
        if statement and not statement.has_proof:  # this step may be part of a proof that was not recognised
            is_loose = any(frame.kind == "proof" and not frame.proves for frame in step.frames)
            if is_loose or claim not in step.cited:
                return False
        return self.settled[claim] < step.position

    def _where_it_holds(
        self, claim: Statement, present: set[Statement | str], definitions: list[Statement]
    ) -> Statement | None:
        """``claim``, if what it needs is ``present``, itself or by its text, and its names mean what they did."""
        limited, needs = self.limited.get(claim) or self.limited.setdefault(claim, self._limited(claim))
        if not all(each in present or (each.stated and each.text in present) for each in needs):
            return None
        redefined = (each for each in definitions if each.number > claim.number and not claim.steps)
        return None if any(each.subject_letters & claim.letters for each in redefined) else limited

    def _limited(self, claim: Statement) -> tuple[Statement, list[Statement]]:
        """``claim`` with each bound on an index as one of its limits, and the other needs that bear on it."""
        bounds = [each for each in self.needs[claim] if bounds_in(each.stated, self.indices & claim.letters)]
        letters = set(claim.letters)
        while more := {k for e in self.needs[claim] if _bears_on(e, letters) for k in e.letters} - letters:
            letters |= more
        needs = [e for e in self.needs[claim] if e not in bounds and (_bears_on(e, letters) or not e.letters)]
        return replace(claim, limits=(*claim.limits, *(each.stated for each in bounds if each.stated))), needs


def _obstacle(said: Said, in_force: list[Statement], other_norm: int) -> str:
    """Numbers are read as real, and norms as Euclidean. That must not prove what is said of others."""
    for each in (each for each in in_force if not each.stated):
        if each.subject_letters & said.letters and re.search(r"\\in \\mathbb \{?(?:[CF]|Z\}?_\{?[a-z2])", each.text):
            return f"its numbers are not real ones, by {place(each.line)}"
    if other_norm and re.search(r"\\\|.*\\\|(?!_)|\\rVert(?! ?_)", said.text):
        return f"its norm need not be Euclidean, by {place(other_norm)}"
    return ""


def _is_recursion(definition: Stated) -> bool:
    """Whether it makes the next member of a family, as x_{t+1} = x_t − g_t does."""
    name = lone_name(definition.formulas[0]) if definition.relation == "=" else None
    return bool(name and any(len(slot) > 1 for slot in name.slots))


def _key(label: str) -> str:
    return "".join(label.split())


def _bears_on(statement: Statement, letters: set[str]) -> bool:
    own = statement.subject_letters if statement.role == "definition" else statement.letters
    return not own.isdisjoint(letters)


def _is_about(statement: Statement, stems: Iterable[str], indices: frozenset[str]) -> bool:
    """Whether ``statement`` says something of the old meaning of one of the ``stems``."""
    own = set(stems) - statement.every - statement.generic
    if statement.role in ("claim", "mention") or not own:
        return False
    if statement.role == "definition" and statement.every & indices:  # a rule holds for any value of its parameters
        return bool(own & statement.subjects)
    plain = {stem for stem in own if stem == letter_of(stem)} - indices
    return bool(own & statement.subjects or (plain & statement.names and not statement.is_declaration))


def _replaces(new: Statement, old: Statement) -> bool:
    if new.is_declaration and old.is_declaration and new.stated and old.stated:
        return new.stated.given.kind == old.stated.given.kind == "shape" and new.subjects == old.subjects
    if new.role != "definition" or not new.subjects & old.subjects or old.role == "claim" or old.is_declaration:
        return False
    if new.defined and old.defined:  # x_0 = 0 and x_{t+1} = x_t − g_t stand together
        pairs = zip(new.defined.slots, old.defined.slots, strict=False)
        return all(a == b or (dict(a).keys() - {""} and dict(b).keys() - {""}) for a, b in pairs)
    is_plain = not (new.defined and new.defined.slots) and new.number - old.number > 3
    return old.role == "definition" or (is_plain and bool(old.stated and old.stated.relation))


def _end_to_end(chain: list[tuple[Said, Statement]], number: int) -> list[Statement]:
    """The relation between the ends of the ``chain``, if it has several links that all point one way."""
    links = [statement.stated for said, statement in chain if said.written and statement.stated]
    if len(links) < max(len(chain), 2) or not all(link.relation in RELATION_SIGNS for link in links):
        return []
    signs = {{"<": r"\le", ">": r"\ge"}.get(link.relation, link.relation) for link in links} - {"="}
    if len(signs) > 1 or r"\ne" in signs or len({each.limits for _, each in chain}) > 1:
        return []
    left, sign, right = links[0].formulas[0], min(signs, default="="), links[-1].formulas[1]
    text, steps = spelling([*left, *tokenize(sign), *right]), tuple(step for _, each in chain for step in each.steps)
    letters, last = letters_in([*left, *right]), chain[-1][1]
    generic = frozenset().union(*(each.generic for _, each in chain)) & letters
    stated = relation(left, sign, right)
    return [replace(last, number=number, text=text, stated=stated, letters=letters, steps=steps, generic=generic)]
