"""A game's form, as seen by each of a batch of deviators or coalitions.

Every outsider's message is a map of the state, plus noise; every member's is part of w. So the aggregate and the
charges are sums over the clients, with coefficients that come from the rule and from who is present.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.engines.exact.algebra import added, congruence, inner, joined, kronecker, lifted, norm, symmetric
from gametools.engines.exact.attendance import Shares, presence, shares
from gametools.engines.exact.form import Cancelled, Channel, Form
from gametools.engines.exact.gradients import once_if_constant, starts_silent
from gametools.engines.exact.mechanism import Mechanism
from gametools.game.feedback import attendances
from gametools.game.score import audited_payments


@dataclass(frozen=True, eq=False)
class _Case:
    """An event, and for each member that sends in it, its place in the coalition and its place in m."""

    present: Mask
    absent: Mask
    senders: tuple[tuple[int, int], ...]


class Assembly:
    """``profiles`` are everyone's scalings (rows or 1, N, T), and ``members`` each row's deviators (rows, size).

    With ``by_presence``, m has a message for each member of each set of members that may be present.
    """

    def __init__(self, mechanism: Mechanism, profiles: Array, members: Indices, by_presence: bool = False) -> None:
        self.mechanism, self.game, self.numbers, self.members = mechanism, mechanism.game, mechanism.numbers, members
        self.rows, self.width, self.states = np.arange(len(members)), mechanism.width, mechanism.states
        self.is_member = self._marked(members)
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
            there = self._marked(members[:, list(group)]) if by_presence else nobody
            away = self.is_member & ~there if by_presence else nobody
            self.cases.append(_Case(there, away, tuple((place, next(slots)) for place in group)))

    def form(self) -> Form:
        mechanism, own = self.mechanism, self.members[:, self.places]
        slots, noise = self.sent[..., self.states :].mT, mechanism.messages.noise
        dynamics, disturbance, channels = self._motion()
        charges, final_charges = self.payments(self.members)
        weights = self._reward_weights
        shifts = (
            mechanism.part("shifts") if "shifts" in mechanism.memory else np.zeros((self.game.clients, 1, self.states))
        )
        variance = self.numbers.exactly(self.game.prior_std) ** 2
        unknown = (~self.is_member @ shifts.sum(axis=1))[None, :, None, :, None] * np.eye(self.states) * variance
        final_size = np.abs(self.numbers.midpoint(weights)) @ norm(mechanism.losses[..., 1:, :])
        return Form(
            numbers=self.numbers,
            relative_error=mechanism.relative_error,
            message_scale=mechanism.message_scale,
            base=self.base,
            gradient=joined([mechanism.mean_messages[:, clients] for clients in own.T], -2),
            sample_noise=added(slot @ noise[:, clients] @ slot.T for slot, clients in zip(slots, own.T, strict=True)),
            sample_channels=tuple(self._sample_channels(slots, own)),
            dynamics=dynamics,
            disturbance=disturbance,
            channels=channels,
            constants=self.constants,
            charges=charges,
            final_charges=final_charges,
            reward=-self._sum(weights[None], mechanism.losses[None]),
            start=mechanism.start[None, None],
            start_covariance=np.broadcast_to(unknown, (1, len(self.rows), mechanism.blocks, *unknown.shape[-2:])),
            cancelled=self._cancelled(final_size[None]),
            starts_silent=starts_silent(self.game)[None, self.members[:, 0]],
        )

    @property
    def constants(self) -> Array:
        return self.numbers.exactly(np.ones(self.game.rounds) if self.game.score else self.game.constants)[:, None]

    def payments(self, payers: Indices) -> tuple[Array, Array]:
        """What these clients (rows, count) pay together: Q in each round, and Q_end."""
        mechanism, paying = self.mechanism, self._marked(payers)[None].astype(float)
        charges: Array = np.zeros((1, 1, mechanism.blocks, self.inputs, self.inputs))
        final = charges[..., : self.states, : self.states]
        if self.game.pays_nothing(payers.shape[1]):
            return charges, final
        if self.game.score is not None:
            return self._score_payments(paying)
        if self.game.rule == "audited-groves":
            at_start = np.eye(self.states) - mechanism.part("theta")[0].T @ mechanism.moved
            changes = mechanism.losses - at_start.mT @ mechanism.losses @ at_start
            final = self._sum(paying, audited_payments(changes, axis=0)[None])
        else:
            charges = added(self._charge(payer, case) for payer in payers.T for case in self.cases)
        return charges, final

    def _marked(self, clients: Indices) -> Mask:
        marks = np.zeros((len(clients), self.game.clients), dtype=bool)
        np.put_along_axis(marks, clients, True, axis=1)
        return marks

    @property
    def _reward_weights(self) -> Array:
        weights = self.game.reward_weights
        return (
            self.is_member.astype(float) if weights is None else self.numbers.exactly(weights[self.members]).sum(axis=1)
        )

    @staticmethod
    def _sum(coefficients: Array, terms: Array) -> Array:
        """Σ_j coefficients[t, row, j] · terms[t, j]."""
        total = coefficients @ terms.reshape(*terms.shape[:2], -1)
        return total.reshape(*total.shape[:2], *terms.shape[2:])

    def _of_members(self, coefficients: Array, case: _Case, terms: Array) -> Array:
        own = (lifted(coefficients[self.rows, self.members[:, place]]) * terms[slot] for place, slot in case.senders)
        return sum(own, 0 * terms[0])

    def _mixed(self, coefficients: Array, case: _Case) -> Array:
        """Σ_j coefficient_j m_j without the outsiders' noise, as a map of w."""
        outside = self._sum(coefficients * self.outside, self.mechanism.mean_messages)
        return outside @ self.padding + self._of_members(coefficients, case, self.sent)

    def _squares(self, coefficients: Array, noises: Array, case: _Case) -> Array:
        """Σ_j coefficient_j ‖m_j‖², and for the outsiders Σ_j noises_j ‖noise_j‖² more, as a form in w."""
        mechanism, scaled = self.mechanism, self.outside * self.outside
        outside = self._sum(coefficients * scaled, mechanism.squared_messages)
        outside = outside + self._sum(noises * scaled, mechanism.noise_cost(np.eye(self.width)))
        return congruence(self.padding.T, outside) + self._of_members(coefficients, case, self.sent.mT @ self.sent)

    def _charge(self, payer: Indices, case: _Case) -> Array:
        assert self.game.charge is not None
        rule, mechanism = self.game.charge.payment, self.mechanism
        assert rule is not None
        gram, on_squares, constant = map(self.numbers.exactly, (rule.gram, rule.on_squares, rule.constant))
        itself = self._marked(payer[:, None])
        there = presence(self.game, self.numbers, case.present | itself, case.absent)
        chance, others = there.chance, there.mean * ~itself
        # A payer outside the coalition has noise of its own, which only its square sees.
        squared = itself * chance * gram[0, 0] + others * on_squares + there.diagonal * gram[1, 1]
        form = self._squares(squared, (others - there.diagonal) * gram[1, 1], case) + self._constant(chance * constant)
        if rule.gram[1].any() or rule.gram[2].any():
            own, rest = self._mixed(itself.astype(float), case), self._mixed(others, case)
            form = form + gram[0, 1] * 2 * symmetric(own.mT @ rest)
            for left, right in zip(there.left.swapaxes(0, 1), there.right.swapaxes(0, 1), strict=True):
                form = form + gram[1, 1] * (self._mixed(left * ~itself, case).mT @ self._mixed(right * ~itself, case))
            if "previous" in mechanism.memory:
                previous, often = mechanism.part("previous")[0] @ self.padding, lifted(chance[:, 0])
                against = 2 * (often * own * gram[0, 2] + rest * gram[1, 2]) + often * previous * gram[2, 2]
                form = form + symmetric(against.mT @ previous)
        return form / mechanism.message_scale / mechanism.message_scale

    def _constant(self, values: Array) -> Array:
        """(rows, 1) numbers, in scaled messages' units, as forms in w."""
        ratio = self.mechanism.message_scale / self.mechanism.frame.unit
        return (
            lifted(values[:, 0])
            * ratio
            * ratio
            / self.mechanism.blocks
            * np.eye(self.inputs, 1)
            * np.eye(1, self.inputs)
        )

    @cached_property
    def _entry(self) -> Array:
        """What a unit of the aggregate adds to the next state."""
        mechanism = self.mechanism
        entry = -self._steps * mechanism.part("theta")[0].T
        if "velocity" in mechanism.memory:
            entry = entry + mechanism.part("velocity")[0].T
        entry = entry * mechanism.gradient_scale / lifted(mechanism.units[:, None])
        return entry + mechanism.part("previous")[0].T if "previous" in mechanism.memory else entry

    @cached_property
    def _steps(self) -> Array:
        steps = self.numbers.exactly(once_if_constant(self.game.step_sizes))
        return lifted(steps[:, None]) / self.mechanism.gradient_scale

    def _motion(self) -> tuple[Array, Array, tuple[Channel, ...]]:
        """D, and the fixed part and the channels of Cov ω."""
        mechanism, kept = self.mechanism, np.eye(self.states)
        for name in {"velocity", "previous"} & set(mechanism.memory):
            kept = kept - mechanism.part(name)[0].T @ mechanism.part(name)[0]
        if "velocity" in mechanism.memory:
            theta, velocity = mechanism.part("theta")[0], mechanism.part("velocity")[0]
            kept = kept + (velocity.T - self._steps * theta.T) @ velocity * self.game.momentum
        portions = [shares(self.game, self.numbers, case.present, case.absent) for case in self.cases]
        aggregate = added(self._mixed(each.mean, case) for each, case in zip(portions, self.cases, strict=True))
        dynamics = kept @ self.padding + self._entry @ aggregate
        noisy = sum(each.squares for each in portions) * self.outside * self.outside
        alone = np.eye(self.game.clients) if self.game.score or self.game.prior_std else np.ones((1, 1))
        entries = [self._entry] * len(alone)
        if self.game.score is not None:
            tallies = self._tallies()
            dynamics = dynamics + sum(tally @ report for tally, report in zip(tallies, self._reports, strict=True))
            to_gradient = lifted(self.game.clients / mechanism.units[:, None])
            entries = [self._entry + tally * to_gradient for tally in tallies]
        disturbance, channels = np.zeros(()), []
        for client, (entry, chosen) in enumerate(zip(entries, alone, strict=True)):
            disturbance = disturbance + entry @ self._sum(noisy * chosen, mechanism.messages.noise) @ entry.mT
            if mechanism.messages.tensor is not None:
                source = mechanism.arguments[min(client, len(mechanism.arguments) - 1)] @ self.padding
                channels.append(
                    Channel(source[None, None], self._sum(noisy * chosen, mechanism.messages.tensor), entry)
                )
        if self.game.participation is not None:
            channels.append(self._absences(portions, aggregate))
        return dynamics, disturbance, tuple(channels)

    def _absences(self, portions: list[Shares], aggregate: Array) -> Channel:
        """How the aggregate varies with who is present."""
        mechanism = self.mechanism
        used = np.flatnonzero(np.append(mechanism.arguments.any(axis=(0, 1, 2)), np.ones(self.inputs - self.states)))
        outside, sent = (mechanism.mean_messages @ self.padding)[..., used], self.sent[..., used]
        tensor = -kronecker(aggregate[..., used], aggregate[..., used])
        alone = sum(each.diagonal for each in portions) * self.outside * self.outside
        tensor = tensor + self._sum(alone, kronecker(outside, outside))
        for each, case in zip(portions, self.cases, strict=True):
            tensor = tensor + self._of_members(each.diagonal, case, kronecker(sent, sent))
            for left, right in zip(each.left.swapaxes(0, 1), each.right.swapaxes(0, 1), strict=True):
                tensor = tensor + kronecker(self._mixed(left, case)[..., used], self._mixed(right, case)[..., used])
        return Channel(np.eye(self.inputs)[used][None, None, None], tensor, self._entry)

    def _sample_channels(self, slots: Array, own: Indices) -> Iterator[Channel]:
        """A member's own shift is zero, so its noise depends on θ alone."""
        tensor, source = self.mechanism.messages.tensor, np.eye(self.width + 1, self.states)[None, None, None]
        for slot, clients in zip(slots, own.T, strict=True) if tensor is not None else ():
            yield Channel(source, tensor[:, clients], slot[None, None, None])  # type: ignore[index]

    @cached_property
    def _reports(self) -> list[Array]:
        """The score rule's r^j without the outsiders' noise, as maps of w."""
        mechanism, everyone = self.mechanism, np.eye(self.game.clients)
        moved = mechanism.moved @ self.padding
        units = lifted(mechanism.units[:, None])
        messages = (self._mixed(np.tile(alone, (len(self.rows), 1)), self.cases[0]) for alone in everyone)
        return [sent / units - own @ moved for sent, own in zip(messages, mechanism.score.curvature, strict=True)]

    def _tallies(self) -> list[Array]:
        """What a unit of each client's report adds to the next state."""
        mechanism = self.mechanism
        tallies = mechanism.part("totals").mT[:, None, None, None] @ mechanism.score.influence[:, None]
        if "sums" in mechanism.memory:
            tallies = tallies + mechanism.part("sums").mT[:, None, None, None] * mechanism.sum_scale
        return list(tallies)

    def _score_payments(self, paying: Array) -> tuple[Array, Array]:
        mechanism, count = self.mechanism, self.game.clients
        weights, units = mechanism.score.round_weights[:, None], lifted(mechanism.units[:, None])
        balance = self.numbers.exactly(paying * count - paying.sum(axis=-1, keepdims=True)) / (count - 1)
        noise = self._sum(balance * self.outside * self.outside, mechanism.noise_cost(weights / units / units))
        reports = zip(np.moveaxis(balance, -1, 0), self._reports, strict=True)
        charges = sum(lifted(share) * report.mT @ (weights @ report) for share, report in reports)
        totals = self.numbers.exactly(mechanism.part("totals")[:, None])
        sums = self.numbers.exactly(mechanism.part("sums")[:, None]) if "sums" in mechanism.memory else 0 * totals
        final = symmetric(mechanism.score.final_payments(totals, sums / mechanism.sum_scale))
        return charges + congruence(self.padding.T, noise), self._sum(paying, final[None])

    def _cancelled(self, final: Array) -> Cancelled:
        mechanism, charge = self.mechanism, self.game.charge
        others = np.max(np.abs(self.numbers.midpoint(self.outside)) * norm(mechanism.mean_messages)[:, None], axis=-1)
        squares = cross = np.zeros((1, 1))
        if self.game.score is not None:
            others = others + 2 * norm(mechanism.score.curvature).max() * norm(lifted(mechanism.units[:, None]))
            weights = mechanism.score.round_weights[:, None] / lifted(mechanism.units[:, None]) ** 2
            squares = cross = 2 * norm(weights) * self.members.shape[1]
        elif charge is not None and charge.payment is not None:
            sums = np.array([1, charge.present - 1, 1])
            sizes = np.abs(charge.payment.gram.astype(float)) * np.outer(sums, sums)
            each = self.members.shape[1] / mechanism.message_scale / mechanism.message_scale
            squares = squares + each * (sizes[1:, 1:].sum() + abs(float(charge.payment.on_squares)) * sums[1])
            cross = cross + each * sizes[1].sum()
        if self.game.rule == "audited-groves":
            final = final + norm(mechanism.losses[..., 1:, :]).max() * self.members.shape[1]
        return Cancelled(1 + norm(self._entry) * others, squares * others**2, cross * others, final)


def expected(form: Array, mean: Array, covariance: Array) -> Array:
    """The mean of a quadratic form."""
    return inner(mean, form @ mean) + inner(form, covariance)
