"""The paper's constants and bounds, and their repairs, in the symbols of `Setting`.

    c_t = 2 (1 − 2 γ_t m + γ_t² (H² + D²)),   K_t = Π_{l>t} c_l,   G = Σ γ_t √K_t
    q_t = √(1 − 2 γ_t m + γ_t² (H² + D²/N)),  P(t, u) = Π_{l=t+1..u} q_l,   k_t = γ_t L P(t, T) / N

K_t about doubles with each round, so whatever holds it is returned as a base-10 logarithm.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.game import schedules
from gametools.paper.setting import Setting, nonnegative

_LN_10 = np.log(10)


def _log_constants(name: str, setting: Setting) -> Array:
    return schedules.log_constants(
        name, setting.curvature, setting.steps, setting.clients, setting.lipschitz, setting.epsilon
    )


def _log10_total_constant(setting: Setting) -> float:
    """Of Theorem 6's Σ C_t, which is √2 L G / (N ε)."""
    return float(np.logaddexp.reduce(_log_constants("theorem6", setting)) / _LN_10)


def log10_theorem6_constants(setting: Setting) -> Array:
    """log₁₀ of Theorem 6's C_t = √(2 K_t) γ_t L / (N ε), for each round of ``setting``."""
    return _log_constants("theorem6", setting) / _LN_10


def log10_step_sum(setting: Setting) -> float:
    """log₁₀ of G = Σ γ_t √K_t in ``setting``."""
    return _log10_total_constant(dataclasses.replace(setting, lipschitz=0.5**0.5, epsilon=1 / setting.clients))


def log10_theorem6_bound(setting: Setting) -> float:
    """log₁₀ of the gain that Theorem 6 allows in ``setting``, √2 L G ε / N."""
    return _log10_total_constant(setting) + 2 * float(np.log10(setting.epsilon))


def payment_per_constant(epsilon: Any, gradient_norm: Any, gradient_gap: Any, variance_gap: Any) -> Any:
    """Proposition 8's bracket, for floats or SymPy objects."""
    return epsilon**2 + 2 * epsilon * gradient_norm + 2 * gradient_gap**2 + variance_gap**2


def _log10_payment_bound(setting: Setting, gradient_norm: float) -> float:
    with np.errstate(over="ignore", divide="ignore"):
        bracket = payment_per_constant(setting.epsilon, gradient_norm, setting.gradient_gap, setting.variance_gap)
        return _log10_total_constant(setting) + float(np.log10(bracket))


def log10_proposition8_bound(setting: Setting) -> float:
    """log₁₀ of Proposition 8's bound on a client's payments in ``setting``, Σ C_t [ε² + 2ε(HR + σ) + 2ζ² + ρ²]."""
    return _log10_payment_bound(setting, setting.smoothness * setting.diameter + setting.noise)


def log10_proposition8_repaired_bound(setting: Setting) -> float:
    """log₁₀ of that bound in ``setting`` with √(L² + σ²) for HR + σ, which needs no stationary point in Θ."""
    return _log10_payment_bound(setting, np.hypot(setting.lipschitz, setting.noise))


def contraction_constants(setting: Setting) -> Array:
    """C_t = k_t / ε in ``setting``: Theorem 6's schedule without its growth. Past float64 it is inf."""
    with np.errstate(over="ignore"):
        return np.exp(_log_constants("contraction", setting))


def _contractions(setting: Setting) -> Array:
    return np.sqrt(schedules.squared_contraction(setting.curvature, setting.steps, 1 / setting.clients))


def distortion_prices(setting: Setting, payment_lipschitz: float, constants: Array) -> Array:
    """k_t + w_t: the most that a unit of distortion in round t wins in reward and in later payments."""
    return _backward(setting, payment_lipschitz, lambda index, _: constants[index])[0]


def theorem6_repaired_constants(setting: Setting, payment_lipschitz: float, least_gradient: float) -> Array:
    """C_t = (k_t + w_t) / (2s), under which no scaling a ≥ 1 gains anything in ``setting``.

    Here w_t = (γ_t B / N) Σ_{u>t} C_u P(t, u − 1) prices the lie's effect on later payments.

    Parameters
    ----------
    payment_lipschitz
        B, a Lipschitz constant on Θ of E‖g_i‖² − mean_{j≠i} E‖g_j‖².
    least_gradient
        s, a positive lower bound on √E‖g_i‖².
    """
    if nonnegative(least_gradient, "least_gradient") == 0:
        raise InputError("least_gradient is 0, and the repair divides by it. It needs noisy gradients.")
    nonnegative(payment_lipschitz, "payment_lipschitz")
    return _backward(setting, payment_lipschitz, lambda _, price: price / (2 * least_gradient))[1]


def _backward(
    setting: Setting, payment_lipschitz: float, constant_for: Callable[[int, float], float]
) -> tuple[Array, Array]:
    steps, contractions = setting.steps, _contractions(setting)
    prices, constants = np.empty((2, setting.rounds))
    worth = setting.lipschitz  # of a unit shift of the model after this round
    with np.errstate(over="ignore"):
        for index in reversed(range(setting.rounds)):
            prices[index] = steps[index] * worth / setting.clients
            constants[index] = constant_for(index, prices[index])
            worth = contractions[index] * worth + payment_lipschitz * constants[index]
    return prices, constants


def theorem9_steps(setting: Setting) -> Array:
    """γ_t = 4 / (m (η + t)) for each round of ``setting``, with η = 4 H (2 M_V + N) / (m N)."""
    return schedules.theorem9_steps(setting.curvature, setting.clients, setting.rounds)


def _error_term(setting: Setting, distortion_power: float, offset: float, rounds: Array) -> Array:
    power = distortion_power + setting.noise**2 + setting.noise_growth * setting.gradient_gap**2
    return 16 * setting.smoothness * power / (3 * setting.clients * setting.convexity**2 * (offset + rounds))


def _rounds(setting: Setting, t: ArrayLike | None) -> Array:
    return nonnegative(setting.rounds if t is None else t, "t", 1)


def theorem9_bound(setting: Setting, t: ArrayLike | None = None, *, truthful: bool = False) -> Array:
    """Theorem 9's explicit bound on E[F(θ_t) − F*] in ``setting``, 16 H (ε² + M + M_V ζ²) / (3 N m² (η + t)).

    The theorem adds O(1/(Nt)) + O(1/t²). ``t`` is a round or an array of them, by default T;
    ``truthful`` puts 0 for ε.
    """
    offset = schedules.theorem9_offset(setting.curvature, setting.clients)
    return _error_term(setting, 0 if truthful else setting.epsilon**2, offset, _rounds(setting, t))


def repaired_offset(setting: Setting) -> float:
    """Theorem 9's η, raised where needed to meet η + 1 ≥ 4 H (N + 4 M_V) / (m N)."""
    doubled = dataclasses.replace(setting.curvature, noise_growth=2 * setting.noise_growth)
    return max(
        schedules.theorem9_offset(setting.curvature, setting.clients),
        schedules.theorem9_offset(doubled, setting.clients) - 1,
    )


def start_term(first_gap: float, offset: float, rounds: Array) -> Array:
    return first_gap * ((offset + 1) / (offset + rounds)) ** 4


def theorem9_repaired_bound(setting: Setting, t: ArrayLike | None = None, *, first_gap: float = 0.0) -> Array:
    """A bound on E[F(θ_t) − F*] in ``setting`` under approximately truthful play and no projection, with no O(·) term.

    It is ε²/(2m) + 16 H ((1 + 2 M_V) ε² + M + M_V ζ²) / (3 N m² (η + t)) + first_gap ((η + 1)/(η + t))⁴,
    where ``first_gap`` is F(θ_1) − F*, and ``t`` is a round or an array of them, by default T. The steps are
    4/(m (η + t)) with Theorem 9's η, raised where needed to meet η + 1 ≥ 4 H (N + 4 M_V) / (m N).
    """
    offset, rounds = repaired_offset(setting), _rounds(setting, t)
    floor = setting.epsilon**2 / (2 * setting.convexity)
    decay = _error_term(setting, (1 + 2 * setting.noise_growth) * setting.epsilon**2, offset, rounds)
    return floor + decay + start_term(float(nonnegative(first_gap, "first_gap")), offset, rounds)
