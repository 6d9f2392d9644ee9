"""Proposition 8 in a user's game: the payments of all approximately truthful play against its bound."""

import numpy as np

from gametools.base.text import number
from gametools.paper import bounds
from gametools.paper.own_game.case import AuditedGame
from gametools.paper.own_game.objective import noiseless_path
from gametools.paper.own_game.small_lies import Played, drift
from gametools.paper.own_game.verdicts import Check, Conclusion, from_log10, judge

_ROUNDING = 1e-9


def proposition8_check(case: AuditedGame, plays: list[Played]) -> Check:
    worst = max(plays, key=lambda play: play.outcome.payments.max())
    paid = float(worst.outcome.payments.max())
    found = f"On the plays tried a client pays at most {number(paid)}, when {worst.description}."
    log10_bound = None if case.setting is None else bounds.log10_proposition8_bound(case.setting)
    return judge(
        case, "proposition-8", found, paid, log10_bound, lambda: _conclude(case, worst, from_log10(log10_bound))
    )


def _conclude(case: AuditedGame, worst: Played, bound: float) -> Conclusion:
    game, quadratics = case.game, case.game.population.quadratics
    steepest, noise = case.value("L"), case.value("sigma")
    if game.domain is not None:
        # A round costs at most C_t (ε² + 2εs + 2ζ² + ρ²), where s² = E‖g_i‖² ≤ min(L, HR)² + σ² if ∇F_i = 0 in Θ.
        stationary = quadratics is not None and all(map(game.domain.contains, quadratics.optima))
        if stationary or np.hypot(steepest, noise) <= case.value("H") * case.value("R") + noise:
            return Conclusion(True, "No play pays more than the bound (proved), as √E‖g_i‖² ≤ HR + σ on all of Θ.")
    # A payment is a difference of terms as large as C (2L)².
    rounding = _ROUNDING * (bound + 4 * steepest * steepest * sum(game.constants.tolist()))
    if case.is_noiseless_quadratic and (most := _most_paid(case)) + rounding < bound:
        return Conclusion(True, f"No play pays more than {number(most)} (proved), which is within the bound.")
    if game.domain is not None and not case.is_random and worst.outcome.payments.max() > bound + rounding:
        return Conclusion(False, "That is above the bound.", worst.profile)
    return Conclusion(None, "Nothing proves the bound for all plays, and none is shown to break it on a compact Θ.")


@np.errstate(all="ignore")
def _most_paid(case: AuditedGame) -> float:
    """Each gradient is within H × drift of the truthful one, and a message is up to ε longer and never shorter."""
    game, norms = case.game, noiseless_path(case.game).gradient_norms[:-1]
    spread = case.value("H") * drift(case)[:-1, None]
    own, least = (norms + spread + case.epsilon) ** 2, np.maximum(norms - spread, 0) ** 2
    others = (least.sum(axis=1, keepdims=True) - least) / (game.clients - 1)
    return float(np.max(game.constants @ (own - others)))
