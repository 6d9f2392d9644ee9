"""What was read from a table, as every result on it says."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

_MOST_NAMED = 20


class Feature(NamedTuple):
    """A column of numbers, or the 0/1 feature of one ``label`` in a column."""

    column: str
    label: str | None = None

    def __str__(self) -> str:
        return self.column if self.label is None else f"{self.column}={self.label}"


@dataclass(frozen=True)
class DataSummary:
    """``rows`` counts those used, held-out ones included, and ``dropped`` the incomplete ones left out."""

    rows: int
    dropped: int
    features: tuple[str, ...]
    """In the model's order. A name such as ``smoker=yes`` holds a cell, so only Python callers get these."""
    columns: tuple[str, ...] = ()
    """The features' columns, each once."""
    labels: dict[str, int] = field(default_factory=dict, hash=False)
    """How many features each column of labels gives."""
    encoding: str | tuple[str, ...] | None = None
    """Of a table saved as text: one for each file, where they differ."""

    @classmethod
    def of(cls, rows: int, dropped: int, features: Sequence[Feature], encoding: str | tuple[str, ...] | None) -> Self:
        columns = tuple(dict.fromkeys(feature.column for feature in features))
        labels = Counter(feature.column for feature in features if feature.label is not None)
        return cls(rows, dropped, tuple(map(str, features)), columns, dict(labels), encoding)

    def saved(self) -> dict[str, Any]:
        """As a file holds it: files are sent to others, so with no cell of the table."""
        read = {"rows": self.rows, "dropped": self.dropped, "features": list(self.columns), "labels": self.labels}
        return read | {"encoding": list(self.encoding) if isinstance(self.encoding, tuple) else self.encoding}

    def agrees_with(self, claimed: object) -> bool:
        """Whether a file's ``data`` is this. The first release saved the features' full names, and no more."""
        return claimed in (self.saved(), {"rows": self.rows, "dropped": self.dropped, "features": list(self.features)})

    def sentence(self) -> str:
        count = len(self.features)
        names = [f"{name} ({self.labels[name]:,} labels)" if name in self.labels else name for name in self.columns]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 3 : -3] = [f"… {len(names) - _MOST_NAMED:,} more …"]
        dropped = f" ({self.dropped:,} more dropped as incomplete)" if self.dropped else ""
        features = f"{count:,} feature{'s' * (count != 1)}: {', '.join(names)}"
        return f"Read {self.rows:,} rows{dropped} and {features}.{encoding_note(self.encoding)}"


def encoding_note(encoding: str | tuple[str, ...] | None) -> str:
    """A sentence about any encoding but UTF-8, since it may be a wrong guess."""
    if encoding in (None, "utf-8"):
        return ""
    names = encoding if isinstance(encoding, str) else ", ".join(encoding or ())
    return f" The text was read as {names}; if names look garbled, set clients.encoding."
