"""Approximately truthful play in a user's game: plays that may break a bound, and how far any play can move θ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.base.text import clients_named, number
from gametools.engines.interface import Outcome
from gametools.game.strategy import Strategy
from gametools.paper.own_game.case import AuditedGame
from gametools.paper.own_game.objective import noiseless_path

_LONE_LIARS = 4
_ATTEMPTS = 5
_MARGIN = 1 - 1e-6


@dataclass(frozen=True)
class Played:
    description: str
    profile: Array
    outcome: Outcome


def drift(case: AuditedGame) -> Array:
    """For t = 1 … T + 1, a bound on the RMS distance of θ_t from the truthful path, under every such play.

    With additive noise, a truthful step and the projection scale a distance by at most
    max(|1 − γm|, |1 − γH|), and the lies add a mean of vectors of RMS norm at most ε.
    """
    assert case.objective is not None
    push, radii = 0.0 if case.game.actions.is_single_point else case.epsilon, [0.0]
    for size in case.game.step_sizes.tolist():
        radii.append(max(abs(1 - size * each) for each in case.objective.curvatures) * radii[-1] + size * push)
    return np.array(radii)


def plays_tried(case: AuditedGame) -> list[Played]:
    """Truthful play first, then each of the clients that pay most alone, then groups that pull θ the same way."""
    game, truthful = case.game, case.engine.outcome()
    plays = [Played("all are truthful", game.truthful_profile(), truthful)]
    payers = np.argsort(-truthful.payments, kind="stable")[: 1 if case.is_sampled else _LONE_LIARS]
    groups = [[client] for client in payers.tolist()]
    groups += [group for group in _allies(case) if group and group not in groups]
    for done, liars in enumerate(groups):
        announce("Trying approximately truthful lies", done, len(groups))
        try:
            profile = _largest_by_round(case, liars) if case.is_noiseless_quadratic else _largest_fixed(case, liars[0])
            if profile is not None and profile.max() > 1:
                plays.append(Played(_described(case, liars, profile), profile, case.engine.outcome(profile)))
        except InputError:  # it overflows
            continue
    return plays


def _allies(case: AuditedGame) -> list[list[int]]:
    """The clients on either side of the minimiser of F, along the longest of their gradients there."""
    quadratics = case.game.population.quadratics
    if quadratics is None or case.objective is None or not case.is_noiseless_quadratic:
        return []
    gradients = quadratics.gradients(case.objective.minimiser)
    sides = gradients @ gradients[np.linalg.norm(gradients, axis=1).argmax()]
    return [np.flatnonzero(sign * sides > 0).tolist() for sign in (1, -1)]


def _described(case: AuditedGame, liars: Sequence[int], profile: Array) -> str:
    who = clients_named([case.game.population.label(liar) for liar in liars])
    sizes = " to ".join(dict.fromkeys(number(size) for size in (profile[liars].min(), profile[liars].max())))
    return f"{who} scale{'s' * (len(liars) == 1)} by {sizes}"


def _distortion(case: AuditedGame, client: int, profile: Array) -> float:
    comparison = case.engine.compare(client, Strategy.of(profile[client]), profile)
    return np.inf if comparison.diverged else comparison.max_distortion


def _largest_by_round(case: AuditedGame, liars: Sequence[int]) -> Array | None:
    """In each round the liars distort by ε, short of a scaling above 2 that would make the step overshoot."""
    game, profile = case.game, case.game.truthful_profile()
    assert case.curvature is not None
    with np.errstate(divide="ignore"):
        caps = np.minimum(case.allowed.high, np.clip(1 / (game.step_sizes * case.curvature.smoothness), 2, 1e3))

    def choose(index: int, norms: Array) -> Array:
        profile[liars, index] = np.fmin(1 + _MARGIN * case.epsilon / norms[liars], caps[index])
        return profile[:, index]

    noiseless_path(game, choose)
    # An unstable game amplifies rounding, so that the engine may replay another path.
    return profile if _distortion(case, liars[0], profile) <= case.epsilon else None


def _largest_fixed(case: AuditedGame, client: int) -> Array | None:
    """One client plays the largest constant up to 2 that keeps its distortion within ε."""
    most = min(case.allowed.high - 1, 1.0)
    excess, found = min(most, 1e-3), None
    for _ in range(_ATTEMPTS):
        profile = case.game.truthful_profile()
        profile[client] += excess
        if not 0 < (distortion := _distortion(case, client, profile)) < np.inf:
            break
        found = profile if distortion <= case.epsilon else found
        excess, before = min(most, _MARGIN * excess * case.epsilon / distortion), excess
        if found is profile and excess <= 1.01 * before:
            break
    return found
