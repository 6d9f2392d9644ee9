"""Theorem 6 in a user's game: the best gain against its bound, and the best responses' distortion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gametools.base.text import number
from gametools.checking.respond import respond
from gametools.checking.response import Response
from gametools.engines.interface import Comparison
from gametools.game.strategy import Strategy, describe_strategy
from gametools.paper import bounds
from gametools.paper.own_game.case import AuditedGame
from gametools.paper.own_game.verdicts import CLAIMS, Check, Conclusion, from_log10, judge

_WITNESSES_TRIED = 4
_HALVINGS = 30
_ROUNDING = 1e-9


def theorem6_checks(case: AuditedGame) -> list[Check]:
    responses = respond(case.engine, range(case.game.clients)).responses
    ranked = sorted(responses, key=lambda response: -response.gain)
    return [_gain_check(case, ranked), _best_response_check(case, ranked)]


def _gain_check(case: AuditedGame, ranked: Sequence[Response]) -> Check:
    log10_bound = None if case.setting is None else bounds.log10_theorem6_bound(case.setting)
    bound = from_log10(log10_bound)
    decidable = not case.is_sampled and not case.unmet(CLAIMS["theorem-6"][1])
    breaking = _breaking_lie(case, ranked[:_WITNESSES_TRIED], bound) if decidable else None
    worst, profile = breaking or ranked[0], case.game.truthful_profile()
    profile[worst.client] = worst.witness.scalings

    def conclude() -> Conclusion:
        if all(each.upper_bound is not None and each.upper_bound + each.tolerance <= bound for each in ranked):
            return Conclusion(True, "No fixed scalings gain more than the bound (proved).")
        if breaking:
            return Conclusion(False, "That is above the bound, on a path where L is valid.", profile)
        if case.is_sampled:
            return Conclusion(None, "An estimate shows nothing for certain.")
        if _exceeds(worst, bound):
            flaw = "its path leaves where L is valid (set protocol.domain), or deviation.scalings forbids it"
            return Conclusion(None, f"That is above the bound, but {flaw}.")
        return Conclusion(None, "Nothing found is surely above the bound, but nothing proves that it holds.")

    found = f"client {worst.label} gains {number(worst.gain)} by {describe_strategy(worst.witness)}"
    found = "no lie was found that gains anything" if worst.witness.kind == "truthful" else found
    return judge(case, "theorem-6", f"On {case.game.actions}, {found}.", worst.gain, log10_bound, conclude)


def _exceeds(comparison: Comparison, bound: float) -> bool:
    return not comparison.diverged and comparison.gain > bound * (1 + 1e-6) + comparison.tolerance


def _breaking_lie(case: AuditedGame, responses: Sequence[Response], bound: float) -> Response | None:
    """A lie that surely beats the bound in one of the paper's games: with no domain, it is shrunk to fit in Θ."""
    for response in (each for each in responses if _exceeds(each, bound)):
        scalings, profile = case.allowed.nearest(response.witness.scalings), case.game.truthful_profile()
        for share in 0.5 ** np.arange(_HALVINGS):
            profile[response.client] = np.sign(scalings) * (1 + share * (np.abs(scalings) - 1))
            if case.game.domain is not None or case.stays_lipschitz(profile):
                strategy = Strategy.of(profile[response.client])
                comparison = case.engine.compare(response.client, strategy)
                if _exceeds(comparison, bound):
                    return replace(response, **comparison.fields(), witness=strategy)
                break
    return None


def _best_response_check(case: AuditedGame, responses: Sequence[Response]) -> Check:
    def conclude() -> Conclusion:
        # A lie that is only nearly best says nothing of where the best one lies.
        if not case.is_sampled and all(
            each.upper_bound is not None
            and each.upper_bound <= each.gain * (1 + _ROUNDING) + each.tolerance
            and each.max_distortion <= case.epsilon
            for each in responses
        ):
            return Conclusion(True, "Every client has a best response (proved) whose distortion is at most ε.")
        return Conclusion(
            None, "That settles nothing, since the paper's projected game may have another best response."
        )

    worst = max(responses, key=lambda response: response.max_distortion)
    found = (
        f"Of the best lies found, client {worst.label}'s has the largest distortion, {number(worst.max_distortion)}."
    )
    return judge(case, "theorem-6-best-response", found, worst.max_distortion, float(np.log10(case.epsilon)), conclude)
