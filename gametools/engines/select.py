"""Which engine serves a game, and why."""

from gametools.base.errors import InputError, suggest
from gametools.engines.exact.mechanism import obstacles
from gametools.engines.interface import Engine
from gametools.game.game import Game
from gametools.game.scenario import Scenario, require_scenario
from gametools.game.strategy import Strategy

ENGINES = ("auto", "exact", "simulation")


def engine_reason(engine: Engine) -> str:
    if engine.is_exact:
        return "the losses are quadratic and the updates linear, so expectations need no sampling"
    return "; ".join(obstacles(engine.game)) or "it was asked for"


def choose_engine(source: Scenario | Game, engine: str = "auto") -> Engine:
    game = source if isinstance(source, Game) else require_scenario(source).game
    if engine not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. {suggest(str(engine), ENGINES)}")
    if engine == "simulation" or (engine == "auto" and obstacles(game)):
        from gametools.engines.simulation.engine import Simulator

        return Simulator(game)
    from gametools.engines.exact.engine import ExactEngine

    return ExactEngine(game)


def engine_for(strategy: Strategy, engine: Engine) -> Engine:
    """``engine``, or the simulator where that cannot value the strategy."""
    return engine if engine.can_value(strategy) else choose_engine(engine.game, "simulation")
