"""Points that gametools 0.1 saved, brought to today's form as they are read. Nothing else knows of them.

Such a point has no code digest. It gets today's if today's code is known to give the same answer, and is otherwise
computed again.
"""

import itertools
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gametools.base.errors import GametoolsWarning, InputError
from gametools.checking.explanation import lies_covered
from gametools.files.plugins import Plugin
from gametools.game.fields import describe
from gametools.game.scenario import SECTIONS, Scenario, with_changes
from gametools.sweeps.check_point import Job
from gametools.sweeps.code_digest import UNKNOWN, reaches_out
from gametools.sweeps.csv_format import SavedPoint
from gametools.sweeps.fingerprint import Parts, instructions_of, parts_of
from gametools.sweeps.grid import Point, point_id
from gametools.sweeps.result import FAILED, Row, shareable
from gametools.sweeps.scenarios import digests_of

_LEFT_OUT_AT = {
    "clients.missing": "refuse",
    "protocol.momentum": 0,
    "protocol.message": "gradient",
    "protocol.momentum_on": "messages",
    "protocol.byzantine": 1,
    "protocol.server_step": 1,
    "protocol.proximal": 0,
    "payment.balance": True,
    "payment.tau": 1,
    "payment.floor": 0,
    "prior.optima_std": 0,
    "deviation.messages": "scaled",
    "deviation.coalition": 1,
}
"""The digests of 0.1 left out these keys where they had these values. A key that it lacked belongs here too."""
_UPGRADE_STEPS = {"deviation.scalings": "|a|>=1", "protocol.momentum_on": "gradients"}
"""A scenario that was written for 0.1 may since have gained these, to mean what it meant."""
_TABLE_KEYS = ("clients.features", "clients.labels", "clients.encoding")
"""It may also have gained these, with any value, to have its table read."""
_PURE_MODULES = {"numpy", "scipy", "math", "functools", "itertools", "dataclasses", "typing", "__future__"}
_WORDS = {"certified", "violated", "no-violation-found", "inconclusive", "exact", "simulation"}


class Migration:
    def __init__(self, path: Path, job: Job, keys: tuple[str, ...], grid: list[Point]) -> None:
        self._path, self._job, self._keys, self._grid = path, job, keys, grid

    @cached_property
    def fingerprints(self) -> set[str]:
        """Those that 0.1 may have given this sweep."""
        found, as_read = set(), _with_codes_as_numbers(self._job.tables)
        for left_out in _ways_to_leave_out(_by_dotted_key(as_read)):
            tables = with_changes(as_read, dict.fromkeys(left_out))
            tables = {name: table for name, table in tables.items() if name != "prior" or table}
            found.add(replace(self._job, tables=tables).fingerprint(self._keys, _without_attributes))
        return found

    def apply(self, points: dict[str, SavedPoint], code_digests: Mapping[str, str]) -> dict[str, SavedPoint]:
        """``points`` under today's ids. One from outside the grid stays as it is, until a grid has it."""
        old = {name: saved for name, saved in points.items() if not saved.code_digest}
        if not old:
            return points
        in_grid = {name: point for point in self._grid for name in self._ids_of(point)}
        doubted = _doubted({name: saved for name, saved in old.items() if not saved.has_checksums})
        migrated = {name: saved for name, saved in points.items() if name not in old}
        for name, saved in old.items():
            point = in_grid.get(name)
            saved = replace(saved, rows=tuple(map(self._row, saved.rows)))
            if point is not None and saved.rows[0].verdict != FAILED:
                saved = self._vouched_for(saved, point, code_digests[point.id])
            migrated[point.id if point else name] = replace(saved, code_digest=UNKNOWN) if name in doubted else saved
        if count := len(doubted & in_grid.keys()):
            message = f"{self._path} has no checksums, and a spreadsheet may have rounded or changed its values."
            warnings.warn(f"{message} Points computed again: {count:,}.", GametoolsWarning, stacklevel=2)
        return migrated

    def _ids_of(self, point: Point) -> set[str]:
        """The point of a function is known by its whole scenario, and so has several ids as a sweep has."""
        if self._job.tables:
            return {point.id}
        digests = digests_of(point.changes)
        kept = (digests.keys() - left_out for left_out in _ways_to_leave_out(point.changes))
        return {point.id, *(point_id(point.digests, sorted(digests[key] for key in keys)) for keys in kept)}

    def _row(self, row: Row) -> Row:
        """The messages of 0.1 named folders, and a failure's could quote a table's cell."""
        error = row.error and "This point failed. Sweep it again to see why."
        only_client = None if self._job.client is None else row.client
        return row._replace(warning=row.warning and shareable(row.warning), error=error, only_client=only_client)

    def _vouched_for(self, saved: SavedPoint, point: Point, code_digest: str) -> SavedPoint:
        try:
            with warnings.catch_warnings(action="ignore"):  # its rows have them
                scenario = self._job.scenario_at(point.changes)
        except InputError:
            return replace(saved, code_digest=UNKNOWN)
        if not scenario.deviation.names_its_lies:
            raise InputError(
                f"{self._path} is about scalings with |a| ≥ 1, but a scenario that restricts no lie now means any "
                'message. The file is left as it was. To resume it, write scalings = "|a|>=1" under [deviation]; to '
                "check any message, give the sweep another file."
            )
        rows = tuple(row._replace(lies_checked=lies_covered(scenario.game)) for row in saved.rows)
        holds = _is_unchanged(scenario, rows[0]) and not any(_was_misjudged(row, scenario.epsilon) for row in rows)
        return replace(saved, rows=rows, code_digest=code_digest if holds else UNKNOWN)


def _by_dotted_key(tables: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{name}.{key}": value for name in tables.keys() & SECTIONS for key, value in tables[name].items()}


def _ways_to_leave_out(settings: Mapping[str, Any]) -> list[set[str]]:
    """The keys that 0.1 did not digest, for each set of upgrade steps that the scenario may have taken since."""
    always = {key for key, value in _LEFT_OUT_AT.items() if settings.get(key) == value}
    steps = [key for key, value in _UPGRADE_STEPS.items() if settings.get(key) == value]
    steps += [key for key in _TABLE_KEYS if key in settings]
    return [always.union(taken) for count in range(len(steps) + 1) for taken in itertools.combinations(steps, count)]


def _with_codes_as_numbers(tables: dict[str, Any]) -> dict[str, Any]:
    """0.1 read a feature such as the postcode 02139 as a number at once. Today it stays text until it is used."""
    clients = tables.get("clients", {})
    if not clients.get("features") or not clients["data"].read_with:
        return tables
    frame = clients["data"].frame.copy()
    for name in frame.columns.intersection(clients["features"]):
        with suppress(ValueError):
            frame[name] = frame[name].astype(float)
    return with_changes(tables, {"clients.data": frame})


def _without_attributes(value: Any) -> Parts:
    parts = parts_of(value)
    return parts[:-1] if parts[0] == "function" else parts


def _is_unchanged(scenario: Scenario, row: Row) -> bool:
    """Whether the scenario is the game that ``row`` was about, and its fingerprint covered all that decides it."""
    game, data = scenario.game, scenario.game.population.data
    if game.momentum_on == "messages" and game.momentum and np.ptp(game.message_units):
        return False  # 0.1 kept the momentum on the gradients
    if scenario.clients.labels or (scenario.clients.features and data and len(data.features) != row.features_read):
        return False
    return all(
        _is_self_contained(value) if isinstance(value, Plugin) else not str(describe(value)).startswith("<")
        for value in _by_dotted_key(scenario.given()).values()
    )


def _is_self_contained(plugin: Plugin) -> bool:
    code = compile(plugin.source, plugin.reference, "exec")
    imported = {step.argval.partition(".")[0] for step in instructions_of(code) if step.opname == "IMPORT_NAME"}
    return imported <= _PURE_MODULES and not reaches_out(code)


def _was_misjudged(row: Row, epsilon: float) -> bool:
    """0.1 could find no violation beside a witness above ε."""
    return row.verdict == "no-violation-found" and max(row.gain or 0, row.coalition_gain or 0) > epsilon


def _doubted(unchecked: Mapping[str, SavedPoint]) -> set[str]:
    """The points without checksums that show signs of change. A spreadsheet keeps 15 digits at most."""
    rows = [(point, row) for point, saved in unchecked.items() for row in saved.rows]
    numbers = (value for _, row in rows for value in row._replace(epsilon=None) if isinstance(value, float))
    rounded = all(value == float(f"{value:.15g}") for value in numbers)
    return {point for point, row in rows if row.verdict != FAILED and (rounded or not _is_coherent(row))}


def _is_coherent(row: Row) -> bool:
    if not {row.verdict, row.client_verdict, row.engine} <= _WORDS:
        return False
    if row.gain is None or row.reward_gain is None or row.payment_change is None:
        return row.gain is row.reward_gain is row.payment_change
    error = abs(row.reward_gain - row.payment_change - row.gain)
    return not error > 1e-12 * (abs(row.reward_gain) + abs(row.payment_change))
