"""A user's strategy as a linear one on a form."""

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.errors import InputError
from gametools.engines.exact.algebra import joined
from gametools.engines.exact.form import Form
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.mechanism import Mechanism
from gametools.game.feedback import Feedback, attendances, in_blocks
from gametools.game.strategy import Strategy


def is_linear(strategy: Strategy) -> bool:
    return all(part.policy is None and part.noise is None for part in strategy.parts)


def cases_of(members: int, width: int, by_presence: bool) -> Indices:
    """For each entry of m, the number of the set of present members in which it is sent."""
    sizes = [width * len(present) for present in attendances(members, by_presence)]
    return np.repeat(np.arange(len(sizes)), sizes)


def loop_of(form: Form, mechanism: Mechanism, strategy: Strategy) -> Loop:
    """For a form of one row, whose blocks and senders are those of the strategy's feedback if it has one."""
    if not is_linear(strategy):
        raise InputError("The exact engine values neither adaptive scalings nor added noise. Use --engine simulation.")
    if strategy.feedback is not None:
        return _with_feedback(form, mechanism, strategy.feedback)
    exactly = form.numbers.exactly
    loop = Loop.of_scalings(form, exactly(np.transpose([part.scalings for part in strategy.parts]))[:, None])
    if all(part.bias is None for part in strategy.parts):
        return loop
    zero = np.zeros((form.rounds, mechanism.game.dimension))
    biases = np.stack([zero if part.bias is None else np.array(part.bias) for part in strategy.parts], axis=1)
    added = exactly(in_blocks(biases, mechanism.blocks))[:, None, ..., None] * form.message_scale
    return Loop(form, loop.scaling, added * mechanism.readings(()))


def _with_feedback(form: Form, mechanism: Mechanism, feedback: Feedback) -> Loop:
    on_state, on_gradient, update = feedback.arrays
    on_state, on_gradient = (form.numbers.exactly(array[:, None]) for array in (on_state, on_gradient))
    readings: Array = mechanism.readings(feedback.reads)
    if update is not None:
        states, memory = form.states, update.shape[-2]
        padding, remembered = np.eye(states, states + memory), np.eye(memory, states + memory, states)
        readings = joined([readings[:, :-1] @ padding, remembered, readings[:, -1:] @ padding], -2)
        sizes = np.cumsum([readings.shape[-2], form.controls])
        on_old, on_messages, on_theta = np.split(form.numbers.exactly(update[:, None]), sizes, axis=-1)
        entering = joined([np.eye(states), on_theta @ mechanism.readings(("theta",))[:, :-1]], -2)
        carried = remembered.T @ joined([on_old @ readings, on_messages / form.message_scale], -1)
        inputs = np.delete(np.eye(states + memory + form.controls), np.s_[states : states + memory], axis=0)
        form = form.with_more_states(entering, carried, inputs, np.eye(form.controls))
    return Loop(form, on_gradient, on_state @ readings * form.message_scale)
