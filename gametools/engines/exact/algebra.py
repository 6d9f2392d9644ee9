"""Batched matrix operations, so that one recursion serves dense and diagonal curvature.

A diagonal matrix is stored as its diagonal, which keeps time and memory linear in the dimension.
Entries are floats, or objects such as intervals for a rigorous proof.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask

Unary = Callable[[Array], Array]
Binary = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Algebra:
    axes: int
    """How many trailing axes a matrix has."""
    product: Binary
    apply: Binary
    """Matrix times vector."""
    dot: Binary
    solve: Binary
    transpose: Unary
    diagonal: Unary
    pivots: Unary
    """Of Gaussian elimination without exchanges."""
    eigenvalues: Unary
    outer: Unary
    """vv′; the diagonal algebra keeps only its diagonal."""
    identity: Callable[[int], Array]

    def lift(self, scalars: Array) -> Array:
        """Scalars shaped to multiply matrices."""
        return scalars[..., None] if self.axes == 1 else scalars[..., None, None]

    def flat(self, matrices: Array) -> Array:
        return matrices if self.axes == 1 else matrices.reshape(*matrices.shape[:-2], -1)

    def inner(self, left: Array, right: Array) -> Array:
        """tr(left′ right)."""
        return self.dot(self.flat(left), self.flat(right))

    def trace(self, matrices: Array) -> Array:
        return self.diagonal(matrices).sum(axis=-1)

    def writable_diagonal(self, matrices: Array) -> Array:
        """A view, through which a multiple of the identity is added in place."""
        return matrices if self.axes == 1 else np.einsum("...ii->...i", matrices)

    def norm(self, matrices: Array) -> Array:
        """At least the spectral norm."""
        return np.abs(matrices).max(axis=-1) if self.axes == 1 else length(self.flat(matrices))

    def is_definite(self, matrices: Array) -> Mask:
        """False, and not an error, for NaN and infinity."""
        pivots = self.pivots(matrices)
        return np.all((pivots > 0) & (pivots < np.inf), axis=-1)

    def for_objects(self) -> "Algebra":
        """The same algebra without the routines that need floats."""
        generic = dataclasses.replace(self, dot=lambda left, right: (left * right).sum(axis=-1))
        if self.axes == 1:
            return generic
        return dataclasses.replace(
            generic, apply=lambda matrix, vector: (matrix @ vector[..., None])[..., 0], solve=_eliminate
        )


def length(vectors: Array) -> Array:
    """Euclidean norms, also of vectors whose squares overflow or underflow."""
    with np.errstate(over="ignore", invalid="ignore"):
        norms = np.sqrt(np.vecdot(vectors, vectors))
        extreme = ~((norms > 1e-140) & (norms < 1e140))
        if extreme.any():
            norms = np.where(extreme, np.abs(vectors).sum(axis=-1), norms)
    return norms


def _pivots(matrices: Array) -> Array:
    rest = np.moveaxis(matrices, (-2, -1), (0, 1)).copy()
    for index in range(len(rest) - 1):
        factors = rest[index + 1 :, index] / rest[index, index]
        rest[index + 1 :, index + 1 :] -= factors[:, None] * rest[index, index + 1 :]
    return np.diagonal(rest)


def _eliminate(matrices: Array, right_sides: Array) -> Array:
    """Gauss–Jordan without exchanges, which is stable for definite matrices."""
    size = matrices.shape[-1]
    rows = np.concatenate([matrices, right_sides], axis=-1)
    for index in range(size):
        pivot_row = rows[..., index, :] / rows[..., index, index, None]
        rows = rows - rows[..., index, None] * pivot_row[..., None, :]
        rows[..., index, :] = pivot_row
    return rows[..., size:]


def _solve(matrices: Array, right_sides: Array) -> Array:
    try:
        return np.linalg.solve(matrices, right_sides).astype(float, copy=False)
    except np.linalg.LinAlgError:  # one singular matrix must not stop the batch
        return _eliminate(matrices, right_sides)


def _same(matrices: Array) -> Array:
    return matrices


DIAGONAL = Algebra(
    axes=1,
    product=np.multiply,
    apply=np.multiply,
    dot=np.vecdot,
    solve=lambda matrices, right_sides: right_sides / matrices,
    transpose=_same,
    diagonal=_same,
    pivots=_same,
    eigenvalues=_same,
    outer=np.square,
    identity=np.ones,
)
DENSE = Algebra(
    axes=2,
    product=np.matmul,
    apply=np.matvec,
    dot=np.vecdot,
    solve=_solve,
    transpose=np.matrix_transpose,
    diagonal=lambda matrices: np.diagonal(matrices, axis1=-2, axis2=-1),
    pivots=_pivots,
    eigenvalues=lambda matrices: np.linalg.eigvalsh(matrices).astype(float, copy=False),
    outer=lambda vectors: vectors[..., :, None] * vectors[..., None, :],
    identity=np.eye,
)
