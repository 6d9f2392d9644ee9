"""What ``repair`` returns."""

from dataclasses import dataclass, field
from typing import Any

from gametools.base.result import NOT_IN_JSON
from gametools.checking.result import CheckResult
from gametools.checking.scenario_result import ScenarioResult
from gametools.checking.verdict import EXIT_CODES
from gametools.game.scenario import Scenario
from gametools.tables.summary import DataSummary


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
    surpluses: tuple[float, ...]
    """Each truthful client's utility, less what it has if it keeps the first model and pays nothing."""
    would_leave: tuple[int, ...]
    """The clients whose surplus is negative."""
    server_knows: str
    payment: dict[str, Any]
    """The ``[payment]`` table."""
    engine: str
    check: CheckResult = field(metadata=NOT_IN_JSON, compare=False, repr=False)
    """The witnesses and bounds. Its ``source`` is the scenario under this rule."""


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
class Repaired(ScenarioResult):
    """The values of a ``Repair``, which adds their wording."""

    verdict: str
    """That of the recommended candidate, or of the best found."""
    rule: str
    payment: dict[str, Any]
    epsilon: float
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
