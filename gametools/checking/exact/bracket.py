"""What is known of one client's or coalition's best gain, as the searches and the proofs narrow it down."""

import math
from dataclasses import dataclass, field

import numpy as np

from gametools.base.arrays import Array
from gametools.checking.response import NO_CHANGE, is_within, rounding_of
from gametools.engines.exact.algebra import batches
from gametools.engines.exact.play import Baseline, Play
from gametools.engines.exact.rounding import comparisons, tolerances
from gametools.engines.interface import Comparison
from gametools.game.strategy import Strategy
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof
from gametools.proofs.verifier import attempt

CLOSE_SHARE = 0.009
"""Work on a bracket stops once it is this narrow, as a share of the larger of the gain and ε."""


def strategy_of(members: tuple[int, ...], scalings: Array, noise: Array | float = 0.0) -> Strategy:
    """From scalings and norms of noise, listed round by round, and within a round member by member."""
    rows = (each.reshape(-1, len(members)).T for each in np.broadcast_arrays(scalings, noise))
    return Strategy.joint(members, list(map(Strategy.of, *rows)))


def sure_gains(baseline: Baseline, candidates: Array) -> Array:
    """What each column of scalings gains whatever the rounding; −∞ where it overflows."""
    gains = np.empty(candidates.shape[1])
    for batch in batches(len(gains), baseline.form.entries):
        play = baseline.play(candidates[:, batch])
        gains[batch] = play.gains - 2 * tolerances(play)
    return np.where(np.isfinite(gains), gains, -np.inf)


@dataclass(eq=False)
class Bracket:
    """The best gain lies between ``gain``, which ``witness`` attains, and ``bound``. Searches offer what they find."""

    problem: BestResponseProblem
    scalings: Array
    """The best fixed scalings so far, with the members taking turns."""
    comparison: Comparison = NO_CHANGE
    other_lie: Strategy | None = None
    """The witness, if it is not those scalings."""
    proved: Bound | None = field(default=None, init=False)
    swamped: tuple[Strategy, Comparison] | None = field(default=None, init=False)
    """The first lie that seemed to gain more than ε, but was passed over for its rounding error."""

    @property
    def witness(self) -> Strategy:
        return self.other_lie or strategy_of(self.problem.members, self.scalings)

    @property
    def gain(self) -> float:
        return self.comparison.gain

    @property
    def sure_gain(self) -> float:
        return self.comparison.gain - 2 * self.comparison.tolerance

    @property
    def bound(self) -> float:
        return math.inf if self.proved is None else self.proved.value

    @property
    def unbounded(self) -> bool:
        return self.proved is not None and self.proved.value == math.inf

    @property
    def tolerance(self) -> float:
        return self.comparison.tolerance + rounding_of(self.comparison, self.proved, self.problem.game.epsilon)

    @property
    def target(self) -> float:
        """A bound that would end the work."""
        epsilon = self.problem.game.epsilon
        close = self.gain + CLOSE_SHARE * max(self.gain, epsilon)
        return min(close, epsilon) if self.sure_gain <= epsilon else close

    @property
    def needs_work(self) -> bool:
        is_wide = self.bound - 2 * self.tolerance > max(self.target, self.gain)
        return not self.unbounded and (is_wide or self.is_undecided)

    @property
    def is_violation(self) -> bool:
        """Whether the witness surely gains more than ε, which settles the verdict for everyone."""
        return self.sure_gain > self.problem.game.epsilon

    @property
    def is_undecided(self) -> bool:
        """Neither the witness nor the bound settles whether the best gain exceeds ε."""
        epsilon = self.problem.game.epsilon
        is_open = self.sure_gain <= epsilon and not is_within(self.bound, self.comparison, self.proved, epsilon)
        return is_open and not self.unbounded

    def offer_witness(self, lie: Array | Strategy, comparison: Comparison) -> None:
        """Keep a deviation if it surely gains more, whatever rounding did to either."""
        if not math.isfinite(comparison.gain):
            return
        if not comparison.gain - 2 * comparison.tolerance > self.sure_gain:
            if self.swamped is None and 0 < self.problem.game.epsilon < comparison.gain:
                self.swamped = lie if isinstance(lie, Strategy) else strategy_of(self.problem.members, lie), comparison
            return
        self.comparison = comparison
        if isinstance(lie, Strategy):
            self.other_lie = lie
        else:
            self.scalings, self.other_lie = lie.copy(), None

    def offer_scalings(self, scalings: Array) -> None:
        self._offer_play(scalings, self.problem.baseline.play(scalings[:, None]))

    def offer_strategy(self, strategy: Strategy) -> float:
        """Gives its gain."""
        problem = self.problem
        return self._offer_play(strategy, problem.engine.play(problem.members[0], strategy, problem.profile))

    def _offer_play(self, lie: Array | Strategy, play: Play) -> float:
        if (gain := float(play.gains[0])) > self.sure_gain:  # its tolerance costs more than it does
            self.offer_witness(lie, comparisons(play)[0])
        return gain

    def offer_bound(self, bound: Bound | None) -> None:
        if bound is not None and bound.value < self.bound:
            self.proved = bound

    def offer_proof(self, proof: GainProof) -> None:
        self.offer_bound(attempt(proof, self.problem))

    def offer_runaway(self, proof: GainProof) -> bool:
        self.proved = attempt(proof, self.problem) or self.proved
        return self.unbounded
