"""The stages that try the multiplier bound and the tethered bound.

Both relax the choice of scalings, and serve where no certificate goes through. The first also covers adaptive ones.
"""

from collections.abc import Iterable

import numpy as np

from gametools.base.arrays import Array
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.restarts import restart_from
from gametools.checking.exact.semidefinite import propose_prices, propose_tether, retreats
from gametools.engines.exact.algebra import diagonal
from gametools.proofs.limits import Limits
from gametools.proofs.problem import BestResponseProblem, Bound, Refusal
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.tethered import Tethered

_PRICE_SHARES = (0.0, 0.5, 0.8, 0.95, 1.0)
_TETHERS = (1.0, 0.85, 0.5, 0.0)


def own_prices(problem: BestResponseProblem) -> Array:
    """Per round, what a unit of one's own squared message costs in that round."""
    form = problem.joint.form
    return np.maximum(form.constants * diagonal(form.charges)[..., form.states :].min(axis=(-2, -1)), 0)[:, 0]


def least_along(
    problem: BestResponseProblem, proofs: Iterable[PricedScalings | Tethered], limits: Limits | None = None
) -> Bound | None:
    """The bound is convex along a line of multipliers, so the first rise ends the search."""
    least = None
    for proof in proofs:
        try:
            bound = proof.bound(problem, limits)
        except Refusal:
            bound = None
        if least is not None and (bound is None or bound.value > least.value):
            break
        least = bound
    return least


def bound_by_even_prices(bracket: Bracket) -> None:
    """The multiplier bound with no program. At a share of 1, the price cancels the first order of one's own payment."""
    game, truth = bracket.problem.game, np.ones(bracket.problem.game.rounds)
    linear = Limits.of(game.actions, game.rounds).inequality(truth[:, None], bracket.problem.numbers)[1][:, 0]
    unit = np.divide(own_prices(bracket.problem), linear, out=0 * truth, where=linear > 0)
    bracket.offer_bound(least_along(bracket.problem, (PricedScalings(truth, share * unit) for share in _PRICE_SHARES)))


def bound_by_program(bracket: Bracket, *, search: bool = True) -> None:
    """The multiplier bound, with the best prices. If that leaves the verdict open, its strategy may hint at a lie."""
    problem = bracket.problem.coupled
    if proposed := propose_prices(problem.baseline.play(bracket.scalings[:, None]), problem.limits):
        proof, relaxed = proposed
        bracket.offer_bound(least_along(bracket.problem, retreats(proof)))
        if search and bracket.is_undecided:
            restart_from(bracket, relaxed)


def bound_by_tether(bracket: Bracket) -> None:
    """The firmest tether that proves anything is usually the best."""
    problem = bracket.problem.coupled
    play = problem.baseline.play(bracket.scalings[:, None])
    for tether in _TETHERS:
        if proof := propose_tether(play, problem.limits, tether):
            bracket.offer_bound(least_along(bracket.problem, retreats(proof)))
        if not bracket.needs_work:
            return
