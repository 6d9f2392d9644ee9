"""Tell a row's formula from the remarks beside it."""

from itertools import pairwise

from gametools.symbolic.steps.reading.layout import GAP, RELATIONS, REMARK
from gametools.symbolic.steps.reading.tokens import CLOSERS, OPENERS, Token, argument, outermost, spelling

_OTHERS = "approx sim simeq lesssim gtrsim ll gg equiv propto asymp preceq succeq prec succ in subset subseteq to"
UNCHECKED = frozenset({":=", "=:", *("\\" + name for name in _OTHERS.split())})
_ARROWS = "Rightarrow implies Longrightarrow iff Leftrightarrow Longleftrightarrow Leftarrow impliedby therefore"
IMPLICATIONS = frozenset("\\" + name for name in _ARROWS.split())
SIGNS = RELATIONS | UNCHECKED
BINARY = frozenset({"+", "-", r"\cdot", r"\times", "/"})
PUNCTUATION = (",", ".", ";")
SPACE = ("&", GAP)


_ENDINGS = (r"\forall", r"\because", r"\square", r"\blacksquare", r"\qed", r"\Box")


def without_remarks(row: list[Token]) -> tuple[list[Token], list[Token]]:
    """The formula in ``row``, and the remark that ends it. Words that stand as a term are kept, to be refused."""
    formula: list[Token] = []
    position = depth = 0
    last = ""  # the last token of the formula that is not space
    while position < len(row):
        text = row[position].text
        before = row[position - 1].text if position else ""
        is_whole = bool(last) and last not in SIGNS | BINARY | {"_", "^"}
        if depth <= 0 and is_whole and (text in _ENDINGS or _is_aside(row, position)):
            return formula, row[position:]
        if depth <= 0 and text == REMARK and last not in ("_", "^"):
            words, end = argument(row, position + 1)
            after = next((token.text for token in row[end : end + 9] if token.text not in SPACE), "")
            is_aside = spelling(words)[:1] in ("(", "[", "")
            is_joined = after in SIGNS | BINARY | {"_", "^"} or (bool(last) and not is_whole)
            is_term = bool(words) and not is_whole and after in BINARY  # as (I) is in a = (I) + b
            if spelling(words) == "and" and outermost(row[end:], SIGNS):
                formula.append(Token(",", row[position].line))
            elif is_term or (not is_aside and (is_joined if before not in SPACE else not last and after in SIGNS)):
                formula += row[position:end]
            elif is_whole and not (is_aside and after in SIGNS | BINARY):
                return formula, row[position:]
            elif not is_aside and before in SPACE:
                return [*formula, *row[position:end] * (last in SIGNS)], row[position:]
            position = end
            continue
        depth += (text in OPENERS) - (text in CLOSERS)
        formula.append(row[position])
        last = last if text in SPACE else text
        position += 1
    return formula, []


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
    is_label = len(inside) <= 3 and not BINARY & {*inside}
    return before == ["&", "&"] or has_words or is_label or bool(SIGNS & {*inside})
