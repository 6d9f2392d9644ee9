"""The definitions in a file of displays and givens alone, which no words tell from its claims."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from gametools.formulas.tree import Symbol
from gametools.latex.chains import BINARY, UNCHECKED, Written
from gametools.latex.givens import Stated
from gametools.latex.lexicon import lexicon_of
from gametools.latex.names import DECORATIONS, Lexicon, NameReader, is_letter, letter_of, read_slot
from gametools.latex.problem import CLIENT_LETTERS, Given
from gametools.latex.statements import letters_in
from gametools.latex.tokens import Token, Unreadable, outermost, place

Role = Literal["claim", "definition", "either"]
"""An equation that may be either can be proved, but is never refuted."""
DEFINED = "the definition at"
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
    """The definitions so far in one part of a file."""

    def __init__(self) -> None:
        self.made: list[Definition] = []
        self.parts: dict[Symbol, set[Symbol]] = {}
        """The names on the right of each name's definition."""

    def bearing_on(self, letters: frozenset[str]) -> list[Definition]:
        """The definitions of these ``letters``, and of the letters that those use."""
        while more := {each for made in self.made if made.letter in letters for each in made.uses} - letters:
            letters = letters | more
        return [made for made in self.made if made.letter in letters]

    def read(self, written: Written, givens: tuple[Stated, ...]) -> Role:
        """The role of the next relation, ``written``. If it may stipulate something, that is kept."""
        sign, line = written.relation
        left, right = (written.right, written.left) if sign == "=:" else (written.left, written.right)
        role: Role = "claim"
        name = None
        if sign in (":=", "=:") or (sign == "=" and written.opens_chain):
            role, name = self._role(left, right, givens)
        if name and sign == "=" and (written.obstacle or (role == "claim" and written.conditions)):
            role = "either"
        if role != "claim" or sign in UNCHECKED:  # as x ∈ [0, 1] does, which is not read
            is_usable = role == "definition" and not (written.conditions or written.obstacle)
            stated = Stated(Given("relation", source=f"{DEFINED} {place(line)}"), (tuple(left), tuple(right)), "=")
            if name and role == "definition":
                self.parts[name] = _names_in(right, lexicon_of(givens, [left, right]))
            letters = [token.text for token in left if is_letter(token.text)]
            if sign in (":=", "=:") and role != "definition":  # what rested on the old meaning is lost
                self.made = [m._replace(stated=None) if {m.letter, *m.uses} & {*letters[:1]} else m for m in self.made]
            for letter in letters[: 1 if sign in ("=", ":=", "=:") else None]:
                uses = letters_in(right)
                self.made.append(Definition(line, letter, uses, name, stated if is_usable else None))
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
        waiting = list(on_right)
        for each in waiting:  # it grows, as no definition may lead back to its own name
            inner = self.parts.get(each, set()) - on_right
            on_right |= inner
            waiting += inner
        if name in on_right or outermost(left[end:], BINARY):
            return "claim", None
        described = {made.name for made in self.made if made.name}
        for given in (each for each in givens if each.given.kind in ("relation", "minimizer", "member")):
            described.update(given.given.symbols(), *(_names_in(formula, lexicon) for formula in given.formulas))
        family = [other for other in described if other.stem == name.stem]
        alone = name if end == len(left) else None
        is_shifted = any(len(slot) > 1 for slot in name.slots)  # x_{k+1} is an iterate, and no client's
        is_of_clients = not is_shifted and any({*name.letters, *other.letters} & {*CLIENT_LETTERS} for other in family)
        if name in family or is_of_clients:
            return "claim", alone
        if not alone:  # δM may be one name, and C(f) a function
            return "claim" if letter_of(name.stem) in {letter_of(each.stem) for each in on_right} else "either", None
        # A_{ij} = A_{ji} and x_s = x_t relate the members of a family, where x_{t+1} = x_t − g_t makes the next one.
        family += [other for other in on_right if other.stem == name.stem and other.letters != name.letters]
        return "either" if name.letters and any(other.letters for other in family) else "definition", name
