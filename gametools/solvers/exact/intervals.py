"""Check a bracket again in ball arithmetic, where every number carries a proved error.

The game's float64 numbers are taken as exact. Balls widen as a recursion goes on, so the precision is raised
until the result is sharp.
"""

import dataclasses
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import import_extra
from gametools.engines.exact.baseline import gain_parts, split_prospects
from gametools.engines.exact.system import MeanPath, System
from gametools.engines.exact.views import View
from gametools.engines.interface import Comparison
from gametools.game.rules import Game
from gametools.solvers.exact.arithmetic import Arithmetic
from gametools.solvers.exact.bracket import NO_CHANGE, Bracket, Setting


def _flint() -> Any:
    return import_extra("flint", "rigorous", "A rigorous check")


@cache
def balls() -> Arithmetic:
    arb = _flint().arb

    def upper(value: Any) -> float:
        ball = arb(value)
        if not ball.is_finite():
            return math.inf
        end = float(ball.upper())
        return end if arb(end) >= ball else math.nextafter(end, math.inf)

    def elementwise(function: Any, kind: type) -> Any:
        return lambda values: np.asarray(np.frompyfunc(function, 1, 1)(values), dtype=kind)

    return Arithmetic(
        exactly=elementwise(arb, object),
        midpoint=elementwise(float, float),
        lower=elementwise(lambda value: -upper(-value), float),
        upper=elementwise(upper, float),
        unit=0.0,
    )


@contextmanager
def _precision(bits: int) -> Iterator[None]:
    context = _flint().ctx
    before, context.prec = context.prec, bits
    try:
        yield
    finally:
        context.prec = before


def _setting(game: Game, profile: Array, client: int) -> Setting:
    numbers = balls()
    path = MeanPath.of(System.of(game, numbers.exactly), profile, numbers.exactly)
    return Setting(View.of(path, np.array([client])), game.actions, None, numbers)


def _enclose_gain(found: Comparison, scalings: Array, setting: Setting) -> tuple[Comparison, bool]:
    """The comparison with its gain rounded down, and whether that is as sharp as a float."""
    numbers = setting.numbers
    reward, payments = gain_parts(setting.play(scalings), *split_prospects(setting.view))
    low, high = (float(end(reward - payments)[0]) for end in (numbers.lower, numbers.upper))
    enclosed = dataclasses.replace(
        found, gain=low, tolerance=0.0, reward_gain=float(reward[0]), payment_change=float(payments[0])
    )
    return enclosed, high - low <= max(1e-15 * abs(low), 1e-6 * found.tolerance)


def verify(bracket: Bracket, game: Game, profile: Array) -> None:
    """Keep only what ball arithmetic confirms: the gain rounded down, and the bound rounded up."""
    found, claimed, proof = bracket.comparison, bracket.bound, bracket.proof
    bracket.bound, bracket.proof, bracket.rounding_slack = math.inf, None, 0.0
    for bits in 192 + game.rounds * np.array([0, 2, 16]):
        with _precision(int(bits)):
            setting = _setting(game, profile, bracket.client)
            bracket.comparison, sharp = _enclose_gain(found, bracket.scalings, setting)
            if proof is not None:
                bracket.offer_bound(proof.bound(setting), proof)
        if sharp and bracket.bound <= claimed * (1 + 1e-6):
            break
    if not bracket.gain >= 0:
        bracket.scalings, bracket.comparison = profile[bracket.client], NO_CHANGE
