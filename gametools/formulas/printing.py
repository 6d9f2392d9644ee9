"""A tree as LaTeX, with the brackets that leave it one reading; and prose that has formulas in it.

Nothing is simplified. The LaTeX holds only the table's commands, the letters of names, and what `latex.opaque` found
harmless, so no command of a user's reaches TeX.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Context, Inexact
from fractions import Fraction

from gametools.base.errors import InputError
from gametools.base.text import latex_text, printable
from gametools.formulas.infix import GAMES, MAX_DIGITS, parse, parse_term
from gametools.formulas.operators import OPERATORS
from gametools.formulas.tree import ARGMIN, CALLS, INDICATOR, NO_SYMBOL, USUAL, Node, Symbol

_SMALL = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_CAPITAL = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
GREEK = (*_SMALL.split(), "omega", *_CAPITAL.split())
_NAMES = {"epsilon": r"\varepsilon", "others_mean": "M_{-i}", "others_squares": "S_{-i}", "others_power": "P_{-i}"}
_CLOSED = (
    "name",
    "described",
    "dot",
    "norm",
    "1-norm",
    "max-norm",
    "other norm",
    "abs",
    "floor",
    "ceiling",
    "map",
    "opaque",
    "identity",
    *CALLS,
)


def latex(node: Node, spell: Callable[[Symbol], str] = str) -> str:
    """``spell`` gives the LaTeX of a symbol. One that was read from LaTeX is its own."""
    operator = OPERATORS[node.op]
    if node.op == "number":
        return _number(node.number)
    if node.op == "divide" and node.args[2:]:
        return latex(node.over(node.args[0], Node("multiply", node.args[1:])), spell)
    if node.op == "call" and node.body.symbol.stem.startswith(ARGMIN):
        return rf"(\inf {spell(node.symbol)})"
    if collection := _collection(node):
        return rf"\sum_{collection} {_operand(node.body.args[1], 'sums', spell)}"
    if node.op == "expect" and len(node.conditions) == 1 and node.args[1].args and node.args[1].op == "field":
        drawn = re.sub(r"^.*?\\setminus ", "", str(node.args[1].symbol))
        return rf"\mathbb{{E}}_{{{drawn}[{latex(node.body, spell)}]"
    operands = [_operand(each, operator.brackets, spell) for each in node.operands]
    if node.op == "add":
        pairs = zip(node.args, operands, strict=True)
        first, *rest = (latex(term, spell) if term.op == "negate" else text for term, text in pairs)
        return first + "".join(f" - {text[1:]}" if text[0] == "-" else f" + {text}" for text in rest)
    if node.op == "multiply":
        return _product(node.args, operands)
    if node.op in ("and", "or"):
        pairs = zip(node.args, operands, strict=True)
        return operator.latex.join(f"({text})" if part.op in ("and", "or") else text for part, text in pairs)
    if node.op in ("power", "matrix power"):
        operands[1] = latex(node.args[1], spell)
    given = ", ".join(latex(each, spell) for each in node.conditions)
    return operator.latex.format(
        *operands,
        all=", ".join(operands),
        symbol=node.symbol and spell(node.symbol).removesuffix("{}"),
        limits=node.index and _limits(node, spell),
        text=node.text,
        above=" > 0" * len(node.args[2:]),
        given=given and rf" \mid {given}",
    )


def _collection(node: Node) -> str:
    """The {i ∈ S} of a sum over a set."""
    weight = node.body.body.symbol if node.op == "sum" and node.body.op == "multiply" else NO_SYMBOL
    is_own = weight.stem.startswith(INDICATOR + r"{{# \in") and weight.letters[0] == node.index
    return str(weight)[len(INDICATOR) + 1 : -1] if is_own else ""


def _number(value: Fraction) -> str:
    context = Context(prec=MAX_DIGITS)
    digits, _, scale = str(context.divide(value.numerator, value.denominator)).partition("E")
    if context.flags[Inexact]:
        return rf"{'-' * (value < 0)}\frac{{{abs(value.numerator)}}}{{{value.denominator}}}"
    return rf"{digits} \cdot 10^{{{int(scale)}}}" if scale else digits


def _operand(node: Node, brackets: str, spell: Callable[[Symbol], str]) -> str:
    text = latex(node, spell)
    if brackets == "base":
        is_closed = text.isdigit() or (node.op in _CLOSED and not (node.op == "name" and re.search("['^]", text)))
        return text if is_closed else f"({text})"
    return f"({text})" if brackets == "sums" and (node.op == "add" or text[0] == "-") else text


def _product(factors: tuple[Node, ...], texts: list[str]) -> str:
    product = texts[0]
    for before, text in zip(factors, texts[1:], strict=False):
        while before.op == "multiply":
            before = before.args[-1]
        if before.index or OPERATORS[before.op].closed_form:  # it would take in what follows
            product = f"({product})"
        is_mixed_number = before.op == "number" and re.match(r"\\frac\{\d+\}\{\d+\}", text)
        needs_dot = is_mixed_number or text[0].isdigit() or (text[0] == "(" and before.op == "name")
        product += (r" \cdot " if needs_dot else " ") + text
    return product


def _limits(node: Node, spell: Callable[[Symbol], str]) -> str:
    skipped = [rf"{node.index} \ne {latex(each, spell)}" for each in node.skipped]
    if node.last == USUAL:
        return f"_{{{', '.join(skipped) or node.index}}}"
    return f"_{{{', '.join([f'{node.index}={latex(node.first, spell)}', *skipped])}}}^{{{latex(node.last, spell)}}}"


def symbol_latex(name: str) -> str:
    """The LaTeX of a name that the infix reader read, such as mu_bar."""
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


def _set(prose: str, words: Callable[[str], str], formula: Callable[[str], str]) -> str:
    """Prose has its formulas between backticks. One that is outside the grammar stays text."""
    pieces = []
    for index, piece in enumerate(prose.split("`")):
        read = parse if re.search("[<=>≤≥≠]", piece) else parse_term
        try:
            pieces.append(formula(latex(read(piece, GAMES), _spelled)) if index % 2 else words(piece))
        except InputError:
            pieces.append(words(piece))
    return "".join(pieces)


def _spelled(symbol: Symbol) -> str:
    return symbol_latex(symbol.stem)


def prose_text(prose: str) -> str:
    return prose.replace("`", "")


def prose_latex(prose: str) -> str:
    return _set(prose, latex_text, "${}$".format)


def text_html(text: str) -> str:
    """The classes stop a notebook from typesetting what has dollar signs."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{html.escape(printable(text))}</span>' if text else ""


def prose_html(prose: str, words: Callable[[str], str] = text_html) -> str:
    return _set(prose, words, lambda formula: rf"\({html.escape(formula, quote=False)}\)")


def formulas(texts: Iterable[object], between: str = ", ") -> str:
    """Prose that lists these formulas."""
    return between.join(f"`{text}`" for text in texts)
