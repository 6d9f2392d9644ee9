"""Read what a sentence says of a name in words, as in "let f be convex and L-smooth" or "a symmetric matrix A".

Each property is put in the wording of a `% given:` comment. One that is qualified in a way not known here is left out.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gametools.latex.sentences import FORMULA, Sentence

_CONSTANT = r"(§\d+§) ?[-–]* ?"
_WORDINGS = {
    rf"{_CONSTANT}strongly[ -]convex": "{0} is {1}-strongly convex",
    rf"{_CONSTANT}(?:lipschitz[ -])?smooth|{_CONSTANT}gradient lipschitz": "{0} is {1}-smooth",
    rf"{_CONSTANT}lipschitz(?:[ -]continuous)? gradients?": "{0} is {1}-smooth",
    rf"{_CONSTANT}lipschitz(?:[ -]continuous)?": "{0} is {1}-Lipschitz",
    r"(?:strictly |strongly )?convex": "{0} is convex",
    r"(?:twice )?(?:continuously )?differentiable": "{0} is differentiable",
    r"symmetric": "{0} is symmetric",
    r"(?:strictly )?positive(?![ -](?:semi|def))": "{0} is positive",
    r"non-?negative(?![ -]def)": "{0} is nonnegative",
    r"(?:strictly )?negative(?![ -](?:semi|def))": "{0} < 0",
    r"integers?|natural numbers?": "{0} is an integer",
    r"reals?(?! (?:vector|matri|symm|func|seq|random|valued)|-)|scalars?": r"{0} \in \mathbb{{R}}",
    r"random": "{0} is random",
    r"(?:mutually )?independent(?! of)|i\.i\.d\.?": "{0} is independent",
    r"deterministic": "{0} is fixed",
    r"(?:euclidean |orthogonal )?projection(?: operator)?": "{0} is a projection",
}
_NOUNS = r"functions?|objective|loss|numbers?|constants?|vectors?|variables?|matrix|matrices|parameters?|step ?size"
_IDLE = rf"an?|the|and|also|both|any|some|arbitrary|fixed|closed|proper|continuous|{_NOUNS}"
_PHRASE = rf"(?:(?:{'|'.join(_WORDINGS)}|{_IDLE})(?![\w-])[ ,]*)+"
_SUBJECTS = r"§\d+§(?:(?: ?,| and| ?, and) §\d+§)*"
_AFTER = re.compile(
    rf"(?P<subjects>{_SUBJECTS}|\bit) (?:is|are|be|(?:is|are) assumed to be|to be|has|denotes?|for(?= the \w+ proj)) "
    rf"(?P<phrase>{_PHRASE})",
    re.IGNORECASE,
)
_BEFORE = re.compile(
    rf"(?:^|(?<=\bgiven )|(?<=\bfor )|(?<=\ball )|(?<=\bevery )|(?<=\beach )|\b(?=an? |the |any |some ))"
    rf"(?P<phrase>{_PHRASE})(?P<subjects>{_SUBJECTS})(?! ?-)",
    re.IGNORECASE,
)
_MINIMIZER = re.compile(
    r"(§\d+§) (?:(?:is|be|denotes?) (?:an?|the) (?:unique |global )*minimi[sz]er of|minimi[sz]es) (§\d+§)"
    r"(?!,? (?:o[nv]|in|subject|s\.t|such|under|among|with|plus))"
)
_WITH_MINIMIZER = re.compile(
    r"(§\d+§),? with (?:an? |the )?(?:unique |global )*minimi[sz]er (§\d+§)(?=\s*(?:[.;]|$|,? and\b))"
)
_ON_ALL_POINTS = re.compile(r"[^:]+(?::\\mathbb \{?R\}?(?:\^\{?\w\}?)?\\(?:to|rightarrow) .*)?")
_BOUNDED = re.compile(
    r"(§\d+§) (?:is |be )?(?:[\w -]+ and (?:is )?)?"
    r"(?:bounded (?:from )?below by|lower[ -]bounded by|never falls below) (§\d+§)"
)
POINT = r"\varkappa"
"""Stands for any point of a function."""
_VECTORS = re.compile(r"(§\d+§) (?:is|are|be) (?:\w+ ){0,3}(?:vector|point)s? in (§\d+§)")
_SUBSET = re.compile(r"(§\d+§) (?:is|be|denotes?) (?:an?|any|the|some) (?:sub)?set of (§\d+§) \w+s\b(?! [a-z])")
_QUALIFIER = re.compile(
    r"(?:in|on|over|with respect|w\.r\.t|at|near|around|along|outside|under|of|from|given|relative)\b"
)
_EVERYWHERE = re.compile(r"in the euclidean norm|(?:on|over|in) \\mathbb \{?R\}?(?![_}]|\^\{?\+)", re.IGNORECASE)
_DOMAIN = re.compile(r"(?:on|over) (?:\w+ ){0,3}(?:\\Omega|\\mathcal \{?\w\}?|[A-Z])(?![\w^_(])")


class Property(NamedTuple):
    """``wording`` is said of the formula with the number ``subject``, by the words ``span`` of the sentence."""

    subject: int
    wording: str
    span: tuple[int, int]
    is_on_a_domain: bool = False


def properties(
    sentence: Sentence, name: Callable[[int], str], latex: Callable[[int], str], it: str
) -> Iterator[Property]:
    """``name`` and ``latex`` give a formula's subject and its whole text. ``it`` is the last function declared."""
    text = sentence.text
    for match in _MINIMIZER.finditer(text):
        point, function = (int(each.strip("§")) for each in match.groups())
        yield Property(point, f"{name(point)} minimizes {name(function)}", match.span())
    for match in _WITH_MINIMIZER.finditer(text):
        function, point = (int(each.strip("§")) for each in match.groups())
        if _ON_ALL_POINTS.fullmatch(latex(function).replace(r"\colon ", ":")):
            yield Property(point, f"{name(point)} minimizes {name(function)}", match.span())
    for match in _BOUNDED.finditer(text):
        function, bound = (int(each.strip("§")) for each in match.groups())
        yield Property(function, rf"{name(function)}({POINT}) \ge {latex(bound)}", match.span())
    for match in _VECTORS.finditer(text):
        vector, space = (int(each.strip("§")) for each in match.groups())
        yield Property(vector, rf"{name(vector)} \in {latex(space)}", match.span())
    for match in _SUBSET.finditer(text):
        subset, size = (int(each.strip("§")) for each in match.groups())
        yield Property(subset, f"|{name(subset)}| = {name(size)}", match.span())
    for match in (*_AFTER.finditer(text), *_BEFORE.finditer(text)):
        rest = re.sub(FORMULA, lambda formula: latex(int(formula[1])), text[match.end() :]).strip()
        is_predicate = match.re is _AFTER
        is_limited = is_predicate and bool(_QUALIFIER.match(rest)) and not _EVERYWHERE.match(rest)
        is_object = re.search(r"\b(?:of|in|on|over|to|at|between|from)(?: the| an?)? $", text[: match.start()])
        if (is_limited and not _DOMAIN.match(rest)) or (is_predicate and is_object):
            continue
        numbers = [int(number) for number in re.findall(FORMULA, match["subjects"])]
        for pattern, wording in _wordings(match["phrase"]):
            constant = next((latex(int(each.strip("§"))) for each in pattern.groups() if each), "")
            names = ", ".join(map(name, numbers)) if numbers else it
            first = re.search(FORMULA, text[match.start() :])
            if names and first and all(map(name, numbers)):
                yield Property(int(first[1]), wording.format(names, constant), match.span(), is_limited)


def _wordings(phrase: str) -> Iterator[tuple[re.Match[str], str]]:
    for pattern, wording in _WORDINGS.items():
        for match in re.finditer(rf"(?<![\w-])(?:{pattern})(?![\w-])", phrase, re.IGNORECASE):
            is_of_numbers = wording.endswith(("positive", "nonnegative", "< 0", "{R}}"))
            if not (is_of_numbers and re.search("vector|matri|function", phrase)):
                yield match, wording
            phrase = phrase.replace(match[0], " ", 1)
