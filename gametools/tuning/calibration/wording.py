"""A calibration in words."""

import math
from collections.abc import Iterator

import numpy as np

from gametools.base.report import Cell, Report, Table
from gametools.base.text import client_label, number
from gametools.engines.evaluation import data_notes, engine_note
from gametools.game.wording import describe_strategy
from gametools.tuning.calibration.result import Calibrated, Obstacle

_LONGEST_SETTING = 800
_MOST_DEVIATIONS_LISTED = 5
_UNDECIDED_SHARE = 0.02


class Calibration(Calibrated):
    """The constants to charge, the interval of multiples that work, and the deviations that bound it."""

    def report(self) -> Report:
        return _report_on(self)


def _report_on(result: Calibrated) -> Report:
    notes = [*_on_interval(result), *_on_deviations(result), *_on_schedule(result), *result.notes]
    if result.theorem6 is not None and result.constants is not None:
        theorem = result.theorem6
        notes.append(
            f"Theorem 6's schedule is for ε = {number(theorem.epsilon)} and L = {number(theorem.lipschitz)}; "
            "it is shown for its size, and was not checked."
        )
    notes += data_notes(result.data)
    notes.append(engine_note(result.engine, result.engine_reason))
    return Report(_headline(result), tuple(_tables(result)), tuple(notes))


def _exactly(value: float) -> str:
    return number(value, 14)


def _unit(result: Calibrated) -> str:
    return "constant" if result.is_flat else "multiple of the schedule"


def _headline(result: Calibrated) -> str:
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
        return f"certified: with {charge}, no {anyone} can gain more than {epsilon}."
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


def _tables(result: Calibrated) -> Iterator[Table]:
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


def _who(result: Calibrated, obstacle: Obstacle) -> str:
    labels = " + ".join(client_label(member, result.names[member]) for member in obstacle.members)
    return f"{'client' if len(obstacle.members) == 1 else 'the coalition'} {labels}"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _end(result: Calibrated, obstacle: Obstacle | None, end: float, side: str) -> Iterator[str]:
    if obstacle is None or obstacle.rules_out is None:
        return
    limit = obstacle.rules_out[side == "Below"]
    gap = abs(limit - end) > _UNDECIDED_SHARE * limit
    yield (
        f"{side} {number(limit, 5)}, {_who(result, obstacle)} gains more than ε by "
        f"{describe_strategy(obstacle.witness)}."
        + (f" Between that and {_exactly(end)}, nothing is settled." if gap else "")
    )


def _on_interval(result: Calibrated) -> Iterator[str]:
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


def _line(result: Calibrated, obstacle: Obstacle, ruled_out: tuple[float, float]) -> str:
    slope, (first, last) = obstacle.payment_change, ruled_out
    gain = number(obstacle.reward_gain)
    if slope:
        gain += f" {'−' if slope > 0 else '+'} {number(abs(slope))} × {'C' if result.is_flat else 'multiple'}"
    where = f" above {number(first, 5)}" if first else f" below {number(last, 5)}" if last < math.inf else ""
    how = describe_strategy(obstacle.witness)
    return _sentence(f"{_who(result, obstacle)} gains {gain} by {how}, which rules out every {_unit(result)}{where}")


def _on_deviations(result: Calibrated) -> Iterator[str]:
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
    if flips and result.source.game.rule == "squared-norm":
        yield "Rule (1) cannot see a flipped sign."
    elif deviations and not result.per_round and result.engine == "exact" and len(result.shape) > 1:
        yield "A schedule of another shape may work: try --per-round, or a larger epsilon."
    if result.exit_code == 1:
        yield "`gametools repair` tries the other payment rules against the same lies."


def _on_schedule(result: Calibrated) -> Iterator[str]:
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
