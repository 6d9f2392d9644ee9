"""A scenario: the user's settings, and the game that they describe."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gametools.base.arrays import Array, frozen, one_each
from gametools.base.errors import InputError, require_at_most, require_format
from gametools.base.limits import MAX_NUMBERS
from gametools.base.report import Report, Table
from gametools.game.domains import Domain, build_domain
from gametools.game.fields import Section, brief, keys_by_table, numbers, suggest_key
from gametools.game.flower.server import FlowerServer, flower_strategy_of
from gametools.game.game import Game
from gametools.game.population import Population, build_population
from gametools.game.pytorch.model import torch_model_of
from gametools.game.regularity import curvature_of, lipschitz_of
from gametools.game.schedules import STEP_SCHEDULES, log_constants
from gametools.game.settings import ClientSettings, Deviation, Payment, Prior, Protocol, Simulation, rule_class
from gametools.payments.rule import Federation

SCENARIO_FORMAT = 1
SECTIONS: dict[str, type[Section]] = {
    kind.section: kind for kind in (ClientSettings, Protocol, Payment, Prior, Deviation, Simulation)
}
PLUGIN_KEYS = (("clients", "model"), ("protocol", "aggregator"), ("payment", "rule"))

SectionType = TypeVar("SectionType", bound=Section)
_BESIDE_ACCOUNTS = ("reward_weights", "message", "rule", "prior_std", "coalition")
"""The features of a game that a rule with accounts can serve, whatever the lies."""
_FLOAT32 = float(np.finfo(np.float32).eps)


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
        game, lipschitz = _game_of(*sections, self.epsilon)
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
        return (
            f"Scenario({self.clients.to_dict()['model']}: {game.clients} clients, dimension {game.dimension}, "
            f"{game.rounds} rounds, {game.lies.label}, epsilon {self.epsilon:g})"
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
    return {key: value for key, value in payment.items() if key in rule_class(rule, formula).keys}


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


def _game_of(
    clients: ClientSettings,
    given_protocol: Protocol | None,
    payment: Payment,
    prior: Prior,
    deviation: Deviation,
    simulation: Simulation,
    epsilon: float,
) -> tuple[Game, float | None]:
    """The game, and the L inside its payment schedule if that is a named one.

    Here the keys of different tables are checked against each other, and names become numbers.
    """
    protocol = _protocol_of(clients, given_protocol)
    population = build_population(clients)
    size = population.count * protocol.rounds
    require_at_most(size, MAX_NUMBERS, "Clients × protocol.rounds", "Use fewer clients or rounds.")
    start = one_each(protocol.start, population.dimension, "protocol.start", "coordinate")
    torch_model = torch_model_of(clients.model)
    if "start" not in protocol.model_fields_set and torch_model is not None:
        start = torch_model.start
    for key, count in ("protocol.participation", protocol.participation), ("deviation.coalition", deviation.coalition):
        if (count or 0) > population.count:
            raise InputError(f"{key} is {count}, but there are only {population.count} clients. Lower it.")
    present = protocol.participation or population.count
    aggregator, proximal = protocol.aggregator, protocol.proximal
    if flower_strategy_of(aggregator) is not None:
        aggregator = _flower_server(protocol, population, present, start, torch_model and torch_model.module)
        start, proximal = aggregator.start, aggregator.proximal or proximal
    domain = build_domain(protocol.domain, start)
    if isinstance(protocol.step_size, str):
        steps = STEP_SCHEDULES[protocol.step_size](curvature_of(population), population.count, protocol.rounds)
    else:
        steps = one_each(protocol.step_size, protocol.rounds, "protocol.step_size", "round")
    reward_weights = _reward_weights(clients.reward_weights, population.count)
    rule = rule_class(payment.rule, payment.formula)
    constants, lipschitz = np.zeros(len(steps)), None
    if rule.tuned_by == "constant":
        constants, lipschitz = _constants(payment, population, reward_weights, start, domain, steps)
    if prior.optima_std and population.quadratics is None:
        raise InputError("prior.optima_std moves the optima of quadratic losses. Remove it, or use ridge.")
    if present == 1 and constants.any():
        raise InputError("A payment needs two clients in each round. Raise protocol.participation, or pay nothing.")
    if protocol.aggregator == "krum" and protocol.byzantine >= present:
        raise InputError(
            f"protocol.byzantine is {protocol.byzantine}, but a round has only {present} message{'s' * (present > 1)}. "
            "Lower it."
        )
    federation = Federation(
        clients=population.count,
        present=present,
        start=frozen(start),
        step_sizes=frozen(steps),
        message_units=frozen(steps) if protocol.message == "delta" else np.ones(len(steps)),
        loss_scale=population.loss_scale,
        curvatures=lambda: None if population.quadratics is None else population.quadratics.curvature,
    )
    game = Game(
        population=population,
        start=frozen(start),
        step_sizes=frozen(steps),
        constants=frozen(constants),
        rule=rule.of({key: getattr(payment, key) for key in rule.keys}, federation),
        lies=deviation.lies,
        trim=protocol.trim,
        byzantine=protocol.byzantine,
        clip=protocol.clip,
        momentum_on=protocol.momentum_on,
        epsilon=epsilon,
        simulation=simulation,
        reward_weights=reward_weights,
        domain=domain,
        aggregator=aggregator,
        weights=_weights(protocol, population, present),
        momentum=protocol.momentum,
        server_step=protocol.server_step,
        participation=None if present == population.count else present,
        local_steps=protocol.local_steps,
        proximal=proximal if protocol.local_steps > 1 else 0.0,  # the first local step starts at θ_t
        message=protocol.message,
        prior_std=prior.optima_std,
        coalition=deviation.coalition,
    )
    if game.rule.accounts and (features := game.unsupported(*_BESIDE_ACCOUNTS, *game.lies.features)):
        raise InputError(
            f"{game.rule.title.capitalize()} needs plain FedSGD with everyone present, but {'; '.join(features)}. "
            'Change that, or use payment.rule = "audited-groves".'
        )
    return game, lipschitz


def _protocol_of(clients: ClientSettings, protocol: Protocol | None) -> Protocol:
    if clients.model == "mean":
        if protocol is not None:
            raise InputError('The "mean" model has one round and takes no [protocol] table. Remove the table.')
        return Protocol(rounds=1, step_size=1.0)
    if protocol is None:
        raise InputError("The [protocol] table is missing. Add it, with protocol.rounds and protocol.step_size.")
    return protocol


def _flower_server(protocol: Protocol, population: Population, present: int, start: Array, module: Any) -> FlowerServer:
    """The strategy, once no key of the ``protocol`` contradicts it."""
    if protocol.momentum or protocol.server_step != 1:
        raise InputError(
            "A Flower strategy takes the server's step itself. Remove protocol.momentum and protocol.server_step, "
            "and use a strategy that has them, such as FedAvgM."
        )
    given = protocol.weights
    if given is None:  # Flower's clients report their rows
        given = np.ones(()) if population.learners is None else "rows"
    examples = _sizes(given, population, present)
    server = FlowerServer(protocol.aggregator, start, module, examples, present, protocol.rounds)
    if "start" in protocol.model_fields_set and not np.allclose(server.start, start, rtol=_FLOAT32, atol=0):
        raise InputError(
            "protocol.start is not the Flower strategy's initial_parameters. Remove it, or make them equal."
        )
    if "proximal" in protocol.model_fields_set and server.proximal not in (None, protocol.proximal):
        raise InputError(
            f"protocol.proximal is {protocol.proximal:g}, but the Flower strategy sends its clients "
            f"{server.proximal}. Remove the key."
        )
    return server


def _weights(protocol: Protocol, population: Population, present: int) -> Array | None:
    """Those of the mean, unless they are equal."""
    if protocol.weights is None or flower_strategy_of(protocol.aggregator) is not None:
        return None
    if protocol.aggregator != "mean":
        raise InputError(
            'protocol.weights needs protocol.aggregator = "mean" or a Flower strategy. Remove one of them.'
        )
    weights = _sizes(protocol.weights, population, present)
    return None if np.all(weights == weights[0]) else frozen(weights)


def _sizes(given: Array | str, population: Population, present: int) -> Array:
    if not isinstance(given, str):
        weights = one_each(given, population.count, "protocol.weights", "client")
    elif population.learners is not None:
        weights = np.array([len(rows.target) for rows in population.learners.rows.training], dtype=float)
    else:
        raise InputError('protocol.weights = "rows" needs clients with data. Give one weight per client.')
    if np.sum(weights == 0) >= present:
        raise InputError(f"protocol.weights could be 0 for all {present} clients present. Give fewer weights of 0.")
    return weights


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
