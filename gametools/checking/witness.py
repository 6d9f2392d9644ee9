"""The deviation stored in a result file."""

import json
import os
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gametools.base.disk import read_text
from gametools.base.errors import GametoolsWarning, InputError, require_format
from gametools.base.result import FORMAT, Result, to_plain
from gametools.game.scenario import Scenario
from gametools.game.strategy import Strategy, Vectors

MAX_RESULT_BYTES = 1_000_000_000
BARE_WITNESS = "A bare witness does not say whose it is. Give the client too, or the whole result."
_MEND = "Save one with `gametools check SCENARIO --json > result.json`."


@dataclass(frozen=True)
class ReplayArguments:
    """The arguments of ``evaluate`` that play a result again."""

    client: int
    strategy: Strategy
    profile: Vectors | None = None


def read_witness(source: str | os.PathLike[str] | Result, client: int | None, scenario: Scenario) -> ReplayArguments:
    """From a result of ``check`` (its worst client by default), ``calibrate``, ``equilibrium`` or ``evaluate``."""
    where = "The result" if isinstance(source, Result) else os.fspath(source)
    result = source.to_dict() if isinstance(source, Result) else read_result(where)
    try:
        replay = _replay(result, client)
        played_by = result.get("scenario", {}).get("clients", {})
        here = to_plain(scenario.clients.to_dict())
        changed = [f"clients.{key}" for key, value in played_by.items() if here.get(key) != value]
    except InputError:
        raise
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{where} has a witness that is damaged at {place}: {fault['msg']}. {_MEND}") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(f"{where} holds no witness. {_MEND}") from None
    if changed:
        warnings.warn(f"{where} was made for other clients: {changed[0]} differs.", GametoolsWarning, stacklevel=3)
    return replay


def read_result(path: str) -> Any:
    text = read_text(path, "the result file", MAX_RESULT_BYTES)
    try:
        result = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. {_MEND}") from None
    if isinstance(result, dict):
        require_format(result.get("format", FORMAT), FORMAT, f"The format of {path}")
    return result


def strategy_from(witness: Any) -> Strategy:
    """From a witness's JSON."""
    return _adapter(Strategy).validate_python(witness)


_adapter = cache(TypeAdapter)  # building one takes far longer than using it


def _replay(result: Any, client: int | None) -> ReplayArguments:
    if "kind" in result:  # a witness by itself
        witness = strategy_from(result)
        if not witness.members and client is None:
            raise InputError(BARE_WITNESS)
        return ReplayArguments(witness.players(client or 0)[0], witness)
    if "scalings" in result:
        profile = _adapter(Vectors).validate_python(result["scalings"])
        if (client or 0) >= len(profile):
            raise InputError(f"The result has {len(profile)} clients, so no client {client}.")
        return ReplayArguments(client or 0, Strategy(kind="per-round", scalings=profile[client or 0]), profile)
    if client is None and len(result.get("worst_members", ())) > 1:
        entries = [entry for entry in result["coalitions"] if entry["members"] == result["worst_members"]]
    elif "deviations" in result:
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
    return ReplayArguments(chosen, strategy_from(witnesses[chosen]), result.get("profile"))
