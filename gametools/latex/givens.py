"""Read the givens: relations, declarations such as x ∈ ℝ^d, and statements in words."""

import re
from collections.abc import Callable
from dataclasses import replace

from gametools.latex.layout import GAP, plain, require_shallow
from gametools.latex.macros import Macro, expand_all
from gametools.latex.names import Lexicon, NameReader, is_letter
from gametools.latex.qualifiers import qualified, require_no_condition
from gametools.latex.stated import Stated
from gametools.latex.tokens import Token, Unreadable, outermost, spelling, split, tokenize
from gametools.latex.tree import CLIENT_LETTERS, RELATIONS, Given, Node, Symbol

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
    for clause in filter(None, map(str.strip, re.split(r"(?<!\\);", text))):
        clause, apart, quantified, bounds, points = qualified(_reworded(clause))
        quantified += tuple((name.stem, "") for name in (_names(tokens(points)) if points else ()))
        if verb := _FIRST_WORD.search(clause):
            own = _in_words(clause[: verb.start()], clause[verb.end() :], tokens)
        else:
            require_no_condition(clause)
            own = _in_symbols(tokens(re.sub(r"\band\b", ",", clause)))
        own += _in_symbols(tokens(bounds)) if bounds else []
        found += [replace(e, given=replace(e.given, source=source, quantified=quantified), apart=apart) for e in own]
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
            points = [Node("name", value=point) for point in subjects]
            found += [Stated(Given(kind, (function,), (point,))) for function in _names(detail) for point in points]
        elif kind in ("positive", "nonnegative"):
            found += [_relation(_ZERO, "<" if kind == "positive" else r"\le", each) for each in split(listed, ",")]
        elif kind == "measurable":
            found.append(Stated(Given(kind, subjects, (Node("field", value=_names(detail)[0]),))))
        else:
            found += [Stated(Given(kind, (each,)), (tuple(detail),) if detail else ()) for each in subjects]
    return found


def _in_symbols(tokens: list[Token]) -> list[Stated]:
    """Commas separate statements, and also list the names that one statement is about."""
    signs = {*RELATIONS, ":=", r"\in"}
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
            for relation, left, right in zip(relations, [first, *sides[1:]], sides[1:], strict=False):
                if relation == r"\in":
                    found += _membership(left, right)
                elif (relation, spelling(right)) != ("<", r"\infty"):
                    found.append(_relation(left, relation, right))
        is_bound = len(sides) == 2 and spelling(sides[0]).lstrip("-").isdigit()
        waiting, open_bound = [], next((way for way in _WAYS if is_bound and relations[0] in way), ())
    if waiting or not tokens:
        raise Unreadable("it is neither a relation nor a statement such as `X random` or `F is L-smooth`")
    return found


def _relation(left: list[Token], relation: str, right: list[Token]) -> Stated:
    return Stated(Given("relation"), (tuple(left), tuple(right)), relation)


def _membership(element: list[Token], collection: list[Token]) -> list[Stated]:
    text = spelling(collection)
    if text[:1] in ("(", "[") and text[-1] in (")", "]") and len(ends := split(collection[1:-1], ",")) == 2:
        bounds = [_relation(ends[0], "<" if text[0] == "(" else r"\le", element)]
        bounds.append(_relation(element, "<" if text[-1] == ")" else r"\le", ends[1]))
        return [bound for bound, end in zip(bounds, ends, strict=True) if r"\infty" not in spelling(end)]
    if spelling(element) in CLIENT_LETTERS and text == "[N]":
        return [Stated(Given("integer", (Symbol("N"),)))]
    subjects = _names(element)
    if spelling(element) == "t" and re.fullmatch(r"\[\w\]", text):
        bounds = [_relation(_ONE, r"\le", element), _relation(element, r"\le", collection[1:-1])]
        return [Stated(Given("integer", subjects)), *bounds]
    if text == r"\{0,1\}":
        square = [Token("(", 0), *element, *tokenize(")^2")]
        return [_relation(square, "=", element), _relation(_ZERO, r"\le", element), _relation(element, r"\le", _ONE)]
    if known := _SET.fullmatch(text):
        field, rows, columns, sign = known.groups()
        if all(size.isdigit() or is_letter(size) for size in (rows, columns) if size) and (field == "R" or not rows):
            found = [Stated(Given("shape", subjects, shape=(rows or "1", columns or "1")))]
            found += [Stated(Given("integer", subjects))] * (field != "R")
            positive = "<" if sign in ("++", ">0") or (field, sign) == ("N", "+") else r"\le"
            return found + [_relation(_ZERO, positive, element)] * bool(sign or field == "N")
    elif not _LIKE_A_KNOWN_SET.match(text):
        return [Stated(Given("member", (*subjects, _names(collection)[0])), (tuple(element),))]
    raise Unreadable(rf"{text} is not an interval, \mathbb{{R}}^d, \mathbb{{R}}^{{d \times d}} or \mathbb{{Z}}")
