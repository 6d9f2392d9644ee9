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

if TYPE_CHECKING:
    import pandas as pd

_SHARED_KEYS = ("model", "noise_std", "reward_weights")
_KEYS_BY_MODEL = {"mean": ("optima",), "quadratic": ("optima", "curvature")}
_SPLIT_KEYS = ("count", "split", "skew", "concentration")
_DATA_KEYS = (
    *("data", "target", "client_column", "ignore", "decimal", *_SPLIT_KEYS, "split_seed", "holdout"),
    *("l2", "intercept", "standardize", "batch_size"),
)
_MODEL_METHODS = ("dimension", "loss", "gradient")


@dataclass(frozen=True, eq=False)
class DataSource:
    """A table's rows, and the name by which the scenario refers to them."""

    reference: str
    frame: "pd.DataFrame"


def _model(value: Any) -> Any:
    if isinstance(value, str):
        return one_of(value, [*_KEYS_BY_MODEL, *MODELS])
    missing = [name for name in _MODEL_METHODS if not callable(getattr(value, name, None))]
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
        raise ValueError(f"must be a table's path, a frame or an array, not {brief(value)}")
    frame = pd.DataFrame(value).copy()
    return DataSource(f"<table of {len(frame)} rows>", frame.rename(columns=str))


def _columns_from_arrays(keys: dict[str, Any]) -> dict[str, Any]:
    """Let ``target`` and ``client_column`` be arrays beside an array of features."""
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
    ignore: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    count: Annotated[Count, Field(ge=2, le=MAX_CLIENTS)] | None = None
    split: Literal["iid", "label-skew", "dirichlet"] = "iid"
    skew: Annotated[Real, Field(ge=0, le=1)] = 0.8
    concentration: Annotated[Real, Field(gt=0)] = 0.5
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
        for key in self.given():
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

    def applicable_keys(self) -> Collection[str]:
        own = _DATA_KEYS if self.uses_data else _KEYS_BY_MODEL[self.model]
        unused = _SPLIT_KEYS if self.client_column is not None else ()
        return [key for key in type(self).model_fields if key in (*_SHARED_KEYS, *own) and key not in unused]
