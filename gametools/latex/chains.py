"""Cut a display into steps: join the rows that go on, drop remarks, and take each relation of a chain."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from gametools.latex.conditions import Condition, conditions_in, is_premise, side_condition
from gametools.latex.displays import Display
from gametools.latex.layout import GAP, plain, require_shallow
from gametools.latex.names import is_letter
from gametools.latex.remarks import BINARY, IMPLICATIONS, PUNCTUATION, SIGNS, SPACE, UNCHECKED, without_remarks
from gametools.latex.tokens import Token, Unreadable, outermost, split, unclosed

_IMPLICATION = "it is part of an implication. State the premise in a `% given:` comment"


@dataclass(frozen=True)
class Written:
    """One relation as the author wrote it. ``obstacle`` says why it cannot be checked, if that is known already."""

    left: list[Token]
    relation: Token
    right: list[Token]
    obstacle: str = ""
    conditions: tuple[Condition, ...] = ()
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
    conditions: list[tuple[range, Condition]] = field(default_factory=list)
    """Each with the positions of the row that states it."""
    is_crowded: bool = False
    """Whether its last row holds another statement before it."""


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
        if not places and (hidden := [token for token in chain.tokens if token.text in SIGNS]):
            steps.append(Written([], hidden[0], [], "its relation is inside brackets or cases, or a bracket is open"))
        elif not places and chain.tokens[0].text in BINARY:
            steps.append(Written([], chain.tokens[0], [], "it may be the rest of the step before it. Join the two"))
        sides = split(chain.tokens, SIGNS)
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
            steps.append(Written(sides[number], relation, sides[number + 1], obstacle, conditions, near, not number))
    return steps


def _parts(tokens: list[Token]) -> list[tuple[_Chain, list[str]]]:
    """Each statement of each row, with its first tokens."""
    rows: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == r"\\":
            rows.append([])
        else:
            rows[-1].append(token)
    parts: list[tuple[_Chain, list[str]]] = []
    for row in rows:
        formula, opening, remark = without_remarks(row)
        own: list[_Chain] = []
        for statement in _statements(formula):
            part = _Chain([token for token in statement if token.text not in (*SPACE, *IMPLICATIONS)])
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
                _add(Condition(""), [part])
            own.append(part)
            parts.append((part, ["beside"] if own[1:] else [token.text for token in statement[:3]]))
        if outermost(formula, IMPLICATIONS):
            for part in own:
                part.obstacle = _IMPLICATION
            _add(Condition(""), [each for each, _ in parts[: len(parts) - len(own)][-1:]])
        for condition in conditions_in(remark):
            _add(condition._replace(is_certain=False), own[:-1])
            _add(condition, [each for each, _ in parts[-1:]])
    return parts


def _add(condition: Condition, parts: list[_Chain]) -> None:
    for part in parts:
        part.conditions.append((range(len(part.tokens)), condition))


def _obstacle(statement: list[Token], remark: str) -> str:
    if re.match(r"or\b.*([=<>]|\\[lgn]e )", remark):
        return "it is one of several alternatives, which are not read"
    if re.match(r"then\b", remark):
        return _IMPLICATION
    texts = [token.text for token in statement if token.text != "&"]
    start = next((k for k, text in enumerate(texts) if text != GAP), 0)
    for before, gap, after in zip(texts[start:], texts[start + 1 :], texts[start + 2 :], strict=False):
        if gap == GAP and is_letter(after) and before not in SIGNS | BINARY | {*PUNCTUATION}:
            return rf"what follows the gap may be a factor or a remark. Write \cdot before {after}, or use \text"
    return ""


def _chains(tokens: list[Token], kind: str) -> list[_Chain]:
    chains: list[_Chain] = []
    parts = _parts(tokens)
    for number, (part, start) in enumerate(parts):
        leads = number + 1 < len(parts) and parts[number + 1][0].tokens[0].text in SIGNS
        if not chains or start == ["beside"] or not _goes_on(chains[-1], part, start, leads, kind):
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
