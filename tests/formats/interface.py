"""A version's public interface as plain values: signatures, flags, and what its results hold.

``released_interface.json`` is this script's output with commit 89d98c1 on the path. Never build it from a later one.
"""

import dataclasses
import inspect
import json
import re
from collections.abc import Mapping
from enum import EnumType
from pathlib import Path
from typing import get_type_hints

from pydantic import BaseModel
from typer.main import get_command

import gametools as gt
from gametools.cli.app import build_app

SCENARIO = Path(__file__).parent / "1" / "scenario.toml"
MODULES = {"gt": gt, "gt.paper": gt.paper, "gt.plots": gt.plots}


def scenario(**changes):
    return gt.load(SCENARIO, overrides={key.replace("__", "."): value for key, value in changes.items()})


CALLS = {
    "check": lambda: gt.check(scenario()),
    "check, adaptive": lambda: gt.check(scenario(deviation__schedule="adaptive"), 0),
    "check, simulated": lambda: gt.check(scenario(), 0, engine="simulation"),
    "check, on a table": lambda: gt.check(gt.load("diabetes", overrides={"protocol.rounds": 2}), 0),
    "best_response": lambda: gt.best_response(scenario(), 1),
    "evaluate": lambda: gt.evaluate(scenario(), 0, [2, 1, 1]),
    "calibrate": lambda: gt.calibrate(scenario()),
    "calibrate, per round": lambda: gt.calibrate(scenario(), per_round=True),
    "equilibrium": lambda: gt.equilibrium(scenario()),
    "nash": lambda: gt.nash(gt.FiniteGame([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]])),
    "nash, on a grid": lambda: gt.nash(scenario(), [1, 2]),
    "derive": lambda: gt.derive("budget-balance"),
    "prove": lambda: gt.prove("x^2 >= x", ["x >= 0"]),
    "audit": lambda: gt.audit(),
    "audit, of a scenario": lambda: gt.audit(gt.load("x2")),
    "sweep": lambda: gt.sweep(scenario(), {"payment.constant": [1]}),
    "figures": lambda: gt.figures("counterexamples"),
    "repair": lambda: gt.repair(gt.load("x1")),
    "verify": lambda: gt.verify(SCENARIO.parents[1] / "proofs" / "certificate.json"),
    "steps": lambda: gt.steps(r"\[ x^2 \ge x \]"),
    "examples": lambda: gt.examples(),
}


def parameters(function):
    """Each as its name, how it may be passed, and its default, if it has one."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def keys_of(section):
    return [
        [key, "KEYWORD_ONLY", None if field.is_required() else repr(field.default)]
        for key, field in section.model_fields.items()
    ]


def signatures():
    """Of every public function and class, and of the classes' methods. Any other public name has no parameters."""
    found = {}
    for prefix, module in MODULES.items():
        for name in module.__all__:
            value, path = getattr(module, name), f"{prefix}.{name}"
            if not inspect.isclass(value) or issubclass(value, Exception):
                found[path] = parameters(value) if inspect.isfunction(value) else []
                continue
            found[path] = keys_of(value) if issubclass(value, BaseModel) else parameters(value)
            for member in sorted({*dir(value), *inspect.get_annotations(value)} - set(dir(BaseModel))):
                if not member.startswith(("_", "model_")):
                    method = getattr(value, member, None)
                    is_method = inspect.isfunction(method) or inspect.ismethod(method)
                    found[f"{path}.{member}"] = parameters(method) if is_method else []
    return found


def flags():
    """Per command, each flag and positional argument, with how it is given."""

    def described(each, annotation):
        return {
            "default": str(each.default),
            "required": each.required,
            "takes_a_value": not getattr(each, "is_flag", False),
            "repeats": each.multiple or each.nargs == -1,
            "choices": list(annotation) if isinstance(annotation, EnumType) else [],
        }

    return {
        name: {
            flag if flag.startswith("-") else f"argument {place}": described(each, hints[each.name])
            for hints in [get_type_hints(command.callback)]
            for place, each in enumerate(command.params)
            for flag in each.opts
        }
        for name, command in get_command(build_app()).commands.items()
    }


def json_keys(value, path=""):
    """Every key at every depth, with the JSON type of what it holds, as in ``clients[].gain: number``."""
    if isinstance(value, Mapping):
        return {line for key, item in value.items() for line in json_keys(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {line for item in value for line in json_keys(item, f"{path}[]")} or {path[1:]}
    kinds = {str: "string", bool: "boolean", int: "number", float: "number"}
    return {path[1:]} if value is None else {f"{path[1:]}: {kinds[type(value)]}"}


def attributes(value, path=""):
    """The public attributes of a result, and of the records in its JSON."""
    if isinstance(value, tuple | list):
        return {line for item in value for line in attributes(item, f"{path}[]")}
    if not dataclasses.is_dataclass(value):
        return set()
    names = {*dir(value), *(field.name for field in dataclasses.fields(value))}
    nested = (field.name for field in dataclasses.fields(value) if field.metadata.get("json", True))
    own = {f"{path}.{name}"[1:] for name in names if not name.startswith("_")}
    return own.union(*(attributes(getattr(value, name), f"{path}.{name}") for name in nested))


def contents(result):
    return {
        "json": sorted(json_keys(json.loads(result.to_json()))),
        "attributes": sorted(attributes(result)),
        "columns": list(result.to_frame().columns),
    }


if __name__ == "__main__":
    results = {name: contents(call()) for name, call in CALLS.items()}
    text = json.dumps({"signatures": signatures(), "flags": flags(), "results": results}, indent=1, ensure_ascii=False)
    print(re.sub(r"\n {4,}|\n {3}(?=[]}])", " ", text))
