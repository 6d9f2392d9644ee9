"""The Riccati recursion that the proofs share: the most that free controls can make of a quadratic payoff.

Round t has variables v = (state, own noise, controls) and the payoff v′·stage·v. The state and the message are
inputs · v, and they lead to the next state z⁺. With V the next round's cost-to-go, write the total as a form in v:

    stage + E z⁺′V z⁺ = [[X, F′], [F, −M]],      split at the controls.

If the pivot M is positive definite, no control does better than X + F′M⁻¹F; in fractions, M may be singular where F
is zero too. Averaging the own noise gives this round's V. In floats, each total is first raised by
a diagonal matrix that exceeds its rounding error.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import congruence, diagonal, is_definite, product, solve
from gametools.engines.exact.arithmetic import FRACTIONS
from gametools.engines.exact.form import Form, at
from gametools.proofs.problem import Refusal


@dataclass(frozen=True, eq=False)
class Solution:
    """A round's entries mean something only if the pivots of all later rounds hold."""

    cost_to_go: Array
    """V for t = 1..T+1, less what the fixed noise adds."""
    on_noise: Array
    """Each round's worth as a form in the own noise."""
    pivots: Array
    coupling: Array
    """F."""
    holds: Mask
    """Whether the pivot is positive definite, per round and row."""


def riccati(form: Form, stage: Array, inputs: Array, controls: int) -> Solution:
    states, free = form.states, stage.shape[-1] - controls
    dynamics = form.dynamics @ inputs
    rows = np.broadcast_shapes(stage.shape[1:3], dynamics.shape[1:3])
    totals = np.array(np.broadcast_to(stage, (form.rounds, *rows, *stage.shape[-2:])))
    values = np.zeros((form.rounds + 1, *rows, states, states), dtype=totals.dtype)
    diagonals, of_later = diagonal(totals), None
    if form.numbers.unit:
        of_stage, of_later = _rounding_margins(form, totals, dynamics, inputs)
        diagonals += of_stage
    for t in range(form.rounds - 1, -1, -1):
        later, total, step = values[t + 1], totals[t], at(dynamics, t)
        total += product(product(step.mT, later), step)
        if form.channels:
            total += congruence(at(inputs, t).mT, form.scatter(later, t))
        if of_later is not None:
            diagonals[t] += at(of_later, t) * np.abs(later).max(axis=(-2, -1))[..., None]
        if form.numbers is FRACTIONS:
            _drop_flat_directions(total, free)
        coupling = total[..., free:, :free]
        total[..., :free, :free] -= product(coupling.mT, solve(total[..., free:, free:], coupling))
        values[t] = total[..., :states, :states]
        if form.sample_channels:
            values[t] += form.sample_cost(total[..., states:free, states:free], t)
    pivots = -totals[..., free:, free:]
    return Solution(
        values, totals[..., states:free, states:free], pivots, totals[..., free:, :free], is_definite(pivots)
    )


def _rounding_margins(form: Form, stages: Array, dynamics: Array, inputs: Array) -> tuple[Array, Array]:
    """What to add to a total's diagonal for its stage, and for each unit of the largest entry of the next V.

    A symmetric error is at most the diagonal matrix of its absolute row sums.
    """
    of_stage = form.relative_error * (np.abs(stages) @ np.ones(stages.shape[-1]))
    scatter = sum(channel.size[..., None, None] for channel in form.channels)
    columns = np.ones(form.states) @ np.abs(dynamics) + (scatter * np.abs(inputs).sum(axis=-2) if form.channels else 0)
    return of_stage, form.relative_error * columns * columns.sum(axis=-1, keepdims=True)


def _drop_flat_directions(totals: Array, free: int) -> None:
    """A control that can add nothing to the earlier ones gets a cost, which changes no maximum."""
    for total in totals.reshape(-1, *totals.shape[-2:]):
        rest = total.copy()
        for index in range(free, len(total)):
            if not rest[index].any():
                total[index, index] -= 1
            elif rest[index, index] < 0:
                rest = rest - np.outer(rest[index], rest[index]) / rest[index, index]
            else:
                raise Refusal("some lie's gain is not concave")
