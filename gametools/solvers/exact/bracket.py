"""What is known of one client's best gain, as the search and the proofs narrow it down."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.baseline import Baseline, Play
from gametools.engines.exact.batches import take_rows
from gametools.engines.exact.rounding import Doubts, Sizes
from gametools.engines.exact.views import View
from gametools.engines.interface import Comparison
from gametools.game.actions import ActionSet
from gametools.solvers.exact.arithmetic import FLOATS, Arithmetic

TIGHT_SHARE = 1e-3
"""Work on a bracket stops once it is this narrow, as a share of the larger of the gain and ε."""

NO_CHANGE = Comparison(
    gain=0.0, gain_interval=None, reward_gain=0.0, payment_change=0.0, max_distortion=0.0, tolerance=0.0
)


@dataclass(frozen=True, eq=False)
class Setting:
    """One client's problem, in the arithmetic that a proof is checked in."""

    view: View
    actions: ActionSet
    sizes: Sizes | None
    """``None`` where the numbers account for their own rounding."""
    numbers: Arithmetic = FLOATS

    def play(self, scalings: Array | None = None) -> Play:
        """Of the base strategy by default."""
        return Play(self.view, self.view.base if scalings is None else self.numbers.exactly(scalings[:, None]))

    def doubts(self, play: Play) -> Doubts:
        return Doubts(*np.zeros((4, *play.scalings.shape))) if self.sizes is None else play.doubts(self.sizes)


class Proof(Protocol):
    @property
    def name(self) -> str: ...

    def bound(self, setting: Setting) -> float:
        """The upper bound on the gain, or infinity where the proof fails in this arithmetic."""
        ...


@dataclass(eq=False)
class Bracket:
    client: int
    scalings: Array
    comparison: Comparison
    bound: float = math.inf
    proof: Proof | None = None
    unbounded: bool = False
    rounding_slack: float = 0.0
    """The part of the bound that only reflects rounding."""

    @property
    def gain(self) -> float:
        return self.comparison.gain

    @property
    def sure_gain(self) -> float:
        return self.comparison.gain - 2 * self.comparison.tolerance

    def offer_witness(self, scalings: Array, comparison: Comparison) -> None:
        """Keep a deviation if it is better by more than rounding could explain."""
        if math.isfinite(comparison.gain) and comparison.gain - 2 * comparison.tolerance > self.sure_gain:
            self.scalings, self.comparison = scalings.copy(), comparison

    def offer_scalings(self, scalings: Array, baseline: Baseline) -> None:
        self.offer_witness(scalings, baseline.compare(Play(baseline.view, scalings[:, None]))[0])

    def offer_bound(self, bound: float, proof: Proof) -> None:
        if bound < self.bound:
            self.bound, self.proof = max(bound, 0.0), proof

    def offer_slack(self, slack: float, proof: Proof) -> None:
        """A proof that nothing beats the present witness by more than ``slack``."""
        self.offer_bound(self.gain + self.comparison.tolerance / 2 + slack, proof)

    def is_undecided(self, epsilon: float) -> bool:
        """Neither the witness nor the bound settles whether the best gain exceeds ε."""
        return self.sure_gain <= epsilon < self.bound - self.rounding_slack - self.comparison.tolerance

    def needs_work(self, epsilon: float) -> bool:
        width = self.bound - self.gain - self.comparison.tolerance - self.rounding_slack
        return not self.unbounded and (width > TIGHT_SHARE * max(self.gain, epsilon) or self.is_undecided(epsilon))


def repeated(baseline: Baseline, count: int) -> Baseline:
    """A single row ``count`` times, to value as many strategies at once."""
    return take_rows(baseline, np.zeros(count, dtype=np.intp))
