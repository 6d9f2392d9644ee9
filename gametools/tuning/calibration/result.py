"""What ``calibrate`` returns. Multiples are of ``shape``."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gametools.base.result import NOT_IN_JSON
from gametools.checking.response import Response
from gametools.checking.result import CheckResult
from gametools.checking.scenario_result import ScenarioResult
from gametools.checking.verdict import EXIT_CODES, Judgement
from gametools.game.strategy import Strategy
from gametools.tables.summary import DataSummary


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
class Calibrated(ScenarioResult):
    """The values of a ``Calibration``, which adds their wording."""

    verdict: str
    """What ``check`` says at ``constants``, or ``impossible``."""
    engine: str
    engine_reason: str
    epsilon: float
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
