"""Read the givens: relations, declarations such as x ∈ ℝ^d, statements in words, and the quantifier of each.

No word is dropped, since a given that is read too widely proves what is false.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from gametools.formulas.printing import latex
from gametools.formulas.tree import CALLS, MEANS, Node, Symbol, named
from gametools.latex.doubts import read_formula
from gametools.latex.macros import Macro, expand_all
from gametools.latex.names import Lexicon, NameReader, is_letter
from gametools.latex.problem import CLIENT_LETTERS, INDEX_LETTERS, Given
from gametools.latex.tokens import RELATION_SIGNS, Token, Unreadable, outermost, spelling, split, tokenize
from gametools.latex.typography import GAP, plain, require_shallow

MAX_CHARACTERS = 2_000
_FIRST_WORD = re.compile(r"\s(?:is|are|(?=minimi[sz]es|random|(?:mutually )?independent|convex|symmetric))\s*\b", re.I)
_PROPERTIES = {
    "random": r"random(?: variables?| vectors?)?",
    "independent": r"(?:mutually )?independent(?: random (?:variables|vectors))?(?: of (.+))?",
    "fixed": r"fixed|deterministic|not random",
    "positive": r"positive",
    "nonnegative": r"non-?negative",
    "symmetric": r"symmetric(?: matrix)?",
    "projection": r"(?:euclidean )?projections?",
    "function": r"differentiable|functions?",
    "convex": r"convex",
    "integer": r"integers?",
    "strongly convex": r"(.+?) ?-+ ?strongly[ -]convex",
    "smooth": r"(.+?) ?-+ ?(?:lipschitz[ -])?smooth",
    "Lipschitz": r"(.+?) ?-+ ?lipschitz(?: continuous)?",
    "minimizer": r"minimi[sz]e(?:s|r of) (.+)",
    "measurable": r"(.+?) ?-+ ?measurable",
}
_REWORDINGS = [
    (r"^(?:[Ee]ach|[Ee]very|[Aa]ll) (?=.* (?:is|are) )", ""),
    (r"^(\S+?) ?(?::|\\colon) ?(?:\\mathbb ?\{?R\}?|\\R)\S* ?\\to ?(?:\\mathbb ?\{?R\}?|\\R)(?= is )", r"\1"),
    (r"^\\nabla (.+?) (?:is|are) (.+?) ?-+ ?[lL]ipschitz(?: continuous)?", r"\1 is \2-smooth"),
    (r"(?::?=|\\in) ?\\arg ?\\?min(?: ([^\s(]+)|_\{?(\\?\w+)\}? (\S+)\(\2\))$", r" minimizes \1\3"),
    (r"^(\S+)_1, ?\\[lc]?dots ?, ?\1_([Nn]) (?!.*[_^]\{?\(?i)(.*)", r"\1_i \3 for all i \\in [\2]"),
]
_SET = re.compile(r"\\mathbb \{?([RZN])\}?(?:\^\{?(\w+?)(?:\\times (\w+))?\}?|[_^]\{?(\+|\+\+|>0|\\ge 0)\}?)?")
_LIKE_A_KNOWN_SET = re.compile(r"(\\math(bf|rm|sf) \{?)?[RZN]|\\Delta|\\mathbb|\\\{|\[")
_WAYS = ("<", r"\le"), (">", r"\ge")
_ZERO, _ONE = [Token("0", 0)], [Token("1", 0)]
_QUANTIFIER = re.compile(r"(?:\bfor (?:all|each|every|any)\b|\\forall|\bfor\b)(.*)$")
_GAP = re.compile(r"(?:,|\\q?quad|\\[ ,;]|\s)*$")
_INDEX = r"(?:[a-z]|\\tau|\\ell)"
_INDICES = re.compile(rf"\s*([ijkt](?:\s*,\s*[ijkt])*|{_INDEX}(?=\s*\\in\s*\[))\s*(?:\\in\s*\[(\w)\])?\s*")
_LISTED = re.compile(r"(?<!^[ijkt])(?:,|\\q?quad)(\s*[ijkt](?:\s*,\s*[ijkt])*\s*\\in\s*\[\w\])$")
_DOTS = re.compile(
    rf"(?<![^\s,])({_INDEX})\s*(?:=|\\in\s*\\\{{)\s*(?:(0)\s*,(?:\s*1\s*,(?:\s*2\s*,)?)?|1\s*,(?:\s*2\s*,)?)\s*"
    r"(?:\\[lc]?dots|\.\.\.|…)\s*,?\s*(\w(?:\s*[+-]\s*\d)?)\s*(?:\\\})?$"
)
_BOUNDED = re.compile(
    rf"\s*(?:[01]\s*(?:\\leq?|≤)\s*)?(?![ij])({_INDEX})\s*"
    r"(?:(?:\\geq?|≥)\s*[01]|>\s*0|(?:\\leq?|≤|<)\s*[a-zA-Z](?:\s*[+-]\s*1)?)\s*"
)
_POINTS = re.compile(r"((?:[\w\\{}' ]|,)+?)(?:\\in\s*(?:\\mathbb ?\{?R\}?|\\R)(?:\^\{?\w\}?)?)?\s*")
_APART = r"\s*([ijk])\s*(?:\\neq?|≠|\\not\s*=)\s*([ijk])\s*"
_ALWAYS = re.compile(r"[ ,]+(?:almost surely|a\.s\.?|always)(?=$|[ ,])")
_WORDS = (
    "or if iff when whenever where unless then else otherwise except with without not implies some given provided "
    "only on in over such that holds let set all any at as by [a-z]{4,}"
)
_CONDITION = re.compile(rf"(?<![^\s,(])({_WORDS.replace(' ', '|')})(?![^\s,])", re.IGNORECASE)


@dataclass(frozen=True)
class Stated:
    """A given whose formulas are still tokens: how they are cut up depends on the other givens."""

    given: Given
    formulas: tuple[tuple[Token, ...], ...] = ()
    relation: str = ""
    distinct: tuple[tuple[str, ...], ...] = ()
    is_bound: bool = False
    """Whether it only gives the range of another statement's index."""

    def parsed(self, lexicon: Lexicon) -> Given:
        try:
            return self._parsed(lexicon)
        except Unreadable:
            if self.relation == "=" and len(self.formulas[0]) < 5:
                with suppress(Unreadable):  # a function stands with no point only in the definition of one
                    return as_combination(self._parsed(Lexicon()), lexicon.functions)
            raise

    def _parsed(self, lexicon: Lexicon) -> Given:
        terms = tuple(read_formula(formula, lexicon) for formula in self.formulas)
        if self.relation:
            letters = {letter for term in terms for letter in term.free_letters}
            pairs = tuple(pair for pair in self.distinct if letters.intersection(pair))
            terms = (Node(RELATION_SIGNS[self.relation], terms, distinct=pairs),)
        given = replace(self.given, terms=self.given.terms + terms)
        points = {node.args[0] for node in given.nodes() if node.op in CALLS}
        for name in sorted(dict(given.quantified).keys() - {*INDEX_LETTERS}) if not self.is_bound else ():
            is_slot = any(name in symbol.letters for symbol in given.symbols())
            if (named(name) in points) == is_slot or (not is_slot and any(node.op in MEANS for node in given.nodes())):
                raise Unreadable(f"`for all {name}` is read of an index, or of a function's point with no expectation")
        is_pairwise = given.kind == "independent" and len({subject.stem for subject in given.subjects}) == 1
        for first, second in self.distinct:
            own = {first, second} & given.free_letters
            if own and given.kind not in ("shape", "relation") and not (len(own) == 2 and is_pairwise):
                raise Unreadable(rf"{first} \ne {second} can only limit a relation")
        return given


def read_given(text: str, source: str, macros: dict[str, Macro]) -> list[Stated]:
    """The statements in one given's ``text``, under the ``macros``. ``source`` names it in messages."""
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"it has over {MAX_CHARACTERS:,} characters")

    def tokens(formula: str) -> list[Token]:
        expanded = expand_all(formula, 0, macros)
        require_shallow(expanded)
        return [token for token in plain(expanded) if token.text != GAP]

    text = re.sub(r"(?<![_^{])\\text\{( [^{}]*|[^{}]* |-[^{}]*)\}", r" \1 ", text.partition("%")[0])
    text = " ".join(re.sub(r"\$|\\[()]", " ", text).split()).rstrip(".,")
    found: list[Stated] = []
    for clause in filter(None, map(str.strip, re.split(r"(?<!\\);(?![^(;=<>,]*\))", text))):
        clause, distinct, quantified, bounds, points = qualified(_reworded(clause))
        quantified += tuple((name.stem, "") for name in (_names(tokens(points)) if points else ()))
        if verb := _FIRST_WORD.search(clause):
            own = _in_words(clause[: verb.start()], clause[verb.end() :], tokens)
        else:
            require_no_condition(clause)
            own = _in_symbols(tokens(re.sub(r"\band\b", ",", clause)))
        own += [replace(each, is_bound=True) for each in _in_symbols(tokens(bounds))] if bounds else []
        found += [
            replace(e, given=replace(e.given, source=source, quantified=quantified), distinct=distinct) for e in own
        ]
    return found


def _reworded(clause: str) -> str:
    for pattern, wording in _REWORDINGS:
        clause = re.sub(pattern, wording, clause)
    return clause


def _names(tokens: list[Token]) -> tuple[Symbol, ...]:
    symbols = []
    for part in filter(None, split(tokens, ",")):
        reader = NameReader(part, Lexicon(iterates=frozenset(token.text for token in part)), declaring=True)
        symbol, end = reader.read(0)
        if end < len(part) or reader.powers:
            raise Unreadable(f"{spelling(part)} is not one name")
        symbols.append(symbol)
    if not symbols:
        raise Unreadable("a name is missing")
    return tuple(symbols)


def _in_words(subject: str, predicate: str, tokens: Callable[[str], list[Token]]) -> list[Stated]:
    listed = tokens(re.sub(r"\band\b", ",", subject))
    found = []
    if outermost(listed, [r"\in"]):
        found, listed = _in_symbols(listed), split(listed, [r"\in"])[0]
    subjects = _names(listed)
    for phrase in re.split(r",? and |, (?![^ ]+(?:,|$)(?<!convex)(?<!smooth)(?<!random)(?<!independent))", predicate):
        phrase = re.sub(r"^(?:an?|the) (?!-)", "", phrase.strip())
        matches = ((kind, re.fullmatch(pattern, phrase, re.IGNORECASE)) for kind, pattern in _PROPERTIES.items())
        kind, match = next(((kind, match) for kind, match in matches if match), ("", None))
        if match is None or (match.groups() and re.search(r"(?<![\\a-zA-Z{])[a-zA-Z]{3}", match[1] or "")):
            raise Unreadable(
                f"{phrase!r} is not one of: random, fixed, independent, L-smooth, convex, m-strongly convex, "
                "G-Lipschitz, differentiable, minimizes F, a projection, symmetric, positive, an integer, measurable"
            )
        detail = tokens(match[1]) if match.groups() and match[1] else []
        if kind == "independent":
            if detail and len(subjects) + len(_names(detail)) > 2:
                raise Unreadable('"independent of" takes one name on each side. List the names, as in X, Y independent')
            found.append(Stated(Given(kind, subjects + (_names(detail) if detail else ()))))
        elif kind == "minimizer":
            points = [Node("name", symbol=point) for point in subjects]
            found += [Stated(Given(kind, (function,), (point,))) for function in _names(detail) for point in points]
        elif kind in ("positive", "nonnegative"):
            found += [relation(_ZERO, "<" if kind == "positive" else r"\le", each) for each in split(listed, ",")]
        elif kind == "measurable":
            found.append(Stated(Given(kind, subjects, (Node("field", symbol=_names(detail)[0]),))))
        else:
            found += [Stated(Given(kind, (each,)), (tuple(detail),) if detail else ()) for each in subjects]
    return found


def _in_symbols(tokens: list[Token]) -> list[Stated]:
    """Commas separate statements, and also list the names that one statement is about."""
    signs = {*RELATION_SIGNS, ":=", r"\in"}
    found: list[Stated] = []
    waiting: list[list[Token]] = []
    open_bound: tuple[str, ...] = ()  # the signs that could go on from a statement such as 0 < x
    for part in filter(None, split(tokens, ",")):
        places, sides = outermost(part, signs), split(part, signs)
        if not places:
            waiting.append(part)
            continue
        relations = [part[place].text.lstrip(":") for place in places]
        if relations[0] in open_bound and not spelling(sides[0])[:1].isdigit():
            raise Unreadable("in a < x, y < b the bounds may be on one name each, or on both. Give them apart")
        for first in (*waiting, sides[0]):
            for sign, left, right in zip(relations, [first, *sides[1:]], sides[1:], strict=False):
                if sign == r"\in":
                    found += _membership(left, right)
                elif (sign, spelling(right)) != ("<", r"\infty"):
                    found.append(relation(left, sign, right))
        is_bound = len(sides) == 2 and spelling(sides[0]).lstrip("-").isdigit()
        waiting, open_bound = [], next((way for way in _WAYS if is_bound and relations[0] in way), ())
    if waiting or not tokens:
        raise Unreadable("it is neither a relation nor a statement such as `X random` or `F is L-smooth`")
    return found


def relation(left: Sequence[Token], sign: str, right: Sequence[Token]) -> Stated:
    return Stated(Given("relation"), (tuple(left), tuple(right)), sign)


def _membership(element: list[Token], collection: list[Token]) -> list[Stated]:
    text = spelling(collection)
    if text[:1] in ("(", "[") and text[-1] in (")", "]") and len(ends := split(collection[1:-1], ",")) == 2:
        bounds = [relation(ends[0], "<" if text[0] == "(" else r"\le", element)]
        bounds.append(relation(element, "<" if text[-1] == ")" else r"\le", ends[1]))
        return [bound for bound, end in zip(bounds, ends, strict=True) if r"\infty" not in spelling(end)]
    if spelling(element) in CLIENT_LETTERS and text == "[N]":
        return [Stated(Given("integer", (Symbol("N"),)))]
    subjects = _names(element)
    if re.fullmatch(rf"(?![ijk]){_INDEX}", spelling(element)) and re.fullmatch(r"\[\w\]", text):
        bounds = [relation(_ONE, r"\le", element), relation(element, r"\le", collection[1:-1])]
        return [Stated(Given("integer", subjects)), *bounds]
    if text == r"\{0,1\}":
        square = [Token("(", 0), *element, *tokenize(")^2")]
        return [relation(square, "=", element), relation(_ZERO, r"\le", element), relation(element, r"\le", _ONE)]
    if known := _SET.fullmatch(text):
        field, rows, columns, sign = known.groups()
        if all(size.isdigit() or is_letter(size) for size in (rows, columns) if size) and (field == "R" or not rows):
            found = [Stated(Given("shape", subjects, shape=(rows or "1", columns or "1")))]
            found += [Stated(Given("integer", subjects))] * (field != "R")
            positive = "<" if sign in ("++", ">0") or (field, sign) == ("N", "+") else r"\le"
            return found + [relation(_ZERO, positive, element)] * bool(sign or field == "N")
    elif not _LIKE_A_KNOWN_SET.match(text):
        return [Stated(Given("member", (*subjects, _names(collection)[0])), (tuple(element),))]
    raise Unreadable(rf"{text} is not an interval, \mathbb{{R}}^d, \mathbb{{R}}^{{d \times d}} or \mathbb{{Z}}")


class Qualified(NamedTuple):
    clause: str
    distinct: tuple[tuple[str, ...], ...] = ()
    """Two indices, if it holds only where they differ."""
    quantified: tuple[tuple[str, str], ...] = ()
    bounds: str = ""
    """What the quantifier says of its index, as a given."""
    points: str = ""
    """The names listed after "for all", if some are no indices."""


def qualified(clause: str) -> Qualified:
    """``clause`` without its quantifier, and what that says."""
    clause = _DOTS.sub(_as_range, _ALWAYS.sub("", clause))
    if quantifier := _QUANTIFIER.search(clause) or _LISTED.search(clause):
        rest = _GAP.sub("", clause[: quantifier.start()])
        if pair := re.fullmatch(_APART, quantifier[1]):
            return Qualified(rest, (pair.groups(),))
        if bounded := _BOUNDED.fullmatch(quantifier[1]):
            return Qualified(rest, (), ((bounded[1], ""),), bounded[0])
        if listed := _INDICES.fullmatch(quantifier[1]):
            quantified = tuple((letter.strip(), listed[2] or "") for letter in listed[1].split(","))
            bounds = (rf"{letter} \in [{last}]" for letter, last in quantified if last and letter not in CLIENT_LETTERS)
            return Qualified(rest, (), quantified, ", ".join(bounds))
        if (points := _POINTS.fullmatch(quantifier[1])) and re.match(
            r"for (all|each|every|any)|\\forall", quantifier[0]
        ):
            return Qualified(rest, points=points[1])
        raise Unreadable("a given holds for all values of its indices, and for all points or for one")
    if pair := re.search(rf"(?:,|\\q?quad|\\[ ,;]){_APART}$", clause):
        return Qualified(clause, (pair.groups(),))
    return Qualified(clause)


def _as_range(dots: re.Match[str]) -> str:
    letter, zero, last = dots.groups()
    return rf"{letter} \in [{last}]" if not zero and len(last) == 1 else rf"{zero or 1} \le {letter} \le {last}"


def require_no_condition(clause: str) -> None:
    """Refuse a word among the symbols of ``clause``, whose letters would be read as a product."""
    if word := _CONDITION.search(clause):
        raise Unreadable(f'"{word[1]}" is not read. A given is a relation that always holds: check each case by itself')


def as_combination(given: Given, functions: frozenset[str]) -> Given:
    """``given``, an equation read with its ``functions`` as plain names, as the definition of one of them."""
    name, body = given.terms[0].args

    def has_function(node: Node) -> bool:
        return any(symbol.stem in functions for symbol in node.symbols())

    def marked(node: Node) -> Node:
        carriers = [has_function(child) for child in node.args]
        if node.op == "name" and node.symbol.stem in functions - {name.symbol.stem}:
            return replace(node, op="function")
        is_scaled = (node.op == "multiply" and sum(carriers) == 1) or (node.op == "divide" and not carriers[1])
        if not (is_scaled or node.op in ("sum", "negate") or (node.op == "add" and all(carriers))) or not any(carriers):
            raise Unreadable(f"{latex(body)} is not a weighted sum of other declared functions")
        return node.over(
            *(marked(child) if carries else child for child, carries in zip(node.args, carriers, strict=True))
        )

    if name.op != "name" or name.symbol.slots or name.symbol.stem not in functions:
        raise Unreadable(f"{latex(name)} is not a declared function with no subscript")
    return Given("combination", (name.symbol,), (marked(body),), source=given.source)
