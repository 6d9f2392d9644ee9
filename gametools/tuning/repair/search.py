"""Try every rule on a scenario, and choose among them. The lies and ε stay as they are."""

import dataclasses
import math

import numpy as np

from gametools.base.arrays import Array, floats
from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.engines.select import choose_engine
from gametools.game.fields import describe
from gametools.game.scenario import Scenario
from gametools.tuning.calibration.family import roundest
from gametools.tuning.calibration.trial import PASSING, Trial
from gametools.tuning.repair.result import Candidate, ProvableEpsilon, Skipped
from gametools.tuning.repair.rules import DEMANDS, Rule, name_of, rules_for
from gametools.tuning.repair.tuning import is_certified, worst_gain
from gametools.tuning.repair.wording import Repair

_VERDICTS = (*PASSING, "inconclusive", "violated")
_SHORT = 1e-9
"""A share of a step, so that the mean is stable wherever another aggregator is."""
_ROOM_ABOVE_A_BOUND = (0.002, 0.02, 0.2)


def find_repair(scenario: Scenario, engine: str) -> Repair:
    given, rules = Trial(scenario, engine), rules_for(scenario)
    is_certified(given)
    outside, own = _outside_utilities(scenario), rules[name_of(scenario)]
    tried: list[tuple[Rule, Trial]] = [(own, given)] * (given.result.verdict != "violated")
    skipped = []
    for done, rule in enumerate(rules.values()):
        announce(f"Tuning the rule {rule.name}", done, len(rules))
        try:
            for trial in rule.tune(rule.applied_to(scenario), engine):
                is_certified(trial)
                tried.append((rule, trial))
        except InputError as error:
            skipped.append(Skipped(rule=rule.name, reason=str(error)))
    best = {
        rule: min(own_trials, key=lambda trial: _rank(_candidate(rule, trial, outside)))
        for rule in rules.values()
        if (own_trials := [trial for each, trial in tried if each is rule])
    }
    provable = None
    if not any(map(is_certified, best.values())):
        for done, trial in enumerate(best.values()):
            announce("Bounding each rule's gain", done, len(best))
            trial.check()
        provable = _least_provable(tried)
    candidates = tuple(_candidate(rule, trial, outside) for rule, trial in best.items())
    chosen = min(candidates, key=_rank)
    return Repair(
        verdict=chosen.verdict,
        rule=chosen.rule,
        payment=chosen.payment,
        epsilon=scenario.epsilon,
        candidates=candidates,
        skipped=tuple(each for each in skipped if rules[each.rule] not in best),
        original=_candidate(own, given, outside),
        provable=provable,
        names=scenario.game.population.names,
        data=scenario.game.population.data,
        source=scenario,
    )


def _rank(candidate: Candidate) -> tuple[float, ...]:
    """A rule that passes is judged by what it asks and costs, and any other by how nearly it does."""
    order = _VERDICTS.index(candidate.verdict)
    merits = DEMANDS.index(candidate.server_knows), candidate.cost
    gain = math.inf if candidate.unbounded or math.isnan(candidate.gain) else float(f"{candidate.gain:.6g}")
    return (order, *merits) if candidate.verdict in PASSING else (order, gain, *merits)


def _outside_utilities(scenario: Scenario) -> Array:
    """What each client has if it keeps the first model and pays nothing, as after a short round of zeros."""
    unpaid = scenario.replace({"payment": {"rule": "none"}}).game
    short = dataclasses.replace(
        unpaid, step_sizes=unpaid.step_sizes[:1] * _SHORT, constants=np.zeros(1), aggregator="mean", local_steps=1
    )
    return choose_engine(short).outcome(0 * short.truthful_profile()).utilities


def _payment_of(scenario: Scenario) -> dict[str, object]:
    payment = describe(scenario.payment.given())
    constants = np.unique(scenario.game.constants)
    if "constant" in payment and not isinstance(payment["constant"], str):
        payment = {key: value for key, value in payment.items() if key not in ("epsilon", "lipschitz")}
        payment["constant"] = float(constants[0]) if len(constants) == 1 else payment["constant"]
    return payment if "formula" in payment else {"rule": name_of(scenario), **payment}


def _bound(trial: Trial) -> float | None:
    result, bounds = trial.result, [each.upper_bound for each in trial.responses if each.upper_bound is not None]
    return max(bounds) if len(bounds) == len(result.clients) + result.coalitions_allowed else None


def _candidate(rule: Rule, trial: Trial, outside: Array) -> Candidate:
    outcome, worst = trial.engine.outcome(), max(trial.responses, key=lambda each: (each.unbounded, each.gain))
    surpluses = outcome.utilities - outside
    rounding = 1e-9 * (np.abs(outside) + np.abs(outcome.payments))
    return Candidate(
        rule=rule.name,
        verdict=trial.result.verdict,
        gain=worst.gain,
        gain_interval=worst.gain_interval,
        upper_bound=_bound(trial),
        unbounded=worst.unbounded,
        members=worst.members,
        cost=float(outcome.payments.max()) + 0.0,
        payments=floats(outcome.payments),
        surpluses=floats(surpluses),
        would_leave=tuple(np.flatnonzero(surpluses < -rounding).tolist()),
        server_knows=DEMANDS[rule.demand],
        payment=_payment_of(trial.scenario),
        engine=trial.engine.name,
        check=trial.result,
    )


def _least_provable(tried: list[tuple[Rule, Trial]]) -> ProvableEpsilon | None:
    """The least bound, rounded up until ``check`` certifies it as an ε."""
    bounds = [(bound, rule, trial) for rule, trial in tried if (bound := _bound(trial)) is not None]
    for bound, rule, trial in sorted(bounds, key=lambda each: each[0]):
        least = max(bound, 100 * trial.result.tolerance, math.ulp(worst_gain(trial)))
        for room in _ROOM_ABOVE_A_BOUND:
            epsilon = roundest(least * (1 + room / 10), least * (1 + room))
            if (
                Trial(trial.scenario.replace({"epsilon": epsilon}), trial.requested_engine).check().verdict
                == "certified"
            ):
                return ProvableEpsilon(epsilon=epsilon, rule=rule.name, payment=_payment_of(trial.scenario))
    return None
