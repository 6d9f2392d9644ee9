"""Formulas as LaTeX, for a paper or a notebook.

A formula is set from its parsed tree, with nothing simplified, so no text of a user's reaches TeX.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Context, Decimal

from gametools.base.errors import InputError
from gametools.base.text import latex_text, printable
from gametools.formulas.parser import FUNCTIONS, MAX_DIGITS, parse, parse_term
from gametools.formulas.syntax import MINUS_ONE, Comparison, Connective, Node, Number, Operation, Power, Symbol, Term

_SMALL = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_CAPITAL = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
GREEK = (*_SMALL.split(), "omega", *_CAPITAL.split())
SUMS = ("sum", "sum_others")

_NAMES = {"epsilon": r"\varepsilon", "others_mean": "M_{-i}", "others_squares": "S_{-i}", "others_power": "P_{-i}"}
_RELATIONS = {"<=": r"\le", ">=": r"\ge", "!=": r"\ne"}
_SUM_SIGNS = {"sum": r"\sum_{j}", "sum_others": r"\sum_{j \ne i}"}


def symbol_latex(name: str) -> str:
    if name in _NAMES:
        return _NAMES[name]
    stem, *labels = re.sub("[₀-₉]+", lambda low: "_" + unicodedata.normalize("NFKC", low[0]), name).split("_")
    if not (stem and all(labels)):
        return rf"\mathit{{{_word(name, plain=True)}}}"
    if labels[-1:] == ["bar"]:
        return rf"\bar{{{symbol_latex('_'.join([stem, *labels[:-1]]))}}}"
    subscript = f"_{{{','.join(map(_word, labels))}}}" if labels else ""
    return _word(stem) + subscript


def _word(word: str, plain: bool = False) -> str:
    if plain or len(word) == 1 or word.isdigit():
        spelt = unicodedata.name(word[0], "").replace("LAMDA", "LAMBDA").split()
        letter = spelt[-1].title() if "CAPITAL" in spelt else spelt[-1].lower() if spelt else ""
        if len(word) == 1 and spelt[:1] == ["GREEK"] and letter in GREEK:
            return "\\" + letter
        return word.replace("_", r"\_").replace("′", "'")
    bare = word.rstrip("'′")
    if bare != word:
        return (_word(bare) if bare else "") + "'" * (len(word) - len(bare))
    return "\\" + word if word in GREEK else rf"\mathit{{{_word(word, plain=True)}}}"


def node_latex(node: Node) -> str:
    match node:
        case Number(value):
            decimal = Context(prec=MAX_DIGITS).divide(Decimal(value.numerator), Decimal(value.denominator))
            digits, _, scale = str(decimal).partition("E")
            return rf"{digits} \cdot 10^{{{int(scale)}}}" if scale else digits
        case Symbol(name):
            return symbol_latex(name)
        case Comparison(relation, left, right):
            return f"{node_latex(left)} {_RELATIONS.get(relation, relation)} {node_latex(right)}"
        case Connective(name, parts):
            return rf" \text{{ {name} }} ".join(_bracketed(part, isinstance(part, Connective)) for part in parts)
        case Power(base, exponent):
            if exponent * 2 == 1:
                return rf"\sqrt{{{node_latex(base)}}}"
            bare = isinstance(base, Symbol | Number) and not re.search("['^]", node_latex(base))
            return f"{_bracketed(base, not bare and not _is(base, 'abs'))}^{{{exponent}}}"
        case Operation("+", parts):
            first, *rest = (_bracketed(part, _is(part, "+")) for part in parts)
            return first + "".join(f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in rest)
        case Operation("*", parts):
            return _product(parts)
        case Operation("abs", (part,)):
            return rf"\left|{node_latex(part)}\right|"
        case Operation("sum" | "sum_others" as name, (part,)):
            return f"{_SUM_SIGNS[name]} {_factor(part)}"
    return rf"\{node.name}\left({', '.join(map(node_latex, node.parts))}\right)"


def _is(node: Node, *names: str) -> bool:
    return isinstance(node, Operation) and node.name in names


def _bracketed(node: Node, needed: bool) -> str:
    return rf"\left({node_latex(node)}\right)" if needed else node_latex(node)


def _factor(term: Term, followed: bool = False) -> str:
    text = node_latex(term)
    needed = _is(term, "+") or text[0] == "-" or (followed and r"\sum" in text and _is(term, "*", *SUMS))
    return rf"\left({text}\right)" if needed else text


def _product(parts: tuple[Term, ...]) -> str:
    def row(terms: list[Term]) -> str:
        texts = [_factor(term, followed=index < len(terms)) for index, term in enumerate(terms, start=1)]
        return texts[0] + "".join(
            (r" \cdot " if re.match(r"\d|\\frac", text) else r" \, ") + text for text in texts[1:]
        )

    if parts[0] == MINUS_ONE:
        return "-" + row(list(parts[1:]))
    below = [part.base for part in parts if isinstance(part, Power) and part.exponent == -1]
    above = [part for part in parts if not (isinstance(part, Power) and part.exponent == -1)]
    if not (above and below):
        return row(list(parts))
    top, bottom = (node_latex(terms[0]) if len(terms) == 1 else row(terms) for terms in (above, below))
    return rf"\frac{{{top}}}{{{bottom}}}"


def _set(prose: str, words: Callable[[str], str], formula: Callable[[str], str]) -> str:
    """Prose has its formulas between backticks. One that is outside the grammar stays text."""
    pieces = []
    for index, piece in enumerate(prose.split("`")):
        read = parse if re.search("[<=>≤≥≠]", piece) else parse_term
        try:
            pieces.append(formula(node_latex(read(piece, FUNCTIONS + SUMS))) if index % 2 else words(piece))
        except InputError:
            pieces.append(words(piece))
    return "".join(pieces)


def prose_text(prose: str) -> str:
    return prose.replace("`", "")


def prose_latex(prose: str) -> str:
    return _set(prose, latex_text, "${}$".format)


def text_html(text: str) -> str:
    """The classes stop a notebook from typesetting what has dollar signs."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{html.escape(printable(text))}</span>' if text else ""


def prose_html(prose: str, words: Callable[[str], str] = text_html) -> str:
    return _set(prose, words, lambda latex: rf"\({html.escape(latex, quote=False)}\)")


def formulas(texts: Iterable[object], between: str = ", ") -> str:
    """Prose that lists these formulas."""
    return between.join(f"`{text}`" for text in texts)
