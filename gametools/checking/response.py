"""One client's or coalition's best response: the best deviation found, and what is proved about all the others."""

import dataclasses
import math
from dataclasses import dataclass, field

import numpy as np

from gametools.base.arrays import Array
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.base.text import client_label, interval_text, number
from gametools.engines.interface import Comparison
from gametools.game.game import Game
from gametools.game.strategy import Strategy, describe_strategy
from gametools.proofs.problem import Bound

CLOSED_SHARE = 0.01
_BEST_SHARE = 1e-6
_EXCUSED_SHARE = 1e-9
NO_CHANGE = Comparison(
    gain=0.0, gain_interval=None, reward_gain=0.0, payment_change=0.0, max_distortion=0.0, tolerance=0.0
)
NO_SAMPLED_CHANGE = dataclasses.replace(NO_CHANGE, gain_interval=(0.0, 0.0))

Group = tuple[int, ...]
"""A client alone, or a coalition's members in order."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Response(Comparison, Result):
    """The best gain lies between ``gain``, which ``witness`` attains, and ``upper_bound``."""

    client: int
    name: str
    truthful_utility: float
    """The utility that the gain is measured from."""
    alone_utility: float | None = None
    """What a client gets by training alone; NaN if that diverges. A coalition has none."""
    witness: Strategy
    upper_bound: float | None = None
    unbounded: bool = False
    proof: str | None = None
    """What gave ``upper_bound`` or ``unbounded``."""
    approximately_truthful: bool | None = None
    """Definition 5, for a witness that is proved to be a best response."""
    at_search_limit: bool = False
    """The witness uses the largest lie searched, so a larger one may gain more."""

    proved: Bound | None = field(default=None, metadata=NOT_IN_JSON, compare=False)
    """The bound with the multipliers that prove it."""
    partners: tuple[str, ...] = field(default=(), metadata=NOT_IN_JSON)
    """The other members' names."""
    members: Group = field(init=False)
    """``client`` and any partners. Gains and utilities are their sums."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "members", self.witness.players(self.client))

    @property
    def label(self) -> str:
        names = self.name, *(self.partners or map(str, self.members[1:]))
        return " + ".join(map(client_label, self.members, names))

    @property
    def subject(self) -> str:
        """Who gains, for the start of a clause."""
        return f"client {self.label}" if len(self.members) == 1 else f"the coalition {self.label}"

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
        who = self.subject[0].upper() + self.subject[1:]
        headline = f"{who} gains {number(self.gain)} by {describe_strategy(self.witness)}"
        return Report(f"{headline}; {self.limit_clause()}.", (response_table((self,)),))


def rounding_of(comparison: Comparison, proved: Bound | None, epsilon: float) -> float:
    """At ε = 0, a bound that only reflects rounding counts as 0."""
    return 0.0 if proved is None or comparison.gain or epsilon else proved.rounding


def is_within(bound: float, comparison: Comparison, proved: Bound | None, epsilon: float) -> bool:
    """Whether the bound is at most ε but for rounding. A wild witness's own tolerance must not excuse more."""
    excused = min(2 * comparison.tolerance, _EXCUSED_SHARE * epsilon)
    return bound <= epsilon + excused + rounding_of(comparison, proved, epsilon)


def response_of(
    game: Game, members: Group, utilities: Array, witness: Strategy, comparison: Comparison, proved: Bound | None
) -> Response:
    """``utilities`` are everyone's before the deviation."""
    tolerance, gain = comparison.tolerance + rounding_of(comparison, proved, game.epsilon), comparison.gain
    unbounded = proved is not None and proved.value == math.inf
    bound = None if proved is None or unbounded else proved.value
    is_exact = comparison.gain_interval is None
    is_best = is_exact and bound is not None and bound - gain <= _BEST_SHARE * gain + 3 * tolerance
    utility = float(utilities[list(members)].sum())
    return Response(
        **{**comparison.fields(), "tolerance": float(tolerance)},
        client=members[0],
        name=game.population.names[members[0]],
        partners=tuple(game.population.names[member] for member in members[1:]),
        truthful_utility=-math.inf if math.isnan(utility) else utility,
        witness=witness,
        upper_bound=max(bound, gain) if bound is not None and is_exact else bound,
        unbounded=unbounded,
        proof=None if proved is None else proved.proof.name,
        proved=proved,
        approximately_truthful=comparison.max_distortion <= game.epsilon if is_best else None,
    )


def revised(
    game: Game, response: Response, witness: Strategy, comparison: Comparison, proved: Bound | None
) -> Response:
    """The same players' response, with another witness, gain or bound."""
    fresh = response_of(game, response.members, np.zeros(game.clients), witness, comparison, proved)
    return dataclasses.replace(
        fresh, truthful_utility=response.truthful_utility, at_search_limit=response.at_search_limit
    )


@dataclass(frozen=True)
class BestResponses:
    responses: tuple[Response, ...]
    searched: str
    """The deviations that were tried, as a sentence."""
    notes: tuple[str, ...] = ()


def response_table(responses: tuple[Response, ...], only_client: int | None = None) -> Table:
    """One row per client or coalition. A column that is empty for all of them is left out."""
    who = " or ".join(dict.fromkeys("client" if len(each.members) == 1 else "coalition" for each in responses))
    who += "" if only_client is None else f" (only client {only_client} checked)"
    rows = [
        {
            who: response.label,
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
