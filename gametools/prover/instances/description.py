"""A counterexample in words and exact numbers."""

import re
from fractions import Fraction

import numpy as np

from gametools.formulas.evaluation import IndexValues
from gametools.formulas.tree import Symbol
from gametools.prover.instances.instance import TERM, Array, World, coins_of


def describe(world: World, at: IndexValues) -> tuple[dict[str, str], tuple[str, str]]:
    """Each name's value in ``world``, and what the two sides of the step are there, at the indices ``at``."""
    step, instance = world.problem.step, world.instance
    assert step
    sides = [world.value(side, at) for side in step.args]
    defined = {
        (world.concrete(each.args[0].symbol, own), ""): world.value(each.args[1], own)
        for each in world.problem.definitions
        for own in world.assignments(each)
    }
    coins = sorted({coin for array in instance.values.values() for coin in coins_of(array)})
    focal = {world.problem.focal: 1} if world.problem.focal else {}
    values = {name: str(value) for name, value in (instance.plan.sizes | focal | dict(at)).items()}
    for (symbol, part), array in sorted(
        (instance.values | defined).items(), key=lambda item: (item[0][0].stem.lstrip("\\"), item[0])
    ):
        if not part:
            values[str(symbol)] = _random_text(array, coins)
        elif part.startswith(TERM):
            values[part.removeprefix(TERM)] = _random_text(array, coins)
        elif part == "from":
            box = zip(array.flat, instance.values[symbol, "to"].flat, strict=True)
            values[str(symbol)] = "the projection onto " + " × ".join(f"[{a}, {b}]" for a, b in box)
        elif part == "h":
            values[str(symbol) + "(x)"] = _function_text(symbol, world)
    if coins:
        chances = ", ".join(map(str, instance.plan.chances))
        values["coins"] = (
            f"{len(coins)} independent, each with chances {chances}" if coins[1:] else f"1, with chances {chances}"
        )
    left, right = (_random_text(side, coins) for side in sides)
    return values, (left, right)


def _fixed_text(array: Array) -> str:
    rows = [", ".join(map(str, row)) for row in array]
    return rows[0] if array.size == 1 else f"({('; ' if array.shape[1] > 1 else ', ').join(rows)})"


def _random_text(array: Array, coins: list[int]) -> str:
    outcomes = [_fixed_text(outcome) for outcome in array.reshape(-1, *array.shape[-2:])]
    if len(set(outcomes)) == 1:
        return outcomes[0]
    own = [str(coins.index(coin) + 1) for coin in sorted(coins_of(array))]
    return f"{' or '.join(outcomes)} (by coin{'s' * (len(own) > 1)} {' and '.join(own)})"


def _function_text(function: Symbol, world: World) -> str:
    values = world.instance.values
    h = values[function, "h"].flatten()
    b, k, low, high = (values.get((function, part), np.zeros_like(h)).flatten() for part in ("b", "k", "low", "high"))
    terms: list[tuple[Fraction, str]] = []
    for place in range(len(h)):
        x = f"x_{place + 1}" if len(h) > 1 else "x"
        terms += [(h[place] / 2, f" {x}^2"), (b[place], f" {x}")]
        for sign, knot in ((1, low[place]), (-1, high[place])):
            terms.append((Fraction(sign * k[place], 2), f" max({x} {'-+'[knot < 0]} {abs(knot)}, 0)^2"))
    terms += [(constant, "") for constant in values.get((function, "c"), np.zeros(0)).flat]
    texts = (re.sub(r"^(-?)1 ", r"\1", f"{number}{power}") for number, power in terms if number)
    return " + ".join(texts).replace("+ -", "- ") or "0"
