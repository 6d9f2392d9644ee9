r"""Gambit's strategic-form files.

    NFG 1 R "title" { "player" … } { actions } "optional comment" body

The actions are a count per player, or a braced list of names per player. Profiles run with the first
player's action changing fastest. In the payoff form the body has every player's payoff at each profile.
In the outcome form it has a list of outcomes ``{ "name" payoff, … }``, then each profile's outcome,
counted from 1, where 0 pays nothing. Inside quotes, ``\"`` is a quote and ``\\`` a backslash.
"""

import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from gametools.base.disk import read_text
from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.base.writing import seal, write_sealed
from gametools.equilibria.finite.game import (
    MAX_ACTIONS,
    MAX_PAYOFFS,
    MAX_PLAYERS,
    FiniteGame,
    parse_number,
    require_size,
)

MAX_FILE_BYTES = 128 * 2**20
OUTPUT_KIND = "game"

# The count of escapes is bounded because the matcher keeps a record of each.
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*){0,100000}"|[{},"]|[^\s{},"]+', re.DOTALL)
_GAMBIT_LABEL = re.compile(r"[!-~]+( [!-~]+)*")
_AMBIGUOUS_BACKSLASH = r'\\(?=[\\"]|\Z)'
_SMALLER = "Use a smaller game."


def read_nfg(path: str | Path) -> FiniteGame:
    """Read a Gambit ``.nfg`` file, in the payoff form or the outcome form.

    Parameters
    ----------
    path
        The file. Its numbers are read exactly: ``0.1`` is one tenth.

    Returns
    -------
    FiniteGame
    """
    _require_path(path)
    return parse_nfg(read_text(path, "the game file", MAX_FILE_BYTES), str(path))


def write_nfg(game: FiniteGame, path: str | Path) -> None:
    """Write a game as a Gambit ``.nfg`` file, with every payoff as an exact fraction.

    Parameters
    ----------
    game
        The game. A ``GametoolsWarning`` tells of a name that Gambit would refuse or change.
    path
        The file. An existing one is replaced only if gametools wrote it and nobody has changed it.
    """
    if not isinstance(game, FiniteGame):
        raise InputError(f"write_nfg takes a FiniteGame and then a path, but got a {type(game).__name__} first.")
    _require_path(path)
    content = bytearray()
    for line in _lines(game):
        content += f"{line}\n".encode()
        require_at_most(len(content), MAX_FILE_BYTES, f"The least size in bytes of {path}", _SMALLER)
    write_sealed(path, OUTPUT_KIND, bytes(content))
    _warn_of_names(game)


def parse_nfg(text: str, source: str) -> FiniteGame:
    """The game in ``text``. Errors name ``source`` and the line."""
    tokens = _Tokens(text)
    try:
        return _game(tokens)
    except InputError as error:
        raise InputError(f"{source}, line {tokens.line}: {error}") from None


class _Tokens:
    """The file's tokens, with one in view. At the end of the file it is empty."""

    def __init__(self, text: str) -> None:
        self._text, self._matches, self._position = text, _TOKEN.finditer(text), 0
        self.next = ""
        self.skip()

    @property
    def line(self) -> int:
        return self._text.count("\n", 0, self._position) + 1

    def skip(self) -> None:
        match = next(self._matches, None)
        self.next, self._position = (match[0], match.start()) if match else ("", self._position)

    def unexpected(self, wanted: str) -> InputError:
        found = repr(self.next[:30]) if self.next else "the end of the file"
        return InputError(f"Expected {wanted}, but found {found}.")

    def accept(self, token: str) -> bool:
        found = self.next == token
        if found:
            self.skip()
        return found

    def expect(self, token: str, purpose: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"{token} {purpose}")

    def text(self, wanted: str) -> str:
        if self.next == '"':
            raise InputError('This quote is never closed. Inside a name, write a quote as \\".')
        if not self.next.startswith('"'):
            raise self.unexpected(wanted)
        quoted = self.next[1:-1]
        self.skip()
        return re.sub(r'\\([\\"])', r"\1", quoted)

    def number(self, wanted: str) -> Fraction:
        if self.next[:1] in '{},"':
            raise self.unexpected(wanted)
        value = parse_number(self.next)
        self.skip()
        return value

    def whole_number(self, wanted: str, largest: float = math.inf) -> int:
        if not (re.fullmatch("[0-9]{1,30}", self.next) and int(self.next) <= largest):
            raise self.unexpected(wanted)
        value = int(self.next)
        self.skip()
        return value

    def braces(self, what: str, limit: int) -> Iterator[None]:
        """Pause at each item of a braced list, for the caller to read it."""
        self.expect("{", f"to open the {what}")
        count = 0
        while not self.accept("}"):
            count += 1
            if count > limit:
                raise InputError(f"The number of {what} is past the limit of {limit:,}. {_SMALLER}")
            yield


def _game(tokens: _Tokens) -> FiniteGame:
    if not (tokens.accept("NFG") and tokens.accept("1") and (tokens.accept("R") or tokens.accept("D"))):
        raise tokens.unexpected("a strategic-form file, which begins with NFG 1 R")
    title = tokens.text("the title in quotes")
    players = _names(tokens, "players", MAX_PLAYERS)
    actions = [_actions(tokens) for _ in tokens.braces("players' actions", MAX_PLAYERS)]
    if len(actions) != len(players):
        raise InputError(f"The file names {len(players)} players but gives actions for {len(actions)}.")
    shape = [len(names) for names in actions]
    require_size(shape)
    if tokens.next.startswith('"'):
        tokens.text("a comment")
    read_body = _outcome_form if tokens.next == "{" else _payoff_form
    payoffs = read_body(tokens, len(players), math.prod(shape))
    if tokens.next:
        raise tokens.unexpected(f"the end of the file after {math.prod(shape):,} profiles")
    table = np.fromiter(payoffs, dtype=object).reshape((len(players), *shape), order="F")
    return FiniteGame(table, players, actions, title)


def _names(tokens: _Tokens, what: str, limit: int) -> list[str]:
    return [tokens.text(f"a name in quotes, or }} to close the {what}") for _ in tokens.braces(what, limit)]


def _actions(tokens: _Tokens) -> list[str]:
    if tokens.next == "{":
        return _names(tokens, "actions", MAX_ACTIONS)
    count = tokens.whole_number("a player's number of actions, or their names in braces")
    require_size([count])
    return [str(number) for number in range(1, count + 1)]  # as Gambit names them


def _payoff_form(tokens: _Tokens, players: int, profiles: int) -> list[Fraction]:
    wanted = f"{players * profiles:,} payoffs, one per player and profile"
    return [tokens.number(wanted) for _ in range(players * profiles)]


def _outcome_form(tokens: _Tokens, players: int, profiles: int) -> list[Fraction]:
    outcomes = [[Fraction(0)] * players]
    outcomes += [_outcome(tokens, players) for _ in tokens.braces("outcomes", MAX_PAYOFFS // players)]
    last = len(outcomes) - 1
    wanted = f"an outcome's number, from 0 to {last}, for each of {profiles:,} profiles"
    return [payoff for _ in range(profiles) for payoff in outcomes[tokens.whole_number(wanted, last)]]


def _outcome(tokens: _Tokens, players: int) -> list[Fraction]:
    tokens.expect("{", "to open an outcome")
    tokens.text("the outcome's name in quotes")
    payoffs = []
    for _ in range(players):
        payoffs.append(tokens.number("one payoff per player in the outcome"))
        tokens.accept(",")
    tokens.expect("}", "to close the outcome, after one payoff per player")
    return payoffs


def _lines(game: FiniteGame) -> Iterator[str]:
    yield f"NFG 1 R {_quoted(game.title)} {_name_list(game.players)}"
    yield "{ " + "\n  ".join(map(_name_list, game.actions)) + " }"
    yield f'"{seal(OUTPUT_KIND)}"\n'
    for profile in game.payoffs.reshape((len(game.players), -1), order="F").T.tolist():
        yield " ".join(str(Fraction(payoff)) for payoff in profile)


def _name_list(names: Iterable[str]) -> str:
    return "{ " + " ".join(map(_quoted, names)) + " }"


def _quoted(name: str) -> str:
    if re.search("[\0\r\ud800-\udfff]", name):
        raise InputError(f"The name {name!r:.60} has a character that an .nfg file cannot hold. Rename it.")
    # Gambit reads a lone backslash as itself and misreads a doubled one, so double only where needed.
    return '"' + re.sub(f'{_AMBIGUOUS_BACKSLASH}|"', r"\\\g<0>", name) + '"'


def _warn_of_names(game: FiniteGame) -> None:
    labels = [*game.players, *(name for names in game.actions for name in names)]
    troubled = [label for label in labels if label and not _GAMBIT_LABEL.fullmatch(label)]
    troubled += [name for name in (*labels, game.title) if re.search(_AMBIGUOUS_BACKSLASH, name)]
    if troubled:
        warnings.warn(
            f"Gambit may refuse or change the name {troubled[0]!r:.60}, though gametools reads it back. "
            "For Gambit, use printable ASCII, with single spaces and lone backslashes only inside a name.",
            GametoolsWarning,
            stacklevel=3,
        )


def _require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of an .nfg file, but got a {type(path).__name__}.")
