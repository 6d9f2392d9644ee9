"""One client's best response: the best deviation found, and what is proved about all the others."""

from dataclasses import dataclass

from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.base.text import client_label, interval_text, number
from gametools.engines.interface import Comparison
from gametools.game.strategy import Strategy
from gametools.game.wording import describe_strategy

CLOSED_SHARE = 0.01


@dataclass(frozen=True, kw_only=True, repr=False)
class Response(Comparison, Result):
    """The best gain lies between ``gain``, which ``witness`` attains, and ``upper_bound``."""

    client: int
    name: str
    truthful_utility: float
    """The utility that the gain is measured from."""
    witness: Strategy
    upper_bound: float | None = None
    unbounded: bool = False
    proof: str | None = None
    """What gave ``upper_bound`` or ``unbounded``."""
    approximately_truthful: bool | None = None
    """Definition 5, for a witness that is proved to be a best response."""
    at_search_limit: bool = False
    """The witness uses the largest scaling searched, so a larger one may gain more."""

    @property
    def label(self) -> str:
        return client_label(self.client, self.name)

    def is_closed(self, epsilon: float) -> bool:
        """Whether the bound is within 1% of the larger of the gain and ε."""
        if self.upper_bound is None:
            return False
        return self.upper_bound - self.gain <= CLOSED_SHARE * max(self.gain, epsilon) + self.tolerance

    def limit_clause(self) -> str:
        if self.unbounded:
            return "its gain has no upper limit"
        if self.upper_bound is None:
            return "no upper bound is proved"
        return f"no allowed strategy gains more than {number(self.upper_bound)}"

    def report(self) -> Report:
        headline = f"Client {self.label} gains {number(self.gain)} by {describe_strategy(self.witness)}"
        return Report(f"{headline}; {self.limit_clause()}.", (response_table((self,)),))


@dataclass(frozen=True)
class Findings:
    responses: tuple[Response, ...]
    searched: str
    """The deviations that were tried, as a sentence."""
    notes: tuple[str, ...] = ()


def response_table(responses: tuple[Response, ...]) -> Table:
    """One row per client. A column that is empty for all of them is left out."""
    rows = [
        {
            "client": response.label,
            "gain": response.gain,
            "interval": interval_text(response.gain_interval),
            "upper bound": "unbounded" if response.unbounded else response.upper_bound,
            "reward gain": response.reward_gain,
            "payment change": response.payment_change,
            "distortion": response.max_distortion,
            "approx. truthful": response.approximately_truthful,
            "diverged": response.diverged or None,
            "witness": response.witness.kind,
        }
        for response in responses
    ]
    columns = tuple(name for name in rows[0] if any(row[name] is not None for row in rows))
    return Table(columns, tuple(tuple(row[name] for name in columns) for row in rows))
