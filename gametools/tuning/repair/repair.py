"""``repair``: try every rule on a scenario, and choose among them. The lies and ε stay as they are."""

import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gametools.base.arrays import floats
from gametools.base.errors import InputError
from gametools.base.progress import step
from gametools.checking.result import with_alone_utilities
from gametools.files.scenario import load
from gametools.game.fields import describe
from gametools.game.scenario import Scenario
from gametools.one_round.commands import also_for_games
from gametools.one_round.game import OneRoundGame
from gametools.payments import RULES
from gametools.payments.charges import NoPayment
from gametools.payments.rule import KNOWLEDGE, TunedBy
from gametools.tuning.repair.constant import tune_constant
from gametools.tuning.repair.result import Candidate, Participant, ProvableEpsilon, Repair, Skipped
from gametools.tuning.repair.rewriting import Rewriter
from gametools.tuning.repair.score import against_wrong_curvatures, best_pair, tune_score
from gametools.tuning.search import roundest
from gametools.tuning.trial import PASSING, PaymentTrial

_TUNERS: dict[TunedBy, Callable[[Scenario, str], Iterable[PaymentTrial]]] = {
    "nothing": lambda scenario, engine: [PaymentTrial(scenario, engine)],
    "constant": tune_constant,
    "tau and floor": tune_score,
}
_VERDICTS = (*PASSING, "inconclusive", "violated")
_ROOM_ABOVE_A_BOUND = (0.002, 0.02, 0.2)


@also_for_games
def repair(
    scenario: Scenario | str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    engine: str = "auto",
    overrides: Mapping[str, Any] | None = None,
    allow_plugins: bool = False,
) -> Repair:
    """Tune every payment rule that applies, and recommend the cheapest certified one of those that ask least.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``; or a file or a bundled name, whose comments ``out`` then keeps.
        A `OneRoundGame` or its file gives a `GameRepair`.
    out
        Write the scenario here with only ``[payment]`` changed, if some rule passes. No file is replaced, except
        one that ``repair`` wrote and nobody has changed.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    overrides, allow_plugins
        As for ``load``.
    """
    is_open = isinstance(scenario, Scenario) and not overrides
    opened: Any = scenario if is_open else load(scenario, overrides=overrides, allow_plugins=allow_plugins)
    if isinstance(opened, OneRoundGame):
        return repair(opened, out=out, engine=engine)
    if out is None:
        return _find_repair(opened, engine)
    rewriter = Rewriter(opened, scenario, overrides or {}, Path(out))
    result = _find_repair(opened, engine)
    written = rewriter.write(result.payment) if result.verdict in PASSING else ()
    return dataclasses.replace(result, out=os.fspath(out), written=written)


def _find_repair(scenario: Scenario, engine: str) -> Repair:
    given, own = PaymentTrial(scenario, engine), scenario.game.rule.name
    # Between two rules that are equally good, the earlier is recommended.
    rules = dict.fromkeys([NoPayment.name, *[own] * (own not in RULES), *RULES])
    tried = [given] * (given.verdict() != "violated")
    best, skipped = [], []
    for done, rule in enumerate(rules):
        reason = ""
        try:
            # The scenario's own rule keeps its keys, and so the curvatures that the server believes.
            start = scenario if rule == own else scenario.replace({"payment": {"rule": rule}})
            with step(f"Tuning the rule {rule}", done, len(rules)):
                for trial in _TUNERS[start.game.rule.tuned_by](start, engine):
                    trial.verdict()
                    tried.append(trial)
        except InputError as error:
            reason = str(error)
        if own_trials := [trial for trial in tried if trial.scenario.game.rule.name == rule]:
            best.append(min(own_trials, key=_rank))
        else:
            skipped.append(Skipped(rule=rule, reason=reason))
    provable = None
    if not any(trial.verdict() == "certified" for trial in best):
        for done, trial in enumerate(best):
            with step("Bounding each rule's gain", done, len(best)):
                trial.narrow()
        provable = _least_provable(tried)
    winner = min(best, key=_rank)
    candidates = tuple(_recommended(trial) if trial is winner else _candidate(trial) for trial in best)
    chosen = candidates[best.index(winner)]
    return Repair(
        verdict=chosen.verdict,
        rule=chosen.rule,
        payment=chosen.payment,
        epsilon=scenario.epsilon,
        beyond=chosen.check.beyond,
        candidates=candidates,
        skipped=tuple(skipped),
        original=_candidate(given),
        provable=provable,
        names=scenario.game.population.names,
        data=scenario.game.population.data,
        source=scenario,
    )


def _rank(trial: PaymentTrial) -> tuple[float, ...]:
    """A rule that passes is judged by what it asks and costs, and any other by how nearly it does."""
    verdict, gain = trial.verdict(), float(f"{trial.worst_gain:.6g}")
    merits = KNOWLEDGE.index(trial.scenario.game.rule.server_knows), trial.engine.outcome().payments.max()
    return _VERDICTS.index(verdict), 0 if verdict in PASSING else gain, *merits


def _payment_of(scenario: Scenario) -> dict[str, object]:
    payment = describe(scenario.payment.given())
    constants = np.unique(scenario.game.constants)
    if "constant" in payment and not isinstance(payment["constant"], str):
        payment = {key: value for key, value in payment.items() if key not in ("epsilon", "lipschitz")}
        payment["constant"] = float(constants[0]) if len(constants) == 1 else payment["constant"]
    return payment if "formula" in payment else {"rule": scenario.game.rule.name, **payment}


def _recommended(trial: PaymentTrial) -> Candidate:
    """A rule that passes only by trusting the server's curvatures is made to bear errors in them, if it can."""
    if trial.scenario.game.rule.tuned_by != "tau and floor" or trial.verdict() not in PASSING:
        return _candidate(trial)
    trial, wrong_curvatures = against_wrong_curvatures(trial)
    return dataclasses.replace(_candidate(trial), wrong_curvatures=wrong_curvatures, pair=best_pair(trial))


def _candidate(trial: PaymentTrial) -> Candidate:
    rule, outcome = trial.scenario.game.rule, trial.engine.outcome()
    checked = with_alone_utilities(trial.result, trial.engine)
    worst = max(checked.responses, key=lambda each: (each.unbounded, each.gain))
    alone = np.array([each.alone_utility for each in checked.clients], dtype=float)
    surpluses, rounding = outcome.utilities - alone, 1e-9 * (np.abs(alone) + np.abs(outcome.payments))
    return Candidate(
        rule=rule.name,
        verdict=checked.verdict,
        gain=worst.gain,
        gain_interval=worst.gain_interval,
        upper_bound=trial.upper_bound,
        unbounded=worst.unbounded,
        members=worst.members,
        cost=float(outcome.payments.max()) + 0.0,
        payments=floats(outcome.payments),
        clients=tuple(
            Participant(client=each.client, name=each.name, truthful_utility=each.truthful_utility, alone_utility=own)
            for each, own in zip(checked.clients, floats(alone), strict=True)
        ),
        alone_utility=floats(alone),
        surpluses=floats(surpluses),
        would_leave=tuple(np.flatnonzero(surpluses < -rounding).tolist()),
        server_knows=rule.server_knows,
        payment=_payment_of(trial.scenario),
        engine=trial.engine.name,
        check=checked,
    )


def _least_provable(tried: list[PaymentTrial]) -> ProvableEpsilon | None:
    """The least bound, rounded up until ``check`` certifies it as an ε."""
    bounds = [(bound, trial) for trial in tried if (bound := trial.upper_bound) is not None]
    for bound, trial in sorted(bounds, key=lambda each: each[0]):
        least, scenario = max(bound, 100 * trial.result.tolerance, math.ulp(trial.worst_gain)), trial.scenario
        for room in _ROOM_ABOVE_A_BOUND:
            epsilon = roundest(least * (1 + room / 10), least * (1 + room))
            if trial.changed({"epsilon": epsilon}).check().verdict == "certified":
                return ProvableEpsilon(epsilon=epsilon, rule=scenario.game.rule.name, payment=_payment_of(scenario))
    return None
