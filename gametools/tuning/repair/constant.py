"""Tuning a rule that has a constant: the cheapest that is certified, or else that with the least gain."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from gametools.engines.exact.engine import ExactEngine
from gametools.game.scenario import Scenario
from gametools.tuning.calibration.family import PaymentFamily
from gametools.tuning.calibration.interval import find_cheapest
from gametools.tuning.calibration.per_round import ScheduleSearch
from gametools.tuning.calibration.survey import Survey
from gametools.tuning.search import minimiser
from gametools.tuning.trial import PASSING, PaymentTrial

_EXACT_SEARCH, _SAMPLED_SEARCH = (0.005, 12), (0.25, 2)
"""The precision of the cheapest multiple, and where none passes, the probes for the least gain."""
_ROUNDS_SEARCHED, _ENTRIES_OF_A_ROUND = 2000, 1000
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 15, 100


def tune_constant(scenario: Scenario, engine: str) -> Iterator[PaymentTrial]:
    """One constant for all rounds, multiples of the scenario's schedule, and if neither works, a constant a round."""
    own = PaymentFamily.of(scenario, engine)
    flat = dataclasses.replace(own, shape=np.ones(scenario.game.rounds))
    surveys, works = [Survey(family) for family in ([flat, own] if np.ptp(own.shape) else [flat])], False
    for survey in surveys:
        trial = _best_multiple(survey)
        works |= trial.result.verdict in PASSING
        yield trial
    if not works and (iterations := _iterations_per_round(flat)):
        with np.errstate(all="ignore"):
            designed = ScheduleSearch(flat, surveys[0].cuts, iterations).cheapest(None).trial
        if designed is not None:
            yield designed


def _iterations_per_round(family: PaymentFamily) -> int:
    """For a constant a round. It depends on the game's size alone, and too few would not be worth starting."""
    engine, game = family.reference, family.game
    if not isinstance(engine, ExactEngine) or game.rounds == 1 or game.lies.is_adaptive:
        return 0
    is_batched = game.lies.only_scales and game.coalition == 1 and not game.lies.is_constant
    searches = 1 if is_batched else sum(len(group) for group in family.groups)
    work = searches * game.rounds + len(family.groups) * engine.entries_per_client / _ENTRIES_OF_A_ROUND
    iterations = min(int(_ROUNDS_SEARCHED / work), _MOST_ITERATIONS)
    return iterations if iterations >= _FEWEST_ITERATIONS else 0


def _best_multiple(survey: Survey) -> PaymentTrial:
    is_sampled = survey.game.lies.is_adaptive or not survey.family.is_exact  # a policy's gain is sampled too
    precision, probes = _SAMPLED_SEARCH if is_sampled else _EXACT_SEARCH
    survey.budget = dataclasses.replace(survey.budget, precision=precision)

    def gain_at(multiple: float) -> float:
        if multiple not in survey.probes:
            survey.search(multiple)
        return survey.badness(multiple)[1]

    multiple = find_cheapest(survey)
    if multiple is None:
        known = [*survey.probes, 0.0 if survey.family.is_exact else survey.family.natural]
        multiple = minimiser(gain_at, known, survey.family.natural, probes)
    return survey.trial(multiple)
