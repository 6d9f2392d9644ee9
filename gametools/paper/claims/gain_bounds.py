"""What a lie gains under Theorem 6's constants: the theorem, and the claims on the way to it."""

import dataclasses

import numpy as np
import sympy

from gametools.paper import bounds
from gametools.paper.claims.paths import reward_slopes
from gametools.paper.evidence import (
    UNCOUNTED_LIES,
    Claim,
    ClaimJudgement,
    Evidence,
    Sides,
    drawn,
    proof,
    refutation,
    searched,
    shown,
    support,
)
from gametools.paper.instances import X1, X2, Counterexample, theta
from gametools.paper.mean_game import rule_one
from gametools.paper.random_games import Trial
from gametools.paper.setting import Setting

_SMALL_EPSILON = "0 < epsilon <= 1/10"


def _beats_the_bound(instance: Counterexample) -> list[Evidence]:
    gain, allowed = instance.gain(), instance.allowed_gain()
    return [
        instance.hypotheses(),
        shown(
            f"in {instance.name}, a = {list(instance.lie)} gains `{gain}`, above the allowed `{allowed}` for "
            "every ε ≤ 1/10, and stays above 1/4 as ε → 0",
            f"{gain} > {allowed} and {gain} > 1/4",
            [_SMALL_EPSILON],
        ),
    ]


def _no_truthful_best_response() -> Evidence:
    a = sympy.Symbol("a")
    return shown(
        "in X1 every approximately truthful scaling gains less than a = −1, so none is a best response",
        f"{X1.charged.gain([a])} < {X1.gain()} and {X1.inside(X1.game.play([a]).models[-1])}",
        [_SMALL_EPSILON, "abs(a) >= 1", f"{X1.distortions([a])[0]} <= epsilon"],
    )


def _theorem_6() -> ClaimJudgement:
    return refutation(
        *_beats_the_bound(X1),
        _no_truthful_best_response(),
        *_beats_the_bound(X2),
        notes=[
            "The proof uses Proposition 22 without its two limits, a ≥ 1 and one round's payment. "
            "In X1 a sign flip is free. In X2 every a ≥ 1, but the lie also moves the later payments."
        ],
    )


def _corollary_7() -> ClaimJudgement:
    loss = X2.game.losses(theta)[0]
    reward = max(loss.subs(theta, end) for end in X2.domain) - loss
    return refutation(
        shown(
            f"X2's reward, shifted to `{reward}`, is not negative and has L′ = {X2.lipschitz} on Θ",
            f"{reward} >= 0 and abs({reward.diff(theta)}) <= {X2.lipschitz}",
            [X2.inside(theta)],
        ),
        *_beats_the_bound(X2),
    )


def _claim_23() -> ClaimJudgement:
    return refutation(*_beats_the_bound(X2), notes=["It adds up bounds that leave out the later payments."])


def _claim_21() -> ClaimJudgement:
    a, constant, own, others, clients = sympy.symbols("a C own others N")
    rise = rule_one(constant, a**2 * own, others, clients) - rule_one(constant, own, others, clients)
    return proof(
        shown(
            "Rule (1)'s expected payment rises by at least C (a − 1)² E‖g_i‖², for any N and any gradients",
            f"{rise} >= C*(a - 1)^2*own",
            ["a >= 1", "C >= 0", "own >= 0", "N >= 2"],
        )
    )


def _one_round_sides(generator: np.random.Generator, dimension: int) -> Sides:
    trial = Trial(generator, dimension)
    index, profile = generator.integers(trial.rounds), trial.truthful()
    profile[index] = trial.lies()[index]
    truth, lie = trial.run(trial.truthful()), trial.run(profile)
    slope = reward_slopes(trial.setting(truth, lie))[index]
    constant, distortion = slope / 10 ** generator.uniform(-1, 2), lie.distortions[index, 0]
    gain = (truth.loss - lie.loss).mean() - constant * (lie.charges - truth.charges)[index, 0]
    return gain + constant * distortion**2, slope * distortion


def _proposition_22() -> ClaimJudgement:
    return support(
        shown(
            "the step that C (ε x − x²) is at most C ε², and negative for x > ε",
            "C*(e*x - x^2) <= C*e^2 and (x <= e or C*(e*x - x^2) < 0)",
            ["C > 0", "e > 0"],
        ),
        searched("the bound", drawn(_one_round_sides)),
        notes=["The reward is read at the final model, as in Claim 20, which the proof cites."],
    )


def _repair_sides(generator: np.random.Generator, dimension: int) -> Sides:
    trial = Trial(generator, dimension)
    truth, lie, setting = trial.one_lie()
    visited = np.concatenate([truth.models, lie.models])
    # The gradient of each E‖g_j‖² is affine in θ, so B peaks at a visited point.
    slopes = 2 * trial.losses.curve(trial.losses.gradients(visited))
    slopes += 2 * np.einsum("nji,...nj->...ni", trial.slopes, trial.noise(visited))
    payment_lipschitz = np.linalg.norm(slopes[..., 0, :] - slopes[..., 1:, :].mean(axis=-2), axis=-1).max()
    constants = 10 ** generator.uniform(-3, 1, trial.rounds)
    distortions, norms = lie.distortions[:, 0], np.sqrt(lie.gradient_powers[:, 0])
    gain = (truth.loss - lie.loss).mean() - constants @ (lie.charges - truth.charges)[:, 0]
    prices = bounds.distortion_prices(setting, payment_lipschitz, constants)
    return gain + constants @ (2 * norms * distortions + distortions**2), prices @ distortions


def _repaired_x2() -> Evidence:
    noise, steps = sympy.S.Half, [float(size) for size in X2.game.steps]
    own, other = X2.game.gradients(theta)
    payment_lipschitz = abs(sympy.expand(own**2 - other**2).diff(theta))
    setting = Setting(clients=2, rounds=len(steps), epsilon=1, step_size=steps, lipschitz=X2.lipschitz)
    constants = bounds.theorem6_repaired_constants(setting, float(payment_lipschitz), float(noise))
    game = dataclasses.replace(X2.game, noise=noise, constants=list(map(sympy.Rational, constants)))
    return shown(
        f"X2 with noise ±{noise} has B = {payment_lipschitz} and C = {game.constants}, and then, with no "
        "projection, no a ≥ 1 gains client 0 anything",
        f"{sympy.expand(game.gain(sympy.symbols('a b')))} <= 0",
        ["a >= 1", "b >= 1"],
    )


def _theorem_6_repaired() -> ClaimJudgement:
    return support(
        shown(
            "the step that each term is at most 0 once 2 C_t s = k_t + w_t and s_t ≥ s",
            "(price - 2*C*s_t)*x - C*x^2 <= 0",
            ["2*C*s = price", "s_t >= s > 0", "C >= 0", "x >= 0"],
        ),
        searched("the bound, under random constants,", drawn(_repair_sides)),
        _repaired_x2(),
    )


CLAIMS = (
    Claim(
        "theorem-6",
        "With C_t = √(2K_t) γ_t L/(Nε), no |a| ≥ 1 gains more than √2 L G ε/N, and the best response is "
        "approximately truthful.",
        _theorem_6,
        reconstructed=True,
        cause=UNCOUNTED_LIES,
    ),
    Claim(
        "theorem-6-repaired",
        "On a ≥ 1, gain ≤ Σ [(k_t + w_t − 2 C_t s_t) x_t − C_t x_t²], where w_t prices the later payments "
        "and s_t = √E‖g_i‖². If s_t ≥ s > 0, then C_t = (k_t + w_t)/(2s) leaves no gain.",
        _theorem_6_repaired,
        repairs="theorem-6",
    ),
    Claim(
        "corollary-7",
        "Theorem 6 holds for any L′-Lipschitz reward, with L′ in place of L.",
        _corollary_7,
        reconstructed=True,
        cause=UNCOUNTED_LIES,
    ),
    Claim("claim-21", "A lie with a ≥ 1 in one round raises that round's payment by at least C_t x_t².", _claim_21),
    Claim("claim-21-upscaling", "Claim 21 for a ≥ 1, which is how the paper states it.", _claim_21, repairs="claim-21"),
    Claim(
        "proposition-22",
        "For a lie with a ≥ 1 in one round, the reward's rise less that round's payment's is at most "
        "C_t (ε x_t − x_t²), and is largest at some x_t ≤ ε.",
        _proposition_22,
    ),
    Claim(
        "proposition-22-upscaling",
        "Proposition 22 for a ≥ 1 and that round's payment alone, which is how the paper states it.",
        _proposition_22,
        repairs="proposition-22",
    ),
    Claim(
        "claim-23",
        "Over all rounds any strategy gains at most √2 L G ε/N.",
        _claim_23,
        reconstructed=True,
        cause=UNCOUNTED_LIES,
    ),
)
