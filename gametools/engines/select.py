"""Which engine serves a game, and why."""

from gametools.base.errors import InputError, suggest
from gametools.engines.interface import Engine
from gametools.game.losses import Ridge
from gametools.game.rules import Game
from gametools.game.scenario import Scenario, require_scenario

ENGINES = ("auto", "exact", "simulation")


def obstacles_to_exact(game: Game) -> list[str]:
    """Each thing in the game that the exact engine cannot handle."""
    learners = game.population.learners
    obstacles = {
        "clients.model is not quadratic": learners is not None and not isinstance(learners.model, Ridge),
        "clients.batch_size draws minibatches": learners is not None and learners.batch_size is not None,
    }
    others = game.unsupported("reward_weights", "schedule")
    return [obstacle for obstacle, present in obstacles.items() if present] + others


def engine_reason(engine: Engine) -> str:
    if engine.name == "exact":
        return "the losses are quadratic and the updates linear, so expectations need no sampling"
    return "; ".join(obstacles_to_exact(engine.game)) or "it was asked for"


def choose_engine(source: Scenario | Game, engine: str = "auto") -> Engine:
    game = source if isinstance(source, Game) else require_scenario(source).game
    if engine not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. {suggest(str(engine), ENGINES)}")
    obstacles = obstacles_to_exact(game)
    if engine == "exact" and obstacles:
        raise InputError(f"The exact engine does not apply: {'; '.join(obstacles)}. Change that, or use --engine auto.")
    if obstacles or engine == "simulation":
        from gametools.engines.simulation.engine import Simulator

        return Simulator(game)
    from gametools.engines.exact.engine import ExactEngine

    return ExactEngine(game)
