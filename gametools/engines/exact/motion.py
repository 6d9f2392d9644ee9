"""How the state moves: the form's D and ω."""

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import added, kronecker, lifted
from gametools.engines.exact.assembly import Assembly
from gametools.engines.exact.attendance import Shares, shares
from gametools.engines.exact.form import Channel
from gametools.engines.exact.gradients import once_if_constant


def motion_of(seen: Assembly) -> tuple[Array, Array, tuple[Channel, ...]]:
    """D, and the fixed part and the channels of Cov ω."""
    mechanism, kept = seen.mechanism, np.eye(seen.states)
    for name in {"velocity", "previous"} & set(mechanism.memory):
        kept = kept - mechanism.part(name)[0].T @ mechanism.part(name)[0]
    if "velocity" in mechanism.memory:
        theta, velocity = mechanism.part("theta")[0], mechanism.part("velocity")[0]
        momenta = seen.game.momenta(seen.numbers.exactly)[: len(steps := _steps(seen))]  # constant if the steps are
        kept = kept + (velocity.T - steps * theta.T) @ velocity * lifted(momenta[:, None])
    portions = [shares(seen.game, seen.numbers, case.present, case.absent) for case in seen.cases]
    aggregate = added(seen.mixed(each.mean, case) for each, case in zip(portions, seen.cases, strict=True))
    shared = aggregate_entry(seen)
    dynamics = kept @ seen.padding + shared @ aggregate
    noisy = sum(each.squares for each in portions) * seen.outside * seen.outside
    alone = np.eye(seen.game.clients) if seen.game.score or seen.game.prior_std else np.ones((1, 1))
    entries = [shared] * len(alone)
    if seen.game.score is not None:
        tallies = _tallies(seen)
        dynamics = dynamics + sum(tally @ report for tally, report in zip(tallies, seen.reports, strict=True))
        to_gradient = lifted(seen.game.clients / mechanism.units[:, None])
        entries = [shared + tally * to_gradient for tally in tallies]
    disturbance, channels = np.zeros(()), []
    for client, (entry, chosen) in enumerate(zip(entries, alone, strict=True)):
        disturbance = disturbance + entry @ seen.over_clients(noisy * chosen, mechanism.messages.noise) @ entry.mT
        if mechanism.messages.tensor is not None:
            source = mechanism.arguments[min(client, len(mechanism.arguments) - 1)] @ seen.padding
            channels.append(
                Channel(source[None, None], seen.over_clients(noisy * chosen, mechanism.messages.tensor), entry)
            )
    if seen.game.participation is not None:
        channels.append(_absences(seen, portions, aggregate, shared))
    return dynamics, disturbance, tuple(channels)


def aggregate_entry(seen: Assembly) -> Array:
    """What a unit of the aggregate adds to the next state."""
    mechanism = seen.mechanism
    entry = -_steps(seen) * mechanism.part("theta")[0].T
    if "velocity" in mechanism.memory:
        entry = entry + mechanism.part("velocity")[0].T
    entry = entry * mechanism.gradient_scale / lifted(mechanism.units[:, None])
    return entry + mechanism.part("previous")[0].T if "previous" in mechanism.memory else entry


def _steps(seen: Assembly) -> Array:
    steps = seen.numbers.exactly(once_if_constant(seen.game.step_sizes))
    return lifted(steps[:, None]) / seen.mechanism.gradient_scale


def _absences(seen: Assembly, portions: list[Shares], aggregate: Array, entry: Array) -> Channel:
    """How the aggregate varies with who is present."""
    mechanism = seen.mechanism
    used = np.flatnonzero(np.append(mechanism.arguments.any(axis=(0, 1, 2)), np.ones(seen.inputs - seen.states)))
    outside, sent = (mechanism.mean_messages @ seen.padding)[..., used], seen.sent[..., used]
    tensor = -kronecker(aggregate[..., used], aggregate[..., used])
    alone = sum(each.diagonal for each in portions) * seen.outside * seen.outside
    tensor = tensor + seen.over_clients(alone, kronecker(outside, outside))
    for each, case in zip(portions, seen.cases, strict=True):
        tensor = tensor + seen.of_members(each.diagonal, case, kronecker(sent, sent))
        for left, right in zip(each.left.swapaxes(0, 1), each.right.swapaxes(0, 1), strict=True):
            tensor = tensor + kronecker(seen.mixed(left, case)[..., used], seen.mixed(right, case)[..., used])
    return Channel(np.eye(seen.inputs)[used][None, None, None], tensor, entry)


def _tallies(seen: Assembly) -> list[Array]:
    """What a unit of each client's report adds to the next state."""
    mechanism = seen.mechanism
    tallies = mechanism.part("totals").mT[:, None, None, None] @ mechanism.score.influence[:, None]
    if "sums" in mechanism.memory:
        tallies = tallies + mechanism.part("sums").mT[:, None, None, None] * mechanism.sum_scale
    return list(tallies)
