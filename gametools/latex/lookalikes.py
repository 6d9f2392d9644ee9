"""What looks like a call but would be read as a product, and so be linear."""

import re
from collections.abc import Iterable

from gametools.latex.names import Lexicon, letter_of
from gametools.latex.tokens import Token, Unreadable, spelling
from gametools.latex.tree import Symbol

_WORDS = "Var|var|Cov|cov|exp|log|ln|max|min|sqrt|abs|sin|cos|tanh?|sign|sum"
_OPERAND = r"[(\[]|\\\||\\lVert|\\langle"
_UNMARKED = re.compile(rf"(?:{_WORDS})(?=[(\[])|E(?={_OPERAND})")
_PLAIN_E = re.compile(rf"(?<!\\mathbb )E(?!{_OPERAND}|[_}}a-z])")


def has_plain_e(formulas: Iterable[Iterable[Token]]) -> bool:
    """Whether E stands in one of the ``formulas`` where only a number can, as in E − 1."""
    return any(_PLAIN_E.search(spelling(formula)) for formula in formulas)


def require_no_unmarked_operator(tokens: list[Token], lexicon: Lexicon) -> None:
    """Refuse ``tokens`` that start like log(x) or E[X], unless the ``lexicon`` knows better."""
    word = _UNMARKED.match(spelling(tokens))
    if word and word[0] not in lexicon.functions and not (word[0] == "E" and lexicon.e_is_number):
        marked = r"\mathbb{E}" if word[0] == "E" else rf"\operatorname{{{word[0]}}}"
        raise Unreadable(rf"it is ambiguous: {word[0]} is an operator or a product. Write {marked}, or use \cdot")


def looks_like_function(name: Symbol, lexicon: Lexicon) -> bool:
    """Whether ``name`` is an upright word, or has the letter of a function in the ``lexicon``. F^* is a number."""
    letters = {_letter_and_font(stem) for stem in lexicon.functions | lexicon.projections}
    is_word = re.match(r"\\mathrm\{[a-zA-Z]{2}", name.stem)
    return bool(is_word) or (_letter_and_font(name.stem) in letters and "*" not in name.stem)


def _letter_and_font(stem: str) -> tuple[str, bool]:
    return letter_of(stem), stem.startswith((r"\mathcal", r"\mathscr"))
