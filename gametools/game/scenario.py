"""A scenario: the user's settings, and the game that they describe."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from gametools.base.errors import InputError, require_format
from gametools.base.report import Report, Table
from gametools.game.client_settings import ClientSettings
from gametools.game.fields import Section, brief, keys_by_table, numbers
from gametools.game.key_names import suggest_key
from gametools.game.resolution import resolve
from gametools.game.rules import Game
from gametools.game.settings import Deviation, Payment, Prior, Protocol, Simulation, payment_keys

SCENARIO_FORMAT = 1
SECTIONS: dict[str, type[Section]] = {
    kind.section: kind for kind in (ClientSettings, Protocol, Payment, Prior, Deviation, Simulation)
}
PLUGIN_KEYS = (("clients", "model"), ("protocol", "aggregator"), ("payment", "rule"))

SectionType = TypeVar("SectionType", bound=Section)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Scenario:
    """A federated game and the gain that a check of it tolerates.

    Parameters
    ----------
    clients, protocol, payment, deviation, simulation, prior
        The tables of a scenario file, each as its object or as a dict. The mean game has no protocol.
    epsilon
        The gain that a check tolerates.
    folder
        Where the scenario's file lies; paths given later are relative to it.
    """

    clients: ClientSettings
    protocol: Protocol | None
    payment: Payment
    deviation: Deviation
    simulation: Simulation
    prior: Prior
    epsilon: float
    folder: Path | None
    lipschitz: float | None = field(init=False)
    """The L inside a named payment schedule."""
    game: Game = field(init=False)

    def __init__(
        self,
        clients: ClientSettings | Mapping[str, Any],
        protocol: Protocol | Mapping[str, Any] | None = None,
        payment: Payment | Mapping[str, Any] | None = None,
        deviation: Deviation | Mapping[str, Any] | None = None,
        simulation: Simulation | Mapping[str, Any] | None = None,
        *,
        prior: Prior | Mapping[str, Any] | None = None,
        epsilon: float = 0.01,
        folder: Path | None = None,
    ) -> None:
        vars(self).update(
            clients=_section(ClientSettings, clients),
            protocol=None if protocol is None else _section(Protocol, protocol),
            payment=_section(Payment, payment),
            deviation=_section(Deviation, deviation),
            simulation=_section(Simulation, simulation),
            prior=_section(Prior, prior),
            epsilon=_epsilon(epsilon),
            folder=folder,
        )
        sections = self.clients, self.protocol, self.payment, self.prior, self.deviation, self.simulation
        game, lipschitz = resolve(*sections, self.epsilon)
        vars(self).update(game=game, lipschitz=lipschitz)

    @classmethod
    def from_dict(cls, tables: Mapping[str, Any], *, folder: Path | None = None) -> "Scenario":
        """Build a scenario from a file's ``tables``. Paths given later are relative to ``folder``."""
        for key in tables:
            if key not in ("format", "epsilon", *SECTIONS):
                raise InputError(f"Unknown key {key}. {suggest_key(str(key), '', keys_by_table())}")
        require_format(tables.get("format", SCENARIO_FORMAT), SCENARIO_FORMAT, "format")
        if "clients" not in tables:
            raise InputError("The [clients] table is missing. `gametools examples` has scenarios to copy.")
        return cls(**{key: value for key, value in tables.items() if key != "format"}, folder=folder)

    def given(self) -> dict[str, Any]:
        """The tables as they were given, with frames and functions still objects."""
        sections = {name: getattr(self, name) for name in SECTIONS}
        tables = {name: section.given() for name, section in sections.items() if section is not None}
        return {"epsilon": self.epsilon, **tables}

    def to_dict(self) -> dict[str, Any]:
        """The tables as plain values, with every default and the schedule's L filled in."""
        sections = {name: getattr(self, name) for name in SECTIONS}
        tables = {name: section.to_dict() for name, section in sections.items() if section is not None}
        if self.protocol and "start" not in self.protocol.model_fields_set and self.game.start.any():
            tables["protocol"]["start"] = self.game.start.tolist()  # a model's own
        if self.lipschitz:
            tables["payment"]["lipschitz"] = self.lipschitz
        return {"format": SCENARIO_FORMAT, "epsilon": self.epsilon, **tables}

    def replace(self, changes: Mapping[str, Any]) -> "Scenario":
        """A copy with ``changes`` to some keys, such as ``{"payment.constant": 0.1}``. ``None`` removes a key."""
        return Scenario.from_dict(with_changes(self.given(), changes), folder=self.folder)

    def for_scalings(self) -> "Scenario":
        """The scenario as a command about scalings reads it: one that names no lies allows |a| ≥ 1."""
        return self if self.deviation.names_its_lies else self.replace({"deviation.messages": "scaled"})

    def _repr_html_(self) -> str:
        tables, given = self.to_dict(), self.given()
        keys = ((name, key) for name in SECTIONS for key in given.get(name, ()) if key in tables[name])
        rows = tuple((f"{name}.{key}", brief(tables[name][key])) for name, key in keys)
        return Report(repr(self), (Table(("key", "value"), rows),)).to_html()

    def __repr__(self) -> str:
        game = self.game
        lies = game.actions if game.messages == "scaled" else f"{game.messages} messages"
        return (
            f"Scenario({self.clients.to_dict()['model']}: {game.clients} clients, dimension {game.dimension}, "
            f"{game.rounds} rounds, {lies}, epsilon {self.epsilon:g})"
        )


def with_changes(tables: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """``tables`` with each dotted key of ``changes`` set, or removed where its value is ``None``."""
    changed = dict(tables)
    if isinstance(payment := changed.get("payment"), Mapping):
        changed["payment"] = _without_old_rule(payment, changes.get("payment.rule"), changes.get("payment.formula"))
    for dotted, value in changes.items():
        *parents, last = str(dotted).split(".")
        table = changed
        for parent in parents:
            child = table.get(parent, {})
            if not isinstance(child, Mapping):
                raise InputError(f"Cannot set {dotted}: {parent} is not a table. Use SECTION.KEY.")
            table[parent] = table = dict(child)
        table[last] = value
        if value is None:
            del table[last]
    return changed


def _without_old_rule(payment: Mapping[str, Any], rule: object, formula: object) -> Mapping[str, Any]:
    """A new rule does not inherit the keys that only the old one took."""
    if rule is None and formula is None:
        return payment
    return {key: value for key, value in payment.items() if key in payment_keys(rule, formula)}


def require_scenario(scenario: object) -> Scenario:
    if not isinstance(scenario, Scenario):
        raise InputError(f"Expected a Scenario, not {brief(scenario)}. Open a file with gametools.load first.")
    return scenario


def _section(kind: type[SectionType], value: Any) -> SectionType:
    if isinstance(value, kind):
        return value
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{kind.section} must be a table, [{kind.section}], not {brief(value)}.")
    return kind(**{str(key): item for key, item in (value or {}).items()})


def _epsilon(value: Any) -> float:
    try:
        return float(numbers(value, 0, least=0, largest=sys.float_info.max))
    except ValueError as error:
        raise InputError(f"epsilon {error}.") from None
