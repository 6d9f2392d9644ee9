"""The constants of the user's own model, which it declares and which sampling can refute but never prove.

Client j's loss f_j has an H_j-Lipschitz gradient and an M_j-Lipschitz Hessian. The proof asks for a bound K on the
error of linearising the gradients, given vectors v_j and weights e_j (see ``Expansion``). On a ball of radius r:

    K ≤ r² Σ (M_j‖v_j‖/2 + H_j max(e_j, 0))
    K ≤ Σ H_j‖v_j‖²/(−4e_j) + r ‖Σ ∇²f_j v_j‖,   if every e_j < 0
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.game.fields import numbers
from gametools.game.plugins import OwnModel
from gametools.proofs.convex.losses import ConvexLosses, Expansion
from gametools.proofs.convex.outward import IntervalArray, above
from gametools.proofs.problem import Refusal
from gametools.tables.partition import Rows

GRADIENT_ERROR = 1e-11
"""The model's gradient is taken to be this accurate, relative to ‖∇f‖ + H(1 + ‖θ‖)."""
_PROBES = 24
_POWER_ITERATIONS = 6
_DIFFERENCE_STEP = GRADIENT_ERROR**0.5


@dataclass(frozen=True, kw_only=True)
class DeclaredConstants:
    """Of one client's mean loss f, without the l2 term, for all θ. Declaring them also declares that f is convex."""

    smoothness: float
    """H: ∇f is H-Lipschitz."""
    hessian_lipschitz: float
    """M: ∇²f is M-Lipschitz in the 2-norm."""
    gradient_bound: float | None = None
    """L ≥ ‖∇f‖."""

    @classmethod
    def of(cls, model: OwnModel, rows: Rows) -> "DeclaredConstants":
        """What ``model.convex_constants(features, target)`` says about these ``rows``."""
        try:
            given = model.model.convex_constants(rows.features.copy(), rows.target.copy())
            return cls(**{key: float(numbers(value, 0, least=0)) for key, value in given.items() if value is not None})
        except Exception as error:
            raise Refusal(
                f"The convex_constants of {model.name} gave no constants ({type(error).__name__}: {error}). Let it "
                "return a dict of numbers from 0: smoothness, hessian_lipschitz and, if there is one, gradient_bound."
            ) from error


class DeclaredLosses(ConvexLosses):
    def __init__(self, model: OwnModel, clients: Sequence[Rows], l2: float) -> None:
        self._model, self._clients, self.convexity = model, clients, l2
        self._declared = [DeclaredConstants.of(model, rows) for rows in clients]
        self.smoothness = np.array([each.smoothness for each in self._declared])
        self.mean_smoothness = float((IntervalArray.of(self.smoothness).sum() / len(clients)).high)
        self.hessian_lipschitz = np.array([each.hessian_lipschitz for each in self._declared])
        bounds = [each.gradient_bound for each in self._declared if each.gradient_bound is not None]
        self.gradient_bound = max(bounds) if len(bounds) == len(clients) else None

    def gradients(self, theta: IntervalArray) -> IntervalArray:
        each = [self.data_gradient(client, theta) for client in range(len(self._clients))]
        return IntervalArray.stack(each) + self.convexity * theta

    def around(self, theta: IntervalArray) -> Expansion:
        return _DeclaredExpansion(self, theta)

    def data_gradient(self, client: int, theta: IntervalArray) -> IntervalArray:
        """∇f of ``client`` at ``theta``."""
        gradient, error = self._evaluate(client, theta.middle)
        return IntervalArray.of(gradient).widened(above(error + self.smoothness[client] * theta.error))

    def probe(self, models: Array) -> None:
        """Refuse if a declared constant fails between points at many distances from the ``models`` (count, d)."""
        generator = np.random.default_rng(0)
        for client, declared in enumerate(self._declared):
            centres = models[np.linspace(0, len(models) - 1, _PROBES).astype(int)]
            scale = np.abs(models).max() or 1.0
            offsets = generator.permutation(np.geomspace(1e-3, 1e2, _PROBES))[:, None] * scale
            centres = np.vstack([centres, centres + offsets * generator.normal(size=centres.shape)])
            lengths = generator.permutation(np.geomspace(1e-3, 1e1, len(centres)))[:, None] * scale
            steps = generator.normal(size=centres.shape)
            # Each pass turns the steps towards where the gradient changes most, and then where it bends most.
            for order in (0, 1):
                for _ in range(_POWER_ITERATIONS):
                    steps = lengths * steps / _length(steps)[:, None]
                    changes = self._compare(client, declared, centres, steps)[order]
                    steps = np.where(_length(changes)[:, None] > 0, changes, steps)

    def _compare(self, client: int, declared: DeclaredConstants, centres: Array, steps: Array) -> tuple[Array, Array]:
        (behind, here, ahead), errors = self._evaluate(client, np.array([centres - steps, centres, centres + steps]))
        first, second = ahead - here, ahead - 2 * here + behind
        error, step = 4 * errors.max(axis=0), _length(steps)
        half = declared.smoothness / 2
        excesses = {
            "the loss is not convex": -np.sum(first * steps, axis=-1) / step,
            # ‖Δd‖² ≤ H δ·Δd, written as a ball
            f"smoothness = {declared.smoothness:g} is too small": _length(first - half * steps) - half * step,
            f"hessian_lipschitz = {declared.hessian_lipschitz:g} is too small": (
                _length(second) - declared.hessian_lipschitz * step**2
            ),
        }
        if declared.gradient_bound is not None:
            excesses[f"gradient_bound = {declared.gradient_bound:g} is too small"] = (
                _length(here) - declared.gradient_bound
            )
        for fault, excess in excesses.items():
            if not np.all(excess <= error):
                raise Refusal(
                    f"{self._model.name} fails a numerical test of its convex_constants: for client {client}, "
                    f"{fault}. Declare constants that hold for every θ."
                )
        return first, second

    def _evaluate(self, client: int, theta: Array) -> tuple[Array, Array]:
        rows = self._clients[client]
        with np.errstate(all="ignore"):  # an overflow inside the model may be harmless, as in 1/(1 + exp(z))
            gradient = self._model.gradient(theta, rows.features, rows.target)
        if not np.isfinite(gradient).all():
            raise Refusal(f"The gradient of {self._model.name} is not finite for every θ. Guard it against overflow.")
        return gradient, GRADIENT_ERROR * (_length(gradient) + self.smoothness[client] * (1 + _length(theta)))


class _DeclaredExpansion(Expansion):
    def __init__(self, losses: DeclaredLosses, theta: IntervalArray) -> None:
        self._losses, self._theta = losses, theta
        self.curvatures, self.mean_curvature = losses.smoothness[:, None], np.array([losses.mean_smoothness])

    def hessian_sum(self, vectors: IntervalArray) -> IntervalArray:
        """A central difference over ±sv errs by at most M s‖v‖²/2."""
        losses, products = self._losses, []
        for client, size in enumerate(vectors.norm().high):
            vector, step = vectors[client], _DIFFERENCE_STEP * (1 + _length(self._theta.middle)) / size
            offset = IntervalArray.of(vector.middle) * step
            ahead, behind = (losses.data_gradient(client, self._theta + side) for side in (offset, -offset))
            error = losses.hessian_lipschitz[client] * step * size**2 / 2 + losses.smoothness[client] * vector.error
            products.append(((ahead - behind) / (2 * step)).widened(above(error)))
        return IntervalArray.stack(products).sum(axis=0)

    def remainder(self, vectors: IntervalArray, weights: Array, distances: Array) -> Array:
        smoothness, sizes, weights = self._losses.smoothness, vectors.norm().high, weights[:, 0]
        growth = above(self._losses.hessian_lipschitz * sizes / 2 + smoothness * np.maximum(weights, 0))
        near = above(IntervalArray.of(growth).sum().high[:, None] * distances**2)

        paid_for = (weights < 0).all(axis=-1, keepdims=True)
        offset = IntervalArray.of(above(smoothness * sizes**2 / np.where(paid_for, -4 * weights, 1))).sum().high
        far = above(offset[:, None] + self.hessian_sum(vectors).norm().high * distances)
        return np.where(paid_for, np.minimum(near, far), near)


def _length(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1)
