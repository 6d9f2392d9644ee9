"""Replace each call of a function that the document defines by the function's body, as with a macro."""

import re
from collections.abc import Iterable, Sequence

from gametools.latex.names import DECORATIONS
from gametools.latex.statements import Statement, letters_in, lone_name, name_at, names_in
from gametools.latex.tokens import Token, spelling, split, tokenize, unclosed

_MAX_DEPTH, _MAX_TOKENS = 4, 1_000
_BINDER = re.compile(r"\\(?:sum|prod|max|min|sup|inf) _\{?(\\[a-zA-Z]+|[a-zA-Z])")


def is_function(statement: Statement) -> bool:
    """Whether it defines a function."""
    is_definition = statement.role == "definition" and statement.stated and statement.defined
    return bool(is_definition and statement.stated and not lone_name(statement.stated.formulas[0]))


class Unfolder:
    """``used`` gathers the definitions that have been unfolded. ``dependent`` has what other names are defined by."""

    def __init__(self, definitions: Iterable[Statement], dependent: dict[str, frozenset[str]]) -> None:
        self.definitions = {each.defined.stem: each for each in definitions if each.defined}
        self.dependent = dependent
        self.used: dict[Statement, None] = {}

    def unfolded(self, formula: Sequence[Token], depth: int = 0) -> list[Token]:
        tokens, found, position = list(formula), list[Token](), 0
        while position < len(tokens):
            is_free = not position or tokens[position - 1].text not in (r"\nabla", "_", *DECORATIONS)
            name, end = name_at(tokens, position) if is_free else (None, position + 1)
            closed = _bracket_end(tokens, end) if name and name.stem in self.definitions else None
            if name and closed and depth < _MAX_DEPTH and len(found) < _MAX_TOKENS:
                definition = self.definitions[name.stem]
                if body := self._body(definition, tokens[position:end], split(tokens[end + 1 : closed - 1], ",;")):
                    self.used[definition] = None
                    found += _enclosed(self.unfolded(body, depth + 1))
                    position = closed
                    continue
            end = end if name else position + 1
            found += tokens[position:end]
            position = end
        return found

    def _body(self, definition: Statement, head: list[Token], arguments: list[list[Token]]) -> list[Token] | None:
        assert definition.stated
        left, body = map(list, definition.stated.formulas)
        end = name_at(left)[1]
        parameters = split(left[end + 1 : -1], ",;")
        own, wanted = ([token for token in each if token.text not in "{}"] for each in (left[:end], head))
        if len(parameters) != len(arguments) or len(own) != len(wanted) or not all(arguments):
            return None
        if any(limit.given.kind != "shape" for limit in definition.limits):
            return None
        indices = {a.text: [b] for a, b in zip(own, wanted, strict=True) if a.text != b.text}
        values = {spelling(a): b for a, b in zip(parameters, arguments, strict=True) if spelling(a) != spelling(b)}
        bound = {*_BINDER.findall(spelling(body))}
        moved = letters_in(token for text in values for token in tokenize(text)) | indices.keys()
        is_hidden = any(self.dependent.get(name.stem, frozenset()) & moved for name in names_in(body))
        is_captured = bound & (moved | letters_in(t for each in (*values.values(), *indices.values()) for t in each))
        if is_hidden or is_captured or not indices.keys() <= definition.every or (values and _has_means(body)):
            return None
        return _substituted(body, values, indices)


def _has_means(body: list[Token]) -> bool:
    """A random argument would be averaged too."""
    return bool(re.search(r"\\mathbb|\\operatorname\{(E|Var|Cov)|E\[|\\int|\\nabla _", spelling(body)))


def _substituted(
    body: list[Token], values: dict[str, list[Token]], indices: dict[str, list[Token]]
) -> list[Token] | None:
    """None if a parameter may be hidden in another name, as b is in b_j, or does not show in the ``body`` at all."""
    patterns = {text: [token.text for token in tokenize(text)] for text in values}
    letters = letters_in(token for text in values for token in tokenize(text))
    found: list[Token] = []
    met, position, script_end = set(), 0, 0
    while position < len(body):
        texts = [token.text for token in body[position : position + 12]]
        text = next((text for text, pattern in patterns.items() if texts[: len(pattern)] == pattern), "")
        after = "".join(texts[len(patterns[text]) :]) if text else ""
        is_marked = re.match(r"[_']|\^\{?(\*|\(|\\prime|[a-z])", after) or {t.text for t in found[-2:]} & DECORATIONS
        if text and not is_marked and position >= script_end:
            found += _enclosed(values[text])
            met.add(text)
            position += len(patterns[text])
            continue
        if texts[0] in letters:
            return None
        if texts[0] == "_":
            script_end = max(script_end, _bracket_end(body, position + 1, "{") or position + 2)
        found += indices.get(texts[0], [body[position]])
        position += 1
    return found if met == values.keys() else None


def _enclosed(tokens: list[Token]) -> list[Token]:
    line = tokens[0].line
    inside = tokens if lone_name(tokens) else [Token("(", line), *tokens, Token(")", line)]
    return [Token("{", line), *inside, Token("}", line)]


def _bracket_end(tokens: list[Token], start: int, opener: str = "(") -> int | None:
    """The position after the bracket that opens at ``start``, if one does."""
    depth = 0
    for position in range(start, len(tokens)) if spelling(tokens[start : start + 1]) == opener else ():
        if not (depth := depth + unclosed(tokens[position : position + 1])):
            return position + 1
    return None
