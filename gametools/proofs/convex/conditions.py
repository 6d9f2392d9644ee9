"""Which games the proof covers, and the losses that it takes for their clients.

A condition that fails says what would bring a proof, short of another mechanism. A new classifier is a ``Link``, and
one entry in ``LINKS``.
"""

import math
from collections.abc import Iterator, Sequence

from gametools.game.game import Game
from gametools.game.losses import Logistic, Ridge, Softmax
from gametools.game.plugins import OwnModel
from gametools.game.population import Learners
from gametools.proofs.convex.classifiers import ClassifierLosses, Link, Sigmoid, SoftmaxLink
from gametools.proofs.convex.declared import DeclaredLosses
from gametools.proofs.convex.losses import ConvexLosses, QuadraticLosses
from gametools.proofs.convex.outward import IntervalArray
from gametools.proofs.problem import Refusal
from gametools.tables.partition import Rows

LINKS: dict[type, type[Link]] = {Logistic: Sigmoid, Softmax: SoftmaxLink}
MAX_WORK = 2 * 10**11
"""Of one client's bound, in units of about one multiplication in a matrix product."""
MAX_STORED = 3 * 10**7
"""Numbers in the rows' outer products, or in the secants of all rounds."""


def failed_rules(game: Game) -> Iterator[str]:
    """The conditions on the rules of ``game``, which take no arithmetic to check."""
    population = game.population
    if features := game.unsupported("reward_weights", "domain", "schedule"):
        # These are the mechanism that is being studied, so no change is advised, here or below.
        yield f"The proof for convex losses does not apply where {' and '.join(features)}."
        return
    if population.noise_std.any():
        yield "The proof for convex losses needs exact gradients. Set clients.noise_std = 0."
    if population.learners is not None and population.learners.batch_size is not None:
        yield "The proof for convex losses needs full batches. Remove clients.batch_size."
    least = game.constants.min()
    if least < 0 or (least == 0 and not game.actions.is_bounded):
        yield (
            "In a round without a payment, nothing limits a lie. Make payment.constant positive in every round, or "
            "give deviation.scalings two finite ends."
        )
    work, stored = _size(game)
    if work > MAX_WORK or stored > MAX_STORED:
        excess = max(work / MAX_WORK, stored / MAX_STORED)
        yield (
            f"The game is {excess:.2g} times too large for the proof for convex losses. Use fewer rounds, rows, "
            "features or clients."
        )


def failed_step_condition(game: Game, losses: ConvexLosses) -> Iterator[str]:
    """γ(H₀ + 2m) ≤ 2, for the step size γ and the mean smoothness H₀ and convexity m of the ``losses``.

    Under it, a truthful step multiplies distances by at most 1 − γm.
    """
    stiffness = float((IntervalArray.of(losses.mean_smoothness) + 2 * losses.convexity).high)
    if (IntervalArray.of(game.step_sizes.max()) * stiffness).high > 2:
        digit = 10 ** (math.floor(math.log10(2 / stiffness)) - 2)
        longest = math.floor(2 / stiffness / digit * (1 - 1e-9)) * digit
        yield (
            f"A step of {game.step_sizes.max():g} may push two models apart, and the proof for convex losses needs "
            f"them to stay close. Lower protocol.step_size to {longest:.3g} or less."
        )


def _size(game: Game) -> tuple[float, float]:
    """The work of one client's bound, and the numbers that it stores."""
    population, learners, dimension = game.population, game.population.learners, game.dimension
    work, stored = 1e8 + 5e6 * game.clients, 20.0 * game.rounds * game.clients * dimension
    if learners is None:
        assert population.given is not None
        factorising = 0 if population.given.is_diagonal else 100 * dimension**3
        return game.rounds * (work + 1e3 * population.given.curvature.size + factorising), stored
    rows = sum(len(own.target) for own in (*learners.rows.training, *(learners.rows.held_out or ())))
    width = learners.rows.training[0].features.shape[1]
    if type(learners.model) in LINKS:
        work += 1e3 * width**3 + rows * (100 * width**2 + 5e4 + 100 * dimension)
        return game.rounds * work, max(stored, rows * width**2 / 2, 30 * game.rounds * rows)
    return game.rounds * (work + 100 * width**3 + 1e3 * game.clients * width**2 + 100 * rows * width), stored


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
