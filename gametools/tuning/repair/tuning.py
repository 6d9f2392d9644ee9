"""Each rule's constants: the cheapest that are certified, or else those with the least gain."""

import dataclasses
import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from gametools.engines.exact.engine import ExactEngine
from gametools.game.scenario import Scenario
from gametools.tuning.calibration.family import Family
from gametools.tuning.calibration.interval import find_cheapest
from gametools.tuning.calibration.schedule import Designer
from gametools.tuning.calibration.survey import Survey
from gametools.tuning.calibration.trial import PASSING, Trial
from gametools.tuning.repair.descent import descend

_PRECISION = {"exact": 0.005, "simulation": 0.25}
_PROBES_FOR_LEAST_GAIN = {"exact": 12, "simulation": 2}
_ROUNDS_SEARCHED, _ENTRIES_OF_A_ROUND = 2000, 1000
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 15, 100
_TAUS = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.0)


def worst_gain(trial: Trial) -> float:
    return max(math.inf if each.unbounded or each.diverged else each.gain for each in trial.responses)


def is_certified(trial: Trial) -> bool:
    """A proof is sought only where the search has found nothing."""
    return trial.result.verdict != "violated" and trial.check().verdict == "certified"


def without_constants(scenario: Scenario, engine: str) -> Iterator[Trial]:
    yield Trial(scenario, engine)


def over_constants(scenario: Scenario, engine: str) -> Iterator[Trial]:
    """One constant for all rounds, multiples of the scenario's schedule, and if neither works, a constant a round."""
    own = Family.of(scenario, engine)
    flat = dataclasses.replace(own, shape=np.ones(scenario.game.rounds))
    surveys, works = [Survey(family) for family in ([flat, own] if np.ptp(own.shape) else [flat])], False
    for survey in surveys:
        trial = _best_multiple(survey)
        works |= trial.result.verdict in PASSING
        yield trial
    if not works and (iterations := _iterations_per_round(flat)):
        with np.errstate(all="ignore"):
            designed = Designer(flat, surveys[0].cuts, iterations).design(None).trial
        if designed is not None:
            yield designed


def _iterations_per_round(family: Family) -> int:
    """For a constant a round. It depends on the game's size alone, and too few would not be worth starting."""
    engine, game = family.reference, family.game
    if not isinstance(engine, ExactEngine) or game.rounds == 1 or game.schedule == "adaptive":
        return 0
    is_batched = game.messages == "scaled" and game.coalition == 1 and game.schedule != "constant"
    searches = 1 if is_batched else sum(len(group) for group in family.groups)
    work = searches * game.rounds + len(family.groups) * engine.entries_per_client / _ENTRIES_OF_A_ROUND
    iterations = min(int(_ROUNDS_SEARCHED / work), _MOST_ITERATIONS)
    return iterations if iterations >= _FEWEST_ITERATIONS else 0


def _best_multiple(survey: Survey) -> Trial:
    engine = "simulation" if survey.game.schedule == "adaptive" else survey.family.reference.name  # it samples policies
    survey.effort = dataclasses.replace(survey.effort, precision=_PRECISION[engine])

    def gain_at(multiple: float) -> float:
        if multiple not in survey.probes:
            survey.search(multiple)
        return survey.badness(multiple)[1]

    multiple = find_cheapest(survey)
    if multiple is None:
        known = [*survey.probes, 0.0 if survey.family.is_exact else survey.family.natural]
        multiple = descend(gain_at, known, survey.family.natural, _PROBES_FOR_LEAST_GAIN[engine])
    return survey.trial(multiple)


def over_score(scenario: Scenario, engine: str) -> Iterator[Trial]:
    """The largest τ that works, with the least floor.

    They leave honest payments almost as they are, and a large τ suffers least from wrong curvatures. The gain is
    convex in both, so τ falls only for as long as that helps.
    """
    game = scenario.game
    assert game.score is not None
    learners = game.population.learners
    is_exact_identity = game.score.is_informed and game.coalition == 1 and not (learners and learners.batch_size)
    usual_floor = float(np.trace(game.score.influence.mean(axis=0))) / game.dimension

    @cache
    def trial_at(tau: float, floor: float) -> Trial:
        trial = Trial(scenario.replace({"payment.tau": tau, "payment.floor": floor}), engine)
        if is_exact_identity and trial.engine.name == "exact":
            trial.check()  # the identity costs less than a search, and cuts it short
        return trial

    def at_best_floor(tau: float) -> Trial:
        probes = 0 if is_exact_identity else 4
        floor = descend(lambda floor: worst_gain(trial_at(tau, floor)), [0.0], usual_floor, probes, enough=game.epsilon)
        return trial_at(tau, floor)

    least = math.inf
    for tau in _TAUS if is_exact_identity else (*_TAUS[:-1:3], 0.0):
        trial = at_best_floor(tau)
        yield trial
        if is_certified(trial) or worst_gain(trial) >= least:
            return
        least = worst_gain(trial)
