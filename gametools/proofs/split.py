"""The case split: a bound on fixed scalings, from one proof for each side of a threshold in one round's scaling.

Every sequence lies on one of the sides, so the larger of their bounds holds for all. A side may be split again.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

from gametools.proofs.certificate import Certificate
from gametools.proofs.limits import Limits
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, require
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.tethered import Tethered


@dataclass(frozen=True, eq=False)
class Split(GainProof):
    """``below`` covers the sequences whose scaling in this round is at most the threshold, and ``above`` the rest."""

    name: ClassVar[str] = "case split"
    round: int
    threshold: float
    below: "Certificate | Tethered | PricedScalings | Split"
    above: "Certificate | Tethered | PricedScalings | Split"
    kind: Literal["split"] = "split"

    def bound(self, problem: BestResponseProblem, limits: Limits | None = None) -> Bound:
        problem.require_fixed_scalings()
        limits = limits or problem.limits
        require(0 <= self.round < len(limits.low), "it splits a round that is not played")
        require(limits.low[self.round] < self.threshold < limits.high[self.round], "it splits off nothing")
        below = self.below.bound(problem, limits.narrowed(self.round, self.threshold, above=False))
        above = self.above.bound(problem, limits.narrowed(self.round, self.threshold, above=True))
        return self.at_most(max(below.value, above.value))


class Cover:
    """Puts a ``Split`` together from bounds that were each proved within their own limits."""

    def __init__(self, limits: Limits) -> None:
        self._whole = limits
        self._splits: dict[Limits, tuple[int, float, Limits, Limits]] = {}
        self._bounds: dict[Limits, Bound] = {}

    def split(self, limits: Limits, round_index: int, threshold: float = 0.0) -> tuple[Limits, Limits]:
        """The side below the threshold, and the side above."""
        below, above = (limits.narrowed(round_index, threshold, above=side) for side in (False, True))
        self._splits[limits] = round_index, threshold, below, above
        return below, above

    def settle(self, limits: Limits, bound: Bound) -> None:
        self._bounds[limits] = bound

    def bound(self, limits: Limits | None = None) -> Bound | None:
        """``None`` if some part has none."""
        limits = limits or self._whole
        found = [self._bounds[limits]] if limits in self._bounds else []
        if limits in self._splits:
            round_index, threshold, *sides = self._splits[limits]
            below, above = map(self.bound, sides)
            if below is not None and above is not None:
                split = Split(round_index, threshold, below.proof, above.proof)  # type: ignore[arg-type]
                found.append(Bound(max(below.value, above.value), split))
        return min(found, key=lambda bound: bound.value, default=None)
