"""Tuning the score rule, and what its two assumptions hide: that the curvatures are exact, and that clients lie alone.

Neither τ nor the floor φ changes honest payments much, so both are chosen for the gain, which is convex in them.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from gametools.base.arrays import Array, floats
from gametools.base.errors import InputError
from gametools.base.progress import step
from gametools.checking.explanation import lies_covered
from gametools.checking.respond import groups_of, respond
from gametools.checking.response import Response
from gametools.game.scenario import Scenario
from gametools.payments.score import ScoreRule
from gametools.tuning.search import minimiser
from gametools.tuning.trial import PASSING, PaymentTrial

CURVATURE_ERROR = 0.01
_ERROR_SIGNS = {
    "too high for all clients": (1, 1),
    "too low for all clients": (-1, -1),
    "too high for even clients and too low for odd ones": (1, -1),
    "too low for even clients and too high for odd ones": (-1, 1),
}
_SHARE_OF_THE_SLACK = 1 / 3
"""Other errors of the same size can gain more than those checked, so these should use only part of the room under ε."""
_TAUS = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.0)
_FLOOR_PROBES = 4
_MOST_PAIRS = 10


@dataclass(frozen=True, kw_only=True)
class WrongCurvature:
    """The check of the score rule when the server multiplies each client's curvature by its entry of ``factors``."""

    error: str
    factors: tuple[float, ...]
    lies: str
    """Those that were checked, in words."""
    verdict: str
    gain: float
    upper_bound: float | None


def tune_score(scenario: Scenario, engine: str) -> Iterator[PaymentTrial]:
    """Down to the largest τ that is certified, since a large τ suffers least from wrong curvatures."""
    game, learners = scenario.game, scenario.game.population.learners
    assert isinstance(game.rule, ScoreRule)
    has_identity = game.rule.is_informed and game.coalition == 1 and not (learners and learners.batch_size)

    @cache
    def trial_at(tau: float, floor: float) -> PaymentTrial:
        trial = PaymentTrial(scenario.replace({"payment.tau": tau, "payment.floor": floor}), engine)
        if has_identity and trial.engine.is_exact:
            trial.check()  # the identity costs less than a search, and cuts it short
        return trial

    # Where the identity holds, a floor only adds to the gain.
    taus, probes = (_TAUS, 0) if has_identity else ((*_TAUS[:-1:3], 0.0), _FLOOR_PROBES)
    start = trial_at(1.0, 0.0).scenario
    for setting in _settings(lambda tau, floor: trial_at(tau, floor).worst_gain, start, taus, probes, game.epsilon):
        yield trial_at(*setting)
        if trial_at(*setting).verdict() == "certified":
            return


def against_wrong_curvatures(tuned: PaymentTrial) -> tuple[PaymentTrial, tuple[WrongCurvature, ...]]:
    """The rule with a floor under which it also passes with each error, and the checks with those errors.

    ``tuned`` passes with the server's curvatures as they are, and is kept if no such floor is found. Where it is
    certified against any message too, a floor is first sought against any message, which is also the easier proof.
    """
    unrestricted = tuned.changed({"deviation.messages": "any"})
    is_wider = not tuned.scenario.game.lies.is_unrestricted and unrestricted.engine.is_exact
    for start in [unrestricted, tuned] if is_wider and unrestricted.check().verdict == "certified" else [tuned]:
        for survivor, mistaken in _survivors(start):
            trial = survivor if start is tuned else tuned.changed({"payment": survivor.scenario.payment.given()})
            if trial.verdict() in ("certified", tuned.verdict()):
                return trial, _checks_of(mistaken)
    return tuned, _checks_of(dict(_with_errors(tuned)))


def _checks_of(mistaken: dict[str, PaymentTrial]) -> tuple[WrongCurvature, ...]:
    return tuple(
        WrongCurvature(
            error=error,
            factors=floats(_factors(error, trial.scenario.game.clients)),
            lies=lies_covered(trial.scenario.game),
            verdict=trial.verdict(),
            gain=trial.worst_gain,
            upper_bound=trial.upper_bound,
        )
        for error, trial in mistaken.items()
    )


def _survivors(start: PaymentTrial) -> Iterator[tuple[PaymentTrial, dict[str, PaymentTrial]]]:
    """From ``start``'s τ downward, each tuned rule that passes with every error, and its trials with them."""
    payment, epsilon = start.scenario.payment, start.scenario.epsilon

    @cache
    def trials_at(tau: float, floor: float) -> tuple[PaymentTrial, dict[str, PaymentTrial]]:
        is_new = (tau, floor) != (payment.tau, payment.floor)
        trial = start.changed({"payment.tau": tau, "payment.floor": floor}) if is_new else start
        return trial, dict(_with_errors(trial))

    def gain_at(tau: float, floor: float) -> float:
        (trial, mistaken), most = trials_at(tau, floor), 0.0
        tried = trials_at.cache_info().currsize
        with step("Trying floors under wrong curvatures", tried - 1, max(_FLOOR_PROBES + 2, tried)):
            for each in *mistaken.values(), trial:
                if each.engine.is_exact and each.scenario.game.lies.is_unrestricted:
                    each.check()  # one recursion gives the lie and its bound, so a search alone saves nothing
                if (most := max(most, each.worst_gain)) > epsilon:
                    break
        return most

    taus = [payment.tau, *(tau for tau in _TAUS if tau < payment.tau)]
    enough = start.worst_gain + _SHARE_OF_THE_SLACK * (epsilon - start.worst_gain)
    for setting in _settings(gain_at, start.scenario, taus, _FLOOR_PROBES, enough):
        trial, mistaken = trials_at(*setting)
        if all(each.verdict() in PASSING for each in mistaken.values()):
            yield trial, mistaken


def best_pair(trial: PaymentTrial) -> Response | None:
    """The best joint lie found for the first few pairs of clients, unless the scenario covers pairs itself."""
    if trial.scenario.game.coalition > 1:
        return None
    engine = trial.changed({"deviation.coalition": 2}).engine
    pairs = groups_of(engine)[engine.game.clients :][:_MOST_PAIRS]
    return max(respond(engine, pairs, prove=False).responses, key=lambda each: (each.unbounded, each.gain))


def _settings(
    gain_at: Callable[[float, float], float], start: Scenario, taus: Iterable[float], probes: int, enough: float
) -> Iterator[tuple[float, float]]:
    """Each τ with its best floor, sought from that of ``start``, for as long as a lower τ lowers the gain."""
    assert isinstance(start.game.rule, ScoreRule)
    usual_floor = float(np.trace(start.game.rule.influence.mean(axis=0))) / start.game.dimension
    least = math.inf
    for tau in taus:
        floor = minimiser(partial(gain_at, tau), [start.payment.floor], usual_floor, probes, enough=enough)
        yield tau, floor
        if gain_at(tau, floor) >= least:
            return
        least = gain_at(tau, floor)


def _factors(error: str, clients: int) -> Array:
    return 1 + CURVATURE_ERROR * np.resize(_ERROR_SIGNS[error], clients)


def _with_errors(trial: PaymentTrial) -> Iterator[tuple[str, PaymentTrial]]:
    game = trial.scenario.game
    assert isinstance(game.rule, ScoreRule)
    for error in _ERROR_SIGNS:
        believed = game.rule.curvature * _factors(error, game.clients)[:, None, None]
        with suppress(InputError):  # with these beliefs the server would find the step too long, and not use the rule
            yield error, trial.changed({"payment.public_curvature": believed})
