"""A last stage of the search that needs no gradient, for aggregators that jump or ignore a message.

Under Krum a lie pays only once it is chosen, or has another's message chosen, and no slope leads there. Such rules
judge a message by where it lies among the others, so that is how lies are placed here.

1. Scan. Try points on lines through the others' expected messages, in all the rounds at once and then in each window.
2. Race. Improve the best plans of several lines by random moves, and keep dropping the worse half.
3. Refine. Move the winner in each window separately, and join the moves that gain.
4. Polish. Move all the rounds at once by `evolution`, since a lie in one round changes what pays in the next.

Each step is judged on fresh replicates, so that no plan is fitted to the noise of one sample.
"""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.checking.simulated.budget import SimulationBudget, overhead_of
from gametools.checking.simulated.evolution import evolve
from gametools.checking.simulated.landscape import Landscape
from gametools.checking.simulated.moves import block_edges
from gametools.engines.simulation.draws import Sample, may_be_random
from gametools.engines.simulation.plays import BIAS, EXPECTED, NOISE, SCALING
from gametools.game.aggregators import JUMPING
from gametools.game.game import Game

_TOWARDS_THE_TRUTH = np.array([*np.linspace(0, 1, 17), -1, -0.5, -0.25, 1.5, 2, 4, 8])
_TOWARDS_THE_MEAN = np.array([-0.05, -0.15, -0.3, -0.6, -1])
"""Shares of the way from an anchor. A message just behind another makes that one look central."""
_MOST_ANCHORING_CLIENTS = _MOST_WINDOWS = 10
_MOST_SCANNED, _MOST_SCALINGS = 20_000, 1000
_RACERS = 8
_WORK = 2e9
_NUMBERS_IN_PLANS = 4_000_000
_MOST_REPLICATES = 32
_FIRST_STREAM = 100
_FIRST_SPREAD, _SPREAD_AFTER_THE_RACE, _LAST_SPREAD, _LAST_SPREAD_UNDER_NOISE = 0.6, 0.1, 1e-3, 0.02
_SNAPSHOTS = 5
_ALIKE = 0.8
"""The share of random moves that are the same in every round."""
_MOST_DIRECTIONS = 80
_POLISHING_SPREAD, _LEAST_POLISHING_CHILDREN = 0.15, 12


def may_jump(game: Game) -> bool:
    if game.flower is not None:
        return not game.flower.is_known
    return game.has_own_aggregator or game.aggregator in JUMPING


@dataclass(frozen=True)
class Effort:
    replicates: int
    glance: int
    """The replicates for a first look at a scanned plan."""
    windows: int
    scanned: int
    """Plans in one scan."""
    racers: int
    generations: int
    """Of the race. The later steps take multiples of it."""
    children: int
    """Plans in one generation."""

    @classmethod
    def of(cls, landscape: Landscape, budget: SimulationBudget) -> "Effort":
        game, sampler = landscape.game, landscape.sampler
        work = max(_WORK, budget.work / 4) / (20 if landscape.is_search_short else 1)
        runs, passes = work / sampler.work, work / overhead_of(sampler)
        replicates = glance = 1
        if may_be_random(game):
            replicates = 2 * int(np.clip(runs**0.5 / 40, 1, _MOST_REPLICATES // 2))
            glance = max(replicates // 16 * 2, 2)
            if not landscape.is_biased:  # a scaling has few directions to try, and passes the client's noise on
                replicates, glance = 3 * replicates, 3 * glance
        plans, held = runs / replicates, max(_NUMBERS_IN_PLANS // landscape.incumbent.size, 2)
        generations = int(np.clip(min(plans**0.5 / 5, passes / 10), 2, 18))
        children = min(int(np.clip(plans / 5 / generations, 8, 256)), held)
        brood = 12 if landscape.is_biased else 5
        return cls(
            replicates=replicates,
            glance=glance,
            windows=1 if game.lies.is_constant else int(np.clip(children // brood, 2, _MOST_WINDOWS)),
            scanned=min(int(np.clip(runs / 8 / glance, 24, _MOST_SCANNED)), held),
            racers=int(np.clip(children // brood, 1, _RACERS)),
            generations=generations,
            children=children,
        )


def without_gradient(landscape: Landscape, budget: SimulationBudget, found: Array) -> Array:
    """A plan that gains more than the one ``found`` so far, or else that one."""
    finalists = np.array([found, *_Search(landscape, budget).run(found)])
    return finalists[landscape.gains(finalists, budget.final).argmax()]


class _Search:
    def __init__(self, landscape: Landscape, budget: SimulationBudget) -> None:
        game = landscape.game
        self._landscape, self._effort, self._sample = landscape, Effort.of(landscape, budget), budget.coarse
        self._generator = np.random.default_rng([game.simulation.seed, *landscape.members])
        self._streams = count(_FIRST_STREAM)
        others = np.setdiff1d(range(game.clients), landscape.members)
        self._others = self._generator.permutation(others)[:_MOST_ANCHORING_CLIENTS]
        edges, rounds = block_edges(game.rounds, self._effort.windows)[:, None], np.arange(game.rounds)
        self._windows: Mask = (edges[:-1] <= rounds) & (rounds < edges[1:])
        self._everywhere = np.ones(game.rounds, dtype=bool)

    def run(self, found: Array) -> list[Array]:
        """The finalists."""
        home, windows = self._landscape.home, self._windows
        starts = [found, *self._scan(home, self._everywhere, self._effort.scanned)]
        if len(windows) > 1:
            starts.append(self._swept(home, windows[::-1]))
        winner = self._race(np.array(starts))
        if len(windows) == 1:
            return [winner, *self._refine(winner)]
        refined = self._ranked(np.array([winner, *self._refine(self._swept(winner, windows))]))
        return [*refined[:3], *self._polish(refined[0])]

    def _scan(self, plan: Array, window: Mask, most: int) -> Array:
        """With the ``window`` of the plan replaced: the best plan of each of the best lines, and the plan itself."""
        lies, lines = self._on_lines(plan, most) if self._landscape.is_biased else self._scalings(plan, most)
        plans = np.where(window, lies, plan)
        order = np.argsort(-self._gains(plans, plan, self._effort.glance), kind="stable")
        if self._effort.glance < self._effort.replicates:
            order = order[: max(len(order) // 12, _RACERS)]
            order = order[np.argsort(-self._gains(plans[order], plan), kind="stable")]
        leaders = order[np.sort(np.unique(lines[order], return_index=True)[1])]
        return np.array([plan, *plans[leaders[: 2 * self._effort.racers]]])

    def _swept(self, plan: Array, windows: Mask) -> Array:
        """Each window in turn gets the best lie of a scan."""
        for window in windows:
            plans = self._scan(plan, window, self._effort.scanned // len(windows))
            plan = self._ranked(plans)[0]
        return plan

    def _race(self, plans: Array) -> Array:
        effort = self._effort
        spreads = np.geomspace(_FIRST_SPREAD, _SPREAD_AFTER_THE_RACE, effort.generations)
        for halvings, heat in enumerate(np.array_split(spreads, 3)):
            plans = self._ranked(plans)[: max(effort.racers >> halvings, 1)]
            messages = self._expected(plans[0])
            for spread in heat:
                plans = self._improved(plans, self._everywhere[None], spread, messages)
        return self._ranked(plans)[0]

    def _refine(self, plan: Array) -> list[Array]:
        """Where the plan has been, on average, as the spread shrank. Noise decides which spread is best."""
        last = _LAST_SPREAD_UNDER_NOISE if may_be_random(self._landscape.game) else _LAST_SPREAD
        spreads = np.geomspace(3 * _SPREAD_AFTER_THE_RACE, last, 2 * self._effort.generations)
        windows, snapshots = np.unique([*self._windows, self._everywhere], axis=0), []
        for stretch in np.array_split(spreads, min(_SNAPSHOTS, len(spreads))):
            messages, path = self._expected(plan), []
            for spread in stretch:
                plan = self._improved(plan[None], windows, spread, messages)[0]
                path.append(plan)
            snapshots.append(self._legal(np.mean(path, axis=0)))
        return [plan, *snapshots]

    def _polish(self, plan: Array) -> list[Array]:
        """Where CMA-ES has been, on average. It keeps to the main directions of random moves, as plans may be large."""
        effort = self._effort
        draws, children = min(4 * _MOST_DIRECTIONS, effort.scanned), effort.children // 4
        moves = self._moves(draws, *self._expected(plan), alike=0.3).reshape(draws, -1)
        if children < _LEAST_POLISHING_CHILDREN or not np.isfinite(products := moves @ moves.T).all():
            return []
        variances, mixtures = np.linalg.eigh(products)
        main = mixtures[:, variances >= 1e-9 * variances[-1]][:, -_MOST_DIRECTIONS:]
        directions = _POLISHING_SPREAD * (main.T @ moves / draws**0.5).reshape(-1, *plan.shape)

        def plans_at(points: Array) -> Array:
            return self._legal(plan + np.tensordot(points, directions, 1))

        def gains_at(points: Array) -> Array:
            return self._gains(plans_at(points), plan)

        path = evolve(gains_at, len(directions), children, 8 * effort.generations, self._generator)
        return list(plans_at(np.array([stretch.mean(axis=0) for stretch in np.array_split(path, 6)[2:]])))

    def _improved(self, plans: Array, windows: Mask, spread: float, messages: tuple[Array, Array]) -> Array:
        """One generation: each of the plans is moved at random in each of the windows, and follows what gains."""
        effort = self._effort
        shape = len(plans), len(windows), max(effort.children // len(plans) // len(windows), 2)
        moves = spread * self._moves(int(np.prod(shape)), *messages).reshape(*shape, *plans.shape[1:])
        children = self._legal(plans[:, None, None] + moves * windows[:, None, None, None])
        gains = self._gains(np.concatenate([plans, children.reshape(-1, *plans.shape[1:])]), plans[0])
        gains = np.nan_to_num(gains[len(plans) :].reshape(shape) - gains[: len(plans), None, None], posinf=1e100)
        weights = np.maximum(gains - np.maximum(np.quantile(gains, 0.6, axis=-1, keepdims=True, method="lower"), 0), 0)
        if effort.replicates == 1:  # without noise there is nothing to average out, and a mean may be over an edge
            weights = (np.arange(shape[-1]) == gains.argmax(axis=-1, keepdims=True)) * (gains > 0)
        weights = weights / np.maximum(weights.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
        steps = np.einsum("pwk,pwk...->pw...", weights, children - plans[:, None, None])
        if len(windows) == 1:
            return self._legal(plans + steps[:, 0])
        # Moves that gain alone may overshoot together.
        best_first = np.argsort(-np.sum(weights * np.maximum(gains, 0), axis=-1)[0], kind="stable")
        joined = plans + np.cumsum(steps[0, best_first], axis=0)
        return self._ranked(self._legal(np.array([*plans, *joined, (plans[0] + joined[-1]) / 2])))[:1]

    def _fresh(self, replicates: int | None = None) -> Sample:
        count = replicates or self._effort.replicates
        return replace(self._sample, stream=next(self._streams), replicates=count, kept=None)

    def _gains(self, plans: Array, over: Array, replicates: int | None = None) -> Array:
        return self._landscape.gains(plans, self._fresh(replicates), over)

    def _ranked(self, plans: Array) -> Array:
        gains = self._landscape.gains(plans, self._fresh(4 * self._effort.replicates))
        return plans[np.argsort(-gains, kind="stable")]

    def _expected(self, plan: Array) -> tuple[Array, Array]:
        """Under this plan, the mean messages of some others (n, d, T), and the members' true ones (M, d, T)."""
        landscape = self._landscape
        means = landscape.sampler.mean_messages(landscape.profile, landscape.members, plan, self._fresh())
        sent, truths = np.split(np.nan_to_num(means), [landscape.game.clients])
        return sent[self._others] if len(self._others) else truths, truths

    def _on_lines(self, plan: Array, most: int) -> tuple[Array, Indices]:
        """So many plans in which the members send a point on or beside a line, and the line of each.

        A line starts at an anchor, which is another's message, the midpoint of two, or the mean of all.
        """
        others, truths = self._expected(plan)
        pairs, mean = np.triu_indices(len(others)), others.mean(axis=0, keepdims=True)
        anchors = np.concatenate([(others[pairs[0]] + others[pairs[1]]) / 2, mean])
        shares = np.concatenate([_TOWARDS_THE_TRUTH, _TOWARDS_THE_MEAN])
        # Where few can be tried, those near an anchor come first.
        choices = len(anchors), len(shares)
        priority = self._generator.random(choices) * (0.2 + np.abs(shares))
        anchor, share = np.unravel_index(np.resize(np.argsort(priority, axis=None), most), choices)
        is_behind = share >= len(_TOWARDS_THE_TRUTH)
        ends = np.where(is_behind[:, None, None], mean, truths.mean(axis=0))
        points = (anchors[anchor] + shares[share, None, None] * (ends - anchors[anchor]))[:, None]
        beside = points[priority.size :]
        sizes = np.exp(self._generator.uniform(-2.5, 1, (len(beside), 1, 1, 1)))
        beside += sizes * self._offsets(len(beside), others, truths)[:, :1]
        return self._sending(points, truths), 2 * anchor + is_behind

    def _scalings(self, plan: Array, most: int) -> tuple[Array, Indices]:
        """Half aim at points on the lines, and half are constant. Scalings of about one size count as one line."""
        actions, half = self._landscape.actions, min(most, _MOST_SCALINGS * len(self._landscape.members)) // 2
        plans = self._on_lines(plan, 2 * half)[0]
        # Evenly spaced in this angle, they are dense near the truth and still reach both ends.
        low, high = np.arctan(np.array([actions.low, actions.high]) - 0.5)
        angles = low + (high - low) * (np.arange(half) + self._generator.random()) / half
        plans[half:, :, SCALING] = 0.5 + np.tan(angles)[:, None, None]
        plans = self._legal(plans)
        return plans, np.round(8 * np.arctan(plans[:, 0, SCALING].mean(axis=-1))).astype(np.intp)

    def _sending(self, points: Array, truths: Array) -> Array:
        """The plans whose mean messages are nearest to the ``points`` (K, 1, d, T)."""
        landscape = self._landscape
        plans = np.repeat(landscape.home[None], len(points), axis=0)
        if not landscape.is_biased:
            plans[:, :, SCALING] = np.nan_to_num(np.sum(points * truths, axis=-2) / np.sum(truths**2, axis=-2), nan=1)
            return self._legal(plans)
        # A steady message leaves out the client's own noise, which would push it off the point.
        is_steady = (self._generator.random((len(points), 1, 1)) < 0.75) & landscape.can_react
        plans[:, :, SCALING] = 1 - is_steady
        plans[:, :, EXPECTED] = is_steady * landscape.can_shed_noise
        plans[:, :, BIAS] = points - (plans[:, :, SCALING] + plans[:, :, EXPECTED])[:, :, None] * truths
        return self._legal(plans)

    def _moves(self, count: int, others: Array, truths: Array, alike: float = _ALIKE) -> Array:
        """Random changes to a plan, which move a message by about the distance between messages."""
        landscape = self._landscape
        moves = np.zeros((count, *landscape.home.shape))
        moves[:, :, :EXPECTED] = self._normal(count, EXPECTED, alike) / 2
        moves[:, :, NOISE] *= landscape.game.lies.max_noise
        if landscape.is_biased:
            moves[:, :, BIAS] = self._offsets(count, others, truths, alike)
            moves[:, :, SCALING] *= landscape.can_react
            if landscape.can_shed_noise:
                moves[:, :, EXPECTED] = self._normal(count, 1, alike)[:, :, 0] / 2 - moves[:, :, SCALING]
            # The bias makes up for what those two would do to the mean message.
            moves[:, :, BIAS] -= (moves[:, :, SCALING] + moves[:, :, EXPECTED])[:, :, None] * truths
        return moves * np.exp(self._generator.uniform(-1.5, 0.7, (count, 1, 1, 1)))

    def _offsets(self, count: int, others: Array, truths: Array, alike: float = _ALIKE) -> Array:
        """Random vectors (K, M, d, T), about as long as the messages are far apart.

        Half of each lies in the few directions in which messages differ, which chance would miss in a large model.
        """
        directions = np.concatenate([others, truths]) - others.mean(axis=0)
        mixtures, anywhere = (self._normal(count, rows, alike) for rows in directions.shape[:2])
        along = np.einsum("kmjt,jdt->kmdt", mixtures, directions) / len(directions) ** 0.5
        return (along + np.sqrt(np.mean(directions**2, axis=(0, 1))) * anywhere) / 2

    def _normal(self, count: int, rows: int, alike: float) -> Array:
        """(K, M, rows, T). The members share draws in half the plans, and the rounds in the share ``alike``."""
        shape = count, len(self._landscape.members), rows, self._landscape.game.rounds
        draws, chance = self._generator.standard_normal(shape), self._generator.random((2, count, 1, 1, 1))
        draws = np.where(chance[0] < 0.5, draws[:, :1], draws)
        return np.where(chance[1] < alike, draws[..., :1], draws)

    def _legal(self, plans: Array) -> Array:
        landscape, plans = self._landscape, plans.copy()
        if landscape.game.lies.is_constant:
            plans[...] = plans[..., -1:]
        if landscape.bias_limit is not None:
            plans[..., BIAS, :] = plans[..., BIAS, :].clip(-landscape.bias_limit, landscape.bias_limit)
        return landscape.legal(plans)
