"""A new payment rule is one class. Nothing else in the package has to hear of it."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pytest

import gametools as gt
from gametools.base.operators import Cotangents, Operator
from gametools.engines.select import choose_engine
from gametools.payments import RULES
from gametools.payments.rule import AccountingRule, PaymentRule, QuadraticCharge
from tests.games import base_game, mean_game


class Tax(PaymentRule):
    """Each client pays C ‖m‖², and the server keeps it."""

    name, title = "tax", "the tax"

    def operator(self):
        return Operator(
            lambda messages, context: np.sum(messages**2, axis=-1),
            lambda messages, context, weights: Cotangents(2 * weights[..., None] * messages),
        )

    @property
    def quadratic(self):
        return QuadraticCharge(np.diag([1, 0, 0]) * Fraction(1))


class UndeclaredTax(Tax):
    name, title, quadratic = "undeclared", "the undeclared tax", None


@dataclass(frozen=True, eq=False)
class RunningTotal(AccountingRule):
    """At the end, each client pays ‖the sum of its messages‖²/4."""

    name, title, accounts = "running-total", "the running total", ("total",)

    @classmethod
    def of(cls, keys, federation):
        dimension = len(federation.start)
        return cls(np.zeros((federation.clients, dimension, dimension)), federation.start, federation.message_units)

    def in_numbers(self, exactly, true_curvature, solve):
        return replace(self, curvature=0 * true_curvature)

    @property
    def round_weights(self):
        return np.array([0 * self.curvature[0]] * len(self.message_units))

    def settlement(self, total):
        return total.mT @ total / 4

    def settlement_adjoint(self, weights, total):
        return [weights[:, None] * total / 2]


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for rule in Tax, UndeclaredTax, RunningTotal:
        monkeypatch.setitem(RULES, rule.name, rule)


def taxed(constant, rule="tax"):
    """Scaling by a costs client 0 (a − 3)² + a²/9 + 10 C a², and a constant."""
    return mean_game([3, 0, 0], constant).replace({"payment.rule": rule})


def test_both_engines_find_the_best_lie_under_a_new_rule_and_the_exact_one_proves_it():
    exact, sampled = (gt.best_response(taxed(0.1), 0, engine=engine) for engine in ("exact", "simulation"))
    assert (exact.witness.scalings[0], exact.gain, exact.upper_bound) == pytest.approx((27 / 19, 64 / 171, 64 / 171))
    assert sampled.gain_interval[0] < 64 / 171 < sampled.gain_interval[1]
    assert sampled.witness.scalings[0] == pytest.approx(27 / 19, rel=0.05)


def test_a_new_rule_is_calibrated_and_its_proof_is_verified(tmp_path):
    result = gt.calibrate(taxed(0).replace({"epsilon": 0}))
    assert (result.verdict, result.low) == ("certified", pytest.approx(17 / 90, rel=1e-3))
    assert gt.check(taxed(result.multiple), proof=tmp_path / "proof.json").verdict == "certified"
    assert gt.verify(tmp_path / "proof.json").valid


def test_repair_tries_a_new_rule(monkeypatch):
    monkeypatch.setattr("gametools.tuning.repair.repair.RULES", {"tax": Tax})
    assert repr(gt.repair(taxed(0, "none"))).startswith("certified: with the tax at C = ")


def test_a_rule_that_gives_no_quadratic_form_gets_no_proof():
    result = gt.check(taxed(1, "undeclared"), 0)
    assert (result.verdict, result.engine_reason) == ("no-violation-found", "the undeclared tax is not quadratic")


def test_a_new_rule_with_a_state_gets_both_engines_and_a_proof():
    scenario = base_game({"payment": {"rule": "running-total"}, "clients.noise_std": 0, "deviation.messages": "any"})
    scenario = scenario.replace({"simulation.max_scaling": 20})  # the best bias is 25, past the usual search's limit
    # Client 0 sends −1 and then −3/2, as θ goes from 1 to 1/2.
    for engine in "exact", "simulation":
        assert choose_engine(scenario, engine).outcome().payments[0] == pytest.approx(2.5**2 / 4)
    exact, sampled = (gt.best_response(scenario, 0, engine=engine) for engine in ("exact", "simulation"))
    assert exact.gain > 0.1
    assert (exact.upper_bound, sampled.gain) == pytest.approx((exact.gain, exact.gain), rel=1e-5)
    with pytest.raises(gt.InputError, match="The running total needs plain FedSGD"):
        scenario.replace({"protocol.momentum": 0.5})
