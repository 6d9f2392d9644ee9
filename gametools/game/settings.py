"""The tables of a scenario, one class for each. A table checks its own keys, and `scenario` how the tables fit."""

import math
import re
import sys
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gametools.base.arrays import Array
from gametools.base.errors import GametoolsWarning, misspelt, suggest
from gametools.base.limits import (
    MAX_BATCH_SIZE,
    MAX_CLIENTS,
    MAX_LOCAL_STEPS,
    MAX_MAGNITUDE,
    MAX_REPLICATES,
    MAX_ROUNDS,
)
from gametools.game.actions import NAMED_ACTION_SETS, ActionSet
from gametools.game.aggregators import AGGREGATORS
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
from gametools.game.flower.server import flower_strategy_of
from gametools.game.lies import MESSAGES, SCHEDULES, AddedNoise, Lies
from gametools.game.losses import MODELS
from gametools.game.plugins import OwnRule
from gametools.game.pytorch.model import torch_model_of
from gametools.game.schedules import PAYMENT_SCHEDULES, STEP_SCHEDULES
from gametools.payments import RULES
from gametools.payments.charges import OwnFormula
from gametools.payments.rule import PaymentRule
from gametools.tables.columns import FILE_COLUMN

if TYPE_CHECKING:
    import pandas as pd

_SHARED_KEYS = ("model", "noise_std", "reward_weights")
_KEYS_BY_MODEL = {"mean": ("optima",), "quadratic": ("optima", "curvature")}
_SPLIT_KEYS = ("count", "split", "skew", "concentration")
_DATA_KEYS = (
    *("data", "target", "client_column", "features", "labels", "ignore", "decimal", "columns", "encoding", "missing"),
    *(*_SPLIT_KEYS, "split_seed", "holdout"),
    *("l2", "intercept", "standardize", "batch_size"),
)
_MODEL_METHODS = ("dimension", "loss", "gradient")
_AGGREGATOR_KEYS = {"byzantine": "krum", "clip": "clipped-mean"}


@dataclass(frozen=True, eq=False)
class DataSource:
    """A table's rows, and the name by which the scenario refers to them: for a list of files, their names."""

    reference: str | tuple[str, ...]
    frame: "pd.DataFrame"
    read_with: tuple[Any, Any] | None = None
    """The ``columns`` and ``encoding`` under which a file was read."""


def _model(value: Any) -> Any:
    if isinstance(value, str):
        return one_of(value, [*_KEYS_BY_MODEL, *MODELS])
    if torch_model_of(value) is not None:
        return value
    missing = [name for name in _MODEL_METHODS if not callable(getattr(value, name, None))]
    if missing and hasattr(value, "named_parameters"):
        raise ValueError("is a PyTorch module without its loss. Give gametools.TorchModel(module, loss)")
    if missing:
        raise ValueError(f"must be a model's name or an object with the methods {', '.join(missing)}")
    return value() if isinstance(value, type) else value


def curvature_entries(value: Any) -> Array | tuple[Array, ...]:
    def entry(given: Any, depth: int) -> Array:
        array = numbers(given, depth)
        return without_underflow(array, np.abs(array).max(keepdims=True))

    if isinstance(value, list | tuple) or np.ndim(value) > 0:
        return tuple(entry(each, 2) for each in value)
    return entry(value, 0)


def _data(value: Any) -> DataSource:
    import pandas as pd

    if isinstance(value, DataSource):
        return value
    if not isinstance(value, pd.DataFrame | np.ndarray | Mapping):
        raise ValueError(f"must be a table's path, a list of paths, a frame or an array, not {brief(value)}")
    frame = pd.DataFrame(value).copy()
    return DataSource(f"<table of {len(frame)} rows>", frame.rename(columns=str))


def _columns_from_arrays(keys: dict[str, Any]) -> dict[str, Any]:
    """Let ``columns`` name an array's columns, and ``target`` and ``client_column`` be arrays beside it."""
    if isinstance(keys.get("data"), np.ndarray) and isinstance(names := keys.get("columns"), list | tuple):
        source = _data(keys["data"])
        if len(names) != source.frame.shape[1]:
            raise ValueError(
                f"clients.columns has {len(names)} names, but clients.data has {source.frame.shape[1]} columns."
            )
        keys = {**keys, "data": DataSource(source.reference, source.frame.set_axis(list(names), axis=1))}
    for key in "target", "client_column":
        if not hasattr(keys.get(key), "__array__") or keys.get("data") is None:
            continue
        source, column = _data(keys["data"]), np.asarray(keys[key])
        if column.shape != (len(source.frame),):
            raise ValueError(
                f"clients.{key} has shape {column.shape}. Give one entry for each of the "
                f"{len(source.frame)} rows of clients.data."
            )
        name = f"<{key}>"
        keys = {**keys, "data": DataSource(source.reference, source.frame.assign(**{name: column})), key: name}
    return keys


class ClientSettings(Section):
    """Who plays. The arguments are the keys of the ``[clients]`` table."""

    section: ClassVar[str] = "clients"

    model: Annotated[Any, checked(_model)] = "quadratic"
    optima: Annotated[Any, checked(lambda value: numbers(value, 2))] = None
    curvature: Annotated[Any, checked(curvature_entries)] = 1.0
    noise_std: Annotated[Any, checked(lambda value: without_underflow(numbers(value, 1, least=0)))] = 0.0
    reward_weights: Annotated[Any, checked(lambda value: numbers(value, 2))] = None
    data: Annotated[Any, checked(_data)] = None
    target: str | None = None
    client_column: str | None = None
    features: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    columns: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    encoding: str | tuple[str, ...] | None = None
    missing: Literal["refuse", "drop"] = "refuse"
    count: Annotated[Count, Field(ge=2, le=MAX_CLIENTS)] | None = None
    split: Literal["iid", "label-skew", "dirichlet"] = "iid"
    skew: Annotated[Real, Field(ge=0, le=1)] = 0.8
    concentration: Annotated[Real, Field(ge=1e-6, le=1e12)] = 0.5
    split_seed: Annotated[Count, Field(ge=0, lt=2**64)] = 0
    holdout: Annotated[Real, Field(ge=0, lt=1)] = 0.0
    l2: Annotated[Real, Field(ge=0, le=MAX_MAGNITUDE)] = 0.0
    intercept: Flag = True
    standardize: Flag = True
    batch_size: Annotated[Count, Field(ge=1, le=MAX_BATCH_SIZE)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_arrays(cls, keys: Any) -> Any:
        return _columns_from_arrays(keys)

    @model_validator(mode="after")
    def _keys_fit_the_model(self) -> Self:
        model = self.to_dict()["model"]
        if self.data is not None and "model" not in self.model_fields_set:
            raise ValueError(f"clients.model is missing, and clients.data needs it. Choose from: {', '.join(MODELS)}.")
        if self.data is not None and self.data.read_with not in (None, (self.columns, self.encoding)):
            raise ValueError(
                "clients.columns and clients.encoding cannot change once the table is read. Set clients.data too."
            )
        for key in self.given():
            if key in (*_SPLIT_KEYS, "client_column") and self._has_a_file_each:
                raise ValueError(
                    f"clients.{key} does not apply where clients.data lists a file for each client. Remove it"
                    + (", and put that column in clients.ignore." if key == "client_column" else ".")
                )
            if key in _SPLIT_KEYS and self.uses_data and self.client_column is not None:
                raise ValueError(f"clients.{key} and clients.client_column exclude each other. Remove one.")
            if key not in self.applicable_keys():
                raise ValueError(f'clients.{key} does not apply to clients.model = "{model}". Remove it.')
        needed = "data" if self.uses_data else "optima"
        if getattr(self, needed) is None:
            raise ValueError(f'clients.{needed} is missing, and the "{model}" model needs it. Add it.')
        return self

    @property
    def uses_data(self) -> bool:
        return not isinstance(self.model, str) or self.model in MODELS

    @property
    def _has_a_file_each(self) -> bool:
        return self.data is not None and isinstance(self.data.reference, tuple)

    @property
    def owner_column(self) -> str | None:
        """The column that says whose row it is."""
        is_by_file = self.client_column is None and self.count is None and self.data is not None
        return FILE_COLUMN if is_by_file and FILE_COLUMN in self.data.frame else self.client_column

    def to_dict(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in super().to_dict().items()}

    def applicable_keys(self) -> Collection[str]:
        own = _DATA_KEYS if self.uses_data else _KEYS_BY_MODEL[self.model]
        unused = _SPLIT_KEYS if self.client_column is not None or self._has_a_file_each else ()
        return [key for key in type(self).model_fields if key in (*_SHARED_KEYS, *own) and key not in unused]


def rule_class(rule: object, formula: object) -> type[PaymentRule]:
    """The rule that these values of ``payment.rule`` and ``payment.formula`` ask for."""
    return OwnFormula if formula is not None else RULES.get(str(rule), OwnRule)


def _name_or_function(value: Any, names: Collection[str]) -> Any:
    if callable(value) or (isinstance(value, str) and value in names):
        return value
    is_another = _is_another_rule(str(value), names)
    choices = f"Choose from: {', '.join(names)}." if is_another else suggest(str(value), names)
    raise ValueError(f'cannot be {brief(value)}. {choices} Any other can be a plug-in, named as "file.py:name"')


def _is_another_rule(typed: str, names: Collection[str]) -> bool:
    """Whether it adds to one of our names, as "multi-krum" does, or mixes their words, as "geometric-mean" does."""
    words = _words(typed)
    if any(words <= _words(name) for name in names):
        return False
    parts = {name for name in names if _words(name) < words or typed.casefold().endswith(name)}
    is_mix = words <= set().union(*map(_words, names))
    return is_mix or bool(parts and parts.issuperset(misspelt(typed, names)))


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
    if isinstance(strategy := flower_strategy_of(value), type):
        raise ValueError(f"is the class {strategy.__name__}. Give an instance, as in {strategy.__name__}()")
    return _name_or_function(value, AGGREGATORS) if strategy is None else value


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
    rounds
        T, which is required.
    step_size
        γ_t, which is required: a number, one per round, or ``"theorem9"``.
    start
        The first model.
    domain
        The set to project onto: ``{"low": …, "high": …}`` or ``{"radius": …}``.
    aggregator
        ``"mean"``, ``"median"``, ``"lower-median"``, ``"trimmed-mean"``, ``"krum"``, ``"geometric-median"``,
        ``"clipped-mean"``, a function, or a Flower strategy.
    trim
        The share that the trimmed mean cuts at each end.
    byzantine
        How many liars Krum tolerates.
    clip
        The largest norm that the clipped mean lets through.
    weights
        Of the mean: one per client, or ``"rows"`` as in FedAvg. To a Flower strategy they are the numbers of examples.
    local_steps
        The steps that a client takes in a round.
    proximal
        FedProx's μ: each local step adds μ (θ − θ_t) to the gradient.
    momentum
        The server's β.
    server_step
        The server's learning rate, which multiplies the update.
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
    byzantine: Annotated[Count, Field(ge=0)] = 1
    clip: Annotated[Real, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)] | None = None
    server_step: Annotated[Real, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)] = 1.0
    proximal: Annotated[Real, Field(ge=0, le=MAX_MAGNITUDE)] = 0.0

    def applicable_keys(self) -> Collection[str]:
        applies = {key: self.aggregator == name for key, name in _AGGREGATOR_KEYS.items()}
        applies["momentum_on"] = self.message == "delta" and self.momentum > 0
        return [key for key in type(self).model_fields if applies.get(key, True)]

    @model_validator(mode="after")
    def _keys_fit_the_aggregator(self) -> Self:
        if self.aggregator == "clipped-mean" and self.clip is None:
            raise ValueError(
                'protocol.clip is missing, and "clipped-mean" needs it. Add the largest norm to let through.'
            )
        for key, name in _AGGREGATOR_KEYS.items():
            # No error, so that one sweep can compare aggregators.
            if self.aggregator != name and getattr(self, key) != type(self).model_fields[key].default:
                message = f'protocol.{key} has no effect unless protocol.aggregator = "{name}".'
                warnings.warn(message, GametoolsWarning, stacklevel=2)
        return self


class Payment(Section):
    """What the server charges: a scenario's ``[payment]`` table.

    Parameters
    ----------
    rule
        ``"squared-norm"``, ``"distance"``, ``"score"``, ``"audited-groves"``, ``"none"`` or a function.
    formula
        A charge in place of a rule, such as ``"norm2(m - mean)"``.
    balance
        Whether the others' mean charge under a formula is refunded.
    constant
        C_t: a number, one per round, ``"theorem6"`` or ``"contraction"``. By default nothing is paid.
    epsilon
        The ε inside the named schedules.
    lipschitz
        The L inside them, which is computed if it is left out.
    tau
        The score rule's τ.
    floor
        The score rule's φ.
    public_curvature
        The curvatures that the score rule's server believes.
    """

    section: ClassVar[str] = "payment"

    rule: Annotated[Any, checked(lambda value: _name_or_function(value, RULES))] = "squared-norm"
    constant: Annotated[Any, checked(_constant)] = 0.0
    epsilon: Annotated[Real, Field(gt=0)] | None = None
    lipschitz: Annotated[Real, Field(gt=0)] | None = None
    formula: str | None = None
    balance: Flag = True
    tau: Annotated[Real, Field(ge=0, le=1)] = 1.0
    floor: Annotated[Real, Field(ge=0, le=MAX_MAGNITUDE)] = 0.0
    public_curvature: Annotated[Any, checked(curvature_entries)] = None

    def applicable_keys(self) -> Collection[str]:
        return rule_class(self.rule, self.formula).keys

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
    schedule: Annotated[str, checked(lambda value: one_of(value, SCHEDULES))] = "per-round"
    max_noise: Annotated[Real, Field(ge=0, le=MAX_MAGNITUDE)] = 0.0
    messages: Annotated[str, checked(lambda value: one_of(value, ["scaled", *MESSAGES]))] = "scaled"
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

    @property
    def lies(self) -> Lies:
        if self.messages in MESSAGES:
            return MESSAGES[self.messages](self.actions)
        scalings = SCHEDULES[self.schedule](self.actions)
        return AddedNoise(self.actions, scalings, self.max_noise) if self.max_noise else scalings


class Simulation(Section):
    """How the simulator samples: a scenario's ``[simulation]`` table.

    Parameters
    ----------
    replicates
        The runs behind each measured gain.
    seed
        The seed of those runs.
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
