"""The counterexamples X1 to X6: two clients, one dimension, no noise, in exact arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy
from sympy import Rational

from gametools.formulas.expressions import Expression
from gametools.paper.evidence import Evidence, shown
from gametools.paper.scalar_game import Row, ScalarGame

epsilon, theta, t = sympy.symbols("epsilon theta t")
_HALF, _TENTH = Rational(1, 2), Rational(1, 10)


@dataclass(frozen=True, kw_only=True)
class Counterexample:
    name: str
    game: ScalarGame
    domain: tuple[int, int]
    lipschitz: int
    lie: Row
    """Client 0's scalings."""
    epsilon: Expression = epsilon
    gradient_gap: Expression = None
    """ζ, where the claim uses Assumption 1."""

    @property
    def charged(self) -> ScalarGame:
        return self.game.under_theorem6(self.lipschitz, self.epsilon)

    def inside(self, point: Expression) -> str:
        return f"{self.domain[0]} <= {point} <= {self.domain[1]}"

    def distortions(self, scalings: Row) -> list[Expression]:
        powers = self.game.play(scalings).gradient_powers[0]
        return [abs(a - 1) * sympy.sqrt(power) for a, power in zip(scalings, powers, strict=True)]

    def gain(self) -> Expression:
        """Of the lie, under Theorem 6's constants."""
        return sympy.collect(sympy.expand(self.charged.gain(self.lie)), epsilon)

    def allowed_gain(self) -> Expression:
        """Theorem 6's √2 L G ε / N."""
        return sympy.factor(self.epsilon**2 * sum(self.charged.constants))

    def hypotheses(self, *profiles: Sequence[Row]) -> Evidence:
        """The paper's standing hypotheses, on truthful play and the lie unless ``profiles`` are given."""
        game, profiles = self.game, profiles or ((), (self.lie,))
        least, most = min(game.curvatures), max(game.curvatures)
        slopes = [loss.diff(theta) for loss in game.losses(theta)]
        facts = [f"0 < {least} <= {slope.diff(theta)} <= {most}" for slope in slopes]
        facts += [f"abs({slope}) <= {self.lipschitz}" for slope in slopes]
        facts += [self.inside(model) for profile in profiles for model in game.play(*profile).models]
        facts += [f"abs({a}) >= 1" for profile in profiles for row in profile for a in row]
        gap = ""
        if self.gradient_gap is not None:
            mean = sum(slopes) / len(slopes)
            facts += [f"abs({slope**2 - mean**2}) <= {self.gradient_gap**2}" for slope in slopes]
            gap = f", ζ = `{self.gradient_gap}`"
        return shown(
            f"{self.name} (μ = {tuple(game.optima)}, θ_1 = {game.start}, γ_1 = {game.steps[0]}, "
            f"Θ = {list(self.domain)}) meets the hypotheses with m = {least}, H = {most}, "
            f"L = {self.lipschitz}{gap}, every |a| ≥ 1, and the projection never acting",
            " and ".join(facts),
            [self.inside(theta)],
        )


def _game(optima: Row, start: int, steps: Row, curvatures: Row = (1, 1)) -> ScalarGame:
    return ScalarGame(optima=optima, curvatures=curvatures, start=start, steps=steps)


X5_STEP = 4 / (4 + t)

X1 = Counterexample(name="X1", game=_game((0, -6), 1, [_HALF]), domain=(-6, 1), lipschitz=7, lie=(-1,))
X2 = Counterexample(name="X2", game=_game((-1, 7), 0, [_HALF] * 2), domain=(-1, 7), lipschitz=8, lie=(2, 1))
X3 = Counterexample(name="X3", game=_game((1, 3), 0, [_HALF] * 2), domain=(-1, 3), lipschitz=4, lie=(2, 43))
X4 = Counterexample(name="X4", game=_game((0, 0), 1, [_HALF] * 2, (1, 3)), domain=(-1, 1), lipschitz=3, lie=(2, 1))
X5 = Counterexample(
    name="X5",
    game=_game((1, -1), 0, [X5_STEP.subs(t, 1)]),  # its later rounds follow by induction
    domain=(-1, 1),
    lipschitz=2,
    lie=(Rational(3, 2),),
    epsilon=_HALF,
    gradient_gap=sympy.sqrt(3),
)
X6 = Counterexample(
    name="X6",
    game=_game((3, 3), 0, [_TENTH]),
    domain=(0, 1),
    lipschitz=3,
    lie=(Rational(31, 30),),
    epsilon=_TENTH,
    gradient_gap=0,
)
