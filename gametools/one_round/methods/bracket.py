"""What is known of the largest gain."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from gametools.base.verdict import Verdict
from gametools.one_round.game import Variable
from gametools.one_round.setting import Goal


class GoalPoint(NamedTuple):
    """A value for each variable of a goal."""

    goal: Goal
    values: Mapping[Variable, Fraction]


@dataclass(frozen=True)
class GoalBracket:
    """The ``witness`` attains ``low``, and no point at which the formulas are defined passes ``high``.

    Attributes
    ----------
    slack
        How much more the witness may attain, if that is irrational or was only enclosed.
    passed
        A level that some point is known to pass, though that point may not be a witness.
    suspect, suspected
        A point whose gain was enclosed too loosely to be a witness, and about how much it gains.
    undefined, culprit
        A point at which a formula is undefined, and that formula.
    rounding
        How far a gain may be off, if the game's function returned floats.
    is_endless
        Whether it is proved that there is no bound.
    method, obstacle
        How the bound was proved, and why there is none or only a loose one.
    """

    low: Fraction = Fraction(0)
    witness: GoalPoint | None = None
    slack: Fraction = Fraction(0)
    high: Fraction | None = None
    passed: Fraction | None = None
    suspect: GoalPoint | None = None
    suspected: Fraction = Fraction(0)
    undefined: GoalPoint | None = None
    culprit: str | None = None
    rounding: float = 0
    is_endless: bool = False
    method: str = "search"
    obstacle: str | None = None

    def verdict(self, epsilon: Fraction) -> Verdict:
        if self.low - epsilon > self.rounding:
            return "violated"
        if self.undefined is None and self.high is not None and self.high <= epsilon:
            return "certified"
        is_open = max(self.low + self.slack, self.suspected) > epsilon or (
            self.passed is not None and self.passed >= epsilon
        )
        return "inconclusive" if self.undefined or is_open else "no-violation-found"
