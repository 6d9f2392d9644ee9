"""``verify``: every gain, bound and verdict of a proof file, worked out again with no search."""

import dataclasses
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.base.report import Report
from gametools.base.result import Result
from gametools.checking.discrepancies import false_claims
from gametools.checking.proof_file import BUNDLED_FOLDER, BUNDLED_PREFIX, digest_of, digest_of_file
from gametools.checking.respond import in_balls
from gametools.checking.response import NO_CHANGE, Findings, Response, response_of, response_table
from gametools.checking.result import conclude
from gametools.checking.witness import read_result, strategy_from
from gametools.engines.evaluation import checked_strategy
from gametools.engines.exact.arithmetic import balls
from gametools.engines.exact.strategies import is_linear
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.files.scenario import from_tables
from gametools.game.scenario import Scenario
from gametools.game.strategy import Strategy
from gametools.proofs.problem import Problem
from gametools.proofs.refusal import Refusal
from gametools.proofs.verifier import proof_from

_MEND = "Save one with `gametools check SCENARIO --proof FILE`."
_IN_BALLS = "It holds in floats; `check --rigorous --proof FILE` keeps only the proofs that intervals can repeat."
_MOST_FAILURES_SHOWN = 12


@dataclass(frozen=True, kw_only=True, repr=False)
class Verification(Result):
    """Whether a proof file's claims hold. All but ``failures`` is as it was worked out again."""

    valid: bool
    verdict: str | None = None
    summary: str | None = None
    rigorous: bool
    clients: tuple[Response, ...] = ()
    coalitions: tuple[Response, ...] = ()
    failures: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @property
    def exit_code(self) -> int:
        return 0 if self.valid else 1

    def report(self) -> Report:
        tables = tuple(response_table(rows) for rows in (self.clients, self.coalitions[:_MOST_FAILURES_SHOWN]) if rows)
        if self.valid:
            how = " in interval arithmetic" * self.rigorous
            return Report(
                f"valid: every gain, bound and verdict in the file holds{how}.",
                tables,
                (str(self.summary), *self.notes),
            )
        more = len(self.failures) - _MOST_FAILURES_SHOWN
        rest = (*self.failures[1:_MOST_FAILURES_SHOWN], *[f"There are {more} more failures."] * (more > 0))
        return Report(f"invalid: {self.failures[0]}", tables, rest)


def verify(file: str | os.PathLike[str], *, rigorous: bool = False, allow_plugins: bool = False) -> Verification:
    """Check a file from ``check(..., proof=FILE)`` against the scenario that it holds.

    Parameters
    ----------
    file
        The proof. Its tables are looked for where it says, and then beside it.
    rigorous
        Work in interval arithmetic, as is always done for a file that says that it was. Needs python-flint.
    allow_plugins
        Run the Python files that the scenario names. Otherwise no code is run.
    """
    path = Path(file)
    claimed = read_result(os.fspath(file))
    if not isinstance(claimed, dict) or not all(key in claimed for key in ("verdict", "clients", "scenario")):
        raise InputError(f"{path} is not a proof. {_MEND}")
    rigorous = rigorous or claimed.get("rigorous") is True
    if rigorous:
        balls()
    try:
        scenario, changed = _scenario_of(claimed, path.parent, allow_plugins)
        if scenario is None:
            return Verification(valid=False, rigorous=rigorous, failures=changed)
        with np.errstate(all="ignore"):
            return _verified(claimed, scenario, rigorous)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = ".".join(map(str, error.errors()[0]["loc"])) if isinstance(error, ValidationError) else str(error)[:80]
        return Verification(valid=False, rigorous=rigorous, failures=(f"The file is damaged: {cause}.",))


def _scenario_of(claimed: dict[str, Any], folder: Path, allow_plugins: bool) -> tuple[Scenario | None, tuple[str, ...]]:
    tables, named = dict(claimed["scenario"]), claimed["scenario"]["clients"].get("data")
    names = [] if named is None else [named] if isinstance(named, str) else named
    listed = claimed.get("tables", [])
    if len(listed) != len(names):
        return None, (f"The file has no digest for its table {named}.",)
    paths = [_find(table["path"], folder) for table in listed]
    changed: list[Path | str] = [
        path
        for path, table in zip(paths, listed, strict=True)
        if isinstance(path, Path) and digest_of_file(path) != table["sha256"]
    ]
    for name, path in zip(names, paths, strict=True):
        if Path(name.replace("\\", "/")).name != Path(path).name:
            return None, (f"The scenario names the table {name}, but the digest is that of {path}.",)
    if not changed:
        if paths:
            tables["clients"] = {
                **tables["clients"],
                "data": str(paths[0]) if isinstance(named, str) else list(map(str, paths)),
            }
        scenario = from_tables(tables, folder, allow_plugins)
        changed = [
            path
            for path, table in zip(paths, listed, strict=True)
            if isinstance(path, str) and digest_of(path, scenario) != table["sha256"]
        ]
    if changed:
        return None, tuple(
            f"The table {path} has changed since the proof was made: its digest differs." for path in changed
        )
    return scenario, ()


def _find(name: str, folder: Path) -> Path | str:
    if name.startswith("sklearn:"):
        return name
    path = (
        BUNDLED_FOLDER / Path(name.removeprefix(BUNDLED_PREFIX)).name
        if name.startswith(BUNDLED_PREFIX)
        else folder / name
    )
    return (path if path.is_file() or not (folder / path.name).is_file() else folder / path.name).absolute()


def _verified(claimed: dict[str, Any], scenario: Scenario, rigorous: bool) -> Verification:
    game, failures = scenario.game, []
    engine = choose_engine(scenario, "simulation" if claimed["engine"] == "simulation" else "auto")
    entries, only = [*claimed["clients"], *claimed.get("coalitions", ())], claimed.get("only_client")
    groups = [tuple(entry.get("members") or [entry["client"]]) for entry in entries]
    is_sound = all(type(member) is int and 0 <= member < game.clients for group in groups for member in group)
    if not is_sound or len(set(groups)) < len(groups) or any(list(group) != sorted(set(group)) for group in groups):
        raise ValueError("it does not list distinct clients of the game")
    if not entries or (only is not None and (type(only) is not int or any(only not in group for group in groups))):
        raise ValueError("it lists other clients than it was asked about")
    responses: list[tuple[Response, Response]] = []
    for group, entry in zip(groups, entries, strict=True):
        announce("Working the claims out again", len(responses), len(entries))
        response, complaints = _worked_out(engine, group, entry, len(entries))
        confirmed = in_balls(game, response, None) if rigorous else response
        failures += [f"For {response.subject}, {complaint}." for complaint in complaints]
        if response.proved and not confirmed.proved:
            failures.append(
                f"For {response.subject}, interval arithmetic does not confirm the {response.proof}. {_IN_BALLS}"
            )
        responses.append((response, confirmed))
    plain, result = (
        conclude(scenario, engine, only, Findings(found, ""), rigorous) for found in zip(*responses, strict=True)
    )
    failures += false_claims(claimed, result, plain)
    return Verification(
        valid=not failures,
        verdict=result.verdict,
        summary=result.summary,
        rigorous=rigorous,
        clients=result.clients,
        coalitions=result.coalitions,
        failures=tuple(failures),
        notes=tuple(_notes(result.notes, scenario, engine)),
    )


def _worked_out(
    engine: Engine, group: tuple[int, ...], entry: dict[str, Any], statements: int
) -> tuple[Response, list[str]]:
    """The response that the entry's witness and multipliers give, and whatever is wrong with those."""
    game, complaints, proved = engine.game, [], None
    truth = Strategy.joint(group, [Strategy.of(np.ones(game.rounds))] * len(group))
    try:
        witness = checked_strategy(game, strategy_from(entry["witness"]))
        if witness.players(group[0]) != group or not game.allows(witness):
            raise InputError("the scenario does not allow it")
        comparison = _measured(engine, group[0], witness, statements) if witness != truth else None
    except InputError as error:
        witness, comparison = truth, None
        complaints.append(f"the witness is not valid: {str(error).rstrip('.')}")
    if comparison is None:
        comparison = NO_CHANGE if engine.name == "exact" else dataclasses.replace(NO_CHANGE, gain_interval=(0.0, 0.0))
    if entry.get("multipliers") is not None:
        proof = proof_from(entry["multipliers"])
        try:
            proved = proof.bound(Problem(game, group))
        except Refusal as refusal:
            complaints.append(f"the {proof.name} does not go through: {str(refusal).rstrip('.')}")
    if comparison.gain_interval is not None and (proved or engine.name == "exact"):
        comparison = comparison.without_tolerance()
    return response_of(game, group, engine.outcome().utilities, witness, comparison, proved), complaints


def _measured(engine: Engine, client: int, witness: Strategy, statements: int) -> Any:
    if engine.name == "exact" and is_linear(witness):
        return engine.compare(client, witness)
    simulator: Any = engine if engine.name == "simulation" else choose_engine(engine.game, "simulation")
    return simulator.compare(client, witness, statements=statements)


def _notes(notes: tuple[str, ...], scenario: Scenario, engine: Engine) -> Iterator[str]:
    yield from (note for note in notes if note.startswith("Not covered:"))
    if engine.name == "simulation":
        from gametools.proofs.convex.bound import caveat

        yield "The gains were simulated again on the file's seed, and are estimates wherever training is random."
        yield from filter(None, [caveat(scenario.game)])
