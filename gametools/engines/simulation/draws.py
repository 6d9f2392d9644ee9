"""The random numbers of a run.

Replicates come in blocks whose size depends on the game's shape alone. Each block has a generator for each
kind of draw, so what a replicate sees does not depend on how the work is cut up or on who deviates.
Every mean over replicates uses ``Draws.weights``, so a kind of draw may come from another distribution than the
game's if it multiplies them by its likelihood ratio.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.simulation.clients import Draw
from gametools.engines.simulation.rare_rows import Tilt, TiltedRuns
from gametools.game.game import Game

MEASUREMENT_STREAM = 0
"""Every reported number comes from this stream, so a search must choose on others."""
_NUMBERS_PER_DRAW = 8192
_LARGEST_BLOCK = 256
_GRADIENT_NOISE, _MINIBATCHES, _MESSAGE_NOISE, _INTENSITIES, _REPLACEMENTS, _PRESENCE, _PRIOR, _SERVER = range(8)
_NOT_RANDOM = (
    *("reward_weights", "domain", "aggregator", "weights", "momentum", "server_step"),
    *("local_steps", "proximal", "message", "rule", "coalition"),
)
"""The features of a game that draw nothing in truthful training."""


@dataclass(frozen=True)
class Sample:
    """A set of replicates. Samples of different streams are independent."""

    stream: int
    replicates: int
    mirrored: bool = False
    """Each second replicate negates the noise of the one before. They are then not independent."""
    caution: float = 1.0
    """A run counts as diverged when its loss comes within this factor of the ceiling."""
    tilt: Tilt | None = None
    """How rare rows are drawn more often than the game draws them."""
    kept: "dict[Hashable, KeptDraws] | None" = field(default=None, compare=False)
    """For a sample that is played many times: its draws so far, by chunk."""


class RoundDraws(NamedTuple):
    steps: tuple[Draw, ...]
    """One for each local step."""
    message_noise: Array | None
    """(R, M, d), of root-mean-square norm 1 for each member."""
    present: Indices | None = None
    """(R, k), in increasing order, unless everyone is."""
    shifts: Array | None = None
    """(R, N, d): under a prior, each δ_j. They are the same in every round."""
    server_seeds: Indices | None = None
    """(R,): for a Flower strategy that draws random numbers."""


def batch_size(game: Game) -> int:
    """0 where no minibatches are drawn."""
    learners = game.population.learners
    return (learners.batch_size or 0) if learners is not None else 0


def block_size(game: Game) -> int:
    """A power of two, and even, so that mirrored pairs never straddle blocks."""
    fitting = _NUMBERS_PER_DRAW // 2 // (game.clients * max(game.dimension, batch_size(game)))
    return min(1 << max(fitting.bit_length() - 1, 1), _LARGEST_BLOCK)


def is_random(game: Game, members: int = 1) -> bool:
    """Whether training is random to so many deviators, even when they add no noise."""
    learners, known = game.population.learners, ("prior_std",) if members == game.clients else ()
    if game.population.noise_std.any() or game.unsupported(*_NOT_RANDOM, *game.lies.features, *known):
        return True
    if game.flower is not None and game.flower.is_random:
        return True
    if learners is None or not learners.batch_size:
        return False
    return any(
        (values != values[0]).any() for rows in learners.rows.training for values in (rows.features, rows.target)
    )


def may_be_random(game: Game) -> bool:
    return is_random(game) or game.lies.max_noise > 0


class Draws:
    """The draws of some replicates of a sample, round by round, when these ``members`` deviate."""

    def __init__(
        self, game: Game, sample: Sample, replicates: range, message_noise: bool, members: tuple[int, ...] = (0,)
    ) -> None:
        self._game, self._sample, self._message_noise, self._members = game, sample, message_noise, members
        self.span, self.count, self.caution = replicates, len(replicates), sample.caution
        self.is_reported = sample.stream == MEASUREMENT_STREAM
        self._block = block_size(game)
        self._blocks = range(replicates.start // self._block, -(-replicates.stop // self._block))
        self._skipped = replicates.start % self._block
        self._tilted: TiltedRuns | None = None

    @property
    def weights(self) -> Array:
        """(R,): what each replicate counts for in a mean, once its rounds have been drawn."""
        return np.ones(self.count) if self._tilted is None else self._tilted.weights()

    def __iter__(self) -> Iterator[RoundDraws]:
        game = self._game
        steps = map(Draw, self._gradient_noise(), self._minibatches())
        added = self._noise(_MESSAGE_NOISE, (len(self._members), game.dimension), np.array(game.dimension**-0.5))
        presence, shifts, seeds = self._presence(), self._shifts(), self._server_seeds()
        for _ in range(game.rounds):
            local = tuple(next(steps) for _ in range(game.local_steps))
            yield RoundDraws(local, next(added) if self._message_noise else None, next(presence), shifts, next(seeds))

    def _presence(self) -> Iterator[Indices | None]:
        count = self._game.participation
        if count is None:
            return repeat(None)
        lots = self._stream(_PRESENCE, (self._game.clients, self._block), np.random.Generator.random)
        return (np.sort(lot.argpartition(count, axis=1)[:, :count], axis=1) for lot in lots)

    def _server_seeds(self) -> Iterator[Indices | None]:
        if self._game.flower is None or not self._game.flower.is_random:
            return repeat(None)
        return self._stream(_SERVER, (self._block,), lambda generator, size: generator.integers(2**32, size=size))

    def _shifts(self) -> Array | None:
        game = self._game
        if not game.prior_std:
            return None
        deviations = np.where(np.isin(range(game.clients), self._members), 0.0, game.prior_std)
        return next(self._noise(_PRIOR, (game.clients, game.dimension), deviations[:, None, None]))

    def _gradient_noise(self) -> Iterator[Array | None]:
        game, deviations = self._game, self._game.population.noise_std
        if not deviations.any():
            return repeat(None)
        return self._noise(_GRADIENT_NOISE, (game.clients, game.dimension), deviations[:, None, None])

    def _minibatches(self) -> Iterator[Indices | None]:
        learners = self._game.population.learners
        if learners is None or learners.batch_size is None:
            return repeat(None)
        sizes = np.array([len(rows.target) for rows in learners.rows.training])[:, None, None]
        shape = len(sizes), learners.batch_size, self._block
        plain = self._stream(
            _MINIBATCHES, shape, lambda generator, size: (generator.random(size) * sizes).astype(np.intp)
        )
        if self._sample.tilt is None:
            return plain
        uniform = np.random.Generator.random
        self._tilted = TiltedRuns(self._sample.tilt, next(self._stream(_INTENSITIES, (self._block,), uniform)))
        numbers = (number for number in range(self._game.rounds) for _ in range(self._game.local_steps))
        return map(self._tilted.tilted, numbers, plain, self._stream(_REPLACEMENTS, shape, uniform))

    def _noise(self, kind: int, shape: tuple[int, ...], scale: Array) -> Iterator[Array]:
        mirrored, two_point = self._sample.mirrored, self._game.simulation.noise == "two-point" and kind != _PRIOR

        def draw(generator: np.random.Generator, size: tuple[int, ...]) -> Array:
            fresh = (*size[:-1], size[-1] // 2) if mirrored else size
            values = np.copysign(1, generator.random(fresh) - 0.5) if two_point else generator.standard_normal(fresh)
            values *= scale
            return np.stack([values, -values], axis=-1).reshape(size) if mirrored else values

        return self._stream(kind, (*shape, self._block), draw)

    def _stream(
        self, kind: int, shape: tuple[int, ...], draw: Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Arrays of ``shape``, with the blocks joined and the replicates' axis moved to the front."""
        game = self._game
        seeds = (
            np.random.SeedSequence(game.simulation.seed, spawn_key=(self._sample.stream, kind, block))
            for block in self._blocks
        )
        generators = [np.random.Generator(np.random.SFC64(seed)) for seed in seeds]
        at_once = min(max(_NUMBERS_PER_DRAW // int(np.prod(shape)), 1), game.rounds * game.local_steps)
        while True:
            parts = [draw(generator, (at_once, *shape)) for generator in generators]
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
            yield from np.moveaxis(joined[..., self._skipped : self._skipped + self.count], -1, 1)


class KeptDraws(Draws):
    """Draws that are made once."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._rounds = list(super().__iter__())

    def __iter__(self) -> Iterator[RoundDraws]:
        return iter(self._rounds)
