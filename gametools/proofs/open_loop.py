"""Bounds on fixed sequences of scalings: one certificate, or one for each side of a split in some round's scaling."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import inner, norm
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs.certificate import certify
from gametools.proofs.limits import Limits
from gametools.proofs.problem import Bound, Numbers, Problem, Proof, most_gained, require
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.rounds import Multipliers
from gametools.proofs.tethered import Tethered

_NEGLIGIBLE = 1e-10


@dataclass(frozen=True, eq=False)
class Certificate(Proof):
    """Each array has an entry per round, and in a coalition per round and member."""

    name: ClassVar[str] = "open-loop certificate"
    witness: Numbers
    price: Numbers
    slack: Numbers
    allowance: Numbers
    aligned: Numbers
    directional: bool
    kind: Literal["certificate"] = "certificate"

    def bound(self, problem: Problem, limits: Limits | None = None) -> Bound:
        problem.require_fixed_scalings()
        limits, columns = limits or problem.limits, (self.witness, self.price, self.slack, self.allowance, self.aligned)
        require(all(column.shape == (len(limits.low),) for column in columns), "it was made for other rounds")
        witness, price, slack, allowance, aligned = (column[:, None] for column in columns)
        play = (problem.coupled if self.directional else problem).baseline.play(witness)
        chosen = Multipliers(price, slack, allowance, aligned != 0)
        (bound,), _ = certified_bounds(play, RoundingErrors.of(play), limits, chosen, self.directional)
        return self.at_most(bound.value, bound.rounding)


@dataclass(frozen=True, eq=False)
class Split(Proof):
    """Every sequence has this round's scaling at most the threshold, or at least it."""

    name: ClassVar[str] = "case split"
    round: int
    threshold: float
    below: "Certificate | Tethered | PricedScalings | Split"
    above: "Certificate | Tethered | PricedScalings | Split"
    kind: Literal["split"] = "split"

    def bound(self, problem: Problem, limits: Limits | None = None) -> Bound:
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


def certified_bounds(
    play: Play, errors: RoundingErrors, limits: Limits, chosen: Multipliers, directional: bool
) -> tuple[list[Bound], Array]:
    """For each row, the bound within its limits, which may be infinite, and the last round that failed or −1."""
    found = certify(play, errors, limits, chosen, directional)
    values, rounding = np.maximum(most_gained(play, found.slack), 0), _rounding(play, errors, chosen, found.slack)
    columns = np.broadcast_arrays(play.form.numbers.midpoint(play.scalings), *vars(chosen).values())
    witness, price, slack, allowance, aligned = (column.T.astype(float) for column in columns)
    proofs = (Certificate(*row, directional) for row in zip(witness, price, slack, allowance, aligned, strict=True))
    failed = np.where(found.holds, -1, np.arange(len(found.holds))[:, None]).max(axis=0)
    return list(map(Bound, values.tolist(), proofs, rounding.tolist())), failed


def _rounding(play: Play, errors: RoundingErrors, chosen: Multipliers, slack: Array) -> Array:
    """A slack counts as rounding if every round that it comes from is a tie to within the errors.

    What is at stake in the reward must dwarf it too, so that huge payments cannot excuse a real gain.
    """
    form = play.form
    if not form.relative_error:
        return np.zeros(len(slack))
    is_tie = (np.abs(play.slopes.slope) <= 16 * errors.slopes.slope) | (chosen.slack == 0)
    is_tie[0] = slack - chosen.slack[1:].sum(axis=0) <= 8 * (errors.slopes.slope[0] + errors.slopes.curvature[0])
    moved = inner(form.leverage, form.leverage) / (form.leverage.shape[2] * form.controls) * play.slopes.energy
    stake = moved.max(axis=0) * norm(form.reward[0, ..., 1:, 1:])
    return np.where(
        np.all(is_tie & (play.scalings == form.base[..., 0]), axis=0) & (slack <= _NEGLIGIBLE * stake), slack, 0
    )
