"""What ``check`` returns, and how it follows from the best responses."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gametools.base.arrays import floats
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result, to_plain
from gametools.base.verdict import EXIT_CODES, Verdict
from gametools.checking.explanation import beyond_sentence, headline, notes_on, on_coalitions_left_out
from gametools.checking.respond import best_beyond, count_coalitions
from gametools.checking.response import BestResponses, Group, Response, response_table
from gametools.checking.verdict import judge
from gametools.engines.alone import alone_utilities
from gametools.engines.exact.mechanism import obstacles
from gametools.engines.interface import Engine
from gametools.engines.select import engine_reason
from gametools.game.scenario import Scenario
from gametools.tables.summary import DataSummary

if TYPE_CHECKING:
    import pandas as pd

_MOST_COALITIONS_SHOWN = 10
_FRAME_COLUMNS = (
    *("client", "name", "truthful_utility", "gain", "upper_bound", "unbounded", "reward_gain", "payment_change"),
    *("max_distortion", "approximately_truthful", "proof", "diverged"),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class ScenarioResult(Result):
    source: Scenario = field(metadata=NOT_IN_JSON, compare=False)

    @property
    def scenario(self) -> dict[str, Any]:
        return self.source.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "scenario": to_plain(self.scenario)}


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResult(ScenarioResult):
    """The verdict, and a bracket on each client's best gain."""

    verdict: Verdict
    summary: str
    engine: str
    engine_reason: str
    rigorous: bool
    epsilon: float
    tolerance: float
    only_client: int | None
    """The client that was asked about, if not all were."""
    worst_client: int
    worst_members: Group
    worst_gain: float
    """Of ``worst_members`` together. If they are a coalition, ``worst_client`` is only the first of them."""
    clients: tuple[Response, ...]
    coalitions: tuple[Response, ...]
    coalitions_allowed: int
    """How many there are; ``coalitions`` has those that were checked."""
    searched: str
    notes: tuple[str, ...]
    step_sizes: tuple[float, ...]
    constants: tuple[float, ...]
    data: DataSummary | None

    @property
    def responses(self) -> tuple[Response, ...]:
        """The clients, and then the coalitions."""
        return *self.clients, *self.coalitions

    @property
    def worst(self) -> Response:
        """The client or coalition that the verdict turns on."""
        return next(each for each in self.responses if each.members == self.worst_members)

    @property
    def requested_engine(self) -> str:
        """The ``engine`` argument that gives this result's engine again."""
        return "simulation" if self.engine == "simulation" and not obstacles(self.source.game) else "auto"

    @cached_property
    def beyond(self) -> Response | None:
        """For a certificate that covers only some lies, the best lie of one client found outside them.

        It is searched for when it is first read or shown, so a caller that needs only the verdict does not wait.
        """
        if self.verdict != "certified":
            return None
        return best_beyond(self.source.game, self.only_client)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def report(self) -> Report:
        engine = engine_note(self.engine, self.engine_reason)
        ranked = sorted(self.coalitions, key=lambda each: (each.members != self.worst_members, -each.gain))
        shown = tuple(ranked[:_MOST_COALITIONS_SHOWN])
        more = len(self.coalitions) - len(shown)
        notes = [f"{more} more coalitions gain less; --json lists them."] * bool(more) + [*self.notes]
        tables = tuple(response_table(rows, self.only_client) for rows in (self.clients, shown) if rows)
        next_line = beyond_sentence(self.beyond, self.source.game)
        return Report(self.summary, tables, (*notes, *data_notes(self.data), engine), next_line)

    def table(self) -> Table:
        return response_table(self.responses, self.only_client)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "beyond": to_plain(self.beyond)}

    def to_frame(self) -> "pd.DataFrame":
        """One row per client and then one per coalition, with the JSON's names as columns."""
        import pandas as pd

        rows = [
            {name: getattr(response, name) for name in _FRAME_COLUMNS}
            | dict(zip(("gain_low", "gain_high"), response.gain_interval or (None, None), strict=True))
            | {"name": " + ".join((response.name, *response.partners)), "members": response.members}
            | {"alone_utility": response.alone_utility, "only_client": self.only_client}
            for response in self.responses
        ]
        return pd.DataFrame(rows).astype(
            dict.fromkeys(("upper_bound", "gain_low", "gain_high", "alone_utility"), float)
        )


def engine_note(engine: str, reason: str) -> str:
    return f"Engine: {engine} ({reason})."


def data_notes(data: DataSummary | None) -> tuple[str, ...]:
    return () if data is None else (data.sentence(),)


def conclude(
    scenario: Scenario, engine: Engine, client: int | None, found: BestResponses, rigorous: bool
) -> CheckResult:
    game, responses = scenario.game, found.responses
    alone, coalitions = (tuple(each for each in responses if (len(each.members) > 1) == many) for many in (False, True))
    allowed = count_coalitions(game, client)
    is_complete = len(alone) == (game.clients if client is None else 1) and len(coalitions) == allowed
    judgement = judge(responses, game.epsilon, is_complete=is_complete)
    notes = list(notes_on(judgement, found, scenario, client, engine, rigorous))
    if len(coalitions) < allowed:
        notes.insert(0, on_coalitions_left_out(coalitions, allowed))
    return CheckResult(
        verdict=judgement.verdict,
        summary=headline(judgement, game, client),
        engine=engine.name,
        engine_reason=engine_reason(engine),
        rigorous=rigorous,
        epsilon=game.epsilon,
        tolerance=judgement.tolerance,
        only_client=client,
        worst_client=judgement.worst.client,
        worst_members=judgement.worst.members,
        worst_gain=judgement.worst.gain,
        clients=alone,
        coalitions=coalitions,
        coalitions_allowed=allowed,
        searched=found.searched,
        notes=tuple(notes),
        step_sizes=floats(game.step_sizes),
        constants=floats(game.constants),
        data=game.population.data,
        source=scenario,
    )


def with_alone_utilities(result: CheckResult, engine: Engine) -> CheckResult:
    """``conclude`` leaves these out, since they are the same under every payment that a search tries."""
    utilities = floats(alone_utilities(engine, [each.client for each in result.clients]))
    pairs = zip(result.clients, utilities, strict=True)
    return replace(result, clients=tuple(replace(each, alone_utility=utility) for each, utility in pairs))
