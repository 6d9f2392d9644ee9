"""Everyone's messages, as seen by each of a batch of deviators or coalitions.

Every outsider's message is a map of the state, plus noise; every member's is part of w. So the aggregate and the
charges are sums over the clients, with coefficients that come from the rule and from who is present.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.engines.exact.algebra import congruence, lifted
from gametools.engines.exact.gradients import once_if_constant
from gametools.engines.exact.mechanism import Mechanism
from gametools.game.feedback import attendances


@dataclass(frozen=True, eq=False)
class Case:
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
            there = self.marked(members[:, list(group)]) if by_presence else nobody
            away = self.is_member & ~there if by_presence else nobody
            self.cases.append(Case(there, away, tuple((place, next(slots)) for place in group)))

    @property
    def constants(self) -> Array:
        return self.numbers.exactly(np.ones(self.game.rounds) if self.game.score else self.game.constants)[:, None]

    def marked(self, clients: Indices) -> Mask:
        marks = np.zeros((len(clients), self.game.clients), dtype=bool)
        np.put_along_axis(marks, clients, True, axis=1)
        return marks

    @staticmethod
    def over_clients(coefficients: Array, terms: Array) -> Array:
        """Σ_j coefficients[t, row, j] · terms[t, j]."""
        total = coefficients @ terms.reshape(*terms.shape[:2], -1)
        return total.reshape(*total.shape[:2], *terms.shape[2:])

    def of_members(self, coefficients: Array, case: Case, terms: Array) -> Array:
        own = (lifted(coefficients[self.rows, self.members[:, place]]) * terms[slot] for place, slot in case.senders)
        return sum(own, 0 * terms[0])

    def mixed(self, coefficients: Array, case: Case) -> Array:
        """Σ_j coefficient_j m_j without the outsiders' noise, as a map of w."""
        outside = self.over_clients(coefficients * self.outside, self.mechanism.mean_messages)
        return outside @ self.padding + self.of_members(coefficients, case, self.sent)

    def squares(self, coefficients: Array, noises: Array, case: Case) -> Array:
        """Σ_j coefficient_j ‖m_j‖², and for the outsiders Σ_j noises_j ‖noise_j‖² more, as a form in w."""
        mechanism, scaled = self.mechanism, self.outside * self.outside
        outside = self.over_clients(coefficients * scaled, mechanism.squared_messages)
        outside = outside + self.over_clients(noises * scaled, mechanism.noise_cost(np.eye(self.width)))
        return congruence(self.padding.T, outside) + self.of_members(coefficients, case, self.sent.mT @ self.sent)

    @cached_property
    def reports(self) -> list[Array]:
        """The score rule's r^j without the outsiders' noise, as maps of w."""
        mechanism, everyone = self.mechanism, np.eye(self.game.clients)
        moved = mechanism.moved @ self.padding
        units = lifted(mechanism.units[:, None])
        messages = (self.mixed(np.tile(alone, (len(self.rows), 1)), self.cases[0]) for alone in everyone)
        return [sent / units - own @ moved for sent, own in zip(messages, mechanism.score.curvature, strict=True)]
