"""The rounds before a late lie are the same under every plan and for every client, so they are played once."""

import math
import threading
from collections.abc import Hashable

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.simulation.draws import Draws, Sample
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.rounds import Round, State
from gametools.engines.simulation.sampler import KEPT_NUMBERS, Sampler
from gametools.engines.simulation.training import Opening

_MOST_SAVED_ROUNDS = 25
_FEWEST_ROUNDS_SKIPPED = 8


class Openings:
    """One profile's runs on each sample that is asked for, saved at evenly spaced rounds."""

    def __init__(self, sampler: Sampler, profile: Array) -> None:
        self._sampler, self._profile = sampler, profile
        self._saved: dict[Hashable, list[Opening]] = {}
        self._lock = threading.Lock()

    def before(self, number: int, sample: Sample, members: tuple[int, ...]) -> Opening | None:
        """The longest opening that ends before this round, if any is worth having."""
        game = self._sampler.game
        if number < max(_FEWEST_ROUNDS_SKIPPED, game.rounds / 4) or game.flower is not None:  # it changes in place
            return None
        key = sample, members if game.prior_std else None
        with self._lock:
            if key not in self._saved:
                self._saved[key] = self._play(sample, members)
        return next((each for each in reversed(self._saved[key]) if each.rounds <= number), None)

    def _play(self, sample: Sample, members: tuple[int, ...]) -> list[Opening]:
        training, rounds = self._sampler.training, self._sampler.game.rounds
        numbers = sample.replicates * sum(each.size for each in training.start(1) if isinstance(each, np.ndarray))
        if not (count := min(KEPT_NUMBERS // numbers, _MOST_SAVED_ROUNDS)):
            return []
        saved = range(rounds // 4, rounds, math.ceil(0.75 * rounds / count))

        def states_of(plays: Plays, draws: Draws) -> list[State]:
            states = []

            def save(played: Round) -> None:
                if played.number in saved:
                    states.append(played.before)

            training.run(plays, draws, save)
            return states

        chunks = list(self._sampler.over_replicates(states_of, Plays(self._profile[None], members), sample))
        return [Opening(number, _joined(states)) for number, *states in zip(saved, *chunks, strict=True)]


def _joined(states: list[State]) -> State:
    fields = zip(*states, strict=True)
    return State._make(None if parts[0] is None else np.concatenate(parts, axis=1) for parts in fields)
