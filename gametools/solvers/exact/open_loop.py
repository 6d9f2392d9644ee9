"""The bracket over all T scalings: a quick pass for a batch of clients, then harder work on one at a time."""

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.baseline import Baseline, Play
from gametools.engines.exact.batches import take_rows
from gametools.engines.exact.rounding import Doubts
from gametools.game.rules import Game
from gametools.solvers.exact.ascent import ascend_from_the_end
from gametools.solvers.exact.bracket import Bracket, repeated
from gametools.solvers.exact.certificate import TUNINGS, certify
from gametools.solvers.exact.multipliers import Limits, best_bound
from gametools.solvers.exact.proofs import MultiplierBound, OpenLoopCertificate
from gametools.solvers.exact.relaxation import Kind, relax
from gametools.solvers.exact.restarts import best_columns, climb, near_relaxed_strategy, restart
from gametools.solvers.exact.semidefinite import propose
from gametools.solvers.exact.unbounded import runaway_rounds, stretch, utility_is_linear

_SWEEPS = 40
_FINALISTS = 3


def settle(brackets: list[Bracket], baseline: Baseline, game: Game, starts: Array) -> None:
    """Ascend from each start, keep what is better, and try to prove it best. Rows may share a bracket."""
    view = baseline.view
    play = ascend_from_the_end(view, baseline.sizes, game.actions, starts, _SWEEPS)
    for bracket, scalings, comparison in zip(brackets, play.scalings.T, baseline.compare(play), strict=True):
        bracket.offer_witness(scalings, comparison)
    _mark_unbounded(brackets, baseline, game, play)
    # A move too small to count was not kept, and the proof must concern the witness that was.
    witnesses = np.column_stack([bracket.scalings for bracket in brackets])
    if not np.array_equal(witnesses, play.scalings):
        play = Play(view, witnesses)
    _certify_witnesses(brackets, game, play, play.doubts(baseline.sizes))


def _mark_unbounded(brackets: list[Bracket], baseline: Baseline, game: Game, play: Play) -> None:
    linear = np.array([utility_is_linear(game, bracket.client) for bracket in brackets])
    runaway = runaway_rounds(play, game.actions, baseline.sizes, linear)
    for row in np.flatnonzero(runaway.any(axis=0)):
        if brackets[row].sure_gain <= 10 * game.epsilon:
            alone = take_rows(baseline, np.array([row]))
            stretch(brackets[row], alone, Play(alone.view, play.scalings[:, [row]]), runaway[:, row], game)
        brackets[row].unbounded = True


def _certify_witnesses(brackets: list[Bracket], game: Game, play: Play, doubts: Doubts) -> None:
    for tuning in TUNINGS:
        rows = np.flatnonzero([bracket.needs_work(game.epsilon) for bracket in brackets])
        if not len(rows):
            return
        if len(rows) < len(brackets):
            brackets, play, doubts = ([brackets[row] for row in rows], take_rows(play, rows), take_rows(doubts, rows))
        scales = np.array([max(bracket.gain, game.epsilon) for bracket in brackets])
        found = certify(play, game.actions, doubts, scales, tuning)
        for bracket, scale, slack, is_rounding in zip(brackets, scales, found.slack, found.is_rounding, strict=True):
            bracket.offer_slack(slack, OpenLoopCertificate(bracket.scalings, tuning, scale))
            if is_rounding and bracket.gain == 0 and game.epsilon == 0:
                bracket.rounding_slack = slack


def _settle_best_of(bracket: Bracket, baseline: Baseline, game: Game, candidates: Array) -> None:
    finalists = best_columns(baseline, candidates, _FINALISTS)
    bracket.offer_scalings(finalists[:, 0], baseline)
    count = finalists.shape[1]
    settle([bracket] * count, repeated(baseline, count), game, finalists)


def search_harder(bracket: Bracket, baseline: Baseline, game: Game) -> None:
    _settle_best_of(bracket, baseline, game, restart(baseline, game.actions, bracket.scalings))


def bound_by_multipliers(bracket: Bracket, baseline: Baseline, game: Game, kind: Kind) -> None:
    """The multiplier bound around the witness. Its relaxed strategy also gives the search its best starts."""
    play = Play(baseline.view, bracket.scalings[:, None])
    if kind == "tethered" and not baseline.view.noise.any():
        return
    relaxation = relax(play, play.doubts(baseline.sizes), kind)
    limits = Limits.of(game.actions, game.rounds)
    coefficients = limits.coefficients(bracket.scalings)
    proposal = propose(relaxation, coefficients)
    if proposal is None:
        return
    slack, values, multipliers = best_bound(relaxation, coefficients, proposal.candidates())
    bracket.offer_slack(slack, MultiplierBound(bracket.scalings, kind, limits, multipliers))
    if bracket.needs_work(game.epsilon):
        starts = near_relaxed_strategy(play, game.actions, relaxation, proposal, values)
        _settle_best_of(bracket, baseline, game, climb(baseline, game.actions, starts))
