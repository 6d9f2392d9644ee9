"""``verify``: every gain, bound and verdict of a proof file, worked out again with no search."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.base.verdict import Verdict
from gametools.checking.discrepancies import false_claims, false_claims_about, members_of
from gametools.checking.explanation import beyond_sentence, not_covered
from gametools.checking.precision import in_balls, settled
from gametools.checking.proof_file import BUNDLED_FOLDER, BUNDLED_PREFIX, digest_of, digest_of_file
from gametools.checking.respond import unrestricted
from gametools.checking.response import (
    NO_CHANGE,
    NO_SAMPLED_CHANGE,
    BestResponses,
    Group,
    Response,
    response_of,
    response_table,
)
from gametools.checking.result import CheckResult, conclude, with_alone_utilities
from gametools.checking.witness import read_result, strategy_from
from gametools.engines.exact.arithmetic import balls
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine, engine_for
from gametools.files.saved import scenario_as_saved
from gametools.game.game import Game
from gametools.game.given import checked_strategy
from gametools.game.scenario import Scenario
from gametools.game.strategy import Strategy
from gametools.proofs.problem import BestResponseProblem, Refusal
from gametools.proofs.verifier import proof_from

_MEND = "Save one with `gametools check SCENARIO --proof FILE`."
_IN_BALLS = "It holds in floats; `check --rigorous --proof FILE` keeps only the proofs that intervals can repeat."
_MOST_SHOWN = 12
_PROTOCOLS = {
    "messages": "The proof is about FedAvgM, whose server keeps its momentum on the deltas.",
    "gradients": (
        "The proof is about a server that divides each delta by its step before it adds the momentum "
        '(protocol.momentum_on = "gradients"). That is not FedAvgM, which needs a check of its own.'
    ),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Verification(Result):
    """Whether a proof file's claims hold. All but ``failures`` is as it was worked out again."""

    valid: bool
    verdict: Verdict | None = None
    summary: str | None = None
    only_client: int | None = None
    """The client that the proof is about, if it is not about all."""
    rigorous: bool
    clients: tuple[Response, ...] = ()
    coalitions: tuple[Response, ...] = ()
    beyond: Response | None = None
    """The file's lie from outside those that it certifies, replayed."""
    failures: tuple[str, ...]
    notes: tuple[str, ...] = ()
    next_line: str | None = field(default=None, metadata=NOT_IN_JSON)

    @property
    def exit_code(self) -> int:
        return 0 if self.valid else 1

    def report(self) -> Report:
        shown = sorted(self.coalitions, key=lambda each: -each.gain)[:_MOST_SHOWN]
        tables = tuple(response_table(tuple(rows), self.only_client) for rows in (self.clients, shown) if rows)
        if self.valid:
            how = " in interval arithmetic" * self.rigorous
            headline = f"valid: the file's gains and bounds hold{how}, and the verdict is {self.summary}"
            return Report(headline, tables, self.notes, self.next_line)
        more = len(self.failures) - _MOST_SHOWN
        rest = (*self.failures[1:_MOST_SHOWN], *[f"There are {more} more failures."] * (more > 0))
        return Report(f"invalid: {self.failures[0]}", tables, rest)

    def table(self) -> Table:
        responses = *self.clients, *self.coalitions
        return response_table(responses, self.only_client) if responses else super().table()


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
    if "tables" not in claimed:  # every proof lists them, even if there are none
        raise InputError(f"{path} is a result, which holds no multipliers to verify. A proof does. {_MEND}")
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
    if (protocol := tables.get("protocol")) is not None:
        # A proof names this key wherever it matters, except one of the first release, which had only these.
        tables["protocol"] = {"momentum_on": "gradients", **protocol}
    names = [] if named is None else [named] if isinstance(named, str) else named
    listed = claimed["tables"]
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
        scenario = scenario_as_saved(tables, claimed.get("data"), folder, allow_plugins)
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
    if not engine.is_exact and not claimed.get("shares_runs"):
        from gametools.engines.simulation.engine import Simulator

        engine = Simulator(game, shares_runs=False)
    entries, only = [*claimed["clients"], *claimed.get("coalitions", ())], claimed.get("only_client")
    groups = [_group_of(entry, game) for entry in entries]
    if len(set(groups)) < len(groups):
        raise ValueError("it lists a client or a coalition twice")
    if not entries or (only is not None and (type(only) is not int or any(only not in group for group in groups))):
        raise ValueError("it lists other clients than it was asked about")
    responses: list[tuple[Response, Response]] = []
    for group, entry in zip(groups, entries, strict=True):
        announce("Working the claims out again", len(responses), len(entries))
        response, complaints = _worked_out(engine, group, entry, len(entries))
        confirmed = in_balls(game, response, None) if rigorous else settled(engine, response)
        failures += [f"For {response.subject}, {complaint}." for complaint in complaints]
        if response.proved and not confirmed.proved:
            failures.append(
                f"For {response.subject}, interval arithmetic does not confirm the {response.proof}. {_IN_BALLS}"
            )
        responses.append((response, confirmed))
    plain, result = (
        conclude(scenario, engine, only, BestResponses(found, ""), rigorous) for found in zip(*responses, strict=True)
    )
    if any("alone_utility" in entry for entry in entries):
        result = with_alone_utilities(result, engine)
    failures += false_claims(claimed, result, plain)
    beyond, complaints = _replayed_beyond(claimed.get("beyond"), game, len(result.clients))
    failures += [f"For the lie beyond those certified, {complaint}." for complaint in complaints]
    # A replay cannot show that no larger lie was found, so only a lie above ε is put into words.
    is_shown = result.verdict == "certified" and beyond is not None and beyond.gain > game.epsilon
    return Verification(
        valid=not failures,
        verdict=result.verdict,
        summary=result.summary,
        only_client=only,
        rigorous=rigorous,
        clients=result.clients,
        coalitions=result.coalitions,
        beyond=beyond,
        failures=tuple(failures),
        notes=tuple(_notes(claimed, result)),
        next_line=beyond_sentence(beyond, game) if is_shown else None,
    )


def _replayed_beyond(entry: dict[str, Any] | None, game: Game, statements: int) -> tuple[Response | None, list[str]]:
    if entry is None:
        return None, []
    if game.lies.is_unrestricted or len(group := _group_of(entry, game)) > 1:
        raise ValueError("its beyond is not one client's lie outside those allowed")
    engine = choose_engine(unrestricted(game))
    rough, complaints = _worked_out(engine, group, entry, statements)
    response = settled(engine, rough)
    return response, [*complaints, *false_claims_about(entry, response, rough, game.epsilon)]


def _group_of(entry: dict[str, Any], game: Game) -> Group:
    group = members_of(entry)
    is_sound = all(type(member) is int and 0 <= member < game.clients for member in group)
    if not is_sound or list(group) != sorted(set(group)):
        raise ValueError("it does not list distinct clients of the game")
    return group


def _worked_out(
    engine: Engine, group: tuple[int, ...], entry: dict[str, Any], statements: int
) -> tuple[Response, list[str]]:
    """The response that the entry's witness and multipliers give, and whatever is wrong with those."""
    game, complaints, proved = engine.game, [], None
    truth = Strategy.joint(group, [Strategy.of(np.ones(game.rounds))] * len(group))
    comparison = NO_CHANGE if engine.is_exact else NO_SAMPLED_CHANGE
    try:
        witness = checked_strategy(game, strategy_from(entry["witness"]))
        if witness.players(group[0]) != group or not game.allows(witness):
            raise InputError("the scenario does not allow it")
        if witness != truth:
            comparison = engine_for(witness, engine).compare(group[0], witness, statements=statements)
    except InputError as error:
        witness = truth
        complaints.append(f"the witness is not valid: {str(error).rstrip('.')}")
    if entry.get("multipliers") is not None:
        proof = proof_from(entry["multipliers"])
        try:
            proved = proof.bound(BestResponseProblem(game, group))
        except Refusal as refusal:
            complaints.append(f"the {proof.name} does not go through: {str(refusal).rstrip('.')}")
    if comparison.gain_interval is not None and (proved or engine.is_exact):
        comparison = comparison.without_tolerance()
    return response_of(game, group, engine.outcome().utilities, witness, comparison, proved), complaints


def _notes(claimed: dict[str, Any], result: CheckResult) -> Iterator[str]:
    game = result.source.game
    if game.message == "delta" and game.momentum and np.ptp(game.step_sizes):
        yield _PROTOCOLS[game.momentum_on]
    if result.verdict == "certified":
        yield not_covered(game, result.only_client)
    if claimed.get("summary") != result.summary:
        yield "The file's own summary is worded otherwise. Rely on the one above, since sentences are not checked."
    if result.engine == "simulation":
        from gametools.proofs.convex.bound import caveat

        yield "The gains were simulated again on the file's seed, and are estimates wherever training is random."
        yield from filter(None, [caveat(game)])
