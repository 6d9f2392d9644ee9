"""A repair in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from gametools.base.report import Cell, Report, Table
from gametools.base.text import client_label, clients_named, number
from gametools.engines.evaluation import data_notes
from gametools.tuning.calibration.trial import PASSING
from gametools.tuning.repair.result import Candidate, Repaired

_TITLES = {
    "none": "no payment",
    "squared-norm": "Rule (1)",
    "distance": "the distance rule",
    "score": "the score rule",
    "audited-groves": "audited Groves",
    "formula": "your formula",
}
_SYMBOLS = {"constant": "C", "tau": "τ", "floor": "φ"}
_COLUMNS = ("rule", "constants", "verdict", "worst gain", "top honest payment", "all join", "the server must know")


class Repair(Repaired):
    """The rules that apply, side by side, and the one to use."""

    def report(self) -> Report:
        table = Table(_COLUMNS, tuple(map(_row, self.candidates)))
        return Report(_headline(self), (table,), (*_notes(self), *_on_files(self), *data_notes(self.data)))


def _constants(payment: Mapping[str, Any]) -> str:
    def shown(symbol: str, value: Any) -> str:
        if isinstance(value, list):
            return f"ΣC_t = {number(sum(value))}"
        return f"{symbol} = {value if isinstance(value, str) else number(value, 14)}"

    return ", ".join(shown(symbol, payment[key]) for key, symbol in _SYMBOLS.items() if key in payment)


def _title(rule: str, payment: Mapping[str, Any]) -> str:
    return " at ".join(filter(None, [_TITLES.get(rule, rule), _constants(payment)]))


def _row(each: Candidate) -> tuple[Cell, ...]:
    gain = float("inf") if each.unbounded else each.gain
    return (
        each.rule,
        _constants(each.payment) or None,
        each.verdict,
        gain,
        each.cost,
        not each.would_leave,
        each.server_knows,
    )


def _gain(candidate: Candidate) -> str:
    who = "a coalition" if len(candidate.members) > 1 else "a client"
    return f"{who} gains {'without limit' if candidate.unbounded else number(candidate.gain)}"


def _headline(result: Repaired) -> str:
    epsilon, title = f"ε = {number(result.epsilon)}", _title(result.rule, result.payment)
    if result.verdict == "certified":
        who = "no client" + " or coalition" * (result.source.game.coalition > 1)
        return f"certified: with {title}, {who} can gain more than {epsilon}."
    if result.verdict == "no-violation-found":
        return (
            f"no-violation-found: no rule is certified, but with {title}, no lie was found to gain more than {epsilon}."
        )
    return (
        f"{result.verdict}: no rule tried is certified to keep every gain within {epsilon}. The best found is {title}, "
        f"under which {_gain(result.recommended)}."
    )


def _notes(result: Repaired) -> Iterator[str]:
    chosen, original = result.recommended, result.original
    gain = "" if original.verdict in PASSING else f": {_gain(original)}"
    yield f"As given, with {_title(original.rule, original.payment)}, the verdict is {original.verdict}{gain}."
    if result.verdict == "certified":
        if sum(each.verdict == "certified" for each in result.candidates) > 1:
            yield "Of the certified rules that ask least of the server, the recommended one is the cheapest."
    elif result.provable is not None:
        title = _title(result.provable.rule, result.provable.payment)
        yield f"The least ε that is proved is {number(result.provable.epsilon, 14)}, with {title}."
    else:
        yield "No larger ε is proved either, under any of these rules."
    if chosen.would_leave:
        leavers = clients_named([client_label(each, result.names[each]) for each in chosen.would_leave])
        yield (
            f"With that rule, {leavers} would rather keep the first model than join, "
            f"by up to {number(-min(chosen.surpluses))}."
        )
    if chosen.rule == "score" and "public_curvature" not in chosen.payment:
        yield "That takes the server's curvatures to be exact. Set payment.public_curvature to see what errors cost."
    for each in result.skipped:
        yield f"Not tried, {each.rule}: {each.reason}"
    yield from chosen.check.notes


def _on_files(result: Repaired) -> Iterator[str]:
    if result.written:
        yield f"Wrote {' and '.join(result.written)}."
    elif result.out is not None:
        yield f"No rule passes, so {result.out} was not written."
    elif result.verdict in PASSING:
        yield "To save the repaired scenario, add --out FILE."
