"""What the givens declare, and what the formulas show by use, that changes how a formula is cut up.

Each guess errs on the safe side. A function is more general than a factor, an iterate x^k than a power of x, and the
name δM than a product. So what is proved under the guess also holds without it.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import dropwhile
from typing import NamedTuple

from gametools.formulas.tree import SCALAR, Symbol
from gametools.latex.cursor import Cursor
from gametools.latex.givens import Stated
from gametools.latex.limits import summed_set
from gametools.latex.names import DECORATIONS, TRANSPOSES, Lexicon, NameReader, is_letter, letter_of, read_slot, script
from gametools.latex.problem import FUNCTION_KINDS
from gametools.latex.tokens import BRACKETS, CLOSERS, OPENERS, Token, Unreadable, spelling

_PLAIN_E = re.compile(r"(?<!\\mathbb )E(?![(\[]|\\\||\\lVert|\\langle|[_}a-z])")
_USUAL_FUNCTION = re.compile(
    r"([fFgh]|\\(ell|phi|varphi|psi))(?![a-z])|\\math(cal|scr)|\\(lambda|sigma)_\W*(mathrm\W*)?(max|min)"
)
_TAKE_ARGUMENTS = ("_", "^", "}", r"\frac", r"\sqrt", r"\binom", r"\text")
_PREFIXES = (r"\delta", r"\Delta")
_LABEL = re.compile(r"\^\{[(\[]?#[)\]]?\}$")
_ROUND = re.compile(r"[a-z]|\\tau|\\ell")


class _Use(NamedTuple):
    """One occurrence of a name."""

    stem: str
    """Without a superscript that may be a power."""
    exponent: str
    """"round" for one such as k + 1, "0", "1", "transpose", "label" for a client's, any other "power", or ""."""
    bracket: str
    """"point" if a bracket follows around one name, "term" if around one such as 2x or x², "other", or ""."""
    is_vector: bool
    """Whether it is a term of a norm, of an inner product, or of a gradient's point."""
    has_gradient: bool
    precedes_a_name: bool


def lexicon_of(statements: Iterable[Stated], formulas: Iterable[Iterable[Token]]) -> Lexicon:
    """From what the ``statements`` declare, and from how the ``formulas`` use their names."""
    statements, written = list(statements), list(dict.fromkeys(map(tuple, formulas)))
    givens = [each.given for each in statements]
    uses = [use for formula in written for use in _uses(formula)]
    functions = {subject.stem for given in givens if given.kind in FUNCTION_KINDS for subject in given.subjects}
    declared = [(subject.stem, given.shape) for given in givens if given.kind == "shape" for subject in given.subjects]
    timed = (s for given in givens if given.kind in ("shape", "random") for s in given.subjects if "^{#" in s.stem)
    iterates = {letter_of(subject.stem) for subject in timed if not {"i", "j"} & {*dict(subject.slots[-1])}}
    equated = (
        _uses(each.formulas[0]) for each in statements if each.relation == "=" and _is_one_name(each.formulas[0])
    )
    iterates |= {letter_of(own[0].stem) for own in equated if own[0].exponent == "round"} - {"e"}
    values = {subject.stem for given in givens if given.kind not in FUNCTION_KINDS for subject in given.subjects}
    return Lexicon(
        frozenset(functions | {use.stem for use in uses if use.has_gradient}),
        frozenset(subject.stem for given in givens if given.kind == "projection" for subject in given.subjects),
        frozenset(letter_of(stem) for stem, shape in declared if shape != SCALAR and shape[1] == "1"),
        frozenset(iterates | _iterates(uses, values)),
        frozenset(letter_of(use.stem) for use in uses if use.exponent == "1"),
        any(_PLAIN_E.search(spelling(formula)) for formula in written)
        or any(Symbol("E") in g.subjects for g in givens),
        frozenset(_applied(uses, values) - {stem for stem, shape in declared if "1" not in shape}),
        frozenset(
            {use.stem for use in uses if use.stem in _PREFIXES}
            - {u.stem for u in uses if not u.precedes_a_name}
            - values
        ),
        frozenset(collection for formula in written for collection in _sets(formula)),
        frozenset(_hidden(statements)),
    )


def _hidden(statements: list[Stated]) -> Iterator[tuple[str, str]]:
    for left, right in (each.formulas for each in statements if each.relation == "="):
        if _is_one_name(left):
            stem = NameReader(list(left), Lexicon()).read(0)[0].stem
            yield from ((stem, token.text) for token in right if is_letter(token.text))


def _iterates(uses: list[_Use], values: set[str]) -> set[str]:
    """The letters that have a start x^0 or x^1, that are vectors with a round, or that are never without a round."""
    alone = values | {use.stem for use in uses if use.exponent in ("", "power")} | {"e"}
    rounds = [use for use in uses if use.exponent == "round"]
    found = {letter_of(use.stem) for use in rounds} - {letter_of(use.stem) for use in rounds if use.stem in alone}
    shown = (use for use in uses if use.exponent in ("0", "1") or (use.is_vector and use.exponent == "round"))
    return found | {letter_of(use.stem) for use in shown}


def _applied(uses: list[_Use], values: set[str]) -> set[str]:
    """A product would need no brackets around x. One whose factor is never alone would need none around 2x or x²."""
    alone = values | {use.stem for use in uses if not use.bracket}
    always = (use for use in uses if use.stem not in alone)
    found = {use.stem for use in always if use.bracket == "term" or _USUAL_FUNCTION.match(use.stem)}
    return found | {use.stem for use in uses if use.bracket == "point" and use.exponent != "power"} - {"E"}


def _is_one_name(formula: Iterable[Token]) -> bool:
    with suppress(Unreadable):
        tokens = list(formula)
        return NameReader(tokens, Lexicon()).read(0)[1] == len(tokens) and bool(_uses(tuple(tokens)))
    return False


def _sets(formula: tuple[Token, ...]) -> Iterator[str]:
    for position in (k for k, token in enumerate(formula[:-2]) if (token.text, formula[k + 1].text) == (r"\sum", "_")):
        with suppress(Unreadable):
            yield spelling(summed_set(script(list(formula), position + 2)[0]))


@lru_cache(maxsize=4_096)
def _uses(formula: tuple[Token, ...]) -> list[_Use]:
    """The names of a ``formula``, which need not be readable."""
    cursor, found = Cursor(list(formula)), []
    holds_vectors = [False]  # of each open bracket
    bars: list[int] = []  # how many brackets were open where a plain bar opened a norm
    is_gradient = False
    while text := cursor.peek():
        start = cursor.position
        with suppress(Unreadable):
            is_braced = text == "{" and not (start and formula[start - 1].text in _TAKE_ARGUMENTS)  # as a macro's is
            if is_letter(text) or is_braced or text in DECORATIONS or text == r"\mathbb":
                reader = NameReader(cursor.tokens, Lexicon())
                cursor.position = reader.read(start)[1]
                is_gradient = formula[start - 1].text == r"\nabla" and start > 0
                found.append(_use(reader, cursor, holds_vectors[-1], is_gradient))
                found += [use for power in reader.powers for use in _uses(tuple(power))]
                continue
        cursor.position = start + 1
        if text in (r"\|", "||") and bars[-1:] == [len(holds_vectors)]:
            del bars[-1], holds_vectors[-1]
        elif text in (*OPENERS, r"\|", "||"):
            holds_vectors.append(text in (r"\|", "||", r"\lVert", r"\langle") or is_gradient)
            bars += [len(holds_vectors)] * (text not in OPENERS)
        elif text in CLOSERS and holds_vectors[1:]:
            holds_vectors.pop()
        is_gradient = False
    return found


def _use(reader: NameReader, cursor: Cursor, among_vectors: bool, has_gradient: bool) -> _Use:
    """Of the name that ``reader`` has read, and that ends at the ``cursor``."""
    if cursor.peek() == "{" and cursor.peek(1) in BRACKETS and cursor.tokens[cursor.position - 1].text != "}":
        cursor.position += 1  # Q{(x)}
    stem, after = reader.symbol.stem, cursor.peek()
    exponent = _kind_of_exponent(reader.powers[0]) if reader.powers else ""
    if (label := _LABEL.search(stem)) and not has_gradient and after not in BRACKETS:
        is_client = reader.symbol.slots[-1] in ((("i", 1),), (("j", 1),)) and not among_vectors
        stem, exponent = stem[: label.start()], "label" if is_client else "round"
    bracket = ""
    if after in BRACKETS and exponent != "transpose":
        bracket = _kind_of_bracket(cursor.tokens[cursor.position + 1 : cursor.bracket_end(cursor.position + 1)])
    is_last = after in ("+", "-", ",", ";", r"\|", "||", *CLOSERS)
    precedes = not (reader.powers or reader.symbol.slots) and (is_letter(after) or after in DECORATIONS)
    return _Use(stem, exponent, bracket, among_vectors and is_last, has_gradient, precedes)


def _kind_of_exponent(exponent: list[Token]) -> str:
    if (text := spelling(exponent)) in ("0", "1", "T", *TRANSPOSES):
        return text if text.isdigit() else "transpose"
    is_round = any(_ROUND.fullmatch(letter) and count == 1 for letter, count in read_slot(exponent) or ())
    return "round" if is_round else "power"


def _kind_of_bracket(inside: list[Token]) -> str:
    factor = list(dropwhile(lambda token: token.text.isdigit(), inside))
    if factor and not _is_one_name(factor):
        return "other"
    return "point" if not factor or (factor == inside and _uses(tuple(factor))[0].exponent != "power") else "term"
