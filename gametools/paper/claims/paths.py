"""How far a lie moves the model and the reward: Claim 18, Corollary 19 and Claim 20.

Δ is the gap between two paths, and x_t = |a_t − 1| √E‖g_i‖² the distortion on the deviated one.
"""

import functools
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array
from gametools.paper import bounds
from gametools.paper.evidence import (
    MIXED_SIGNS,
    Claim,
    ClaimJudgement,
    Evidence,
    Sides,
    drawn,
    refutation,
    searched,
    shown,
    support,
)
from gametools.paper.instances import X3, X4
from gametools.paper.random_games import Trial, power
from gametools.paper.setting import Setting


def _claim_18() -> ClaimJudgement:
    flipper = (1, -1)
    profiles = [(1, 1), flipper], [X4.lie, flipper]
    first, second = (X4.game.play(*profile).models for profile in profiles)
    before, after = ((first[index] - second[index]) ** 2 for index in (1, 2))
    allowed = X4.game.growth(X4.game.steps[1] * sum(row[1] for row in profiles[0]) / 2) * before
    return refutation(
        X4.hypotheses(*profiles),
        shown(
            f"after (1, 1) against (2, 1), and then (1, −1) on both paths, it reads {after} ≤ {allowed}, "
            "which is false",
            f"{after} > {allowed}",
        ),
        notes=["Its proof sums strong convexity with weights a_j, so it needs them not to be negative."],
    )


def _one_step_sides(generator: np.random.Generator, dimension: int) -> Sides:
    trial = Trial(generator, dimension)
    profile = trial.lies(trial.clients) * generator.random((trial.rounds, trial.clients))
    changed = np.column_stack([trial.lies()[:, 0], profile[:, 1:]])
    first, second = trial.run(profile), trial.run(changed)
    setting = trial.setting(first, second)
    gaps, sizes = power(first.models - second.models).mean(axis=1), trial.steps * profile.mean(axis=1)
    growth = 2 * (1 - 2 * sizes * setting.convexity + sizes**2 * (setting.smoothness**2 + setting.noise_lipschitz**2))
    pushes = (trial.steps * (changed - profile)[:, 0] / trial.clients) ** 2 * second.gradient_powers[:, 0]
    return gaps[1:], growth * gaps[:-1] + 2 * pushes


def _claim_18_nonnegative() -> ClaimJudgement:
    return support(
        shown("the step (x + y)² ≤ 2x² + 2y²", "(x + y)^2 <= 2*x^2 + 2*y^2"),
        searched("the claim, with projection and noise that depends on θ,", drawn(_one_step_sides)),
    )


def reward_slopes(setting: Setting) -> Array:
    """√(2 K_t) γ_t L / N, which is ε times Theorem 6's C_t."""
    return setting.epsilon * 10 ** bounds.log10_theorem6_constants(setting)


class _Effect(NamedTuple):
    """Of one random lie, which may flip signs."""

    squared_gap: float
    reward_change: float
    distortions: Array
    setting: Setting


@functools.cache
def _effects() -> list[_Effect]:
    def effect(generator: np.random.Generator, dimension: int) -> _Effect:
        truth, lie, setting = Trial(generator, dimension).one_lie(flips=True)
        gap, change = power(truth.models[-1] - lie.models[-1]), np.abs(truth.loss - lie.loss)
        return _Effect(gap.mean(), change.mean(), lie.distortions[:, 0], setting)

    return list(drawn(effect))


def _final_gap_sides(lie: _Effect) -> Sides:
    pushes = reward_slopes(lie.setting) / lie.setting.lipschitz * lie.distortions
    return lie.squared_gap, np.sum(pushes**2)


def _x3_reading() -> list[Evidence]:
    truth, lie = X3.game.play(), X3.game.play(X3.lie)
    gap = (truth.models[-1] - lie.models[-1]) ** 2
    rounds = list(zip(X3.game.steps, X3.game.later_growth(), X3.lie, strict=True))
    on_truth, on_lie = (
        sum(
            2 * (size * (a - 1) / len(X3.game.optima)) ** 2 * growth * gradient_power
            for (size, growth, a), gradient_power in zip(rounds, play.gradient_powers[0], strict=True)
        )
        for play in (truth, lie)
    )
    return [
        X3.hypotheses(),
        shown(
            f"in X3, a = {X3.lie} gives {gap} ≤ {on_lie} with g_i on the deviated path, but the false "
            f"{gap} ≤ {on_truth} with g_i on the truthful one",
            f"{on_truth} < {gap} <= {on_lie}",
        ),
    ]


def _corollary_19() -> ClaimJudgement:
    return support(
        searched("the corollary, sign flips included,", map(_final_gap_sides, _effects())),
        *_x3_reading(),
        notes=["X3 shows how to read the claim and refutes nothing: the copy at hand may have lost a prime."],
    )


def _reward_sides(lie: _Effect) -> Sides:
    return lie.reward_change, reward_slopes(lie.setting) @ lie.distortions


def _claim_20() -> ClaimJudgement:
    return support(
        shown("the step √(x + y) ≤ √x + √y", "sqrt(x + y) <= sqrt(x) + sqrt(y)", ["x >= 0", "y >= 0"]),
        searched("the claim, sign flips included,", map(_reward_sides, _effects())),
    )


def _contraction_sides(lie: _Effect) -> Sides:
    return lie.reward_change, lie.setting.epsilon * bounds.contraction_constants(lie.setting) @ lie.distortions


def _contraction() -> ClaimJudgement:
    setting = Setting(clients=10, rounds=1000, epsilon=0.1)
    return support(
        searched("the bound, sign flips included,", map(_contraction_sides, _effects())),
        notes=[
            f"With m = H = L = 1, N = 10, ε = 0.1 and Theorem 9's steps for T = 1000, k_t/ε is at most "
            f"{bounds.contraction_constants(setting).max():.3g}, where Theorem 6's C_t reaches "
            f"10^{bounds.log10_theorem6_constants(setting).max():.1f}. This alone mends neither X1 nor X2."
        ],
    )


CLAIMS = (
    Claim(
        "claim-18",
        "For any scalings, E‖Δ_{t+1}‖² ≤ c_t E‖Δ_t‖² + 2γ_t²(a − a′)² E‖g_i‖²/N², with γ_t Σa_j/N as c_t's step.",
        _claim_18,
        cause=MIXED_SIGNS,
    ),
    Claim(
        "claim-18-nonnegative",
        "Claim 18 holds when every a_j ≥ 0, with g_i taken on the deviated path.",
        _claim_18_nonnegative,
        repairs="claim-18",
    ),
    Claim("corollary-19", "E‖Δ_{T+1}‖² ≤ (2/N²) Σ γ_t² K_t x_t², with x_t on the deviated path.", _corollary_19),
    Claim("claim-20", "A lie changes the reward by at most (√2 L/N) Σ γ_t √K_t x_t.", _claim_20),
    Claim(
        "claim-20-contraction",
        "A lie changes the reward by at most Σ k_t x_t, where k_t = (γ_t L/N) Π_{l>t} √(1 − 2γ_l m + γ_l²(H² + D²/N)).",
        _contraction,
        repairs="claim-20",
    ),
)
