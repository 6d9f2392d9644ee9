"""Climbing to a local maximum of the sampled gain, by L-BFGS-B.

With an adjoint each round is a block; without one, all the blocks' finite differences are simulated side by side.

A climb moves a plan by offsets (M, V, blocks) from its start, one for each block of rounds.

A scaling, a share of E[g | θ] and a bias all move the mean message alike, which would stall a climb. So, with ḡ the
mean of g at the start, the offsets of a biased plan multiply parts that are uncorrelated:

    g − E[g | θ],   the added noise,   E[g | θ] − ḡ,   and each direction of the bias.

Where E[g | θ] is not used, the first is g − ḡ. Each variable has the curvature that the rule and one step would give
it, E‖its part‖² (2 C_t + (γ_t/N)² H), which may span many orders of magnitude over the rounds.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.checking.simulated.budget import DIRECTIONS, SimulationBudget
from gametools.checking.simulated.landscape import Landscape
from gametools.engines.simulation.adjoint import PlanSlopes
from gametools.engines.simulation.draws import Sample, is_random
from gametools.engines.simulation.plays import BIAS, EXPECTED, NOISE, SCALING

_LEAST_ENERGY_SHARE = 1e-8
_LEAST_VARIANCE_SHARE = 1e-2
_DIFFERENCE_STEP = 1e-4
_NEGLIGIBLE_SHARE = 1e-4
_LEAST_MARGIN = 4
_MOST_BOUNDED_VARIABLES = 20_000
"""SciPy takes longer over more bounds than a short climb takes to play. A bias seldom meets its limits anyway."""
_PATIENCE = 6
"""Steps of a climb. With 2, a plateau cost a bias 1% of its gain."""


class Coordinates:
    """The offsets in which one climb moves from ``start``: their limits, their plan, and their curvatures.

    The rounds before ``since`` stay as they are.
    """

    def __init__(self, landscape: Landscape, start: Array, edges: Indices, origin: PlanSlopes, since: int) -> None:
        self._landscape, self._start, self._origin = landscape, start, origin
        self._firsts, self._lengths = edges[:-1], np.diff(edges)
        game, self._means, self._directions = landscape.game, origin.means[:-1], _directions(landscape, origin)
        self._low, self._high, sizes = np.zeros((3, *start.shape))
        self._low[:, SCALING], self._high[:, SCALING] = landscape.actions.branch(start[:, SCALING])
        self._high[:, NOISE], sizes[:] = game.lies.max_noise, 1
        sizes[:, NOISE] = game.lies.max_noise
        if landscape.bias_limit is not None:
            cap = game.simulation.max_scaling
            self._high[:, EXPECTED], self._high[:, BIAS] = 2 * cap * landscape.can_shed_noise, landscape.bias_limit
            self._low[:, EXPECTED:], sizes[:, BIAS] = -self._high[:, EXPECTED:], landscape.bias_limit / cap
        self._low[..., :since] = self._high[..., :since] = start[..., :since]
        rows = slice(None if self._directions is None else BIAS.start + DIRECTIONS)
        self.least = np.minimum.reduceat((self._low - start)[:, rows], self._firsts, axis=-1).clip(max=0)
        self.most = np.maximum.reduceat((self._high - start)[:, rows], self._firsts, axis=-1).clip(min=0)
        self.sizes = np.minimum(np.minimum.reduceat(sizes[:, rows], self._firsts, axis=-1), self.most - self.least)
        """Of a typical offset."""

    def plan(self, offsets: Array) -> Array:
        """A scaling or a noise within rounding of a bound lands on it."""
        slack, plain = 1e-12 * (self.most - self.least), np.s_[..., :EXPECTED, :]
        landed = np.where(offsets <= self.least + slack, -np.inf, offsets)
        landed = np.where(offsets >= self.most - slack, np.inf, landed)
        plan = self._start[plain] + np.repeat(landed[plain], self._lengths, axis=-1)
        plan = plan.clip(self._low[plain], self._high[plain])
        if not self._landscape.is_biased:
            return plan
        moves = np.repeat(offsets, self._lengths, axis=-1)
        on_sample, bias = plan[..., :1, :] - self._start[:, :1], moves[..., BIAS, :]
        on_state = moves[..., EXPECTED, None, :] if self._landscape.can_shed_noise else on_sample
        if self._directions is not None:
            bias = np.einsum("...mvt,mvdt->...mdt", bias, self._directions)
        added = np.concatenate([on_state - on_sample, bias - on_state * self._means], axis=-2)
        return np.concatenate([plan, self._start[:, EXPECTED:] + added], axis=-2)

    def slope(self, in_plan: Array) -> Array:
        """From a gradient in the plan to that in the offsets."""
        slope = in_plan.copy()
        if self._landscape.is_biased:
            in_mean = np.sum(in_plan[:, BIAS] * self._means, axis=1)
            slope[:, SCALING] -= in_plan[:, EXPECTED] if self._landscape.can_shed_noise else in_mean
            slope[:, EXPECTED] -= in_mean
        return np.add.reduceat(slope, self._firsts, axis=-1)

    @cached_property
    def curvatures(self) -> Array:
        game, training = self._landscape.game, self._landscape.sampler.training
        weight = np.abs(game.loss_weights(self._landscape.members)).sum() or 1.0
        stiffness = game.population.loss_scale * weight * (training.stiffness or 1 / game.step_sizes.max())
        leverage = game.step_sizes / training.rounds.units / game.present / (1 - game.momentum)
        return self._curvatures_at(2 * training.rounds.prices + leverage**2 * stiffness)

    def promises(self, slope: Array) -> Array:
        """Twice what each offset would gain alone from the start, if its curvature were right."""
        return slope * np.clip(slope / self.curvatures, self.least, self.most)

    def headroom(self, offsets: Array, slope: Array) -> float:
        """The most that is left to gain from here, if the reward is concave and only the payments bend the gain."""
        curvatures = self._curvatures_at(2 * self._landscape.sampler.training.rounds.prices)
        steps = np.clip(np.nan_to_num(slope / curvatures), self.least - offsets, self.most - offsets)
        return float(np.sum(steps * (slope - curvatures * steps / 2)))

    def _curvatures_at(self, per_energy: Array) -> Array:
        game = self._landscape.game
        of_sample, of_state = self._origin.energies
        floor = _LEAST_ENERGY_SHARE * (of_sample + of_state).max() or 1.0
        energies = np.ones((*self.least.shape[:2], game.rounds))
        energies[:, SCALING] = np.maximum(of_sample, floor)
        if self._landscape.is_biased:
            of_mean = np.sum(self._means**2, axis=1)
            floor = np.maximum(_LEAST_VARIANCE_SHARE * (of_sample + of_state - of_mean), floor)
            energies[:, SCALING] = np.maximum(of_sample - of_mean * (not self._landscape.can_shed_noise), floor)
            energies[:, EXPECTED] = np.maximum(of_state - of_mean, floor)
        return np.add.reduceat(per_energy * energies, self._firsts, axis=-1)


def has_few_directions(landscape: Landscape) -> bool:
    """Whether a climb moves a bias along ``DIRECTIONS`` vectors only, and not in each coordinate."""
    return not landscape.sampler.has_adjoint and landscape.game.dimension > DIRECTIONS


def _directions(landscape: Landscape, origin: PlanSlopes) -> Array | None:
    """(M, V, d, T), orthonormal: each member's mean message, the aggregate, and the members' last messages."""
    if not (landscape.is_biased and has_few_directions(landscape)):
        return None
    own, aggregate = np.nan_to_num(origin.means[:-1]), np.nan_to_num(origin.means[-1])
    vectors = np.stack(np.broadcast_arrays(own, aggregate, own.sum(axis=0)[:, -1:]))
    return np.linalg.qr(vectors.transpose(1, 3, 2, 0)).Q.transpose(0, 3, 2, 1)


class _Climb:
    def __init__(self, landscape: Landscape, start: Array, edges: Indices, sample: Sample, since: int) -> None:
        self._landscape, self._sample, self._since = landscape, sample, since
        self.origin = landscape.slopes(start, sample, landscape.sampler.has_adjoint, since)
        self.coordinates = Coordinates(landscape, start, edges, self.origin, since)
        self.best_plan, self.best_gain = start, 0.0
        if len(edges) - 1 == landscape.game.rounds and landscape.sampler.has_adjoint:
            # The rounds before the first that wants to move need not be played again.
            slope = self.gain_and_slope(np.zeros_like(self.coordinates.least))[1]
            promised = self.coordinates.promises(slope).sum(axis=(0, 1)).cumsum()
            first = min(int(np.argmax(promised > _NEGLIGIBLE_SHARE * promised[-1])), landscape.departure(start))
            self._since = max(since, with_margin(first, landscape.game.rounds))
            self.coordinates = Coordinates(landscape, start, edges, self.origin, self._since)

    def gain_and_slope(self, offsets: Array) -> tuple[float, Array]:
        landscape, plan, since = self._landscape, self.coordinates.plan(offsets), self._since
        has_adjoint = landscape.sampler.has_adjoint
        here = landscape.slopes(plan, self._sample, has_adjoint, since) if offsets.any() else self.origin
        gain = (here.reward - self.origin.reward) - float(np.sum((here.payments - self.origin.payments)[since:]))
        if not np.isfinite(gain):
            return -np.inf, np.zeros_like(offsets)
        if gain > self.best_gain:
            self.best_plan, self.best_gain = plan, gain
        slope = self.coordinates.slope(here.in_plan) if has_adjoint else self._differences(offsets, plan)
        return gain, np.nan_to_num(slope, nan=0, posinf=0, neginf=0)

    def _differences(self, offsets: Array, plan: Array) -> Array:
        steps = _DIFFERENCE_STEP * self.coordinates.sizes
        steps = np.where(offsets + steps > self.coordinates.most, -steps, steps)
        free = np.flatnonzero(steps)
        nudged = np.repeat(offsets.reshape(1, -1), len(free), axis=0)
        nudged[np.arange(len(free)), free] += steps.flat[free]
        plans = self.coordinates.plan(nudged.reshape(-1, *offsets.shape))
        slope = np.zeros_like(offsets)
        slope.flat[free] = self._landscape.gains(plans, self._sample, over=plan) / steps.flat[free]
        return slope


def with_margin(first: int, rounds: int) -> int:
    """Some rounds before ``first``, since a lie may come to start earlier as it is refined."""
    return max(first - (rounds - first) // 8 - _LEAST_MARGIN, 0)


class Summit(NamedTuple):
    plan: Array
    """The best that the climb has met."""
    gain: float
    onward: tuple[Array, ...] = ()
    """Where it would have gone next, if it was cut short. That plan is untried, and usually a little better."""


class _HighEnough(Exception):
    """Ends L-BFGS-B between two evaluations, with any plan to go on to as its argument."""


def climb(
    landscape: Landscape,
    start: Array,
    edges: Indices,
    sample: Sample,
    budget: SimulationBudget,
    *,
    since: int = 0,
    gained: float = 0.0,
) -> Summit:
    """Goes up from ``start``, which has ``gained`` this much over the incumbent.

    Scalings keep their sign where (−1, 1) is forbidden. Only the rounds from ``since`` on are moved, and the start
    must not leave the incumbent before.
    """
    from scipy.optimize import Bounds, minimize

    state = _Climb(landscape, start, edges, sample, since)
    coordinates = state.coordinates
    first = state.gain_and_slope(np.zeros_like(coordinates.least))
    promised = float(np.sum(coordinates.promises(first[1])))
    units = np.sqrt(promised / coordinates.curvatures)
    if not (np.isfinite(units).all() and units.all()):
        return Summit(start, gained)

    least, most = coordinates.least, coordinates.most
    clips = landscape.is_biased and landscape.is_search_short and units.size > _MOST_BOUNDED_VARIABLES

    def objective(variables: Array) -> tuple[float, Array]:
        offsets = variables.reshape(units.shape) * units
        offsets = offsets.clip(least, most) if clips else offsets
        gain, slope = state.gain_and_slope(offsets) if variables.any() else first
        if clips:
            slope = np.where(np.where(slope > 0, offsets < most, offsets > least), slope, 0)
        if gain == state.best_gain and coordinates.headroom(offsets, slope) < budget.precision * (gained + gain):
            onward = np.clip(offsets + slope / coordinates.curvatures, least, most)
            raise _HighEnough(coordinates.plan(onward))
        # A diverged run reads as no better than the start, so that the line search backs away from it.
        return (-gain / promised if np.isfinite(gain) else 1.0), -(slope * units).ravel() / promised

    heights = [0.0]

    def stop_once_level(xk: Array) -> None:
        """Weak payments give no useful headroom, but the last steps show what is left."""
        heights.append(state.best_gain)
        risen = heights[-1] - heights[-1 - _PATIENCE] if len(heights) > _PATIENCE else np.inf
        if risen < budget.precision * (gained + heights[-1]):
            raise _HighEnough

    tolerance = 1e-6 if is_random(landscape.game, len(start)) else 1e-12
    try:
        minimize(
            objective,
            np.zeros(units.size),
            jac=True,
            method="L-BFGS-B",
            callback=stop_once_level,
            bounds=None if clips else Bounds((least / units).ravel(), (most / units).ravel()),
            options={"maxfun": budget.iterations, "maxls": 8, "ftol": tolerance, "gtol": 1e-9},
        )
    except _HighEnough as stop:
        return Summit(state.best_plan, gained + state.best_gain, stop.args)
    return Summit(state.best_plan, gained + state.best_gain)
