"""Givens whose formulas wait for the lexicon, which all the givens in force make together."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from gametools.latex.combinations import as_combination
from gametools.latex.lookalikes import has_plain_e
from gametools.latex.names import Lexicon, NameReader, letter_of
from gametools.latex.parser import parse
from gametools.latex.tokens import Token, Unreadable
from gametools.latex.tree import CALLS, INDEX_LETTERS, MEANS, SCALAR, Given, Node, Symbol, named

_FUNCTION_KINDS = ("function", "convex", "smooth", "strongly convex", "Lipschitz", "minimizer")


@dataclass(frozen=True)
class Stated:
    """A given whose formulas are still tokens: how they are cut up depends on the other givens."""

    given: Given
    formulas: tuple[tuple[Token, ...], ...] = ()
    relation: str = ""
    apart: tuple[tuple[str, ...], ...] = ()

    def parsed(self, lexicon: Lexicon) -> Given:
        try:
            return self._parsed(lexicon)
        except Unreadable:
            if self.relation == "=" and len(self.formulas[0]) < 5:
                with suppress(Unreadable):  # a function stands with no point only in the definition of one
                    return as_combination(self._parsed(Lexicon()), lexicon.functions)
            raise

    def _parsed(self, lexicon: Lexicon) -> Given:
        terms = tuple(parse(list(formula), lexicon) for formula in self.formulas)
        if self.relation:
            letters = {letter for term in terms for letter in term.free_letters()}
            terms = (Node(self.relation, terms, tuple(pair for pair in self.apart if letters.intersection(pair))),)
        given = replace(self.given, terms=self.given.terms + terms)
        points = {node.args[0] for node in given.nodes() if node.op in CALLS}
        for name in sorted(dict(given.quantified).keys() - {*INDEX_LETTERS}):
            is_slot = any(name in symbol.letters for symbol in given.symbols())
            if named(name) not in points or is_slot or any(node.op in MEANS for node in given.nodes()):
                raise Unreadable(f"`for all {name}` is read only of a function's point, and with no expectation")
        is_pairwise = given.kind == "independent" and len({subject.stem for subject in given.subjects}) == 1
        for first, second in self.apart:
            own = {first, second} & given.free_letters()
            if own and given.kind not in ("shape", "relation") and not (len(own) == 2 and is_pairwise):
                raise Unreadable(rf"{first} \ne {second} can only limit a relation")
        return given


def lexicon_of(statements: Iterable[Stated], formulas: Iterable[Iterable[Token]]) -> Lexicon:
    """The functions and vectors that ``statements`` declare. Whatever has a gradient in ``formulas`` is a function."""
    givens = [each.given for each in statements]
    functions = {subject.stem for given in givens if given.kind in _FUNCTION_KINDS for subject in given.subjects}
    written = list(map(list, formulas))
    for tokens in written:
        for position in (k for k, token in enumerate(tokens) if token.text == r"\nabla"):
            try:
                functions.add(NameReader(tokens, Lexicon()).read(position + 1)[0].stem)
            except Unreadable:
                continue  # the parser will say so
    declared = [(subject.stem, given.shape) for given in givens if given.kind == "shape" for subject in given.subjects]
    timed = (s for given in givens if given.kind in ("shape", "random") for s in given.subjects if "^{#" in s.stem)
    return Lexicon(
        frozenset(functions),
        frozenset(subject.stem for given in givens if given.kind == "projection" for subject in given.subjects),
        frozenset(letter_of(stem) for stem, shape in declared if shape != SCALAR and shape[1] == "1"),
        frozenset(letter_of(subject.stem) for subject in timed if not {"i", "j"} & {*dict(subject.slots[-1])}),
        has_plain_e(written) or any(Symbol("E") in given.subjects for given in givens),
    )
