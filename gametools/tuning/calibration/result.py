"""What ``calibrate`` returns, and its report. Multiples are of ``shape``."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gametools.base.report import Cell, Report, Table
from gametools.base.result import NOT_IN_JSON
from gametools.base.text import client_label, number
from gametools.base.verdict import EXIT_CODES
from gametools.checking.explanation import beyond_sentence, certified_claim
from gametools.checking.response import Response
from gametools.checking.result import CheckResult, ScenarioResult, data_notes, engine_note
from gametools.checking.verdict import Judgement
from gametools.game.strategy import Strategy, describe_strategy
from gametools.tables.summary import DataSummary

_LONGEST_SETTING = 800
_MOST_DEVIATIONS_LISTED = 5
_UNDECIDED_SHARE = 0.02


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One multiple that was tried, and the largest gain found there."""

    multiple: float
    verdict: str
    client: int
    members: tuple[int, ...]
    """``client`` and any partners."""
    gain: float
    gain_interval: tuple[float, float] | None
    upper_bound: float | None
    """For every client and coalition, where it is proved."""
    unbounded: bool

    @classmethod
    def of(
        cls, multiple: float, responses: Sequence[Response], judgement: Judgement | CheckResult, *, is_complete: bool
    ) -> "Probe":
        """There is a bound only if the responses are complete: they cover everyone who may lie."""
        is_doubtful = judgement.verdict == "inconclusive"
        best = judgement.worst if is_doubtful else max(responses, key=lambda response: response.gain)
        bounds = [response.upper_bound for response in responses if response.upper_bound is not None]
        return cls(
            multiple=multiple,
            verdict=judgement.verdict,
            client=best.client,
            members=best.members,
            gain=best.gain,
            gain_interval=best.gain_interval,
            upper_bound=max(bounds) if is_complete and len(bounds) == len(responses) else None,
            unbounded=any(response.unbounded for response in responses),
        )

    @classmethod
    def of_check(cls, multiple: float, result: CheckResult) -> "Probe":
        is_complete = result.only_client is None and len(result.coalitions) == result.coalitions_allowed
        return cls.of(multiple, result.responses, result, is_complete=is_complete)


@dataclass(frozen=True, kw_only=True)
class Obstacle:
    """A deviation that gains ``reward_gain − multiple · payment_change``."""

    client: int
    name: str
    members: tuple[int, ...]
    """``client`` and any partners, whose gains are added up."""
    witness: Strategy
    reward_gain: float
    payment_change: float
    rules_out: tuple[float, float] | None
    """It gains more than ε under every multiple between these."""
    weight: float | None = None
    """Its share in a mixture of deviations that gains more than ε under every schedule."""


@dataclass(frozen=True, kw_only=True)
class Theorem6:
    """The paper's schedule for the same game, and what each truthful client pays under it."""

    epsilon: float
    lipschitz: float
    constants: tuple[float, ...]
    """Infinite where they are beyond float64."""
    log10_constants: tuple[float, ...]
    payments: tuple[float, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Calibration(ScenarioResult):
    """The constants to charge, the interval of multiples that work, and the deviations that bound it."""

    verdict: str
    """What ``check`` says at ``constants``, or ``impossible``."""
    engine: str
    engine_reason: str
    epsilon: float
    beyond: Response | None
    """If only some lies are certified against, the best lie of one client found outside them, under ``constants``."""
    confidence: float | None
    """Where the deviations' gains were sampled."""
    per_round: bool
    constants: tuple[float, ...] | None
    total: float | None
    """ΣC_t of ``constants``."""
    lower_bound: float | None
    """With ``per_round``: no schedule that keeps every gain within ε has a smaller ΣC_t."""
    shape: tuple[float, ...]
    multiple: float | None
    """The recommended multiple. Without ``per_round``, ``constants`` are this times ``shape``."""
    low: float | None
    high: float | None
    interval_proved: bool
    """Whether both ends are certified, and so all between them. If not, no violation was found at them."""
    binds_low: Obstacle | None
    binds_high: Obstacle | None
    deviations: tuple[Obstacle, ...]
    """Those that prove ``impossible``."""
    probes: tuple[Probe, ...]
    names: tuple[str, ...]
    payments: tuple[float, ...] | None
    """What each client pays under ``constants`` when all are truthful."""
    theorem6: Theorem6 | None
    notes: tuple[str, ...]
    data: DataSummary | None
    check: CheckResult | None = field(metadata=NOT_IN_JSON, compare=False)
    """The check at ``constants``. Its ``source`` is the calibrated scenario."""

    @property
    def is_flat(self) -> bool:
        """Whether a multiple is simply the constant of every round."""
        return set(self.shape) == {1}

    @property
    def own_multiple(self) -> float:
        """The multiple that the scenario came with."""
        return float(self.source.game.constants.max()) / max(self.shape)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES["violated" if self.verdict == "impossible" else self.verdict]

    def report(self) -> Report:
        notes = [*_on_interval(self), *_on_deviations(self), *_on_schedule(self), *self.notes]
        if self.theorem6 is not None and self.constants is not None:
            notes.append(
                f"Theorem 6's schedule is for ε = {number(self.theorem6.epsilon)} and "
                f"L = {number(self.theorem6.lipschitz)}; it is shown for its size, and was not checked."
            )
        notes += *data_notes(self.data), engine_note(self.engine, self.engine_reason)
        next_line = beyond_sentence(self.beyond, self.source.game)
        return Report(_headline(self), tuple(_tables(self)), tuple(notes), next_line)


def _exactly(value: float) -> str:
    return number(value, 14)


def _unit(result: Calibration) -> str:
    return "constant" if result.is_flat else "multiple of the schedule"


def _headline(result: Calibration) -> str:
    epsilon = f"ε = {number(result.epsilon)}"
    anyone = "client or coalition" if result.source.game.coalition > 1 else "client"
    if result.constants is None:
        sure = f", at {100 * result.confidence:g}% confidence" if result.confidence else ""
        what = "schedule" if result.per_round else _unit(result)
        return f"impossible: under every {what}, some {anyone} gains more than {epsilon}{sure}."
    if result.per_round:
        charge = f"a per-round schedule with ΣC_t = {number(result.total)}"
    else:
        assert result.multiple is not None
        multiple = _exactly(result.multiple)
        charge = f"C = {multiple}" if result.is_flat else f"{multiple} times the scenario's schedule"
    if result.verdict == "certified":
        return f"certified: with {charge}, {certified_claim(result.source.game)}."
    if result.verdict == "no-violation-found":
        return (
            f"no-violation-found: with {charge}, no lie was found to gain more than {epsilon}, but that is not proved."
        )
    return (
        f"{result.verdict}: nothing tried kept every gain within {epsilon}, yet that is not shown to be "
        f"impossible. The nearest was {charge}."
    )


def _power(log10: float) -> Cell:
    if log10 < 300:
        return 10.0**log10
    return f"{10 ** (log10 % 1):.4g}e+{math.floor(log10)}"


def _tables(result: Calibration) -> Iterator[Table]:
    columns: dict[str, list[Cell]] = {}
    if result.constants is not None and result.payments is not None:
        columns["recommended"] = [result.constants[0], result.constants[-1], result.total, *result.payments]
    if result.theorem6 is not None:
        logs = result.theorem6.log10_constants
        total = float(np.logaddexp.reduce(np.array(logs) * math.log(10))) / math.log(10)
        columns["Theorem 6"] = [*map(_power, (logs[0], logs[-1], total)), *result.theorem6.payments]
    if result.constants is not None:
        clients = (f"truthful client {client_label(*each)} pays" for each in enumerate(result.names))
        labels = ("first constant", "last constant", "ΣC_t", *clients)
        yield Table(("quantity", *columns), tuple(zip(labels, *columns.values(), strict=True)))


def _who(result: Calibration, obstacle: Obstacle) -> str:
    labels = " + ".join(client_label(member, result.names[member]) for member in obstacle.members)
    return f"{'client' if len(obstacle.members) == 1 else 'the coalition'} {labels}"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _end(result: Calibration, obstacle: Obstacle | None, end: float, side: str) -> Iterator[str]:
    if obstacle is None or obstacle.rules_out is None:
        return
    limit = obstacle.rules_out[side == "Below"]
    gap = abs(limit - end) > _UNDECIDED_SHARE * limit
    yield (
        f"{side} {number(limit, 5)}, {_who(result, obstacle)} gains more than ε by "
        f"{describe_strategy(obstacle.witness)}."
        + (f" Between that and {_exactly(end)}, nothing is settled." if gap else "")
    )


def _on_interval(result: Calibration) -> Iterator[str]:
    low, high, unit = result.low, result.high, _unit(result)
    if low is None or high is None:
        if result.per_round and result.constants is not None:
            yield f"No single {unit} was found to work."
        elif result.check is not None:
            yield f"There, check says: {result.check.summary}"
        return
    if result.interval_proved and low == high:
        yield f"Only the {unit} {_exactly(low)} is proved to work."
    elif result.interval_proved:
        reach = "upward" if high == math.inf else f"to {_exactly(high)}"
        yield f"Every {unit} from {_exactly(low)} {reach} is proved to work."
    elif high == math.inf:
        yield (
            f"No violation was found at a {unit} of {_exactly(low)}. That is not proved, but it is proved "
            "that no larger one does worse."
        )
    else:
        span = f"from {_exactly(low)} to {_exactly(high)}"
        yield f"No violation was found for a {unit} {span}. Neither end is proved."
    yield from _end(result, result.binds_low, low, "Below")
    yield from _end(result, result.binds_high, high, "Above")
    if result.engine != "exact" and result.interval_proved and result.binds_high is None:
        yield f"The proof was tried on few larger ones, and nothing rules out more than {_exactly(high)}."
    elif result.binds_high is None and high < math.inf:
        yield f"Nothing rules out more than {_exactly(high)}; that is only the largest confirmed."


def _line(result: Calibration, obstacle: Obstacle, ruled_out: tuple[float, float]) -> str:
    slope, (first, last) = obstacle.payment_change, ruled_out
    gain = number(obstacle.reward_gain)
    if slope:
        gain += f" {'−' if slope > 0 else '+'} {number(abs(slope))} × {'C' if result.is_flat else 'multiple'}"
    where = f" above {number(first, 5)}" if first else f" below {number(last, 5)}" if last < math.inf else ""
    how = describe_strategy(obstacle.witness)
    return _sentence(f"{_who(result, obstacle)} gains {gain} by {how}, which rules out every {_unit(result)}{where}")


def _on_deviations(result: Calibration) -> Iterator[str]:
    deviations = result.deviations
    is_mixture = result.per_round and len(deviations) > 1
    if is_mixture:
        yield f"Under any schedule, a weighted mean of {len(deviations)} deviations' gains exceeds ε:"
    for each in deviations[:_MOST_DEVIATIONS_LISTED]:
        who, how = _who(result, each), describe_strategy(each.witness)
        if each.rules_out is not None:
            yield _line(result, each, each.rules_out)
        elif is_mixture:
            yield f"Weight {number(each.weight)}: {who} {how}."
        else:
            yield _sentence(f"{who} gains {number(each.reward_gain)} by {how}, and pays no more in any round")
    if len(deviations) > _MOST_DEVIATIONS_LISTED:
        yield "The rest are under `deviations` in --json."
    flips = any(min(part.scalings) < 0 for each in deviations for part in each.witness.parts)
    if flips and result.source.game.rule.is_papers:
        yield "Rule (1) cannot see a flipped sign."
    elif deviations and not result.per_round and result.engine == "exact" and len(result.shape) > 1:
        yield "A schedule of another shape may work: try --per-round, or a larger epsilon."
    if result.exit_code == 1:
        if not result.source.deviation.names_its_lies:
            yield "The scenario restricts no lie, so any message counts. For scalings alone, set deviation.scalings."
        yield "`gametools repair` tries the other payment rules against the same lies."


def _on_schedule(result: Calibration) -> Iterator[str]:
    if result.constants is None:
        return
    if result.lower_bound:
        usual = "" if result.multiple is None else f"; a single {_unit(result)} would have "
        usual += "" if result.multiple is None else number(result.multiple * sum(result.shape))
        yield f"No schedule that works has ΣC_t below {number(result.lower_bound)}{usual}."
    if result.exit_code in (0, 3):
        values = ", ".join(map(_exactly, result.constants))
        if len(set(result.constants)) == 1:
            yield f"To use it: --set payment.constant={_exactly(result.constants[0])}"
        elif len(values) <= _LONGEST_SETTING:
            yield f"To use it: --set 'payment.constant=[{values}]'"
        else:
            yield "To use it, copy `constants` from --json into payment.constant."
