"""Read a name with its accents, primes, subscripts and the superscripts that are not powers."""

import re
from dataclasses import dataclass

from gametools.formulas.tree import Slot, Symbol, slot_of
from gametools.latex.problem import CLIENT_LETTERS, INDEX_LETTERS
from gametools.latex.tokens import GREEK, Token, Unreadable, argument, commands, spelling, split

_DECORATIONS = "bar hat tilde vec dot ddot check breve underline mathbf boldsymbol mathcal mathscr mathsf mathfrak"
DECORATIONS = commands(_DECORATIONS) | {r"\mathrm"}
_MARKS = {"*": "*", r"\dagger": r"\dagger ", "+": "+", "-": "-", r"\circ": r"\circ ", r"\prime": "'", "'": "'"}
_WORD_COMMANDS = (r"\text", r"\mathrm", r"\max", r"\min", r"\infty", r"\operatorname{max}", r"\operatorname{min}")
_TERM = re.compile(r"([+-]?)(\d{0,6})(\\[a-zA-Z]+ ?|[a-zA-Z])?")
_BRACKETS = {"(": ")", "[": "]", r"\{": r"\}"}
TRANSPOSES = (r"\top", r"\mathsf {T}", r"\mathsf T", r"\mathrm {T}", r"\text {T}", r"\mathrm {\top }")


@dataclass(frozen=True)
class Lexicon:
    """What the givens say that changes how a formula is cut up."""

    functions: frozenset[str] = frozenset()
    projections: frozenset[str] = frozenset()
    arrays: frozenset[str] = frozenset()
    """Letters of vectors, which have no powers: x^t is then an iterate."""
    iterates: frozenset[str] = frozenset()
    """Letters declared with such a superscript, for which x^T is no transpose."""
    e_is_number: bool = False
    """Whether a plain E is a number, such as that of local epochs, and so no expectation."""


def is_letter(text: str) -> bool:
    return text in GREEK or (len(text) == 1 and text.isascii() and text.isalpha())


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
    if tokens[start].text in DECORATIONS or tokens[start].text == r"\text":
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

    def read(self, start: int) -> tuple[Symbol, int]:
        """The name at ``start``, and the position after it. Its other superscripts are left in ``powers``."""
        end = self._read(self.tokens, start, 0)
        marks = "".join(f"{mark}{{{','.join(parts)}}}" for mark, parts in self.scripts.items() if parts)
        return Symbol(self.base + self.primes + marks, (*self.slots["_"], *self.slots["^"])), end

    def _read(self, tokens: list[Token], position: int, depth: int) -> int:
        text = tokens[position].text if position < len(tokens) else ""
        if is_letter(text):
            self.base, position = text, position + 1
        elif (text in DECORATIONS or text == "{") and depth < 8:
            inside, position = script(tokens, position + (text != "{"))
            if text == r"\mathrm" and spelling(inside).isalpha() and spelling(inside).isascii():
                self.base = spelling(inside)
            elif self._read(inside, 0, depth + 1) < len(inside) or (self.powers and text != "{"):
                raise Unreadable(f"{text} is put on {spelling(inside)}, which is not one name")
            self.base = self.base if text == "{" else f"{text}{{{self.base}}}"
        else:
            raise Unreadable(f"{text or 'nothing'} stands where a name should")
        while position < len(tokens) and (mark := tokens[position].text) in ("_", "^", "'"):
            inside, position = ([tokens[position]], position + 1) if mark == "'" else script(tokens, position + 1)
            if mark == "_":
                self._label("_", inside)
            else:
                self._superscript(inside)
        return position

    def _superscript(self, inside: list[Token]) -> None:
        text, letter = spelling(inside), letter_of(self.base)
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
        elif inside and _BRACKETS.get(inside[0].text) == inside[-1].text and self._is_bracketed_label(inside[1:-1]):
            count = len(self.scripts["^"])
            self._label("^", inside[1:-1])
            self.scripts["^"][count:] = [f"{inside[0].text}{','.join(self.scripts['^'][count:])}{inside[-1].text}"]
        elif self.declaring or text in CLIENT_LETTERS or self._is_label(inside, letter):
            self._label("^", inside)
        else:
            self.powers.append(inside)

    def _is_bracketed_label(self, inside: list[Token]) -> bool:
        slots = [read_slot(part) for part in split(inside, ",")]
        is_exponential = self.base == "e" and not self.scripts["_"] and not self.declaring
        return None not in slots and (not is_exponential or spelling(inside) in CLIENT_LETTERS)

    def _is_label(self, inside: list[Token], base: str) -> bool:
        """A list or a word, or on a vector, a round such as t + 1."""
        if len(split(inside, ",")) > 1 or spelling(inside).startswith(_WORD_COMMANDS[:2]):
            return True
        slot = read_slot(inside) if base in self.lexicon.arrays | self.lexicon.iterates else None
        return slot is not None and all(c > 0 if letter else slot[1:] or c == 1 for letter, c in slot)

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
            else:
                self.scripts[mark].append(_word(part))


def _word(tokens: list[Token]) -> str:
    """A script that only labels, such as "max". One that might hide an index is refused."""
    text = spelling(tokens)
    if text in _MARKS:
        return _MARKS[text].strip()
    if len(tokens) > 1 and tokens[0].text in DECORATIONS - {r"\mathrm"} and len(bare(tokens[1:])) == 1:
        letter = spelling(bare(tokens[1:]))
        if is_letter(letter) and letter not in CLIENT_LETTERS:
            return f"{tokens[0].text}{{{letter}}}"
    word = re.sub(r"\\(text|mathrm|operatorname)|[\\{} ~]", "", text)
    is_upright = text.startswith(_WORD_COMMANDS)
    if not (word.isascii() and word.isalnum()) or not (is_upright or ("\\" not in text and word.isalpha())):
        raise Unreadable(f"the script {text or '{}'} is neither an index, such as t+1, nor a word")
    if not is_upright and len(word) == 2 and set(word) & {*INDEX_LETTERS}:
        raise Unreadable(f"the script {text} may be a word, a product or two indices. Write {word[0]},{word[1]}")
    return rf"\mathrm{{{word}}}"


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
