"""The base of every result: strict JSON, a frame, a booktabs table, and a readable print."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from gametools.base.report import Report, Table

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
NOT_IN_JSON = {"json": False}
"""Field metadata for what only Python callers get, such as SymPy objects."""


def to_plain(value: Any) -> Any:
    """``value`` in JSON's types: NaN becomes null, infinity "inf", and a fraction its text."""
    if hasattr(value, "saved"):  # it keeps something out of files
        return to_plain(value.saved())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = (field for field in dataclasses.fields(value) if field.metadata.get("json", True))
        return {field.name: to_plain(getattr(value, field.name)) for field in fields}
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return to_plain(value.tolist())
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, Fraction):
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


class Result:
    """Subclasses are ``@dataclass(frozen=True, kw_only=True, repr=False)`` and write ``report``.

    Their fields are the JSON's keys.
    """

    format = FORMAT

    def report(self) -> Report:
        raise NotImplementedError

    @property
    def exit_code(self) -> int:
        return 0

    def table(self) -> Table:
        """The rows that ``to_frame`` and ``to_latex`` export."""
        report = self.report()
        return report.tables[0] if report.tables else Table(("result",), ((report.headline,),))

    def to_dict(self) -> dict[str, Any]:
        return {"format": self.format, **to_plain(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        table = self.table()
        return pd.DataFrame(list(table.rows), columns=list(table.columns))

    def to_latex(
        self, *, columns: Sequence[str] | None = None, digits: int = 4, labels: Mapping[str, str] | None = None
    ) -> str:
        """A ``tabular`` that needs the booktabs package.

        Parameters
        ----------
        columns
            Those to show, in order, by their printed names. By default all.
        digits
            How many significant digits a computed number keeps.
        labels
            New headings for some columns, such as ``{"gain": "gain $G_i$"}``. They are written as text, but for what
            stands between dollar signs.
        """
        return self.table().to_latex(columns, digits, labels)

    def __repr__(self) -> str:
        return self.report().to_text()

    def _repr_html_(self) -> str:
        return self.report().to_html()
