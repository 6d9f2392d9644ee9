"""What ``equilibrium`` returns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from gametools.base.report import Cell, Report, Table
from gametools.base.text import client_label, interval_text, number
from gametools.base.verdict import STATUS_CODES
from gametools.checking.result import ScenarioResult, data_notes, engine_note
from gametools.game.strategy import Vectors
from gametools.tables.summary import DataSummary


def _is_known(cell: Cell) -> bool:
    return cell is not None and not (isinstance(cell, float) and math.isnan(cell))


@dataclass(frozen=True, kw_only=True, repr=False)
class Equilibrium(ScenarioResult):
    """Where best responses led. ``scalings`` is an equilibrium to within ``proved_regret``."""

    status: str
    summary: str
    engine: str
    engine_reason: str
    order: str
    damping: float
    tolerance: float
    """The largest regret that counts as converged."""
    iterations: int
    period: int | None
    """Of a cycle, in iterations."""
    names: tuple[str, ...]
    scalings: Vectors
    """Client × round: the last entry of ``path``."""
    utilities: tuple[float, ...]
    losses: tuple[float, ...]
    payments: tuple[float, ...]
    global_loss: float
    """The mean of the clients' losses."""
    truthful_utilities: tuple[float, ...]
    truthful_global_loss: float
    regret: tuple[float, ...]
    """What each client was found to gain by leaving ``scalings`` alone."""
    regret_interval: tuple[tuple[float, float] | None, ...]
    regret_bound: tuple[float | None, ...]
    proved_regret: float | None
    """The largest ``regret_bound``, if every client has one."""
    unbounded: tuple[bool, ...]
    unrestricted_regret: tuple[float, ...] | None
    """With one client's other lies, which the scenario allows and a profile cannot hold."""
    path: tuple[Vectors, ...]
    """Iteration × client × round, from the start."""
    regret_path: Vectors
    """Iteration × client: the regret found when the client came to move on from that entry of ``path``."""
    notes: tuple[str, ...]
    data: DataSummary | None

    @property
    def exit_code(self) -> int:
        return STATUS_CODES[self.status]

    def report(self) -> Report:
        columns = {name: cells for name, cells in self._columns() if any(map(_is_known, cells))}
        table = Table(tuple(columns), tuple(zip(*columns.values(), strict=True)))
        loss = (
            f"The global loss is {number(self.global_loss)}, against {number(self.truthful_global_loss)} "
            "under truthful play."
        )
        engine = engine_note(self.engine, self.engine_reason)
        return Report(
            self.summary, (table,), (*[loss] * _is_known(self.global_loss), *self.notes, *data_notes(self.data), engine)
        )

    def _columns(self) -> Iterator[tuple[str, list[Cell]]]:
        yield "client", [client_label(*each) for each in enumerate(self.names)]
        if all(min(row) == max(row) for row in self.scalings):
            yield "scaling", [row[0] for row in self.scalings]
        else:
            yield "least scaling", [min(row) for row in self.scalings]
            yield "largest scaling", [max(row) for row in self.scalings]
        yield "utility", list(self.utilities)
        yield "if all truthful", list(self.truthful_utilities)
        yield "regret", list(self.regret)
        yield "interval", [interval_text(interval) for interval in self.regret_interval]
        bounds = zip(self.regret_bound, self.unbounded, strict=True)
        yield "regret bound", ["unbounded" if endless else bound for bound, endless in bounds]
        yield "unrestricted regret", list(self.unrestricted_regret or ())
