"""A digest of settings by their content, the same in every process and every folder. It names sweeps and points.

Pickles would not do: they hold file names, line numbers and which objects happen to be shared.
"""

import copyreg
import dis
import functools
import hashlib
import os
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gametools.files.plugins import Plugin
from gametools.game.pytorch.model import TorchModel, torch_model_of
from gametools.game.settings import DataSource

_LIBRARY_FOLDERS = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    site.getusersitepackages(),
    f"{Path(__file__).parents[1]}{os.sep}",
)
_CLASS_MEMBERS = ("__init__", "__call__")

Parts = tuple[Any, ...]
"""A value's kind, and then what it consists of."""


def fingerprint(value: Any, parts: Callable[[Any], Parts] | None = None) -> str:
    """Sixteen hexadecimal digits. ``parts`` takes each value apart, in place of `parts_of`."""
    return _digest(value, (), parts or parts_of).hex()[:16]


def _digest(value: Any, parents: tuple[int, ...], take_apart: Callable[[Any], Parts]) -> bytes:
    if id(value) in parents:
        return b"cycle"
    kind, *parts = take_apart(value)
    digest, parents = hashlib.sha256(f"{kind}:{len(parts)}:".encode()), (*parents, id(value))
    for part in parts:
        digest.update(hashlib.sha256(part).digest() if type(part) is bytes else _digest(part, parents, take_apart))
    return digest.digest()


def parts_of(value: Any) -> Parts:
    """Saved sweeps hold digests of these parts, so a change here needs a migration."""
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


def _torch_parts(model: TorchModel) -> Parts:
    """Also what tables and tensors lose here: the order of the layers, and which weights are trained or tied."""
    layers = [name for name, _ in model.module.named_modules(remove_duplicate=False)]
    trained = [(name, parameter.requires_grad) for name, parameter in model.module.named_parameters()]
    return "torch model", vars(model), layers, trained, getattr(type(model), "convex_constants", None)


def _frame_parts(frame: Any) -> Parts:
    columns = (
        column.to_numpy(float, na_value=np.nan).tobytes()
        if column.dtype.kind == "f"
        else ascii(column.tolist()).encode()
        for _, column in frame.items()
    )
    return "frame", [str(name) for name in frame.columns], *columns


def _code_parts(value: Any) -> Parts | None:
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
    return class_parts(value) if isinstance(value, type) else function_parts(value)


def class_parts(value: type) -> Parts:
    members = {name: item for name, item in vars(value).items() if not name.startswith(("__", "_abc_"))}
    return "class", value.__bases__, members, [vars(value).get(name) for name in _CLASS_MEMBERS]


def function_parts(value: types.FunctionType) -> Parts:
    names = (step.argval for step in instructions_of(value.__code__) if step.opname == "LOAD_GLOBAL")
    used = {name: value.__globals__[name] for name in names if name in value.__globals__}
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return "function", value.__code__, value.__defaults__, value.__kwdefaults__, cells, used, vars(value)


def _is_from_a_library(value: Any) -> bool:
    module = value.__module__ or ""
    if module == "__main__" or "<" in value.__qualname__:
        return False
    return is_library(module)


def is_library(module: str) -> bool:
    """Whether the imported module of this name is installed, and not one of the user's own files."""
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return module in sys.builtin_module_names or path.startswith(_LIBRARY_FOLDERS)


def instructions_of(code: types.CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions and classes that are defined inside it."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from instructions_of(constant)


def _object_parts(value: Any) -> Parts:
    """Any other object by the state that pickling would save."""
    registered = copyreg.dispatch_table.get(type(value))
    try:
        state = registered(value) if registered else value.__reduce_ex__(4)
    except Exception:  # an open file or a lock has none
        return "object", type(value)
    if isinstance(state, str):
        return "global", state, getattr(value, "__wrapped__", None)
    return "object", *(list(part) if isinstance(part, Iterator) else part for part in state)
