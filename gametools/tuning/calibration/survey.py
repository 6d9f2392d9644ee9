"""Everything learnt about a family so far: the multiples probed, and the cuts that their witnesses gave."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from gametools.base.progress import step
from gametools.checking.respond import first_responses, respond
from gametools.checking.response import Group, Response
from gametools.checking.result import CheckResult
from gametools.checking.verdict import judge
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.strategy import Strategy
from gametools.tuning.calibration.cuts import Cut, contradiction
from gametools.tuning.calibration.family import PaymentFamily
from gametools.tuning.calibration.first_order import binding_nudges
from gametools.tuning.calibration.result import Probe
from gametools.tuning.trial import PASSING, PaymentTrial

_TIMID_SHARE = 0.01
_NEGLIGIBLE = 1e-15
_USUAL_PROBES = 20


@dataclass(frozen=True)
class SearchBudget:
    """It depends on the game's size alone, never on the clock, so runs repeat."""

    precision: float
    """The relative width to which an end is narrowed."""
    margin: float
    """How far above the cheap end the recommendation lies."""
    probes: int
    """For each stage of the search."""


_EXACT, _SIMULATED, _COSTLY = SearchBudget(2e-4, 0.04, 40), SearchBudget(0.02, 0.1, 12), SearchBudget(0.15, 0.15, 6)


def _budget_for(engine: Engine) -> SearchBudget:
    if not engine.is_exact:
        return _COSTLY if engine.is_costly else _SIMULATED
    return _SIMULATED if engine.game.lies.is_adaptive else _EXACT


class Survey:
    """A cutting-plane model of the largest gain as a function of the multiple, which each probe refines."""

    def __init__(self, family: PaymentFamily) -> None:
        self.family, self.game = family, family.game
        self.budget = _budget_for(family.reference)
        self.probes: dict[float, Probe] = {}
        self.trials: dict[float, PaymentTrial] = {}
        self.checks: dict[float, CheckResult] = {}
        self.cuts: list[Cut] = []
        if (
            self.game.epsilon == 0
            and self.game.lies.without_noise.only_scales
            and isinstance(family.reference, ExactEngine)
        ):
            for client, nudge in binding_nudges(family.reference):
                self._add(client, nudge)

    @property
    def is_empty(self) -> bool:
        return bool(contradiction(self.cuts))

    def promising(self) -> tuple[float, float]:
        """The multiples under which no deviation found so far looks too profitable."""
        return (
            max((cut.harmless[0] for cut in self.cuts), default=0.0),
            min((cut.harmless[1] for cut in self.cuts), default=math.inf),
        )

    def passed(self, verdicts: Sequence[str] = PASSING) -> list[float]:
        """In order. A multiple is dropped again when a witness from elsewhere refutes it."""
        return sorted(
            multiple
            for multiple, probe in self.probes.items()
            if probe.verdict in verdicts and all(cut.allowed[0] <= multiple <= cut.allowed[1] for cut in self.cuts)
        )

    def trial(self, multiple: float) -> PaymentTrial:
        if multiple not in self.trials:
            self.trials[multiple] = self.family.trial(self.family.constants_at(multiple))
        return self.trials[multiple]

    def search(self, multiple: float, suspect: Group | None = None) -> None:
        """Probe without the costly proofs. In simulation, trying one suspect first may spare the rest."""
        with self._announced():
            self._search(multiple, suspect)

    def _announced(self) -> AbstractContextManager[None]:
        """How many probes it will take is not known, so the total is a guess."""
        done = len(self.probes)
        return step("Trying constants", done, max(min(self.budget.probes, _USUAL_PROBES), done + 2))

    def _search(self, multiple: float, suspect: Group | None) -> None:
        is_adaptive = self.family.is_exact and self.game.lies.is_adaptive  # its policies come from the bounds
        if suspect is not None and (is_adaptive or not self.family.is_exact):
            responses = (respond if is_adaptive else first_responses)(self.trial(multiple).engine, [suspect]).responses
            if judge(responses, self.game.epsilon).verdict not in PASSING:
                self._record(multiple, responses)
                return
        if is_adaptive:
            self.check(multiple)
        else:
            self._record(multiple, self.trial(multiple).responses)

    def check(self, multiple: float) -> CheckResult:
        if multiple not in self.checks:
            with self._announced():
                self.checks[multiple] = self.trial(multiple).check()
            self._record(multiple, self.trial(multiple).responses)
        return self.checks[multiple]

    def least_bad(self) -> float:
        """Of the multiples probed, that which came nearest to passing."""
        return min(self.probes, key=self.badness, default=self.family.natural)

    def badness(self, multiple: float) -> tuple[bool, float]:
        """A witness from another probe may gain more here than this probe's search found."""
        probe, known = self.probes[multiple], max((cut.least_gain_at(multiple) for cut in self.cuts), default=0.0)
        most = probe.gain if probe.gain_interval is None else probe.gain_interval[1]
        is_violated = probe.verdict == "violated" or known > self.game.epsilon
        return is_violated, math.inf if probe.unbounded else max(most, known)

    def payments_alone_deter(self) -> bool:
        """Whether it is proved that no deviation lowers a client's payments. One that does becomes a cut."""
        actions, count, reference = self.game.actions, self.game.clients, self.family.reference
        is_plain = not self.game.unsupported("reward_weights", "schedule")
        if is_plain and self.game.rounds == 1 and (actions.has_gap or actions.low >= 1):
            return True  # the payment changes by C (a² − 1) E‖g‖²
        game = dataclasses.replace(reference.game, reward_weights=np.zeros((count, count)), epsilon=0.0)
        judgement = judge(
            respond(choose_engine(game, "exact"), self.family.groups).responses,
            0.0,
            is_complete=self.family.lists_every_group,
        )
        if judgement.worst.gain > 0:
            self._add(judgement.worst.client, judgement.worst.witness)
        # Large multiples magnify whatever the verdict put down to rounding.
        negligible = _NEGLIGIBLE * np.abs(reference.outcome().payments).max()
        return judgement.verdict == "certified" and (judgement.worst.upper_bound or 0.0) <= negligible

    def _record(self, multiple: float, responses: Sequence[Response]) -> None:
        is_complete = self.family.lists_every_group and len(responses) == len(self.family.groups)
        judgement = judge(responses, self.game.epsilon, is_complete=is_complete)
        probe = self.probes[multiple] = Probe.of(multiple, responses, judgement, is_complete=is_complete)
        for response in responses:
            if response.max_distortion == 0 or response.witness.kind == "truthful":
                continue
            if response.gain_interval is None and multiple > 0:
                self.cuts.append(Cut(self.game, multiple, response.client, response.witness, response))
            elif response.members == probe.members or response is judgement.worst:
                self._add(response.client, response.witness, multiple)
        if judgement.verdict == "violated":
            for member, part in zip(judgement.worst.members, judgement.worst.witness.parts, strict=True):
                for strategy in self._simpler_than(part):
                    self._add(member, strategy)

    def _simpler_than(self, witness: Strategy) -> Iterator[Strategy]:
        """Parts of a lie that cost less than the whole, and so may need a larger constant."""
        scalings = np.array(witness.scalings)
        candidates = []
        if scalings.min() < 0:
            candidates += [np.where(scalings < 0, -1.0, 1.0), np.append(np.ones(len(scalings) - 1), -1.0)]
        elif self.game.epsilon == 0 and not self.family.is_exact:
            candidates.append(1 + _TIMID_SHARE * (scalings - 1))
        for strategy in dict.fromkeys(map(Strategy.of, candidates)):
            if self.game.allows(strategy) and strategy.kind != "truthful":
                yield strategy

    def _add(self, client: int, strategy: Strategy, multiple: float = 0.0) -> None:
        """At 0 a deviation's price does not show, so it is then measured at the natural multiple."""
        engine = self.family.engine_at(multiple) if multiple else self.family.reference
        self.cuts.append(Cut.measure(engine, multiple or self.family.natural, client, strategy))
