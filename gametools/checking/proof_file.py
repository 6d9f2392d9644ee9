"""A check with the multipliers of its bounds, and the digest of each table that it read."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from gametools.base.errors import InputError
from gametools.base.result import to_plain
from gametools.base.writing import path_from, require_replaceable, seal, write_sealed
from gametools.checking.result import CheckResult
from gametools.game.fields import brief
from gametools.game.scenario import PLUGIN_KEYS, Scenario

BUNDLED_PREFIX = "bundled:"
BUNDLED_FOLDER = Path(__file__).parents[1] / "files" / "bundled"


def table_names(scenario: Scenario) -> list[str]:
    reference = scenario.clients.data and scenario.clients.data.reference
    return [reference] if isinstance(reference, str) else list(reference or ())


def _location(name: str, scenario: Scenario) -> Path:
    return ((scenario.folder or Path()) / name.replace("\\", "/")).resolve()


def require_nameable(scenario: Scenario, path: str | os.PathLike[str]) -> None:
    """Before the work is done."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f'proof must name the file to save it in, as in proof="proof.json", not {brief(path)}.')
    tables = scenario.to_dict()
    for section, key in ("clients", "data"), *PLUGIN_KEYS:
        if str(tables.get(section, {}).get(key)).startswith("<"):
            raise InputError(f"A proof names {section}.{key} by its file, but this is a Python object. Save it to one.")
    if Path(path).suffix.lower() in (".toml", ".csv", ".xlsx", ".py") or Path(path).is_dir():
        raise InputError(f"A proof is JSON, and would replace {path}. Give a file name that ends in .json.")
    require_replaceable(Path(path), "proof")


def digest_of(name: str | Path, scenario: Scenario) -> str:
    """SHA-256 of a file, or of a sample table's values."""
    if str(name).startswith("sklearn:"):
        return hashlib.sha256(scenario.clients.data.frame.to_csv(lineterminator="\n").encode()).hexdigest()
    return digest_of_file(Path(name))


def digest_of_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror}. Put it back, or beside the proof.") from None


def _table(name: str, scenario: Scenario, folder: Path) -> dict[str, str]:
    if name.startswith("sklearn:"):
        return {"path": name, "sha256": digest_of(name, scenario)}
    path = _location(name, scenario)
    is_bundled = path.parent == BUNDLED_FOLDER.resolve()
    where = BUNDLED_PREFIX + path.name if is_bundled else path_from(folder, path)
    return {"path": where, "sha256": digest_of_file(path)}


def save_proof(result: CheckResult, path: str | os.PathLike[str]) -> None:
    content: dict[str, Any] = result.to_dict()
    entries = [*content["clients"], *content["coalitions"], content["beyond"]]
    for entry, response in zip(entries, [*result.responses, result.beyond], strict=True):
        if response is not None:
            entry["multipliers"] = response.proved and to_plain(response.proved.proof)
    folder = Path(path).resolve().parent
    for section, key in PLUGIN_KEYS:
        file, _, name = str(content["scenario"].get(section, {}).get(key)).rpartition(":")
        if file.lower().endswith(".py"):
            plugin = ((result.source.folder or Path()) / file).resolve()
            content["scenario"][section][key] = f"{path_from(folder, plugin)}:{name}"
    content["tables"] = [_table(name, result.source, folder) for name in table_names(result.source)]
    content["shares_runs"] = True  # in a file without it, every sampled lie had rare rows steered to it
    content["seal"] = seal("proof")
    write_sealed(Path(path), "proof", json.dumps(content, allow_nan=False) + "\n")
