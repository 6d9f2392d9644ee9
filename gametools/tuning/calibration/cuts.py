"""A deviation as a cut: at the multiple m it gains ``reward_gain − m · payment_change``.

What it is *known* to gain is less, by rounding and by sampling error, and is concave in m. If that exceeds ε
at m = 0, it rules out every multiple below some point; if it grows with m, every multiple above some point.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from gametools.engines.interface import Comparison, Engine
from gametools.engines.select import choose_engine
from gametools.engines.simulation.statistics import Estimate
from gametools.game.game import Game
from gametools.game.strategy import Strategy

_CUTS_IN_A_PROOF = 2
_LOG_REACH = 200.0
_OTHER_SEEDS = 0xCA11_B8A7E


@dataclass(frozen=True, eq=False)
class Cut:
    game: Game
    """The game that it was measured in, at the multiple ``unit``."""
    unit: float
    client: int
    strategy: Strategy
    comparison: Comparison

    @classmethod
    def measure(cls, engine: Engine, unit: float, client: int, strategy: Strategy) -> "Cut":
        if strategy.policy is not None:
            engine = choose_engine(engine.game, "simulation")
        return cls(engine.game, unit, client, strategy, engine.compare(client, strategy))

    @property
    def members(self) -> tuple[int, ...]:
        return self.strategy.players(self.client)

    @property
    def payment_change(self) -> float:
        """At the multiple 1."""
        return self.comparison.payment_change / self.unit

    @property
    def is_sampled(self) -> bool:
        estimate = self._estimate
        return estimate is not None and bool(estimate.reward_error or estimate.payment_error)

    def least_gain_at(self, multiple: float) -> float:
        return -math.inf if self.comparison.diverged else self._least_gain(multiple / self.unit)

    def on_fresh_seeds(self) -> "Cut":
        """The same deviation, on random numbers that had no part in choosing it."""
        if not self.is_sampled:
            return self
        settings = self.game.simulation.model_copy(update={"seed": self.game.simulation.seed ^ _OTHER_SEEDS})
        engine = choose_engine(dataclasses.replace(self.game, simulation=settings), "simulation")
        return Cut.measure(engine, self.unit, self.client, self.strategy)

    @cached_property
    def allowed(self) -> tuple[float, float]:
        """Outside these multiples the deviation is known to gain more than ε."""
        return self._range(self._least_gain, self._least_slope())

    @cached_property
    def harmless(self) -> tuple[float, float]:
        """Inside these a check should pass it. They differ from ``allowed`` only by sampling error."""
        if self._estimate is None or not self.is_sampled or self.comparison.diverged:
            return self.allowed
        top = self._estimate.interval(self.game.simulation.confidence, self.game.clients)[1]
        payment = self.comparison.payment_change
        low, high = self._range(lambda share: top + (1 - share) * payment, -payment)
        # The interval's width is known only near the multiple that it was measured at.
        return max(min(low, 2 * self.unit), self.allowed[0]), min(max(high, self.unit / 2), self.allowed[1])

    @property
    def _estimate(self) -> Estimate | None:
        return getattr(self.comparison, "estimate", None)

    @property
    def _payment_doubt(self) -> float:
        """A payment that does not change at all, as under a last flipped sign, was not rounded."""
        return self.comparison.tolerance if self.comparison.payment_change else 0.0

    def _least_gain(self, share: float) -> float:
        """At ``share`` times the payments that it was measured under."""
        gain = self.comparison.reward_gain - share * self.comparison.payment_change
        if self._estimate is not None:
            gain = self._estimate.band(share, self.game.simulation.confidence, _CUTS_IN_A_PROOF)[0]
        return gain - self.comparison.tolerance - share * self._payment_doubt

    def _least_slope(self) -> float:
        slope = -self.comparison.payment_change
        if self._estimate is not None:
            payments = dataclasses.replace(self._estimate, reward_gain=0.0, reward_error=0.0)
            slope = payments.band(1.0, self.game.simulation.confidence, _CUTS_IN_A_PROOF)[0]
        return slope - self._payment_doubt

    def _range(self, gain: Callable[[float], float], final_slope: float) -> tuple[float, float]:
        epsilon = self.game.epsilon
        if self.comparison.diverged:
            return 0.0, math.inf
        if gain(0.0) > epsilon:
            low = math.inf if final_slope >= 0 else _boundary(lambda share: gain(share) <= epsilon)
            return self.unit * low, math.inf
        if final_slope > 0 and gain(math.exp(_LOG_REACH)) > epsilon:
            return 0.0, self.unit * _boundary(lambda share: gain(share) > epsilon)
        return 0.0, math.inf


def _boundary(is_past: Callable[[float], bool]) -> float:
    """The positive number from which ``is_past`` holds."""
    low, high = -_LOG_REACH, _LOG_REACH
    if is_past(math.exp(low)):
        return 0.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if is_past(math.exp(middle)) else (middle, high)
    return math.exp(high)


def binding(cuts: list[Cut]) -> tuple[Cut | None, Cut | None]:
    """The cuts that rule out the most from below, and from above."""
    below = max((cut for cut in cuts if cut.allowed[0] > 0), key=lambda cut: cut.allowed[0], default=None)
    above = min((cut for cut in cuts if cut.allowed[1] < math.inf), key=lambda cut: cut.allowed[1], default=None)
    return below, above


def contradiction(cuts: list[Cut]) -> list[Cut]:
    """One or two of the cuts that leave no multiple, or none."""
    below, above = binding(cuts)
    if below is not None and below.allowed[0] == math.inf:
        return [below]
    if below is not None and above is not None and below.allowed[0] > above.allowed[1]:
        return [below, above]
    return []
