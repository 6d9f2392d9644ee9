"""How large gradients and payments can be: Proposition 8, Claim 28, Corollary 29 and the Examples."""

import numpy as np
import sympy

from gametools.paper import bounds
from gametools.paper.evidence import (
    NO_STATIONARY_POINT,
    Claim,
    ClaimJudgement,
    Sides,
    derived,
    drawn,
    proof,
    refutation,
    searched,
    shown,
    support,
)
from gametools.paper.instances import X6
from gametools.paper.random_games import Trial

_X6_REACH = max(X6.game.curvatures) * (X6.domain[1] - X6.domain[0]) + X6.game.noise  # HR + σ
# Smoothness is assumed on Θ alone, so it is stated at the two points and not of F.
_GRADIENT_GIVENS = (
    r"\theta, \theta^*, e \in \mathbb{R}^d; g = \nabla F(\theta) + e",
    r"e random; \mathbb{E}[e] = 0; \mathbb{E}\|e\|^2 \le \sigma^2; \sigma \ge 0",
    r"H > 0; \|\nabla F(\theta) - \nabla F(\theta^*)\| \le H \|\theta - \theta^*\|; \|\theta - \theta^*\| \le R",
)
_GRADIENT_NOTE = (
    "θ and θ* are any two points of Θ, and the noise at θ has mean 0 and variance at most σ². "
    "At a random θ_t the bound holds given θ_t, and so in the mean."
)


def _proposition_8() -> ClaimJudgement:
    paid, distortion = sum(X6.charged.play(X6.lie).payments[0]), X6.distortions(X6.lie)[0]
    bracket = bounds.payment_per_constant(X6.epsilon, _X6_REACH, X6.gradient_gap, X6.game.noise)
    allowed = sum(X6.charged.constants) * bracket
    return refutation(
        X6.hypotheses(),
        shown(
            f"a = {X6.lie[0]} is approximately truthful at ε = {X6.epsilon}, and pays `{paid}`, above the "
            f"allowed `{allowed}`",
            f"{distortion} <= {X6.epsilon} and {paid} > {allowed}",
        ),
        notes=["The proof uses Corollary 29, which needs a stationary point of F_i in Θ."],
    )


def _payment_sides(generator: np.random.Generator, dimension: int) -> Sides:
    trial = Trial(generator, dimension)
    run = trial.run(trial.lies(generator.choice([1, trial.clients]), flips=generator.random() < 0.3))
    setting = trial.setting(run, epsilon=max(run.distortions.max(), 1e-6))
    paid = 10 ** bounds.log10_theorem6_constants(setting) @ run.charges
    return paid, 10 ** bounds.log10_proposition8_repaired_bound(setting)


def _proposition_8_repaired() -> ClaimJudgement:
    return support(
        shown(
            "the step (a² − 1) s² ≤ ε² + 2εs, where s² = E‖g_i‖² and |a − 1| s ≤ ε",
            "(a^2 - 1)*s^2 <= e^2 + 2*e*s",
            ["s >= 0", "abs(a - 1)*s <= e"],
        ),
        searched("the bound, with every client lying,", drawn(_payment_sides)),
    )


def _corollary_29() -> ClaimJudgement:
    norm = abs(X6.game.gradients(X6.game.start)[0])
    return refutation(
        X6.hypotheses(),
        shown(f"at θ_1, ‖g_i‖ = {norm} exceeds HR + σ = {_X6_REACH}", f"{norm} > {_X6_REACH}"),
        notes=["It drops Claim 28's term ‖∇F_i(θ*)‖, which is 0 only at a stationary point."],
    )


def _corollary_29_stationary() -> ClaimJudgement:
    return proof(
        derived(
            "in every dimension, E‖g_i‖ ≤ √E‖g_i‖² ≤ √(H²R² + σ²) ≤ HR + σ if ∇F_i(θ*) = 0",
            r"\mathbb{E}\|g\| \le \sqrt{\mathbb{E}\|g\|^2} \le \sqrt{H^2 R^2 + \sigma^2} \le H R + \sigma",
            [*_GRADIENT_GIVENS, r"\nabla F(\theta^*) = 0"],
        ),
        notes=[_GRADIENT_NOTE],
    )


def _claim_28() -> ClaimJudgement:
    return proof(
        derived(
            "in every dimension, E‖g_i‖² = ‖∇F_i(θ)‖² + E‖noise‖² ≤ 2H²‖θ − θ*‖² + 2‖∇F_i(θ*)‖² + σ² ≤ the bound",
            r"\mathbb{E}\|g\|^2 = \|\nabla F(\theta)\|^2 + \mathbb{E}\|e\|^2"
            r" \le 2 H^2 \|\theta - \theta^*\|^2 + 2 \|\nabla F(\theta^*)\|^2 + \sigma^2"
            r" \le 2 H^2 R^2 + 2 \|\nabla F(\theta^*)\|^2 + \sigma^2",
            _GRADIENT_GIVENS,
        ),
        notes=[_GRADIENT_NOTE],
    )


def _examples() -> ClaimJudgement:
    clients, epsilon, norm, total, scale = sympy.symbols("N epsilon norm S scale")

    def bound(gap: sympy.Expr) -> sympy.Expr:
        return total / clients * bounds.payment_per_constant(epsilon, norm, gap, gap)

    given = ["N >= 1", "epsilon > 0", "norm >= 0", "S >= 0"]
    first = bound(scale).subs(clients, 1)
    return support(
        shown("the step that the bound is O(1/N) for fixed ζ and ρ", f"{bound(scale)} <= ({first})/N", given),
        shown(
            "the step that it is O(1/√N) for ζ, ρ = O(N^¼)",
            f"{bound(scale * sympy.root(clients, 4))} <= ({first})/sqrt(N)",
            given,
        ),
        notes=["Both rest on the repaired Proposition 8, and hide G/ε, which grows like 2^(T/2)/ε."],
    )


CLAIMS = (
    Claim(
        "proposition-8",
        "If all are approximately truthful, each pays at most (√2 L G/(Nε)) [ε² + 2ε(HR + σ) + 2ζ² + ρ²] in all.",
        _proposition_8,
        reconstructed=True,
        cause=NO_STATIONARY_POINT,
    ),
    Claim(
        "proposition-8-repaired",
        "Proposition 8 holds with √(L² + σ²) in place of HR + σ.",
        _proposition_8_repaired,
        repairs="proposition-8",
    ),
    Claim("claim-28", "E‖g_i‖² ≤ 2H²R² + 2‖∇F_i(θ*)‖² + σ².", _claim_28),
    Claim("corollary-29", "E‖g_i‖ ≤ HR + σ everywhere on Θ.", _corollary_29, cause=NO_STATIONARY_POINT),
    Claim(
        "corollary-29-stationary",
        "Corollary 29 holds if ∇F_i is 0 somewhere in Θ.",
        _corollary_29_stationary,
        repairs="corollary-29",
    ),
    Claim(
        "examples-payments",
        "For fixed T, ε and L, a client pays O(1/N) (Example 1), or O(1/√N) if ζ, ρ = O(N^¼) (Example 2).",
        _examples,
        reconstructed=True,
    ),
)
