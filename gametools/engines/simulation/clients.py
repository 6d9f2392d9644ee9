"""The clients' gradients and losses, for K candidate strategies and R replicates at once.

θ is (K, R, 1, d), or (K, R, N, d) when each client has its own. Each kind of client lays its gradients
(K, R, N, d) out in memory as suits its arithmetic; NumPy keeps that layout through the rest of the round.

Rows reach a model as features (R, G, n, p) and targets (R, G, n), for a group of G clients. R is 1 when all
replicates see the same rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.game.losses import LinearModel, Quadratics
from gametools.game.plugins import CENTRAL_STEP, OwnModel
from gametools.game.population import Learners
from gametools.tables.partition import Rows

Curve = Callable[[Array], Array]
"""Multiplies each client's vector in (K, R, N, d) by the Jacobian of its gradient."""
_NUMBERS_PER_PIECE = 1 << 20
_MOST_PADDING = 1.5
_FORWARD_STEP = np.finfo(float).eps ** (1 / 2)


class Draw(NamedTuple):
    """What one gradient needs: noise (R, N, d) and each client's rows (R, N, b)."""

    noise: Array | None
    rows: Indices | None
    batch: tuple[Array, Array] | None = None
    """Those rows' features and targets, where several runs are to share them."""


class SimulatedClients(Protocol):
    footprint: int
    """The numbers that one gradient of every client touches."""
    gathered: int
    """The numbers in a replicate's minibatches, which its candidates share."""
    multiplications: int
    """In one gradient of every client."""
    scoring: int
    """The numbers that the final losses touch."""
    precision: np.dtype[np.float64]
    """Or float32, in a search."""

    def stack(self, theta: Array, candidates: int) -> Array:
        """(K, R, d) with copies of its first candidate added, up to this many."""
        ...

    def gradients(self, theta: Array, draw: Draw) -> tuple[Array, Curve]:
        """A fresh array, which the caller may overwrite, and the Jacobians at θ."""
        ...

    def losses(self, theta: Array) -> Array:
        """The losses that rewards use, from (K, R, d) to (K, R, N)."""
        ...

    def loss_gradient(self, theta: Array, weights: Array) -> Array:
        """The gradient of ``losses(theta) @ weights``."""
        ...


def with_copies(theta: Array, stacked: Array) -> Array:
    stacked[: len(theta)] = theta
    stacked[len(theta) :] = theta[0]
    return stacked


class QuadraticClients:
    """Replicates lie last in memory, so that every operation runs along long rows."""

    def __init__(self, training: Quadratics, scored: Quadratics) -> None:
        self._training, self._scored = training, scored
        self._at_origin = training.gradients(np.zeros(training.anchors.shape[1]))
        self.footprint, self.gathered = training.anchors.size, 0
        self.multiplications = self.scoring = training.curvature.size
        self.precision = training.anchors.dtype

    def stack(self, theta: Array, candidates: int) -> Array:
        _, replicates, dimension = theta.shape
        return with_copies(theta, np.empty((dimension, candidates, replicates)).transpose(1, 2, 0))

    def gradients(self, theta: Array, draw: Draw) -> tuple[Array, Curve]:
        gradients = self._curve(theta)
        gradients += self._at_origin if draw.noise is None else draw.noise + self._at_origin
        return gradients, self._curve

    def _curve(self, vectors: Array) -> Array:
        curvature = self._training.curvature
        candidates, replicates, owners, dimension = vectors.shape
        columns = vectors.transpose(2, 3, 0, 1).reshape(owners, dimension, -1)
        if self._training.is_diagonal:
            curved = np.multiply(curvature[:, :, None], columns, order="C")
        elif owners == 1:
            curved = curvature.reshape(-1, dimension) @ columns[0]
        else:
            curved = curvature @ columns
        return curved.reshape(-1, dimension, candidates, replicates).transpose(2, 3, 0, 1)

    def losses(self, theta: Array) -> Array:
        return self._scored.losses(theta)

    def loss_gradient(self, theta: Array, weights: Array) -> Array:
        return self.stack(weights @ self._scored.gradients(theta), len(theta))


class LearningClients(ABC):
    def __init__(self, learners: Learners, dimension: int, numbers_per_row: int) -> None:
        self._l2, self._numbers_per_row = learners.l2, numbers_per_row
        self._training = learners.rows.training
        self._scored = learners.rows.held_out or self._training
        self.precision = self._training[0].features.dtype
        sizes = [len(rows.target) for rows in self._training]
        used = len(sizes) * learners.batch_size if learners.batch_size else sum(sizes)
        self.footprint = len(sizes) * dimension + 2 * used * numbers_per_row
        self.gathered = used * len(learners.rows.feature_names) if learners.batch_size else 0
        self.multiplications = 2 * used * dimension
        self.scoring = 4 * numbers_per_row * sum(len(rows.target) for rows in self._scored)
        if learners.batch_size:
            self._first_rows = np.cumsum([0, *sizes[:-1]])[:, None]
            self._features = np.concatenate([rows.features for rows in self._training])
            self._target = np.concatenate([rows.target for rows in self._training])

    @abstractmethod
    def _fit(self, theta: Array, features: Array, target: Array) -> tuple[Array, Curve]:
        """The gradients (K, R, G, d) of the group's mean losses, and their Jacobians."""

    @abstractmethod
    def _mean_loss(self, theta: Array, features: Array, target: Array) -> Array:
        """(K, R), for a group of one."""

    def stack(self, theta: Array, candidates: int) -> Array:
        _, replicates, dimension = theta.shape
        return with_copies(theta, np.empty((replicates, candidates, dimension), self.precision).swapaxes(0, 1))

    def gradients(self, theta: Array, draw: Draw) -> tuple[Array, Curve]:
        if draw.rows is None:
            gradients, curve = self._fit_all_rows(theta)
        else:
            gradients, curve = self._fit(theta, *(draw.batch or self.batch_of(draw.rows)))
        if draw.noise is not None:
            gradients += draw.noise
        if not self._l2:
            return gradients, curve
        gradients += self._l2 * theta
        return gradients, lambda vectors: curve(vectors) + self._l2 * vectors

    def batch_of(self, rows: Indices) -> tuple[Array, Array]:
        chosen = np.add(rows, self._first_rows, order="C")
        return self._features.take(chosen, axis=0, mode="clip"), self._target[chosen]  # "clip" skips a slow check

    def row_by_row(self, theta: Array, features: Array, target: Array) -> tuple[Array, Array]:
        """At one θ, each row's gradient (n, d), and the curvature of its loss along that gradient (n,)."""
        gradients, curve = self._fit(theta[None, None, None], features[None, :, None], target[None, :, None])
        lengths = np.linalg.norm(gradients, axis=-1, keepdims=True)
        directions = np.where(lengths > 0, gradients / lengths, len(theta) ** -0.5)
        return gradients[0, 0], np.linalg.norm(curve(directions), axis=-1)[0, 0]

    def _fit_all_rows(self, theta: Array) -> tuple[Array, Curve]:
        def each(vectors: Array) -> list[Array]:
            count = len(self._training)
            return [vectors] * count if vectors.shape[2] == 1 else np.split(vectors, count, axis=2)

        fits = [
            self._fit(own, rows.features[None, None], rows.target[None, None])
            for own, rows in zip(each(theta), self._training, strict=True)
        ]

        def curve(vectors: Array) -> Array:
            return np.concatenate([fit[1](own) for fit, own in zip(fits, each(vectors), strict=True)], axis=2)

        return np.concatenate([fit[0] for fit in fits], axis=2), curve

    def _pieces(self, theta: Array, rows: Rows) -> list[tuple[float, Array, Array]]:
        """The rows in pieces of bounded memory, each with its share of them."""
        count = len(rows.target)
        size = max(_NUMBERS_PER_PIECE // (theta.shape[0] * theta.shape[1] * self._numbers_per_row), 1)
        pieces = (slice(first, first + size) for first in range(0, count, size))
        return [
            (len(rows.target[piece]) / count, rows.features[None, None, piece], rows.target[None, None, piece])
            for piece in pieces
        ]

    def losses(self, theta: Array) -> Array:
        shared = theta[:, :, None]
        fitted = [
            sum(share * self._mean_loss(shared, *piece) for share, *piece in self._pieces(theta, rows))
            for rows in self._scored
        ]
        return np.stack(fitted, axis=-1) + self._l2 / 2 * np.sum(shared**2, axis=-1)

    def loss_gradient(self, theta: Array, weights: Array) -> Array:
        total = self._l2 * float(weights.sum()) * theta
        for client in np.flatnonzero(weights):
            for share, *piece in self._pieces(theta, self._scored[client]):
                total += weights[client] * share * self._fit(theta[:, :, None], *piece)[0][:, :, 0]
        return total


class LinearClients(LearningClients):
    """Candidates that share a minibatch fold into one matrix product."""

    def __init__(self, learners: Learners, dimension: int) -> None:
        self._model: LinearModel = learners.model
        super().__init__(learners, dimension, self._model.outputs)

    def _fit(self, theta: Array, features: Array, target: Array) -> tuple[Array, Curve]:
        scores, flat_target = self._scores(theta, features), target.reshape(len(target), 1, 1, -1)

        def curve(vectors: Array) -> Array:
            change = self._scores(vectors, features)
            return self._averaged(self._model.hessian_times(scores, flat_target, change), features)

        return self._averaged(self._model.slope(scores, flat_target), features), curve

    def _fit_all_rows(self, theta: Array) -> tuple[Array, Curve]:
        if self._padded is None:
            return super()._fit_all_rows(theta)
        features, target, dilutions = self._padded
        gradients, curve = self._fit(theta, features, target)
        gradients *= dilutions
        return gradients, lambda vectors: curve(vectors) * dilutions

    @cached_property
    def _padded(self) -> tuple[Array, Array, Array] | None:
        """All the clients as one group, unless their sizes differ much. Rows of zeros only dilute a gradient."""
        sizes = np.array([len(rows.target) for rows in self._training])
        if sizes.max() > _MOST_PADDING * sizes.mean():
            return None
        features = np.zeros((1, len(sizes), sizes.max(), self._training[0].features.shape[1]), self.precision)
        target = np.zeros(features.shape[:-1], self.precision)
        for client, rows in enumerate(self._training):
            features[0, client, : sizes[client]], target[0, client, : sizes[client]] = rows.features, rows.target
        return features, target, (sizes.max() / sizes[:, None]).astype(self.precision)

    def _mean_loss(self, theta: Array, features: Array, target: Array) -> Array:
        return self._model.row_losses(self._scores(theta, features), target[:, None]).mean(axis=(2, 3)).T

    def _scores(self, theta: Array, features: Array) -> Array:
        """(R, K, outputs, G·n)."""
        candidates, replicates, owners, _ = theta.shape
        sets, group, rows, width = features.shape
        weights = theta.transpose(1, 2, 0, 3).reshape(replicates, owners, -1, width)
        if owners == 1:
            scores = weights.reshape(sets, -1, width) @ features.reshape(sets, -1, width).mT
        else:
            scores = np.empty((replicates, weights.shape[2], group, rows), theta.dtype)
            np.matmul(weights, features.mT, out=scores.swapaxes(1, 2))
        return scores.reshape(replicates, candidates, -1, group * rows)

    def _averaged(self, slopes: Array, features: Array) -> Array:
        """From slopes in the scores, which are overwritten, to gradients (K, R, G, d)."""
        replicates, candidates = slopes.shape[:2]
        sets, group, rows, _ = features.shape
        slopes *= 1 / rows
        sums = slopes.reshape(sets, -1, group, rows).swapaxes(1, 2) @ features
        by_set = sums.reshape(sets, group, replicates // sets, candidates, -1)
        return by_set.transpose(3, 0, 2, 1, 4).reshape(candidates, replicates, group, -1)


class RidgeClients(LinearClients):
    """Minibatches for gradients, and the closed form for losses, which then take no pass over the rows."""

    def __init__(self, learners: Learners, dimension: int, scored: Quadratics) -> None:
        super().__init__(learners, dimension)
        self._quadratics, self.scoring = scored, scored.curvature.size

    def losses(self, theta: Array) -> Array:
        return self._quadratics.losses(theta)

    def loss_gradient(self, theta: Array, weights: Array) -> Array:
        return weights @ self._quadratics.gradients(theta)


class OwnModelClients(LearningClients):
    """The Jacobian of a gradient is symmetric, so one difference gives its adjoint.

    It is a central one, at twice the cost, unless the model is known to keep all the digits of float64.
    """

    def __init__(self, learners: Learners, dimension: int) -> None:
        self._model: OwnModel = learners.model
        super().__init__(learners, dimension, len(learners.rows.feature_names))
        self.multiplications *= getattr(self._model.model, "slowness", 1)
        self._is_float64 = getattr(self._model.model, "is_float64", False)

    def _fit(self, theta: Array, features: Array, target: Array) -> tuple[Array, Curve]:
        def gradient(at: Array) -> Array:
            return self._model.gradient(at, features, target)

        def curve(vectors: Array) -> Array:
            size, reach = (np.abs(array).max(axis=-1, keepdims=True) for array in (vectors, theta))
            unit = np.where(reach > 0, reach, 1) / np.where(size > 0, size, 1)
            if self._is_float64:
                step = _FORWARD_STEP * unit
                return (gradient(theta + step * vectors) - here) / step
            step = CENTRAL_STEP * unit
            return (gradient(theta + step * vectors) - gradient(theta - step * vectors)) / (2 * step)

        here = gradient(theta)
        return here.copy() if self._is_float64 else here, curve

    def _mean_loss(self, theta: Array, features: Array, target: Array) -> Array:
        return self._model.loss(theta, features, target)[:, :, 0]
