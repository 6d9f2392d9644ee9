"""The ``[clients]`` table of a scenario."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gametools.base.arrays import Array
from gametools.base.limits import MAX_BATCH_SIZE, MAX_CLIENTS, MAX_MAGNITUDE
from gametools.game.fields import Count, Flag, Real, Section, brief, checked, numbers, one_of, without_underflow
from gametools.game.losses import MODELS
from gametools.game.pytorch.model import torch_model_of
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
