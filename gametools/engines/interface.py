"""What both engines offer. A profile is everyone's scalings, (N, T); ``None`` is the truthful one."""

from dataclasses import dataclass, fields
from typing import Any, Protocol

from gametools.base.arrays import Array
from gametools.game.game import Game
from gametools.game.strategy import Strategy


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """Expected values, one per client."""

    utilities: Array
    losses: Array
    payments: Array
    diverged: int = 0
    """Replicates left out because their training diverged."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """What a client gains by leaving its row of a profile: ``reward_gain − payment_change``."""

    gain: float
    gain_interval: tuple[float, float] | None
    """``None`` on the exact engine."""
    reward_gain: float
    payment_change: float
    max_distortion: float
    """The largest RMS distance, over the rounds, between the message and the true gradient."""
    tolerance: float
    """How far rounding may have moved the gain."""
    diverged: int = 0

    def without_tolerance(self) -> "Comparison":
        """For a sampled gain beside a proof: its rounding goes into its interval, so as not to loosen the bound."""
        assert self.gain_interval is not None
        low, high = self.gain_interval
        return Comparison(
            **{**self.fields(), "gain_interval": (low - self.tolerance, high + self.tolerance), "tolerance": 0.0}
        )

    def fields(self) -> dict[str, Any]:
        """As keyword arguments for a result that extends this class."""
        return {field.name: getattr(self, field.name) for field in fields(Comparison)}


class Engine(Protocol):
    """An engine refuses, when it is built, a game whose truthful training diverges."""

    name: str
    """For results and messages. Callers ask what follows, and never test the name."""
    game: Game
    is_exact: bool
    """Whether its gains are worked out and not sampled. Its searches are then cheap, and bring their own proofs."""

    @property
    def is_costly(self) -> bool:
        """Whether work that takes many searches should make do with fewer."""
        ...

    def can_value(self, strategy: Strategy) -> bool: ...

    def utilities(self, profiles: Array) -> Array:
        """From profiles (P, N, T) to expected utilities (P, N); NaN where training overflows."""
        ...

    def outcome(self, profile: Array | None = None, deviator: tuple[int, Strategy] | None = None) -> Outcome:
        """The profile's worth, with one client playing a strategy in place of its row."""
        ...

    def compare(
        self, client: int, strategy: Strategy, profile: Array | None = None, *, statements: int = 1
    ) -> Comparison:
        """What the client, or its coalition, gains by playing ``strategy`` in place of its row.

        If the gain is sampled, the intervals of ``statements`` such comparisons all hold at once.
        """
        ...
