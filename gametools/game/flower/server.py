"""A Flower strategy as the server of many runs at once.

A client that sends the message m is taken to return the model θ − (γ_t/u_t) m, which for a true message is where its
local steps ended. The strategy's next model is turned back into an aggregate in the same way.

Each run has its own deep copy of the strategy. That is slow, so where a strategy treats each coordinate alone, one
copy gets many runs, stacked along new leading axes of its arrays. Some of Flower's own are known to. Any other is tried
out, but a trial cannot see every branch, so it is stacked only while searching, and never for a reported number.
"""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.errors import InputError
from gametools.base.operators import Context
from gametools.game.flower.layout import layout_of
from gametools.game.plugins import LARGEST_SOUND_INPUT, plugin_name

if TYPE_CHECKING:
    from gametools.game.flower.interfaces import Answer

_PROXIMAL_KEYS, _ROUND_KEY = ("proximal_mu", "proximal-mu"), "server-round"
_COORDINATEWISE = ("FedAvg", "FedAvgM", "FedProx", "FedAdam", "FedYogi", "FedAdagrad", "FedMedian", "FedTrimmedAvg")
_TRIAL_SCALES = (1e-6, 1e-2, 1.0, 1e3)
_TRIAL_OUTLIER, _LEAST_TRIAL_CALLS = 100, 32
_AGREEMENT = 1e-10
_WORK_OF_AN_ARRAY, _WORK_OF_A_NUMBER = 100_000, 20


def flower_strategy_of(aggregator: Any) -> Any | None:
    """The strategy that a ``protocol.aggregator`` is, or that it names as ``"file.py:name"``."""
    target = getattr(aggregator, "target", aggregator) if callable(aggregator) else aggregator
    kinds = (target if isinstance(target, type) else type(target)).__mro__
    return target if any(kind.__name__ == "Strategy" and _is_flowers(kind) for kind in kinds) else None


def _is_flowers(kind: type) -> bool:
    return kind.__module__.startswith("flwr.")


class _Copy:
    """A deep copy of a strategy, and the random generators that it holds."""

    def __init__(self, strategy: Any) -> None:
        copied: dict[int, Any] = {}
        self.strategy = copy.deepcopy(strategy, copied)
        self._generators = [
            each for each in copied.values() if isinstance(each, np.random.BitGenerator | random.Random)
        ]

    def seed(self, seed: int) -> None:
        """Also the global generators, from which Flower draws its noise for differential privacy."""
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        for place, generator in enumerate(self._generators, start=1):
            if isinstance(generator, random.Random):
                generator.seed(seed + (place << 32))
            else:
                generator.state = type(generator)([seed, place]).state


class FlowerServer:
    """What a game knows of its strategy. It is copied now, and the user's object is never called.

    Parameters
    ----------
    aggregator
        The value of ``protocol.aggregator``.
    start, module
        The first θ unless the strategy brings its own, and the PyTorch module that it belongs to, if any.
    examples
        What each client reports as its number of examples.
    present, rounds
        How many clients reply in each round, and how many rounds there are.
    """

    def __init__(self, aggregator: Any, start: Array, module: Any, examples: Array, present: int, rounds: int) -> None:
        from gametools.game.flower.interfaces import initialise

        self.name, self._present, self._rounds = plugin_name("protocol.aggregator", aggregator), present, rounds
        self._examples = [int(count) if count.is_integer() else count for count in examples.tolist()]
        with self.calling():
            self.strategy = _Copy(flower_strategy_of(aggregator)).strategy
            initial = initialise(self.strategy)
            self._layout = layout_of(len(start), module, initial)
            self.start = start if initial is None else self._layout.vector(initial)
            models = self.start + np.random.default_rng(0).standard_normal((present, len(start)))
            config = self._answer(_Copy(self.strategy), 1, self.start, models, None).config
        self.proximal: float | None = next((config[key] for key in _PROXIMAL_KEYS if key in config), None)
        """FedProx's μ, if the strategy sends it to the clients."""
        self._unused_config = [key for key in config if key not in (*_PROXIMAL_KEYS, _ROUND_KEY)]

    @property
    def what_is_unused(self) -> str:
        settings = f" Nor is what it tells the clients ({', '.join(self._unused_config)})." * bool(self._unused_config)
        return (
            "The Flower strategy's sampling of clients and its evaluation are not used: protocol.participation says "
            f"how many train.{settings}"
        )

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around any use of the strategy: its faults are reported as its own, and the global generators restored."""
        from gametools.game.flower.interfaces import without_a_server

        of_numpy, of_python = np.random.get_state(), random.getstate()  # noqa: NPY002
        try:
            with without_a_server(), np.errstate(all="ignore"):
                yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self.name} failed with {type(error).__name__}: {str(error).rstrip('.')}. A Flower strategy is "
                "deep-copied for each run, and gets each client's model and number of examples, but no other metric."
            ) from error
        finally:
            np.random.set_state(of_numpy)  # noqa: NPY002
            random.setstate(of_python)

    def next_model(self, own: _Copy, number: int, theta: Array, models: Array, present: Indices | None) -> Array:
        """From θ (..., d) and the clients' models (..., k, d)."""
        arrays = self._answer(own, number, theta, models, present).arrays
        return theta if arrays is None else self._layout.vector(arrays, theta.shape[:-1])

    def _answer(self, own: _Copy, number: int, theta: Array, models: Array, present: Indices | None) -> "Answer":
        from gametools.game.flower.interfaces import Reply, play_round

        clients = range(self._present) if present is None else present.tolist()
        replies = [
            Reply(client, self._examples[client], self._layout.arrays(model))
            for client, model in zip(clients, np.moveaxis(models, -2, 0), strict=True)
        ]
        return play_round(own.strategy, number, self._layout.arrays(theta), replies)

    def runs(self, candidates: int, *, is_reported: bool) -> "FlowerRuns":
        return FlowerRuns(self, candidates if (self._is_known if is_reported else self._can_stack) else None)

    def cost(self) -> tuple[float, float]:
        """An `Aggregator`'s ``work`` and ``overhead`` in a search."""
        arrays, numbers = (self._present + 2) * len(self._layout.shapes), self._present * len(self._layout.sources)
        if self._can_stack and self._present == len(self._examples):
            return _WORK_OF_A_NUMBER * numbers, _WORK_OF_AN_ARRAY * arrays
        return _WORK_OF_A_NUMBER * numbers + _WORK_OF_AN_ARRAY * arrays, 0

    @cached_property
    def _is_known(self) -> bool:
        """Whether it is one of Flower's coordinatewise strategies, with no method replaced."""
        kind = type(self.strategy)
        is_patched = any(callable(getattr(kind, name, None)) for name in vars(self.strategy))
        return _is_flowers(kind) and kind.__name__ in _COORDINATEWISE and not is_patched

    @cached_property
    def is_random(self) -> bool:
        if self._is_known:
            return False
        if not np.array_equal(self._trial(seed=0), self._first_trial, equal_nan=True):
            raise InputError(
                f"{self.name} returned different models for the same input. Let it keep its state in its own "
                "attributes, and draw random numbers from NumPy or random: runs are compared on common draws."
            )
        return not np.array_equal(self._trial(seed=1), self._first_trial, equal_nan=True)

    @cached_property
    def _can_stack(self) -> bool:
        if self._is_known or self.is_random:
            return self._is_known
        apart = self._first_trial
        try:
            stacked = self._trial(seed=0, candidates=1)
        except InputError:  # it may insist on its arrays' shapes
            return False
        return bool(np.all(np.abs(stacked - apart) <= _AGREEMENT * np.abs(apart).max(axis=-1, keepdims=True)))

    @cached_property
    def _first_trial(self) -> Array:
        return self._trial(seed=0)

    def _trial(self, seed: int, candidates: int | None = None) -> Array:
        """Each round's model in a few runs with updates of very different sizes, and now and then an outlier."""
        runs, generator, path = FlowerRuns(self, candidates), np.random.default_rng(0), []
        scales = np.resize(_TRIAL_SCALES, max(len(_TRIAL_SCALES), _LEAST_TRIAL_CALLS // self._rounds))
        theta = np.tile(self.start, (1, len(scales), 1))
        for number in range(1, self._rounds + 1):
            is_outlier = generator.random((len(scales), self._present, 1)) < 1 / self._present
            updates = generator.standard_normal((len(scales), self._present, len(self.start)))
            updates *= scales[:, None, None] * np.where(is_outlier, _TRIAL_OUTLIER, 1)
            seeds = np.full(len(scales), seed * self._rounds + number)
            theta = runs.next_models(number, theta, theta[:, :, None] + updates, None, seeds)
            path.append(theta)
        return np.array(path)


class FlowerRuns:
    """The strategy's state in K × R runs. It moves on with each round, so no round can be played twice.

    Parameters
    ----------
    server
        Whose strategy it is.
    stacked
        How many candidates there will be, if they share a copy. Otherwise each run has its own.
    """

    def __init__(self, server: FlowerServer, stacked: int | None) -> None:
        self._server, self._stacked = server, stacked
        self._copies: dict[tuple[int, int], _Copy] = {}

    def aggregate(self, messages: Array, context: Context, unit: float, seeds: Indices | None) -> Array:
        step = context.step_size / unit
        models = context.theta[:, :, None] - step * messages
        return (context.theta - self.next_models(context.round, context.theta, models, context.present, seeds)) / step

    def next_models(
        self, number: int, theta: Array, models: Array, present: Indices | None, seeds: Indices | None
    ) -> Array:
        """From θ (K, R, d) and the clients' models (K, R, k, d). A candidate that is new branches off the first."""
        count, replicates = theta.shape[:2]
        # The strategy is not blamed for a run that has diverged, so it sees that run standing still.
        is_sound = np.all(np.abs(models) < LARGEST_SOUND_INPUT, axis=(-2, -1))[..., None]
        rows = [row if row < count else 0 for row in range(self._stacked or count)]
        theta, models = np.where(is_sound, theta, 0)[rows], np.where(is_sound[..., None], models, 0)[rows]
        found = np.empty_like(theta)
        with self._server.calling():
            # The first candidate moves last, so that the new ones can copy its state from before the round.
            for candidate in reversed(range(1 if self._stacked else count)):
                for replicate in range(1 if self._stacked and present is None else replicates):
                    own = self._copy_for(candidate, replicate)
                    if seeds is not None:
                        own.seed(int(seeds[replicate]))
                    runs: Any = (candidate, replicate)
                    if self._stacked:
                        runs = np.s_[:] if present is None else np.s_[:, replicate]
                    there = None if present is None else present[replicate]
                    found[runs] = self._server.next_model(own, number, theta[runs], models[runs], there)
        return np.where(is_sound, found[:count], np.nan)

    def _copy_for(self, candidate: int, replicate: int) -> _Copy:
        if (candidate, replicate) not in self._copies:
            first = self._copies.get((0, replicate))
            self._copies[candidate, replicate] = _Copy(self._server.strategy if first is None else first.strategy)
        return self._copies[candidate, replicate]
