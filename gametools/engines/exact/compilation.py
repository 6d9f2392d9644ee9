"""From a game to its `Form`, for each of a batch of deviators or coalitions. Start at `form_of`.

Every outsider's message is a map of the state, plus noise; every member's is part of w. So the aggregate and the
charges are sums over the clients, with coefficients that come from the rule and from who is present.

An `Assembly` forms those sums. `motion_of` makes the state's motion of them, which is the form's D and ω, and
`payments_of` takes the expectation of the payment rule's coefficients, which is its Q and Q_end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.engines.exact.algebra import added, arranged, congruence, joined, kronecker, lifted, norm, symmetric
from gametools.engines.exact.attendance import Shares, presence, shares
from gametools.engines.exact.form import Cancelled, Channel, Form
from gametools.engines.exact.mechanism import Mechanism, once_if_constant, starts_silent
from gametools.game.strategy import attendances
from gametools.payments.rule import AccountingRule, QuadraticCharge


@dataclass(frozen=True, eq=False)
class AttendanceCase:
    """An event, and for each member that sends in it, its place in the coalition and its place in m."""

    present: Mask
    absent: Mask
    senders: tuple[tuple[int, int], ...]


class Assembly:
    """Sums over everyone's messages, as maps of the form's w = (z, m), with a row for each group of deviators.

    ``profiles`` are everyone's scalings (rows or 1, N, T), and ``members`` each row's deviators (rows, size).
    With ``by_presence``, m has a message for each member of each set of members that may be present.

    Attributes
    ----------
    outside
        (T or 1, rows, N): the outsiders' scalings, and 0 for the members.
    places, base
        For each message in m: its sender's place in the coalition, and that sender's scalings in the profile.
    inputs, padding, sent
        The length of w, and the matrices that pick z and each message out of it.
    cases
        The events that m's messages are for. Without ``by_presence`` there is one, which is sure.
    """

    def __init__(self, mechanism: Mechanism, profiles: Array, members: Indices, by_presence: bool = False) -> None:
        self.mechanism, self.game, self.numbers, self.members = mechanism, mechanism.game, mechanism.numbers, members
        self.rows, self.width, self.states = np.arange(len(members)), mechanism.width, mechanism.states
        self.is_member = self.marked(members)
        profiles = np.moveaxis(profiles, 2, 0)
        self.outside = self.numbers.exactly(once_if_constant(profiles)) * ~self.is_member
        groups = attendances(members.shape[1], by_presence)
        self.places = [place for group in groups for place in group]
        rows = self.rows[:, None] if profiles.shape[1] > 1 else 0
        self.base = self.numbers.exactly(profiles[:, rows, members[:, self.places]])
        self.inputs = self.states + self.width * len(self.places)
        self.padding = np.eye(self.states, self.inputs)
        self.sent = np.eye(self.inputs)[self.states :].reshape(-1, self.width, self.inputs)
        slots, nobody = iter(range(len(self.places))), np.zeros_like(self.is_member)
        self.cases = []
        for group in [*groups, ()] if by_presence else groups:
            present = self.marked(members[:, list(group)]) if by_presence else nobody
            absent = self.is_member & ~present if by_presence else nobody
            self.cases.append(AttendanceCase(present, absent, tuple((place, next(slots)) for place in group)))

    @property
    def constants(self) -> Array:
        return self.numbers.exactly(self.game.charge_factors)[:, None]

    def marked(self, clients: Indices) -> Mask:
        marks = np.zeros((len(clients), self.game.clients), dtype=bool)
        np.put_along_axis(marks, clients, True, axis=1)
        return marks

    @staticmethod
    def over_clients(coefficients: Array, terms: Array) -> Array:
        """Σ_j coefficients[t, row, j] · terms[t, j]."""
        total = coefficients @ terms.reshape(*terms.shape[:2], -1)
        return total.reshape(*total.shape[:2], *terms.shape[2:])

    def of_members(self, coefficients: Array, case: AttendanceCase, terms: Array) -> Array:
        own = (lifted(coefficients[self.rows, self.members[:, place]]) * terms[slot] for place, slot in case.senders)
        return sum(own, 0 * terms[0])

    def mixed(self, coefficients: Array, case: AttendanceCase) -> Array:
        """Σ_j coefficient_j m_j without the outsiders' noise, as a map of w."""
        outside = self.over_clients(coefficients * self.outside, self.mechanism.mean_messages)
        return outside @ self.padding + self.of_members(coefficients, case, self.sent)

    def squares(self, coefficients: Array, noises: Array, case: AttendanceCase) -> Array:
        """Σ_j coefficient_j ‖m_j‖², and for the outsiders Σ_j noises_j ‖noise_j‖² more, as a form in w."""
        mechanism, scaled = self.mechanism, self.outside * self.outside
        outside = self.over_clients(coefficients * scaled, mechanism.squared_messages)
        outside = outside + self.over_clients(noises * scaled, mechanism.noise_cost(np.eye(self.width)))
        return congruence(self.padding.T, outside) + self.of_members(coefficients, case, self.sent.mT @ self.sent)

    @cached_property
    def reports(self) -> list[Array]:
        """For a rule with accounts, each client's report without the outsiders' noise, as a map of w."""
        mechanism, everyone = self.mechanism, np.eye(self.game.clients)
        assert mechanism.accounting is not None
        moved = mechanism.moved @ self.padding
        units = lifted(mechanism.units[:, None])
        messages = (self.mixed(np.tile(alone, (len(self.rows), 1)), self.cases[0]) for alone in everyone)
        return [sent / units - own @ moved for sent, own in zip(messages, mechanism.accounting.curvature, strict=True)]


def form_of(assembly: Assembly) -> Form:
    mechanism, own = assembly.mechanism, assembly.members[:, assembly.places]
    slots, noise = assembly.sent[..., assembly.states :].mT, mechanism.messages.noise
    dynamics, disturbance, channels = motion_of(assembly)
    charges, final_charges = payments_of(assembly, assembly.members)
    weights = _reward_weights(assembly)
    shifts = (
        mechanism.part("shifts")
        if "shifts" in mechanism.memory
        else np.zeros((assembly.game.clients, 1, assembly.states))
    )
    variance = assembly.numbers.exactly(assembly.game.prior_std) ** 2
    unknown = (~assembly.is_member @ shifts.sum(axis=1))[None, :, None, :, None] * np.eye(assembly.states) * variance
    final_size = np.abs(assembly.numbers.midpoint(weights)) @ norm(mechanism.losses[..., 1:, :])
    return Form(
        numbers=assembly.numbers,
        relative_error=mechanism.relative_error,
        message_scale=mechanism.message_scale,
        base=assembly.base,
        gradient=joined([mechanism.mean_messages[:, clients] for clients in own.T], -2),
        sample_noise=added(slot @ noise[:, clients] @ slot.T for slot, clients in zip(slots, own.T, strict=True)),
        sample_channels=tuple(_sample_channels(assembly, slots, own)),
        dynamics=arranged(dynamics),
        disturbance=arranged(disturbance),
        channels=channels,
        constants=assembly.constants,
        charges=arranged(charges),
        final_charges=arranged(final_charges),
        reward=arranged(-assembly.over_clients(weights[None], mechanism.losses[None])),
        start=mechanism.start[None, None],
        start_covariance=np.broadcast_to(unknown, (1, len(assembly.rows), mechanism.blocks, *unknown.shape[-2:])),
        cancelled=_cancelled(assembly, final_size[None]),
        starts_silent=starts_silent(assembly.game)[None, assembly.members[:, 0]],
    )


def _reward_weights(assembly: Assembly) -> Array:
    weights = assembly.game.reward_weights
    return (
        assembly.is_member.astype(float)
        if weights is None
        else assembly.numbers.exactly(weights[assembly.members]).sum(axis=1)
    )


def _sample_channels(assembly: Assembly, slots: Array, own: Indices) -> Iterator[Channel]:
    """A member's own shift is zero, so its noise depends on θ alone."""
    tensor, source = assembly.mechanism.messages.tensor, np.eye(assembly.width + 1, assembly.states)[None, None, None]
    for slot, clients in zip(slots, own.T, strict=True) if tensor is not None else ():
        yield Channel(source, tensor[:, clients], slot[None, None, None])  # type: ignore[index]


def _cancelled(assembly: Assembly, final: Array) -> Cancelled:
    mechanism, rule = assembly.mechanism, assembly.game.rule
    others = np.max(
        np.abs(assembly.numbers.midpoint(assembly.outside)) * norm(mechanism.mean_messages)[:, None], axis=-1
    )
    squares = cross = np.zeros((1, 1))
    if mechanism.accounting is not None:
        others = others + 2 * norm(mechanism.accounting.curvature).max() * norm(lifted(mechanism.units[:, None]))
        weights = mechanism.accounting.round_weights[:, None] / lifted(mechanism.units[:, None]) ** 2
        squares = cross = 2 * norm(weights) * assembly.members.shape[1]
    elif (charge := rule.quadratic) is not None:
        sums = np.array([1, max(assembly.game.present - 1, 1), 1])
        sizes = np.abs(charge.gram.astype(float)) * np.outer(sums, sums)
        each = assembly.members.shape[1] / mechanism.message_scale / mechanism.message_scale
        squares = squares + each * (sizes[1:, 1:].sum() + abs(float(charge.on_squares)) * sums[1])
        cross = cross + each * sizes[1].sum()
    if rule.is_audited:
        final = final + norm(mechanism.losses[..., 1:, :]).max() * assembly.members.shape[1]
    return Cancelled(1 + norm(aggregate_entry(assembly)) * others, squares * others**2, cross * others, final)


def motion_of(assembly: Assembly) -> tuple[Array, Array, tuple[Channel, ...]]:
    """D, and the fixed part and the channels of Cov ω."""
    mechanism, kept = assembly.mechanism, np.eye(assembly.states)
    for name in {"velocity", "previous"} & set(mechanism.memory):
        kept = kept - mechanism.part(name)[0].T @ mechanism.part(name)[0]
    if "velocity" in mechanism.memory:
        theta, velocity = mechanism.part("theta")[0], mechanism.part("velocity")[0]
        momenta = assembly.game.momenta(assembly.numbers.exactly)[
            : len(steps := _steps(assembly))
        ]  # constant if the steps are
        kept = kept + (velocity.T - steps * theta.T) @ velocity * lifted(momenta[:, None])
    portions = [shares(assembly.game, assembly.numbers, case.present, case.absent) for case in assembly.cases]
    aggregate = added(assembly.mixed(each.mean, case) for each, case in zip(portions, assembly.cases, strict=True))
    shared = aggregate_entry(assembly)
    dynamics = kept @ assembly.padding + shared @ aggregate
    noisy = sum(each.squares for each in portions) * assembly.outside * assembly.outside
    alone = np.eye(assembly.game.clients) if mechanism.accounting or assembly.game.prior_std else np.ones((1, 1))
    entries = [shared] * len(alone)
    if mechanism.accounting is not None:
        tallies = _tallies(mechanism, mechanism.accounting)
        dynamics = dynamics + joined(tallies, -1) @ joined(assembly.reports, -2)
        to_gradient = lifted(assembly.game.clients / mechanism.units[:, None])
        entries = [shared + tally * to_gradient for tally in tallies]
    disturbance, channels = 0 * dynamics[:1, ..., : assembly.states], []
    for client, (entry, chosen) in enumerate(zip(entries, alone, strict=True) if mechanism.has_noise else ()):
        disturbance = disturbance + entry @ assembly.over_clients(noisy * chosen, mechanism.messages.noise) @ entry.mT
        if mechanism.messages.tensor is not None:
            source = mechanism.arguments[min(client, len(mechanism.arguments) - 1)] @ assembly.padding
            channels.append(
                Channel(source[None, None], assembly.over_clients(noisy * chosen, mechanism.messages.tensor), entry)
            )
    if assembly.game.participation is not None:
        channels.append(_absences(assembly, portions, aggregate, shared))
    return dynamics, disturbance, tuple(channels)


def aggregate_entry(assembly: Assembly) -> Array:
    """What a unit of the aggregate adds to the next state."""
    mechanism = assembly.mechanism
    entry = -_steps(assembly) * mechanism.part("theta")[0].T
    if "velocity" in mechanism.memory:
        entry = entry + mechanism.part("velocity")[0].T
    entry = entry * mechanism.gradient_scale / lifted(mechanism.units[:, None])
    return entry + mechanism.part("previous")[0].T if "previous" in mechanism.memory else entry


def _steps(assembly: Assembly) -> Array:
    """The server's: η γ_t."""
    game, exactly = assembly.game, assembly.numbers.exactly
    steps = exactly(once_if_constant(game.step_sizes)) * exactly(game.server_step)
    return lifted(steps[:, None]) / assembly.mechanism.gradient_scale


def _absences(assembly: Assembly, portions: list[Shares], aggregate: Array, entry: Array) -> Channel:
    """How the aggregate varies with who is present."""
    mechanism = assembly.mechanism
    used = np.flatnonzero(
        np.append(mechanism.arguments.any(axis=(0, 1, 2)), np.ones(assembly.inputs - assembly.states))
    )
    outside, sent = (mechanism.mean_messages @ assembly.padding)[..., used], assembly.sent[..., used]
    tensor = -kronecker(aggregate[..., used], aggregate[..., used])
    alone = sum(each.diagonal for each in portions) * assembly.outside * assembly.outside
    tensor = tensor + assembly.over_clients(alone, kronecker(outside, outside))
    for each, case in zip(portions, assembly.cases, strict=True):
        tensor = tensor + assembly.of_members(each.diagonal, case, kronecker(sent, sent))
        for left, right in zip(each.left.swapaxes(0, 1), each.right.swapaxes(0, 1), strict=True):
            tensor = tensor + kronecker(assembly.mixed(left, case)[..., used], assembly.mixed(right, case)[..., used])
    return Channel(np.eye(assembly.inputs)[used][None, None, None], tensor, entry)


def _tallies(mechanism: Mechanism, rule: AccountingRule) -> list[Array]:
    """What a unit of each client's report adds to the next state."""

    def tallies(account: str) -> Array:
        places, weights = mechanism.part(account).mT[:, None, None, None], rule.entry_weights(account)
        return places * mechanism.account_scale(account) if weights is None else places @ weights[:, None]

    return list(added(map(tallies, rule.accounts)))


def payments_of(assembly: Assembly, payers: Indices) -> tuple[Array, Array]:
    """Q in each round, and Q_end, for what these clients (rows, count) pay together under the game's rule."""
    mechanism, rule, is_payer = assembly.mechanism, assembly.game.rule, assembly.marked(payers)[None].astype(float)
    charges: Array = np.zeros((1, 1, mechanism.blocks, assembly.inputs, assembly.inputs))
    final = charges[..., : assembly.states, : assembly.states]
    if assembly.game.pays_nothing(payers.shape[1]):
        return charges, final
    if mechanism.accounting is not None:
        charges, final = _accounted_payments(assembly, mechanism.accounting, is_payer)
    elif (charge := rule.quadratic) is not None:
        charges = added(_expected_charge(assembly, charge, each, case) for each in payers.T for case in assembly.cases)
    if rule.is_audited:
        at_start = np.eye(assembly.states) - mechanism.part("theta")[0].T @ mechanism.moved
        changes = mechanism.losses - at_start.mT @ mechanism.losses @ at_start
        final = final + assembly.over_clients(is_payer, rule.audit(changes, axis=0)[None])
    return charges, final


def _expected_charge(assembly: Assembly, charge: QuadraticCharge, payer: Indices, case: AttendanceCase) -> Array:
    """E[the payer's charge; it is present, and ``case`` holds] as a form in w."""
    mechanism, is_payer = assembly.mechanism, assembly.marked(payer[:, None])
    gram, on_squares, constant = map(assembly.numbers.exactly, (charge.gram, charge.on_squares, charge.constant))
    attendance = presence(assembly.game, assembly.numbers, case.present | is_payer, case.absent)
    chance, others = attendance.chance, attendance.mean * ~is_payer
    # A payer outside the coalition has noise of its own, which only its square sees.
    on_each_square = is_payer * chance * gram[0, 0] + others * on_squares + attendance.diagonal * gram[1, 1]
    form = assembly.squares(on_each_square, (others - attendance.diagonal) * gram[1, 1], case)
    form = form + _constant_form(assembly, chance * constant)
    if charge.gram[1].any() or charge.gram[2].any():
        own_message, others_sum = assembly.mixed(is_payer.astype(float), case), assembly.mixed(others, case)
        form = form + gram[0, 1] * 2 * symmetric(own_message.mT @ others_sum)
        for factors in zip(attendance.left.swapaxes(0, 1), attendance.right.swapaxes(0, 1), strict=True):
            left, right = (assembly.mixed(factor * ~is_payer, case) for factor in factors)
            form = form + gram[1, 1] * (left.mT @ right)
        if "previous" in mechanism.memory:
            previous, row_chance = mechanism.part("previous")[0] @ assembly.padding, lifted(chance[:, 0])
            on_previous = 2 * (row_chance * own_message * gram[0, 2] + others_sum * gram[1, 2])
            form = form + symmetric((on_previous + row_chance * previous * gram[2, 2]).mT @ previous)
    return form / mechanism.message_scale / mechanism.message_scale


def _constant_form(assembly: Assembly, values: Array) -> Array:
    """(rows, 1) numbers, in scaled messages' units, as forms in w."""
    ratio = assembly.mechanism.message_scale / assembly.mechanism.frame.unit
    corner = np.eye(assembly.inputs, 1) * np.eye(1, assembly.inputs)
    return lifted(values[:, 0]) * ratio * ratio / assembly.mechanism.blocks * corner


def _accounted_payments(assembly: Assembly, rule: AccountingRule, is_payer: Array) -> tuple[Array, Array]:
    mechanism, count, exactly = assembly.mechanism, assembly.game.clients, assembly.numbers.exactly
    weights, units = rule.round_weights[:, None], lifted(mechanism.units[:, None])
    balance = exactly(is_payer * count - is_payer.sum(axis=-1, keepdims=True)) / (count - 1)
    # One product over all the clients' reports, stacked, in place of a sum of as many large matrices.
    reports = zip(np.moveaxis(balance, -1, 0), assembly.reports, strict=True)
    weighted = joined([lifted(share) * (weights @ report) for share, report in reports], -2)
    charges = joined(assembly.reports, -2).mT @ weighted
    if mechanism.has_noise:
        noise_costs = mechanism.noise_cost(weights / units / units)
        noise = assembly.over_clients(balance * assembly.outside * assembly.outside, noise_costs)
        charges[..., : assembly.states, : assembly.states] += noise
    accounts = (exactly(mechanism.part(name)[:, None]) / mechanism.account_scale(name) for name in rule.accounts)
    final = symmetric(rule.settlement(*accounts))
    return charges, assembly.over_clients(is_payer, final[None])
