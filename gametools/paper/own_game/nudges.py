"""Proposition 8 and Theorem 9 in a user's game.

Both cover all approximately truthful play. They are tested on truthful play and on nudges: one
client scales by the largest constant that keeps its distortion within ε.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.errors import InputError
from gametools.base.text import number
from gametools.engines.interface import Outcome
from gametools.engines.simulation.draws import is_random
from gametools.game.schedules import theorem9_offset
from gametools.game.strategy import Strategy
from gametools.game.wording import describe_strategy
from gametools.paper import bounds
from gametools.paper.own_game.case import Case
from gametools.paper.own_game.verdicts import STANDING, UNDER_THEOREM_6, Check, from_log10, judge

_CLIENTS_NUDGED = 4
_ATTEMPTS = 5
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Played:
    description: str
    outcome: Outcome


def approximately_truthful_plays(case: Case) -> list[Played]:
    """Truthful play first, then a nudge by each of the clients that pay most."""
    truthful = case.engine.outcome()
    plays = [Played("all are truthful", truthful)]
    nudged = 1 if _is_sampled(case) else _CLIENTS_NUDGED  # each nudge costs several whole runs
    for client in np.argsort(-truthful.payments, kind="stable")[:nudged].tolist():
        if strategy := _nudge(case, client):
            description = f"client {case.game.population.label(client)} is {describe_strategy(strategy)}"
            plays.append(Played(description, case.engine.outcome(None, (client, strategy))))
    return plays


def _nudge(case: Case, client: int) -> Strategy | None:
    most = min(case.game.actions.high - 1, 1.0)
    excess, found = min(most, 1e-3), None
    for _ in range(_ATTEMPTS):
        strategy = Strategy.of(np.full(case.game.rounds, 1 + excess))
        try:
            comparison = case.engine.compare(client, strategy)
        except InputError:  # it overflows
            break
        distortion = comparison.max_distortion
        if comparison.diverged or not 0 < distortion < np.inf:
            break
        if distortion <= case.epsilon:
            found = strategy
        proposed = min(most, excess * case.epsilon / distortion * (1 - 1e-6))
        if found is strategy and proposed <= 1.01 * excess:
            break
        excess = proposed
    return found


def _is_sampled(case: Case) -> bool:
    return case.engine.name != "exact" and is_random(case.game)


def _sampling_note(case: Case) -> str:
    return " It is a sample mean." if _is_sampled(case) else ""


def proposition8_check(case: Case, plays: list[Played]) -> Check:
    worst = max(plays, key=lambda play: play.outcome.payments.max())
    paid = float(worst.outcome.payments.max())
    found = f"The most that a client pays is {number(paid)}, when {worst.description}.{_sampling_note(case)}"
    log10_bound = None if case.setting is None else bounds.log10_proposition8_bound(case.setting)
    conclusion = None
    if (bound := from_log10(log10_bound)) is not None:
        conclusion, remark = _payment_conclusion(case, paid, bound)
        found += f" {remark}"
    return judge(
        case,
        "proposition-8",
        "No approximately truthful client pays more than (√2 L G/(Nε)) [ε² + 2ε(HR + σ) + 2ζ² + ρ²].",
        needs=(*UNDER_THEOREM_6, "assumption-1", "assumption-2"),
        conclusion=conclusion,
        found=found,
        actual=paid,
        log10_bound=log10_bound,
    )


def _payment_conclusion(case: Case, paid: float, bound: float) -> tuple[bool | None, str]:
    game, quadratics = case.game, case.game.population.quadratics
    steepest, noise = case.value("L"), case.value("sigma")
    if paid <= bound:
        stationary = game.domain is None or (
            quadratics is not None and all(map(game.domain.contains, quadratics.optima))
        )
        if stationary or np.hypot(steepest, noise) <= case.value("H") * case.value("R") + noise:
            return True, "That is within the bound."
        return None, "That is within the bound, but an optimum lies outside Θ, so other play may exceed it."
    # A payment is a difference of terms as large as C (2L)².
    rounding = _ROUNDING * (bound + 4 * steepest * steepest * sum(game.constants.tolist()))
    if game.domain is None or is_random(game) or not paid > bound + rounding:
        return (None, "That is above the bound, which counts only on a domain, without noise and beyond rounding.")
    return False, "That is above the bound."


def theorem9_checks(case: Case, plays: list[Played]) -> list[Check]:
    return [_error_check(case, plays, truthful=False), _error_check(case, plays[:1], truthful=True)]


def _error_check(case: Case, plays: list[Played], *, truthful: bool) -> Check:
    setting, objective = case.setting, case.objective
    conclusion = gap = log10_bound = None
    found = "F* and the bound need strongly convex losses of known curvature."
    if setting is not None and objective is not None:
        worst = max(plays, key=lambda play: play.outcome.losses.mean())
        value = worst.outcome.losses.mean() / case.game.population.loss_scale
        gap, last = max(float(value - objective.least), 0.0), setting.rounds + 1
        offset, first_gap = (theorem9_offset(setting.curvature, setting.clients), objective.at_start - objective.least)
        explicit = float(bounds.theorem9_bound(setting, last, truthful=truthful))
        bound = explicit + float(bounds.start_term(max(first_gap, 0), offset, np.array(last)))
        log10_bound = float(np.log10(bound)) if bound else -np.inf
        conclusion = gap <= bound + 1e-14 * abs(value) or None
        found = (
            f"E F − F* ends at {number(gap)} when "
            f"{worst.description}.{_sampling_note(case)} The bound is the "
            f"explicit term, {number(explicit)}, plus gap_1 ((η + 1)/(η + T + 1))⁴ for the O(1/T²) term. "
        ) + (
            "It holds for the play tried, at this T."
            if conclusion
            else "The error is above it, but one T cannot refute an O(·) term."
        )
    return judge(
        case,
        "theorem-9-truthful" if truthful else "theorem-9",
        f"The error after {'truthful' if truthful else 'approximately truthful'} play is at most "
        f"16H({'' if truthful else 'ε² + '}M + M_V ζ²)/(3Nm²(η + T + 1)) + O(1/(NT)) + O(1/T²).",
        needs=(*STANDING, "theorem-9-steps", "optimum-inside"),
        conclusion=conclusion,
        found=found,
        actual=gap,
        log10_bound=log10_bound,
    )
