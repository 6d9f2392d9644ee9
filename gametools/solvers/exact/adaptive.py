"""Clients that choose each scaling after seeing the model and their own gradient.

The multiplier bound covers them. Their witness plays greedily against an estimate of what the rest of the game is
worth: either its worth under the best fixed scalings, which can only improve on those, or the relaxation's.
"""

import dataclasses
import math

import numpy as np

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.engines.exact.baseline import Baseline, Deviators, Play
from gametools.engines.exact.recursions import Advantage
from gametools.engines.exact.system import MeanPath
from gametools.engines.interface import Comparison
from gametools.game.rules import Game
from gametools.game.strategy import Policy, Strategy
from gametools.solvers.exact import work
from gametools.solvers.exact.bracket import Bracket
from gametools.solvers.exact.multipliers import Limits, best_bound, even_prices
from gametools.solvers.exact.proofs import MultiplierBound, OpenLoopCertificate
from gametools.solvers.exact.relaxation import relax
from gametools.solvers.exact.restarts import relaxed_advantage
from gametools.solvers.exact.semidefinite import propose

_PRICE_SHARES = (0.0, 0.5, 0.8, 0.95, 1.0)


def bound_adaptive(bracket: Bracket, baseline: Baseline, game: Game, *, optimise: bool) -> list[Advantage]:
    """Offer the bound, and return the relaxation's valuation where it has one."""
    base = Play(baseline.view, baseline.view.base)
    relaxation = relax(base, base.doubts(baseline.sizes), "adaptive")
    limits = Limits.of(game.actions, game.rounds)
    coefficients = limits.coefficients(base.scalings[:, 0])
    # At a share of 1 the multiplier cancels the first-order cost of one's own payment.
    unit_price = np.divide(game.constants, coefficients[:, 1], out=np.zeros(game.rounds), where=coefficients[:, 1] > 0)
    lines = [[even_prices(relaxation, share * unit_price) for share in _PRICE_SHARES]]
    if optimise and (proposal := propose(relaxation, coefficients)):
        lines.append(proposal.candidates())
    tried = (best_bound(relaxation, coefficients, line) for line in lines)
    bound, values, multipliers = min(tried, key=lambda attempt: attempt[0])
    if not np.isfinite(bound):
        return []
    bracket.offer_bound(bound, MultiplierBound(base.scalings[:, 0], "adaptive", limits, multipliers))
    return [relaxed_advantage(base, relaxation, values[0])]


def _nested(array: Array) -> tuple:
    return tuple(array.tolist()) if array.ndim == 1 else tuple(_nested(part) for part in array)


def _greedy_policy(advantage: Advantage, path: MeanPath, fallback: Array) -> Strategy | None:
    """Maximise 2 u′(K x + k − a R ξ) − u′R u over u = b g, written in terms of θ and g."""
    view, algebra = advantage.view, advantage.view.algebra
    weighted = algebra.lift(advantage.reference) * advantage.stiffness
    # With ξ = g − H x − ḡ, the terms in g cancel against a R g, so the played scaling has no such term.
    on_model = advantage.feedback + algebra.product(weighted, view.curvature)
    mean_model = (path.positions[:-1] + path.system.centre)[:, None]
    offset = advantage.offset + algebra.apply(weighted, view.gradient) - algebra.apply(on_model, mean_model)
    parts = {"on_model": on_model, "offset": offset, "weight": advantage.stiffness}
    if not all(np.isfinite(part).all() for part in parts.values()):
        return None
    return Strategy.of(fallback, policy=Policy(**{name: _nested(part[:, 0]) for name, part in parts.items()}))


def _on_other_seeds(game: Game) -> Game:
    """The same game on other seeds, so that the chosen policy is measured on fresh ones."""
    settings = game.simulation.model_copy(update={"seed": game.simulation.seed ^ 0x5EED_5EED_5EED})
    return dataclasses.replace(game, simulation=settings)


def measure_policies(
    brackets: list[Bracket], deviators: Deviators, game: Game, profile: Array | None
) -> dict[int, tuple[Strategy, Comparison]]:
    """Replace each open-loop bound by an adaptive one, and return the policies that beat fixed scalings."""
    from gametools.engines.simulation.engine import Simulator

    for bracket in brackets:
        if isinstance(bracket.proof, OpenLoopCertificate):
            bracket.bound, bracket.proof, bracket.rounding_slack = math.inf, None, 0.0
    wanting = [bracket for bracket in brackets if bracket.needs_work(game.epsilon)]
    optimised = work.affordable(brackets, wanting, work.of_multipliers(game), game.epsilon)
    choosing, measuring = Simulator(_on_other_seeds(game)), Simulator(game)
    policies: dict[int, tuple[Strategy, Comparison]] = {}
    for done, bracket in enumerate(wanting):
        announce("Bounding adaptive strategies", done, len(wanting))
        baseline = deviators.baseline([bracket.client])
        advantages = [Play(baseline.view, bracket.scalings[:, None]).advantage]
        if work.can_relax(game):
            advantages += bound_adaptive(bracket, baseline, game, optimise=bracket in optimised)
        best, score = None, bracket.gain
        for advantage in advantages:
            policy = _greedy_policy(advantage, deviators.path, bracket.scalings)
            if (
                policy is not None
                and (lower := _sure_gain(_with_rounding(choosing.compare(bracket.client, policy, profile)))) > score
            ):
                best, score = policy, lower
        if best is not None:
            measured = _with_rounding(measuring.compare(bracket.client, best, profile, statements=len(brackets)))
            # An exact violation is never given up for a sampled one that is in doubt.
            if not bracket.sure_gain > game.epsilon >= _sure_gain(measured):
                policies[bracket.client] = best, measured
    return policies


def _with_rounding(measured: Comparison) -> Comparison:
    """The simulator's rounding belongs in its interval; as a tolerance it would loosen the proved bound too."""
    assert measured.gain_interval is not None
    low, high = measured.gain_interval
    return dataclasses.replace(measured, gain_interval=(low - measured.tolerance, high + measured.tolerance))


def _sure_gain(measured: Comparison) -> float:
    return -math.inf if measured.diverged or measured.gain_interval is None else measured.gain_interval[0]
