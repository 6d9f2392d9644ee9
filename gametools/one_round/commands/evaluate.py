"""`evaluate` for a game: replay witnesses in exact arithmetic."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from gametools.base.disk import read_text
from gametools.base.errors import InputError, suggest
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result, to_plain
from gametools.formulas.infix import parse_term
from gametools.formulas.operators import rational
from gametools.one_round.game import OneRoundGame, Variable
from gametools.one_round.game_file import MAX_BYTES, exact_decimal, within
from gametools.one_round.methods.bracket import GoalPoint
from gametools.one_round.methods.largest import replayed_within
from gametools.one_round.methods.sampling import rounded
from gametools.one_round.setting import GameSetting, Goal
from gametools.one_round.witness import GameWitness, as_float, figure, in_words, shown, undefined_in_words, witness_of

_EXAMPLE = '{"player": 0, "types": {"v_0": 2}, "actions": {"b_0": 1}}'


@dataclass(frozen=True, kw_only=True)
class Replay:
    """What one ``witness`` gains, which may be negative. ``gain_exact`` is its fraction, if it is rational."""

    gain: float
    gain_exact: Fraction | None
    witness: GameWitness


@dataclass(frozen=True, kw_only=True, repr=False)
class GameEvaluation(Result):
    """The result of ``evaluate`` for a one-round game.

    Attributes
    ----------
    claim, gain
        Of the witness with the largest gain among the game's own claims or, if they have none, among all.
    claims
        Each witness that was replayed, by the name of its claim.
    """

    claim: str
    gain: float
    gain_exact: Fraction | None
    claims: Mapping[str, Replay]
    source: OneRoundGame = field(metadata=NOT_IN_JSON)

    def table(self) -> Table:
        return Table(("claim", "gain"), tuple((name, each.gain) for name, each in self.claims.items()))

    def report(self) -> Report:
        lines = {
            name: f"{name}: {in_words(self.source, each.witness.point, shown(each.gain, each.gain_exact))}."
            for name, each in self.claims.items()
        }
        return Report(lines.pop(self.claim), notes=tuple(lines.values()))


def evaluate(game: OneRoundGame, witness: Any = None) -> GameEvaluation:
    """``witness`` is a result of `check`, one witness of it, or either as a dict or a JSON file."""
    if witness is None:
        raise InputError(f"Give --witness the --json output of check, or a file such as {_EXAMPLE}.")
    setting, replays = GameSetting(game), {}
    for given in _witnesses(witness):
        with within("The witness"):
            point = _point(setting, given)
        found = replayed_within(setting, point)
        if found is None:
            raise InputError("The witness's gain could not be worked out in the time allowed. Raise the key timeout.")
        if found.undefined:
            raise InputError(f"The witness has no gain, as {undefined_in_words(point, found)}.")
        middle = figure("gain", found.low + found.slack / 2, not found.slack)
        replays[point.goal.claim] = Replay(**middle, witness=witness_of(setting, point))  # type: ignore[arg-type]
    claim = max(replays, key=lambda name: (name in game.claims, replays[name].gain))
    worst = replays[claim]
    return GameEvaluation(claim=claim, gain=worst.gain, gain_exact=worst.gain_exact, claims=replays, source=game)


def _witnesses(source: Any) -> list[dict[str, Any]]:
    if isinstance(source, str | os.PathLike):
        text = read_text(os.fspath(source), "the witness", MAX_BYTES)
        try:
            source = json.loads(text, parse_float=exact_decimal)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source} is not valid JSON: {error}. Give the --json output of check.") from None
    plain = to_plain(source)
    if isinstance(plain, dict) and isinstance(plain.get("claims"), dict):
        claims = {name: each for name, each in plain["claims"].items() if isinstance(each, dict)}
        found = [{"claim": name, **x["witness"]} for name, x in claims.items() if isinstance(x.get("witness"), dict)]
        if not found:
            raise InputError("That result has no witness to replay: no gain above 0 was found.")
        return found
    plain = plain.get("witness", plain) if isinstance(plain, dict) else None
    if not (isinstance(plain, dict) and plain.keys() & {"types", "actions"}):
        raise InputError(f"A game's witness is the --json output of check, or a table such as {_EXAMPLE}.")
    return [plain]


def _point(setting: GameSetting, given: Mapping[str, Any]) -> GoalPoint:
    game, player = setting.game, given.get("player")
    types = _values(given, "types", game.types_of(*game.everyone))
    actions = _values(given, "actions", game.actions_of(*game.everyone))
    if player is not None and (type(player) is not int or player not in game.everyone):
        raise InputError(f"player must be a number from 0 to {len(game.everyone) - 1}.")
    is_alone = all(each.player == player for each in actions)
    claim = given.get("claim") or ("budget" if player is None and not actions else "ir" if not actions else None)
    claim = claim or ("bic" if is_alone else "dsic")
    if claim not in game.applicable_claims:
        raise InputError(f"this game has no claim {claim!r:.50}. {suggest(str(claim), game.applicable_claims)}")
    if (player is None) != (claim == "budget"):
        raise InputError(f"that of {claim} must name {'no' if claim == 'budget' else 'a'} player.")
    goal, values = Goal(claim, player), types | actions
    variables = setting.freedom(goal).variables
    if missing := [str(each) for each in variables if each not in values]:
        raise InputError(f"it has no value for {', '.join(missing[:5])}, which {claim} needs.")
    values = {each: values[each] for each in variables}
    legal = rounded(setting, values, None)
    if legal is None:
        raise InputError("a range is empty or undefined there.")
    # A float stands for the end or the value that it is nearest to, as 0.3333333333333333 does for 1/3.
    if outside := [each for each in variables if as_float(legal[each]) != as_float(values[each])]:
        raise InputError(f"{outside[0]} = {shown(values[outside[0]])} lies outside its range.")
    if goal.is_interim and not setting.has_expectation(legal):
        raise InputError("that type has probability 0 under joint, so it has no expectation.")
    return GoalPoint(goal, legal)


def _values(given: Mapping[str, Any], key: str, variables: list[Variable]) -> dict[Variable, Fraction]:
    """A fraction is used where it rounds to the float beside it, so that an edit of the float counts."""
    floats, exact, known = given.get(key) or {}, given.get(f"{key}_exact") or {}, {str(x): x for x in variables}
    if not (isinstance(floats, dict) and isinstance(exact, dict)):
        raise InputError(f"{key} must be a table, as in {_EXAMPLE}.")
    values = {}
    for name, written in floats.items():
        if name not in known:
            raise InputError(f"{name[:50]!r} is not among the game's {key}. {suggest(name, known)}")
        with within(name):
            value, fraction = (rational(parse_term(str(each))) for each in (written, exact.get(name, written)))
            if value is None or fraction is None:
                raise InputError('give a number, such as 0.5 or "1/3".')
        values[known[name]] = fraction if as_float(fraction) == as_float(value) else value
    return values
