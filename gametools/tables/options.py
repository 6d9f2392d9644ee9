"""The ``[clients]`` keys that bear on how a file is read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gametools.tables.columns import name_key


@dataclass(frozen=True)
class ReadOptions:
    target: str | None = None
    client_column: str | None = None
    features: Sequence[str] | None = None
    labels: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    decimal: str | None = None
    columns: Sequence[str] | None = None
    encoding: str | Sequence[str] | None = None
    missing: str = "refuse"
    is_classifier: bool = False

    @property
    def wanted(self) -> list[str]:
        """The names that the header must have: the target's first."""
        return [self.target or "target", *filter(None, [self.client_column])]

    def unused(self, names: Collection[str]) -> set[str]:
        """Those of a table's column ``names`` that are ignored, or that ``features`` leaves out."""
        if self.features is None:
            return columns_named(self.ignore, names)
        return set(names) - columns_named([*self.wanted, *self.features], names)

    def kept_as_text(self, names: Collection[str]) -> set[str]:
        return self.unused(names) | columns_named([*self.wanted[1:], *(self.labels or ())], names)


def columns_named(typed: Sequence[str], names: Collection[str]) -> set[str]:
    """A typed name that matches a column exactly does not also claim those that it only resembles."""
    exact = set(typed).intersection(names)
    loose = {name_key(name) for name in typed if name not in exact}
    return {name for name in names if name in exact or name_key(name) in loose}
