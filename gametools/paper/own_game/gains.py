"""Theorem 6 in a user's game: the best gain against its bound, and the best responses' distortion."""

from collections.abc import Sequence

import numpy as np

from gametools.base.text import interval_text, number
from gametools.engines.interface import Comparison
from gametools.game.strategy import Strategy
from gametools.game.wording import describe_strategy
from gametools.paper import bounds
from gametools.paper.own_game.case import Case
from gametools.paper.own_game.verdicts import UNDER_THEOREM_6, Check, from_log10, judge
from gametools.solvers.respond import respond
from gametools.solvers.response import Response

_WITNESSES_TRIED = 4
_HALVINGS = 30


def theorem6_checks(case: Case) -> list[Check]:
    responses = respond(case.engine, range(case.game.clients)).responses
    ranked = sorted(responses, key=lambda response: -response.gain)
    return [_gain_check(case, ranked), _best_response_check(case, ranked)]


def _gain_check(case: Case, ranked: Sequence[Response]) -> Check:
    log10_bound = None if case.setting is None else bounds.log10_theorem6_bound(case.setting)
    bound, worst = from_log10(log10_bound), ranked[0]
    conclusion, actual, found = None, worst.gain, f"{_gains(case, worst.client, worst.witness, worst)}."
    if bound is not None:
        if all(each.upper_bound is not None and each.upper_bound + each.tolerance <= bound for each in ranked):
            conclusion, found = True, f"{found} No client can gain more than the bound (proved)."
        elif not _exceeds(worst, bound):
            found += " Nothing found is surely above the bound, but nothing proves that it holds."
        elif case.unmet(UNDER_THEOREM_6):
            found += " That is above the bound."
        elif witness := _witness_inside(case, ranked[:_WITNESSES_TRIED], bound):
            conclusion, actual = False, witness[2].gain
            found = f"{_gains(case, *witness)}. That is above the bound, on a path where L is valid."
        else:
            found += " That is above the bound, but its path leaves where L is valid. Set protocol.domain."
    return judge(
        case,
        "theorem-6",
        "No client gains more than √2 L G ε/N.",
        needs=UNDER_THEOREM_6,
        conclusion=conclusion,
        found=f"On {case.game.actions}, {found}",
        actual=actual,
        log10_bound=log10_bound,
    )


def _gains(case: Case, client: int, strategy: Strategy, comparison: Comparison) -> str:
    if strategy.kind == "truthful":
        return "no lie was found that gains anything"
    interval, confidence = comparison.gain_interval, case.game.simulation.confidence
    sampled = f" ({100 * confidence:g}% interval {interval_text(interval)})" if interval else ""
    label = case.game.population.label(client)
    return f"client {label} gains {number(comparison.gain)}{sampled} by {describe_strategy(strategy)}"


def _exceeds(comparison: Comparison, bound: float) -> bool:
    least = comparison.gain if comparison.gain_interval is None else comparison.gain_interval[0]
    return not comparison.diverged and least > bound * (1 + 1e-6) + comparison.tolerance


def _witness_inside(case: Case, responses: Sequence[Response], bound: float) -> tuple[int, Strategy, Comparison] | None:
    """A lie that beats the bound in one of the paper's games: with no domain, it is shrunk to fit in Θ."""
    for response in responses:
        if case.game.domain is not None:
            return response.client, response.witness, response
        scalings, profile = np.array(response.witness.scalings), case.game.truthful_profile()
        for share in 0.5 ** np.arange(_HALVINGS):
            profile[response.client] = np.sign(scalings) * (1 + share * (np.abs(scalings) - 1))
            if case.stays_lipschitz(profile):
                strategy = Strategy.of(profile[response.client])
                comparison = case.engine.compare(response.client, strategy)
                if _exceeds(comparison, bound):
                    return response.client, strategy, comparison
                break
    return None


def _best_response_check(case: Case, responses: Sequence[Response]) -> Check:
    worst = max(responses, key=lambda response: response.max_distortion)
    settled = all(response.approximately_truthful for response in responses)
    found = (
        "Every client has a best response (proved) whose distortion is at most ε."
        if settled
        else f"Client {worst.label}'s best lie found has distortion {number(worst.max_distortion)}. That "
        "settles nothing, since the paper's projected game may have another best response."
    )
    return judge(
        case,
        "theorem-6-best-response",
        "Each client's best response has distortion at most ε in every round.",
        needs=UNDER_THEOREM_6,
        conclusion=settled or None,
        found=found,
        actual=worst.max_distortion,
        log10_bound=float(np.log10(case.epsilon)),
    )
