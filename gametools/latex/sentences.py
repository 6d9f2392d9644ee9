"""Cut prose into sentences, and tell from the last cue word before each formula what the author does with it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from gametools.latex.displays import Piece
from gametools.latex.tokens import Token, spelling

Mood = Literal["plain", "let", "suppose", "case", "define", "if", "for", "where", "assert", "goal"]
FORMULA = r"§(\d+)§"
"""How a formula stands in a sentence's text, by its number."""

ACHIEVES = "returns|outputs|achieves|converges|attains|produces|guarantees"
"""What a theorem says that a method does."""

_CUES: dict[Mood, str] = {
    "goal": r"(?:to|will|shall|we|now|next|first|must|us|'s) (?:show|prove|check|verify|establish|ensure|guarantee)"
    r"|claim(?! ¶| \d)|wants?|wish|needs?|goals?|aim|suffices?|sufficient|enough|remains|requires?|hope|conjecture"
    r"|solve|so that|покажем|докажем|потребуем|zu zeigen|montrons",
    "assert": r"then|thus|hence|so|therefore|consequently|gets?|obtain\w*|gives?|yields?|impl(?:y|ies)|follows?|since"
    r"|because|as(?! (?:long|follows))|by|not(?:e|ing|ice)|observ(?:e|ing)|recall\w*"
    r"|us(?:e|es|ed|ing)(?! §\d+§ (?:to denote|for the))"
    r"|see|shows?|finds?|know|becomes?"
    r"|conclude|deduce|derive|leads?|means|arrive|due|moreover|furthermore|clearly|indeed|which|equals?|simplif\w+"
    r"|comput\w+|calculat\w+|expand\w*|rearrang\w+|substitut\w+|(?:can|may) (?:be )?(?:re)?writ\w+|rewrit\w+"
    r"|тогда|то|получ\w+|следовательно|поскольку|так как|отсюда|dann|also|folgt|alors|donc|entonces",
    "suppose": r"suppos\w+|assum(?:e|es|ed|ing)|without loss of generality|w\.?l\.?o\.?g"
    r"|предположим|допустим|angenommen|supposons|supongamos",
    "case": r"(?<!this )(?<!that )(?<!any )(?<!each )(?<!either )case|случай",
    "let": r"let(?! ?(?:us|'s))|fix|pick|take|choose|given|throughout|consider"
    r"|пусть|seien|sei|soient|soit|sean|sea",
    "define": r"defin(?:e|es|ed|ing)|denot\w+|sets?(?= §)|setting|choosing|taking|letting|put|writ(?:e|ing)|updates?"
    r"|use(?= §\d+§ to denote)|repeat|initiali[sz]\w+|introduce|обозначим|определим|положим|definiere|posons",
    "if": r"if|when(?:ever)?|provided|as long as|once|если|при|falls(?! below)|wenn|si|lorsque",
    "for": r"for|every|each|any|all|для|für|pour|para",
    "where": r"where|with|such that|here|satisfying|где|wobei|où|donde",
}
_CUE = re.compile(
    r"\b(?:(?P<idle>(?:defined|given|denoted?|denotes) (?:by|as)|as follows|such as|as well"
    r"|(?:expectation|variance|independent) given)|"
    + "|".join(f"(?P<{mood}_>{words})" for mood, words in _CUES.items())
    + rf")\b|(?P<formula>{FORMULA})|(?P<pause>[,;:])|\b(?P<verb>(?:we|one|it) (?:have|has|holds)|{ACHIEVES})\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:not(?! (?:empty|necessarily))|no longer|cannot|neither|nor|unless|either|or|whether|would|might|without"
    r"(?! loss)|false|fails?|wrong\w*|incorrect\w*|iff|only (?:if|when)|equivalent\w*|one of|at least one|probability"
    r"|w\.h\.p|in expectation|on average|(?:large|small) enough|sufficiently|(?:for|some) (?:large|small)|eventually"
    r"|infinitely|approximately|roughly|asymptotically|up to|except|violat\w+|tempting|naive\w*|some authors|unlike"
    r"|(?:prior|previous|earlier|other|existing) (?:works?|papers?|analys[ei]s)|instead of|rather than|drop\w*|relax\w*"
    r"|remov\w+|never(?! falls)|no (?:\w+ )?(?:assumptions?|need|reason|guarantee)|avoid\w*|high prob|et al|resp"
    r"|(?:many|most|several|some) (?:works|papers|analyses)|(?:common|usual|customary|standard) to"
    r"|(?:almost|nearly) all|не|или|либо|nicht|oder|kein\w*|pas|ou)\b|n't|§ o §|\?$",
    re.IGNORECASE,
)
_CONCESSION = re.compile(r"(?:while|although|though|even though|since|because)\b[^,]*,(?= we| it| one)", re.IGNORECASE)
_SOME = r"\b(?:there (?:is|are|exists?)|for some|for an? |существует)"
_END = re.compile(r"[.!?∎](?=\s+[^\sa-zа-я]|\s*$)")
_ABBREVIATION = re.compile(
    r"\b(?:i\.e|e\.g|s\.t|w\.r\.t|i\.i\.d|a\.s|cf|eqs?|eqn|lem|thm|as|ass|alg|def|al|resp)$", re.I
)
_LIMITING = [("for", word) for word in ("with", "such that", "satisfying", "where")]
_QUANTIFIERS = ("every", "each", "any", "all")
_THEN = ("note", "observe", "recall", "let", "define")
"""The cues that end a goal, as in "to prove it, note that"."""
_INLINE = ("words", "formula", "display", "ref", "label")


@dataclass(frozen=True)
class Sentence:
    """``text`` has its words, with a `FORMULA` for each of the ``formulas`` and ¶ for each of the ``references``."""

    line: int
    text: str
    formulas: tuple[Piece, ...]
    references: tuple[str, ...]

    def says(self, words: str) -> bool:
        return bool(re.search(rf"\b(?:{words})(?!\w)", self.text, re.IGNORECASE))

    @cached_property
    def is_hedged(self) -> bool:
        """Whether its formulas may be denied, alternatives, or true only in some weaker sense."""
        depends = re.search(rf"\b(?:every|each|all|any)\b.*§.*{_SOME}", self.text, re.IGNORECASE)
        return bool(_HEDGE.search(self.text) or depends)

    def hedges(self, number: int) -> bool:
        """Whether that formula is hedged. What an opening clause concedes has no bearing on the main one."""
        clause = _CONCESSION.match(self.text)
        if clause and f"§{number}§" not in clause[0]:
            return replace(self, text=self.text[clause.end() :]).is_hedged
        return self.is_hedged

    def up_to(self, number: int) -> str:
        """All that stands before that formula."""
        return self.text.partition(f"§{number}§")[0]

    @property
    def is_existential(self) -> bool:
        return bool(re.search(_SOME, self.text, re.IGNORECASE))

    def before(self, number: int) -> str:
        """The words between that formula and the one before it."""
        return self.up_to(number).rpartition("§")[2].strip()

    def after(self, number: int) -> str:
        return self.text.partition(f"§{number}§")[2].strip()

    def moods(self, opening: Mood) -> list[Mood]:
        """The mood of each formula, in a sentence that opens in that mood."""
        reader = _Moods(opening, opening, opening)
        found: list[Mood] = []
        for cue in _CUE.finditer(self.text):
            kind, rest = (cue.lastgroup or "").rstrip("_"), self.text[cue.end() :]
            if kind == "formula":
                piece = self.formulas[len(found)]
                found.append(reader.formula(piece.kind == "display", self.before(len(found))))
                kind = "pause" if spelling(_tokens(piece)[-1:]) == "," and piece.kind != "display" else ""
            if kind == "pause":
                reader.pause(cue[0], rest)
            elif kind:
                reader.word(kind, cue[0].lower(), rest)
        return found

    def shown(self) -> str:
        """The sentence with its inline formulas, for a message."""

        def formula(match: re.Match[str]) -> str:
            piece = self.formulas[int(match[1])]
            return f"${spelling(_tokens(piece))}$" if piece.kind == "formula" else "…"

        return re.sub(FORMULA, formula, self.text).replace("¶", "…")[:300]


@dataclass
class _Moods:
    """The mood at one place in a sentence. "For" and "where" open a clause, after which the ``main`` mood is back."""

    opening: Mood
    main: Mood
    mood: Mood
    cue: str = ""
    has_formula: bool = False
    """Whether one has come since the last cue."""

    def formula(self, is_display: bool, before: str) -> Mood:
        is_joined = re.fullmatch(r",? ?(?:and|with|such that|satisfying)?(?: (?:for )?(?:all|every|any|each))?", before)
        if self.mood == "for" and (is_display or (self.has_formula and not is_joined)):
            self.mood = self.main
        self.has_formula = True
        return self.mood

    def pause(self, mark: str, rest: str) -> None:
        is_list = re.match(r"\s*(?:and )?§\d+§ ?(?:,|and)", rest)
        if self.mood == "for":
            self.mood = self.mood if is_list else self.main
        elif self.mood == "if":
            if not is_list and not re.search(r"\b(?:then|то|dann|alors)\b", rest):
                self.main = self.mood = "assert"
        elif self.cue.endswith("ing") and not is_list:  # as in "taking η = 1, …"
            self.main = self.mood = "assert"
        elif self.mood == "suppose" != self.opening and (mark != ":" or self.has_formula):
            self.main = self.mood = "case"  # a display after it may be the consequence

    def word(self, kind: str, word: str, rest: str) -> None:
        is_reason = self.main == "assert" and self.cue in ("since", "as", "because", "by", "using", "recall", "note")
        if (self.mood, word) == ("define", "as") and re.match(r":? ?§", rest.strip()):
            return
        if kind == "verb":
            is_supposed = self.opening == "suppose" or self.mood == "for" or not self.has_formula
            self.main = self.mood = (
                self.main if self.main == "goal" or (self.main == "suppose" and is_supposed) else "assert"
            )
        elif kind == "for":
            pattern = (
                r"\s*(?!some)(?:[\w-]+ ){0,3}§" if word not in _QUANTIFIERS else r"\s*(?:[\w-]+ )?§\d+§(?! is| are)"
            )
            if self.mood != "if" and re.match(pattern, rest):
                self.mood, self.has_formula = "for", False
        elif kind == "where":
            is_nested = self.mood in ("goal", "if", "suppose", "case", "let") or (self.mood, word) in _LIMITING
            self.mood = self.mood if is_nested else "where"
        elif (is_reason and (kind == "suppose" or word.startswith(("update", "defined")))) or (
            self.opening == "suppose" and word in ("as", "by", "which")
        ):
            return
        elif (mood := next((each for each in _CUES if each == kind), None)) and (self.main != "goal" or word in _THEN):
            self.main, self.mood, self.cue, self.has_formula = mood, mood, word, False


def _tokens(piece: Piece) -> list[Token]:
    return piece.formula.tokens if piece.formula else []


def without_cues(text: str) -> str:
    return _CUE.sub(" ", text)


def sentences(pieces: Iterable[Piece]) -> Iterator[Sentence | Piece]:
    """The ``pieces``, with those that make up a sentence joined. A label comes before the sentence that holds it."""
    own: list[Piece] = []
    has_ended = False
    for piece in pieces:
        if piece.kind == "label":
            yield piece
            continue
        if piece.kind == "paragraph" and own and not has_ended and _goes_on(own[-1]):
            continue
        if piece.kind in ("begin", "end") and piece.text in ("subequations", "center", "small", "footnotesize"):
            continue
        for part in _cut(piece):
            is_words = part.kind == "words"
            follows_display = bool(own) and own[-1].kind == "display" and is_words and part.text.strip()[:1].isupper()
            is_remark = is_words and bool(re.match(r"\s*Here\b", part.text))  # it binds backwards, as "where" does
            if own and (part.kind not in _INLINE or ((has_ended or follows_display) and not is_remark)):
                yield _joined(own)
                own = []
            if part.kind not in _INLINE:
                yield part
            elif not is_words or part.text.strip():
                own.append(part)
                has_ended = _ends(part)
    if own:
        yield _joined(own)


def _goes_on(last: Piece) -> bool:
    """Authors leave empty lines around a display in the middle of a sentence."""
    return last.kind == "display" or (last.kind == "words" and not last.text.rstrip().endswith("."))


def _cut(piece: Piece) -> Iterator[Piece]:
    start = 0
    for end in _END.finditer(piece.text) if piece.kind == "words" else ():
        if not _ABBREVIATION.search(piece.text[max(end.start() - 6, 0) : end.start()]):
            yield piece._replace(text=piece.text[start : end.end()])
            start = end.end()
    yield piece._replace(text=piece.text[start:])


def _ends(piece: Piece) -> bool:
    if piece.formula:
        last = re.sub(
            r"\\(?:label|tag) \*?\{.*\}$|\\(?:notag|nonumber|qedhere|end\S*|\W)", "", spelling(_tokens(piece))
        )
        return last.rstrip().endswith(".") and not last.rstrip().endswith(r"\right .")
    text = piece.text.rstrip()
    return piece.kind == "words" and text.endswith((*".!?∎",)) and not _ABBREVIATION.search(text[-7:-1])


def _joined(pieces: list[Piece]) -> Sentence:
    formulas: list[Piece] = []
    parts = []
    for piece in pieces:
        parts.append(
            f"§{len(formulas)}§" if piece.formula else "¶" if piece.kind == "ref" else re.sub("[§¶]", " ", piece.text)
        )
        formulas += [piece] * bool(piece.formula)
    references = tuple(piece.text for piece in pieces if piece.kind == "ref")
    line = next((piece.line for piece in pieces if piece.kind != "words"), pieces[0].line)
    return Sentence(line, " ".join(" ".join(parts).split()), tuple(formulas), references)
