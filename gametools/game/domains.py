"""The sets Θ onto which the server may project."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, one_each
from gametools.base.errors import InputError


@dataclass(frozen=True, eq=False)
class Box:
    low: Array
    high: Array

    @property
    def diameter(self) -> float:
        return float(np.linalg.norm(self.high - self.low))

    @property
    def reach(self) -> float:
        """The largest ‖θ‖ in the set."""
        return float(np.linalg.norm(np.maximum(np.abs(self.low), np.abs(self.high))))

    def contains(self, theta: Array) -> bool:
        return bool(np.all((self.low <= theta) & (theta <= self.high)))

    def project(self, theta: Array) -> Array:
        return np.minimum(np.maximum(theta, self.low), self.high)

    def adjoint(self, theta: Array, weights: Array) -> Array:
        """The gradient of ``sum(weights * project(theta))``."""
        return weights * ((self.low < theta) & (theta < self.high))


@dataclass(frozen=True, eq=False)
class Ball:
    """Centred on the origin."""

    radius: float

    @property
    def diameter(self) -> float:
        return 2 * self.radius

    @property
    def reach(self) -> float:
        return self.radius

    def contains(self, theta: Array) -> bool:
        return bool(np.linalg.norm(theta) <= self.radius * (1 + 1e-12))

    def project(self, theta: Array) -> Array:
        return theta * self._shrinkage(theta)

    def adjoint(self, theta: Array, weights: Array) -> Array:
        """The gradient of ``sum(weights * project(theta))``."""
        shrinkage = self._shrinkage(theta)
        outward = np.divide(theta, _lengths(theta), out=np.zeros_like(theta), where=shrinkage < 1)
        return shrinkage * (weights - outward * np.sum(outward * weights, axis=-1, keepdims=True))

    def _shrinkage(self, theta: Array) -> Array:
        lengths = _lengths(theta)
        return np.divide(self.radius, lengths, out=np.ones_like(lengths), where=lengths > self.radius)


def _lengths(theta: Array) -> Array:
    return np.linalg.norm(theta, axis=-1, keepdims=True)


Domain = Box | Ball


def build_domain(keys: Mapping[str, Array] | None, start: Array) -> Domain | None:
    if keys is None:
        return None
    domain: Domain
    if "radius" in keys:
        domain = Ball(float(keys["radius"]))
    else:
        domain = Box(
            *(one_each(keys[end], len(start), f"protocol.domain.{end}", "coordinate") for end in ("low", "high"))
        )
        if np.any(domain.low > domain.high):
            raise InputError("protocol.domain has low above high. Swap them.")
    if not domain.contains(start):
        raise InputError("protocol.start lies outside protocol.domain. Move the start or widen the domain.")
    return domain
