"""A position in a formula's tokens."""

from gametools.latex.names import Lexicon, NameReader, script
from gametools.latex.tokens import CLOSERS, OPENERS, Token, Unreadable, argument, group_end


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

    def in_bracket(self, wanted: str, start: int) -> list[int]:
        """The positions of the ``wanted`` characters that stand directly in the bracket that is open at ``start``."""
        depth, found = 0, []
        for position in range(start, len(self.tokens)):
            text = self.tokens[position].text
            depth += (text in OPENERS) - (text in CLOSERS)
            if depth < 0:
                break
            if depth == 0 and text in wanted:
                found.append(position)
        return found

    def mark_condition(self) -> None:
        """In the bracket just opened, a last bar with no partner means "given"."""
        bars = self.in_bracket("|", self.position)
        if len(bars) % 2:
            self.tokens[bars[-1]] = Token(r"\mid", self.tokens[bars[-1]].line)
