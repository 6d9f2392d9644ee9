"""Notation that is not read becomes an opaque term: one that equals itself, and of which nothing else is known.

An opaque term is a function of every letter in it, so it moves with each index that it mentions. It may be random,
and of any shape. It can serve in a proof, but a step that depends on one is never refuted.
"""

import re
from collections.abc import Iterable, Sequence
from string import ascii_letters

from gametools.formulas.operators import commanded
from gametools.formulas.tree import Node, Symbol
from gametools.latex.tokens import CLOSERS, GREEK, OPENERS, Token, Unreadable, commands, outermost, spelling, unclosed

LETTERS = GREEK | {*ascii_letters}
LARGE_OPERATORS = commands(
    "sum prod int iint oint lim limsup liminf sup inf min max arg bigcup bigcap bigoplus bigotimes partial"
)
"""Each takes the product after it."""
WORD_OPERATORS = commands("det dim deg ker sin cos tan sinh cosh tanh arcsin arccos arctan Re Im")
_HARMLESS = (GREEK | OPENERS | CLOSERS | LARGE_OPERATORS | WORD_OPERATORS) | commands(
    "frac sqrt binom nabla cdot times otimes oplus odot circ cup cap setminus wedge vee dots vdots infty emptyset top "
    "dagger prime perp | mid in notin sim to subset subseteq preceq succeq approx forall exists lfloor rfloor lceil "
    "rceil Pr bar hat tilde vec dot ddot check breve underline mathbf boldsymbol mathcal mathscr mathsf mathfrak "
    "mathbb mathrm text quad bmod equiv lesssim gtrsim simeq propto ll gg prec succ supset supseteq mapsto land lor "
    "leftarrow Rightarrow iff implies"
)
_HARMLESS |= {":=", "=:"}
_ORDER = re.compile(
    r"(?:(?<![\\a-zA-Z])o|O)\}*(?:\^\{?\*\}?)?(?:_\{?(?:[pP]|\\mathbb \{?P\}?)\}?)?\(|\\mathcal \{?O\}*(?:\[|\\\{)"
    r"|(?:(?<!_)(?<!_\{)\\(?:Theta|Omega) |poly(?:log)?|negl)\}*\(|\\omega \((?:1\)|\\log)"
)


class NotRead(Unreadable):
    """Notation that is well formed, but unknown here. The formula around it can be an opaque term."""


def is_known(text: str) -> bool:
    """Whether the token is plain mathematics. Any other may be a macro that hides an index, or that acts."""
    return text in _HARMLESS or bool(commanded(text)) or (len(text) == 1 and text.isascii() and text not in "#$%&\\")


def harmless(tokens: Iterable[Token]) -> str:
    """The ``tokens`` as LaTeX that only prints. A command that is not known is spelled out."""
    shown = []
    for text, line in tokens:
        word = "".join(each for each in text.removeprefix(r"\begin") if each.isascii() and each.isalnum())
        shown.append(Token(text if is_known(text) else rf"\mathrm{{{word or '?'}}}\,", line))
    return spelling(shown)


def require_no_order(tokens: Sequence[Token]) -> None:
    if _ORDER.search(spelling(tokens)):
        raise Unreadable("O(…) hides a constant. Write the bound out")


def require_a_value(tokens: Sequence[Token]) -> None:
    """Refuse ``tokens`` that do not stand for one finite value, since the same text may then differ from itself."""
    text, outer = spelling(tokens), outermost(tokens, (",", ";", r"\infty", r"\text"))
    require_no_order(tokens)
    if unclosed(tokens):
        raise Unreadable(f"a bracket is open in {harmless(tokens)}")
    if {token.text for token in tokens} & {r"\pm", r"\mp"} or not any(
        token.text in LETTERS or token.text.isdigit() for token in tokens
    ):
        raise Unreadable(f"{text or 'nothing'} stands for no one value")
    for place in (place for place in outer if not place or tokens[place - 1].text not in ("^", "_")):
        if not re.match(r"\\text \{[a-zA-Z]+\}", spelling(tokens[place : place + 40])):
            raise Unreadable(f"{tokens[place].text} stands as a term in {harmless(tokens)}")


def opaque(tokens: Sequence[Token], bound: Iterable[str]) -> Node:
    """The term that the ``tokens`` spell, under sums over the letters ``bound``."""
    require_a_value(tokens)
    letters = {token.text for token in tokens if token.text in LETTERS}
    letters.update(() if all(is_known(token.text) for token in tokens) else bound)
    stem = spelling(tokens).replace("#", "♯") + f" at ({','.join('#' * len(letters))})"
    symbol = Symbol(stem, tuple(((letter, 1),) for letter in sorted(letters)))
    return Node("opaque", symbol=symbol, text=harmless(tokens), start=tokens[0].line)
