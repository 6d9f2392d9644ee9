"""What was read from a table, as every result on it says."""

from dataclasses import dataclass

_MOST_NAMED = 20


@dataclass(frozen=True)
class DataSummary:
    """``rows`` counts those used, held-out ones included, and ``dropped`` the incomplete ones left out."""

    rows: int
    dropped: int
    features: tuple[str, ...]

    def sentence(self) -> str:
        count, names = len(self.features), list(self.features)
        if count > _MOST_NAMED:
            names[_MOST_NAMED - 3 : -3] = [f"… {count - _MOST_NAMED:,} more …"]
        dropped = f" ({self.dropped:,} more dropped as incomplete)" if self.dropped else ""
        return f"Read {self.rows:,} rows{dropped} and {count:,} feature{'s' * (count != 1)}: {', '.join(names)}."
