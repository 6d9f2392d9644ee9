"""What clients pay in expectation: the form's Q and Q_end."""

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.exact.algebra import added, congruence, lifted, symmetric
from gametools.engines.exact.assembly import Assembly, Case
from gametools.engines.exact.attendance import presence
from gametools.game.score import audited_payments


def payments_of(seen: Assembly, payers: Indices) -> tuple[Array, Array]:
    """What these clients (rows, count) pay together: Q in each round, and Q_end."""
    mechanism, paying = seen.mechanism, seen.marked(payers)[None].astype(float)
    charges: Array = np.zeros((1, 1, mechanism.blocks, seen.inputs, seen.inputs))
    final = charges[..., : seen.states, : seen.states]
    if seen.game.pays_nothing(payers.shape[1]):
        return charges, final
    if seen.game.score is not None:
        return _score_payments(seen, paying)
    if seen.game.rule == "audited-groves":
        at_start = np.eye(seen.states) - mechanism.part("theta")[0].T @ mechanism.moved
        changes = mechanism.losses - at_start.mT @ mechanism.losses @ at_start
        final = seen.over_clients(paying, audited_payments(changes, axis=0)[None])
    else:
        charges = added(_charge(seen, payer, case) for payer in payers.T for case in seen.cases)
    return charges, final


def _charge(seen: Assembly, payer: Indices, case: Case) -> Array:
    assert seen.game.charge is not None
    rule, mechanism = seen.game.charge.payment, seen.mechanism
    assert rule is not None
    gram, on_squares, constant = map(seen.numbers.exactly, (rule.gram, rule.on_squares, rule.constant))
    itself = seen.marked(payer[:, None])
    there = presence(seen.game, seen.numbers, case.present | itself, case.absent)
    chance, others = there.chance, there.mean * ~itself
    # A payer outside the coalition has noise of its own, which only its square sees.
    squared = itself * chance * gram[0, 0] + others * on_squares + there.diagonal * gram[1, 1]
    form = seen.squares(squared, (others - there.diagonal) * gram[1, 1], case) + _constant(seen, chance * constant)
    if rule.gram[1].any() or rule.gram[2].any():
        own, rest = seen.mixed(itself.astype(float), case), seen.mixed(others, case)
        form = form + gram[0, 1] * 2 * symmetric(own.mT @ rest)
        for left, right in zip(there.left.swapaxes(0, 1), there.right.swapaxes(0, 1), strict=True):
            form = form + gram[1, 1] * (seen.mixed(left * ~itself, case).mT @ seen.mixed(right * ~itself, case))
        if "previous" in mechanism.memory:
            previous, often = mechanism.part("previous")[0] @ seen.padding, lifted(chance[:, 0])
            against = 2 * (often * own * gram[0, 2] + rest * gram[1, 2]) + often * previous * gram[2, 2]
            form = form + symmetric(against.mT @ previous)
    return form / mechanism.message_scale / mechanism.message_scale


def _constant(seen: Assembly, values: Array) -> Array:
    """(rows, 1) numbers, in scaled messages' units, as forms in w."""
    ratio = seen.mechanism.message_scale / seen.mechanism.frame.unit
    corner = np.eye(seen.inputs, 1) * np.eye(1, seen.inputs)
    return lifted(values[:, 0]) * ratio * ratio / seen.mechanism.blocks * corner


def _score_payments(seen: Assembly, paying: Array) -> tuple[Array, Array]:
    mechanism, count = seen.mechanism, seen.game.clients
    weights, units = mechanism.score.round_weights[:, None], lifted(mechanism.units[:, None])
    balance = seen.numbers.exactly(paying * count - paying.sum(axis=-1, keepdims=True)) / (count - 1)
    noise = seen.over_clients(balance * seen.outside * seen.outside, mechanism.noise_cost(weights / units / units))
    reports = zip(np.moveaxis(balance, -1, 0), seen.reports, strict=True)
    charges = sum(lifted(share) * report.mT @ (weights @ report) for share, report in reports)
    totals = seen.numbers.exactly(mechanism.part("totals")[:, None])
    sums = seen.numbers.exactly(mechanism.part("sums")[:, None]) if "sums" in mechanism.memory else 0 * totals
    final = symmetric(mechanism.score.final_payments(totals, sums / mechanism.sum_scale))
    return charges + congruence(seen.padding.T, noise), seen.over_clients(paying, final[None])
