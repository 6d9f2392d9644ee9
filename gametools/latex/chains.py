"""Cut a display into steps: join the rows that go on, set remarks and conditions aside, and take each relation."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from gametools.latex.displays import Display
from gametools.latex.names import is_letter
from gametools.latex.problem import INDEX_LETTERS
from gametools.latex.tokens import (
    CLOSERS,
    OPENERS,
    RELATION_SIGNS,
    Token,
    Unreadable,
    argument,
    commands,
    group_end,
    outermost,
    spelling,
    split,
    unclosed,
)
from gametools.latex.typography import GAP, REMARK, plain, require_shallow

UNCHECKED = {":=", "=:"} | commands(
    "approx sim simeq cong lesssim gtrsim lessapprox gtrapprox ll gg equiv propto asymp preceq succeq preccurlyeq "
    "succcurlyeq prec succ nleq ngeq nless ngtr lneq gneq in notin subset subseteq supset supseteq to"
)
_FORWARD = commands("Rightarrow implies Longrightarrow therefore")
IMPLICATIONS = _FORWARD | commands("iff Leftrightarrow Longleftrightarrow Leftarrow impliedby")
SIGNS = UNCHECKED.union(RELATION_SIGNS)
BINARY = frozenset({"+", "-", r"\cdot", r"\times", "/"})
PUNCTUATION = (",", ".", ";")
SPACE = ("&", GAP)
_ENDINGS = (r"\forall", r"\exists", r"\because", r"\square", r"\blacksquare", r"\qed", r"\Box")
_ANYWHERE = r"\b(?:if|whenever|provided(?: that)?|as long as|for (?:all|any|each|every))\b|\\forall"
_FIRST = r"(?:for|when|where|with|assuming|suppose|let|s\.t\.|subject to|such that)(?![a-zA-Z])"
_PREMISE = re.compile(rf"(?:{_ANYWHERE}|^{_FIRST})(.*)", re.IGNORECASE)
_WEAKENS = re.compile(
    r"\b(?:for (?:some|large|small|suff)|probability|w\.(?:h\.)?p|in (?:expectation|mean|law|distribution)|on average|"
    r"unless|otherwise|up to|eventually|asymptotically|approximately)|\\exists",
    re.IGNORECASE,
)
_RELATES = re.compile(r"[=<>]|\\(?:[lgn]eq?|in)(?![a-zA-Z])")
_WORD = re.compile(r"(?<![\\a-zA-Z{])[a-zA-Z]{3}|\b(?:by|as|so)\b|\\because")
_SYMBOL = re.compile(r"(?<![\w'.\\(])[b-zB-HJ-Z](?![a-zA-Z')]|\.\w)|\ba (?:is|and)\b|\ba$|\\[a-zA-Z]+")
_ALTERNATIVE = "it is one of several alternatives, which are not read"
_IMPLICATION = "it is part of an implication. State the premise in a `% given:` comment"


def without_remarks(row: list[Token]) -> tuple[list[Token], str, str]:
    """The formula in ``row``, the words before it, and those after. Words that stand as a term stay, to be refused."""
    formula: list[Token] = []
    opening = ""
    position = depth = 0
    last = ""  # the last token of the formula that is not space
    while position < len(row):
        text = row[position].text
        before = row[position - 1].text if position else ""
        is_whole = bool(last) and last not in SIGNS | BINARY | {"_", "^"}
        if depth <= 0 and is_whole and (text in _ENDINGS or _is_aside(row, position)):
            break
        if depth <= 0 and text == REMARK and last not in ("_", "^"):
            words, end = argument(row, position + 1)
            after = next((token.text for token in row[end : end + 9] if token.text not in SPACE), "")
            is_aside = _prose(words)[:1] in ("(", "[", "")
            is_joined = after in SIGNS | BINARY | {"_", "^"} or (bool(last) and not is_whole)
            is_term = not is_whole and after in BINARY  # as (I) is in a = (I) + b
            is_term |= is_whole and before not in (*SPACE, *PUNCTUATION) and spelling(words).isalpha()  # 2\text{OPT}
            if _prose(words) == "and" and outermost(row[end:], SIGNS):
                formula.append(Token(",", row[position].line))
            elif is_term or (not is_aside and (is_joined if before not in SPACE else not last and after in SIGNS)):
                formula += row[position:end]
            elif is_whole and not (is_aside and after in SIGNS | BINARY):
                break
            elif not is_aside and before in SPACE and last:
                formula += row[position:end] * (last in SIGNS)
                break
            elif not last:
                if before in SPACE and not is_aside and not outermost(row[end:], SIGNS):
                    break
                opening = _prose(words)
            position = end
            continue
        depth += (text in OPENERS) - (text in CLOSERS)
        formula.append(row[position])
        last = last if text in SPACE else text
        position += 1
    return formula, opening, _prose(row[position:])


def _prose(tokens: list[Token]) -> str:
    """A remark as it would be typed in a given: words and LaTeX, with no \\text around the words."""
    text = re.sub(r"\\text \{((?:[^{}]|\{[^{}]*\})*)\}", r" \1 ", spelling(tokens))
    return " ".join(re.sub(r"\\quad|\\ |[~$&]", " ", text).split())


def _is_aside(row: list[Token], start: int) -> bool:
    """Whether a bracket opens at ``start`` that ends the row, and holds words, a label or a relation."""
    if row[start].text not in ("(", "["):
        return False
    depth, end = 1, start + 1
    while depth and end < len(row):
        depth += (row[end].text in OPENERS) - (row[end].text in CLOSERS)
        end += 1
    if depth or any(token.text not in (*SPACE, *PUNCTUATION) for token in row[end : end + 9]):
        return False
    inside = [token.text for token in row[start + 1 : end - 1]]
    before = [token.text for token in row[max(start - 2, 0) : start]]
    has_words = any(text in (REMARK, *_ENDINGS) and mark not in ("_", "^") for mark, text in pairwise(["", *inside]))
    if before[-1] not in SPACE:
        return has_words and inside[0] in (REMARK, *_ENDINGS) and not BINARY & {*inside}
    is_label = (len(inside) <= 3 and not BINARY & {*inside}) or "".join(inside).isalpha()
    return before == ["&", "&"] or has_words or is_label or bool(SIGNS & {*inside})


class SideCondition(NamedTuple):
    """``text`` is worded as a given. It is empty if the relation itself may be a premise, and not a claim."""

    text: str
    is_certain: bool = False
    """Whether it is surely a condition of this step, and not a reason for it or the condition of another."""
    is_aside: bool = False
    """Whether it is no condition, but a remark on the symbols, such as "since x > 0"."""

    @property
    def relates(self) -> bool:
        return bool(_RELATES.search(self.text))


def is_premise(words: str) -> bool:
    """Whether ``words`` start as a condition does."""
    return bool(_PREMISE.match(words))


def conditions_in(remark: str) -> list[SideCondition]:
    """The condition in the ``remark`` that follows a formula, if it has one."""
    text = remark.strip(" ,.;")
    text = text[1:-1].strip() if text[:1] == "(" and text[-1] == ")" else text
    if _WEAKENS.search(text):
        return [SideCondition(text)]
    if premise := _PREMISE.search(text):
        rest = re.sub(r"\\forall", ",", premise[1]).strip(" ,")
        is_plain = not _RELATES.search(rest) and not _WORD.search(rest)  # as in "for all x"
        return [] if is_plain else [SideCondition(rest, is_certain=premise.start() == 0 and text[:4] != "with")]
    if _RELATES.search(text):
        return [SideCondition(text, is_aside=bool(_WORD.search(text)))]
    return [SideCondition(text, is_aside=True)] if _WORD.search(text) and _SYMBOL.search(text) else []


def side_condition(statement: list[Token], neighbours: list[list[Token]], opening: str) -> SideCondition | None:
    """``statement`` as a condition on its ``neighbours``, if it looks like one. ``opening`` is the words before it."""
    text, mentioned = spelling(statement), {token.text for each in neighbours for token in each}
    if is_premise(opening):
        return SideCondition(text)
    for side in split(statement, SIGNS):
        texts = [token.text for token in side if token.text != "|"]
        if texts and is_letter(texts[0]) and texts[0] in mentioned and len(texts) <= 6 and not BINARY & {*texts}:
            is_range = texts[0] in INDEX_LETTERS and not texts[1:] and re.search(r"dots|\\in |^. ?\\ne .$", text)
            return SideCondition(text, is_certain=bool(is_range))
    return None


@dataclass(frozen=True)
class Written:
    """One relation as the author wrote it. ``obstacle`` says why it cannot be checked, if that is known already."""

    left: list[Token]
    relation: Token
    right: list[Token]
    obstacle: str = ""
    conditions: tuple[SideCondition, ...] = ()
    sides: tuple[list[Token], ...] = ()
    """The sides near it in its chain."""
    opens_chain: bool = False

    @property
    def last_line(self) -> int:
        return max(token.line for token in (self.relation, *self.right))


@dataclass
class _Chain:
    tokens: list[Token]
    closed: bool = False
    obstacle: str = ""
    conditions: list[tuple[range, SideCondition]] = field(default_factory=list)
    """Each with the positions of the row that states it."""
    is_crowded: bool = False
    """Whether its last row holds another statement before it."""
    is_implied: bool = False
    """Whether ⇒ stands just before it."""


def written_steps(display: Display) -> list[Written]:
    """The relations in ``display``, in order."""
    require_shallow(display.tokens)
    try:
        chains = _chains(plain(display.tokens), display.kind)
    except Unreadable as error:
        return [Written([], Token("", display.tokens[0].line), [], str(error))]
    steps: list[Written] = []
    for chain in chains:
        places = outermost(chain.tokens, SIGNS)
        if not places and (hidden := _outside_scripts(chain.tokens, SIGNS)) is not None:
            obstacle = "its relation is inside brackets or cases, or a bracket is open"
            steps.append(Written(chain.tokens[:hidden], chain.tokens[hidden], chain.tokens[hidden + 1 :], obstacle))
        elif not places and chain.tokens[0].text in BINARY:
            steps.append(Written([], chain.tokens[0], [], "it may be the rest of the step before it. Join the two"))
        sides = [side[:-1] if spelling(side[-1:]) == "," else side for side in split(chain.tokens, SIGNS)]
        for number, place in enumerate(places):
            relation, obstacle = chain.tokens[place], chain.obstacle
            if relation.text in UNCHECKED - {":=", "=:"}:
                obstacle = f"{relation.text} is not a relation that can be checked"
            near = tuple(sides[max(number - 8, 0) : number + 8])
            own = range(place, place + len(sides[number + 1]) + 1)
            conditions = tuple(
                each if row.start < own.stop and own.start < row.stop else each._replace(is_certain=False)
                for row, each in chain.conditions
            )
            is_elided = number and spelling(sides[number]) in (r"\dots", "...")  # a ≤ … ≤ b says that a ≤ b
            is_elided = is_elided and chain.tokens[places[number - 1]].text in ("=", relation.text)
            steps.append(
                Written(sides[number - is_elided], relation, sides[number + 1], obstacle, conditions, near, not number)
            )
    return steps


def _outside_scripts(tokens: list[Token], wanted: Collection[str]) -> int | None:
    """The position of the first of the ``wanted`` tokens that is in no script, as the ∈ under a minimum is."""
    position = 0
    while position < len(tokens) and tokens[position].text not in wanted:
        is_script = tokens[position].text in ("_", "^")
        position += 1
        with suppress(Unreadable):
            position = group_end(tokens, position) if is_script else position
    return position if position < len(tokens) else None


def _parts(tokens: list[Token]) -> list[tuple[_Chain, list[str]]]:
    """Each statement of each row, with its first tokens."""
    rows: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == r"\\":
            rows.append([])
        else:
            rows[-1].append(token)
    parts: list[tuple[_Chain, list[str]]] = []
    arrow = last_remark = ""  # the first is the last token so far
    for row in rows:
        if parts and {token.text for token in row} - {*SPACE} == {r"\vdots"}:  # it stands for rows that are left out
            parts[-1][0].closed = True
            continue
        formula, opening, remark = without_remarks(row)
        own: list[_Chain] = []
        for statement in _statements(formula):
            part = _Chain([token for token in statement if token.text not in (*SPACE, *IMPLICATIONS)])
            written = [token.text for token in statement if token.text not in SPACE] or [""]
            part.is_implied, arrow = arrow in _FORWARD or written[0] in _FORWARD, written[-1]
            while part.tokens and part.tokens[-1].text in PUNCTUATION:
                part.closed = bool(part.tokens.pop())
            if not part.tokens:
                continue
            part.obstacle, part.is_crowded = _obstacle(statement, remark), bool(own)
            neighbours = own or [each for each, _ in parts[-1:] if is_premise(opening)]
            if condition := side_condition(part.tokens, [each.tokens for each in neighbours], opening):
                _add(condition, neighbours)
                if condition.is_certain:
                    continue
                _add(SideCondition(""), [part])
            own.append(part)
            parts.append((part, ["beside"] if own[1:] else [token.text for token in statement[:3]]))
        if "or" in (opening, last_remark):
            for part, _ in parts[max(len(parts) - len(own) - 1, 0) :]:
                part.obstacle = _ALTERNATIVE
        last_remark = remark
        if outermost(formula, IMPLICATIONS):
            for part in (part for part in own if not part.is_implied):
                part.obstacle = _IMPLICATION
            _add(SideCondition(""), [each for each, _ in parts[: len(parts) - len(own)][-1:]])
        for condition in conditions_in(remark):
            _add(condition._replace(is_certain=False), own[:-1])
            _add(condition, [each for each, _ in parts[-1:]])
    return parts


def _add(condition: SideCondition, parts: list[_Chain]) -> None:
    for part in parts:
        part.conditions.append((range(len(part.tokens)), condition))


def _obstacle(statement: list[Token], remark: str) -> str:
    if re.match(r"or\b.*([=<>]|\\[lgn]e )", remark):
        return _ALTERNATIVE
    if re.match(r"then\b", remark):
        return _IMPLICATION
    texts = [token.text for token in statement if token.text != "&"]
    start = next((k for k, text in enumerate(texts) if text != GAP), 0)
    for before, gap, after in zip(texts[start:], texts[start + 1 :], texts[start + 2 :], strict=False):
        if gap == GAP and is_letter(after) and before not in SIGNS | BINARY | IMPLICATIONS | {*PUNCTUATION}:
            return rf"what follows the gap may be a factor or a remark. Write \cdot before {after}, or use \text"
    return ""


def _chains(tokens: list[Token], kind: str) -> list[_Chain]:
    chains: list[_Chain] = []
    parts = _parts(tokens)
    for number, (part, start) in enumerate(parts):
        leads = number + 1 < len(parts) and parts[number + 1][0].tokens[0].text in SIGNS
        if not chains or start == ["beside"] or part.is_implied or not _goes_on(chains[-1], part, start, leads, kind):
            chains.append(part)
            continue
        last, first = chains[-1], part.tokens[0]
        if last.is_crowded:
            part.obstacle = f"line {first.line} may go on from any of the formulas above it. Give each its own rows"
        if last.tokens[-1].text == first.text and first.text in SIGNS | BINARY:
            last.tokens.pop()  # some authors repeat the sign after a break
            if first.text == "-":
                part.obstacle = f"the minus on line {first.line} may repeat the one above it. Drop one"
        shift = len(last.tokens)
        last.conditions += [(range(shift, shift + len(part.tokens)), each) for _, each in part.conditions]
        last.tokens += part.tokens
        last.closed, last.obstacle = part.closed, last.obstacle or part.obstacle
    for before, chain in pairwise([_Chain([]), *chains]):
        if chain.is_implied and outermost(before.tokens, SIGNS) and before.obstacle in ("", _IMPLICATION):
            _add(SideCondition(spelling(before.tokens), is_certain=True), [chain])
        _add(SideCondition(""), [chain] * chain.is_implied)  # it may need more than that
    return chains


def _goes_on(chain: _Chain, row: _Chain, start: list[str], leads: bool, kind: str) -> bool:
    """Whether ``row`` continues ``chain``. ``start`` is its first tokens; it ``leads`` if a relation comes next."""
    first, last = row.tokens[0].text, chain.tokens[-1].text
    if first in SIGNS or last in SIGNS | BINARY:
        return True
    if chain.closed:
        return False
    is_open = unclosed(chain.tokens) > 0
    relates = bool(outermost(row.tokens, SIGNS))
    if (is_open and not relates) or kind == "multline" or first in BINARY - {"-"}:
        return True
    if not is_open and not outermost(chain.tokens, SIGNS):
        return first == "-" or not relates
    if first == "-" and not relates:
        return not leads or start[0] in SPACE or kind != "align"
    is_indented = GAP in start
    if (start[0] == "&" and not is_indented) if first == "-" else (is_indented and leads and not relates):
        chain.obstacle = row.obstacle = (
            f"line {row.tokens[0].line} may go on from the row above, or start anew. "
            r"Start it with \quad and a sign, or end the row above with a comma"
        )
    return start[0] in SPACE if first == "-" else not relates and not leads


def _statements(row: list[Token]) -> list[list[Token]]:
    """A row may hold several statements, with a comma, a gap or a column between them."""
    statements, start = [], 0
    relations = outermost(row, SIGNS)
    cuts = outermost(row, {",", ";", *SPACE, *IMPLICATIONS})
    for before, after in pairwise(relations):
        words = [k for k in range(before + 1, after) if row[k].text not in (",", ";", *SPACE, *IMPLICATIONS)]
        between = [k for k in cuts if words and words[0] < k < words[-1]]
        marked = [k for k in between if row[k].text not in SPACE]
        spaced = [k for k in between if not _joins(row, k, words)]
        if marked or spaced:
            cut = (marked or spaced)[0] + 1
            statements.append(row[start:cut])
            start = cut
    return [*statements, row[start:]]


def _joins(row: list[Token], gap: int, words: list[int]) -> bool:
    before, after = max(k for k in words if k < gap), min(k for k in words if k > gap)
    return row[before].text in BINARY or (row[after].text in BINARY and (row[after].text, row[gap].text) != ("-", "&"))
