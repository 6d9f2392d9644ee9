"""Checking one point, in such a way that its rows do not depend on where it runs."""

import re
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from gametools.base.errors import GametoolsWarning, InputError
from gametools.base.progress import on_progress
from gametools.base.threads import thread_pools
from gametools.checking.check import check
from gametools.checking.explanation import lies_covered
from gametools.checking.response import Response
from gametools.checking.result import CheckResult
from gametools.checking.verdict import judge
from gametools.files.scenario import load
from gametools.game.scenario import Scenario, with_changes
from gametools.one_round.commands.check import WAYS_TO_GAIN, GameCheck
from gametools.one_round.commands.check import check as check_game
from gametools.one_round.game import OneRoundGame
from gametools.one_round.game_file import is_game
from gametools.sweeps.fingerprint import Parts, fingerprint
from gametools.sweeps.result import Row, Rows, one_line, shareable
from gametools.tables.columns import cells_hidden
from gametools.tables.summary import DataSummary

_FLOATS = ("gain", "upper_bound", "truthful_utility", "reward_gain", "payment_change", "max_distortion")


@dataclass(frozen=True)
class Job:
    """What all points of a sweep share."""

    tables: dict[str, Any]
    client: int | str | None
    engine: str
    thorough: bool = False

    def scenario_at(self, changes: Mapping[str, Any]) -> Scenario:
        return Scenario.from_dict(with_changes(self.tables, changes))

    def game_at(self, changes: Mapping[str, Any]) -> OneRoundGame | None:
        """If the point is a one-round game. That of a function has all its keys among the ``changes``."""
        if not is_game(self.tables or changes):
            return None
        return load(self.tables, overrides=changes) if self.tables else load(changes)

    def fingerprint(self, keys: Iterable[str], parts: Callable[[Any], Parts] | None = None) -> str:
        """It names the sweep that varies these keys. ``parts`` is as for `fingerprint`."""
        client = None if self.client is None else str(self.client)
        effort = ["thorough"] if self.thorough else []
        return f"s{fingerprint([self.tables, client, self.engine, sorted(keys), *effort], parts)}"


def failure(message: str) -> Rows:
    return (Row(error=shareable(message)),)


def cause_of(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    # A library that cannot convert a cell quotes it, as when the user's function reads a table itself.
    text = re.sub("'.*'", "'…'", str(error)) if isinstance(error, ValueError | TypeError) else error
    return f"{type(error).__name__}: {text}"


def check_point(job: Job, changes: Mapping[str, Any]) -> Rows:
    with _conditions.held() as warned, on_progress(None), cells_hidden():
        try:
            if game := job.game_at(changes):
                return (_game_row(check_game(game, ())),)
            scenario = job.scenario_at(changes)
            result = check(scenario, job.client, engine=job.engine, thorough=job.thorough)
        except (Exception, SystemExit) as error:
            return failure(cause_of(error))
    warning = shareable(" ".join(dict.fromkeys(warned))) or None
    return tuple(_row(result, response, scenario.game.population.data, warning) for response in result.clients)


def _row(result: CheckResult, response: Response, data: DataSummary | None, warning: str | None) -> Row:
    numbers: dict[str, Any] = {name: getattr(response, name) for name in _FLOATS}
    numbers["gain_low"], numbers["gain_high"] = response.gain_interval or (None, None)
    numbers.update(epsilon=result.epsilon, tolerance=result.tolerance)
    numbers = {name: None if value is None else float(value) for name, value in numbers.items()}
    if data is not None:
        numbers.update(rows_read=data.rows, rows_dropped=data.dropped, features_read=len(data.features))
    return Row(
        client=int(response.client),
        name=one_line(response.name) or None,
        verdict=result.verdict,
        unbounded=bool(response.unbounded),
        client_verdict=judge([response], result.epsilon).verdict,
        worst_client=int(result.worst_client if result.only_client is None else response.client),
        diverged=int(response.diverged),
        engine=result.engine,
        clients_checked=len(result.clients),
        warning=warning,
        only_client=result.only_client,
        lies_checked=lies_covered(result.source.game),
        **numbers,
        **_on_coalitions(result),
    )


def _game_row(result: GameCheck) -> Row:
    """The claim that the verdict turns on, with the bound that holds for all that are claimed."""
    worst, bounds = result.claims[result.worst_claim], [result.claims[name].upper_bound for name in result.claimed]
    player = (worst.witness and worst.witness.player) or 0
    return Row(
        client=player,
        name=result.worst_claim,
        verdict=result.verdict,
        gain=worst.gain,
        upper_bound=None if None in bounds else max(filter(None, bounds), default=0.0),
        unbounded=False,
        client_verdict=result.verdict,
        worst_client=player,
        epsilon=result.epsilon,
        engine=worst.method,
        clients_checked=1,
        warning=one_line("; ".join(worst.notes)) or None,
        lies_checked=", or ".join(WAYS_TO_GAIN[name] for name in result.claimed),
    )


def _on_coalitions(result: CheckResult) -> dict[str, Any]:
    if not result.coalitions:
        return {}
    best = max(result.coalitions, key=lambda each: each.gain)
    bounds = [each.upper_bound for each in result.coalitions if each.upper_bound is not None]
    low, high = map(float, best.gain_interval) if best.gain_interval else (None, None)
    return {
        "coalition": one_line(best.label),
        "coalition_gain": float(best.gain),
        "coalition_gain_low": low,
        "coalition_gain_high": high,
        "coalition_upper_bound": float(max(bounds)) if len(bounds) == result.coalitions_allowed else None,
        "coalition_unbounded": any(each.unbounded for each in result.coalitions),
        "coalitions_checked": len(result.coalitions),
    }


class _Conditions:
    """One BLAS thread, since sums depend on their number, and warnings collected for each point.

    Both are settings of the whole process, so the first point to start makes them and the last to
    finish undoes them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._warned: dict[int, list[str]] = {}
        self._undo = ExitStack()

    @contextmanager
    def held(self) -> Iterator[list[str]]:
        thread = threading.get_ident()
        try:
            with self._lock:
                self._warned[thread] = []
                if len(self._warned) == 1:
                    self._apply()
            yield self._warned[thread]
        finally:
            with self._lock:
                self._warned.pop(thread, None)
                if not self._warned:
                    self._undo.close()

    def _apply(self) -> None:
        self._undo.enter_context(thread_pools().limit(limits=1))
        self._undo.enter_context(warnings.catch_warnings())
        # The caller's "error" filters would fail a point here that a worker finishes.
        warnings.filters = [entry for entry in warnings.filters if entry[0] != "error"]
        warnings.simplefilter("always", GametoolsWarning)
        show = warnings.showwarning

        def collect(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
            warned = self._warned.get(threading.get_ident())
            if warned is not None and issubclass(category, GametoolsWarning):
                warned.append(str(message))
            else:
                show(message, category, *place, **more)

        warnings.showwarning = collect  # type: ignore[assignment]


_conditions = _Conditions()
