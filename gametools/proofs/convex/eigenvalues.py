"""Upper bounds on the top eigenvalues of symmetric matrices. LAPACK proposes one, and a factorisation proves it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gametools.base.arrays import Array
from gametools.proofs.convex.outward import Interval, above, summing_error


def top_eigenvalues(matrices: Array, error: Array | float = 0.0) -> Array:
    """At least λ_max of any matrices within ``error``, in the 2-norm, of the symmetric ``matrices`` (..., d, d).

    If Cholesky's method runs through on A = tI − M, then A + ΔA ⪰ 0 with ‖ΔA‖ ≲ (d + 1) u trace A (Higham, Accuracy
    and Stability of Numerical Algorithms, theorem 10.3). The margin covers that, and the rounding of A's diagonal.
    """
    size = matrices.shape[-1]
    margin = above(4 * size * summing_error(size) * np.abs(matrices).sum(axis=-1).max(axis=-1))
    proposed = np.linalg.eigvalsh(matrices)[..., -1] + margin
    shifted = proposed[..., None, None] * np.eye(size) - matrices
    if not np.isfinite(np.linalg.cholesky(shifted)).all():
        raise FloatingPointError("A matrix is not finite.")
    return above(proposed) + above(summing_error(size) * np.trace(shifted, axis1=-2, axis2=-1)) + above(error)


@dataclass(frozen=True, eq=False)
class OuterProducts:
    """The matrices ξξ′ of some rows ξ."""

    triangles: Array
    """(n, p(p + 1)/2): the entries on and under the diagonal."""
    squared_lengths: Array
    width: int

    @classmethod
    def of(cls, features: Array) -> Self:
        """Those of the rows of ``features``."""
        rows, columns = np.tril_indices(features.shape[1])
        lengths = Interval.of(features).square().sum().high
        return cls(np.ascontiguousarray(features[:, rows] * features[:, columns]), lengths, features.shape[1])

    def __getitem__(self, rows: slice) -> "OuterProducts":
        return OuterProducts(self.triangles[rows], self.squared_lengths[rows], self.width)

    def top_eigenvalue(self, weights: Array) -> Array:
        """At least max(0, λ_max(Σ w ξξ′)), for ``weights`` (..., n)."""
        top, positive = np.zeros(weights.shape[:-1]), ~(weights.max(axis=-1) <= 0)
        weights = weights[positive]
        rows, columns = np.tril_indices(self.width)
        matrices = np.empty((len(weights), self.width, self.width))
        matrices[:, rows, columns] = matrices[:, columns, rows] = weights @ self.triangles
        error = summing_error(len(self.triangles)) * (np.abs(weights) @ self.squared_lengths)
        top[positive] = top_eigenvalues(matrices, error)
        return np.maximum(top, 0)
