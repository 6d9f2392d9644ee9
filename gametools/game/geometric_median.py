"""The point z with the least total distance to the messages x_j, and its adjoint.

With w_j = 1/‖x_j − z‖ and the unit vectors u_j = w_j (x_j − z), the total has the slope −Σ u_j and the curvature
Σ w_j (I − u_j u_j′). It has a kink at each message, and is least there if the others' pull ‖Σ u_j‖ is at most the
number of messages at that spot. Otherwise a damped Newton's method starts just off the best message. It only descends,
so it meets no kink. Weiszfeld's iteration is its most damped step, but alone can take thousands of steps.
"""

import numpy as np

from gametools.base.arrays import Array, Mask

_ROUNDING = 1e-14
_MOST_STEPS = 100
_FIRST_DAMPING, _LEAST_DAMPING = 1e-2, 1e-13


def geometric_median_of(messages: Array) -> Array:
    """From (..., N, d) to (..., d). Where a whole segment is least, as with two messages, its middle."""
    points = np.ascontiguousarray(messages).reshape(-1, *messages.shape[-2:])
    median, is_found = _best_message(points)
    median[~is_found] += _descend(points[~is_found] - median[~is_found, None])
    return median.reshape(*messages.shape[:-2], -1)


def geometric_median_adjoint(messages: Array, weights: Array) -> Array:
    """The gradient of ``sum(weights * median)`` in the messages, from differentiating Σ u_j = 0."""
    distances, closeness, units = _seen_from(geometric_median_of(messages), messages)
    weights = np.broadcast_to(weights, messages[..., 0, :].shape)
    moved = _solve(closeness, units, weights, np.asarray(_LEAST_DAMPING))[..., None, :]
    across = closeness[..., None] * (moved - units * np.vecdot(units, moved)[..., None])
    at_median = (distances == 0)[..., None]
    count = at_median.sum(axis=-2, keepdims=True)
    return np.where(count > 0, at_median * weights[..., None, :] / np.maximum(count, 1), across)


def _seen_from(centre: Array, points: Array) -> tuple[Array, Array, Array]:
    """Each distance, w_j and u_j. A point at the centre has no w or u."""
    offsets = points - centre[..., None, :]
    distances = np.sqrt(np.einsum("...d,...d->...", offsets, offsets))
    closeness = 1 / np.where(distances > 0, distances, np.inf)
    return distances, closeness, offsets * closeness[..., None]


def _best_message(points: Array) -> tuple[Array, Mask]:
    """The message with the least total distance, or the middle of two; and whether that is the median."""
    runs, count, _ = points.shape
    totals, ties, pulls = np.empty((3, runs, count))
    for index in range(count):
        distances, _, units = _seen_from(points[:, index], points)
        totals[:, index], ties[:, index] = np.einsum("rn->r", distances), np.sum(distances == 0, axis=1)
        pulls[:, index] = np.linalg.norm(np.einsum("rnd->rd", units), axis=1)
    shares = (pulls <= ties + _ROUNDING * count) / np.maximum(ties, 1)
    is_median = shares.any(axis=1)
    shares[~is_median, totals[~is_median].argmin(axis=1)] = 1
    return np.einsum("rn,rnd->rd", shares / shares.sum(axis=1, keepdims=True), points), is_median


def _descend(points: Array) -> Array:
    """From the message at 0. Each run stops by itself, so that it does not depend on the others in the batch."""
    distances, closeness, units = _seen_from(np.zeros(points.shape[-1]), points)
    pull = units.sum(axis=1)
    stride = (1 - np.sum(distances == 0, axis=1) / np.linalg.norm(pull, axis=1)) / closeness.sum(axis=1)
    centre = stride[:, None] * pull  # Vardi and Zhang's step off a kink
    found, running, damping = centre.copy(), np.arange(len(points)), np.full(len(points), _FIRST_DAMPING)
    for _ in range(_MOST_STEPS):
        if not len(running):
            break
        distances, closeness, units = _seen_from(centre, points)
        pull = np.einsum("rnd->rd", units)
        step = _solve(closeness, units, pull, damping)
        # The change in the total, written so that a far message costs it no digits.
        offsets = points - centre[:, None]
        moved = offsets - step[:, None]
        reach = distances + np.sqrt(np.einsum("rnd,rnd->rn", moved, moved))
        descends = np.einsum("rd,rnd,rn->r", step, offsets + moved, 1 / np.where(reach > 0, reach, np.inf)) >= 0
        found[running] = centre = np.where(descends[:, None], centre + step, centre)
        damping = np.clip(damping * np.where(descends, 0.03, 10), _LEAST_DAMPING, 1)
        goes_on = np.vecdot(pull, pull) > (_ROUNDING * points.shape[1]) ** 2
        goes_on &= np.vecdot(step, step) > _ROUNDING**2 * np.vecdot(centre, centre)
        running, points, centre, damping = (each[goes_on] for each in (running, points, centre, damping))
    return found


def _solve(closeness: Array, units: Array, vector: Array, damping: Array) -> Array:
    """(Σ w_j (I − (1 − damping) u_j u_j′))⁻¹ vector, through a system of size N or d, whichever is smaller."""
    total = closeness.sum(axis=-1, keepdims=True)
    total = np.where(total > 0, total, 1)
    rows = np.nan_to_num(units * np.sqrt((1 - damping[..., None]) * closeness / total)[..., None])
    count, dimension = rows.shape[-2:]
    if dimension <= count:
        return np.linalg.solve(np.eye(dimension) - rows.mT @ rows, vector[..., None])[..., 0] / total
    inner = np.linalg.solve(np.eye(count) - rows @ rows.mT, rows @ vector[..., None])
    return (vector + (rows.mT @ inner)[..., 0]) / total
