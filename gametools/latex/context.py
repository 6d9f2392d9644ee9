"""What a step's surroundings say besides its givens: the definitions before it, and the text around it.

A definition can serve as a given. The text is not understood, so a step that it may bear on is never refuted.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from gametools.formulas.tree import Symbol
from gametools.latex.chains import BINARY, UNCHECKED, Written
from gametools.latex.givens import Stated
from gametools.latex.lexicon import lexicon_of
from gametools.latex.names import DECORATIONS, Lexicon, NameReader, is_letter, letter_of, read_slot
from gametools.latex.problem import CLIENT_LETTERS, Given
from gametools.latex.tokens import Token, Unreadable, outermost

_LONE_LETTER = re.compile(r"(?<![\w'.\\])[b-zB-HJ-Z](?![\w']|\.\w)")  # "a" and "I" are words
Role = Literal["claim", "definition", "either"]
"""An equation that may be either can be proved, but is never refuted."""
DEFINED = "the definition at line"
"""How the source of a given starts, if a display defined it."""

STIPULATES = re.compile(
    r"\b(?:assum|suppos|hypothes|defin|denot|satisf|updat|choos|"
    r"(?:let|set|take|fix|put|if|when|whenever|where|provided|such that|subject to|positive|non-?negative)\b)",
    re.IGNORECASE,
)


class Passage(NamedTuple):
    line: int
    words: str
    formula: list[Token]


def letters_in(tokens: Iterable[Token]) -> set[str]:
    return {token.text for token in tokens if is_letter(token.text)}


class Prose:
    """The ``passages`` of one part of a file, as they bear on a step."""

    def __init__(self, passages: list[Passage]) -> None:
        self.first_words = next((each.line for each in passages if any(map(str.isalpha, each.words))), None)
        stipulations = (each for each in passages if STIPULATES.search(each.words))
        self.first_stipulation = next((each.line for each in stipulations), None)
        self.mentions: dict[str, int] = {}
        """The first line that speaks of each letter."""
        for passage in passages:
            for letter in (*letters_in(passage.formula or ()), *_LONE_LETTER.findall(passage.words)):
                self.mentions.setdefault(letter, passage.line)

    def bearing_on(self, letters: set[str], has_givens: bool) -> str:
        """A clause that names the text that may describe these ``letters``, or "" if none does.

        Without givens, the words must be what says what the symbols are, in whatever language.
        """
        if mentioned := sorted((self.mentions[letter], letter) for letter in letters & self.mentions.keys()):
            line, letter = mentioned[0]
            return f"the text at line {line} speaks of {letter}"
        first = self.first_stipulation or (None if has_givens else self.first_words)
        return f"the text at line {first} may state a hypothesis" if first and letters else ""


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
        self.parts: dict[Symbol, set[Symbol]] = {}
        """The names on the right of each name's definition."""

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
            if name and role == "definition":
                self.parts[name] = _names_in(right, lexicon_of(givens, [left, right]))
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
