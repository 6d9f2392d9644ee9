"""What ``repair`` returns, and its report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gametools.base.report import Cell, Report, Table
from gametools.base.result import NOT_IN_JSON
from gametools.base.text import client_label, clients_named, number
from gametools.base.verdict import EXIT_CODES
from gametools.checking.explanation import beyond_sentence, certified_claim
from gametools.checking.response import Response
from gametools.checking.result import CheckResult, ScenarioResult, data_notes
from gametools.game.scenario import Scenario
from gametools.tables.summary import DataSummary
from gametools.tuning.repair.score import CURVATURE_ERROR, WrongCurvature
from gametools.tuning.trial import PASSING

_SYMBOLS = {"constant": "C", "tau": "τ", "floor": "φ"}
_COLUMNS = ("rule", "constants", "verdict", "worst gain", "top honest payment", "all join", "the server must know")


@dataclass(frozen=True, kw_only=True)
class Participant:
    """What a client gets by joining when all are truthful, and by training alone."""

    client: int
    name: str
    truthful_utility: float
    alone_utility: float
    """NaN where its own training diverges."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One rule at its tuned constants."""

    rule: str
    """A value of ``payment.rule``, or ``formula``."""
    verdict: str
    gain: float
    """The largest that was found, by ``members``."""
    gain_interval: tuple[float, float] | None
    upper_bound: float | None
    """For everyone who may lie. A violated rule is bounded only if no rule is certified."""
    unbounded: bool
    members: tuple[int, ...]
    cost: float
    """The largest expected payment of a truthful client."""
    payments: tuple[float, ...]
    clients: tuple[Participant, ...]
    alone_utility: tuple[float, ...]
    """As in ``clients``, in the form of ``payments``."""
    surpluses: tuple[float, ...]
    """Each truthful client's utility, less what it gets by training alone."""
    would_leave: tuple[int, ...]
    """The clients whose surplus is negative."""
    server_knows: str
    payment: dict[str, Any]
    """The ``[payment]`` table."""
    engine: str
    wrong_curvatures: tuple[WrongCurvature, ...] = ()
    pair: Response | None = None
    """Only for a recommended score rule: its checks with wrong curvatures, and the best lie found for two clients."""
    check: CheckResult = field(metadata=NOT_IN_JSON, compare=False, repr=False)
    """The witnesses and bounds. Its ``source`` is the scenario under this rule."""

    @property
    def title(self) -> str:
        return self.check.source.game.rule.title


@dataclass(frozen=True, kw_only=True)
class Skipped:
    """A rule that does not apply to the game."""

    rule: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class ProvableEpsilon:
    """The least ε that was found to be certified, and the payment under which it is."""

    epsilon: float
    rule: str
    payment: dict[str, Any]


@dataclass(frozen=True, kw_only=True, repr=False)
class Repair(ScenarioResult):
    """The rules that apply, side by side, and the one to use."""

    verdict: str
    """That of the recommended candidate, or of the best found."""
    rule: str
    payment: dict[str, Any]
    epsilon: float
    beyond: Response | None
    """If only some lies are certified against, the best lie of one client found outside them."""
    candidates: tuple[Candidate, ...]
    skipped: tuple[Skipped, ...]
    original: Candidate
    """The scenario as it was given."""
    provable: ProvableEpsilon | None
    """Only if nothing is certified."""
    names: tuple[str, ...]
    data: DataSummary | None
    out: str | None = None
    """The file that was asked for."""
    written: tuple[str, ...] = ()
    """That file, if a rule passed, and any bundled table that was copied beside it."""

    @property
    def recommended(self) -> Candidate:
        return next(each for each in self.candidates if each.rule == self.rule)

    @property
    def repaired(self) -> Scenario:
        """The scenario under the recommended rule."""
        return self.source.replace({"payment": self.payment})

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def report(self) -> Report:
        table = Table(_COLUMNS, tuple(map(_row, self.candidates)))
        notes = *_notes(self), *_on_files(self), *data_notes(self.data)
        return Report(_headline(self), (table,), notes, beyond_sentence(self.beyond, self.source.game))


def _constants(payment: Mapping[str, Any]) -> str:
    def shown(symbol: str, value: Any) -> str:
        if isinstance(value, list):
            return f"ΣC_t = {number(sum(value))}"
        return f"{symbol} = {value if isinstance(value, str) else number(value, 14)}"

    return ", ".join(shown(symbol, payment[key]) for key, symbol in _SYMBOLS.items() if key in payment)


def _title(result: Repair, choice: Repair | Candidate | ProvableEpsilon) -> str:
    title = next(each.title for each in (result.original, *result.candidates) if each.rule == choice.rule)
    return " at ".join(filter(None, [title, _constants(choice.payment)]))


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


def _headline(result: Repair) -> str:
    epsilon, title = f"ε = {number(result.epsilon)}", _title(result, result)
    if result.verdict == "certified":
        return f"certified: with {title}, {certified_claim(result.source.game)}."
    if result.verdict == "no-violation-found":
        return (
            f"no-violation-found: no rule is certified, but with {title}, no lie was found to gain more than {epsilon}."
        )
    return (
        f"{result.verdict}: no rule tried is certified to keep every gain within {epsilon}. The best found is {title}, "
        f"under which {_gain(result.recommended)}."
    )


def _notes(result: Repair) -> Iterator[str]:
    chosen, original = result.recommended, result.original
    gain = "" if original.verdict in PASSING else f": {_gain(original)}"
    yield f"As given, with {_title(result, original)}, the verdict is {original.verdict}{gain}."
    if result.verdict == "certified":
        if sum(each.verdict == "certified" for each in result.candidates) > 1:
            yield "Of the certified rules that ask least of the server, the recommended one is the cheapest."
    elif result.provable is not None:
        title = _title(result, result.provable)
        yield f"The least ε that is proved is {number(result.provable.epsilon, 14)}, with {title}."
    else:
        yield "No larger ε is proved either, under any of these rules."
    yield from _on_joining(chosen)
    yield from _on_assumptions(chosen)
    for each in result.skipped:
        yield f"Not tried, {each.rule}: {each.reason}"
    yield from chosen.check.notes


def _on_joining(chosen: Candidate) -> Iterator[str]:
    if chosen.would_leave:
        leavers = clients_named([client_label(each, chosen.clients[each].name) for each in chosen.would_leave])
        worst = chosen.clients[min(chosen.would_leave, key=chosen.surpluses.__getitem__)]
        yield (
            f"With that rule, {leavers} would rather train alone than join: client {worst.client} gets "
            f"{number(worst.truthful_utility)} by joining, and {number(worst.alone_utility)} alone."
        )


def _on_assumptions(chosen: Candidate) -> Iterator[str]:
    if errors := chosen.wrong_curvatures:
        bounds = [each.upper_bound for each in errors if each.verdict == "certified" and each.upper_bound is not None]
        gain, lies = number(max(each.gain for each in errors)), errors[0].lies
        if len(bounds) == len(errors):
            outcome = f"the rule is still certified against {lies}, with the bound {number(max(bounds))}"
        elif all(each.verdict in PASSING for each in errors):
            outcome = f"a search over {lies} finds a gain of {gain}, but does not prove that none exceeds ε"
        else:
            outcome = f"a lie gains {gain}, and no floor was found that keeps every gain within ε"
        yield (
            f"With the server's curvatures {CURVATURE_ERROR:.0%} off, {outcome}. "
            f"That covers only these errors: {'; '.join(each.error for each in errors)}. "
            "Set payment.public_curvature to check another."
        )
    if (pair := chosen.pair) is not None:
        gain = "without limit" if pair.unbounded else number(pair.gain)
        deed = f"Clients {pair.label} gain {gain}" if pair.gain > 0 else "No pair was found to gain"
        yield f"{deed} by lying together."


def _on_files(result: Repair) -> Iterator[str]:
    if result.written:
        yield f"Wrote {' and '.join(result.written)}."
    elif result.out is not None:
        yield f"No rule passes, so {result.out} was not written."
    elif result.verdict in PASSING:
        yield "To save the repaired scenario, add --out FILE."
