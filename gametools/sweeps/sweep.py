"""A check at every point of a grid over a scenario's keys or a function's parameters."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from numbers import Integral
from pathlib import Path
from typing import Any

from gametools.base.errors import InputError, require_at_most, suggest
from gametools.base.progress import announce
from gametools.engines.select import ENGINES
from gametools.game.fields import brief
from gametools.game.scenario import Scenario, require_scenario
from gametools.one_round.commands import only_for_scenarios
from gametools.one_round.game import OneRoundGame
from gametools.sweeps.check_point import Job, check_point, failure
from gametools.sweeps.cluster import connected, on_cluster
from gametools.sweeps.grid import Point, build_grid, lists_of
from gametools.sweeps.journal import Journal
from gametools.sweeps.result import FAILED, SweepResult, result_columns
from gametools.sweeps.scenarios import from_function, from_game, from_keys, shared_data
from gametools.sweeps.workers import Dispatcher, Finished

MAX_WORKERS = 512


def sweep(
    scenario: Scenario | OneRoundGame | Callable[..., Scenario | OneRoundGame],
    vary: Mapping[str, Iterable[Any]],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int = 1,
    executor: Executor | None = None,
    scheduler: str | None = None,
    client: int | str | None = None,
    engine: str = "auto",
    thorough: bool = False,
    allow_plugins: bool = False,
) -> SweepResult:
    """Check the scenario at every combination of the given values.

    A point that fails is recorded with its message, and the others go on. The rows are the same
    wherever they are computed.

    Parameters
    ----------
    scenario
        A scenario or a one-round game; or a function that gets a point's values as keywords and returns one.
        A game has one row for each point, whose ``name`` is the claim that its verdict turns on.
    vary
        Dotted keys, each with its values, as in ``{"payment.constant": [0, 0.1]}``. ``None`` removes a key.
        With a function, the keys are its parameters.
    out
        A CSV file that gets each point as it finishes. A point that it already has is reused if nothing has changed.
    workers
        Local processes. With 1, this process does the work.
    executor
        Any ``concurrent.futures`` executor, or a Dask ``Client``, in place of ``workers``. It is left open.
    scheduler
        The address of a Dask scheduler, in place of ``workers``.
    client
        Check this client of the game alone, by number or name.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    thorough
        As for ``check``.
    allow_plugins
        Run the Python files that the values name.
    """
    _require_one_place(workers, executor, scheduler)
    if engine not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. {suggest(str(engine), ENGINES)}")
    if hasattr(client, "submit"):
        raise InputError("client names a client of the game. Pass a Dask client as executor.")
    if out is not None and (not isinstance(out, str | os.PathLike) or "\0" in str(out)):
        raise InputError(f"out must be the path of a CSV file, not {brief(out)}.")
    lists, alone = lists_of(vary), client is not None
    if callable(scenario):
        tables, resolve = {}, from_function(scenario, lists, alone)
    elif isinstance(scenario, OneRoundGame):
        if alone or engine != "auto" or thorough:
            raise only_for_scenarios("client" if alone else "thorough" if thorough else "engine")
        tables, resolve = dict(scenario.tables), from_game(scenario, lists)
    else:
        tables, resolve = require_scenario(scenario).given(), from_keys(scenario, lists, alone, allow_plugins)
        if client is not None and not any(key.startswith("clients") for key in lists):
            client = scenario.game.find_client(client)
    job, keys, grid = Job(tables, client, engine, thorough), tuple(lists), build_grid(lists, resolve)
    file = None if out is None else Journal(Path(out), job, keys, grid)
    with ExitStack() as stack:
        if scheduler is not None:
            executor = stack.enter_context(connected(scheduler))
        found = {} if file is None else stack.enter_context(file.opened())
        resumed = len(found)
        finished = _finished(job, [point for point in grid if point.id not in found], workers, executor)
        announce("Checking points", resumed, len(grid))
        for point, rows in stack.enter_context(closing(finished)):
            if file is not None:
                file.append(point.id, rows)
            found[point.id] = rows
            announce("Checking points", len(found), len(grid))
    columns = result_columns(keys)
    return SweepResult(
        keys=keys,
        rows=tuple(
            dict(zip(keys, point.labels, strict=True)) | {name: getattr(row, name) for name in columns}
            for point in grid
            for row in found[point.id]
        ),
        points=len(grid),
        failed=sum(rows[0].verdict == FAILED for rows in found.values()),
        resumed=resumed,
        outdated=0 if file is None else file.outdated,
        only_client=client,
        out=None if file is None else str(file.path),
        other_points=0 if file is None else file.other_points,
        data=shared_data(scenario, keys) if isinstance(scenario, Scenario) else None,
    )


def _require_one_place(workers: Any, executor: Any, scheduler: Any) -> None:
    if isinstance(workers, bool) or not isinstance(workers, Integral) or int(workers) < 1:
        raise InputError(f"workers must be a whole number of at least 1, not {brief(workers)}.")
    require_at_most(int(workers), MAX_WORKERS, "The number of workers", "Use fewer, or a Dask cluster.")
    if (workers != 1) + (executor is not None) + (scheduler is not None) > 1:
        raise InputError("Workers, a scheduler and an executor exclude each other. Give one of them.")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures executor, not {brief(executor)}.")
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError(f"scheduler must be an address like tcp://127.0.0.1:8786, not {brief(scheduler)}.")


def _finished(job: Job, points: list[Point], workers: int, executor: Any) -> Finished:
    yield from ((point, failure(point.error)) for point in points if point.error)
    points = [point for point in points if not point.error]
    if not points:
        return
    if hasattr(executor, "get_executor"):
        yield from on_cluster(executor, job, points)
    elif executor is not None:
        yield from Dispatcher(job, points).on_executor(executor.submit)
    elif workers > 1:
        yield from Dispatcher(job, points).on_processes(int(workers))
    else:
        yield from ((point, check_point(job, point.changes)) for point in points)
