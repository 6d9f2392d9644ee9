"""A game made ready for the form: what its state holds, and every client's loss and message as a map of that.

A client's loss, true message and noise are first written as maps of y = (unit, θ − centre), in arrays (rounds, clients,
blocks, ·, ·). Measuring θ from a central point costs a far-away game no digits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import added, congruence, joined, kronecker, lifted, norm, power_of_two, solve
from gametools.engines.exact.arithmetic import FLOATS, Arithmetic
from gametools.engines.exact.attendance import sets_are_too_many
from gametools.game.game import Game
from gametools.game.losses import Quadratics
from gametools.payments.rule import AccountingRule
from gametools.tables.partition import Rows

_ROWS_AT_ONCE = 4096
MAX_ENTRIES = 20_000_000
"""Of any one array of a form, where the game has more to it than the paper's."""
_LARGEST_DIAGONAL_HELD_DENSE = 8
"""Dense matrices cost next to nothing up to here, and let searches and proofs couple the coordinates."""
_COMPILED = (
    *("reward_weights", "weights", "momentum", "participation", "local_steps", "message", "rule", "prior_std"),
    *("server_step", "proximal", "schedule", "max_noise", "messages", "coalition"),
)


@dataclass(frozen=True, eq=False)
class Frame:
    numbers: Arithmetic
    blocks: int
    centre: Array
    unit: float
    """A power of two near the distances between the clients, so that all of y's entries have one scale."""

    def column(self, vectors: Array) -> Array:
        """From (…, d) to (…, blocks, width, 1)."""
        return vectors.reshape(*vectors.shape[:-1], self.blocks, -1, 1)

    def offset(self, points: Array) -> Array:
        return self.column(self.numbers.exactly(points) - self.numbers.exactly(self.centre))


@dataclass(frozen=True, eq=False)
class TrueMessages:
    """E g = mean · y, and Cov g = noise + tensor applied to E y y′. With a tensor, ``noise`` is zero."""

    mean: Array
    noise: Array
    tensor: Array | None

    def times(self, factors: Array) -> "TrueMessages":
        each = lifted(factors[:, None])
        tensor = None if self.tensor is None else self.tensor * each * each
        return TrueMessages(self.mean * each, self.noise * each * each, tensor)


def loss_forms(game: Game, frame: Frame, *, scored: bool) -> Array:
    """(N, blocks, ·, ·): F_j = y′·this·y, summed over the blocks."""
    population, exactly = game.population, frame.numbers.exactly
    quadratics: Quadratics = population.scored_quadratics if scored else population.quadratics  # type: ignore[assignment]
    if population.learners is not None and not frame.numbers.unit:
        # Summed again from the rows, so that the rounding of the first sums is not taken as exact.
        rows, identity = population.learners.rows, np.eye(game.dimension)
        designs = (_design(own, frame) for own in (scored and rows.held_out) or rows.training)
        theta = joined([frame.column(exactly(frame.centre))[0] / frame.unit, identity], -1)
        penalty = theta.T @ theta * population.learners.l2
        return np.array([(design.T @ design / len(design) + penalty)[None] / 2 for design in designs])
    diagonal = frame.blocks > 1
    curvature = exactly(quadratics.curvature[..., None, None] if diagonal else quadratics.dense_curvature()[:, None])
    away, slope = -frame.offset(quadratics.anchors), frame.column(exactly(quadratics.slopes))
    central_slope = slope + curvature @ away
    value = away.mT @ (slope + central_slope) + lifted(exactly(quadratics.values)) * 2 / frame.blocks
    top = joined([value / frame.unit, central_slope.mT], -1) / frame.unit
    return joined([top, joined([central_slope / frame.unit, curvature], -1)], -2) / 2


def _design(rows: Rows, frame: Frame) -> Array:
    """Each row's error as a map of y."""
    features, target, centre = map(frame.numbers.exactly, (rows.features, rows.target, frame.centre))
    return np.hstack([(features @ centre - target)[:, None] / frame.unit, features])


def _row_noise(rows: Rows, frame: Frame) -> Array:
    """The tensor of the covariance of one row's gradient."""
    design = _design(rows, frame)
    parts = (design[first : first + _ROWS_AT_ONCE, None] for first in range(0, len(design), _ROWS_AT_ONCE))
    total = added(kronecker(part[..., 1:], part[..., 1:])[:, 0].T @ kronecker(part, part)[:, 0] for part in parts)
    mean = design[:, 1:].T @ design / len(design)
    return total / len(design) - kronecker(mean, mean)


def true_messages(game: Game, frame: Frame, losses: Array) -> TrueMessages:
    """In a gradient's units: the sum of the local steps' gradients."""
    gradient, learners = 2 * losses[None, ..., 1:, :], game.population.learners
    width, deviations = gradient.shape[-2], frame.numbers.exactly(game.population.noise_std)
    noise, tensor = lifted(deviations * deviations)[None] * np.eye(width) + 0 * gradient[..., 1:], None
    if learners is not None and learners.batch_size:
        tensor = np.array([[_row_noise(rows, frame)] for rows in learners.rows.training])[None] / learners.batch_size
        tensor[..., 0] += noise.reshape(*noise.shape[:-2], -1) / frame.unit / frame.unit
        noise = 0 * noise
    if game.local_steps == 1:
        return TrueMessages(gradient, noise, tensor)
    steps = lifted(frame.numbers.exactly(once_if_constant(game.step_sizes))[:, None])
    curvature = gradient[..., 1:] + np.eye(width) * frame.numbers.exactly(game.proximal)  # with FedProx's pull
    kept, into_theta = np.eye(width) - steps * curvature, np.eye(width + 1, width, -1)
    total = TrueMessages(gradient, noise, tensor)
    for _ in range(game.local_steps - 1):
        later = None
        if tensor is not None and total.tensor is not None:
            # The next row's noise depends on the local model, which has a mean and the noise so far.
            local = np.eye(width + 1) - steps * (into_theta @ total.mean)
            moved = kronecker(local, local) + steps * steps * (kronecker(into_theta, into_theta) @ total.tensor)
            later = kronecker(kept, kept) @ total.tensor + tensor @ moved
        total = TrueMessages(kept @ total.mean + gradient, congruence(kept, total.noise) + noise, later)
    return total


def once_if_constant(values: Array) -> Array:
    """Along the rounds. An array that is broadcast along them need not be read."""
    return values[:1] if not values.strides[0] or np.all(values == values[:1]) else values


def starts_silent(game: Game) -> Mask:
    """The clients that start at their own optimum, and have no noise."""
    given = game.population.given
    at_optimum = np.zeros(game.clients, dtype=bool) if given is None else np.all(given.anchors == game.start, axis=1)
    return at_optimum & (game.population.noise_std == 0)


def obstacles(game: Game) -> list[str]:
    """Each part of the game that does not compile into the form."""
    found = game.unsupported(*_COMPILED)
    if game.population.quadratics is None:
        found.insert(0, "clients.model is not quadratic")
    if game.rule.obstacle:
        found.append(game.rule.obstacle)
    if sets_are_too_many(game):
        found.append("with unequal protocol.weights, the sets of clients that may be present are too many to list")
    if not found and not is_plain(game) and (size := largest_array(game, is_separable(game))) > MAX_ENTRIES:
        found.append(f"the exact form would hold {size:,} numbers in one array, past the limit of {MAX_ENTRIES:,}")
    return found


def is_plain(game: Game) -> bool:
    learners = game.population.learners
    is_sampled = learners and learners.batch_size
    return not game.unsupported("reward_weights", "schedule", "max_noise", "messages") and not is_sampled


def is_separable(game: Game) -> bool:
    """Whether the coordinates are held as separate blocks."""
    population = game.population
    diagonal = population.learners is None and population.given and population.given.is_diagonal
    return bool(diagonal) and not game.rule.accounts and game.dimension > _LARGEST_DIAGONAL_HELD_DENSE


def memory_of(game: Game) -> dict[str, int]:
    """The vectors that the state holds after its constant, and how many there are of each."""
    return game.readings | ({"shifts": game.clients} if game.prior_std else {})


def largest_array(game: Game, separate: bool) -> int:
    blocks, width = (game.dimension, 1) if separate else (1, game.dimension)
    reacts = game.participation is not None and game.lies.may_react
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
    """Messages are scaled by ``message_scale``, the momentum by ``gradient_scale``, and accounts by `account_scale`."""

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

    @property
    def has_noise(self) -> bool:
        """Whether some true message is random, given the state."""
        return self.messages.tensor is not None or bool(self.game.population.noise_std.any())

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
    def accounting(self) -> AccountingRule | None:
        """The payment rule in this arithmetic, if it keeps accounts."""
        if not isinstance(rule := self.game.rule, AccountingRule):
            return None
        return rule.in_numbers(self.numbers.exactly, 2 * self.trained[..., 1:, 1:], solve)

    def account_scale(self, account: str) -> float:
        """A plain sum of reports is scaled to the size of θ. An account with weights is taken to have that size."""
        assert self.accounting is not None
        is_plain_sum = self.accounting.entry_weights(account) is None
        return self.gradient_scale / float(power_of_two(self.game.rounds)) if is_plain_sum else 1.0

    @cached_property
    def relative_error(self) -> float:
        """Ridge's slopes are differences of terms that may be far larger, and a payment rule may invert a matrix."""
        if not self.numbers.unit:
            return 0.0
        population, factors = self.game.population, [1.0]
        for quadratics, forms in (population.quadratics, self.trained), (population.scored_quadratics, self.scored):
            assert quadratics is not None
            factors.append(np.max(quadratics.slope_sizes / self.frame.unit / (8 * norm(forms[..., 1:, :]) + 1e-300)))
        if self.accounting is not None:
            factors.append(self.accounting.condition_number)
        return self.numbers.unit * float(max(factors)) * self.game.local_steps

    def readings(self, names: tuple[str, ...]) -> Array:
        """(blocks, ·, states): the vectors that a ``Feedback`` reads, in their own units, and then 1."""
        one = np.eye(1, self.states) / self.frame.unit
        scales = {"velocity": self.gradient_scale, "previous": self.message_scale}
        scales |= {account: self.account_scale(account) for account in self.game.rule.accounts}
        parts = [self.part(name).reshape(-1, self.states) / scales.get(name, 1.0) for name in names]
        if "theta" in names:
            parts[names.index("theta")] = self.part("theta") + self.frame.column(self.frame.centre) * one
        return np.broadcast_to(
            joined([*parts, one], -2), (self.blocks, sum(p.shape[-2] for p in parts) + 1, self.states)
        )
