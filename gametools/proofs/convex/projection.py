"""The projection, whose error of linearisation is paid for by the distance that it takes away.

Let a model differ from the truthful point v̄ by δ before projection, and by δ′ after it, so z = ‖δ′‖ ≤ r = ‖δ‖. After
it, the rest of the gain is at most λ′·δ′ + V′(z). With J the Jacobian at v̄, the costate before it is Jλ′, with the
error λ′·δ′ − (Jλ′)·δ. For each price ν ≥ 0 that is at most outer(r) + inner(z) + ν(r² − z²), so the cost-to-go is

    V(r) = min_ν max_{z ≤ r} [ V′(z) + outer(r) + inner(z) + ν(r² − z²) ]
"""

from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array
from gametools.game.domains import Ball, Domain
from gametools.proofs.convex.grid import CostToGo
from gametools.proofs.convex.outward import IntervalArray, above


class Linearisation(NamedTuple):
    """Jλ′, and the bounds (prices, nodes) on the error. ``inner`` holds on the whole cell that ends at a node."""

    costate: Array
    outer: Array
    inner: Array


def before_projection(
    domain: Domain, stepped: IntervalArray, costate: Array, following: CostToGo, nodes: Array, prices: Array
) -> tuple[Array, CostToGo]:
    """The costate and the cost-to-go before projection.

    Parameters
    ----------
    domain, stepped
        Θ and v̄.
    costate, following
        λ′ and V′, after projection.
    nodes, prices
        The distances r, and the multipliers ν.
    """
    error = linearise(domain, stepped, costate, nodes, prices)
    starts = np.append(0, nodes[:-1])
    cells = above(following(nodes)) + above(error.inner) + above(-prices[:, None] * starts**2)
    cells[:, starts >= following.nodes[-1]] = -np.inf  # out of reach
    values = np.maximum.accumulate(cells, axis=1) + above(error.outer) + above(prices[:, None] * nodes**2)
    return error.costate, CostToGo.tightened(nodes, values.min(axis=0))


def linearise(domain: Domain, stepped: IntervalArray, costate: Array, nodes: Array, prices: Array) -> Linearisation:
    """The error's bounds. ``domain``, ``stepped``, ``costate``, ``nodes`` and ``prices`` are as in the recursion."""
    if isinstance(domain, Ball):
        margin = domain.radius - stepped.norm()
        if margin.high < 0:
            return _on_the_sphere(domain.radius, stepped, costate, nodes, prices)
        return _past_walls(costate, IntervalArray.of(costate).norm().high[None], margin.low[None], nodes, prices)
    inside = (domain.low < stepped.middle) & (stepped.middle < domain.high)
    margins = np.minimum(abs(stepped - domain.low).low, abs(stepped - domain.high).low)
    return _past_walls(costate * inside, np.abs(costate), margins, nodes, prices)


def _past_walls(costate: Array, sizes: Array, margins: Array, nodes: Array, prices: Array) -> Linearisation:
    """Passing a wall at the distance μ by e gains at most |λ′|e, and takes 2μe from the squared distance.

    A wall within rounding of v̄ has μ = 0. The bound is then ‖λ′‖r, which holds whichever side v̄ is on.
    """
    margins = np.maximum(margins, 0)
    rates = (sizes - IntervalArray.of(2 * prices[:, None]) * margins).clip(0).norm().high
    outer = above(rates[:, None] * np.maximum(nodes - margins.min(), 0))
    return Linearisation(costate, outer, np.zeros_like(outer))


def _on_the_sphere(radius: float, stepped: IntervalArray, costate: Array, nodes: Array, prices: Array) -> Linearisation:
    """For v̄ at μ outside the ball, with the normal n:  inner = ‖λ⊥‖²z²/(4ν‖v̄‖²) + β n·δ′,  β = λ′·n + 2νμ.

    The ball gives −z ≤ n·δ′ ≤ −z²/(2·radius). For ν = 0 the error is at most ‖λ′‖r, as every Jacobian is in [0, I].
    """
    length = stepped.norm()
    normal = stepped / length
    outward = (normal * costate).sum()
    across = costate - outward * normal
    pulled_back = across * (radius / length)
    outer = np.tile(above(pulled_back.error * nodes), (len(prices), 1))
    inner = np.zeros_like(outer)
    priced = prices > 0
    outer[~priced] = above((pulled_back.error + IntervalArray.of(costate).norm().high) * nodes)

    price = prices[priced, None]
    beta = (outward + 2 * price * (length - radius)).low
    sliding = above((across.norm() / length).square().high * nodes**2 / (4 * price))
    sinking = np.where(beta < 0, nodes, np.append(0, nodes[:-1]) ** 2 / (2 * radius))
    inner[priced] = sliding + above(-beta * sinking)
    return Linearisation(pulled_back.middle, outer, inner)
