"""What the form of a game's formulas says, with definitions and sums written out but nothing evaluated."""

import itertools
from collections.abc import Collection
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from gametools.base.errors import InputError, require_at_most
from gametools.formulas.arithmetic import MAX_ROOT, Exact
from gametools.formulas.intervals import NoValue
from gametools.formulas.operators import rational
from gametools.formulas.tree import Node
from gametools.one_round.game import OneRoundGame
from gametools.one_round.numbers.partial import Partial
from gametools.one_round.play import OneRoundPlay

MAX_PLAYERS = 1_000
MAX_DEPTH = 120
MAX_DEGREE = 2_000
MAX_OPERATIONS = 2_000_000
_SIMPLIFY = "Simplify the game, or use fewer players."


class NotPolynomial(Exception):
    """Its one argument is the term in which a name stands other than as a factor."""


class _Size(NamedTuple):
    depth: int
    degree: int
    """With numbers counted as names are, so that it bounds how many digits a value can have."""


def require_small(game: OneRoundGame) -> None:
    """Refuse formulas that would take too long to evaluate even once."""
    players = len(game.everyone)
    require_at_most(players, MAX_PLAYERS, "The number of players", "Use fewer.")
    sizes: dict[str, _Size] = {}

    def size(node: Node) -> _Size:
        if not node.operands:
            return sizes.get(game.resolve(node.symbol.stem)[0], _Size(1, 1))
        depths, degrees = zip(*map(size, node.operands), strict=True)
        degree = sum(degrees) if node.op in ("multiply", "divide") else max(degrees)
        if node.op == "power" and rational(node.args[1]) is None:
            require_at_most(degrees[1], MAX_DEGREE, "The degree of an exponent", _SIMPLIFY)
            return _Size(1 + max(depths), degree * _largest_numerator(game, node))
        return _Size(1 + max(depths), degree * _times(node, players))

    def operations(node: Node) -> int:
        inside = sum(map(operations, node.operands))
        return 1 + inside * (players if node.index else 1) + players**2 * (node.op == "median over players")

    # A draw's mean may use a later definition, but no draw, so two passes settle every size.
    for name in [*game.parameters, *game.definitions, *game.random, *game.definitions]:
        depths, degrees = zip(*map(size, game.formulas_of(name)), strict=True)
        sizes[name] = _Size(1 + max(depths), max(degrees))
    for depth, degree in map(size, game.formulas):
        require_at_most(depth, MAX_DEPTH, "The depth of a formula with its definitions", _SIMPLIFY)
        require_at_most(degree, MAX_DEGREE, "The degree of a formula with its definitions", _SIMPLIFY)
    roots = [each for each in (game.payoff, game.payment) if isinstance(each, Node)]
    names = {game.resolve(node.symbol.stem)[0] for node in game.reached(roots)}
    work = sum(map(operations, roots)) + sum(
        operations(game.definitions[name]) * (players if name in game.personal_names else 1)
        for name in names & game.definitions.keys()
    )
    require_at_most(work, MAX_OPERATIONS, "The number of operations in all the players' utilities", _SIMPLIFY)


def _largest_numerator(game: OneRoundGame, power: Node) -> int:
    """Of an exponent that is written with parameters. Refuses one that could not be written as a number."""
    play, exponent, largest = OneRoundPlay(game, Partial(Exact()), {}), power.args[1], 1
    stems = {node.symbol.stem for node in exponent.walk()}
    uses = stems & game.personal_names, any(stem.endswith("j") for stem in stems)
    for i, j in itertools.product(*(game.everyone if is_used else [0] for is_used in uses)):
        value = None
        with suppress(NoValue):
            value = play.value(exponent, {"i": i, "j": j})
        if not isinstance(value, Fraction) or value.denominator > MAX_ROOT:
            raise InputError(
                f"The exponent in {power.text[:100]} must be a fraction whose denominator is at most {MAX_ROOT}."
            )
        largest = max(largest, abs(value.numerator))
    return largest


def _times(node: Node, players: int) -> int:
    """How often its operand is a factor of it."""
    if node.op == "power":
        return max(abs((rational(node.args[1]) or 1).numerator), 1)
    return players if node.op == "product over players" else 1


def degree_in(game: OneRoundGame, names: Collection[str], formula: Node) -> int:
    """Raises `NotPolynomial` if one of the ``names`` stands in a condition, a divisor, a root or the like."""

    @cache
    def of_name(name: str) -> int:
        if name in names:
            return 1
        degrees = [degree(each) for each in game.formulas_of(name)]
        if name in game.random and degrees[1]:
            raise NotPolynomial(f"the variance of {name}")
        return max(degrees, default=0)

    def degree(node: Node) -> int:
        if not node.operands:
            return of_name(game.resolve(node.symbol.stem)[0])
        degrees = [degree(operand) for operand in node.operands]
        exponent = rational(node.args[1]) if node.op == "power" else None
        is_whole_power = exponent is not None and exponent > 0 and exponent.denominator == 1
        is_polynomial = node.op in ("add", "negate", "multiply", "sum", "if", "product over players") or is_whole_power
        if any(degrees[1:] if node.op == "divide" else degrees) and not is_polynomial:
            raise NotPolynomial(node.text[:100] or "a condition")
        return (sum(degrees) if node.op == "multiply" else max(degrees)) * _times(node, len(game.everyone))

    return degree(formula)


def degree_in_draws(game: OneRoundGame) -> int:
    """The largest of any formula. Refuses draws whose means and variances do not fix every mean."""
    for name, moments in game.random.items():
        if any(game.resolve(node.symbol.stem)[0] in game.random for node in game.reached(moments)):
            raise InputError(f"random.{name}: its mean or variance is random. All draws are independent.")
        if name in game.personal_names and not name.endswith("_i"):
            raise InputError(f"random.{name}: its mean or variance differs from player to player. Name it {name}_i.")
    try:
        return max(degree_in(game, game.random, formula) for formula in game.formulas) if game.random else 0
    except NotPolynomial as error:
        raise InputError(
            f"A draw stands in {error}, whose mean its mean and variance do not fix. Keep draws in polynomials, or "
            "make this one a type."
        ) from None
