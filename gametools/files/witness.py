"""The deviation stored in a result file."""

import json
import os
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gametools.base.errors import InputError
from gametools.base.result import FORMAT
from gametools.files.disk import read_text
from gametools.game.strategy import Strategy, Vectors

MAX_RESULT_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Replay:
    """The arguments of ``evaluate`` that play a result again."""

    client: int
    strategy: Strategy
    profile: Vectors | None = None


def read_witness(path: str | os.PathLike[str], client: int | None = None) -> Replay:
    """From the JSON of ``check`` (its worst client by default), ``calibrate``, ``equilibrium`` or ``evaluate``."""
    mend = "Save one with `gametools check SCENARIO --json > result.json`."
    try:
        result = json.loads(read_text(os.fspath(path), "the result file", MAX_RESULT_BYTES))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. {mend}") from None
    if isinstance(result, dict) and result.get("format", FORMAT) != FORMAT:
        raise InputError(
            f"{path} has format {result['format']!r}, but this gametools reads format {FORMAT}. "
            "Correct the key, or upgrade gametools."
        )
    try:
        return _replay(result, client)
    except InputError:
        raise
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise InputError(f"The witness in {path} is damaged at {where}: {fault['msg']}. {mend}") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(f"{path} holds no witness. {mend}") from None


def _replay(result: Any, client: int | None) -> Replay:
    if "scalings" in result:
        profile = TypeAdapter(Vectors).validate_python(result["scalings"])
        if (client or 0) >= len(profile):
            raise InputError(f"The result has {len(profile)} clients, so no client {client}.")
        return Replay(client or 0, Strategy(kind="per-round", scalings=profile[client or 0]), profile)
    if "deviations" in result:
        entries = result["deviations"] or [result[end] for end in ("binds_low", "binds_high") if result[end]]
    elif "clients" in result:
        entries = sorted(result["clients"], key=lambda entry: -entry.get("gain", 0))
    else:
        entries = [result]
    witnesses = {entry["client"]: entry.get("witness") or entry["strategy"] for entry in reversed(entries)}
    worst = result.get("worst_client", entries[0]["client"])
    chosen = worst if client is None else client
    if chosen not in witnesses:
        raise InputError(f"The result has no witness for client {chosen}. Check that client, or drop --client.")
    return Replay(chosen, TypeAdapter(Strategy).validate_python(witnesses[chosen]), result.get("profile"))
