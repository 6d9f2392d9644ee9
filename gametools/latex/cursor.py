"""A position in a formula's tokens, and what can be seen from there."""

from collections.abc import Collection

from gametools.latex.names import Lexicon, NameReader, script
from gametools.latex.opaque import LARGE_OPERATORS
from gametools.latex.tokens import CLOSERS, OPENERS, Token, Unreadable, argument, group_end, outermost


class Cursor:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.position = list(tokens), 0

    def peek(self, ahead: int = 0) -> str:
        position = self.position + ahead
        return self.tokens[position].text if position < len(self.tokens) else ""

    def take(self) -> str:
        text = self.peek()
        self.position += 1
        return text

    def skip(self, text: str) -> bool:
        return self.peek() == text and bool(self.take())

    def peek_through_braces(self) -> str:
        """Braces that no script follows do not print, so the formula is read as if they were not there."""
        while self.peek() == "{":
            end = group_end(self.tokens, self.position)
            is_operator = self.peek(1) == r"\mathbb" or self.peek(1).startswith(r"\operatorname")
            if self.peek(end - self.position) in ("^", "_", "'") and not is_operator:
                break
            del self.tokens[end - 1], self.tokens[self.position]
        return self.peek()

    def argument(self) -> list[Token]:
        tokens, self.position = argument(self.tokens, self.position)
        return tokens

    def script(self) -> list[Token]:
        tokens, self.position = script(self.tokens, self.position)
        return tokens

    def scripts(self) -> dict[str, list[Token]]:
        """The subscript and superscript that come next, keyed by _ and ^."""
        found: dict[str, list[Token]] = {}
        while self.peek() in ("_", "^") and self.peek() not in found:
            mark = self.take()
            found[mark] = self.script()
        return found

    def group_is_name(self, lexicon: Lexicon) -> bool:
        try:
            NameReader(self.tokens, lexicon).read(self.position)
        except Unreadable:
            return False
        return True

    def closes_a_bracket(self) -> bool:
        """Whether the group just read is one visible bracket from end to end."""
        depth, position = 0, self.position - 2
        while position >= 0:
            depth += (self.tokens[position].text in CLOSERS) - (self.tokens[position].text in OPENERS)
            position -= 1
            if depth <= 0:
                break
        return position >= 0 and self.tokens[position].text == "{" and self.tokens[position + 1].text != "{"

    def in_bracket(self, wanted: Collection[str], start: int) -> list[int]:
        """The positions of the ``wanted`` tokens that stand directly in the bracket that is open at ``start``."""
        return [start + place for place in outermost(self.tokens[start : self.bracket_end(start)], wanted)]

    def bracket_end(self, start: int) -> int:
        """The position of what closes the bracket that is open at ``start``, or else the formula's end."""
        depth = 0
        for position in range(start, len(self.tokens)):
            depth += (self.tokens[position].text in OPENERS) - (self.tokens[position].text in CLOSERS)
            if depth < 0:
                return position
        return len(self.tokens)

    def mentions_later(self, letters: Collection[str]) -> bool:
        """Whether the rest of this bracket has one of the ``letters``, before an operator that binds it anew."""
        rest = [token.text for token in self.tokens[self.position : self.bracket_end(self.position)]]
        for place, text in enumerate(rest):
            if text in letters:
                before = [each for each in rest[max(place - 5, 0) : place] if each not in ("{", "0", "1", r"\le")]
                operator = before[-2].replace("operatorname{", "").rstrip("}") if before[1:] else ""
                return not (before[-1:] == ["_"] and operator in LARGE_OPERATORS)
        return False

    def mark_condition(self) -> None:
        """In the bracket just opened, a last bar with no partner means "given"."""
        bars = self.in_bracket("|", self.position)
        if len(bars) % 2:
            self.tokens[bars[-1]] = Token(r"\mid", self.tokens[bars[-1]].line)
