"""The ``[protocol]``, ``[payment]``, ``[prior]``, ``[deviation]`` and ``[simulation]`` tables of a scenario."""

import math
import re
import sys
from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from gametools.base.errors import misspelt, suggest
from gametools.base.limits import MAX_LOCAL_STEPS, MAX_MAGNITUDE, MAX_REPLICATES, MAX_ROUNDS
from gametools.game.actions import NAMED_ACTION_SETS, ActionSet
from gametools.game.aggregators import AGGREGATORS
from gametools.game.charges import NAMED_CHARGES
from gametools.game.client_settings import curvature_entries
from gametools.game.fields import (
    Count,
    Flag,
    Real,
    Section,
    brief,
    checked,
    describe,
    numbers,
    one_of,
    without_underflow,
)
from gametools.game.schedules import PAYMENT_SCHEDULES, STEP_SCHEDULES

PAYMENT_RULES = (*NAMED_CHARGES, "score", "audited-groves", "none")
_CONSTANT_KEYS, _SCORE_KEYS = ("constant", "epsilon", "lipschitz"), ("tau", "floor", "public_curvature")


def payment_keys(rule: object, formula: object) -> tuple[str, ...]:
    """The keys of ``[payment]`` that go with this rule, or with a formula."""
    if formula is not None:
        return ("formula", "balance", *_CONSTANT_KEYS)
    return ("rule", *{"score": _SCORE_KEYS, "audited-groves": ()}.get(str(rule), _CONSTANT_KEYS))


def _name_or_function(value: Any, names: Collection[str]) -> Any:
    if callable(value) or (isinstance(value, str) and value in names):
        return value
    # A name that adds a word to one of ours, as "geometric-median" does, is another rule and no misspelling.
    parts = {name for name in names if _words(name) < _words(value)}
    is_another = parts and parts.issuperset(misspelt(str(value), names))
    choices = f"Choose from: {', '.join(names)}." if is_another else suggest(str(value), names)
    raise ValueError(f'cannot be {brief(value)}. {choices} Any other can be a plug-in, named as "file.py:name"')


def _words(name: object) -> set[str]:
    return set(re.findall("[a-z]+", str(name).casefold()))


def _schedule_name(value: str, names: Collection[str]) -> str:
    if not value[:1].isalpha():
        raise ValueError(f"is the text {brief(value)}. Write a number as in 0.01 and a list as in [1, 2], unquoted")
    return one_of(value, names)


def _step_size(value: Any) -> Any:
    if isinstance(value, str):
        return _schedule_name(value, STEP_SCHEDULES)
    steps = numbers(value, 1)
    if steps.min() <= 0:
        raise ValueError(f"must be positive, but holds {steps.min():g}")
    return without_underflow(steps)


def _constant(value: Any) -> Any:
    if isinstance(value, str):
        return _schedule_name(value, PAYMENT_SCHEDULES)
    return numbers(value, 1, least=0, largest=sys.float_info.max)


def _aggregator(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch("fedavg|weighted(.?(mean|average|avg))?", value.casefold()):
        raise ValueError(f'cannot be {brief(value)}. For FedAvg\'s mean, keep "mean" and set protocol.weights = "rows"')
    return _name_or_function(value, AGGREGATORS)


def _weights(value: Any) -> Any:
    if isinstance(value, str):
        return one_of(value, ["rows"])
    weights = numbers(value, 1, least=0)
    if not weights.any():
        raise ValueError("are all 0. Give some client a positive weight")
    return without_underflow(weights)


def _domain(value: Any) -> dict[str, Any]:
    keys = set(value) if isinstance(value, Mapping) else None
    if keys == {"low", "high"}:
        return {"low": numbers(value["low"], 1), "high": numbers(value["high"], 1)}
    if keys == {"radius"}:
        return {"radius": numbers(value["radius"], 0, least=0)}
    raise ValueError(f"must be {{ low = …, high = … }} or {{ radius = … }}, not {brief(value)}")


def _scalings(value: Any) -> str | tuple[float, float]:
    if isinstance(value, str):
        return one_of(value.replace(" ", "").replace("≥", ">="), NAMED_ACTION_SETS)
    ends = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError(f"must be [low, high] or one of {', '.join(NAMED_ACTION_SETS)}, not {brief(value)}")
    # JSON spells an infinite end as text.
    low, high = (
        float(end if isinstance(end, float | str) and str(end) in ("inf", "-inf") else numbers(end, 0)) for end in ends
    )
    if not low <= 1 <= high:
        raise ValueError(f"must include the truthful scaling 1, but is [{low:g}, {high:g}]")
    return low, high


class Protocol(Section):
    """How the server trains: a scenario's ``[protocol]`` table.

    Parameters
    ----------
    rounds, step_size
        T, and γ_t: a number, one per round, or ``"theorem9"``. Both are required.
    start, domain
        The first model, and the set to project onto: ``{"low": …, "high": …}`` or ``{"radius": …}``.
    aggregator, trim
        ``"mean"``, ``"median"``, ``"lower-median"``, a function, or ``"trimmed-mean"`` with its share at each end.
    weights
        Of the mean: one per client, or ``"rows"`` as in FedAvg.
    local_steps, momentum
        The steps that a client takes in a round, and the server's β.
    participation
        How many clients are drawn in each round; by default all.
    message
        ``"gradient"``, or ``"delta"`` for γ_t times it.
    momentum_on
        With deltas: the ``"messages"`` themselves, as in FedAvgM, or the ``"gradients"``, which are deltas over γ_t.
    """

    section: ClassVar[str] = "protocol"

    rounds: Annotated[Count, Field(ge=1, le=MAX_ROUNDS)]
    step_size: Annotated[Any, checked(_step_size)]
    start: Annotated[Any, checked(lambda value: numbers(value, 1))] = 0.0
    domain: Annotated[Any, checked(_domain)] = None
    aggregator: Annotated[Any, checked(_aggregator)] = "mean"
    trim: Annotated[Real, Field(ge=0, lt=0.5)] = 0.1
    local_steps: Annotated[Count, Field(ge=1, le=MAX_LOCAL_STEPS)] = 1
    weights: Annotated[Any, checked(_weights)] = None
    momentum: Annotated[Real, Field(ge=0, lt=1)] = 0.0
    participation: Annotated[Count, Field(ge=1)] | None = None
    message: Literal["gradient", "delta"] = "gradient"
    momentum_on: Literal["messages", "gradients"] = "messages"

    def applicable_keys(self) -> Collection[str]:
        has_choice = self.message == "delta" and self.momentum > 0
        return [key for key in type(self).model_fields if key != "momentum_on" or has_choice]


class Payment(Section):
    """What the server charges: a scenario's ``[payment]`` table.

    Parameters
    ----------
    rule
        ``"squared-norm"``, ``"distance"``, ``"score"``, ``"audited-groves"``, ``"none"`` or a function.
    formula, balance
        A charge in place of a rule, such as ``"norm2(m - mean)"``, and whether the others' mean charge is refunded.
    constant
        C_t: a number, one per round, ``"theorem6"`` or ``"contraction"``. By default nothing is paid.
    epsilon, lipschitz
        The ε and the L inside those two schedules. L is computed if it is left out.
    tau, floor, public_curvature
        The score rule's τ and φ, and the curvatures that its server believes.
    """

    section: ClassVar[str] = "payment"

    rule: Annotated[Any, checked(lambda value: _name_or_function(value, PAYMENT_RULES))] = "squared-norm"
    constant: Annotated[Any, checked(_constant)] = 0.0
    epsilon: Annotated[Real, Field(gt=0)] | None = None
    lipschitz: Annotated[Real, Field(gt=0)] | None = None
    formula: str | None = None
    balance: Flag = True
    tau: Annotated[Real, Field(ge=0, le=1)] = 1.0
    floor: Annotated[Real, Field(ge=0, le=MAX_MAGNITUDE)] = 0.0
    public_curvature: Annotated[Any, checked(curvature_entries)] = None

    def applicable_keys(self) -> Collection[str]:
        return payment_keys(self.rule, self.formula)

    @model_validator(mode="after")
    def _keys_fit_the_rule(self) -> Self:
        for key in self.given():
            if key not in self.applicable_keys():
                owner = "payment.formula" if self.formula is not None else f'payment.rule = "{describe(self.rule)}"'
                raise ValueError(f"payment.{key} does not go with {owner}. Remove it, as with --set payment.{key}=")
        return self

    @model_validator(mode="after")
    def _named_schedules_need_epsilon(self) -> Self:
        if isinstance(self.constant, str) and self.epsilon is None:
            raise ValueError(
                f'payment.epsilon is missing, and the "{self.constant}" schedule needs it. '
                "Add a positive one under [payment]; it is separate from the check's epsilon."
            )
        return self


class Prior(Section):
    """What a liar does not know: a scenario's ``[prior]`` table.

    Parameters
    ----------
    optima_std
        The standard deviation of each coordinate of the others' optima, around the given ones.
    """

    section: ClassVar[str] = "prior"

    optima_std: Annotated[Real, Field(ge=0, le=MAX_MAGNITUDE)] = 0.0


class Deviation(Section):
    """What a client may do: a scenario's ``[deviation]`` table.

    Parameters
    ----------
    messages
        ``"scaled"``, ``"biased"`` or ``"any"``. The next three apply only to the first. A table with none of
        these four keys restricts no lie, and means ``"any"``; otherwise the default is ``"scaled"``.
    scalings
        ``"|a|>=1"``, ``"a>=1"``, ``"a>=0"``, ``"any"``, or ``[low, high]`` around 1.
    schedule
        ``"per-round"``, ``"constant"`` or ``"adaptive"``.
    max_noise
        The largest root-mean-square norm of the noise that it may add.
    coalition
        The most clients that may lie together.
    """

    section: ClassVar[str] = "deviation"

    scalings: Annotated[Any, checked(_scalings)] = "|a|>=1"
    schedule: Literal["per-round", "constant", "adaptive"] = "per-round"
    max_noise: Annotated[Real, Field(ge=0, le=MAX_MAGNITUDE)] = 0.0
    messages: Literal["scaled", "biased", "any"] = "scaled"
    coalition: Annotated[Count, Field(ge=1)] = 1

    @property
    def names_its_lies(self) -> bool:
        return bool(self.model_fields_set & {"messages", "scalings", "schedule", "max_noise"})

    @model_validator(mode="after")
    def _any_message_unless_restricted(self) -> Self:
        if not self.names_its_lies:
            vars(self)["messages"] = "any"  # still a default, so that a later restriction replaces it
        return self

    @property
    def actions(self) -> ActionSet:
        return NAMED_ACTION_SETS[self.scalings] if isinstance(self.scalings, str) else ActionSet(*self.scalings)


class Simulation(Section):
    """How the simulator samples: a scenario's ``[simulation]`` table.

    Parameters
    ----------
    replicates, seed
        The runs behind each measured gain, and their seed.
    confidence
        Of all clients' intervals at once.
    max_scaling
        The largest |a| that is searched, which also limits a bias.
    noise
        ``"gaussian"``, or ``"two-point"`` for exactly ± ``clients.noise_std``.
    """

    section: ClassVar[str] = "simulation"

    replicates: Annotated[Count, Field(ge=2, le=MAX_REPLICATES)] = 256
    seed: Annotated[Count, Field(ge=0, lt=2**64)] = 0
    confidence: Annotated[Real, Field(gt=0, lt=1)] = 0.95
    max_scaling: Annotated[Real, Field(ge=1, le=math.sqrt(MAX_MAGNITUDE))] = 10.0
    noise: Literal["gaussian", "two-point"] = "gaussian"
