"""A game made ready for the form: what its state holds, and every client's loss and message as a map of that."""

import dataclasses
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import joined, norm, power_of_two, solve
from gametools.engines.exact.arithmetic import FLOATS, Arithmetic
from gametools.engines.exact.attendance import sets_are_too_many
from gametools.engines.exact.gradients import Frame, loss_forms, once_if_constant, true_messages
from gametools.game.rules import Game
from gametools.game.score import ScoreRule

MAX_ENTRIES = 20_000_000
"""Of any one array of a form, where the game has more to it than the paper's."""
_LARGEST_DIAGONAL_HELD_DENSE = 8
"""Dense matrices cost next to nothing up to here, and let searches and proofs couple the coordinates."""
_COMPILED = (
    *("reward_weights", "weights", "momentum", "participation", "local_steps", "message", "rule", "prior_std"),
    *("schedule", "messages", "coalition"),
)


def obstacles(game: Game) -> list[str]:
    """Each part of the game that does not compile into the form."""
    found = game.unsupported(*_COMPILED)
    if game.population.quadratics is None:
        found.insert(0, "clients.model is not quadratic")
    if game.charge is None and game.rule not in ("score", "audited-groves"):
        found.append("payment.rule is a plug-in")
    elif game.charge is not None and game.charge.payment is None:
        found.append("payment.formula is not quadratic")
    if sets_are_too_many(game):
        found.append("with unequal protocol.weights, the sets of clients that may be present are too many to list")
    if not found and not is_plain(game) and (size := largest_array(game, is_separable(game))) > MAX_ENTRIES:
        found.append(f"the exact form would hold {size:,} numbers in one array, past the limit of {MAX_ENTRIES:,}")
    return found


def is_plain(game: Game) -> bool:
    learners = game.population.learners
    return not game.unsupported("reward_weights", "schedule", "messages") and not (learners and learners.batch_size)


def is_separable(game: Game) -> bool:
    """Whether the coordinates are held as separate blocks."""
    population = game.population
    diagonal = population.learners is None and game.score is None and population.given and population.given.is_diagonal
    return bool(diagonal) and game.dimension > _LARGEST_DIAGONAL_HELD_DENSE


def memory_of(game: Game) -> dict[str, int]:
    """The vectors that the state holds after its constant, and how many there are of each."""
    remembers = game.charge is not None and game.charge.formula.mentions("previous")
    counts = {
        "theta": 1,
        "velocity": int(game.momentum > 0),
        "previous": int(remembers),
        "totals": game.clients * (game.score is not None),
        "sums": game.clients * (game.score is not None and game.score.floor > 0),
        "shifts": game.clients * (game.prior_std > 0),
    }
    return {name: count for name, count in counts.items() if count}


def largest_array(game: Game, separate: bool) -> int:
    blocks, width = (game.dimension, 1) if separate else (1, game.dimension)
    reacts = game.participation is not None and (game.messages == "any" or game.schedule == "adaptive")
    senders = game.coalition * 2 ** (min(game.coalition, 40) - 1) if reacts else game.coalition
    inputs = 1 + width * (sum(memory_of(game).values()) + senders)
    learners, varying = game.population.learners, game.local_steps > 1 or game.message == "delta"
    copies = len(once_if_constant(game.step_sizes)) if varying else 1
    sizes = [game.rounds * game.coalition * inputs**2 // 2, copies * game.clients * inputs**2]
    if game.participation is not None:
        mixed = 1 + width * (1 + senders + memory_of(game).get("shifts", 0))
        sizes.append(copies * (width * mixed) ** 2 * (game.clients + 8))
    if learners is not None and learners.batch_size:
        sizes.append(copies * game.clients * (width + 1) ** 4 * game.local_steps)
    return blocks * max(sizes)


class Mechanism:
    """Messages are scaled by ``message_scale``, the momentum by ``gradient_scale``, and sums by ``sum_scale``."""

    def __init__(self, game: Game, numbers: Arithmetic = FLOATS, separate: bool | None = None) -> None:
        self.game, self.numbers, self.memory = game, numbers, memory_of(game)
        quadratics = game.population.quadratics
        assert quadratics is not None
        steepest = np.abs(quadratics.eigenvalues).max(axis=1)
        centre = np.sort(quadratics.anchors, axis=0)[game.clients // 2]
        self.gradient_scale = 1 / float(power_of_two(steepest.max()))
        slope = max(np.abs(quadratics.slopes).max(), game.population.noise_std.max()) * self.gradient_scale
        spread = max(np.abs(quadratics.anchors - centre).max(), slope, game.prior_std)
        away = np.abs(game.start - centre).max()
        # Ridge's slopes carry the rounding of larger terms, which a larger unit absorbs while training is that far off.
        unit = float(
            power_of_two(max(spread, min(quadratics.slope_sizes.max() * self.gradient_scale, away) / 4) or away)
        )
        self.blocks = game.dimension if (is_separable(game) if separate is None else separate) else 1
        self.frame, self.width = Frame(numbers, self.blocks, centre, unit), game.dimension // self.blocks
        self.states = 1 + self.width * sum(self.memory.values())
        self.message_scale = self.gradient_scale / float(power_of_two(game.message_units.mean()))
        self.sum_scale = self.gradient_scale / float(power_of_two(game.rounds))
        self.units = numbers.exactly(once_if_constant(game.message_units)) * self.message_scale
        self.trained = loss_forms(game, self.frame, scored=False)
        held_out = game.population.scored_quadratics is not quadratics
        self.scored = loss_forms(game, self.frame, scored=True) if held_out else self.trained
        self.messages = true_messages(game, self.frame, self.trained).times(self.units)

    def part(self, name: str) -> Array:
        """(count, width, states): picks those vectors out of the state."""
        names = list(self.memory)
        first = 1 + self.width * sum(self.memory[each] for each in names[: names.index(name)])
        return np.eye(self.memory[name] * self.width, self.states, first).reshape(-1, self.width, self.states)

    @cached_property
    def arguments(self) -> Array:
        """(N or 1, 1, ·, states): each client's y. Under a prior, its loss is moved by its shift."""
        theta = self.part("theta") - (self.part("shifts") if "shifts" in self.memory else 0)
        return joined([np.eye(1, self.states), theta], -2)[:, None]

    @cached_property
    def mean_messages(self) -> Array:
        return self.messages.mean @ self.arguments

    def noise_cost(self, weight: Array) -> Array:
        """E ξ_j′·weight·ξ_j for every client, as a form in the state."""
        messages, size = self.messages, self.width + 1
        fixed = (messages.noise * weight).sum(axis=(-2, -1), keepdims=True) / self.frame.unit / self.frame.unit
        cost = fixed * (np.eye(size, 1) * np.eye(1, size))
        if messages.tensor is not None:
            varying = weight.reshape(*weight.shape[:-2], 1, -1) @ messages.tensor
            cost = varying.reshape(*varying.shape[:-2], size, size)
        return self.arguments.mT @ cost @ self.arguments

    @cached_property
    def squared_messages(self) -> Array:
        return self.mean_messages.mT @ self.mean_messages + self.noise_cost(np.eye(self.width))

    @cached_property
    def losses(self) -> Array:
        """(N, blocks, states, states): the losses that are rewarded."""
        return self.arguments.mT @ self.scored @ self.arguments * self.game.population.loss_scale

    @cached_property
    def start(self) -> Array:
        moved = self.part("theta")[0].T @ self.frame.offset(self.game.start)
        return moved + self.frame.unit * np.eye(self.states, 1)

    @cached_property
    def moved(self) -> Array:
        """θ − θ_1 as a map of the state."""
        theta = self.part("theta")[0]
        return theta - theta @ self.start * np.eye(1, self.states) / self.frame.unit

    @cached_property
    def score(self) -> ScoreRule:
        rule, exactly = self.game.score, self.numbers.exactly
        assert rule is not None
        curvature = 2 * self.trained[..., 1:, 1:] if rule.is_informed else exactly(rule.curvature)[:, None]
        identity = np.eye(self.width)
        return dataclasses.replace(
            rule, curvature=curvature, step_sizes=exactly(rule.step_sizes), invert=lambda total: solve(total, identity)
        )

    @cached_property
    def relative_error(self) -> float:
        """Ridge's slopes are differences of terms that may be far larger, and the score rule may invert a matrix."""
        if not self.numbers.unit:
            return 0.0
        population, factors = self.game.population, [1.0]
        for quadratics, forms in (population.quadratics, self.trained), (population.scored_quadratics, self.scored):
            assert quadratics is not None
            factors.append(np.max(quadratics.slope_sizes / self.frame.unit / (8 * norm(forms[..., 1:, :]) + 1e-300)))
        if self.game.score is not None and self.game.score.tau < 1:
            factors.append(np.linalg.cond(self.score.influence.sum(axis=0)).max())
        return self.numbers.unit * float(max(factors)) * self.game.local_steps

    def readings(self, names: tuple[str, ...]) -> Array:
        """(blocks, ·, states): the vectors that a ``Feedback`` reads, in their own units, and then 1."""
        one = np.eye(1, self.states) / self.frame.unit
        scales = {"velocity": self.gradient_scale, "sums": self.sum_scale, "previous": self.message_scale}
        parts = [self.part(name).reshape(-1, self.states) / scales.get(name, 1.0) for name in names]
        if "theta" in names:
            parts[names.index("theta")] = self.part("theta") + self.frame.column(self.frame.centre) * one
        return np.broadcast_to(
            joined([*parts, one], -2), (self.blocks, sum(p.shape[-2] for p in parts) + 1, self.states)
        )
