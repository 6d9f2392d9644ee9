"""Under a prior the state is hidden, so a witness acts on Kalman's estimate of it from the models seen so far."""

import numpy as np

from gametools.base.arrays import Array, nested
from gametools.engines.exact.algebra import congruence, joined
from gametools.engines.exact.form import at
from gametools.engines.exact.loop import Loop
from gametools.game.strategy import Feedback
from gametools.proofs.problem import BestResponseProblem


def filtered(problem: BestResponseProblem, on_state: Array, on_gradient: Array) -> Feedback:
    """m = on_state · ẑ + on_gradient · g. The memory is ẑ less the first state, without its constant."""
    mechanism, form = problem.engine.mechanism, problem.joint.form
    states, width, unit = form.states, mechanism.width, mechanism.frame.unit
    theta = mechanism.part("theta")[0]
    estimate = joined([np.zeros((states, width)), np.eye(states, states - 1, -1), form.start[0, 0]], -1)
    # The same, but with θ read rather than remembered.
    seen = joined([np.eye(width), np.zeros((width, states - 1)), -mechanism.frame.column(mechanism.frame.centre)], -1)
    estimate = estimate + theta.T @ (seen - theta @ estimate)
    loop = Loop(form, on_gradient, on_state)
    inputs = loop.input_moment(loop.moments().second[:-1])[0]
    error, updates = form.start_covariance[0, 0], []
    for t in range(form.rounds):
        drift, leverage = at(form.drift, t)[0], at(form.leverage, t)[0]
        noise = sum((channel.covariance(inputs[t], t) for channel in form.channels), at(form.disturbance, t))[0]
        error = congruence(drift, error) + noise
        gain = error @ theta.T @ np.linalg.pinv(theta @ error @ theta.T, rcond=1e-9, hermitian=True)
        gain = gain * (np.abs(theta @ error @ theta.T).max() > 1e-20 * unit * unit)
        kept = np.eye(states) - gain @ theta
        error = congruence(kept, error)
        predicted = kept @ drift @ estimate
        predicted[..., -1:] -= gain @ mechanism.frame.column(mechanism.frame.centre) + form.start[0, 0]
        updates.append(joined([predicted, kept @ leverage * form.message_scale, gain], -1)[:, 1:])
    maps = on_state[:, 0] @ estimate / form.message_scale
    return Feedback(
        reads=("theta",), on_state=nested(maps), on_gradient=nested(on_gradient[:, 0]), update=nested(updates)
    )
