"""One round of a strategy under each of Flower's two interfaces, by direct calls: no server, channel or telemetry.

A strategy is asked to configure the round, because many note the current model there. Any sample that it draws is
everyone who is present.
"""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from flwr import app, common
from flwr.server.client_manager import SimpleClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.supercore.task_identity import TaskIdentity

from gametools.base.arrays import Array
from gametools.game.flower.isolation import UnplayableError

Model = dict[str, Array]
_SERVER_NODE, _FIRST_CLIENT_NODE = 1, 2
_MOST_POLLS = 10
_SAMPLING = {"fraction_train": 1.0, "min_train_nodes": 0, "min_available_nodes": 0}
_FLOAT32 = 1e-6
_ANOTHER_MODEL = "sends a client another model than the one that it last returned, which is where all train here"


class Reply(NamedTuple):
    client: int
    examples: float
    model: Model


class StrategyAnswer(NamedTuple):
    arrays: list[Array] | None
    """The next model, in the order of the one given; ``None`` keeps that one."""
    config: dict[str, Any]
    """What the strategy told the clients."""
    asked: int
    """How many of them it asked to train."""


def initialise(strategy: Any) -> list[Array] | None:
    """Prepares our copy as a server would, and returns the first model if the strategy brings one."""
    for layer in layers_of(strategy):
        # It would wait for ever for nodes that the game does not have, and look for metrics that nobody reports.
        unused = _SAMPLING | {"fit_metrics_aggregation_fn": None, "train_metrics_aggr_fn": _no_metrics}
        vars(layer).update({key: value for key, value in unused.items() if key in vars(layer)})
    initial = strategy.initialize_parameters(_Clients([])) if hasattr(strategy, "aggregate_fit") else None
    return None if initial is None else common.parameters_to_ndarrays(initial)


def layers_of(strategy: Any) -> list[Any]:
    """The strategy, and those that it wraps."""
    inner = getattr(strategy, "strategy", None)
    is_wrapper = hasattr(inner, "aggregate_fit") or hasattr(inner, "aggregate_train")
    return [strategy, *(layers_of(inner) if is_wrapper else [])]


def _no_metrics(*arguments: Any) -> Any:
    return app.MetricRecord()


def play_round(strategy: Any, number: int, model: Model, replies: Sequence[Reply], only_asked: bool) -> StrategyAnswer:
    """With ``only_asked``, the reply of a client that was not asked to train is dropped."""
    return (_fit if hasattr(strategy, "aggregate_fit") else _train)(strategy, number, model, replies, only_asked)


@contextmanager
def without_a_server() -> Iterator[None]:
    """Silences Flower's log, and sets the identity that a server would, without which no message can be made."""
    logger, records = logging.getLogger("flwr"), vars(sys.modules[app.ArrayRecord.__module__])
    was_disabled, identity = logger.disabled, (TaskIdentity._task_id, TaskIdentity._run_id, TaskIdentity._node_id)
    logger.disabled, TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = True, 1, 1, _SERVER_NODE
    # Flower collects all garbage after it empties a record, which makes a round of Bulyan take a second.
    collector, records["gc"] = records.get("gc"), SimpleNamespace(collect=lambda: 0)
    try:
        yield
    finally:
        logger.disabled, records["gc"] = was_disabled, collector
        TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = identity


def _require_same(sent: list[Array], model: Model) -> None:
    pairs = zip(sent, model.values(), strict=False)
    if len(sent) != len(model) or not all(a.shape == b.shape and np.allclose(a, b, _FLOAT32, 0) for a, b in pairs):
        raise UnplayableError(_ANOTHER_MODEL)


class _Client(ClientProxy):
    def _unreachable(self, *arguments: Any, **keywords: Any) -> Any:
        raise RuntimeError("a simulated client answers no call but the round's training")

    get_properties = get_parameters = fit = evaluate = reconnect = _unreachable


class _Clients(SimpleClientManager):
    """Every sample is all who are present and meet its criterion, and nobody is waited for."""

    def __init__(self, present: Sequence[int]) -> None:
        super().__init__()
        self.clients = {str(client): _Client(str(client)) for client in present}

    def wait_for(self, num_clients: int, timeout: int = 0) -> bool:
        return True

    def sample(self, num_clients: int, min_num_clients: int | None = None, criterion: Any = None) -> list[Any]:
        return [client for client in self.clients.values() if criterion is None or criterion.select(client)]


def _fit(strategy: Any, number: int, model: Model, replies: Sequence[Reply], only_asked: bool) -> StrategyAnswer:
    """For ``flwr.server.strategy``."""
    clients, done = _Clients([reply.client for reply in replies]), common.Status(common.Code.OK, "")
    current = common.ndarrays_to_parameters(list(model.values()))
    orders = strategy.configure_fit(number, current, clients) or []
    for _, order in orders:
        if order.parameters is not current:
            _require_same(common.parameters_to_ndarrays(order.parameters), model)
    asked = {proxy.cid for proxy, _ in orders}
    results = [
        (proxy, common.FitRes(done, common.ndarrays_to_parameters(list(reply.model.values())), reply.examples, {}))
        for proxy, reply in zip(clients.clients.values(), replies, strict=True)
        if proxy.cid in asked or not only_asked
    ]
    parameters = strategy.aggregate_fit(number, results, [])[0] if results else None
    arrays = None if parameters is None else common.parameters_to_ndarrays(parameters)
    return StrategyAnswer(
        arrays, {key: value for _, order in orders for key, value in order.config.items()}, len(asked)
    )


class _Grid:
    """It lists the nodes, and carries no message."""

    def __init__(self, nodes: list[int]) -> None:
        self._nodes, self._polls = nodes, 0

    def get_node_ids(self) -> list[int]:
        self._polls += 1
        if self._polls > _MOST_POLLS + len(self._nodes):
            raise RuntimeError(f"it keeps waiting for more nodes than the {len(self._nodes)} that a round has")
        return list(self._nodes)


def _record(model: Model) -> Any:
    return app.ArrayRecord({name: app.Array(array) for name, array in model.items()})


def _train(strategy: Any, number: int, model: Model, replies: Sequence[Reply], only_asked: bool) -> StrategyAnswer:
    """For ``flwr.serverapp.strategy``."""
    nodes, current = [_FIRST_CLIENT_NODE + reply.client for reply in replies], _record(model)
    orders = list(strategy.configure_train(number, current, app.ConfigRecord(), _Grid(nodes)) or [])
    inner = layers_of(strategy)[-1]
    arrays_key, weight_key = (
        getattr(inner, "arrayrecord_key", "arrays"),
        getattr(inner, "weighted_by_key", "num-examples"),
    )
    told = {}
    for content in {id(order.content): order.content for order in orders}.values():
        if (sent := content.get(arrays_key, current)) is not current:
            _require_same(_arrays_of(sent, model), model)
        for config in content.config_records.values():
            told.update(config)
    asked, messages = {order.metadata.dst_node_id for order in orders}, []
    for node, reply in zip(nodes, replies, strict=True):
        if node in asked or not only_asked:
            order = app.Message(app.RecordDict(), dst_node_id=node, message_type=app.MessageType.TRAIN)
            content = {arrays_key: _record(reply.model), "metrics": app.MetricRecord({weight_key: reply.examples})}
            messages.append(app.Message(app.RecordDict(content), reply_to=order))
    record, _ = strategy.aggregate_train(number, messages)
    return StrategyAnswer(None if record is None else _arrays_of(record, model), told, len(asked))


def _arrays_of(record: Any, model: Model) -> list[Array]:
    """In the order of the ``model``. A strategy that builds its record from a list numbers the arrays anew."""
    return [record[name].numpy() for name in (model if set(record) == set(model) else record)]
