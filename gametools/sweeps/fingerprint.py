"""A digest of settings by their content, the same in every process and every folder.

Pickles would not do: they hold file names, line numbers and which objects happen to be shared.
"""

import copyreg
import dis
import functools
import hashlib
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gametools.files.plugins import Plugin
from gametools.game.client_settings import DataSource
from gametools.game.fields import describe
from gametools.game.pytorch.model import TorchModel, torch_model_of
from gametools.game.scenario import SECTIONS, Scenario

_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_CLASS_MEMBERS = ("__init__", "__call__")
_FIRST_KEYS = {
    "clients": "model optima curvature noise_std reward_weights data target client_column ignore decimal count split "
    "skew concentration split_seed holdout l2 intercept standardize batch_size",
    "protocol": "rounds step_size start domain aggregator trim local_steps",
    "payment": "rule constant epsilon lipschitz",
    "deviation": "scalings schedule max_noise",
    "simulation": "replicates seed confidence max_scaling noise",
}


def fingerprint(value: Any, *, attributes: bool = False) -> str:
    """Sixteen hexadecimal digits. A function's own ``attributes`` count only on request: saved sweeps lack them."""
    return _digest(value, (), attributes).hex()[:16]


def settings_of(scenario: Scenario) -> dict[str, Any]:
    """The tables as given, less what later versions added and is at its default. Old sweeps keep their fingerprint."""
    tables = scenario.given()
    for name in tables.keys() & SECTIONS.keys():
        fields, first = SECTIONS[name].model_fields, _FIRST_KEYS.get(name, "").split()
        tables[name] = {
            key: value
            for key, value in tables[name].items()
            if key in first or fingerprint(describe(value)) != fingerprint(describe(fields[key].default))
        }
    return {name: table for name, table in tables.items() if table != {} or name in _FIRST_KEYS}


def _digest(value: Any, parents: tuple[int, ...], attributes: bool) -> bytes:
    if id(value) in parents:
        return b"cycle"
    kind, *parts = _parts(value)
    if attributes and kind == "function":
        parts.append(vars(value))
    digest, parents = hashlib.sha256(f"{kind}:{len(parts)}:".encode()), (*parents, id(value))
    for part in parts:
        digest.update(hashlib.sha256(part).digest() if type(part) is bytes else _digest(part, parents, attributes))
    return digest.digest()


def _parts(value: Any) -> tuple[Any, ...]:
    """The value's kind, and then what it consists of."""
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        value = value.tolist()  # its pickle holds an address
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # 1 and 1.0 are one setting
    if type(value) is int:
        return "integer", hex(value).encode()
    if value is None or isinstance(value, bool | float | complex | str | bytes):
        return "plain", ascii(value).encode()
    if isinstance(value, list | tuple):
        return "list", *value
    if isinstance(value, Mapping):
        return "table", *sorted(value.items(), key=lambda item: fingerprint(item[0]))
    if isinstance(value, set | frozenset):
        return "set", *sorted(map(fingerprint, value))
    if isinstance(value, np.ndarray):
        content = value.tolist() if value.dtype.hasobject else value.tobytes()
        return "array", value.dtype.str, value.shape, content
    if isinstance(value, Plugin):
        # The source of a TorchModel may load its weights from another file.
        return "plug-in", value.reference.rpartition(":")[2], value.source, *filter(None, [torch_model_of(value)])
    if isinstance(value, TorchModel):
        return _torch_parts(value)
    if isinstance(value, DataSource):
        return _frame_parts(value.frame)
    if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame):
        return _frame_parts(value)
    return _code_parts(value) or _object_parts(value)


def _torch_parts(model: TorchModel) -> tuple[Any, ...]:
    """Also what tables and tensors lose here: the order of the layers, and which weights are trained or tied."""
    layers = [name for name, _ in model.module.named_modules(remove_duplicate=False)]
    trained = [(name, parameter.requires_grad) for name, parameter in model.module.named_parameters()]
    return "torch model", vars(model), layers, trained, getattr(type(model), "convex_constants", None)


def _frame_parts(frame: Any) -> tuple[Any, ...]:
    columns = (
        column.to_numpy(float, na_value=np.nan).tobytes()
        if column.dtype.kind == "f"
        else ascii(column.tolist()).encode()
        for _, column in frame.items()
    )
    return "frame", [str(name) for name in frame.columns], *columns


def _code_parts(value: Any) -> tuple[Any, ...] | None:
    """The user's own functions and classes by what they do, and a library's by name."""
    if isinstance(value, types.ModuleType):
        return "module", value.__name__
    if isinstance(value, types.CodeType):
        return "code", value.co_code, value.co_consts, value.co_names
    if isinstance(value, property | functools.cached_property):
        return "property", value.fget if isinstance(value, property) else value.func
    if isinstance(value, types.MethodType | staticmethod | classmethod):
        return "method", value.__func__, getattr(value, "__self__", None)
    if not isinstance(value, types.FunctionType | type):
        return None
    if _is_from_a_library(value):
        return "name", value.__module__, value.__qualname__
    if isinstance(value, type):
        members = {name: item for name, item in vars(value).items() if not name.startswith(("__", "_abc_"))}
        return "class", value.__bases__, members, [vars(value).get(name) for name in _CLASS_MEMBERS]
    used = {name: value.__globals__[name] for name in _global_names(value.__code__) if name in value.__globals__}
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return "function", value.__code__, value.__defaults__, value.__kwdefaults__, cells, used


def _is_from_a_library(value: Any) -> bool:
    module = value.__module__ or ""
    if module == "__main__" or "<" in value.__qualname__:
        return False
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return module in sys.builtin_module_names or path.startswith(_LIBRARY_FOLDERS)


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


def _object_parts(value: Any) -> tuple[Any, ...]:
    """Any other object by the state that pickling would save."""
    registered = copyreg.dispatch_table.get(type(value))
    try:
        state = registered(value) if registered else value.__reduce_ex__(4)
    except Exception:  # an open file or a lock has none
        return "object", type(value)
    if isinstance(state, str):
        return "global", state, getattr(value, "__wrapped__", None)
    return "object", *(list(part) if isinstance(part, Iterator) else part for part in state)
