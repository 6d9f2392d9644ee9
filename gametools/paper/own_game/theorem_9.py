"""Theorem 9 in a user's game: the error of all approximately truthful play against its bound.

The bound has O(·) terms. It is shown to hold at this T with gap_1 ((η + 1)/(η + T + 1))⁴ in their place. No one T can
break it, so a failure also takes a play whose error never tends to 0.
"""

import numpy as np

from gametools.base.arrays import Array
from gametools.base.text import number
from gametools.game.schedules import theorem9_offset
from gametools.paper import bounds
from gametools.paper.own_game.case import AuditedGame
from gametools.paper.own_game.objective import noiseless_path
from gametools.paper.own_game.small_lies import Played, drift
from gametools.paper.own_game.verdicts import Check, Conclusion, judge

_ROUNDING = 1e-9
_HALVINGS = 30


def theorem9_check(case: AuditedGame, plays: list[Played], *, truthful: bool) -> Check:
    """``plays`` begins with truthful play."""
    claim, setting, objective = "theorem-9" + "-truthful" * truthful, case.setting, case.objective
    if setting is None or objective is None:
        return judge(case, claim, "F* and the bound need strongly convex losses of known curvature.")
    values = np.array([play.outcome.losses.mean() for play in plays[: 1 if truthful else None]])
    values /= case.game.population.loss_scale
    gaps, rounding = np.maximum(values - objective.least, 0), 1e-14 * abs(values[0])
    first = int(np.argmax(gaps >= np.nanmax(gaps) * (1 - _ROUNDING)))  # of the plays that tie
    worst, gap = plays[first], float(gaps[first])
    offset, last = theorem9_offset(setting.curvature, setting.clients), np.array(setting.rounds + 1)
    explicit = float(bounds.theorem9_bound(setting, last, truthful=truthful))
    bound = explicit + float(bounds.start_term(max(objective.at_start - objective.least, 0), offset, last))

    def conclude() -> Conclusion:
        if case.is_sampled or case.constants["sigma"].kind != "exact":
            return Conclusion(None, "An estimate shows nothing for certain.")
        if truthful and gap <= bound + rounding:
            return Conclusion(True, "The error is within it, at this T.")
        # F(θ + Δ) − F* ≤ (√(F(θ) − F*) + √(H/2) ‖Δ‖)² for a smooth F, and so too in the mean, by Minkowski.
        most = (np.sqrt(gaps[0] + rounding) + np.sqrt(objective.curvatures[1] / 2) * drift(case)[-1]) ** 2
        if not truthful and most <= bound:
            return Conclusion(True, f"No play's error exceeds {number(most)} (proved), which is within it, at this T.")
        if gap <= bound * (1 + _ROUNDING) + rounding:
            return Conclusion(None, "The plays tried are within it, but nothing proves that all are.")
        # The theorem asks for a whole η, and for a compact Θ, which noise may leave.
        is_whole = abs(offset - round(offset)) < _ROUNDING
        if is_whole and case.is_noiseless_quadratic and (lasting := _lasting_error(case, worst.profile)):
            return Conclusion(False, f"The error is above it. {lasting}", worst.profile)
        if not truthful and not is_whole:
            return Conclusion(None, f"The error is above it, but the theorem asks for a whole η, not {number(offset)}.")
        return Conclusion(None, "The error is above it, but one T cannot refute an O(·) term.")

    found = (
        f"E F − F* ends at {number(gap)} when {worst.description}. The bound is the explicit term, "
        f"{number(explicit)}, plus gap_1 ((η + 1)/(η + T + 1))⁴ for the O(·) terms."
    )
    return judge(case, claim, found, gap, float(np.log10(bound)) if bound else -np.inf, conclude)


def _lasting_error(case: AuditedGame, profile: Array) -> str | None:
    """How the play goes on past T, approximately truthful and never projected, with an error that does not vanish.

    Under fixed scalings in [1, 2], Theorem 9's steps bring θ ever closer to the zero of Σ a_j ∇F_j, and in the limit
    to it. So the ball around that point through θ_{T+1} holds the rest of the path.
    """
    quadratics, objective, domain = case.game.population.quadratics, case.objective, case.game.domain
    assert quadratics is not None
    assert objective is not None
    path, curvature = noiseless_path(case.game, lambda index, _: profile[:, index]), quadratics.curvature
    for share in () if path.projected else 0.5 ** np.arange(_HALVINGS):
        scalings = 1 + share * np.minimum(profile[:, -1] - 1, 1)
        hessian, slope = np.tensordot(scalings, curvature, 1), scalings @ quadratics.gradients(objective.minimiser)
        shift = slope / hessian if quadratics.is_diagonal else np.linalg.solve(hessian, slope)
        if np.linalg.norm(shift) <= _ROUNDING * case.value("H") / case.value("m") * np.abs(quadratics.optima).max():
            return None
        limit = objective.minimiser - shift
        radius = np.linalg.norm(path.end - limit)
        norms = np.linalg.norm(quadratics.gradients(limit), axis=1) + case.value("H") * radius
        corners = limit - radius, limit + radius, limit + np.copysign(radius, limit)
        if np.max((scalings - 1) * norms) <= case.epsilon and (domain is None or all(map(domain.contains, corners))):
            floor = np.mean(quadratics.curve(np.tile(shift, (len(scalings), 1))) @ shift) / 2
            return (
                f"If the liars then keep to fixed scalings of up to {number(scalings.max(), 6)}, they stay "
                f"approximately truthful, nothing is projected, and the error tends to {number(floor)} as T grows. "
                "The bound tends to 0, whatever its O(·) terms hide."
            )
    return None
