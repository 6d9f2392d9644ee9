"""The rules that are a formula q for one client's charge in one round. Over the clients present,

p_i = C_t (q_i − mean_{j≠i} q_j)   if the rule is balanced,   and otherwise   C_t q_i.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from gametools.base.arrays import Array
from gametools.base.operators import Context, Cotangents, Operator
from gametools.formulas.tree import Node
from gametools.payments.formula import coefficients_of, read_charge, value_of
from gametools.payments.rule import CONSTANT_KEYS, Federation, PaymentRule, QuadraticCharge, above_the_others


@dataclass(frozen=True, eq=False)
class ChargeRule(PaymentRule):
    """A subclass needs only its name, its title and its ``formula``."""

    formula: ClassVar[str]

    charge: Node
    coefficients: QuadraticCharge | None
    """Those of q, before it is balanced."""
    present: int
    """The formula's N. A client that is present alone pays nothing, so it is at least 2."""
    is_balanced: bool = True

    @classmethod
    def of(cls, keys: Mapping[str, Any], federation: Federation) -> Self:
        return cls.among(max(federation.present, 2), keys.get("formula"), keys.get("balance", True))

    @classmethod
    def among(cls, present: int, formula: str | None = None, is_balanced: bool = True) -> Self:
        charge = read_charge(cls.formula if formula is None else formula)
        return cls(charge, coefficients_of(charge, present), present, is_balanced)

    def operator(self) -> Operator:
        balanced = above_the_others if self.is_balanced else np.asarray

        def charges(messages: Array, context: Context) -> Array:
            values = value_of(self.charge, messages, context.previous).value[..., 0]
            is_shared = values.shape != messages.shape[:-1]
            return balanced(np.broadcast_to(values, messages.shape[:-1]) if is_shared else values)

        def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
            gradients = Cotangents(np.zeros_like(messages))
            return value_of(self.charge, messages, context.previous).backward(balanced(weights)[..., None], gradients)

        return Operator(charges, adjoint)

    @cached_property
    def quadratic(self) -> QuadraticCharge | None:
        if self.coefficients is None or not self.is_balanced:
            return self.coefficients
        return self.coefficients.above_the_others(self.present)

    @property
    def reads_previous(self) -> bool:
        """Even where it cancels, since saved proofs count on the size of the state."""
        return "previous" in self.charge.stems()

    def prices(self, constants: Array) -> Array:
        return constants * (1 if self.coefficients is None else float(np.abs(self.coefficients.gram).max()))


class SquaredNorm(ChargeRule):
    name, title, formula = "squared-norm", "Rule (1)", "norm2(m)"
    is_papers = True


class NoPayment(SquaredNorm):
    """Rule (1) with constants of 0, so that all that is proved about that rule covers this one."""

    name, title = "none", "no payment"
    tuned_by = "nothing"


class Distance(ChargeRule):
    name, title, formula = "distance", "the distance rule", "norm2(m - mean)"


class OwnFormula(ChargeRule):
    name, title = "formula", "your formula"
    keys = ("formula", "balance", *CONSTANT_KEYS)
    written_in = "formula"

    @property
    def obstacle(self) -> str | None:
        return None if self.quadratic else "payment.formula is not quadratic"

    @property
    def usual_size(self) -> float:
        return 1.0 if self.quadratic is None else float(np.abs(self.quadratic.gram[0]).max()) or 1.0
