"""What lies outside a certificate: the best lie of one client that the scenario's restriction rules out."""

import dataclasses

from gametools.checking.groups import groups_of
from gametools.checking.respond import respond
from gametools.checking.response import Response
from gametools.checking.verdict import least_gain
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.select import choose_engine
from gametools.game.rules import Game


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
    if isinstance(engine, ExactEngine):
        from gametools.checking.exact.messages import most_tempted

        findings = respond(engine, most_tempted(engine, groups))
    else:
        findings = respond(engine, groups, prove=False, short=True)
    return max(findings.responses, key=lambda response: (response.unbounded, least_gain(response)))
