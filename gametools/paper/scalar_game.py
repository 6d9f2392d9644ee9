"""A small game in one dimension, played in exact or symbolic arithmetic.

    F_i = H_i (θ − μ_i)² / 2,   g_i = H_i (θ − μ_i) + σ z,   θ_{t+1} = θ_t − γ_t mean_j(a_t^j g_j)

Each z is a fresh noise of mean 0 and variance 1. Nothing is projected. Payments follow Rule (1).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy

from gametools.formulas.expressions import Expression
from gametools.formulas.printing import formulas
from gametools.one_round.deriving.derivation import DerivationStep, step
from gametools.paper.mean_game import bias_and_variance, rule_one, sigma

Row = Sequence[Expression]


def expectation(expression: Expression, noises: Sequence[Expression]) -> Expression:
    """The mean of a quadratic in uncorrelated noises, each of mean 0 and variance 1."""
    quiet = {noise: sympy.S.Zero for noise in noises if expression.has(noise)}
    curvatures = [expression.diff(noise).diff(noise) for noise in quiet]  # diff(noise, 2) also simplifies, slowly
    if any(sympy.expand(curvature).has(*noises) for curvature in curvatures):
        raise ValueError("Two moments of the noise fix only the mean of a quadratic.")
    return expression.xreplace(quiet) + sympy.Add(*(curvature.xreplace(quiet) for curvature in curvatures)) / 2


@dataclass(frozen=True)
class ScalarPlay:
    """``models`` holds θ_1 … θ_{T+1}. The tables hold expected values, by client and then by round."""

    models: Row
    gradient_powers: Sequence[Row]
    payments: Sequence[Row]
    losses: Row

    def utility(self, client: int) -> Expression:
        return -self.losses[client] - sum(self.payments[client])


@dataclass(frozen=True, kw_only=True)
class ScalarGame:
    optima: Row
    curvatures: Row
    start: Expression
    steps: Row
    constants: Row = ()
    noise: Expression = sympy.S.Zero

    def gradients(self, theta: Expression) -> list[Expression]:
        return [curvature * (theta - optimum) for curvature, optimum in zip(self.curvatures, self.optima, strict=True)]

    def losses(self, theta: Expression) -> list[Expression]:
        pairs = zip(self.curvatures, self.optima, strict=True)
        return [curvature * (theta - optimum) ** 2 / sympy.Integer(2) for curvature, optimum in pairs]

    def play(self, *scalings: Row) -> ScalarPlay:
        """One row of scalings for each of the first clients; the rest are truthful."""
        clients, rounds = sympy.Integer(len(self.optima)), len(self.steps)
        rows = [*scalings, *[[1] * rounds] * (clients - len(scalings))]
        models, noises, powers, payments = [sympy.S.One * self.start], [], [], []
        for size, constant, *played in zip(self.steps, self.constants or [0] * rounds, *rows, strict=True):
            fresh = [sympy.Dummy() for _ in rows]
            noises += fresh
            drawn = [g + self.noise * z for g, z in zip(self.gradients(models[-1]), fresh, strict=True)]
            powers.append([expectation(g**2, noises) for g in drawn])
            sent = [a**2 * power for a, power in zip(played, powers[-1], strict=True)]
            payments.append([rule_one(constant, own, sum(sent) - own, clients) for own in sent])
            models.append(models[-1] - size * sum(a * g for a, g in zip(played, drawn, strict=True)) / clients)
        losses = [expectation(loss, noises) for loss in self.losses(models[-1])]
        return ScalarPlay(models, list(zip(*powers, strict=True)), list(zip(*payments, strict=True)), losses)

    def gain(self, scalings: Row) -> Expression:
        """What client 0 gains by these scalings while the others are truthful."""
        return self.play(scalings).utility(0) - self.play().utility(0)

    def growth(self, size: Expression) -> Expression:
        """The paper's c_t for a step of this size."""
        return 2 * (1 - 2 * size * sympy.Min(*self.curvatures) + size**2 * sympy.Max(*self.curvatures) ** 2)

    def later_growth(self) -> list[Expression]:
        """The paper's K_t."""
        factors = [self.growth(size) for size in self.steps]
        return [sympy.Mul(*factors[index + 1 :]) for index in range(len(factors))]

    def under_theorem6(self, lipschitz: Expression, epsilon: Expression) -> "ScalarGame":
        """The game with C_t = √(2 K_t) γ_t L / (N ε)."""
        scale = lipschitz / (len(self.optima) * epsilon)
        pairs = zip(self.later_growth(), self.steps, strict=True)
        return replace(self, constants=[sympy.sqrt(2 * growth) * size * scale for growth, size in pairs])


def two_rounds() -> list[DerivationStep]:
    a_1, a_2, first, second, epsilon = sympy.symbols("a_1 a_2 C_1 C_2 epsilon")
    mu_0, mu_1, size = sympy.symbols("mu_0 mu_1 gamma")
    game = ScalarGame(
        optima=(mu_0, mu_1), curvatures=(1, 1), start=0, steps=(size, size), constants=(first, second), noise=sigma
    )
    lie, truth = game.play([a_1, a_2]), game.play()
    reward = bias_and_variance(truth.losses[0] - lie.losses[0])
    changes = [bias_and_variance(paid - fair) for paid, fair in zip(lie.payments[0], truth.payments[0], strict=True)]
    gain = reward - changes[0] - changes[1]

    instance = {mu_0: -1, mu_1: 7, size: sympy.S.Half, sigma: 0}
    lipschitz = max(abs(slope.subs(instance)) for end in game.optima for slope in game.gradients(end))
    constants = sympy.Tuple(*game.under_theorem6(lipschitz, epsilon).constants).subs(instance)
    x2_gain = gain.subs({**instance, a_1: 2, a_2: 1, first: constants[0], second: constants[1]})
    return [
        step("Client 0's expected loss falls by", reward, "reward_gain"),
        step("Its payment in round 1 rises by", changes[0], "payment_change_1"),
        step("And in round 2, where `a_1` has moved both gradients, by", changes[1], "payment_change_2"),
        step("Its gain", gain, "gain"),
        step(
            f"Counterexample X2 has {formulas(f'{key} = {value}' for key, value in instance.items())}, and "
            f"`L = {lipschitz}` between the optima. Theorem 6's `C_1` and `C_2` are then",
            constants,
        ),
        step("And `a_1 = 2`, `a_2 = 1` gains", sympy.collect(sympy.expand(x2_gain), epsilon), "x2_gain"),
    ]
