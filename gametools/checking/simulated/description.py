"""What the search tried, and what a reader should know about the run, in words."""

import math
from collections.abc import Iterator

import numpy as np

from gametools.base.arrays import Array
from gametools.base.text import number
from gametools.checking.simulated.budget import DIRECTIONS, SimulationBudget
from gametools.checking.simulated.climbing import has_few_directions
from gametools.checking.simulated.gradient_free import may_jump
from gametools.checking.simulated.landscape import Landscape, stages
from gametools.checking.simulated.moves import block_edges
from gametools.engines.interface import Outcome
from gametools.engines.simulation.draws import is_random, may_be_random
from gametools.engines.simulation.engine import Simulator
from gametools.game.aggregators import krum_neighbours, trimmed_at_each_end
from gametools.game.game import Game

_FEW_REPLICATES = 30
_MOST_LISTED = 5


def what_was_searched(landscapes: list[Landscape], is_steered: bool) -> str:
    """Groups that were searched in other ways get sentences of their own. ``is_steered`` is to rare rows."""
    descriptions: dict[tuple[int, bool], str] = {}
    sentences: dict[str, list[tuple[int, ...]]] = {}
    for each in landscapes:
        if (kind := (len(each.members), each.can_shed_noise)) not in descriptions:
            descriptions[kind] = _description_of(each, is_steered)
        sentences.setdefault(descriptions[kind], []).append(each.members)
    if len(sentences) == 1:
        return f"Searched {next(iter(sentences))}."
    return " ".join(f"For {_listed(groups)}, searched {description}." for description, groups in sentences.items())


def _listed(groups: list[tuple[int, ...]]) -> str:
    names = ["+".join(map(str, members)) for members in groups]
    more = f" and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)
    return f"client{'s' * (len(names) > 1 or len(groups[0]) > 1)} {', '.join(names[:_MOST_LISTED])}{more}"


def _blocks(landscape: Landscape) -> int:
    return len(block_edges(landscape.game.rounds, SimulationBudget.of(landscape).blocks)) - 1


def _beyond_scalings(landscape: Landscape) -> str:
    if not landscape.is_biased:
        return "; no bias, as it would have too many numbers to fit" * (landscape.game.lies.is_unrestricted)
    blocks = _blocks(landscape)
    bias = "a bias " + ("in each round" if blocks == landscape.game.rounds else f"in {blocks} blocks of rounds")
    if has_few_directions(landscape):
        bias += f", along {DIRECTIONS} directions at a time"
    if not landscape.can_react:
        return f"; from the truth and from those scalings' mean effect, fitted {bias}"
    shed = " and the share of its own noise that a client sheds" * landscape.can_shed_noise
    return f"; from the truth and from those scalings, fitted {bias}, with the scalings{shed}, but no other reaction"


def _description_of(landscape: Landscape, is_steered: bool) -> str:
    game, actions, last = landscape.game, landscape.actions, stages(landscape)[-1]
    blocks, budget = _blocks(landscape), SimulationBudget.of(last)
    kinds = ["constant scalings"]
    if blocks > 1:
        kinds += ["early and late windows", "single rounds"]
    if actions.low < 0:
        kinds.append("sign flips")
    if game.lies.max_noise:
        kinds.append(f"added noise of norm up to {number(game.lies.max_noise)}")
    refined = f"all {blocks} scalings" if blocks == game.rounds else f"{blocks} blocks of rounds"
    method = "an adjoint gradient" if landscape.sampler.has_adjoint else "finite differences and pattern search"
    sampling = "nothing is random, so one run is exact"
    if is_random(game, len(landscape.members)) or game.lies.max_noise:
        sampling = (
            f"chose on {budget.fine.replicates:,} replicates and measured on {game.simulation.replicates:,} fresh ones"
        )
    if (runs := landscape.sampler.runs_per_replicate) > 1 and is_steered:
        sampling += f" of {runs} runs each, with rare rows drawn more often and weighted back"
    if landscape.is_search_short:
        sampling += "; stopped after a short search, so a thorough one may find a larger gain"
    unaided = "; then, without a gradient, lies placed among the others' messages" * may_jump(game)
    movers = ", for each member and for all together" * (len(landscape.members) > 1)
    return (
        f"{', '.join(kinds)} with {actions}{movers}, then refined {refined if blocks > 1 else 'the best'} "
        f"by {method}{_beyond_scalings(last)}{unaided}; {sampling}"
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
    if game.lies.is_adaptive:
        yield (
            "The simulator searches open-loop strategies only. They are all allowed to an adaptive client, "
            "which may gain more."
        )
    if game.aggregator == "median" and game.present == 2:
        yield "The median of two messages is their mean."
    if game.aggregator == "trimmed-mean":
        yield (
            f"The trimmed mean cuts {trimmed_at_each_end(game.present, game.trim)} of the {game.present} "
            "messages at each end."
        )
    if game.aggregator == "krum" and krum_neighbours(game.present, game.byzantine) == 1:
        yield "Krum scores each message by one neighbour here, so the closest pair ties and its first client is chosen."
    if game.flower is not None:
        yield game.flower.what_is_unused
    needed = math.ceil(_FEW_REPLICATES * game.clients / game.present)
    if game.participation and game.simulation.replicates < needed:
        yield (
            f"A client is present in a given round of fewer than {_FEW_REPLICATES} replicates, so intervals may cover "
            f"less often than stated. Set simulation.replicates to {needed:,} or more."
        )
    elif may_be_random(game) and game.simulation.replicates < _FEW_REPLICATES:
        yield (
            f"Intervals from {game.simulation.replicates} replicates may cover less often than stated. "
            f"Set simulation.replicates to {_FEW_REPLICATES} or more."
        )
