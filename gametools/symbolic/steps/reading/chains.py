"""Cut a display into steps: join the rows that go on, drop remarks, and take each relation of a chain."""

from dataclasses import dataclass
from itertools import pairwise

from gametools.symbolic.steps.reading.displays import Display
from gametools.symbolic.steps.reading.layout import GAP, RELATIONS, plain, require_shallow
from gametools.symbolic.steps.reading.remarks import (
    BINARY,
    IMPLICATIONS,
    PUNCTUATION,
    SIGNS,
    SPACE,
    UNCHECKED,
    without_remarks,
)
from gametools.symbolic.steps.reading.tokens import CLOSERS, OPENERS, Token, Unreadable, outermost, spelling, split


@dataclass(frozen=True)
class Written:
    """One relation as the author wrote it. ``obstacle`` says why it cannot be checked, if that is known already."""

    left: list[Token]
    relation: Token
    right: list[Token]
    obstacle: str = ""
    has_condition: bool = False
    sides: tuple[list[Token], ...] = ()
    """The sides near it in its chain."""

    @property
    def last_line(self) -> int:
        return max(token.line for token in (self.relation, *self.right))


@dataclass
class _Chain:
    tokens: list[Token]
    closed: bool = False
    obstacle: str = ""
    has_condition: bool = False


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
            steps.append(Written([], hidden[0], [], "its brackets do not match"))
        sides = split(chain.tokens, SIGNS)
        for number, place in enumerate(places):
            relation, obstacle = chain.tokens[place], chain.obstacle
            if relation.text in (":=", "=:"):
                obstacle = "it is a definition. To use it, state it in a `% given:` comment"
            elif relation.text in UNCHECKED:
                obstacle = f"{relation.text} is not a relation that can be checked"
            near = tuple(sides[max(number - 8, 0) : number + 8])
            steps.append(Written(sides[number], relation, sides[number + 1], obstacle, chain.has_condition, near))
    return steps


def _chains(tokens: list[Token], kind: str) -> list[_Chain]:
    rows: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == r"\\":
            rows.append([])
        else:
            rows[-1].append(token)
    chains: list[_Chain] = []
    parts: list[tuple[_Chain, list[str]]] = []
    for row in rows:
        formula, remark = without_remarks(row)
        implies = bool(outermost(formula, IMPLICATIONS))
        for number, statement in enumerate(_statements(formula)):
            content = [token for token in statement if token.text not in (*SPACE, *IMPLICATIONS)]
            part = _Chain(content, has_condition=any(token.text in RELATIONS for token in remark))
            while content and content[-1].text in PUNCTUATION:
                part.closed = bool(content.pop())
            if implies:
                part.obstacle = "it is part of an implication. State the premise in a `% given:` comment"
            if spelling(remark).startswith(r"\text {or}") and outermost(remark, SIGNS):
                part.obstacle = "it is one of several alternatives, which are not read"
            if content:
                parts.append((part, ["beside"] if number else [token.text for token in statement[:3]]))
    for number, (part, start) in enumerate(parts):
        leads = number + 1 < len(parts) and parts[number + 1][0].tokens[0].text in SIGNS
        if chains and start != ["beside"] and _goes_on(chains[-1], part, start, leads, kind):
            last = chains[-1]
            if last.tokens[-1].text == part.tokens[0].text and part.tokens[0].text in SIGNS | BINARY - {"-"}:
                last.tokens.pop()  # some authors repeat the sign after a break
            last.tokens += part.tokens
            last.closed, last.obstacle = part.closed, last.obstacle or part.obstacle
            last.has_condition |= part.has_condition
        else:
            chains.append(part)
    return chains


def _goes_on(chain: _Chain, row: _Chain, start: list[str], leads: bool, kind: str) -> bool:
    """Whether ``row`` continues ``chain``. ``start`` is its first tokens; it ``leads`` if a relation comes next."""
    first, last = row.tokens[0].text, chain.tokens[-1].text
    if first in SIGNS or last in SIGNS | BINARY:
        return True
    if chain.closed:
        return False
    is_open = sum((token.text in OPENERS) - (token.text in CLOSERS) for token in chain.tokens) > 0
    relates = bool(outermost(row.tokens, SIGNS))
    if (is_open and not relates) or kind == "multline" or first in BINARY - {"-"}:
        return True
    if not is_open and not outermost(chain.tokens, SIGNS):
        return first == "-" or not relates
    if first != "-":
        return not relates and not leads
    if not relates:
        return not leads or start[0] in SPACE or kind != "align"
    if start[0] == "&" and GAP not in start:
        chain.obstacle = row.obstacle = (
            f"line {row.tokens[0].line} may go on from the row above, or start anew. "
            r"Indent it with \quad, or end the row above with a comma"
        )
    return start[0] in SPACE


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
