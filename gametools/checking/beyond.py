"""What lies outside a certificate: the best lie of one client that the scenario's restriction rules out."""

import dataclasses

from gametools.checking.groups import groups_of
from gametools.checking.respond import respond
from gametools.checking.response import Response
from gametools.checking.verdict import least_gain
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.select import choose_engine
from gametools.game.actions import ActionSet
from gametools.game.rules import Game

MAX_ENTRIES_OF_A_MESSAGE = 4_000_000
"""Rounds × the state's size². Past it the best message takes minutes and gigabytes, and only scalings are tried."""


def unrestricted(game: Game) -> Game:
    """The same game, in which a client acts alone and may send any message."""
    return dataclasses.replace(game, messages="any", schedule="per-round", max_noise=0.0, coalition=1)


def best_beyond(game: Game, client: int | None = None) -> Response | None:
    """The best message of any one client, or of ``client``. ``None`` if the game restricts no lie.

    The exact engine works that message out. The simulator gives the best of a short search, silence included.
    """
    if game.messages == "any":
        return None
    engine = choose_engine(unrestricted(game))
    groups = groups_of(engine.game, client, engine.name)
    if not isinstance(engine, ExactEngine):
        findings = respond(engine, groups, prove=False, short=True)
    elif engine.entries_per_client > MAX_ENTRIES_OF_A_MESSAGE:
        any_scaling = dataclasses.replace(engine.game, messages="scaled", actions=ActionSet())
        findings = respond(ExactEngine(any_scaling), groups, prove=False)
    else:
        from gametools.checking.exact.messages import most_tempted

        findings = respond(engine, most_tempted(engine, groups))
    return max(findings.responses, key=lambda response: (response.unbounded, least_gain(response)))
