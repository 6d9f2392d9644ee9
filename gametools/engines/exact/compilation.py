"""A game's form, for each row of an assembly."""

from collections.abc import Iterator

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.exact.algebra import added, arranged, joined, lifted, norm
from gametools.engines.exact.assembly import Assembly
from gametools.engines.exact.billing import payments_of
from gametools.engines.exact.form import Cancelled, Channel, Form
from gametools.engines.exact.gradients import starts_silent
from gametools.engines.exact.motion import aggregate_entry, motion_of


def form_of(seen: Assembly) -> Form:
    mechanism, own = seen.mechanism, seen.members[:, seen.places]
    slots, noise = seen.sent[..., seen.states :].mT, mechanism.messages.noise
    dynamics, disturbance, channels = motion_of(seen)
    charges, final_charges = payments_of(seen, seen.members)
    weights = _reward_weights(seen)
    shifts = mechanism.part("shifts") if "shifts" in mechanism.memory else np.zeros((seen.game.clients, 1, seen.states))
    variance = seen.numbers.exactly(seen.game.prior_std) ** 2
    unknown = (~seen.is_member @ shifts.sum(axis=1))[None, :, None, :, None] * np.eye(seen.states) * variance
    final_size = np.abs(seen.numbers.midpoint(weights)) @ norm(mechanism.losses[..., 1:, :])
    return Form(
        numbers=seen.numbers,
        relative_error=mechanism.relative_error,
        message_scale=mechanism.message_scale,
        base=seen.base,
        gradient=joined([mechanism.mean_messages[:, clients] for clients in own.T], -2),
        sample_noise=added(slot @ noise[:, clients] @ slot.T for slot, clients in zip(slots, own.T, strict=True)),
        sample_channels=tuple(_sample_channels(seen, slots, own)),
        dynamics=arranged(dynamics),
        disturbance=arranged(disturbance),
        channels=channels,
        constants=seen.constants,
        charges=arranged(charges),
        final_charges=arranged(final_charges),
        reward=arranged(-seen.over_clients(weights[None], mechanism.losses[None])),
        start=mechanism.start[None, None],
        start_covariance=np.broadcast_to(unknown, (1, len(seen.rows), mechanism.blocks, *unknown.shape[-2:])),
        cancelled=_cancelled(seen, final_size[None]),
        starts_silent=starts_silent(seen.game)[None, seen.members[:, 0]],
    )


def _reward_weights(seen: Assembly) -> Array:
    weights = seen.game.reward_weights
    return seen.is_member.astype(float) if weights is None else seen.numbers.exactly(weights[seen.members]).sum(axis=1)


def _sample_channels(seen: Assembly, slots: Array, own: Indices) -> Iterator[Channel]:
    """A member's own shift is zero, so its noise depends on θ alone."""
    tensor, source = seen.mechanism.messages.tensor, np.eye(seen.width + 1, seen.states)[None, None, None]
    for slot, clients in zip(slots, own.T, strict=True) if tensor is not None else ():
        yield Channel(source, tensor[:, clients], slot[None, None, None])  # type: ignore[index]


def _cancelled(seen: Assembly, final: Array) -> Cancelled:
    mechanism, charge = seen.mechanism, seen.game.charge
    others = np.max(np.abs(seen.numbers.midpoint(seen.outside)) * norm(mechanism.mean_messages)[:, None], axis=-1)
    squares = cross = np.zeros((1, 1))
    if seen.game.score is not None:
        others = others + 2 * norm(mechanism.score.curvature).max() * norm(lifted(mechanism.units[:, None]))
        weights = mechanism.score.round_weights[:, None] / lifted(mechanism.units[:, None]) ** 2
        squares = cross = 2 * norm(weights) * seen.members.shape[1]
    elif charge is not None and charge.payment is not None:
        sums = np.array([1, charge.present - 1, 1])
        sizes = np.abs(charge.payment.gram.astype(float)) * np.outer(sums, sums)
        each = seen.members.shape[1] / mechanism.message_scale / mechanism.message_scale
        squares = squares + each * (sizes[1:, 1:].sum() + abs(float(charge.payment.on_squares)) * sums[1])
        cross = cross + each * sizes[1].sum()
    if seen.game.rule == "audited-groves":
        final = final + norm(mechanism.losses[..., 1:, :]).max() * seen.members.shape[1]
    return Cancelled(1 + norm(aggregate_entry(seen)) * others, squares * others**2, cross * others, final)
