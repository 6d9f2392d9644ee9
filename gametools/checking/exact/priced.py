"""The multiplier bound: it covers adaptive scalings, and fixed ones where no certificate goes through."""

from collections.abc import Iterable

import numpy as np

from gametools.base.arrays import Array
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.restarts import climb, settle_best_of
from gametools.checking.exact.semidefinite import Proposal, propose_prices, propose_tether
from gametools.engines.exact.algebra import diagonal
from gametools.proofs.limits import Limits
from gametools.proofs.problem import BestResponseProblem, Bound, Refusal
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.tethered import Tethered

_PRICE_SHARES = (0.0, 0.5, 0.8, 0.95, 1.0)
_TETHERS = (1.0, 0.85, 0.5, 0.0)
_DRAWS = 8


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
    """At a share of 1 the multiplier cancels the first-order cost of one's own payment."""
    game, truth = bracket.problem.game, np.ones(bracket.problem.game.rounds)
    linear = Limits.of(game.actions, game.rounds).inequality(truth[:, None], bracket.problem.numbers)[1][:, 0]
    unit = np.divide(own_prices(bracket.problem), linear, out=0 * truth, where=linear > 0)
    bracket.offer_bound(least_along(bracket.problem, (PricedScalings(truth, share * unit) for share in _PRICE_SHARES)))


def bound_by_program(bracket: Bracket, *, search: bool = True) -> None:
    problem = bracket.problem.coupled
    play = problem.baseline.play(bracket.scalings[:, None])
    _offer_proposal(bracket, propose_prices(play, problem.limits), search)


def bound_by_tether(bracket: Bracket) -> None:
    """The firmest tether that proves anything is usually the best."""
    problem = bracket.problem.coupled
    for tether in _TETHERS:
        play = problem.baseline.play(bracket.scalings[:, None])
        _offer_proposal(bracket, propose_tether(play, problem.limits, tether), search=tether == _TETHERS[-1])
        if not bracket.needs_work:
            return


def _offer_proposal(bracket: Bracket, proposal: Proposal | None, search: bool) -> None:
    """The relaxed strategy also gives the search some of its best starts."""
    problem = bracket.problem
    if proposal is None:
        return
    bracket.offer_bound(least_along(problem, proposal.candidates()))
    if search and bracket.needs_work:
        draws = np.random.default_rng(0).normal(size=(len(proposal.changes), _DRAWS)) * (np.arange(_DRAWS) > 0)
        drawn = (bracket.scalings + proposal.changes)[:, None] + proposal.spreads[:, None] * draws
        starts = problem.limits.nearest(np.where(np.isfinite(drawn), drawn, bracket.scalings[:, None]))
        settle_best_of(bracket, climb(bracket.problem.baseline, problem.limits, starts))
