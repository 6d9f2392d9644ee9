"""What ``check`` returns, and how it follows from the best responses."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gametools.base.arrays import floats
from gametools.base.report import Report
from gametools.checking.explanation import headline, notes_on, on_coalitions_left_out
from gametools.checking.groups import count_coalitions
from gametools.checking.response import Findings, Group, Response, response_table
from gametools.checking.scenario_result import ScenarioResult
from gametools.checking.verdict import EXIT_CODES, judge
from gametools.engines.evaluation import data_notes, engine_note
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
class CheckResult(ScenarioResult):
    """The verdict, and a bracket on each client's best gain."""

    verdict: str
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
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def report(self) -> Report:
        engine = engine_note(self.engine, self.engine_reason)
        shown = sorted(self.coalitions, key=lambda each: -each.gain)[:_MOST_COALITIONS_SHOWN]
        more = len(self.coalitions) - len(shown)
        notes = [f"{more} more coalitions gain less; --json lists them."] * bool(more) + [*self.notes]
        tables = tuple(response_table(tuple(rows)) for rows in (self.clients, shown) if rows)
        return Report(self.summary, tables, (*notes, *data_notes(self.data), engine))

    def to_frame(self) -> "pd.DataFrame":
        """One row per client, with the JSON's names as columns."""
        import pandas as pd

        rows = [
            {name: getattr(response, name) for name in _FRAME_COLUMNS}
            | dict(zip(("gain_low", "gain_high"), response.gain_interval or (None, None), strict=True))
            for response in self.clients
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(("upper_bound", "gain_low", "gain_high"), float))


def conclude(scenario: Scenario, engine: Engine, client: int | None, findings: Findings, rigorous: bool) -> CheckResult:
    game, responses = scenario.game, findings.responses
    alone, coalitions = (tuple(each for each in responses if (len(each.members) > 1) == many) for many in (False, True))
    allowed = count_coalitions(game, client)
    is_complete = len(alone) == (game.clients if client is None else 1) and len(coalitions) == allowed
    judgement = judge(responses, game.epsilon, is_complete=is_complete)
    notes = list(notes_on(judgement, findings, scenario, engine.name, rigorous))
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
        clients=alone,
        coalitions=coalitions,
        coalitions_allowed=allowed,
        searched=findings.searched,
        notes=tuple(notes),
        step_sizes=floats(game.step_sizes),
        constants=floats(game.constants),
        data=game.population.data,
        source=scenario,
    )
