"""What one sentence says: its hypotheses, definitions and claims, each with the conditions that it is put under.

Whatever is not plainly stipulated is taken as a claim, since a claim that passes for a hypothesis would prove itself.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from gametools.formulas.tree import SCALAR
from gametools.latex.chains import UNCHECKED, Written, written_steps
from gametools.latex.displays import REFERENCES, Display
from gametools.latex.givens import Stated, relation
from gametools.latex.problem import DECLARATIONS
from gametools.latex.properties import POINT, properties
from gametools.latex.sentences import ACHIEVES, FORMULA, Mood, Sentence, without_cues
from gametools.latex.statements import (
    Role,
    defined_by,
    letters_in,
    letters_of,
    lone_name,
    read_inline,
    subject_text,
    subjects_of,
    tidy,
)
from gametools.latex.tokens import (
    RELATION_SIGNS,
    Token,
    Unreadable,
    argument,
    commands,
    place,
    spelling,
    split,
    tokenize,
)

Place = Literal["text", "statement", "assumption", "definition", "proof", "algorithm"]

_STIPULATING = ("let", "suppose", "case", "define", "where")
_FILLER = re.compile(
    r"(?:\W|\d|\b(?:an?|the|and|that|be|is|are|we|have|has|holds?|it|also|now|first|further|some|arbitrary|fixed|real"
    r"|numbers?|constants?|vectors?|parameters?|following|satisf\w+|identity|inequality|bound|proof|claim|this|us"
    r"|terms?|squares?|algebra|brackets|direct\w*|calculation|computation|next|finally|always)\b)*",
    re.IGNORECASE,
)
_ANY = re.compile(
    r"(?:^|\b(?:for|all|every|each|any|and|при|для|всех|alle|für|tout) ?|,|with|such that|satisfying)"
    r"(?:(?:client|agent|worker|player|integer|round|iteration|step|point|vector|index|time|real|number|pair)s? ?)*$",
    re.IGNORECASE,
)
_FOR_ALL = re.compile(
    r"(?:\\forall |for~(?:all|any|every)~\})((?:[\\ ,~]|q?quad)*[^\\=<>]*(?:\\(?!in |ge|le)\w+ ?[^\\=<>]*)*)"
)
_ORDER = re.compile(r"(?<![\\a-zA-Z_])(?<!_\{)(?:O|\\Theta |\\Omega )\}*\(")
_NOTES = commands("tag overset stackrel underset footnote intertext")
_MEMBERS = (
    r"(?:client|agent|worker|player|bidder|buyer|node|device|machine|user|round|iteration|coordinate|ind[ei][xc]e?)"
)
_SOME_MEMBERS = re.compile(
    rf"\b(?:each|every|all|any|the) (?!(?:local|individual|communication|of|the|\w+ of)\b)"
    rf"(?:[a-z-]+ ){{1,2}}{_MEMBERS}s?\b",
    re.IGNORECASE,
)
_BODY = re.compile(
    r"\b(?:the|an?) (?:event\b|(?:(?:sub)?set|collection|class|family|region|number|fraction|chance|first|last|smallest"
    r"|largest)\b[^,.;]*\b(?:that|with|where|which|whose|satisfying|when)\b)[^,.;]*$",
    re.IGNORECASE,
)
_LEADS_IN = re.compile(
    r"(?:^|[,:]|\b(?:that|with|and|where|satisf\w+|have|let|given|fix|pick|take|choose|пусть|и|sei|und|soit|et))$",
    re.IGNORECASE,
)
_NEXT_CLAUSE = r"\b(?:then|we|it follows|put|and let)\b|[;:]"
_NAMING = (
    rf"\b(?:be|denotes?) (?:the|an?) [a-z -]+|\b(?:{_MEMBERS}s?|there|points?|functions?|objective|integers?|of|in|run"
    r"|use|(?:step[ -]?)?sizes?|learning rates?|steps?|method|algorithm|starts? from|initial|solution|euclidean norm"
    r"|iterat(?:es|ions?)|(?:stochastic )?gradient descent|sgd|minimi[sz]e)\b"
)
_EXPLAINS = re.compile(r"\W*(?:where|here|for|with|in which)\b[^.;]*", re.IGNORECASE)
_JUSTIFIES = r"we|us(?:e[sd]?|ing)|follows?|holds?|(?:in)?equalit\w+|lines?|steps?(?! size)|since|because|by|due"
_CONTRARY = r"contrary|contradiction|suppose not|assume not|противного"
_ASSERTS = rf"\b(?:satisf(?:y|ies)|is|are|has|have|holds?|exists?|finds|{ACHIEVES})\b"


@dataclass
class Said:
    """One relation or property of a sentence. ``written`` is there if it stands in a display."""

    line: int
    text: str
    mood: Mood
    stated: Stated | None
    letters: frozenset[str]
    place: int
    """The number of its formula in the sentence."""
    written: Written | None = None
    display: Display | None = None
    role: Role = "claim"
    may_define: bool = False
    """Whether it is a claim that may be meant as a stipulation, and so is never called wrong."""
    subjects: frozenset[str] = frozenset()
    every: frozenset[str] = frozenset()
    limits: list["Said"] = field(default_factory=list)
    caveat: str = ""
    """What a proof that uses it takes for granted."""
    gloss: str = ""
    """Unread words after a displayed claim, which may give its notation another meaning."""
    notes: list[list[Token]] = field(default_factory=list)
    """Those that stand between its relation and the next."""


@dataclass
class Known:
    """What the reading of a sentence depends on."""

    place: Place
    opening: Mood
    defined: set[str]
    """The stems that have a definition in force."""
    seen: set[str]
    """The stems that the document has introduced."""
    is_setting: bool
    it: str
    """The last function that was declared."""
    is_hedged: bool
    indices: frozenset[str]


def read_sentence(sentence: Sentence, known: Known) -> list[Said]:
    """All that ``sentence`` says, in order. Its conditions have the mood "if" or "for"."""
    moods = sentence.moods(known.opening)
    found = list(_in_words(sentence, moods, known))
    understood = {said.place for said in found}
    for number, piece in enumerate(sentence.formulas):
        assert piece.formula
        if piece.kind == "display":
            found += [*_named_parts(piece.formula, number), *_displayed(piece.formula, moods[number], number)]
        else:
            own = _inline(piece.line, piece.formula.tokens, moods[number], number)
            found += [said for said in own if said.stated or number not in understood or said.mood == "for"]
    found.sort(key=lambda said: said.place)
    for said in found:
        said.subjects = subjects_of(said.stated) if said.stated else said.subjects
        _give_role(said, sentence, known, is_last=said.place == len(moods) - 1)
        if said.role == "hypothesis" and known.place in ("text", "proof") and not _is_plainly_supposed(said, sentence):
            said.caveat = said.caveat or f"the sentence at {place(said.line)} is taken to suppose {said.text}"
        said.gloss = _gloss(said, sentence, found) if said.written and said.role == "claim" else ""
    _attach_conditions(found, sentence, known.indices)
    return found + _leftover(sentence, found, known)


def _inline(line: int, tokens: list[Token], mood: Mood, number: int) -> list[Said]:
    tokens = tidy(tokens)
    text = spelling(tokens)
    if r"\gets" in text or r"\leftarrow" in text:
        sides = split(tokens, (r"\gets", r"\leftarrow"))
        text = "=".join(map(spelling, sides)) if len(sides) == 2 and defined_by(*sides) else text
    mood = "define" if re.search(":=|=:", text) and mood in ("plain", "assert") else mood
    text = "=".join(text.split("=:")[::-1]) if text.count("=") == 1 else text
    read = read_inline(text)
    equations = [each for each in read if each.relation == "="]
    found = [  # of x = a = b, only the first relation can stipulate
        Said(line, text, "assert" if equations and each.relation and each is not read[0] and "," not in text and mood
             not in ("if", "for", "goal", "suppose") else mood, each, letters_of(each), number)
        for each in read
    ]  # fmt: skip
    names = (lone_name(part) for part in split(tokenize(subject_text(tokens)), ","))
    subjects = frozenset(name.stem for name in names if name)
    return found or [Said(line, text, mood, None, letters_in(tokens), number, subjects=subjects)] * bool(tokens)


def _in_words(sentence: Sentence, moods: list[Mood], known: Known) -> Iterator[Said]:
    def tokens(number: int) -> list[Token]:
        piece = sentence.formulas[number]
        return tidy(piece.formula.tokens) if piece.formula and piece.kind == "formula" else []

    for each in properties(sentence, lambda k: subject_text(tokens(k)), lambda k: spelling(tokens(k)), known.it):
        caveat = "its points are taken to lie where the property holds" if each.is_on_a_domain else ""
        for stated in read_inline(each.wording):
            line, mood = sentence.formulas[each.subject].line, moods[each.subject]
            yield Said(
                line,
                each.wording,
                mood,
                stated,
                letters_of(stated),
                each.subject,
                caveat=caveat,
                every=letters_of(stated) & {POINT},
            )


def _named_parts(display: Display, number: int) -> Iterator[Said]:
    """The definitions under braces, as in \\underbrace{a + b}_{=: c}."""
    tokens = display.tokens
    for start in (k for k, token in enumerate(tokens) if token.text in (r"\underbrace", r"\overbrace", r"\underset")):
        with suppress(Unreadable):
            part, end = argument(tokens, start + 1)
            is_stacked = tokens[start].text == r"\underset"
            label = (
                argument(tokens, end + (not is_stacked))[0]
                if is_stacked or spelling(tokens[end : end + 1]) in "_^"
                else []
            )
            part, label = map(tidy, (label, part) if is_stacked else (part, label))
            if spelling(label[:1]) in (":=", "=:") and defined_by(label[1:], part):
                yield from _inline(
                    tokens[start].line, [*label[1:], label[0]._replace(text=":="), *part], "define", number
                )


def _displayed(display: Display, mood: Mood, number: int) -> Iterator[Said]:
    steps = written_steps(display)
    every = _FOR_ALL.findall(spelling(display.tokens)) if sum(each.opens_chain for each in steps) == 1 else []
    points = frozenset(name for text in every for name in letters_in(tokenize(text.partition(r"\in")[0])))
    notes, lines = list(notes_in(display)), [each.relation.line for each in steps]
    for written in steps:
        (sign, line), left, right = written.relation, written.left, written.right
        text = spelling([*left, written.relation, *right])
        if sign == "=:" or (sign == ":=" and defined_by(right, left) and not defined_by(left, right)):
            left, right = right, left
        read = [relation(left, "=" if sign in (":=", "=:") else sign, right)]
        if sign not in (*RELATION_SIGNS, ":=", "=:") or re.search(r"arg\W*min", text):
            read = read_inline(text) if sign in (r"\in", "=", ":=") else []
        is_read = len(read) == 1 and (not written.obstacle or sign in UNCHECKED)
        said = Said(
            line, text, mood, read[0] if is_read else None, letters_in([*left, *right]), number, written, display
        )
        said.every = points
        said.notes = [note for note in notes if line == max((k for k in lines if k <= note[0].line), default=lines[0])]
        if not said.stated and (name := defined_by(left, right)):
            said.subjects = frozenset([name.stem])
        for condition in (each for each in written.conditions if not each.is_aside):
            said.limits += _inline(line, tokenize(condition.text), "for", number) or [replace(said, stated=None)]
        said.every |= {stem for limit in said.limits if limit.stated for stem in subjects_of(limit.stated)} & {*"ijkt"}
        said.every = said.every.union(
            *(subjects_of(e.stated) for e in said.limits if e.stated and e.stated.given.shape != SCALAR)
        )
        yield said


def _give_role(said: Said, sentence: Sentence, known: Known, is_last: bool) -> None:
    stated, mood, place = said.stated, said.mood, known.place
    sign = said.written.relation.text if said.written else ""
    opens = not said.written or said.written.opens_chain
    is_equation = bool(stated and stated.relation == "=" and defined_by(*stated.formulas))
    is_equation |= bool(sign in ("=", r"\in") and said.subjects and not (stated and stated.relation))
    if _ORDER.search(said.text) and said.written:
        said.stated = None
    elif sign in (":=", "=:"):
        said.role = "definition" if is_equation or not stated else "hypothesis"
    elif mood in ("if", "for"):
        said.role = "hypothesis"
    elif mood == "goal":
        said.may_define = True
    elif is_equation and opens:
        _give_role_to_equation(said, sentence, known)
    elif said.written:
        is_limiting = re.search(r"(?:such that|satisf\w+|with|so that)\W*$", sentence.before(said.place))
        is_limited = mood == "let" or (place == "statement" and _comes_before_the_verb(said, sentence))
        if mood == "suppose" or (is_limited and (is_limiting or mood == "where")) or place == "definition":
            said.role = "hypothesis"
        said.may_define = (
            mood == "where" or place in ("assumption", "algorithm") or bool(is_limiting and mood == "define")
        )
    elif place == "statement" and _is_concluded(said, sentence):
        said.role = "claim"
    elif mood == "let" and stated and not said.subjects and not _LEADS_IN.search(sentence.before(said.place)):
        said.role = "claim"  # as in "choose δ to minimise the bound a ≤ b"
    elif mood in ("let", "suppose", "case") or (stated and stated.given.kind in ("shape", "function")):
        said.role = "hypothesis"
    elif mood in ("where", "define"):
        said.role = "hypothesis" if said.subjects and (place != "proof" or not said.subjects & known.seen) else "claim"
    elif mood == "plain" and said.subjects and place != "proof":
        is_new = not said.subjects <= known.seen or (known.is_setting and not (stated and stated.relation))
        is_introduced = not is_last and not sentence.is_existential if place == "statement" else is_new
        said.role = "hypothesis" if is_introduced else "claim"
    said.may_define |= sentence.says(rf"(?:substitut|replac)\w+ {FORMULA} (?:for|by|with)")
    if sentence.hedges(said.place) or known.is_hedged or (sentence.is_existential and said.role == "claim"):
        said.stated, said.may_define = None, True
    elif said.role != "claim" and _is_not_simply_so(said, sentence, known):
        said.stated = None
    elif place == "definition" and said.role == "hypothesis" and (said.written or sentence.says("if|when|called")):
        said.stated = said.stated if said.stated and said.stated.given.kind == "shape" else None  # a property's body
    if not said.stated and not said.written and (mood not in (*_STIPULATING, "if", "for") or not said.letters):
        said.role = "mention"


def _is_plainly_supposed(said: Said, sentence: Sentence) -> bool:
    """Whether every word of its clause was understood. Any other may deny it, or limit it, in a way not known here."""
    if not said.stated or said.stated.given.kind in DECLARATIONS:
        return True
    after = re.split(_NEXT_CLAUSE, sentence.text.partition(f"§{said.place}§")[2], flags=re.IGNORECASE)[0]
    if re.match(rf" (?:{_MEMBERS}s|copies|samples|steps)\b", after):  # it counts them, whatever else is said of them
        return True
    clause = replace(sentence, text=f"{sentence.up_to(said.place)}§{said.place}§{after}")
    return not unread_words(clause, _NAMING)


def _gloss(said: Said, sentence: Sentence, found: list[Said]) -> str:
    """A clause such as "where τ is a stopping time". One that gives a reason, or says it all in formulas, is none."""
    if not (match := _EXPLAINS.match(sentence.after(said.place))):
        return ""
    clause = replace(sentence, text=match[0].strip(" ,"))
    inside = [each for each in found if f"§{each.place}§" in clause.text]
    signs = {each.stated.relation for each in inside if each.stated and each.mood == "for"}
    may_leave_its_sum = r"\sum" in said.text and signs & {">", "="}
    is_spelt_out = inside and all(
        each.stated or (each.mood == "for" and clause.says("all|any|every|each")) for each in inside
    )
    is_unread = unread_words(clause) and not is_spelt_out and not clause.says(_JUSTIFIES)
    return clause.shown() if is_unread or may_leave_its_sum else ""


def _comes_before_the_verb(said: Said, sentence: Sentence) -> bool:
    """As the display does in "SGD with step sizes … converges at the rate …"."""
    before, after = sentence.up_to(said.place), sentence.after(said.place)
    is_before = not re.search(_ASSERTS, before, re.IGNORECASE) and bool(re.search(f"{_ASSERTS}.*§", after))
    return is_before and said.mood in ("where", "plain")


def _is_concluded(said: Said, sentence: Sentence) -> bool:
    """Whether a theorem asserts this inline formula, as in "the iterates satisfy r ≤ 1" or "f is convex"."""
    is_property = bool(said.stated and said.stated.given.kind not in ("relation", "shape", "function", "member"))
    is_asserted = is_property or bool(re.search(_ASSERTS, sentence.up_to(said.place), re.IGNORECASE))
    if said.mood == "where":
        has_display = any(piece.kind == "display" for piece in sentence.formulas)
        return is_asserted and not has_display and not re.search(r"\b[wW]?here\b", sentence.up_to(said.place))
    return is_asserted and said.mood == "plain" and not (said.stated and said.stated.given.kind in DECLARATIONS)


def _is_not_simply_so(said: Said, sentence: Sentence, known: Known) -> bool:
    """Whether it is stipulated of only some members, or describes a set or an event, or is meant to fail."""
    if not said.stated or said.stated.given.kind in DECLARATIONS:
        return False
    is_partial = bool(said.letters & known.indices and _SOME_MEMBERS.search(sentence.text))
    is_body = said.role == "hypothesis" and bool(_BODY.search(sentence.up_to(said.place)))
    return is_partial or is_body or sentence.says(_CONTRARY)


def _give_role_to_equation(said: Said, sentence: Sentence, known: Known) -> None:
    """For one that has a name alone on its left."""
    is_again = said.subjects <= known.defined and not (said.stated and _is_of_one_member(said.stated))
    is_weak = said.mood in ("plain", "where") or (said.mood == "define" and sentence.says(r"writ\w+|updates?"))
    if said.mood == "assert" or (said.mood == "case" and said.written):
        said.may_define = not said.subjects <= known.seen | known.defined or known.place != "proof"
    elif said.mood == "plain" and known.place in ("proof", "statement"):
        said.may_define = not is_again
        is_choice = known.place == "statement" and not said.written and "§" in sentence.after(said.place)
        said.role = "definition" if is_choice else "claim"
    elif (is_weak and is_again and known.place not in ("algorithm", "definition", "statement")) or (
        said.mood == "plain" and not said.written and not known.is_setting and said.subjects <= known.seen
    ):
        said.may_define = True
    else:
        said.role = "hypothesis" if said.mood in ("suppose", "case") else "definition"


def _is_of_one_member(stated: Stated) -> bool:
    name = defined_by(*stated.formulas) if stated.relation == "=" else None
    return bool(name and any(not dict(slot).keys() - {""} for slot in name.slots))


def _attach_conditions(found: list[Said], sentence: Sentence, indices: frozenset[str]) -> None:
    conditions = [said for said in found if said.mood in ("if", "for")]
    has_only_claims = all(said.role in ("claim", "mention") for said in found if said not in conditions)
    for condition in conditions:
        is_any = condition.mood == "for" and bool(_ANY.search(sentence.before(condition.place)))
        is_any &= not re.match(r"(?:that|which|whose|who|in|at which|for which)\b", sentence.after(condition.place))
        is_bare = not condition.stated and subject_text(tokenize(condition.text)) == condition.text
        is_value = bool(condition.stated and condition.stated.relation == "=")
        if is_any and not is_value:
            sides = condition.stated.formulas if condition.stated and condition.stated.relation else ()
            first = [name.stem for side in sides if (name := lone_name(side))][:1]
            condition.every = condition.subjects & indices or (frozenset(first) if sides else condition.subjects)
        elif condition.mood == "for" and not is_value and not (condition.stated and condition.stated.given.subjects):
            condition.stated = None
        if is_bare and (is_any or (condition.mood == "for" and has_only_claims and not condition.letters & indices)):
            condition.role = "mention"
    for said in (said for said in found if said not in conditions):
        own = [each for each in conditions if each.mood == "if" or said.role == "claim" or each.letters & said.letters]
        is_choice = said.role == "definition" and said.stated and any(map(lone_name, said.stated.formulas[:1]))
        if is_choice and any(each.written and each.role == "claim" for each in found):  # "for f ∈ S, η = 1 gives …"
            own = [each for each in own if each.mood == "if" or each.stated or each.letters & indices]
        said.limits += [each for each in own if each.role != "mention"]
        said.every = said.every.union(*(each.every for each in own))


def unread_words(sentence: Sentence, idle: str = "$^") -> str:
    """Those of ``sentence`` that are not cues, properties or ``idle``; "" if all of them are mere filler."""
    text = sentence.text
    for each in properties(sentence, str, str, "it"):
        text = text.replace(sentence.text[slice(*each.span)], " ")
    words = without_cues(re.sub(f"{idle}|{FORMULA}", " ", text, flags=re.IGNORECASE))
    return "" if _FILLER.fullmatch(words) else words


def _leftover(sentence: Sentence, found: list[Said], known: Known) -> list[Said]:
    """The words that were not understood, if they may stipulate something or describe a name."""
    words = unread_words(sentence)
    inline = [said for said in found if not said.written]
    supposes = sentence.says(r"suppos\w+|assume|assuming|if|when|case|provided|induction|otherwise|restrict\w*")
    supposes |= known.place == "assumption" or (known.place == "statement" and sentence.says("under|let"))
    if not words and not sentence.says("induction|otherwise|case"):
        return []
    letters = frozenset().union(*(said.letters for said in inline))
    letters |= {*re.findall(r"(?<![\w'.])[b-zB-HJ-Z](?![\w']|\.\w)", words)}
    is_cited = bool(sentence.references) and not sentence.says("if|when|case|induction")
    role: Role = "unread" if supposes and not is_cited else "mention"
    mood: Mood = "case" if role == "unread" else "plain"
    left = Said(sentence.line, sentence.shown(), mood, None, letters, len(sentence.formulas), role=role)
    return [left] * bool(letters or role == "unread")


def references_in(display: Display) -> list[str]:
    text = spelling(display.tokens)
    names = "|".join(re.escape(command) for command in REFERENCES)
    return [label for labels in re.findall(rf"(?:{names}) \{{([^{{}}]*)\}}", text) for label in labels.split(",")]


def labels_in(display: Display) -> list[str]:
    return re.findall(r"\\label \{([^{}]*)\}", spelling(display.tokens))


def notes_in(display: Display) -> Iterator[list[Token]]:
    """The tags and notes on relations that have mathematics in them, as \\tag{for $h = 1$} does."""
    tokens = display.tokens
    for start in (k + 1 for k, token in enumerate(tokens) if token.text in _NOTES):
        with suppress(Unreadable):
            note = argument(tokens, start + (spelling(tokens[start : start + 1]) == "*"))[0]
            if re.search(r"[=<>$]|\\[lg]e", spelling(note)) and note[0].text not in (":=", "=:", "="):
                yield note


def reasons_in(note: list[Token]) -> list[Said]:
    """The relations that a ``note`` appeals to. They are claims, as nothing shows that they hold."""
    parts = split(note, "$")
    found = (said for part in parts[1::2] or parts for said in _inline(note[0].line, part, "assert", 0))
    return [said for said in found if said.stated and said.stated.relation]
