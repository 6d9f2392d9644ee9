"""The named step sizes and payment constants.

With m, H, D, M_V and L as in ``regularity``:

    theorem9      γ_t = 4 / (m (η + t)),          η = 4 H (2 M_V + N) / (m N)
    theorem6      C_t = √(2 K_t) γ_t L / (N ε),   K_t = Π_{l>t} 2 (1 − 2 γ_l m + γ_l² (H² + D²))
    contraction   C_t = P_t γ_t L / (N ε),        P_t = Π_{l>t} √(1 − 2 γ_l m + γ_l² (H² + D²/N))

The constants are computed as logarithms, since Theorem 6's double every second round.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError


@dataclass(frozen=True)
class Curvature:
    """What the schedules need to know of the losses: m, H, D and M_V."""

    convexity: float
    smoothness: float
    noise_lipschitz: float = 0.0
    noise_growth: float = 0.0


def theorem9_offset(curvature: Curvature, clients: int) -> float:
    """η."""
    return 4 * curvature.smoothness * (2 * curvature.noise_growth + clients) / (curvature.convexity * clients)


def theorem9_steps(curvature: Curvature, clients: int, rounds: int) -> Array:
    if curvature.convexity <= 0:
        raise InputError(
            'protocol.step_size = "theorem9" needs strongly convex losses, and some client\'s is flat in a '
            "direction. Give the step size as a number, or make clients.l2 or clients.curvature positive."
        )
    return 4 / (curvature.convexity * (theorem9_offset(curvature, clients) + np.arange(1, rounds + 1)))


def _log_product_of_later(factors: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.append(np.cumsum(np.log(factors[:0:-1]))[::-1], 0.0)


def squared_contraction(curvature: Curvature, steps: Array, noise_share: float) -> Array:
    # A sum of squares, so that rounding cannot make it negative.
    excess = curvature.smoothness**2 - curvature.convexity**2 + noise_share * curvature.noise_lipschitz**2
    return (1 - steps * curvature.convexity) ** 2 + steps**2 * excess


def log_theorem6_growth(curvature: Curvature, steps: Array, clients: int) -> Array:
    """log √(2 K_t)."""
    return (np.log(2) + _log_product_of_later(2 * squared_contraction(curvature, steps, 1))) / 2


def log_contraction_growth(curvature: Curvature, steps: Array, clients: int) -> Array:
    """log P_t."""
    return _log_product_of_later(squared_contraction(curvature, steps, 1 / clients)) / 2


STEP_SCHEDULES = {"theorem9": theorem9_steps}
PAYMENT_SCHEDULES: dict[str, Callable[[Curvature, Array, int], Array]] = {
    "theorem6": log_theorem6_growth,
    "contraction": log_contraction_growth,
}


def log_constants(
    name: str, curvature: Curvature, steps: Array, clients: int, lipschitz: float, epsilon: float
) -> Array:
    """The natural logarithm of each round's C_t under a named schedule."""
    with np.errstate(divide="ignore"):
        scale = np.log(steps) + np.log(lipschitz) - np.log(clients) - np.log(epsilon)
    return PAYMENT_SCHEDULES[name](curvature, steps, clients) + scale
