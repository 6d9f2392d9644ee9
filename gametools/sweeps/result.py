"""A sweep's result: one row for each point of the grid and each client."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from gametools.base.errors import InputError, suggest
from gametools.base.report import Cell, Report, Table, cell_text
from gametools.base.result import Result
from gametools.base.text import client_label, printable
from gametools.tables.summary import DataSummary

if TYPE_CHECKING:
    import pandas as pd

FAILED = "error"
_MAX_CELL_CHARACTERS = 30_000  # a spreadsheet's cell holds little more
_DATA_COLUMNS = ("rows_read", "features_read", "rows_dropped")
_SUMMARY_COLUMNS = ("verdict", "worst client", "gain", "upper bound")
_POINTS_SHOWN = 40
_MESSAGES_SHOWN = 5
_MOST_LIES_NAMED = 3


class Row(NamedTuple):
    """What a check found for one client at one point. A point that failed has one row, with no client."""

    client: int | None = None
    name: str | None = None
    verdict: str = FAILED
    """The point's, over all clients that were checked."""
    gain: float | None = None
    upper_bound: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    unbounded: bool | None = None
    client_verdict: str | None = None
    worst_client: int | None = None
    truthful_utility: float | None = None
    reward_gain: float | None = None
    payment_change: float | None = None
    max_distortion: float | None = None
    diverged: int | None = None
    epsilon: float | None = None
    tolerance: float | None = None
    engine: str | None = None
    clients_checked: int | None = None
    warning: str | None = None
    error: str | None = None
    rows_read: int | None = None
    rows_dropped: int | None = None
    features_read: int | None = None
    coalition: str | None = None
    """The point's coalition with the largest gain, as in ``0 + 3``. The next three fields are that one's."""
    coalition_gain: float | None = None
    coalition_gain_low: float | None = None
    coalition_gain_high: float | None = None
    coalition_upper_bound: float | None = None
    """For every coalition that the point allows."""
    coalition_unbounded: bool | None = None
    coalitions_checked: int | None = None
    only_client: int | None = None
    """The client that was asked about, if not all were."""
    lies_checked: str | None = None
    """The lies that the verdict is about, in words."""


Rows = tuple[Row, ...]
BOOKKEEPING = ("code_digest", "checksum", "point", "sweep_format", "fingerprint")
ABSOLUTE_FOLDER = re.compile(
    r"""(?<![^\s'"(\[=])"""  # at the start of a word
    r"(/|[A-Za-z]:[/\\]+|\\{2,})"  # a root, a drive or a server
    r"""((?!\s)[^/\\'":\n]*[^/\\'":\s][/\\]+)+"""
)
"""The folders of an absolute path within a text, on any system. Their names may have spaces inside."""


def one_line(text: str) -> str:
    """Text as a row holds it. With no line breaks inside rows, a torn row is always the file's last line."""
    line = printable(text).replace("\n", "\\n")
    return line if len(line) <= _MAX_CELL_CHARACTERS else line[: _MAX_CELL_CHARACTERS - 1] + "…"


def shareable(message: str) -> str:
    """A message as a row holds it. Rows are sent to others, so a file is named without its folders."""
    return one_line(ABSOLUTE_FOLDER.sub("", message))


def coalition_of(row: dict[str, Any]) -> list[dict[str, Any]]:
    """The row with its coalitions' bracket in place of its client's, if the point has coalitions."""
    names = "gain", "gain_low", "gain_high", "upper_bound", "unbounded"
    return [{**row, **{name: row[f"coalition_{name}"] for name in names}}] if row.get("coalition") else []


def result_columns(keys: tuple[str, ...]) -> tuple[str, ...]:
    """The columns after the keys. A varied ``epsilon`` is among the keys, and is not repeated."""
    return tuple(name for name in Row._fields if name not in keys)


@dataclass(frozen=True, kw_only=True, repr=False)
class SweepResult(Result):
    """The rows of a sweep, in the grid's order: the last key changes fastest, and then the client."""

    keys: tuple[str, ...]
    rows: tuple[dict[str, Cell], ...]
    """Each has the varied keys and the fields of ``Row``."""
    points: int
    failed: int
    resumed: int
    """Points that were read from ``out`` and not computed again."""
    outdated: int
    """Points that ``out`` had, and that were computed again since the code behind them may have changed."""
    only_client: int | str | None
    """The client that was asked about, if not all were: its number, or a name where the clients vary."""
    out: str | None
    other_points: int
    """Points that ``out`` keeps from earlier grids. They are not among ``rows``."""
    data: DataSummary | None = None
    """What was read from the scenario's table, unless that may differ between points."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.keys, *result_columns(self.keys))

    @property
    def worst_rows(self) -> tuple[dict[str, Cell], ...]:
        """One row for each point: that of the client its verdict turns on, or of a coalition's first member."""
        return tuple(row for row in self.rows if row["client"] == row["worst_client"])

    @property
    def lies_certified(self) -> str:
        """The lies that the certified points cover, as a phrase that follows "by". It is empty if there are none."""
        lies = list(dict.fromkeys(str(row["lies_checked"]) for row in self.rows if row["verdict"] == "certified"))
        if len(lies) < 2:
            return "".join(lies)
        more = f"; or {len(lies) - _MOST_LIES_NAMED:,} more" * (len(lies) > _MOST_LIES_NAMED)
        return f"that point's lies ({'; or '.join(lies[:_MOST_LIES_NAMED])}{more})"

    @property
    def exit_code(self) -> int:
        return 2 if self.failed == self.points else 0

    def to_frame(self) -> "pd.DataFrame":
        """One row per point and client. A number that does not exist is NaN."""
        import pandas as pd

        floats = [name for name in result_columns(self.keys) if Row.__annotations__[name] == float | None]
        return pd.DataFrame(list(self.rows), columns=self.columns).astype(dict.fromkeys(floats, float))

    def table(self, columns: Sequence[str] | None = None, pivot: str | None = None) -> Table:
        """One row per point, or with ``pivot`` one per setting of the other keys. See `to_latex`."""
        names = (*self.keys, *_SUMMARY_COLUMNS)
        points = [dict(zip(names, self._summary(rows), strict=True)) for rows in self._by_point()]
        for name in columns or ():
            if name not in names:
                raise InputError(f"A sweep's table has no column {name!r}. {suggest(str(name), names)}")
        if pivot is None:
            table = Table(shown := tuple(columns or names), tuple(tuple(map(point.get, shown)) for point in points))
        else:
            table = self._pivoted(points, [name for name in columns or ["gain"] if name not in self.keys], pivot)
        if self.only_client is None:
            return table
        return Table((*table.columns, "only client"), tuple((*row, self.only_client) for row in table.rows))

    def to_latex(
        self,
        *,
        columns: Sequence[str] | None = None,
        digits: int = 4,
        labels: Mapping[str, str] | None = None,
        pivot: str | None = None,
    ) -> str:
        """A ``tabular`` with one row per point. It needs the booktabs package.

        Parameters
        ----------
        columns
            Those to show, in order: varied keys, ``"verdict"``, ``"worst client"``, ``"gain"`` and ``"upper bound"``.
        digits, labels
            The significant digits of a gain or a bound, and new headings for some columns, as for any result.
        pivot
            A varied key whose values become the columns. Each setting of the other keys is then a row, and the cells
            hold ``columns``, by default the gain.
        """
        return replace(self.table(columns, pivot), settings=self.keys).to_latex(None, digits, labels)

    def _pivoted(self, points: list[dict[str, Cell]], shown: list[str], pivot: str) -> Table:
        if pivot not in self.keys:
            raise InputError(f"The sweep did not vary {pivot!r}. {suggest(str(pivot), self.keys)}")
        others = [key for key in self.keys if key != pivot]
        rows: dict[tuple[Cell, ...], list[Cell]] = {}
        for point in points:
            rows.setdefault(tuple(point[key] for key in others), []).extend(point[name] for name in shown)
        values = dict.fromkeys(point[pivot] for point in points)
        headers = [f"{value:.12g}" if isinstance(value, float) else cell_text(value) for value in values]
        headers[0] = f"{pivot} = {headers[0]}"
        headers = [f"{header}: {name}" if len(shown) > 1 else header for header in headers for name in shown]
        return Table((*others, *headers), tuple((*setting, *cells) for setting, cells in rows.items()))

    def _by_point(self) -> Iterator[tuple[dict[str, Any], ...]]:
        first = 0
        while first < len(self.rows):
            count = int(self.rows[first]["clients_checked"] or 1)
            yield self.rows[first : first + count]
            first += count

    def report(self) -> Report:
        table, notes = (self.table(), [*self._messages("error", "Failed"), *self._messages("warning", "Warning")])
        if self.points > _POINTS_SHOWN:
            notes.insert(0, f"The table shows the first {_POINTS_SHOWN} points.")
        if self.data is not None:
            notes.append(self.data.sentence())
        elif any(row["rows_read"] for row in self.rows):
            counts = ([row[name] for row in self.rows if row["rows_read"]] for name in _DATA_COLUMNS)
            notes.append("A point read {} rows and {} features, and dropped {}.".format(*map(_span, counts)))
        if self.out is not None:
            notes.append(self._about_the_file())
        return Report(self._headline(), (Table(table.columns, table.rows[:_POINTS_SHOWN]),), tuple(notes))

    def _headline(self) -> str:
        verdicts = Counter("failed" if row["verdict"] == FAILED else row["verdict"] for row in self.worst_rows)
        tally = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        sentences = [f"Swept {_points(self.points)}: {tally}."]
        if self.only_client is not None:
            sentences.append(f"Only client {self.only_client} was checked.")
        if lies := self.lies_certified:
            who = "no client can" if self.only_client is None else "that client cannot"
            sentences.append(f"Where certified, {who} gain more than ε by {lies}.")
        return " ".join(sentences)

    def _summary(self, rows: tuple[dict[str, Any], ...]) -> tuple[Cell, ...]:
        """The worst client's or coalition's gain, and the bound that holds for them all."""
        row = next(each for each in rows if each["client"] == each["worst_client"])
        who, gain = None if row["client"] is None else client_label(row["client"], row["name"]), row["gain"]
        brackets = [*rows, *coalition_of(row)]
        if row.get("coalition") and row["coalition_gain"] > max(each["gain"] or 0 for each in rows):
            who, gain = row["coalition"], row["coalition_gain"]
        bounds = [each["upper_bound"] for each in brackets]
        is_unbounded = any(each["unbounded"] for each in brackets)
        bound = "unbounded" if is_unbounded else None if None in bounds else max(bounds)
        return (*(row[key] for key in self.keys), row["verdict"], who, gain, bound)

    def _messages(self, column: str, word: str) -> list[str]:
        """Each distinct message once, with the first point that gave it."""
        rows = sorted((row for row in self.worst_rows if row[column]), key=lambda row: str(row[column]))
        lines = []
        for message, group in groupby(rows, key=lambda row: row[column]):
            first, *others = group
            place = ", ".join(f"{key} = {cell_text(first[key])}" for key in self.keys)
            lines.append(f"{word} at {place}{f' and {len(others):,} more' if others else ''}: {message}")
        hidden = len(lines) - _MESSAGES_SHOWN
        return lines[:_MESSAGES_SHOWN] + [f"The {column} column has {hidden:,} other messages."] * (hidden > 0)

    def _about_the_file(self) -> str:
        text = f"The rows are in {self.out}."
        if self.resumed:
            text += f" It already had {_points(self.resumed)} of this grid."
        if self.outdated:
            text += f" It had {_points(self.outdated)} from code that may since have changed, now computed again."
        if self.other_points:
            text += f" After them it keeps {_points(self.other_points)} from outside this grid."
        if self.failed:
            text += " Running the sweep again retries what failed."
        return text


def _span(counts: list[Any]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _points(count: int) -> str:
    return f"{count:,} point{'' if count == 1 else 's'}"
