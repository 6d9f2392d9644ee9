"""Means over a sample's replicates, computed in chunks of bounded memory on as many threads as BLAS is allowed.

Chunks do not depend on the number of threads, and their results are joined in order, so neither does any sum.
"""

import math
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import replace
from functools import cache, partial, reduce
from typing import TypeVar

import numpy as np

from gametools.base.arrays import Array, keep_freed_memory
from gametools.base.progress import metered
from gametools.base.threads import thread_pools
from gametools.engines.simulation.adjoint import PlanSlopes, slopes_of
from gametools.engines.simulation.contrast import Contrast, contrast_by_offsets, contrast_of, suits_offsets
from gametools.engines.simulation.draws import (
    Draws,
    KeptDraws,
    Sample,
    batch_size,
    block_size,
    is_random,
    may_be_random,
)
from gametools.engines.simulation.plays import EXPECTED, Plays, departs
from gametools.engines.simulation.training import Opening, Training

CHUNK_NUMBERS = 1 << 18
"""What one round of a chunk touches: few enough to stay in cache, and enough to keep a thread busy."""
CHUNK_REPLICATES = 4096
KEPT_NUMBERS = 1 << 23
"""What a chunk may keep over all its rounds."""
_LEAST_THREADED_NUMBERS = 1 << 16
_WORK_OF_A_TILTED_REPLICATE = 4e5
_MOST_RUNS_PER_REPLICATE = 16

Value = TypeVar("Value")
Chunk = TypeVar("Chunk")

_taken_threads: ContextVar[int | None] = ContextVar("threads_taken_from_blas", default=None)


class Sampler:
    def __init__(self, training: Training, chunk_numbers: int = CHUNK_NUMBERS) -> None:
        self.training, self.game = training, training.game
        keep_freed_memory()
        game = self.game
        self._step_numbers = chunk_numbers // game.local_steps
        self._block = block_size(game)
        self._is_random = cache(partial(is_random, game))
        self._drawn_numbers = kept_per_round(training) * game.rounds
        self.work = training.rounds.work * game.rounds
        """Of one replicate of one candidate."""

    @property
    def runs_per_replicate(self) -> int:
        """Where rows are rare, at least 2, so that as many plain runs remain as were asked for."""
        if self.training.tilt is None:
            return 1
        affordable = _WORK_OF_A_TILTED_REPLICATE / (self.work + self.training.clients.scoring)
        return int(np.clip(affordable, 2, _MOST_RUNS_PER_REPLICATE))

    @property
    def has_adjoint(self) -> bool:
        rounds = self.training.rounds
        rule_is_smooth = rounds.charges is None or rounds.charges.adjoint is not None or not rounds.factors.any()
        return rule_is_smooth and rounds.aggregator is not None and rounds.aggregator.adjoint is not None

    @property
    def is_smooth(self) -> bool:
        """Whether a gain has an adjoint and none of the kinks of a robust aggregator, so that one climb goes far."""
        return self.has_adjoint and self.game.aggregator == "mean"

    def over_replicates(
        self,
        work: Callable[[Plays, Draws], Value],
        plays: Plays,
        sample: Sample,
        *,
        kept_per_round: int = 1,
        per_replicate: int | None = None,
    ) -> Iterator[Value]:
        """``work`` on each chunk of the sample. Where nothing is random, one replicate stands for all."""
        count = self.replicates(plays, sample)
        clients = self.training.clients
        per_replicate = per_replicate or len(plays) * clients.footprint + clients.gathered
        keepable = KEPT_NUMBERS // (kept_per_round * self.game.rounds)
        size = max(min(self._step_numbers // per_replicate, keepable, CHUNK_REPLICATES), 1)
        if count // 2 * per_replicate >= _LEAST_THREADED_NUMBERS and not self.training.has_plugins:
            size = min(size, math.ceil(count / 2))
        if size > self._block:
            size -= size % self._block

        def on_span(span: range) -> Value:
            is_alike_for_all = plays.noise is None and not self.game.prior_std
            chunk = span, plays.noise is not None, () if is_alike_for_all else plays.members
            if sample.kept is None or max(count, self._block) * self._drawn_numbers > KEPT_NUMBERS:
                return work(plays, Draws(self.game, sample, *chunk))
            if chunk not in sample.kept:
                sample.kept[chunk] = KeptDraws(self.game, replace(sample, kept=None), *chunk)
            return work(plays, sample.kept[chunk])

        threaded = count > size and size * per_replicate >= _LEAST_THREADED_NUMBERS and not self.training.has_plugins
        return map_chunks(on_span, spans(count, size), threaded)

    def replicates(self, plays: Plays, sample: Sample) -> int:
        return sample.replicates if plays.noise is not None or self._is_random(len(plays.members)) else 1

    def _groups(self, candidates: int, sample: Sample) -> Iterator[range]:
        """As many candidates as fit beside a block of replicates, since they share its draws."""
        game = self.game
        replicates = min(self._block, sample.replicates) if may_be_random(game) else 1
        fitting = self._step_numbers // (replicates * self.training.clients.footprint)
        size = max(min(fitting, KEPT_NUMBERS // (game.clients * game.rounds)), 1)
        groups = math.ceil(candidates / size)
        return spans(candidates, math.ceil(candidates / groups)) if groups else iter(())

    def _mean(
        self, values_of: Callable[[Contrast], Array], plays: Plays, sample: Sample, opening: Opening | None = None
    ) -> Array:
        """The mean over the replicates of values (K, R, ...)."""
        shortcut = suits_offsets(self.training, plays)
        contrast = contrast_by_offsets if shortcut else partial(contrast_of, opening=opening)
        numbers = 4 * self.game.dimension * (len(plays) + self.game.clients) if shortcut else None

        share = 1 / self.replicates(plays, sample)

        def part(plays: Plays, draws: Draws) -> tuple[Array, float]:
            values = values_of(contrast(self.training, plays, draws))
            # A weight that has underflowed must not turn a diverged run's −∞ into NaN.
            shares = np.maximum(share * draws.weights, np.finfo(float).tiny)
            return np.einsum("kr...,r->k...", values, shares), shares.sum()

        parts = self.over_replicates(part, plays, sample, per_replicate=numbers)
        total, weight = reduce(lambda sums, more: (sums[0] + more[0], sums[1] + more[1]), parts)
        return total / weight

    def utilities(self, profiles: Array, sample: Sample) -> Array:
        """From (P, N, T) to (P, N); NaN where a replicate diverged. Under a prior, each knows its own optimum."""
        viewers = range(self.game.clients if self.game.prior_std else 1)
        runs = len(viewers) * len(profiles) * self.replicates(Plays(profiles), sample)
        with metered("Simulating profiles", runs * self.work):
            views = [self._utilities(profiles, sample, viewer) for viewer in viewers]
        return np.column_stack([views[own][:, own] for own in viewers]) if self.game.prior_std else views[0]

    def _utilities(self, profiles: Array, sample: Sample, viewer: int) -> Array:
        def utilities_of(contrast: Contrast) -> Array:
            ending = contrast.ending
            return np.where(ending.diverged[..., None], np.nan, self.game.rewards(ending.losses) - ending.payments)

        means = np.zeros(profiles.shape[:2])
        for group in self._groups(len(profiles), sample):
            chosen = slice(group.start, group.stop)
            plays = Plays(profiles[chosen], (viewer,))
            if suits_offsets(self.training, plays):
                # Offsets are taken from the truthful path, which is known not to diverge.
                plays = Plays(np.concatenate([self.game.truthful_profile()[None], plays.scalings]))
            means[chosen] = self._mean(utilities_of, plays, sample)[-len(group) :]
        return means

    def gains(
        self, profile: Array, members: tuple[int, ...], plans: Array, sample: Sample, opening: Opening | None = None
    ) -> Array:
        """What each of K plans (K, M, C, T) gains over the first; −∞ where a replicate diverged."""

        def gains_of(contrast: Contrast) -> Array:
            return np.where(contrast.diverged, -np.inf, contrast.reward_gains - contrast.payment_changes)

        # In order of departure, so that each shares the first one's path for as long as it can.
        departures = departs(plans).argmax(axis=1)
        order = 1 + np.argsort(departures[1:], kind="stable")
        means = np.zeros(len(plans))
        for group in self._groups(len(order), sample):
            chosen = np.append(0, order[group.start : group.stop])
            plays = Plays.of_plans(profile, members, plans[chosen])
            means[chosen[1:]] = self._mean(gains_of, plays, sample, opening)[1:]
        return means

    def mean_messages(self, profile: Array, members: tuple[int, ...], plan: Array, sample: Sample) -> Array:
        """(N + M, d, T): under this plan, what each client sends on average, and then each member's true message."""
        plays = Plays.of_plans(profile, members, plan[None])

        def part(plays: Plays, draws: Draws) -> tuple[Array, float]:
            rounds = []
            self.training.run(plays, draws, lambda at: rounds.append(np.concatenate([at.messages[0], at.truths[0]], 1)))
            return np.einsum("trnd,r->ndt", np.array(rounds), draws.weights), draws.weights.sum()

        kept = (self.game.clients + len(members)) * self.game.dimension
        totals, weights = zip(*self.over_replicates(part, plays, sample, kept_per_round=kept), strict=True)
        return np.sum(totals, axis=0) / sum(weights)

    def slopes(
        self,
        profile: Array,
        members: tuple[int, ...],
        plan: Array,
        sample: Sample,
        *,
        backward: bool = True,
        expecting: bool = False,
        opening: Opening | None = None,
    ) -> PlanSlopes:
        """The worth of one plan, and with ``backward`` its derivatives; in the row for E[g | θ] if ``expecting``."""
        plays, biased = Plays.of_plans(profile, members, plan[None]), plan.shape[1] > EXPECTED
        share = 1 / self.replicates(plays, sample)
        wanted = {"backward": backward, "biased": biased, "expecting": expecting}
        part = partial(slopes_of, self.training, share=share, opening=opening, **wanted)
        kept = kept_per_round(self.training) + (len(members) + 1) * plan.shape[1]
        parts = self.over_replicates(part, plays, sample, kept_per_round=kept)
        with np.errstate(all="ignore"):
            return reduce(operator.add, parts).mean()


def kept_per_round(training: Training) -> int:
    """The numbers that the adjoint keeps for each round of a replicate: the server's vectors, and the draws."""
    game = training.game
    noise = game.dimension if game.population.noise_std.any() else 0
    return 4 * game.dimension + (game.participation or 0) + game.local_steps * game.clients * (noise + batch_size(game))


def spans(count: int, size: int) -> Iterator[range]:
    return (range(first, min(first + size, count)) for first in range(0, count, size))


@contextmanager
def threads_taken_from_blas() -> Iterator[int]:
    """How many threads BLAS was allowed. Inside it has one, since more only slow products this small."""
    if (threads := _taken_threads.get()) is not None:
        yield threads
        return
    blas = thread_pools().select(user_api="blas")
    threads = min((library.num_threads for library in blas.lib_controllers), default=1)
    token = _taken_threads.set(threads)
    try:
        with blas.limit(limits=1):
            yield threads
    finally:
        _taken_threads.reset(token)


def map_chunks(work: Callable[[Chunk], Value], chunks: Iterable[Chunk], threaded: bool) -> Iterator[Value]:
    """``work`` on each chunk, in order. Overflow is expected there, and shows in the results."""

    def quietly(chunk: Chunk) -> Value:
        with np.errstate(all="ignore"):
            return work(chunk)

    def on_a_thread(chunk: Chunk) -> Value:
        _taken_threads.set(1)  # the others are busy
        return quietly(chunk)

    with threads_taken_from_blas() as threads:
        if threads == 1 or not threaded:
            yield from map(quietly, chunks)
            return
        pool = ThreadPoolExecutor(threads)
        pending: deque[Future[Value]] = deque()
        try:
            for chunk in chunks:
                pending.append(pool.submit(copy_context().run, on_a_thread, chunk))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
