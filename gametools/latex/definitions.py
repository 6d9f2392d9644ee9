"""Tell a definition from a claim, and keep the definitions for the steps after them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from gametools.latex.chains import Written
from gametools.latex.names import DECORATIONS, Lexicon, NameReader, is_letter, letter_of, read_slot
from gametools.latex.prose import letters_in
from gametools.latex.remarks import BINARY, UNCHECKED
from gametools.latex.stated import Stated, lexicon_of
from gametools.latex.tokens import Token, Unreadable, outermost
from gametools.latex.tree import CLIENT_LETTERS, Given, Symbol

Role = Literal["claim", "definition", "either"]
"""An equation that may be either can be proved, but is never refuted."""
DEFINED = "the definition at line"
"""How the source of a given starts, if a display defined it."""


class Definition(NamedTuple):
    """What a display stipulates of ``letter``. ``stated`` is None unless it can serve as a given."""

    line: int
    letter: str
    uses: frozenset[str]
    """The letters on its other side."""
    name: Symbol | None = None
    stated: Stated | None = None


def _names_in(tokens: Iterable[Token], lexicon: Lexicon) -> set[Symbol]:
    """Every name in ``tokens``, which need not be readable as a formula."""
    formula, names, position = list(tokens), set(), 0
    while position < len(formula):
        start, position = position, position + 1
        if is_letter(formula[start].text) or formula[start].text in DECORATIONS:
            with suppress(Unreadable):
                reader = NameReader(formula, lexicon)
                name, position = reader.read(start)
                names |= {name}.union(*(_names_in(power, lexicon) for power in reader.powers))
    return names


class Definitions:
    """The definitions so far in one part of a file.

    Among prose, a name is new only at its first use and outside a proof. No definition then serves as a given, since
    the words say how far it reaches.
    """

    def __init__(self, is_among_prose: bool) -> None:
        self.is_among_prose = is_among_prose
        self.made: list[Definition] = []
        self.used: set[Symbol] = set()

    def see(self, formula: Iterable[Token]) -> None:
        """Note that the names in ``formula`` have been used."""
        self.used |= _names_in(formula, Lexicon()) if self.is_among_prose else set()

    def bearing_on(self, letters: set[str]) -> list[Definition]:
        """The definitions of these ``letters``, and of the letters that those use."""
        while more := {each for made in self.made if made.letter in letters for each in made.uses} - letters:
            letters = letters | more
        return [made for made in self.made if made.letter in letters]

    def read(self, written: Written, givens: tuple[Stated, ...], is_in_proof: bool) -> Role:
        """The role of the next relation, ``written``. If it may stipulate something, that is kept."""
        sign, line = written.relation
        left, right = (written.right, written.left) if sign == "=:" else (written.left, written.right)
        role: Role = "claim"
        name = None
        if sign in (":=", "=:") or (sign == "=" and written.opens_chain):
            role, name = self._role(left, right, givens)
        if role == "definition" and self.is_among_prose and (is_in_proof or name in self.used):
            role = "either"
        if name and sign == "=" and (written.obstacle or (role == "claim" and written.conditions)):
            role = "either"
        if role != "claim" or sign in UNCHECKED:  # as x ∈ [0, 1] does, which is not read
            is_usable = role == "definition" and not (self.is_among_prose or written.conditions or written.obstacle)
            stated = Stated(Given("relation", source=f"{DEFINED} {line}"), (tuple(left), tuple(right)), "=")
            letters = [token.text for token in left if is_letter(token.text)]
            if sign in (":=", "=:") and role != "definition":  # what rested on the old meaning is lost
                self.made = [m._replace(stated=None) if {m.letter, *m.uses} & {*letters[:1]} else m for m in self.made]
            for letter in letters[: 1 if sign in ("=", ":=", "=:") else None]:
                uses = frozenset(letters_in(right))
                self.made.append(Definition(line, letter, uses, name, stated if is_usable else None))
        self.see([*left, *right])
        return "definition" if sign in (":=", "=:") else role

    def _role(self, left: list[Token], right: list[Token], givens: tuple[Stated, ...]) -> tuple[Role, Symbol | None]:
        """The role of ``left = right`` by its form, and the name that is alone on its left, if one is."""
        lexicon = lexicon_of(givens, [left, right])
        reader = NameReader(left, lexicon)
        try:
            name, end = reader.read(0)
        except Unreadable:
            return "claim", None
        if reader.powers:  # the x^{k+1} of x^{k+1} = x^k − g is an iterate that no given declared
            is_iterate = end == len(left) and any(letter for letter, _ in read_slot(reader.powers[0]) or ())
            return "either" if is_iterate else "claim", None
        on_right = _names_in(right, lexicon)
        for made in reversed(self.made):
            if made.stated and made.name in on_right:
                on_right |= _names_in(made.stated.formulas[1], lexicon)
        if name in on_right or outermost(left[end:], BINARY):
            return "claim", None
        described = {made.name for made in self.made if made.name}
        for given in (each for each in givens if each.given.kind in ("relation", "minimizer", "member")):
            described.update(given.given.symbols(), *(_names_in(formula, lexicon) for formula in given.formulas))
        family = [other for other in described if other.stem == name.stem]
        alone = name if end == len(left) else None
        if name in family or any({*name.letters, *other.letters} & {*CLIENT_LETTERS} for other in family):
            return "claim", alone
        if not alone:  # δM may be one name, and C(f) a function
            return "claim" if letter_of(name.stem) in map(
                letter_of, (each.stem for each in on_right)
            ) else "either", None
        return "either" if name.letters and any(other.letters for other in family) else "definition", name
