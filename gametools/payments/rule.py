"""What a payment rule is. Client i pays

    Σ_t C_t charge_i(round t's messages)  +  settlement_i(the server's accounts)  +  audit_i(the changes in the losses).

Most rules have only the first part. The simulator asks a rule for the value and the adjoint of each part, and the exact
engine for its coefficients. So a new rule is a subclass of `PaymentRule`, or of `AccountingRule` if it keeps a state.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gametools.base.arrays import Array
from gametools.base.operators import Context, Cotangents, Operator

CONSTANT_KEYS = ("constant", "epsilon", "lipschitz")
KNOWLEDGE = ("the messages", "each client's curvature", "a secret sample of each client's data")
"""What a rule may need the server to know, from the least to the most."""
TunedBy = Literal["nothing", "constant", "tau and floor"]
"""What ``repair`` varies in a rule. It has a search for each."""


class Federation(NamedTuple):
    """What a rule is told about the game that it is made for."""

    clients: int
    present: int
    """How many of them send a message in each round."""
    start: Array
    step_sizes: Array
    message_units: Array
    """Per round, what a truthful message is a multiple of the gradient by."""
    loss_scale: float
    curvatures: Callable[[], Array | None]
    """The clients' true ones, as diagonals or matrices, if their losses are quadratic. They can be costly to form."""


@dataclass(frozen=True, eq=False)
class QuadraticCharge:
    """constant + Σ_ab gram[a, b] · dot(v_a, v_b) + on_squares · Σ_{j≠i} ‖m_j‖², in exact fractions.

    The three vectors v are client i's message, the sum of the others' messages, and the last aggregate. ``gram`` is
    symmetric, and the others are those who are present.
    """

    gram: NDArray[np.object_]
    constant: Fraction = Fraction(0)
    on_squares: Fraction = Fraction(0)

    def above_the_others(self, present: int) -> "QuadraticCharge":
        """q_i − mean_{j≠i} q_j, for a charge q with no ``on_squares``."""
        # Client j's vectors, in terms of i's three and m_j: its others are i and i's others, less itself.
        others, theirs = present - 1, np.array([[0, 0, 0, 1], [1, 1, 0, -1], [0, 0, 1, 0]], dtype=object)
        each = theirs.T @ self.gram @ theirs
        mean = each[:3, :3].copy()
        mean[1] += each[3, :3] / others
        mean[:, 1] += each[:3, 3] / others
        return QuadraticCharge(self.gram - mean, on_squares=-each[3, 3] / others)


def above_the_others(charges: Array) -> Array:
    """q_i − mean_{j≠i} q_j, which balances the budget. A symmetric linear map, and so its own adjoint."""
    count = charges.shape[-1]
    excess = charges - charges.sum(axis=-1, keepdims=True) / count
    excess *= count / (count - 1)
    return excess


class PaymentRule:
    """A rule, made for one game. This base class charges nothing, and promises nothing that a proof could use."""

    name: str
    """Its value of ``payment.rule``."""
    title: str
    """What it is called in a sentence."""
    keys: ClassVar[tuple[str, ...]] = ("rule", *CONSTANT_KEYS)
    """Those of ``[payment]`` that go with it."""
    written_in: ClassVar[str | None] = None
    """The key that holds it, if the user wrote it and so may have to mend it."""

    tuned_by: ClassVar[TunedBy] = "constant"
    """Only a rule whose payments are proportional to the constants C_t may be tuned by them. Any other has none."""
    server_knows: ClassVar[str] = KNOWLEDGE[0]

    is_papers: ClassVar[bool] = False
    """Whether it is the paper's Rule (1), which Theorem 6 and the proof for convex losses are about."""
    is_balanced: bool = False
    """Whether everyone's payments add up to 0 on every path."""
    is_audited: ClassVar[bool] = False
    """Whether it has an `audit`."""

    @classmethod
    def of(cls, keys: Mapping[str, Any], federation: Federation) -> Self:
        """From the values of its `keys`. Raises `InputError` if the rule cannot serve this federation."""
        return cls()

    def operator(self) -> Operator | None:
        """A round's charges before C_t, from messages (…, k, d) to (…, k), and their adjoint."""
        return None

    @property
    def quadratic(self) -> QuadraticCharge | None:
        """The same charge by its coefficients, if it is quadratic."""
        return None

    @property
    def obstacle(self) -> str | None:
        """Why the exact engine cannot take the rule, as a clause."""
        return None if self.quadratic else f"{self.title} is not quadratic"

    @property
    def reads_previous(self) -> bool:
        """Whether the exact engine must keep the last aggregate for it."""
        return self.quadratic is not None and bool(self.quadratic.gram[2].any())

    @property
    def accounts(self) -> tuple[str, ...]:
        """The names of the vectors that the server keeps for each client. Only an `AccountingRule` has any."""
        return ()

    @property
    def usual_size(self) -> float:
        """About what a message of norm 1 is charged before C_t. It tells ``calibrate`` where to start."""
        return 1.0

    def factors(self, constants: Array) -> Array:
        """What each round's charges are multiplied by."""
        return constants

    def prices(self, constants: Array) -> Array:
        """Roughly what a message of norm 1 is charged in each round. It scales the simulator's steps and rounding."""
        return self.factors(constants)

    def audit(self, changes: Array, axis: int = -1) -> Array:
        """What each client pays, from the change in each one's loss. It must be linear and its own adjoint."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class AccountingRule(PaymentRule):
    """A rule that keeps accounts of the clients' reports, and settles them after the last round.

    Client j's report r_t^j = m_t^j − H_j (θ_t − θ_1) is its message, in a gradient's units, less what the model's move
    explains. Round t charges it r′ `round_weights`_t r above the others, and adds `entry_weights`_t r to each account.
    Everyone must be present, and the server must take plain steps along the mean.

    A subclass writes its vectors as columns (…, d, k). With k = 1 they are values; the exact engine passes the
    coefficients of linear maps instead, and so gets the quadratic form from the same code.
    """

    keys: ClassVar[tuple[str, ...]] = ("rule",)
    tuned_by: ClassVar[TunedBy] = "nothing"
    obstacle = None

    curvature: Array
    """The H_j that the server believes, (N, …, d, d)."""
    start: Array
    message_units: Array

    @property
    def round_weights(self) -> Array:
        """(T, …, d, d), symmetric."""
        raise NotImplementedError

    def entry_weights(self, account: str) -> Array | None:
        """(T, …, d, d), or ``None`` for an account that is the plain sum of the reports."""
        return None

    def settlement(self, *accounts: Array) -> Array:
        """What each client pays at the end, (N, …, k, k), from each account (N, …, d, k)."""
        raise NotImplementedError

    def settlement_adjoint(self, weights: Array, *accounts: Array) -> list[Array]:
        """The gradient of ``weights`` (N,) times the settlement in each account, here all as values (…, N, d)."""
        raise NotImplementedError

    def in_numbers(self, exactly: Callable[[Any], Array], true_curvature: Array, solve: Callable[..., Array]) -> Self:
        """The rule in the exact engine's numbers, which ``exactly`` makes of floats and ``solve`` can divide by.

        Its curvatures become (N, 1, d, d), as ``true_curvature`` is, and so the weights get that second axis too.
        """
        raise NotImplementedError

    @property
    def condition_number(self) -> float:
        """By how much working out the weights may magnify rounding."""
        return 1.0

    def factors(self, constants: Array) -> Array:
        return np.ones_like(constants)

    def operator(self) -> Operator:
        def charges(messages: Array, context: Context) -> Array:
            reports = self._reports(messages, context)
            weighted = _times(reports, self.round_weights[context.round - 1])
            return above_the_others(np.einsum("...d,...d->...", weighted, reports))

        def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
            weighted = _times(self._reports(messages, context), self.round_weights[context.round - 1])
            return self._reports_adjoint(context, 2 * above_the_others(weights)[..., None] * weighted)

        return Operator(charges, adjoint)

    def entries(self, messages: Array, context: Context) -> Array:
        """What a round adds to the accounts, which the simulator holds as one array (…, accounts, N, d)."""
        reports, weights = self._reports(messages, context), map(self.entry_weights, self.accounts)
        return np.stack(
            [reports if each is None else _times(reports, each[context.round - 1].T) for each in weights], -3
        )

    def entries_adjoint(self, context: Context, on_accounts: Array) -> Cotangents:
        pairs = zip(np.unstack(on_accounts, axis=-3), map(self.entry_weights, self.accounts), strict=True)
        first, *rest = (own if each is None else _times(own, each[context.round - 1]) for own, each in pairs)
        return self._reports_adjoint(context, sum(rest, first))

    def settled(self, accounts: Array) -> Array:
        """The settlement (…, N) of the simulator's ``accounts``."""
        columns = np.moveaxis(accounts, (-3, -2), (0, 1))[..., None]
        return np.moveaxis(self.settlement(*columns)[..., 0, 0], 0, -1)

    def _reports(self, messages: Array, context: Context) -> Array:
        explained = np.tensordot(context.theta - self.start, self.curvature, (-1, -1))
        return messages / self.message_units[context.round - 1] - explained

    def _reports_adjoint(self, context: Context, weights: Array) -> Cotangents:
        return Cotangents(weights / self.message_units[context.round - 1], -np.tensordot(weights, self.curvature, 2))


def _times(vectors: Array, matrix: Array) -> Array:
    """One product for all the leading axes, where ``@`` would make a small one for each entry."""
    return np.dot(vectors.reshape(-1, len(matrix)), matrix).reshape(vectors.shape)
