"""A proof that no fixed sequence of scalings beats a witness by more than a ``slack``.

Run both strategies on the same noise, and take norms in L². With u = b g the change of message, δ the gap between
the paths, and y = K x + k − a R ξ on the witness's path, the gain over the witness is

    Σ_t 2⟨u, y + K δ⟩ − ⟨u, R u⟩,      δ ← A δ − h u.

Write y = −Λ g* + r with r orthogonal to the witness's gradient g*. As b is not random, u is parallel to g* + H δ,
so 2⟨u, r⟩ ≤ α‖u‖² + (η²/α)‖H δ‖² with η = ‖r‖/‖g*‖, for any α > 0. Where the witness presses against an end of
the action set, 2λ⟨u, g⟩ − κ‖u‖² ≥ 0 cancels Λ. What is left of the linear term costs w‖u‖² and some slack, and
the rest is a homogeneous linear-quadratic problem, at most δ′W δ from each round on as long as

    M = R + (κ − α − w) I − h²W  is positive definite,    W ← A W A + (η²/α) H² + F′M⁻¹F,    F = K + λH − h W A.

In round 1 δ = 0, so its best scaling is found exactly. A failure proves nothing.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import length
from gametools.engines.exact.baseline import Play
from gametools.engines.exact.rounding import Doubts
from gametools.game.actions import ActionSet
from gametools.solvers.exact.arithmetic import FLOATS, Arithmetic
from gametools.solvers.exact.one_round import best_gain_in_one_round

_CUSHION = 1e-3
"""w, as a share of the round's stiffness."""
_NEGLIGIBLE = 1e-10
_MARGIN = 1e-11
"""By how much M must be definite, as a share of the size of its terms."""


@dataclass(frozen=True)
class Tuning:
    """Free choices in the proof. Each is valid; they differ in which games they settle."""

    balance: float = 1.0
    """Scales α."""
    slack_share: float = 0.0
    """Of the gain or ε, to spend on rounds whose gradient is too faint to give a direction."""


TUNINGS = (Tuning(), Tuning(0.3, 1e-3), Tuning(3.0, 1e-3), Tuning(0.05, 1e-3), Tuning(20.0, 1e-3))


@dataclass(frozen=True, eq=False)
class Certificate:
    slack: Array
    """Per row; infinite where the proof fails."""
    is_rounding: Mask
    """The slack only reflects ties that rounding cannot break."""


@dataclass(frozen=True, eq=False)
class _Rounds:
    """Each round's multipliers."""

    pressure: Array
    """λ."""
    shift: Array
    """κ − α − w."""
    on_gradient_gap: Array
    """η²/α."""
    on_gap: Array
    """The same for δ itself; it pays for rounding in F."""
    slack: Array


def certify(
    play: Play, actions: ActionSet, doubts: Doubts, scale: Array, tuning: Tuning, numbers: Arithmetic = FLOATS
) -> Certificate:
    """``scale`` is the larger of each row's gain and ε."""
    view = play.view
    pull, resistance = play.pull_and_resistance
    pull_doubt, resistance_doubt = doubts_of_slopes(play, doubts, numbers)
    rounds = _choose_multipliers(play, actions, pull, pull_doubt, doubts, scale * tuning.slack_share, tuning, numbers)
    cost_to_go, definite = _riccati(play, rounds, numbers)

    first = play.moments.gradient(view)[0]
    spill = view.algebra.dot(first, view.algebra.apply(cost_to_go, first)) + view.noise[0] * view.algebra.trace(
        cost_to_go
    )
    spill *= view.rates[0] ** 2
    spill_doubt = 1e3 * numbers.unit * np.abs(numbers.midpoint(spill))
    cases = zip(
        numbers.lower(pull[0]) - pull_doubt[0],
        numbers.upper(pull[0]) + pull_doubt[0],
        numbers.lower(resistance[0] - spill) - resistance_doubt[0] - spill_doubt,
        numbers.midpoint(play.scalings[0]),
        strict=True,
    )
    opening = np.array([best_gain_in_one_round(*case, actions) for case in cases])
    slack = numbers.upper(rounds.slack[1:].sum(axis=0) + numbers.exactly(np.where(opening < np.inf, opening, 0)))
    slack = np.where(definite & (opening < np.inf) & (slack < np.inf), slack, np.inf)

    within_doubt = np.abs(numbers.midpoint(pull)) <= 4 * pull_doubt
    within_doubt[1:] |= numbers.upper(rounds.slack[1:]) == 0
    within_doubt[0] = opening <= 8 * (pull_doubt[0] + resistance_doubt[0])
    # What is at stake in the reward sets the scale, so that huge payments cannot excuse a real gain.
    stake = np.max(numbers.midpoint(view.rates**2 * play.gradient_square), axis=0)
    stake *= view.algebra.norm(numbers.midpoint(view.reward_curvature[0]))
    return Certificate(slack, within_doubt.all(axis=0) & (slack <= _NEGLIGIBLE * stake))


def doubts_of_slopes(play: Play, doubts: Doubts, numbers: Arithmetic = FLOATS) -> tuple[Array, Array]:
    """How far rounding may have moved each round's pull and resistance."""
    if not numbers.unit:
        return doubts.incentive, doubts.stiffness
    gradient = np.sqrt(np.abs(play.gradient_square)) + doubts.gradient
    algebra, advantage = play.view.algebra, play.advantage
    stiffness = algebra.norm(advantage.stiffness)
    spread = np.sqrt(np.abs(algebra.trace(play.moments.covariance[:-1])))
    incentive = length(advantage.incentive(play.moments)) + algebra.norm(advantage.feedback) * spread
    incentive += np.abs(play.scalings) * stiffness * np.sqrt(play.view.noise)
    return (
        gradient * doubts.incentive + incentive * doubts.gradient,
        gradient * (gradient * doubts.stiffness + 2 * stiffness * doubts.gradient),
    )


def _remainder(play: Play, along: Array) -> Array:
    """‖y + along · g*‖²."""
    view, advantage, algebra = play.view, play.advantage, play.view.algebra
    mean = advantage.incentive(play.moments) + along[..., None] * play.moments.gradient(view)
    on_state = advantage.feedback + algebra.lift(along) * view.curvature
    on_noise = algebra.lift(-play.scalings) * advantage.stiffness
    algebra.writable_diagonal(on_noise)[:] += along[..., None]
    spread = algebra.inner(algebra.product(on_state, play.moments.covariance[:-1]), on_state)
    return algebra.dot(mean, mean) + abs(spread) + view.noise * algebra.inner(on_noise, on_noise)


def _choose_multipliers(
    play: Play,
    actions: ActionSet,
    pull: Array,
    pull_doubt: Array,
    doubts: Doubts,
    allowance: Array,
    tuning: Tuning,
    numbers: Arithmetic,
) -> _Rounds:
    view, algebra, midpoint, exactly = play.view, play.view.algebra, numbers.midpoint, numbers.exactly
    scalings, constants, square = midpoint(play.scalings), midpoint(view.constants), play.gradient_square
    stiffness = algebra.norm(midpoint(play.advantage.stiffness))
    cushion = _CUSHION * np.maximum(constants, _CUSHION * stiffness) + 4 * doubts.stiffness + 1e-300
    # Exactly equal: a scaling that is only close to an end can still move towards it.
    at_low, at_high = (scalings == end for end in actions.branch(scalings))

    # A gradient that is faint gives no direction to split y along, so all of y goes into the slack.
    guess = np.where(at_low & (scalings > 0) & (not actions.hollow), scalings * constants, 0)
    aligned = numbers.lower(square) > (1e3 * doubts.gradient) ** 2 + 1e-280
    if tuning.slack_share:
        aligned &= midpoint(_remainder(play, exactly(guess))) / cushion > allowance / view.rounds
    safe_square = np.where(aligned, square, exactly(np.ones(1)))
    along = np.where(aligned, -pull / safe_square, exactly(guess))
    along_doubt = np.abs(midpoint(along)) * 2 * doubts.gradient / np.sqrt(midpoint(safe_square))
    along_doubt = np.where(aligned, along_doubt + pull_doubt / midpoint(safe_square), 0)
    pressing = (at_low & (numbers.lower(along) > along_doubt)) | (at_high & (numbers.upper(along) < -along_doubt))
    pressure = np.where(pressing, along, exactly(np.zeros(1)))

    remainder = _remainder(play, along)
    remainder_doubt = doubts.incentive + np.abs(midpoint(along)) * doubts.gradient
    remainder = _padded(remainder, remainder_doubt + along_doubt * np.sqrt(midpoint(safe_square)), numbers)
    leftover = np.where(pressing, pressure * 0, (abs(along) + exactly(along_doubt)) ** 2 * square)
    tilt = np.where(aligned, remainder / safe_square, pressure * 0)
    young = exactly(np.sqrt(midpoint(tilt)) * tuning.balance * _typical_response(play, numbers) + 1e-6 * cushion)

    if actions.hollow:
        bend = -abs(pressure)
    else:
        bend = (
            2 * abs(pressure) / (exactly(np.array([actions.high])) - actions.low)
            if actions.is_bounded
            else 0 * pressure
        )
    bend_doubt = along_doubt * (1 + 2 / (actions.high - actions.low))
    feedback_doubt = doubts.feedback + along_doubt * algebra.norm(midpoint(view.curvature))
    return _Rounds(
        pressure=pressure,
        shift=bend - young - 2 * exactly(cushion) - exactly(bend_doubt + doubts.stiffness),
        on_gradient_gap=tilt / young,
        on_gap=exactly(feedback_doubt * (feedback_doubt / cushion)),
        slack=np.where(aligned, leftover, remainder) / exactly(cushion),
    )


def _padded(square: Array, doubt: Array, numbers: Arithmetic) -> Array:
    """(√square + doubt)²."""
    return square + numbers.exactly(doubt * (2 * np.sqrt(numbers.midpoint(square)) + doubt))


def _typical_response(play: Play, numbers: Arithmetic) -> Array:
    """About ‖H δ‖ / ‖u‖ for a lie spread over the rounds that the model remembers; the best α/η."""
    view = play.view
    rates = numbers.midpoint(view.rates)
    own, others = (
        numbers.midpoint(view.algebra.trace(part)) / view.dimension for part in (view.curvature, view.others_curvature)
    )
    forgetting = np.clip(rates * (others + own * np.abs(numbers.midpoint(play.scalings))), 1 / view.rounds, 1)
    return rates * own / forgetting + 1e-12


def _riccati(play: Play, rounds: _Rounds, numbers: Arithmetic) -> tuple[Array, Mask]:
    """W after round 1, and whether every later M is positive definite."""
    view, algebra = play.view, play.view.algebra
    product, transpose, lift = algebra.product, algebra.transpose, algebra.lift
    stiffness, source = play.advantage.stiffness.copy(), lift(rounds.on_gradient_gap) * view.squared_curvature
    algebra.writable_diagonal(stiffness)[:] += rounds.shift[..., None]
    algebra.writable_diagonal(source)[:] += rounds.on_gap[..., None]
    feedback = play.advantage.feedback + lift(rounds.pressure) * view.curvature
    sizes = algebra.norm(numbers.midpoint(play.advantage.stiffness)) + np.abs(numbers.midpoint(rounds.shift))
    transitions, rates = view.transition(play.scalings), lift(view.rates)
    cost_to_go = source[0] * 0
    for t in range(view.rounds - 1, 0, -1):
        carried = product(cost_to_go, transitions[t])
        stiffness[t] -= rates[t] ** 2 * cost_to_go
        coupling = feedback[t] - rates[t] * carried
        cost_to_go = product(transitions[t], carried) + source[t]
        cost_to_go += product(transpose(coupling), algebra.solve(stiffness[t], coupling))
    algebra.writable_diagonal(stiffness)[:] -= numbers.exactly(_MARGIN * sizes)[..., None]
    return cost_to_go, np.asarray(algebra.is_definite(stiffness[1:]).all(axis=0))
