"""The kinds of value that scenario keys take, the base class of the scenario's tables, and mends for wrong keys."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from gametools.base.arrays import Array, frozen
from gametools.base.errors import InputError, misspelt, suggest
from gametools.base.limits import MAX_MAGNITUDE, MAX_NUMBERS

_SHAPES = ("a number", "a list of numbers", "a list of equally long lists of numbers")
OTHER_NAMES = {
    "clients.data": "dataset .path .file",
    "clients.target": ".label",
    "clients.count": ".n num_clients n_clients",
    "clients.optima": ".mu .means",
    "clients.noise_std": ".sigma noise",
    "clients.batch_size": "batch",
    "clients.holdout": "test_size",
    "clients.split_seed": ".seed .data_seed",
    "clients.intercept": ".bias",
    "clients.standardize": ".normalize .scale",
    "clients.concentration": ".alpha",
    "clients.l2": "weight_decay",
    "protocol.rounds": ".t .iterations .steps num_rounds",
    "protocol.step_size": "lr learning_rate .gamma .schedule",
    "protocol.weights": ".weight .sizes num_examples",
    "protocol.participation": "fraction_fit clients_per_round",
    "protocol.local_steps": "local_epochs epochs",
    "protocol.momentum": ".beta server_momentum",
    "protocol.server_step": "server_lr server_learning_rate .eta",
    "protocol.byzantine": ".f num_malicious_clients num_malicious_nodes",
    "protocol.clip": "clipping_norm max_norm",
    "payment.constant": ".c .scale .schedule",
    "prior.optima_std": ".sigma .optima",
    "deviation.scalings": ".scale",
    "deviation.max_noise": ".noise .noise_std",
    "deviation.messages": ".bias",
    "deviation.coalition": "coalitions collusion",
    "simulation.replicates": ".n .runs .samples .repeats replications",
}
"""What people call a key who know it from elsewhere. A name with a dot means something else in another table."""


def brief(value: object) -> str:
    if isinstance(value, int) and abs(value) > 10**40:
        return "a number of over 40 digits"
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "…"


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _holds_only_numbers(value: Any, depth: int) -> bool:
    if isinstance(value, list | tuple):
        return depth > 0 and all(_holds_only_numbers(item, depth - 1) for item in value)
    if hasattr(value, "__array__"):
        return np.asarray(value).dtype.kind in "iuf"
    return hasattr(value, "__float__") and not isinstance(value, bool)


def numbers(value: Any, depth: int, *, least: float = -math.inf, largest: float = MAX_MAGNITUDE) -> Array:
    """``value`` as a read-only array of finite floats with at most ``depth`` axes."""

    def misshapen() -> ValueError:
        return ValueError(f"must be {' or '.join(_SHAPES[: depth + 1])}, not {brief(value)}")

    if not _holds_only_numbers(value, depth):
        raise misshapen()
    if getattr(value, "size", 0) > MAX_NUMBERS:
        raise ValueError(f"has more than the limit of {MAX_NUMBERS:,} entries; use a smaller game")
    try:
        array = frozen(value)
    except OverflowError as error:
        raise ValueError("holds a number beyond float64; rescale the problem") from error
    except (TypeError, ValueError) as error:
        raise misshapen() from error
    if array.ndim > depth or array.size == 0:
        raise misshapen()
    if not np.isfinite(array).all():
        raise ValueError("holds NaN, infinity or a number beyond float64; give finite numbers")
    if np.abs(array).max() > largest:
        raise ValueError(f"holds a number past ±{largest:g}, which would overflow; rescale the problem")
    if array.min() < least:
        raise ValueError(f"must be at least {least:g}, but holds {array.min():g}")
    return array


def without_underflow(array: Array, sizes: Array | None = None) -> Array:
    """Refuse ``sizes`` (by default the entries) whose squares would vanish and pass for zero."""
    sizes = array if sizes is None else sizes
    if np.any((sizes > 0) & (sizes < 1 / MAX_MAGNITUDE)):
        raise ValueError(f"holds a number under {1 / MAX_MAGNITUDE:g}, which would underflow; rescale the problem")
    return array


def one_of(value: Any, names: Collection[str]) -> str:
    if not isinstance(value, str) or value not in names:
        raise ValueError(f"cannot be {brief(value)}. {suggest(str(value), names)}")
    return value


def checked(validator: Callable[[Any], Any]) -> PlainValidator:
    """Validate a key with ``validator``, letting ``None`` stand for a key that is not given."""
    return PlainValidator(lambda value: None if value is None else validator(value))


Count = Annotated[int, Field(strict=True), BeforeValidator(_native)]
Real = Annotated[float, Field(strict=True, allow_inf_nan=False), BeforeValidator(_native)]
Flag = Annotated[bool, Field(strict=True), BeforeValidator(_native)]


def describe(value: Any) -> Any:
    """A key's value as a file would hold it. A Python object is shown by its name."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, Mapping):
        return {key: describe(item) for key, item in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "reference", None) or f"<{getattr(value, '__name__', type(value).__name__)}>"


class Section(BaseModel):
    """One table of a scenario. Its errors name the key as the file spells it."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)
    section: ClassVar[str]

    def __init__(self, /, **keys: Any) -> None:
        for key in keys:
            if key not in type(self).model_fields:
                raise InputError(f"Unknown key {self.section}.{key}. {suggest_key(key, self.section, keys_by_table())}")
        try:
            super().__init__(**{key: value for key, value in keys.items() if value is not None})
        except ValidationError as error:
            raise InputError(self._explain(error.errors()[0])) from None

    @classmethod
    def _explain(cls, fault: Mapping[str, Any]) -> str:
        cause = fault.get("ctx", {}).get("error")
        if not fault["loc"]:
            return str(cause)
        key = f"{cls.section}.{fault['loc'][0]}"
        if fault["type"] == "missing":
            return f"{key} is missing. Add it under [{cls.section}]."
        if cause is None:
            cause = f"{fault['msg'].removeprefix('Input ')}, not {brief(fault['input'])}"
        return f"{key} {cause}{'' if str(cause).endswith(('.', '?')) else '.'}"

    def given(self) -> dict[str, Any]:
        """The keys that were set, with their values as objects."""
        return {key: getattr(self, key) for key in type(self).model_fields if key in self.model_fields_set}

    def applicable_keys(self) -> Collection[str]:
        """The keys that the chosen model or rule uses."""
        return type(self).model_fields

    def to_dict(self) -> dict[str, Any]:
        """Every key that applies, defaults included."""
        values = {key: getattr(self, key) for key in self.applicable_keys()}
        return {key: describe(value) for key, value in values.items() if value is not None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Section) and (self.section, self.to_dict()) == (other.section, other.to_dict())


def keys_by_table() -> dict[str, Collection[str]]:
    """Each table's keys, and under ``""`` those of the top level."""
    tables = {kind.section: kind.model_fields for kind in Section.__subclasses__()}
    return {"": ("format", "epsilon", *tables), **tables}


def suggest_key(key: str, table: str, tables: Mapping[str, Collection[str]]) -> str:
    """The mend for ``key`` under ``table``. ``tables`` has each one's keys, and ``""`` is the top level."""
    if key == "epsilon":
        return "It is in no table: call it plain epsilon, and in a file write it above the first table."
    typed = key.casefold()
    renamed = [
        home
        for home, names in OTHER_NAMES.items()
        if typed in names.split() or (f".{typed}" in names.split() and table in ("", home.partition(".")[0]))
    ]
    moved = [f"{name}.{typed}" for name, keys in tables.items() if name and typed in keys]
    homes = [home for home in renamed if home.startswith(f"{table}.")] or moved + renamed
    if not homes or misspelt(key, tables[table]):
        return suggest(key, tables[table])
    return f"Did you mean {' or '.join(homes)}?"
