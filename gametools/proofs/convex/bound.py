"""An upper bound on what one client gains by any allowed scalings, for smooth convex losses under Rule (1).

Let δ_t be the change of the model from the ``truthful`` path. The proof finds a costate λ_t and a rising function V_t,
the cost-to-go, such that

    the rest of the gain from round t  ≤  λ_t·δ_t + V_t(‖δ_t‖)

along every strategy within ``reach``. It works backwards from the reward, and ``projection`` and ``recursion`` each
keep that inequality. Play starts at δ_1 = 0, so no gain exceeds V_1(0).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gametools.base.arrays import Array
from gametools.game.game import Game
from gametools.game.population import Population
from gametools.proofs.convex.conditions import (
    declares_constants,
    failed_rules,
    failed_step_condition,
    held_out_losses,
    training_losses,
)
from gametools.proofs.convex.declared import DeclaredLosses
from gametools.proofs.convex.grid import MAX_RESOLUTION, CostToGo, Grid
from gametools.proofs.convex.projection import before_projection
from gametools.proofs.convex.reach import reach_of
from gametools.proofs.convex.recursion import BackwardStep, Reward, lie_cost
from gametools.proofs.convex.truthful import TruthfulPath, truthful_path
from gametools.proofs.problem import Refusal

__all__ = ["MAX_RESOLUTION", "Stage", "caveat", "convex_bound", "obstacles", "stages"]


class Stage(NamedTuple):
    """λ_t and V_t."""

    costate: Array
    cost_to_go: CostToGo


def obstacles(game: Game) -> list[str]:
    """Each condition of the proof that ``game`` fails, with what would bring a proof. Empty if the proof applies."""
    try:
        with _refusing_overflow():
            return list(failed_rules(game)) or list(failed_step_condition(game, _training_of(game).losses))
    except Refusal as refusal:
        return [str(refusal)]


def caveat(game: Game) -> str | None:
    """What a bound for ``game`` takes on trust, if anything."""
    if not declares_constants(game):
        return None
    return (
        "The bound rests on your word that clients.model is convex, with the convex_constants that it declares. "
        "They were tested numerically, not proved."
    )


def convex_bound(
    game: Game, client: int, resolution: int = 0, *, rigorous: bool = False, give_up_above: float = np.inf
) -> float:
    """At least the gain of every strategy that the game allows, rounding included. Raises ``Refusal`` if it has none.

    Parameters
    ----------
    game, client
        The game, and the index of the client that deviates.
    resolution
        From 0 to ``MAX_RESOLUTION``. Each step doubles the grids, and takes up to eight times as long.
    rigorous
        Refuse unless rounding is ruled out. It always is, except inside the gradient of the user's own model.
    give_up_above
        Refuse as soon as the bound for the later rounds alone passes this, which saves a search time.
    """
    if rigorous and declares_constants(game):
        raise Refusal("Rounding inside your own clients.model cannot be ruled out. Use a built-in model.")
    with _refusing_overflow():
        for stage in stages(game, client, resolution):
            bound = max(float(stage.cost_to_go.values[0]), 0.0)
            if bound > give_up_above:
                raise Refusal(f"The bound for convex losses passes {give_up_above:g}. Raise payment.constant.")
    return bound


def stages(game: Game, client: int, resolution: int = 0) -> Iterator[Stage]:
    """The proof for ``client`` in ``game`` at this ``resolution``, from the end of the game back to round 1."""
    if resolution not in range(MAX_RESOLUTION + 1) or client not in range(game.clients):
        raise Refusal(f"The proof takes a client below {game.clients}, and a resolution from 0 to {MAX_RESOLUTION}.")
    if failed := obstacles(game):
        raise Refusal(" ".join(failed))
    client, training = int(client), _training_of(game)
    path = training.path
    reward = Reward.of(game, client, training.scored, path.final)
    reach = reach_of(game, client, path, reward)
    price_of_a_move = 2 * game.clients * np.mean(game.constants / game.step_sizes)
    break_even = reward.gradient.norm().high / price_of_a_move if price_of_a_move else np.inf
    grid = Grid.of(path, client, break_even, reach.stepped.max(), int(resolution))

    nodes = grid.nodes(reach.models[-1])
    costate, value = reward.gradient.middle, CostToGo.tightened(nodes, reward.remainder(nodes))
    yield Stage(costate, value)
    for number in reversed(range(game.rounds)):
        played, constant = path.rounds[number], float(game.constants[number])
        if game.domain is not None:
            nodes, prices = grid.nodes(reach.stepped[number]), grid.prices(float(lie_cost(played, constant).low))
            costate, value = before_projection(game.domain, played.stepped, costate, value, nodes, prices)
        step = BackwardStep(played, client, constant, costate)
        value = step.cost_to_go(value, game.actions, grid, grid.nodes(reach.models[number]))
        costate = step.costate.middle
        yield Stage(costate, value)


class _Training:
    """What every client and payment constant share."""

    def __init__(self, game: Game) -> None:
        self.losses = training_losses(game)
        self.scored = held_out_losses(game) or self.losses
        self._protocol = game.start, game.step_sizes, game.domain

    def serves(self, game: Game) -> bool:
        asked = game.start, game.step_sizes, game.domain
        return all(own is other for own, other in zip(self._protocol, asked, strict=True))

    @cached_property
    def path(self) -> TruthfulPath:
        path = truthful_path(self.losses, *self._protocol)
        models = np.array([*(each.theta.middle for each in path.rounds), path.final.middle])
        for losses in dict.fromkeys((self.losses, self.scored)):
            if isinstance(losses, DeclaredLosses):
                losses.probe(models)
        return path


_TRAININGS: WeakKeyDictionary[Population, _Training] = WeakKeyDictionary()


def _training_of(game: Game) -> _Training:
    known = _TRAININGS.get(game.population)
    if known is None or not known.serves(game):
        known = _TRAININGS[game.population] = _Training(game)
    return known


@contextmanager
def _refusing_overflow() -> Iterator[None]:
    try:
        with np.errstate(all="raise", under="ignore"):
            yield
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise Refusal("The proof for convex losses left the range of floats. Rescale the game.") from error
