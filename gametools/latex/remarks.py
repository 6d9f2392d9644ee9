"""Tell a row's formula from the remarks beside it."""

import re
from itertools import pairwise

from gametools.latex.layout import GAP, REMARK
from gametools.latex.tokens import CLOSERS, OPENERS, Token, argument, commands, outermost, spelling
from gametools.latex.tree import RELATIONS

UNCHECKED = {":=", "=:"} | commands(
    "approx sim simeq cong lesssim gtrsim lessapprox gtrapprox ll gg equiv propto asymp preceq succeq preccurlyeq "
    "succcurlyeq prec succ nleq ngeq nless ngtr lneq gneq in notin subset subseteq supset supseteq to"
)
IMPLICATIONS = commands(
    "Rightarrow implies Longrightarrow iff Leftrightarrow Longleftrightarrow Leftarrow impliedby therefore"
)
SIGNS = UNCHECKED.union(RELATIONS)
BINARY = frozenset({"+", "-", r"\cdot", r"\times", "/"})
PUNCTUATION = (",", ".", ";")
SPACE = ("&", GAP)
_ENDINGS = (r"\forall", r"\exists", r"\because", r"\square", r"\blacksquare", r"\qed", r"\Box")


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
