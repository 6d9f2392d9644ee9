"""What the search tried, and what a reader should know about the run, in words."""

from collections.abc import Iterator

import numpy as np

from gametools.base.arrays import Array
from gametools.base.text import number
from gametools.engines.interface import Outcome
from gametools.engines.simulation.draws import may_be_random
from gametools.engines.simulation.engine import Simulator
from gametools.game.aggregators import trimmed_at_each_end
from gametools.game.rules import Game
from gametools.solvers.simulated.candidates import block_edges
from gametools.solvers.simulated.effort import Effort
from gametools.solvers.simulated.landscape import Landscape

_FEW_REPLICATES = 30


def what_was_searched(landscape: Landscape, effort: Effort) -> str:
    game, actions = landscape.game, landscape.actions
    blocks = len(block_edges(game.rounds, effort.blocks)) - 1
    kinds = ["constant scalings"]
    if blocks > 1:
        kinds += ["early and late windows", "single rounds"]
    if actions.low < 0:
        kinds.append("sign flips")
    if game.max_noise:
        kinds.append(f"added noise of norm up to {number(game.max_noise)}")
    refined = f"all {blocks} scalings" if blocks == game.rounds else f"{blocks} blocks of rounds"
    method = "an adjoint gradient" if landscape.sampler.has_adjoint else "finite differences and pattern search"
    sampling = "nothing is random, so one run is exact"
    if may_be_random(game):
        sampling = (
            f"chose on {effort.fine.replicates:,} replicates and measured on {game.simulation.replicates:,} fresh ones"
        )
    if (runs := landscape.sampler.runs_per_replicate) > 1:
        sampling += f" of {runs} runs each, with rare rows drawn more often and weighted back"
    return (
        f"Searched {', '.join(kinds)} with {actions}, then refined {refined if blocks > 1 else 'the best'} "
        f"by {method}; {sampling}."
    )


def notes_on(engine: Simulator, profile: Array, outcome: Outcome) -> tuple[str, ...]:
    notes = list(_on_settings(engine.game))
    before, after = engine.training.starting_losses.mean(), outcome.losses.mean()
    if engine.game.rounds > 1 and engine.game.population.learners and np.all(profile == 1) and after >= before:
        notes.append(
            f"Truthful training does not learn: the clients' mean loss goes from {number(before)} to "
            f"{number(after)}. Check protocol.step_size and protocol.aggregator."
        )
    return tuple(notes)


def _on_settings(game: Game) -> Iterator[str]:
    if game.schedule == "adaptive":
        yield (
            "The simulator searches open-loop strategies only. They are all allowed to an adaptive client, "
            "which may gain more."
        )
    if game.aggregator == "median" and game.clients == 2:
        yield "The median of two messages is their mean."
    if game.aggregator == "trimmed-mean":
        yield (
            f"The trimmed mean cuts {trimmed_at_each_end(game.clients, game.trim)} of the {game.clients} "
            "messages at each end."
        )
    if may_be_random(game) and game.simulation.replicates < _FEW_REPLICATES:
        yield (
            f"Intervals from {game.simulation.replicates} replicates may cover less often than stated. "
            f"Set simulation.replicates to {_FEW_REPLICATES} or more."
        )
