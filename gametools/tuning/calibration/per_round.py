"""A cheap schedule with one constant per round, by cutting planes on the exact engine.

The linear program's own solution usually lets some new deviation gain, and jumps about from one set of cuts
to the next. So deviations are sought part of the way from a schedule that works towards it (in-out
separation). The cheapest schedule found lies on the edge of what works, where proofs fail; it is moved back
towards a safe one until they hold.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError, require_at_most
from gametools.base.progress import announce
from gametools.checking.exact.ascent import ascend, with_jitter
from gametools.checking.respond import respond
from gametools.engines.exact.algebra import batches, take_rows
from gametools.engines.exact.engine import ExactEngine, is_linear
from gametools.engines.select import engine_reason
from gametools.game.strategy import Strategy
from gametools.proofs.limits import Limits
from gametools.tuning.calibration.cuts import Cut
from gametools.tuning.calibration.family import PaymentFamily, rounded
from gametools.tuning.calibration.first_order import baselines, nudged, open_nudges, slopes
from gametools.tuning.calibration.linear_program import Constraint, LinearProgram
from gametools.tuning.trial import PASSING, PaymentTrial

MAX_SCHEDULED_ROUNDS = 1_000
_ITERATIONS = 150
_GAP = 0.02
_SWEEPS = 8
_MARGIN = 1.01
_LEEWAY = 0.003
_FIRST_REACH, _FULL_REACH = 4.0, 1e3
"""The largest scalings climbed to. Wild ones give cuts too steep to be of use while far from what works."""
_SAFE_SHARES = (0.01, 0.03, 0.1, 0.3, 0.6)


@dataclass(frozen=True)
class FoundSchedule:
    """A schedule, checked unless a search beat it, or else the proof that there is none."""

    trial: PaymentTrial | None
    lower_bound: float | None
    refutation: list[tuple[Constraint, float]]


def require_schedulable(family: PaymentFamily) -> None:
    mend = "Give a schedule as payment.constant and drop --per-round, to calibrate its multiple."
    if not family.is_exact:
        reason = engine_reason(family.reference)
        raise InputError(f"--per-round needs the exact engine, but this game is simulated: {reason}. {mend}")
    require_at_most(family.game.rounds, MAX_SCHEDULED_ROUNDS, "protocol.rounds, for --per-round,", mend)


class ScheduleSearch:
    def __init__(self, family: PaymentFamily, cuts: list[Cut], iterations: int = _ITERATIONS) -> None:
        self.family, self.game, self.epsilon = family, family.game, family.game.epsilon
        self.scale = float(family.usual_constants.mean())
        self.program = LinearProgram(self.game.rounds, self.scale)
        self.witnesses = np.ones((self.game.rounds, self.game.clients))
        self.lower_bound, self.reach = 0.0, _FIRST_REACH
        self.iterations = iterations
        self._enter(self._engine(np.full(self.game.rounds, self.scale)), [(cut.client, cut.strategy) for cut in cuts])

    def cheapest(self, safe: PaymentTrial | None) -> FoundSchedule:
        """``safe`` is a checked schedule that is known to pass."""
        if safe is None:
            safe = self._find_safe()
            if refutation := self.program.refutation(self.epsilon):
                return FoundSchedule(None, None, refutation)
        if safe.result.verdict not in PASSING:
            return FoundSchedule(safe, self.lower_bound, [])
        anchor, self.reach = safe.scenario.game.constants, _FULL_REACH
        cheap = self._descend(anchor)
        for share in _SAFE_SHARES:
            schedule = rounded((1 - share) * _MARGIN * cheap + share * anchor, 4)
            if schedule.sum() >= anchor.sum():
                break
            checked = self._check(schedule)
            if checked.result.verdict in ("certified", safe.result.verdict):
                return FoundSchedule(checked, self.lower_bound, [])
            if checked.result.verdict == "violated":  # by a deviation that the quick search had missed
                cheap = self._descend(anchor)
        return FoundSchedule(safe, self.lower_bound, [])

    def _find_safe(self) -> PaymentTrial:
        """Aim first for no gain and generous constants, and settle for less as the cuts demand."""
        epsilon, scale = self.epsilon, self.scale
        aims = [
            (0.0, scale, _LEEWAY),
            (0.0, scale / 10, _LEEWAY),
            (epsilon / 2, scale / 10, _LEEWAY),
            (0.9 * epsilon, 0.0, _LEEWAY),
            (epsilon, 0.0, 0.0),
        ]
        best = trial = np.full(self.game.rounds, self.scale)
        least, stride = math.inf, 1.0
        for done in range(2 * self.iterations):
            announce("Seeking a schedule that works", done, 2 * self.iterations)
            gain = self._worst_gain(trial)
            if gain <= self.epsilon:
                checked = self._check(rounded(trial, 6))
                if checked.result.verdict != "violated":
                    return checked
                gain, least, self.reach = math.inf, math.inf, min(4 * self.reach, _FULL_REACH)
            if gain < least or epsilon == 0:  # at ε = 0 the cuts are few, and need no damping
                best, least, stride = trial, gain, min(1.5 * stride, 1.0)
            else:
                stride = max(stride / 2, 0.05)
            while not (solved := self.program.cheapest(*aims[0])) and aims[1:]:
                del aims[0]
            if solved is None:
                break
            self.program.forget_slack(solved[0], self.epsilon)
            trial = best + stride * (solved[0] - best)
        nearest = self.family.trial(rounded(best, 6))
        return nearest if nearest.result.verdict == "violated" else self._check(rounded(best, 6))

    def _descend(self, safe: Array) -> Array:
        stride = 0.5
        for done in range(self.iterations):
            announce("Lowering the schedule", done, self.iterations)
            solved = self.program.cheapest(self.epsilon)
            if solved is None:
                break
            optimum, self.lower_bound = solved[0], max(self.lower_bound, solved[1])
            if safe.sum() <= (1 + _GAP) * self.lower_bound + 1e-4 * self.scale:
                break
            self.program.forget_slack(optimum, self.epsilon)
            trial = safe + stride * (_MARGIN**0.25 * optimum - safe)
            if self._worst_gain(trial) <= self.epsilon:
                safe, stride = trial, min(1.5 * stride, 0.7)
            else:
                stride = max(stride / 1.3, 0.1)
        return safe

    def _engine(self, schedule: Array) -> ExactEngine:
        game = self.game.with_constants(schedule)
        return ExactEngine(
            dataclasses.replace(game, lies=game.lies.fixed_scalings()) if game.lies.is_adaptive else game
        )

    def _check(self, schedule: Array) -> PaymentTrial:
        trial = self.family.trial(schedule)
        checked = trial.check()
        self._enter(self._engine(schedule), [(each.client, each.witness) for each in trial.responses])
        if checked.verdict == "violated":
            self.witnesses = np.column_stack([each.witness.scalings for each in checked.clients])
        return trial

    def _worst_gain(self, schedule: Array) -> float:
        """The most that a quick search finds. Its deviations become constraints."""
        engine, groups = self._engine(schedule), self.family.groups
        deviations = self._tempting_nudges(engine)
        if not self.game.lies.is_constant and self.game.lies.only_scales:
            self.witnesses, groups = self._climbed(engine), groups[self.game.clients :]
            deviations += enumerate(map(Strategy.of, self.witnesses.T))
        responses = respond(engine, groups, prove=False).responses if groups else ()
        gains = self._enter(engine, deviations + [(each.client, each.witness) for each in responses])
        is_unbounded = any(each.unbounded for each in responses)
        return math.inf if is_unbounded else float(np.max(np.nan_to_num(gains, nan=math.inf)))

    def _climbed(self, engine: ExactEngine) -> Array:
        """Each client's ascent from its last witness, or from the truth where that is the better start."""
        columns, limits = [], Limits.of(self.game.actions.capped(self.reach), self.game.rounds)
        for batch, baseline in baselines(engine):
            last = limits.nearest(self.witnesses[:, batch])
            start = np.where(baseline.play(last).gains > 0, last, 1.0)
            columns.append(ascend(with_jitter(baseline), limits, start, _SWEEPS))
        return np.hstack(columns)

    def _tempting_nudges(self, engine: ExactEngine) -> list[tuple[int, Strategy]]:
        """At ε = 0: in each round, the nudge of the client that it tempts most."""
        if self.epsilon > 0 or not self.game.lies.without_noise.only_scales:
            return []
        slope = slopes(engine).sum(axis=0)
        return [
            (int(np.argmax(outward)), Strategy.of(nudged(self.game, move, scaling)))
            for scaling in open_nudges(self.game)
            for move, outward in enumerate((scaling - 1) * slope)
            if outward.max() > 0
        ]

    def _enter(self, engine: ExactEngine, deviations: list[tuple[int, Strategy]]) -> list[float]:
        """One client's fixed scalings are valued in batches. An adaptive policy has no exact value, and is left out."""
        gains, scaled = [], []
        for client, strategy in deviations:
            if strategy.kind in ("truthful", "constant", "per-round") and strategy.noise is None:
                scaled.append((client, strategy))
            elif is_linear(strategy):
                gains += self.program.add([(client, strategy)], engine.play(client, strategy))
        for batch in batches(len(scaled), engine.entries_per_client):
            chosen = [scaled[index] for index in batch]
            distinct, rows = np.unique([client for client, _ in chosen], return_inverse=True)
            baseline = take_rows(engine.baseline(distinct[:, None]), rows)
            gains += self.program.add(chosen, baseline.play(np.column_stack([each.scalings for _, each in chosen])))
        return gains
