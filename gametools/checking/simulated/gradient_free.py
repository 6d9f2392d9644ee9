"""A last stage of the search that needs no gradient, for aggregators that jump or ignore a message.

Under Krum a lie pays only once it is chosen, and no slope leads there. Such rules judge a message by where it lies
among the others, so that is how lies are placed here.

1. Scan. From the last round back, try points on the lines to the liar's true message from each other client's
   expected message, from each pair's midpoint, and from their mean.
2. Evolve. Draw plans around the best so far, with a spread that shrinks. Each generation is judged on fresh
   replicates, so that none is fitted to the noise of one sample.
"""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.checking.simulated.budget import SimulationBudget, overhead_of
from gametools.checking.simulated.landscape import Landscape
from gametools.checking.simulated.moves import block_edges
from gametools.engines.simulation.draws import Sample, may_be_random
from gametools.engines.simulation.engine import group_label
from gametools.engines.simulation.plays import BIAS, EXPECTED, NOISE, SCALING
from gametools.game.aggregators import JUMPING
from gametools.game.game import Game

_SHARES = np.array([*np.linspace(0, 1, 17), -1, -0.5, -0.25, 1.5, 2, 4, 8])
"""Of the way from an anchor to the true message."""
_MOST_ANCHORING_CLIENTS = 10
_MOST_WINDOWS = 10
_MOST_SCANNED = 40_000
_ELITE = 8
_WORK = 1e9
_NUMBERS_IN_PLANS = 4_000_000
_REPLICATES = 32
_FIRST_STREAM = 100
_LAST_SPREAD, _LAST_SPREAD_UNDER_NOISE = 1e-3, 0.1


def may_jump(game: Game) -> bool:
    return game.has_own_aggregator or game.aggregator in JUMPING


@dataclass(frozen=True)
class Effort:
    replicates: int
    windows: int
    scanned: int
    """Plans for each window."""
    generations: int
    children: int

    @classmethod
    def of(cls, landscape: Landscape) -> "Effort":
        game, sampler = landscape.game, landscape.sampler
        work = _WORK / (20 if landscape.is_search_short else 1)
        replicates = 2 * int(np.clip(work / sampler.work / 4000, 4, _REPLICATES // 2))
        plans = work / sampler.work / (replicates if may_be_random(game) else 1)
        held = max(_NUMBERS_IN_PLANS // landscape.incumbent.size, 2)
        windows = 1 if game.lies.is_constant else min(int(np.clip(plans / 300, 2, _MOST_WINDOWS)), game.rounds)
        generations = int(
            np.clip(min(plans**0.5 / 2, work / overhead_of(sampler) / 4), 3, min(15 + 10 * game.rounds, 100))
        )
        return cls(
            replicates=replicates,
            windows=windows,
            scanned=min(int(np.clip(plans / 4 / windows, 24, _MOST_SCANNED / windows)), held),
            generations=generations,
            children=min(int(np.clip(plans * 3 / 4 / generations, 16, 256)), held),
        )


def without_gradient(landscape: Landscape, budget: SimulationBudget, found: Array) -> Array:
    """A plan that gains more than the one ``found`` so far, or else that one."""
    search = _Search(landscape, budget.coarse)
    finalists = np.array([found, *search.evolve(np.array([*search.scan(), found]))])
    return finalists[landscape.gains(finalists, budget.final).argmax()]


class _Search:
    def __init__(self, landscape: Landscape, sample: Sample) -> None:
        self._landscape, self._effort = landscape, Effort.of(landscape)
        self._generator = np.random.default_rng([landscape.game.simulation.seed, *landscape.members])
        self._samples = (
            replace(sample, stream=at, replicates=self._effort.replicates, kept=None) for at in count(_FIRST_STREAM)
        )
        self._others = np.setdiff1d(range(landscape.game.clients), landscape.members)

    def scan(self) -> Array:
        """The best plans that differ from home in the last rounds, and then in ever earlier ones too."""
        landscape = self._landscape
        edges, best = block_edges(landscape.game.rounds, self._effort.windows), landscape.home[None]
        for first, end in zip(edges[-2::-1], edges[:0:-1], strict=True):
            lies = self._on_segments(best[0])
            plans = np.repeat(best[:1], len(lies), axis=0)
            plans[..., first:end] = lies[..., first:end]
            plans[::2, ..., first:] = lies[::2, ..., first:]
            best = self._ranked(np.concatenate([best, plans]))[:_ELITE]
        return best

    def evolve(self, elite: Array) -> Array:
        landscape, effort = self._landscape, self._effort
        stage = f"Searching without a gradient for {group_label(landscape.game, landscape.members)}"
        last = _LAST_SPREAD_UNDER_NOISE if may_be_random(landscape.game) else _LAST_SPREAD
        elite = self._ranked(elite)
        centres = [elite[0]]
        for done, spread in enumerate(np.geomspace(1, last, effort.generations)):
            announce(stage, done, effort.generations)
            parents = elite[self._generator.integers(len(elite), size=effort.children)]
            parents[::2] = centres[-1]
            ranked = self._ranked(np.concatenate([elite, [centres[-1]], self._mutated(parents, spread)]))
            elite = ranked[:_ELITE]
            centres.append(self._legal(ranked[: effort.children // 4].mean(axis=0)))
        announce(stage, effort.generations, effort.generations)
        settled = self._legal(np.mean(centres[-len(centres) // 4 :], axis=0))
        return np.array([*elite[:2], centres[-1], settled])

    def _ranked(self, plans: Array) -> Array:
        return plans[np.argsort(-self._landscape.gains(plans, next(self._samples)), kind="stable")]

    def _expected(self, plan: Array) -> tuple[Array, Array]:
        """Under this plan, the mean messages of some others (n, d, T), and the members' true ones (M, d, T)."""
        landscape = self._landscape
        means = np.nan_to_num(
            landscape.sampler.mean_messages(landscape.profile, landscape.members, plan, next(self._samples))
        )
        truths = means[landscape.game.clients :]
        return means[self._generator.permutation(self._others)[:_MOST_ANCHORING_CLIENTS]] if len(
            self._others
        ) else truths, truths

    def _on_segments(self, plan: Array) -> Array:
        """Plans in which all the members send one point of a segment, on average, in every round."""
        landscape, (others, truths) = self._landscape, self._expected(plan)
        pairs = np.triu_indices(len(others))
        anchors = np.concatenate([(others[pairs[0]] + others[pairs[1]]) / 2, others.mean(axis=0, keepdims=True)])
        choices = len(anchors), len(_SHARES), 1 + landscape.can_react
        on_lines = self._generator.permutation(np.prod(choices))
        chosen = np.resize(on_lines, self._effort.scanned)
        anchor, share, is_steady = np.unravel_index(chosen, choices)
        points = (anchors[anchor] + _SHARES[share, None, None] * (truths.mean(axis=0) - anchors[anchor]))[:, None]
        beside = points[len(on_lines) :]
        sizes = np.exp(self._generator.uniform(-2.5, 1, (len(beside), 1, 1, 1)))
        beside += sizes * self._offsets(len(beside), others, truths)[:, :1]
        plans = np.repeat(landscape.home[None], len(points), axis=0)
        if not landscape.is_biased:
            plans[:, :, SCALING] = np.nan_to_num(np.sum(points * truths, axis=-2) / np.sum(truths**2, axis=-2), nan=1)
            return self._legal(plans)
        # A steady message leaves out the client's own noise, which would push it off the point.
        plans[:, :, SCALING] = 1 - is_steady[:, None, None]
        plans[:, :, EXPECTED] = is_steady[:, None, None] * landscape.can_shed_noise
        plans[:, :, BIAS] = points - (plans[:, :, SCALING] + plans[:, :, EXPECTED])[:, :, None] * truths
        return self._legal(plans)

    def _mutated(self, parents: Array, spread: float) -> Array:
        """Each parent, moved in some of the rounds by about ``spread`` times the distance between messages."""
        landscape, generator = self._landscape, self._generator
        children, rounds = len(parents), landscape.game.rounds
        moves = np.zeros_like(parents)
        moves[:, :, :EXPECTED] = self._normal(children, EXPECTED) / 2
        moves[:, :, NOISE] *= landscape.game.lies.max_noise
        if landscape.is_biased:
            others, truths = self._expected(parents[0])
            moves[:, :, BIAS] = self._offsets(children, others, truths)
            moves[:, :, SCALING] *= landscape.can_react
            if landscape.can_shed_noise:
                moves[:, :, EXPECTED] = self._normal(children, 1)[:, :, 0] / 2 - moves[:, :, SCALING]
            # The bias makes up for what those two would do to the mean message.
            moves[:, :, BIAS] -= (moves[:, :, SCALING] + moves[:, :, EXPECTED])[:, :, None] * truths
        is_moved = generator.random((children, rounds)) < generator.random((children, 1)) ** 2
        is_moved[np.arange(children), generator.integers(rounds, size=children)] = True
        sizes = spread * np.exp(generator.uniform(-1.5, 0.7, (children, 1))) * is_moved
        return self._legal(parents + sizes[:, None, None] * moves)

    def _offsets(self, plans: int, others: Array, truths: Array) -> Array:
        """Random vectors (K, M, d, T), about as long as the messages are far apart.

        Half of each lies in the few directions in which messages differ, which chance would miss in a large model.
        """
        directions = np.concatenate([others, truths]) - others.mean(axis=0)
        along = np.einsum("kmjt,jdt->kmdt", self._normal(plans, len(directions)), directions) / len(directions) ** 0.5
        return (along + np.sqrt(np.mean(directions**2, axis=(0, 1))) * self._normal(plans, directions.shape[1])) / 2

    def _normal(self, plans: int, rows: int) -> Array:
        """(K, M, rows, T). In some plans all the members get the same draws, and in some all the rounds."""
        shape = plans, len(self._landscape.members), rows, self._landscape.game.rounds
        draws, is_alike = self._generator.standard_normal(shape), self._generator.random((2, plans, 1, 1, 1)) < 0.3
        draws = np.where(is_alike[0], draws[:, :1], draws)
        return np.where(is_alike[1], draws[..., :1], draws)

    def _legal(self, plans: Array) -> Array:
        landscape, plans = self._landscape, plans.copy()
        if landscape.game.lies.is_constant:
            plans[...] = plans[..., -1:]
        if landscape.bias_limit is not None:
            plans[..., BIAS, :] = plans[..., BIAS, :].clip(-landscape.bias_limit, landscape.bias_limit)
        return landscape.legal(plans)
