"""One round of a strategy under each of Flower's two interfaces, by direct calls: no server, channel or telemetry.

A strategy is asked to configure the round, because many note the current model there. Whom it samples is ignored.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from flwr import app, common
from flwr.server.client_manager import SimpleClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.supercore.task_identity import TaskIdentity

from gametools.base.arrays import Array

Model = dict[str, Array]
_SERVER_NODE, _FIRST_CLIENT_NODE = 1, 2
_MOST_POLLS = 10
_SAMPLING = {"fraction_train": 1.0, "min_train_nodes": 0, "min_available_nodes": 0}


class Reply(NamedTuple):
    client: int
    examples: float
    model: Model


class Answer(NamedTuple):
    arrays: list[Array] | None
    """The next model, in the order of the one given; ``None`` keeps that one."""
    config: dict[str, Any]
    """What the strategy told the clients."""


def initialise(strategy: Any) -> list[Array] | None:
    """Prepares our copy as a server would, and returns the first model if the strategy brings one."""
    if hasattr(strategy, "aggregate_fit"):
        initial = strategy.initialize_parameters(_Clients([]))
        return None if initial is None else common.parameters_to_ndarrays(initial)
    while strategy is not None:  # it would wait for ever for nodes that the game does not have
        vars(strategy).update({key: value for key, value in _SAMPLING.items() if key in vars(strategy)})
        strategy = getattr(strategy, "strategy", None)
    return None


def play_round(strategy: Any, number: int, model: Model, replies: Sequence[Reply]) -> Answer:
    return (_fit if hasattr(strategy, "aggregate_fit") else _train)(strategy, number, model, replies)


@contextmanager
def without_a_server() -> Iterator[None]:
    """Silences Flower's log, and sets the identity that a server would, without which no message can be made."""
    logger = logging.getLogger("flwr")
    was_disabled, identity = logger.disabled, (TaskIdentity._task_id, TaskIdentity._run_id, TaskIdentity._node_id)
    logger.disabled, TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = True, 1, 1, _SERVER_NODE
    try:
        yield
    finally:
        logger.disabled = was_disabled
        TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = identity


class _Client(ClientProxy):
    def _unreachable(self, *arguments: Any, **keywords: Any) -> Any:
        raise RuntimeError("a simulated client answers no call but the round's training")

    get_properties = get_parameters = fit = evaluate = reconnect = _unreachable


class _Clients(SimpleClientManager):
    """Every sample is those who are present, and nobody is waited for."""

    def __init__(self, present: Sequence[int]) -> None:
        super().__init__()
        self.clients = {str(client): _Client(str(client)) for client in present}

    def wait_for(self, num_clients: int, timeout: int = 0) -> bool:
        return True

    def sample(self, num_clients: int, min_num_clients: int | None = None, criterion: Any = None) -> list[Any]:
        return list(self.clients.values())


def _fit(strategy: Any, number: int, model: Model, replies: Sequence[Reply]) -> Answer:
    """For ``flwr.server.strategy``."""
    clients, done = _Clients([reply.client for reply in replies]), common.Status(common.Code.OK, "")
    orders = strategy.configure_fit(number, common.ndarrays_to_parameters(list(model.values())), clients)
    results = [
        (proxy, common.FitRes(done, common.ndarrays_to_parameters(list(reply.model.values())), reply.examples, {}))
        for proxy, reply in zip(clients.clients.values(), replies, strict=True)
    ]
    parameters, _ = strategy.aggregate_fit(number, results, [])
    arrays = None if parameters is None else common.parameters_to_ndarrays(parameters)
    return Answer(arrays, dict(orders[0][1].config) if orders else {})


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


def _train(strategy: Any, number: int, model: Model, replies: Sequence[Reply]) -> Answer:
    """For ``flwr.serverapp.strategy``."""
    nodes, config = [_FIRST_CLIENT_NODE + reply.client for reply in replies], app.ConfigRecord()
    orders = list(strategy.configure_train(number, _record(model), config, _Grid(nodes)))
    told = [item for order in orders[:1] for record in order.content.config_records.values() for item in record.items()]
    inner = strategy
    while hasattr(inner, "strategy"):
        inner = inner.strategy
    arrays_key, weight_key = (
        getattr(inner, "arrayrecord_key", "arrays"),
        getattr(inner, "weighted_by_key", "num-examples"),
    )
    messages = []
    for node, reply in zip(nodes, replies, strict=True):
        order = app.Message(app.RecordDict(), dst_node_id=node, message_type=app.MessageType.TRAIN)
        content = {arrays_key: _record(reply.model), "metrics": app.MetricRecord({weight_key: reply.examples})}
        messages.append(app.Message(app.RecordDict(content), reply_to=order))
    record, _ = strategy.aggregate_train(number, messages)
    if record is None:
        return Answer(None, dict(told))
    # A strategy that builds its record from a list numbers the arrays anew.
    names = model if set(record) == set(model) else record
    return Answer([record[name].numpy() for name in names], dict(told))
