"""A Flower strategy as the server of many runs at once.

A client that sends the message m is taken to return the model θ − (γ_t/u_t) m, which for a true message is where its
local steps ended. The strategy's next model is turned back into an aggregate in the same way.

Each run has its own deep copy of the strategy. That is slow, so where a strategy treats each coordinate alone, one
copy gets many runs, stacked along new leading axes of its arrays. Some of Flower's own are known to. Any other is tried
out, but a trial cannot see every branch, so it is stacked only while searching, and never for a reported number.
On the same terms, one that acts like Krum is replaced by a `stand_in`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.errors import InputError
from gametools.base.operators import Context
from gametools.game.aggregators import krum_work
from gametools.game.flower.isolation import Copy, UnplayableError, adopt_class_state, is_flowers, isolated
from gametools.game.flower.layout import layout_of
from gametools.game.flower.stand_in import MultiKrum
from gametools.game.plugins import LARGEST_SOUND_INPUT, plugin_name

if TYPE_CHECKING:
    from gametools.game.flower.interfaces import StrategyAnswer

_PROXIMAL_KEYS, _ROUND_KEY = ("proximal_mu", "proximal-mu"), "server-round"
_CLIPPING_KEYS = {"clipping_norm", "dpfedavg_clip_norm"}
_COORDINATEWISE = ("FedAvg", "FedAvgM", "FedProx", "FedAdam", "FedYogi", "FedAdagrad", "FedMedian", "FedTrimmedAvg")
_TRIAL_SCALES = (1e-6, 1e-2, 1.0, 1e3)
_TRIAL_OUTLIER, _LEAST_TRIAL_CALLS = 100, 32
_HOW_IT_RUNS = (
    "is deep-copied for each run, and gets each client's model and number of examples, but no other metric and no "
    "train_config"
)
_AGREEMENT = 1e-10
_WORK_OF_AN_ARRAY, _WORK_OF_A_NUMBER = 100_000, 20


def flower_strategy_of(aggregator: Any) -> Any | None:
    """The strategy that a ``protocol.aggregator`` is, or that it names as ``"file.py:name"``."""
    target = getattr(aggregator, "target", aggregator) if callable(aggregator) else aggregator
    kinds = (target if isinstance(target, type) else type(target)).__mro__
    return target if any(kind.__name__ == "Strategy" and is_flowers(kind) for kind in kinds) else None


def _proximal_in(config: dict[str, Any]) -> float | None:
    return next((config[key] for key in _PROXIMAL_KEYS if key in config), None)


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
        from gametools.game.flower.interfaces import initialise, layers_of

        self.name, self._present, self._rounds = plugin_name("protocol.aggregator", aggregator), present, rounds
        self._examples = [int(count) if count.is_integer() else count for count in examples.tolist()]
        with self.calling():
            self.strategy = Copy(flower_strategy_of(aggregator)).strategy
            for layer in layers_of(self.strategy):
                adopt_class_state(layer)
            initial = initialise(self.strategy)
            self._layout = layout_of(len(start), module, initial)
            self.start = start if initial is None else self._layout.vector(initial)
            models = self.start + np.random.default_rng(0).standard_normal((present, len(start)))
            first = self._answer(Copy(self.strategy), 1, self.start, models, None, only_asked=False)
            if _CLIPPING_KEYS & set(first.config):
                raise UnplayableError("has its clients clip, and those here do not. Use its server-side version")
        self._chooses = first.asked == present
        """Whether leaving a client out is a decision. If it does so from the start, it is sampling."""
        self.proximal = _proximal_in(first.config)
        """FedProx's μ, if the strategy sends it to the clients."""
        self._unused_config = [key for key in first.config if key not in (*_PROXIMAL_KEYS, _ROUND_KEY)]

    @property
    def what_is_unused(self) -> str:
        owner = next((kind for kind in type(self.strategy).__mro__ if "start" in vars(kind)), None)
        others = {
            f" Nor is what it tells the clients ({', '.join(self._unused_config)}).": self._unused_config,
            " Nor is its own start().": owner is not None and not is_flowers(owner),
        }
        return (
            "The Flower strategy's sampling of clients, its evaluation and its metrics are not used: "
            "protocol.participation says how many train."
        ) + "".join(sentence for sentence, applies in others.items() if applies)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around any use of the strategy, so that it leaves no trace and its faults are reported as its own."""
        from gametools.game.flower.interfaces import without_a_server

        try:
            with isolated(), without_a_server(), np.errstate(all="ignore"):
                yield
        except InputError:
            raise
        except UnplayableError as error:
            raise InputError(f"{self.name} {error}.") from None
        except (Exception, SystemExit) as error:
            cause = "runs in an empty folder" if isinstance(error, OSError) else _HOW_IT_RUNS
            raise InputError(
                f"{self.name} failed with {type(error).__name__}: {str(error).rstrip('.')}. A Flower strategy {cause}."
            ) from error

    def next_model(self, own: Copy, number: int, theta: Array, models: Array, present: Indices | None) -> Array:
        """From θ (..., d) and the clients' models (..., k, d)."""
        answer = self._answer(own, number, theta, models, present, self._chooses)
        if answer.asked and _proximal_in(answer.config) != self.proximal:
            raise UnplayableError(f"changes FedProx's μ in round {number}. Keep it constant")
        return theta if answer.arrays is None else self._layout.vector(answer.arrays, theta.shape[:-1])

    def _answer(
        self, own: Copy, number: int, theta: Array, models: Array, present: Indices | None, only_asked: bool
    ) -> "StrategyAnswer":
        from gametools.game.flower.interfaces import Reply, play_round

        clients = range(self._present) if present is None else present.tolist()
        replies = [
            Reply(client, self._examples[client], self._layout.arrays(model))
            for client, model in zip(clients, np.moveaxis(models, -2, 0), strict=True)
        ]
        return play_round(own.strategy, number, self._layout.arrays(theta), replies, only_asked)

    def runs(self, candidates: int, *, is_reported: bool) -> "FlowerRuns":
        if is_reported:
            return FlowerRuns(self, candidates if self.is_known else None, is_doubted=not self.is_known)
        return FlowerRuns(self, candidates if self._can_stack else None, self._stand_in)

    def cost(self) -> tuple[float, float]:
        """An `Aggregator`'s ``work`` and ``overhead`` in a search."""
        arrays, numbers = (self._present + 2) * len(self._layout.shapes), self._present * len(self._layout.sources)
        if self._stand_in is not None:
            return krum_work(self._present, len(self.start)) + _WORK_OF_A_NUMBER * numbers / 4, 0
        if self._can_stack and self._present == len(self._examples):
            return _WORK_OF_A_NUMBER * numbers, _WORK_OF_AN_ARRAY * arrays
        return _WORK_OF_A_NUMBER * numbers + _WORK_OF_AN_ARRAY * arrays, 0

    @cached_property
    def is_known(self) -> bool:
        """Whether it is one of Flower's coordinatewise strategies, with no method replaced. None of them jumps."""
        kind = type(self.strategy)
        is_patched = any(callable(getattr(kind, name, None)) for name in vars(self.strategy))
        return is_flowers(kind) and kind.__name__ in _COORDINATEWISE and not is_patched

    @cached_property
    def is_random(self) -> bool:
        if self.is_known:
            return False
        if not np.array_equal(self._trial(seed=0), self._first_trial, equal_nan=True):
            raise InputError(
                f"{self.name} returned different models for the same input. Let it keep its state in its own "
                "attributes, and draw random numbers from NumPy, PyTorch or random: runs are compared on common draws."
            )
        return not np.array_equal(self._trial(seed=1), self._first_trial, equal_nan=True)

    @cached_property
    def _can_stack(self) -> bool:
        if self.is_known or self.is_random:
            return self.is_known
        try:
            return self._agrees(FlowerRuns(self, stacked=1))
        except InputError:  # it may insist on its arrays' shapes
            return False

    @cached_property
    def _stand_in(self) -> MultiKrum | None:
        guess = MultiKrum.like(self.strategy, np.array(self._examples, dtype=float))
        return guess if guess is not None and self._agrees(FlowerRuns(self, None, guess)) else None

    def _agrees(self, runs: "FlowerRuns") -> bool:
        """Whether they pass the trial as runs do that have a copy each."""
        apart = self._first_trial
        gaps = np.abs(self._trial(seed=0, runs=runs) - apart)
        return bool(np.all(gaps <= _AGREEMENT * np.abs(apart).max(axis=-1, keepdims=True)))

    @cached_property
    def _first_trial(self) -> Array:
        return self._trial(seed=0)

    def _trial(self, seed: int, runs: "FlowerRuns | None" = None) -> Array:
        """Each round's model in a few runs with updates of very different sizes, and now and then an outlier."""
        runs, generator, path = runs or FlowerRuns(self, None), np.random.default_rng(0), []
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
    stand_in
        What is called in place of any copy.
    is_doubted
        Whether it may be random on a branch that the trial missed. A single run would then pass for an exact value.
    """

    def __init__(
        self, server: FlowerServer, stacked: int | None, stand_in: MultiKrum | None = None, *, is_doubted: bool = False
    ) -> None:
        self._server, self._stacked, self._stand_in, self._is_doubted = server, stacked, stand_in, is_doubted
        self._copies: dict[tuple[int, int], Copy] = {}

    def aggregate(self, messages: Array, context: Context, unit: float, seeds: Indices | None) -> Array:
        step = context.step_size / unit
        models = context.theta[:, :, None] - step * messages
        return (context.theta - self.next_models(context.round, context.theta, models, context.present, seeds)) / step

    def next_models(
        self, number: int, theta: Array, models: Array, present: Indices | None, seeds: Indices | None
    ) -> Array:
        """From θ (K, R, d) and the clients' models (K, R, k, d). A candidate that is new branches off the first."""
        if self._stand_in is not None:
            return self._stand_in.next_models(models, present)
        count, replicates = theta.shape[:2]
        # The strategy is not blamed for a run that has diverged, so it sees that run standing still.
        is_sound = np.all(np.abs(models) < LARGEST_SOUND_INPUT, axis=(-2, -1))[..., None]
        rows = [row if row < count else 0 for row in range(self._stacked or count)]
        theta, models = np.where(is_sound, theta, 0)[rows], np.where(is_sound[..., None], models, 0)[rows]
        found = np.empty_like(theta)
        is_doubted = self._is_doubted and seeds is None and replicates == 1
        play = self._played_twice if is_doubted else self._server.next_model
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
                    found[runs] = play(own, number, theta[runs], models[runs], there)
        return np.where(is_sound, found[:count], np.nan)

    def _played_twice(self, own: Copy, number: int, theta: Array, models: Array, present: Indices | None) -> Array:
        answers = []
        for seed, each in enumerate((Copy(own.strategy), own)):
            each.seed(seed)
            answers.append(self._server.next_model(each, number, theta, models, present))
        if not np.array_equal(answers[0], answers[1], equal_nan=True):
            raise UnplayableError(
                f"is random in round {number}, but only on some inputs. Let it add noise, however little, in every call"
            )
        return answers[0]

    def _copy_for(self, candidate: int, replicate: int) -> Copy:
        if (candidate, replicate) not in self._copies:
            first = self._copies.get((0, replicate))
            self._copies[candidate, replicate] = Copy(self._server.strategy if first is None else first.strategy)
        return self._copies[candidate, replicate]
