"""A search in floating point for where a statement holds. It only proposes points.

Levenberg–Marquardt runs from many starts at once, on how far each comparison is from holding.
"""

import functools
import itertools
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from gametools.formulas.arithmetic import NumberSystem
from gametools.formulas.evaluation import Evaluator
from gametools.formulas.operators import requirements
from gametools.formulas.tree import RELATIONS, Node, conjuncts

_STARTS, _STEPS, _KEPT = 48, 50, 3
_MARGINS = (1e-1, 1e-2, 1e-4, 1e-7)  # room for rounding: an inequality is asked to hold by this much


class Floats(NumberSystem):
    """Arrays of floats. An undefined term gets some value too, as its condition has a shortfall of its own."""

    def number(self, value: Fraction) -> Any:
        return np.float64(value if abs(value) < 10**300 else 1e300 if value > 0 else -1e300)

    def power(self, base: Any, exponent: Any) -> Any:
        return (np.abs(base) if exponent % 1 else base) ** exponent

    def root(self, value: Any, order: int) -> Any:
        return self.power(value, 1 / order)

    def exp(self, value: Any) -> Any:
        return np.exp(value)

    def log(self, value: Any) -> Any:
        return np.log(np.maximum(value, 1e-300))

    def maximum(self, *values: Any) -> Any:
        return functools.reduce(np.maximum, values)

    def choose(self, truth: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
        return np.where(truth, first(), second())

    def every(self, truths: list[Any]) -> Any:
        return functools.reduce(np.logical_and, truths)

    def opposite(self, truth: Any) -> Any:
        return np.logical_not(truth)

    def require(self, truth: Any) -> None:
        pass


def _shortfalls(statement: Node, point: Mapping[str, Any], margin: Any) -> list[Any]:
    if statement.op in RELATIONS:
        return [_shortfall(each, point, margin) for each in (*requirements(statement), statement)]
    parts = [_shortfalls(part, point, margin) for part in statement.args]
    if statement.op == "and":
        return [each for part in parts for each in part]
    return [functools.reduce(np.fmin, (np.sqrt(sum(each**2 for each in part)) for part in parts))]


def _shortfall(comparison: Node, point: Mapping[str, Any], margin: Any) -> Any:
    # arcsinh keeps the order, and tames high powers.
    left, right = (np.arcsinh(Evaluator(Floats(), point).value(side)) for side in comparison.args)
    gap = left - right
    if comparison.op == "=":
        return gap + 0 * margin
    room = np.abs(gap) if comparison.op == "!=" else gap if ">" in comparison.op else -gap
    return np.maximum(margin - room, 0)


def _linearised(statement: Node, names: list[str], points: Any, margins: Any) -> tuple[Any, Any]:
    """Shortfalls by start and comparison, and their slopes by start, name and comparison."""
    steps = 1e-8 * (1e-3 + np.abs(points))
    moved = points[:, None] + np.eye(len(names) + 1, len(names), -1) * steps[:, None]
    margin = np.broadcast_to(margins[:, None], moved.shape[:2])
    found = _shortfalls(statement, dict(zip(names, np.moveaxis(moved, 2, 0), strict=True)), margin)
    values = np.nan_to_num(np.stack(found, axis=2), nan=1e3, posinf=1e3, neginf=-1e3)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / steps[:, :, None]


@np.errstate(all="ignore")
def promising_points(statement: Node, names: list[str], seed: int) -> list[dict[str, float]]:
    """A few points at which the statement seems to hold, or nearly."""
    generator = np.random.default_rng(seed)
    points = np.exp(generator.normal(size=(_STARTS, len(names))) * generator.choice([0.5, 1, 3], (_STARTS, 1)))
    points[::2] *= generator.choice([-1, 1], points[::2].shape)
    margins, damping = generator.choice(_MARGINS, _STARTS), np.ones(_STARTS)
    values, slopes = _linearised(statement, names, points, margins)
    for _ in range(_STEPS):
        curvature = slopes @ slopes.transpose(0, 2, 1)
        size = damping * np.trace(curvature, axis1=1, axis2=2) / len(names) + 1e-200
        moves = np.linalg.solve(curvature + size[:, None, None] * np.eye(len(names)), slopes @ values[:, :, None])
        tried = np.clip(np.nan_to_num(points - moves[:, :, 0]), -1e30, 1e30)
        new_values, new_slopes = _linearised(statement, names, tried, margins)
        better = (new_values**2).sum(axis=1) < (values**2).sum(axis=1)
        points[better], values[better], slopes[better] = tried[better], new_values[better], new_slopes[better]
        damping = np.clip(np.where(better, damping / 5, damping * 4), 1e-12, 1e12)
    misses = np.abs(_linearised(statement, names, points, 0 * margins)[0]).max(axis=1)
    order = np.lexsort((np.abs(points).max(axis=1), -margins, np.maximum(misses, 1e-10)))
    return [dict(zip(names, points[k].tolist(), strict=True)) for k in order[:_KEPT] if misses[k] < 1e-4]


@np.errstate(all="ignore")
def dependent_names(statement: Node, point: dict[str, float]) -> list[str]:
    """Names that the statement's equations fix near this point, once the rest are rounded."""
    parts = [part for part in conjuncts(statement) if part.op == "="]
    if not parts:
        return []
    names = list(point)
    slopes = _linearised(Node("and", tuple(parts)), names, np.array([list(point.values())]), np.zeros(1))[1][0]
    # Each equation, shortest first, takes its newest name. That tends to leave linear systems, and so fractions.
    groups = sorted(map(Node.stems, parts), key=len)
    order = list(dict.fromkeys(name for group in groups for name in group))
    chosen: list[int] = []
    for group in groups:
        indices = (names.index(name) for name in sorted(group, key=order.index, reverse=True))
        free = (k for k in indices if np.linalg.matrix_rank(slopes[[*chosen, k]], tol=1e-5) > len(chosen))
        chosen += list(itertools.islice(free, 1))
    return [names[index] for index in chosen]
