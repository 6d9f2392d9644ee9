"""The base of every result that carries its scenario."""

from dataclasses import dataclass, field
from typing import Any

from gametools.base.result import NOT_IN_JSON, Result, to_plain
from gametools.game.scenario import Scenario


@dataclass(frozen=True, kw_only=True, repr=False)
class ScenarioResult(Result):
    source: Scenario = field(metadata=NOT_IN_JSON, compare=False)

    @property
    def scenario(self) -> dict[str, Any]:
        return self.source.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "scenario": to_plain(self.scenario)}
