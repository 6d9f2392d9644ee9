"""From a game's clients to the constants of their losses. A new classifier is a link, and one entry in ``LINKS``."""

from collections.abc import Sequence

from gametools.game.losses import Logistic, Ridge, Softmax
from gametools.game.plugins import OwnModel
from gametools.game.population import Learners
from gametools.game.rules import Game
from gametools.proofs.convex.assumptions import ConvexLosses
from gametools.proofs.convex.classifiers import ClassifierLosses
from gametools.proofs.convex.declared import DeclaredLosses
from gametools.proofs.convex.links import Link, Sigmoid, SoftmaxLink
from gametools.proofs.convex.quadratic import QuadraticLosses
from gametools.proofs.refusal import Refusal
from gametools.tables.partition import Rows

LINKS: dict[type, type[Link]] = {Logistic: Sigmoid, Softmax: SoftmaxLink}


def training_losses(game: Game) -> ConvexLosses:
    """The losses whose gradients the clients of ``game`` send."""
    learners, longest_step = game.population.learners, float(game.step_sizes.max())
    if learners is not None:
        return _on_rows(learners, learners.rows.training, longest_step)
    assert game.population.given is not None
    return QuadraticLosses.given(game.population.given, longest_step)


def held_out_losses(game: Game) -> ConvexLosses | None:
    """The losses that the rewards of ``game`` use, where they are others."""
    learners = game.population.learners
    if learners is None or learners.rows.held_out is None:
        return None
    return _on_rows(learners, learners.rows.held_out, 0.0)


def declares_constants(game: Game) -> bool:
    """Whether the clients of ``game`` have the user's own model, with the method ``convex_constants``."""
    return game.population.learners is not None and _declares(game.population.learners.model)


def _declares(model: object) -> bool:
    return isinstance(model, OwnModel) and hasattr(model.model, "convex_constants")


def _on_rows(learners: Learners, clients: Sequence[Rows], longest_step: float) -> ConvexLosses:
    model = learners.model
    if type(model) is Ridge:
        return QuadraticLosses.of_ridge(clients, learners.l2, longest_step)
    if type(model) in LINKS:
        return ClassifierLosses(LINKS[type(model)], model, clients, learners.l2)
    if _declares(model):
        return DeclaredLosses(model, clients, learners.l2)
    raise Refusal(
        "The proof does not know that clients.model is smooth and convex. If it is, give it the method "
        "convex_constants(features, target)."
    )
