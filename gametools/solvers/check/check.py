"""Is the mechanism ε-BIC? Each client's best response to the others' truth, and the verdict that follows."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gametools.base.arrays import floats
from gametools.base.errors import InputError
from gametools.base.report import Report
from gametools.base.result import NOT_IN_JSON, Result, to_plain
from gametools.engines.select import choose_engine, engine_reason
from gametools.game.scenario import Scenario
from gametools.solvers.check.explanation import headline, notes_on
from gametools.solvers.check.verdict import EXIT_CODES, judge
from gametools.solvers.respond import respond
from gametools.solvers.response import Response, response_table

if TYPE_CHECKING:
    import pandas as pd

_FRAME_COLUMNS = (
    *("client", "name", "truthful_utility", "gain", "upper_bound", "unbounded", "reward_gain", "payment_change"),
    *("max_distortion", "approximately_truthful", "proof", "diverged"),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResult(Result):
    """The verdict, and a bracket on each client's best gain."""

    verdict: str
    summary: str
    engine: str
    engine_reason: str
    rigorous: bool
    epsilon: float
    tolerance: float
    worst_client: int
    clients: tuple[Response, ...]
    searched: str
    notes: tuple[str, ...]
    step_sizes: tuple[float, ...]
    constants: tuple[float, ...]
    source: Scenario = field(metadata=NOT_IN_JSON, compare=False)

    @property
    def scenario(self) -> dict[str, Any]:
        return self.source.to_dict()

    @property
    def worst(self) -> Response:
        """The client that the verdict turns on."""
        return next(response for response in self.clients if response.client == self.worst_client)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "scenario": to_plain(self.scenario)}

    def report(self) -> Report:
        engine = f"Engine: {self.engine} ({self.engine_reason})."
        return Report(self.summary, (response_table(self.clients),), (*self.notes, engine))

    def to_frame(self) -> "pd.DataFrame":
        """One row per client, with the JSON's names as columns."""
        import pandas as pd

        rows = [
            {name: getattr(response, name) for name in _FRAME_COLUMNS}
            | dict(zip(("gain_low", "gain_high"), response.gain_interval or (None, None), strict=True))
            for response in self.clients
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(("upper_bound", "gain_low", "gain_high"), float))


def check(
    scenario: Scenario, client: int | str | None = None, *, engine: str = "auto", rigorous: bool = False
) -> CheckResult:
    """Decide whether any client gains more than the scenario's ε by lying while the others are truthful.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``.
    client
        Check this client alone, by number or name.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    rigorous
        Repeat each gain and proof in interval arithmetic. Needs the exact engine and python-flint.
    """
    chosen = choose_engine(scenario, engine)
    game = scenario.game
    if rigorous and chosen.name != "exact":
        raise InputError(f"--rigorous needs the exact engine, but this game is simulated: {engine_reason(chosen)}.")
    clients = range(game.clients) if client is None else [game.find_client(client)]
    findings = respond(chosen, clients, rigorous=rigorous)
    judgement = judge(findings.responses, game.epsilon)
    return CheckResult(
        verdict=judgement.verdict,
        summary=headline(judgement, game, alone=client is not None),
        engine=chosen.name,
        engine_reason=engine_reason(chosen),
        rigorous=rigorous,
        epsilon=game.epsilon,
        tolerance=judgement.tolerance,
        worst_client=judgement.worst.client,
        clients=findings.responses,
        searched=findings.searched,
        notes=tuple(notes_on(judgement, findings, scenario, chosen.name, rigorous)),
        step_sizes=floats(game.step_sizes),
        constants=floats(game.constants),
        source=scenario,
    )


def best_response(scenario: Scenario, client: int | str, *, engine: str = "auto", rigorous: bool = False) -> Response:
    """One client's best deviation while the others are truthful, with its gain and any proved bound."""
    return check(scenario, client, engine=engine, rigorous=rigorous).clients[0]
