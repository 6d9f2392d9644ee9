"""A scenario: the user's settings, checked against each other and resolved into a game."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gametools.base.arrays import Array, frozen
from gametools.base.errors import InputError, require_at_most, suggest
from gametools.base.limits import MAX_NUMBERS
from gametools.game.client_settings import ClientSettings
from gametools.game.domains import Domain, build_domain
from gametools.game.fields import Section, brief, numbers
from gametools.game.population import Population, build_population, one_each
from gametools.game.regularity import curvature_of, lipschitz_of
from gametools.game.rules import Game
from gametools.game.schedules import STEP_SCHEDULES, log_constants
from gametools.game.settings import Deviation, Payment, Protocol, Simulation

SCENARIO_FORMAT = 1
SECTIONS: dict[str, type[Section]] = {
    kind.section: kind for kind in (ClientSettings, Protocol, Payment, Deviation, Simulation)
}
_TOP_LEVEL_KEYS = ("format", "epsilon", *SECTIONS)

SectionType = TypeVar("SectionType", bound=Section)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Scenario:
    """A federated game and the gain that a check of it tolerates.

    Parameters
    ----------
    clients, protocol, payment, deviation, simulation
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
        epsilon: float = 0.01,
        folder: Path | None = None,
    ) -> None:
        vars(self).update(
            clients=_section(ClientSettings, clients),
            protocol=None if protocol is None else _section(Protocol, protocol),
            payment=_section(Payment, payment),
            deviation=_section(Deviation, deviation),
            simulation=_section(Simulation, simulation),
            epsilon=_epsilon(epsilon),
            folder=folder,
        )
        game, lipschitz = _resolve(self)
        vars(self).update(game=game, lipschitz=lipschitz)

    @classmethod
    def from_dict(cls, tables: Mapping[str, Any], *, folder: Path | None = None) -> "Scenario":
        """Build a scenario from the keys of a file."""
        for key in tables:
            if key not in _TOP_LEVEL_KEYS:
                homes = [name for name, kind in SECTIONS.items() if key in kind.model_fields]
                mend = f"It belongs under [{homes[0]}]." if homes else suggest(str(key), _TOP_LEVEL_KEYS)
                raise InputError(f"Unknown key {key}. {mend}")
        version = tables.get("format", SCENARIO_FORMAT)
        if type(version) is not int or version != SCENARIO_FORMAT:
            raise InputError(
                f"format is {brief(version)}, but this gametools reads format {SCENARIO_FORMAT}. "
                "Correct the key, or upgrade gametools."
            )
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
        if self.lipschitz:
            tables["payment"]["lipschitz"] = self.lipschitz
        return {"format": SCENARIO_FORMAT, "epsilon": self.epsilon, **tables}

    def replace(self, changes: Mapping[str, Any]) -> "Scenario":
        """A copy with some keys changed, as in ``scenario.replace({"payment.constant": 0.1})``."""
        return Scenario.from_dict(with_changes(self.given(), changes), folder=self.folder)

    def __repr__(self) -> str:
        game = self.game
        return (
            f"Scenario({self.clients.to_dict()['model']}: {game.clients} clients, dimension {game.dimension}, "
            f"{game.rounds} rounds, {game.actions}, epsilon {self.epsilon:g})"
        )


def with_changes(tables: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """``tables`` with each dotted key of ``changes`` set, or removed where its value is ``None``."""
    changed = dict(tables)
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


def _resolve(scenario: Scenario) -> tuple[Game, float | None]:
    protocol = _protocol_of(scenario)
    population = build_population(scenario.clients)
    size = population.count * protocol.rounds
    require_at_most(size, MAX_NUMBERS, "Clients × protocol.rounds", "Use fewer clients or rounds.")
    start = one_each(protocol.start, population.dimension, "protocol.start", "coordinate")
    domain = build_domain(protocol.domain, start)
    if isinstance(protocol.step_size, str):
        steps = STEP_SCHEDULES[protocol.step_size](curvature_of(population), population.count, protocol.rounds)
    else:
        steps = one_each(protocol.step_size, protocol.rounds, "protocol.step_size", "round")
    weights = _reward_weights(scenario.clients.reward_weights, population.count)
    constants, lipschitz = _constants(scenario.payment, population, weights, start, domain, steps)
    game = Game(
        population=population,
        reward_weights=weights,
        start=frozen(start),
        step_sizes=frozen(steps),
        domain=domain,
        aggregator=protocol.aggregator,
        trim=protocol.trim,
        local_steps=protocol.local_steps,
        rule=scenario.payment.rule,
        constants=frozen(constants),
        actions=scenario.deviation.actions,
        schedule=scenario.deviation.schedule,
        max_noise=scenario.deviation.max_noise,
        epsilon=scenario.epsilon,
        simulation=scenario.simulation,
    )
    return game, lipschitz


def _protocol_of(scenario: Scenario) -> Protocol:
    if scenario.clients.model == "mean":
        if scenario.protocol is not None:
            raise InputError('The "mean" model has one round and takes no [protocol] table. Remove the table.')
        return Protocol(rounds=1, step_size=1.0)
    if scenario.protocol is None:
        raise InputError("The [protocol] table is missing. Add it, with protocol.rounds and protocol.step_size.")
    return scenario.protocol


def _reward_weights(weights: Array | None, count: int) -> Array | None:
    if weights is None:
        return None
    if weights.shape != (count, count):
        raise InputError(
            f"clients.reward_weights has shape {weights.shape}. Give a row and a column for each of the "
            f"{count} clients."
        )
    return None if np.array_equal(weights, np.eye(count)) else weights


def _constants(
    payment: Payment, population: Population, weights: Array | None, start: Array, domain: Domain | None, steps: Array
) -> tuple[Array, float | None]:
    if payment.rule == "none":
        return np.zeros(len(steps)), None
    if not isinstance(payment.constant, str):
        return one_each(payment.constant, len(steps), "payment.constant", "round"), None
    assert payment.epsilon is not None
    lipschitz = payment.lipschitz or lipschitz_of(population, start, domain).of_rewards(weights, population.loss_scale)
    with np.errstate(over="ignore", invalid="ignore"):
        logs = log_constants(
            payment.constant, curvature_of(population), steps, population.count, lipschitz, payment.epsilon
        )
    if not logs.max() < math.log(sys.float_info.max):
        raise InputError(
            f'payment.constant = "{payment.constant}" reaches 1e{logs.max() / math.log(10):.0f}, beyond float64. '
            'Lower protocol.rounds or protocol.step_size, or use "contraction" or a number.'
        )
    return np.exp(logs), lipschitz
