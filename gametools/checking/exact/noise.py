"""Added noise, on top of what the search over scalings alone has found.

Under fixed scalings the gain is linear in the noise's variance, so each round gets all the noise that is allowed or
none. Noise changes the best scalings in turn, so the two are improved alternately.
"""

import dataclasses
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gametools.base.arrays import Array
from gametools.checking.exact.ascent import ascend_from_the_end
from gametools.checking.exact.bracket import Bracket, strategy_of
from gametools.checking.exact.certificates import SWEEPS, best_price
from gametools.checking.exact.constant import search_constants
from gametools.checking.exact.restarts import restart
from gametools.checking.exact.runaway import offer_runaway_scalings
from gametools.checking.exact.semidefinite import propose_prices, retreats
from gametools.engines.exact.algebra import diagonal, norm
from gametools.engines.exact.engine import noise_norms
from gametools.engines.exact.play import Baseline
from gametools.proofs.limits import Limits
from gametools.proofs.noise import NoiseBound, noise_worth
from gametools.proofs.problem import BestResponseProblem, Bound, Refusal
from gametools.proofs.relaxation import PricedScalings

_ALTERNATIONS = 4
_PRICES = ((0, 0), (1, 0), (1, 0.3), (1, 1), (1, 3), (1, 10), (0.5, 1), (0, 1))
"""Shares of the price that cancels a scaling's first-order effect, and of the one that cancels a negative stiffness."""
_LOUDER = 30
"""A program's prices suit the noise alone if the noise is so loud that it drowns the rest."""


def _best_noise(problem: BestResponseProblem, scalings: Array) -> Array:
    """Its norms under these scalings, listed as they are."""
    game = problem.game
    worth = noise_worth(problem.baseline.play(scalings[:, None])).reshape(game.rounds, -1)
    pays = np.broadcast_to(worth.sum(axis=0) if game.lies.is_constant else worth, worth.shape) > 0
    return np.where(pays, game.lies.max_noise, 0.0).ravel()


def _amid(problem: BestResponseProblem, noise: Array) -> Baseline:
    """For gains by scalings, where this noise is added whatever they are."""
    form = problem.baseline.form
    return Baseline.of(form.disturbed_by(form.variances(noise[:, None])))


def _best_scalings(bracket: Bracket, start: Array, noise: Array, *, with_restarts: bool) -> Array:
    """The searches over scalings run on a bracket of their own, of which only the witness is kept."""
    problem, noisy = dataclasses.replace(bracket.problem.without_noise), _amid(bracket.problem, noise)
    vars(problem).update(engine=bracket.problem.engine, baseline=noisy)
    own = Bracket(problem, noisy.form.base[:, 0, 0])
    if problem.game.lies.is_constant and problem.game.rounds > 1:
        search_constants(own)
        return own.scalings
    play = ascend_from_the_end(noisy, problem.limits, start[:, None], SWEEPS)
    offer_runaway_scalings([bracket], play, noise)
    own.offer_scalings(play.scalings[:, 0])
    if with_restarts:
        restart(own, prove=False)
    return own.scalings


def _alternate(bracket: Bracket, scalings: Array, noise: Array, *, with_restarts: bool = False) -> None:
    problem = bracket.problem
    tried: list[list[float]] = []
    while noise.any() and noise.tolist() not in tried and len(tried) < _ALTERNATIONS:
        tried.append(noise.tolist())
        bracket.offer_strategy(strategy_of(problem.members, scalings, noise))
        if not problem.game.actions.is_single_point:
            scalings = _best_scalings(bracket, scalings, noise, with_restarts=with_restarts and len(tried) == 1)
            noise = _best_noise(problem, scalings)
            bracket.offer_strategy(strategy_of(problem.members, scalings, noise))


def add_noise(bracket: Bracket) -> None:
    """To the best scalings, and to those that gains are measured from."""
    if not bracket.unbounded:
        for scalings in np.unique([bracket.scalings, bracket.problem.baseline.form.base[:, 0, 0]], axis=0):
            _alternate(bracket, scalings, _best_noise(bracket.problem, scalings))


def restart_with_noise(bracket: Bracket) -> None:
    """Noise that costs by itself may pay once later scalings amplify it, so start from noise in every round."""
    everywhere = np.full(len(bracket.scalings), bracket.problem.game.lies.max_noise)
    _alternate(bracket, bracket.scalings, everywhere, with_restarts=True)


def _plain_prices(problem: BestResponseProblem) -> Iterator[PricedScalings | None]:
    """From rules of thumb around the truth. Only a bounded action set can make up for a negative stiffness."""
    game, truth = problem.game, np.ones(problem.game.rounds)
    if game.actions.is_single_point:
        yield None
        return
    play = problem.joint.play(truth[:, None])
    _, linear, square = Limits.of(game.actions, game.rounds).inequality(truth[:, None], problem.numbers)
    least = diagonal(play.stakes.stiffness).min(axis=(-2, -1))
    lifting = np.divide(norm(play.stakes.stiffness), -square, out=0 * square, where=square < 0)[:, 0]
    cancelling = np.maximum(best_price(play, linear, square, least), 0)[:, 0] * (linear[:, 0] != 0)
    shares = dict.fromkeys((first, second * lifting.any()) for first, second in _PRICES)
    yield from (PricedScalings(truth, first * cancelling + second * lifting) for first, second in shares)


def _offer_prices(bracket: Bracket, of_scalings: Bound | None, prices: PricedScalings | None) -> None:
    """On top of the best bound on the scalings, and if that is not enough, on top of their own."""
    if of_scalings is not None and of_scalings.value < math.inf:
        proof = NoiseBound(of_scalings.proof, prices)  # type: ignore[arg-type]
        with suppress(Refusal):
            bracket.offer_bound(proof.on_top_of(of_scalings, bracket.problem))
    if prices is not None and bracket.needs_work:
        bracket.offer_proof(NoiseBound(None, prices))


def bound_noise(bracket: Bracket, of_scalings: Bound | None) -> None:
    """With prices that need no program. Those that bound the scalings come first."""
    known = [of_scalings.proof] if of_scalings is not None and isinstance(of_scalings.proof, PricedScalings) else []
    for prices in (*known, *_plain_prices(bracket.problem)):
        if bracket.needs_work:
            _offer_prices(bracket, of_scalings, prices)


def bound_noise_by_program(bracket: Bracket, of_scalings: Bound | None) -> None:
    """With the best prices for the witness's noise and the scalings together, and then for noise alone."""
    problem = bracket.problem.coupled
    noise = noise_norms(bracket.witness).ravel()
    for norms in noise, _LOUDER * np.where(noise > 0, noise, problem.game.lies.max_noise / 10):
        play = _amid(problem, norms).staying()
        if bracket.needs_work and (proposed := propose_prices(play, problem.limits)):
            for prices in retreats(proposed[0]):
                _offer_prices(bracket, of_scalings, prices)  # type: ignore[arg-type]
