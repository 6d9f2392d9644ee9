"""Multi-Krum on many runs at once, to take a strategy's place in a search. Flower's own is a thousand times slower."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.game.aggregators import krum_neighbours, krum_scores

_KEYS = ("num_malicious_clients", "num_clients_to_keep"), ("num_malicious_nodes", "num_nodes_to_select")
"""Under each of Flower's interfaces."""


@dataclass(frozen=True, eq=False)
class MultiKrum:
    byzantine: int
    kept: int
    examples: Array

    @classmethod
    def like(cls, strategy: Any, examples: Array) -> "MultiKrum | None":
        """A guess from the strategy's attributes, which must be tried out."""
        for keys in _KEYS:
            byzantine, kept = (vars(strategy).get(key) for key in keys)
            if isinstance(byzantine, int) and isinstance(kept, int):
                return cls(byzantine, max(kept, 1), examples)
        return None

    def next_models(self, models: Array, present: Indices | None) -> Array:
        """From the clients' models (K, R, k, d) to the weighted mean of those with the least scores."""
        scores = krum_scores(models, krum_neighbours(models.shape[-2], self.byzantine))
        chosen = np.moveaxis(np.argsort(scores, axis=0, kind="stable")[: self.kept], 0, -1)
        weights = self.examples[chosen if present is None else np.take_along_axis(present[None], chosen, axis=-1)]
        kept = np.take_along_axis(models, chosen[..., None], axis=-2)
        return np.einsum("...n,...nd->...d", weights / weights.sum(axis=-1, keepdims=True), kept)
