"""A concrete world for a problem: sizes, numbers, coins and functions.

Every value is an array with one axis for each coin, then rows and columns. A value does not depend on the coins
along which it has length 1, so values with no coin in common are independent.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from gametools.latex.tree import SCALAR, Shape, Symbol
from gametools.prover.steps.exact import Rejected

COINS = 8
FAIR = (Fraction(1, 2), Fraction(1, 2))
Array = np.ndarray[Any, Any]
Key = tuple[Symbol, str]
"""A name, and "" for its value or the part of a function that is meant."""


@dataclass(frozen=True)
class Plan:
    """``coupling`` says which coins the random names get that need not be independent.

    It is "none" (nothing is random), "own" (one each), "shared" (the first), or "tied" (the first two; and the
    others share coins where they may). A ``bent`` function has a second curvature on an interval.
    """

    sizes: dict[str, int]
    coupling: str = "none"
    chances: tuple[Fraction, ...] = FAIR
    bent: bool = False


def scalar(value: Any) -> Array:
    return np.full((1,) * (COINS + 2), value, dtype=object)


def coins_of(array: Array) -> set[int]:
    return {axis for axis in range(COINS) if array.shape[axis] > 1}


def each(function: Callable[..., Any], *arrays: Array) -> Array:
    with np.errstate(all="ignore"):  # no entry is a float, but libraries underneath leave the flags set
        return np.frompyfunc(function, len(arrays), 1)(*arrays)


@dataclass
class Instance:
    """Values are made by ``draw`` when first asked for."""

    plan: Plan
    draw: Callable[[Key], Any]
    values: dict[Key, Array] = field(default_factory=dict)

    def size(self, name: str) -> int:
        return int(name) if name.isdigit() else self.plan.sizes[name]

    def get(self, key: Key, shape: Shape = SCALAR, random: bool = False, rivals: set[str] | None = None) -> Array:
        """The value at ``key``. If ``random`` and with ``rivals``, it gets a coin that names of those stems lack."""
        if key not in self.values:
            coins = self._coins(rivals) if random and self.plan.coupling != "none" else set()
            lengths = [len(self.plan.chances) if axis in coins else 1 for axis in range(COINS)]
            self.values[key] = each(
                lambda _: self.draw(key), np.empty((*lengths, *map(self.size, shape)), dtype=object)
            )
        return self.values[key]

    def _coins(self, rivals: set[str] | None) -> set[int]:
        if rivals is None and self.plan.coupling != "own":
            return {0} if self.plan.coupling == "shared" else {0, 1}
        avoided = (a for key, a in self.values.items() if self.plan.coupling != "tied" or key[0].stem in (rivals or ()))
        taken = {coin for array in avoided if len(coins := coins_of(array)) == 1 for coin in coins}
        coin = min({*range(1, COINS + 1)} - taken)
        if coin >= COINS or len(self.plan.chances) ** coin > 128:
            raise Rejected
        return {coin}

    def mean(self, array: Array, kept: set[int] | None = None) -> Array:
        """The expectation, given the coins ``kept``."""
        for axis in coins_of(array) - (kept or set()):
            weights = np.array(self.plan.chances, dtype=object).reshape(
                [-1 if k == axis else 1 for k in range(COINS + 2)]
            )
            array = (array * weights).sum(axis=axis, keepdims=True)
        return array
