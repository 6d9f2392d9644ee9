"""The grids of the recursion: of the distance ‖δ‖ from the truthful path, of multipliers, and of a gradient's change.

Every choice of them is sound; they set only how tight and how slow the bound is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gametools.base.arrays import Array
from gametools.proofs.convex.truthful import TruthfulPath

MAX_RESOLUTION = 2
_MOST_NODES = 6000
_MOST_FAR_LEVELS = 20


@dataclass(frozen=True, eq=False)
class CostToGo:
    """V: ``values[k]`` bounds the rest of the gain for all ‖δ‖ ≤ ``nodes[k]``. No gain is made past the last node."""

    nodes: Array
    values: Array

    @classmethod
    def tightened(cls, nodes: Array, values: Array) -> Self:
        """From bounds ``values`` at the ``nodes``: one for a ball holds on every smaller ball."""
        if not np.isfinite(values).all():
            raise FloatingPointError("The cost-to-go is not finite.")
        return cls(nodes, np.minimum.accumulate(values[::-1])[::-1])

    def __call__(self, distances: Array) -> Array:
        """The rising step function at the ``distances``: a cell has its right node's value."""
        return self.values[np.minimum(np.searchsorted(self.nodes, distances), len(self.nodes) - 1)]


@dataclass(frozen=True)
class Grid:
    unit: float
    """Nodes are evenly spaced below this distance, and geometrically above it."""
    spacing: float
    refinement: int

    @classmethod
    def of(cls, path: TruthfulPath, client: int, break_even: float, farthest: float, resolution: int) -> Self:
        """A grid that suits the game.

        Parameters
        ----------
        path, client
            The truthful path, and who deviates.
        break_even
            The largest gradient whose inflation the reward alone would pay for.
        farthest
            The last distance.
        resolution
            Each step doubles every grid.
        """
        sizes = np.array([each.gradient_norms.high for each in path.rounds])
        # The grid's error grows with C, so under a large payment it must be finer than a lie of a = 2.
        typical = max(min(sizes[:, client].mean(), break_even), sizes.mean() / 100)
        unit = max(typical * np.mean([each.share.high for each in path.rounds]), 1e-20)
        # Each round rounds a distance up by one cell. The contraction, or the end of the game, must outrun that.
        shrinkage = 1 - np.mean([each.contraction.high for each in path.rounds])
        spacing = min(0.005, max(0.1 / len(sizes), shrinkage / 8))
        spacing = max(spacing, np.arcsinh(farthest / unit) / _MOST_NODES)
        return cls(float(unit), float(spacing / 2**resolution), 2**resolution)

    def nodes(self, farthest: float) -> Array:
        """Distances from 0 to at least ``farthest``. A shorter list is the start of a longer one."""
        nodes = self.unit * np.sinh(self.spacing * np.arange(np.arcsinh(farthest / self.unit) / self.spacing + 3))
        return nodes[: max(np.flatnonzero(nodes >= farthest)[0], 1) + 1]

    def prices(self, scale: float) -> Array:
        """The multipliers ν of the contraction, where ``scale`` is C/h². The first is 0."""
        return np.append(0, scale * np.geomspace(0.003, 0.3, 8 * self.refinement + 1)) if scale else np.zeros(1)

    def levels(self, size: float, largest: float, far_matters: bool) -> Array:
        """Edges from 0 to ``largest``, for the change n of a gradient whose norm is ``size``.

        Past ``size`` the gradient may point anywhere. One level serves there, unless ``far_matters``.
        """
        size = max(size, largest * 1e-12)
        near = size * np.geomspace(0.005, 1, 28 * self.refinement)
        count = min(np.log(max(largest / size, 1)) / np.log(1.3), _MOST_FAR_LEVELS) if far_matters else 0
        far = np.geomspace(size, largest, int(count * self.refinement) + 2)[1:-1]
        return np.concatenate([[0], near[near < largest], far, [largest]])
