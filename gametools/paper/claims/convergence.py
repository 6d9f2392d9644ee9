"""How fast training converges: Theorem 9, Claim 27 and the Examples' rates.

The searches use no projection, and noise of covariance S_i + M_V ∇F_i ∇F_i′. With z = (θ − θ*, 1) each
gradient is linear in z, so E[z z′] follows a recursion and gives every mean exactly.
"""

import dataclasses

import numpy as np
import sympy

from gametools.base.arrays import Array
from gametools.game.schedules import theorem9_offset
from gametools.paper import bounds
from gametools.paper.curves import x5_gap, x5_next_model
from gametools.paper.evidence import (
    BIAS,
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
from gametools.paper.instances import X5, X5_STEP, t
from gametools.paper.random_games import power, random_quadratics
from gametools.paper.setting import Setting

_ROUNDS = 40


def _x5_floor() -> list[Evidence]:
    game, (a,) = X5.game, X5.lie
    rest, clients = game.play(X5.lie).models[-1], len(game.optima)
    convexity, smoothness = min(game.curvatures), max(game.curvatures)
    offset = sympy.Rational(4 * smoothness, convexity)  # η, since M_V = 0
    distortions = [abs((a - 1) * game.gradients(model)[0]) for model in (game.start, rest)]
    leading = 16 * smoothness * X5.epsilon**2 / (3 * clients * convexity**2 * (offset + t))
    floor = x5_gap(rest)
    return [
        X5.hypotheses((X5.lie,)),
        shown(
            f"with Theorem 9's steps `{X5_STEP}` and a = {a} always, θ_2 = {rest} and θ_t = {rest} gives "
            f"θ_(t+1) = {rest} for every t, so by induction F − F* = {floor} for all t ≥ 2",
            f"{X5_STEP} = {4 / (convexity * (offset + t))} and {x5_next_model(rest)} = {rest}",
            ["t >= 2"],
        ),
        shown(
            f"its distortions, {distortions[0]} and then {distortions[1]}, are at most ε = {X5.epsilon}",
            f"{max(distortions)} <= {X5.epsilon}",
        ),
        shown(
            f"whatever the constants A, B ≥ 0, `{leading} + A/t + B/t²` is below {floor} once t ≥ 100 (1 + A + B)",
            f"{leading} + A/t + B/t^2 < {floor}",
            ["A >= 0", "B >= 0", "t >= 100*(1 + A + B)"],
        ),
    ]


def _theorem_9() -> ClaimJudgement:
    return refutation(*_x5_floor(), notes=["Scaled messages are biased, and Lemma 25 needs unbiased ones."])


def _example_rates() -> ClaimJudgement:
    return refutation(
        *_x5_floor(),
        notes=[
            "Copying both clients changes neither η nor the mean message, so every even N has this floor. "
            "For truthful play the rates follow from theorem-9-truthful."
        ],
    )


class _TrainingRun:
    """A random game, played with each liar's distortion at exactly ε in every round."""

    def __init__(self, generator: np.random.Generator, dimension: int) -> None:
        clients = int(generator.integers(2, 7))
        losses = random_quadratics(generator, clients, dimension)
        curvature = losses.dense_curvature()
        self.bowl = curvature.mean(axis=0)
        best = np.linalg.solve(self.bowl, -losses.gradients(np.zeros(dimension)).mean(axis=0))
        self.to_gradients = np.concatenate([curvature, losses.gradients(best)[..., None]], axis=-1)
        self.start = np.append(generator.choice([0, 3]) * generator.normal(size=dimension), 1.0)
        self.noises = generator.choice([0, 1]) * generator.normal(size=(clients, dimension))
        self.setting = Setting(
            clients=clients,
            rounds=_ROUNDS,
            epsilon=10 ** generator.uniform(-1.5, 0.5),
            convexity=losses.eigenvalues.min(),
            smoothness=losses.eigenvalues.max(),
            noise=np.sqrt(power(self.noises).max()),
            noise_growth=generator.choice([0, 0, 0.5, 4]),
        )

    def gaps(self, offset: float, liars: Array) -> tuple[Array, Setting]:
        """E[F(θ_t) − F*] for t = 1 … T, and the setting with the least ζ that is valid in the mean."""
        setting, maps, dimension = self.setting, self.to_gradients, len(self.bowl)
        moment, gaps, largest_gap = np.outer(self.start, self.start), [], 0.0
        additive = self.noises[:, :, None] * self.noises[:, None, :]
        for size in 4 / (setting.convexity * (offset + np.arange(1, _ROUNDS + 1))):
            gaps.append(np.sum(self.bowl * moment[:-1, :-1]) / 2)
            outer = maps @ moment @ maps.mT
            norms = np.trace(outer, axis1=1, axis2=2)
            mean_norm = np.trace(self.bowl @ moment[:-1, :-1] @ self.bowl)
            largest_gap = max(largest_gap, np.abs(norms - mean_norm).max())
            powers = (1 + setting.noise_growth) * norms + power(self.noises)
            weights = size * (1 + liars * setting.epsilon / np.sqrt(powers + 1e-12)) / setting.clients
            move = np.eye(dimension + 1)
            move[:-1] -= np.einsum("n,nij->ij", weights, maps)
            moment = move @ moment @ move.T
            moment[:-1, :-1] += np.einsum("n,nij->ij", weights**2, additive + setting.noise_growth * outer)
        return np.array(gaps), dataclasses.replace(setting, gradient_gap=np.sqrt(largest_gap))


def _truthful_sides(generator: np.random.Generator, dimension: int) -> Sides:
    training, rounds = _TrainingRun(generator, dimension), np.arange(2.0, _ROUNDS + 1)
    offset = theorem9_offset(training.setting.curvature, training.setting.clients)
    gaps, setting = training.gaps(offset, np.zeros(training.setting.clients))
    remainder = bounds.start_term(gaps[0], offset, rounds)
    return gaps[1:], bounds.theorem9_bound(setting, rounds, truthful=True) + remainder


def _induction_step() -> Evidence:
    return shown(
        "the induction step: with u = η + t, b ≤ K/(3u) + r/u⁴ gives (1 − 4/u) b + K/u² ≤ K/(3(u + 1)) + r/(u + 1)⁴",
        "(1 - 4/u)*b + K/u^2 <= K/(3*(u + 1)) + r/(u + 1)^4",
        ["u >= 4", "K >= 0", "r >= 0", "b <= K/(3*u) + r/u^4"],
    )


def _theorem_9_truthful() -> ClaimJudgement:
    return support(
        _induction_step(),
        searched("the bound at ε = 0, with gap_1 ((η + 1)/(η + t))⁴ for its O(·) terms,", drawn(_truthful_sides)),
        notes=["The search has no projection, so it says nothing of the O(1/(NT)) term."],
    )


def _repaired_sides(generator: np.random.Generator, dimension: int) -> Sides:
    training = _TrainingRun(generator, dimension)
    liars = (generator.random(training.setting.clients) < 0.6).astype(float)
    gaps, setting = training.gaps(bounds.repaired_offset(training.setting), liars)
    return gaps[1:], bounds.theorem9_repaired_bound(setting, np.arange(2, _ROUNDS + 1), first_gap=gaps[0])


def _theorem_9_repaired() -> ClaimJudgement:
    return support(_induction_step(), searched("the bound, with lies of distortion ε,", drawn(_repaired_sides)))


def _variance_sides(generator: np.random.Generator, dimension: int) -> Sides:
    clients, growth = int(generator.integers(2, 7)), generator.choice([0, 0.5, 4])
    gradients = random_quadratics(generator, clients, dimension).gradients(generator.normal(size=dimension))
    floor, mean_norm = generator.choice([0.1, 10]), power(gradients.mean(axis=0))
    variances = floor + growth * power(gradients)
    scalings = generator.choice([1, 1, -1]) * (1 + generator.uniform(0, 2, clients))
    distortion = np.max((scalings - 1) ** 2 * (power(gradients) + variances))
    gap = np.abs(power(gradients) - mean_norm).max()
    allowed = 2 * (distortion + floor + 2 * growth * gap + growth * mean_norm) / clients
    return scalings**2 @ variances / clients**2, allowed


def _claim_27() -> ClaimJudgement:
    return support(
        shown(
            "the step that one client's message has variance a² v ≤ 2ε² + 2v, where v = E‖noise‖²",
            "a^2*v <= 2*e^2 + 2*v",
            ["v >= 0", "g >= 0", "(a - 1)^2*(g + v) <= e^2"],
        ),
        searched("the claim", drawn(_variance_sides)),
        notes=["The variance and the distortions are both read as conditional on θ_t."],
    )


CLAIMS = (
    Claim(
        "theorem-9",
        "Under approximately truthful play and γ_t = 4/(m(η + t)), E[F(θ_T) − F*] ≤ "
        "16H(ε² + M + M_V ζ²)/(3Nm²(η + T)) + O(1/(NT)) + O(1/T²).",
        _theorem_9,
        reconstructed=True,
        cause=BIAS,
    ),
    Claim(
        "theorem-9-truthful",
        "Theorem 9 holds when every client is truthful.",
        _theorem_9_truthful,
        reconstructed=True,
        repairs="theorem-9",
    ),
    Claim(
        "theorem-9-repaired",
        "With no projection and η + 1 ≥ 4H(N + 4M_V)/(mN), gap_t ≤ ε²/(2m) + "
        "16H((1 + 2M_V)ε² + M + M_V ζ²)/(3Nm²(η + t)) + gap_1 ((η + 1)/(η + t))⁴.",
        _theorem_9_repaired,
        repairs="theorem-9",
    ),
    Claim("claim-27", "The mean message has variance at most 2(ε² + M + 2M_V ζ²)/N + 2M_V ‖∇F‖²/N.", _claim_27),
    Claim(
        "examples-rates",
        "Approximately truthful training converges at O(1/(NT)) (Example 1), or at O(1/(√N T)) if "
        "ζ, ρ = O(N^¼) (Example 2).",
        _example_rates,
        reconstructed=True,
        cause=BIAS,
    ),
)
