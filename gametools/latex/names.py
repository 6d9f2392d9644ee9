"""Read a name with its accents, primes, subscripts and the superscripts that are not powers."""

import re
from dataclasses import dataclass

from gametools.formulas.tree import Slot, Symbol, slot_of
from gametools.latex.opaque import LETTERS, NotRead, harmless, is_known
from gametools.latex.problem import CLIENT_LETTERS, INDEX_LETTERS
from gametools.latex.tokens import BRACKETS, Token, argument, commands, spelling, split

_DECORATIONS = "bar hat tilde vec dot ddot check breve underline mathbf boldsymbol mathcal mathscr mathsf mathfrak"
DECORATIONS = commands(_DECORATIONS) | {r"\mathrm"}
_MARKS = {"*": "*", r"\dagger": r"\dagger ", "+": "+", "-": "-", r"\circ": r"\circ ", r"\prime": "'", "'": "'"}
_WORD_COMMANDS = (r"\text", r"\mathrm", r"\max", r"\min")
_UPRIGHT = re.compile(r"\\(?:text|mathrm) ?(?:\{[^{}]*\}|\w)\d*|\\(?:max|min|infty)|\\operatorname\{\w+\}")
_USUAL_LABELS = ("max", "min", "opt", "new", "old")
_WORD_FONTS = commands("mathrm text mathbf mathsf")
_FONTS = DECORATIONS | {"{", r"\text", r"\mathbb"}
_TERM = re.compile(r"([+-]?)(\d{0,6})(\\[a-zA-Z]+ ?|[a-zA-Z])?")
BLACKBOARD = {"E": "expect", "V": "variance"}
TRANSPOSES = (r"\top", r"\mathsf {T}", r"\mathsf T", r"\mathrm {T}", r"\text {T}", r"\mathrm {\top }")


@dataclass(frozen=True)
class Lexicon:
    """What changes how a formula is cut up. `lexicon.lexicon_of` takes it from the givens, and from use."""

    functions: frozenset[str] = frozenset()
    projections: frozenset[str] = frozenset()
    arrays: frozenset[str] = frozenset()
    """Letters of vectors, which have no powers: x^t is then an iterate."""
    iterates: frozenset[str] = frozenset()
    """Letters that have such a superscript, for which x^T is no transpose."""
    numbered: frozenset[str] = frozenset()
    """Letters that have the superscript 1, which no one writes as a power. So their 2 is none either."""
    e_is_number: bool = False
    """Whether a plain E is a number, such as that of local epochs, and so no expectation."""
    applied: frozenset[str] = frozenset()
    """Stems that are written as functions are, though no given says so."""
    prefixes: frozenset[str] = frozenset()
    """The letters, of δ and Δ, that only ever stand before a name, and so are a part of it."""
    sets: frozenset[str] = frozenset()
    """The spelling of each set that a sum runs over."""
    hidden: frozenset[tuple[str, str]] = frozenset()
    """Each defined stem, with each letter of its definition."""


def is_letter(text: str) -> bool:
    return text in LETTERS


def letter_of(stem: str) -> str:
    """The letter under the accents of ``stem``."""
    return next((word for word in re.findall(r"\\[a-zA-Z]+|[a-zA-Z]", stem) if is_letter(word)), "")


def bare(tokens: list[Token]) -> list[Token]:
    """``tokens`` without braces that enclose them all."""
    while tokens and tokens[0].text == "{" and (inside := argument(tokens, 0))[1] == len(tokens):
        tokens = inside[0]
    return tokens


def script(tokens: list[Token], start: int) -> tuple[list[Token], int]:
    """The subscript or superscript at ``start``, and the position after it. TeX lets x_\\text{a} omit braces."""
    inside, end = argument(tokens, start)
    if tokens[start].text in _FONTS - {"{"}:
        end = argument(tokens, end)[1]
        inside = tokens[start:end]
    elif tokens[start].text == r"\frac":
        end = argument(tokens, argument(tokens, end)[1])[1]
        inside = tokens[start:end]
    return _with_plain_digits(bare(inside)), end


def _with_plain_digits(tokens: list[Token]) -> list[Token]:
    """Digits are upright anyway, so \\text{1} is 1."""
    plain: list[Token] = []
    position = 0
    while position < len(tokens):
        inside, end = tokens[position : position + 1], position + 1
        if tokens[position].text in (r"\text", r"\mathrm") and end < len(tokens):
            word, after = argument(tokens, end)
            inside, end = (word, after) if spelling(word).isdigit() else (inside, end)
        plain += inside
        position = end
    return plain


class NameReader:
    """Reads one name. If ``declaring``, no superscript is a power."""

    def __init__(self, tokens: list[Token], lexicon: Lexicon, declaring: bool = False) -> None:
        self.tokens, self.lexicon, self.declaring = tokens, lexicon, declaring
        self.base = self.primes = ""
        self.scripts: dict[str, list[str]] = {"_": [], "^": []}
        self.slots: dict[str, list[Slot]] = {"_": [], "^": []}
        self.powers: list[list[Token]] = []
        self.is_iterate = False
        """Whether a superscript is a label only because the lexicon says so."""

    def read(self, start: int) -> tuple[Symbol, int]:
        """The name at ``start``, and the position after it. Its other superscripts are left in ``powers``."""
        end = self._read(self.tokens, start, 0)
        return self.symbol, end

    def _read(self, tokens: list[Token], position: int, depth: int) -> int:
        text = tokens[position].text if position < len(tokens) else ""
        if text in self.lexicon.prefixes and not depth and position + 1 < len(tokens):
            end = self._read(tokens, position + 1, 1)
            self.base = f"{{{{{text} {self.base}}}}}"  # compound, as it is a function of the name
            return end
        if is_letter(text) or (depth and text == "1"):
            self.base, position = text, position + 1
        elif text in _FONTS and depth < 8:
            inside, position = script(tokens, position + (text != "{"))
            if text == r"\mathbb" and spelling(inside) in BLACKBOARD:
                raise NotRead(f"{text} {spelling(inside)} is an operator")
            if text in _WORD_FONTS and (word := spelling(inside)).isalpha() and word.isascii():
                self.base = word
            elif self._read(inside, 0, depth + 1) < len(inside) or (self.powers and text != "{") or self._is_one(text):
                raise NotRead(f"{text} is put on {spelling(inside)}, which is not one name")
            font = r"\mathrm" if text == r"\text" else text
            self.base = self.base if text == "{" else f"{font}{{{self.base}}}"
        else:
            raise NotRead(f"{text or 'nothing'} stands where a name should")
        while position < len(tokens) and (mark := tokens[position].text) in ("_", "^", "'"):
            inside, position = ([tokens[position]], position + 1) if mark == "'" else script(tokens, position + 1)
            if mark == "_":
                self._label("_", inside)
            else:
                self._superscript(inside)
        return position

    def _is_one(self, font: str) -> bool:
        """A bold 1 is a name, but one in plain braces is a number."""
        return self.base == "1" and font in ("{", r"\mathrm", r"\text")

    def label_powers(self) -> None:
        """Take the other superscripts as labels too, as those on a function's name are."""
        for exponent in self.powers:
            self._label("^", exponent)
        self.powers = []

    @property
    def symbol(self) -> Symbol:
        marks = "".join(f"{mark}{{{','.join(parts)}}}" for mark, parts in self.scripts.items() if parts)
        return Symbol(self.base + self.primes + marks, (*self.slots["_"], *self.slots["^"]))

    def _superscript(self, inside: list[Token]) -> None:
        text, letter = spelling(inside), letter_of(self.base)
        is_exponential = self.base == "e" and not self.scripts["_"] and not {"t", "k"} & {*text}
        has_rounds = letter in self.lexicon.iterates or (letter in self.lexicon.arrays and not is_exponential)
        is_numbered = text.isdigit() and letter in self.lexicon.numbered
        is_of_clients = text in (*CLIENT_LETTERS, "-i", "-j")  # b^{-i} is what the others bid
        if text == "T" and letter not in self.lexicon.iterates:
            self.powers.append(inside)
        elif inside and all(token.text in _MARKS for token in inside):
            marks = "".join(_MARKS[token.text] for token in inside)
            self.primes += "'" * marks.count("'")
            self.scripts["^"] += [marks.replace("'", "").strip()] if marks.strip("'") else []
        elif inside[1:] and inside[0].text in ("*", r"\prime") and inside[1].text != ",":
            self._superscript(inside[:1])
            self._superscript(inside[1:])
        elif text in TRANSPOSES or self.powers:
            self.powers.append(inside)
        elif inside and BRACKETS.get(inside[0].text) == inside[-1].text and self._is_bracketed_label(inside[1:-1]):
            count = len(self.scripts["^"])
            self._label("^", inside[1:-1])
            self.scripts["^"][count:] = [f"{inside[0].text}{','.join(self.scripts['^'][count:])}{inside[-1].text}"]
            self.is_iterate = has_rounds and inside[0].text == "("  # no power has square brackets or braces
        elif self.declaring or is_numbered or is_of_clients or _is_words(inside) or (has_rounds and _is_round(inside)):
            self._label("^", inside)
            self.is_iterate = has_rounds and not _is_words(inside) and text not in ("i", "j")
        else:
            self.powers.append(inside)

    def _is_bracketed_label(self, inside: list[Token]) -> bool:
        slots = [read_slot(part) for part in split(inside, ",")]
        is_exponential = self.base == "e" and not self.scripts["_"] and not self.declaring
        return None not in slots and (not is_exponential or spelling(inside) in CLIENT_LETTERS)

    def _label(self, mark: str, inside: list[Token]) -> None:
        for part in map(bare, split(inside, ",")):
            text = spelling(part)
            if text[:1] == "(" and text[-1:] == ")" and read_slot(part[1:-1]) is not None:
                self.scripts[mark].append("(#)")
                self.slots[mark].append(read_slot(part[1:-1]) or ())
            elif (slot := read_slot(part)) is not None:
                self.scripts[mark].append("#")
                self.slots[mark].append(slot)
            elif len(text) >= 2 and set(text) <= {*INDEX_LETTERS}:
                self.scripts[mark] += ["#"] * len(text)
                self.slots[mark] += [((letter, 1),) for letter in text]
            elif word := _word(part):
                self.scripts[mark].append(word)
            else:
                stem, slots = compound(part)
                self.scripts[mark].append(stem)
                self.slots[mark] += slots


def _is_words(inside: list[Token]) -> bool:
    """Whether a superscript is a list or a word."""
    text = spelling(inside)
    return len(split(inside, ",")) > 1 or text.startswith(_WORD_COMMANDS) or text in _USUAL_LABELS


def _is_round(inside: list[Token]) -> bool:
    """Whether a superscript may count rounds, as 0, 1, t + 1 and t − τ do."""
    slot = read_slot(inside)
    return slot is not None and (slot in ((), (("", 1),)) or any(letter and count > 0 for letter, count in slot))


def _word(tokens: list[Token]) -> str:
    """A script that only labels, such as "max"; or "" if it might hide an index."""
    text = spelling(tokens)
    if text in _MARKS:
        return _MARKS[text].strip()
    if len(tokens) > 1 and tokens[0].text in DECORATIONS - {r"\mathrm"} and len(bare(tokens[1:])) == 1:
        letter = spelling(bare(tokens[1:]))
        if is_letter(letter) and letter not in INDEX_LETTERS:
            return f"{tokens[0].text}{{{letter}}}"
    word = re.sub(r"\\(text|mathrm|operatorname)|[\\{} ~]", "", text)
    is_upright = bool(_UPRIGHT.fullmatch(text)) and not re.search(r"~[ijkt]~?\}", text)  # as in "client i"
    is_word = is_upright or (text.isalpha() and (len(word) > 2 or not set(word) & {*INDEX_LETTERS}))
    return rf"\mathrm{{{word}}}" if is_word and word.isascii() and word.isalnum() else ""


def compound(tokens: list[Token]) -> Symbol:
    """A script such as i_t or N(r), with a slot for each of its letters."""
    if not all(is_known(token.text) for token in tokens):
        raise NotRead(f"the script {spelling(tokens)} is not read")
    slots = tuple(((token.text, 1),) for token in tokens if is_letter(token.text))
    return Symbol("{" + " ".join("#" if is_letter(each.text) else harmless([each]) for each in tokens) + "}", slots)


def read_slot(tokens: list[Token]) -> Slot | None:
    """``tokens`` as a slot, such as T - 1, if they are one."""
    text, position = spelling(bare(tokens)), 0
    coefficients: dict[str, int] = {}
    while position < len(text):
        term = _TERM.match(text, position)
        assert term
        sign, count, letter = term[1], term[2], (term[3] or "").strip()
        if not (count or letter) or (position and not sign) or (letter and not is_letter(letter)):
            return None
        coefficients[letter] = coefficients.get(letter, 0) + int(sign + (count or "1"))
        position = term.end()
    return slot_of(coefficients) if text else None
