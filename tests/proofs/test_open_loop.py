"""How certificates are put together, and what each proof of fixed scalings refuses, with multipliers set by hand."""

import dataclasses
import math
from fractions import Fraction

import numpy as np
import pytest

from gametools.engines.exact.play import Slopes
from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs.certificate import Certificate, Multipliers, _slack_of_ties, certified_bounds, certify
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.split import Cover, Split
from gametools.proofs.tethered import Tethered
from gametools.proofs.verifier import attempt
from tests.checking.exact.reference import quadratic
from tests.games import base_game
from tests.proofs.forger import bound_of
from tests.reference import Reference

ONES, ZEROS = np.ones(2), np.zeros(2)
RISING = {"deviation.scalings": [1, 9], "payment.constant": 1}
CERTIFICATE = Certificate(ONES, 0.5 * ONES, 0.01 * ONES, 0.3 * ONES, ONES, False)
PRICED = PricedScalings(ONES, ONES)
TETHERED = Tethered(
    ONES, np.tile(0.1 * np.eye(2), (2, 1, 1)), np.zeros((2, 2, 2)), *np.zeros((2, 2, 1, 1)), ONES, ZEROS, 0.5
)
SPLIT = Split(1, 2.0, PRICED, PRICED)


@pytest.mark.parametrize("directional", [False, True])
@pytest.mark.parametrize("witness", [(1, 1), (1.25, 1), (1.5, 1.25)], ids=str)
def test_a_certificates_bound_is_its_witnesss_gain_and_its_slack(witness, directional):
    scenario = base_game({"deviation.scalings": [1, 1.5], "payment.constant": 0.1, "protocol.start": -1})
    problem, multipliers = BestResponseProblem(scenario.game, (0,)), np.array([[0.1, 0.05], [0.2, 0.4], [0.02, 0.03]])
    play, chosen = (
        problem.baseline.play(np.array(witness)[:, None]),
        Multipliers(*multipliers[..., None], ONES[:, None] > 0),
    )
    slack = certify(play, RoundingErrors.of(play), problem.limits, chosen, directional).slack[0]
    bound = attempt(Certificate(np.array(witness), *multipliers, ONES, directional), problem)
    gains = Reference(scenario).gains(np.array([witness, (1, 1), (1, 1.5), (1.5, 1), (1.5, 1.5)])[:, None])
    assert (bound.value, bound.rounding) == (pytest.approx(gains[0] + slack), 0)
    assert bound.value >= gains.max()
    (found,), failed = certified_bounds(play, RoundingErrors.of(play), problem.limits, chosen, directional)
    assert (found.value, failed.tolist()) == (bound.value, [-1])
    assert attempt(found.proof, problem).value == bound.value


def test_a_plain_certificate_is_the_same_in_blocks_and_a_directional_one_joins_them():
    optima = np.random.default_rng(0).normal(size=(3, 2))
    game = quadratic(optima, rounds=2, noise_std=0.5, constant=1).game
    for directional in False, True:
        proof = dataclasses.replace(CERTIFICATE, witness=np.array([1.2, 1.1]), slack=9 * ONES, directional=directional)
        apart, together = (
            attempt(proof, BestResponseProblem(game, (0,), separate=each)).value for each in (True, False)
        )
        assert apart == pytest.approx(together)


def test_a_first_message_that_is_zero_gains_nothing_at_any_scaling():
    scenario = quadratic([0, 1], rounds=2, constant=1, scalings="any")
    assert Fraction(bound_of(dataclasses.replace(CERTIFICATE, slack=ONES), scenario)) == 1


@pytest.mark.parametrize("proof", [CERTIFICATE, TETHERED, SPLIT], ids=lambda proof: proof.kind)
@pytest.mark.parametrize(
    ("changes", "is_covered"),
    [
        ({}, True),
        ({"deviation.schedule": "adaptive", "clients.noise_std": 0}, True),
        ({"deviation.schedule": "adaptive"}, False),
        ({"deviation.messages": "biased"}, False),
        ({"deviation.messages": "any", "clients.noise_std": 0}, False),
        ({"protocol.aggregator": "median"}, False),
    ],
    ids=str,
)
def test_scalings_must_be_fixed_or_have_nothing_to_react_to(proof, changes, is_covered):
    assert (bound_of(proof, base_game(RISING | changes)) is not None) == is_covered


def test_a_coalition_takes_turns_only_if_its_scalings_are_fixed():
    proof, pair = PricedScalings(np.ones(4), np.ones(4), *np.zeros((2, 4, 1, 1))), RISING | {"deviation.coalition": 2}
    assert bound_of(proof, base_game(pair), (0, 1)) is not None
    assert bound_of(proof, base_game(pair | {"deviation.schedule": "adaptive"}), (0, 1)) is None
    alone = PricedScalings(ONES, ONES, *np.zeros((2, 2, 1, 1)))
    assert bound_of(alone, base_game(RISING | {"deviation.schedule": "adaptive"})) is not None


def test_a_tether_needs_additive_own_noise():
    assert (
        bound_of(TETHERED, base_game(RISING | {"clients.batch_size": None, "clients.noise_std": 1}, batch=True))
        is not None
    )
    assert bound_of(TETHERED, base_game(RISING | {"clients.noise_std": 1}, batch=True)) is None


@pytest.mark.parametrize(
    ("proof", "field", "value"),
    [
        *((CERTIFICATE, name, np.ones(1)) for name in ("witness", "price", "slack", "allowance", "aligned")),
        (CERTIFICATE, "allowance", 99 * ONES),
        (TETHERED, "weight", np.array([1, -1.0])),
        (TETHERED, "weight", np.array([-1.0, 1])),
        (TETHERED, "relief", np.array([0, -1e-9])),
        (TETHERED, "relief", np.zeros(1)),
        (TETHERED, "tether", -1e-9),
        (TETHERED, "tether", 1 + 1e-9),
        (TETHERED, "mean_twist", np.zeros((1, 2, 2))),
        (TETHERED, "spread_twist", np.zeros((1, 1, 1))),
        (SPLIT, "round", -1),
        (SPLIT, "round", 2),
        (SPLIT, "threshold", 1.0),
        (SPLIT, "threshold", math.inf),
        (SPLIT, "threshold", math.nan),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_one_field_out_of_range_is_refused(proof, field, value):
    assert bound_of(dataclasses.replace(proof, **{field: value}), base_game(RISING)) is None


@dataclasses.dataclass(frozen=True, eq=False)
class Stated(GainProof):
    """Gives a value, and notes the limits that it was asked about."""

    value: float
    asked: list = dataclasses.field(default_factory=list)

    def bound(self, problem, limits):
        self.asked.append(np.hstack([limits.low, limits.high]).tolist())
        return self.at_most(self.value)


@pytest.mark.parametrize("values", [(3, 1, 2), (1, 3, 2), (1, 2, 3)], ids=str)
def test_a_split_asks_each_side_about_its_own_limits_and_takes_the_worst(values):
    sides = list(map(Stated, values))
    proof = Split(1, 2.0, sides[0], Split(0, 1.5, *sides[1:]))
    assert bound_of(proof, base_game({"deviation.scalings": [1, 3]})) == 3
    assert [side.asked for side in sides] == [[[[1, 3], [1, 2]]], [[[1, 1.5], [2, 3]]], [[[1.5, 3], [2, 3]]]]


@pytest.mark.parametrize("proof", [CERTIFICATE, PRICED, TETHERED], ids=lambda proof: proof.kind)
def test_a_side_is_proved_as_a_game_with_its_limits_would_be(proof):
    whole, part = (
        BestResponseProblem(base_game(RISING | {"deviation.scalings": each}).game, (0,)) for each in ("any", [1, 3])
    )
    assert proof.bound(whole, part.limits).value == proof.bound(part).value


@pytest.mark.parametrize("first", [0, 1])
def test_a_cover_has_a_bound_only_when_every_part_has_one(first):
    problem = BestResponseProblem(base_game({"deviation.scalings": [-1, 3]}).game, (0,))
    cover, proofs = Cover(problem.limits), [Stated(1), Stated(2)]
    sides = cover.split(problem.limits, 1)
    for side in first, 1 - first:
        assert cover.bound() is None
        cover.settle(sides[side], proofs[side].bound(problem, sides[side]))
    assert cover.bound().value == attempt(cover.bound().proof, problem).value == 2
    assert [proof.asked for proof in proofs] == [[[[-1, 3], [-1, 0]]] * 2, [[[-1, 3], [0, 3]]] * 2]
    cover.settle(problem.limits, Bound(1.5, proofs[0]))
    assert cover.bound().value == 1.5


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize(
    ("changes", "is_rounding"),
    [
        ({}, True),
        ({"share": 1.1e-10}, False),
        ({"witness": 1 + 2**-52}, False),
        ({"later_error": 0.05}, False),
        ({"later_error": 0, "opening": 1, "first_error": 0.15}, True),
        ({"opening": 0.5, "first_error": 0.07}, True),
        ({"opening": 0.5, "first_error": 0.06}, False),
    ],
    ids=str,
)
def test_only_a_negligible_tie_at_the_truth_counts_as_rounding(changes, is_rounding, separate):
    """The slack is a share of the stake, and the first round's part and errors are shares of the slack."""
    given = {"share": 0.9e-10, "witness": 1, "later_error": 0.07, "opening": 0, "first_error": 1e-3} | changes
    game = quadratic([[3, 4], [0, 1]], rounds=2, curvature=0.5, constant=0.1).game
    play = BestResponseProblem(game, (0,), separate=separate).baseline.play(np.array([[1], [given["witness"]]], float))
    slack = given["share"] * (0.5 / 2 * 2.5) ** 2 * np.linalg.norm(0.25 * np.eye(2))  # ‖γ g / N‖² · ‖H/2‖
    error = np.array([[given["first_error"] * slack / 2], given["later_error"] * abs(play.slopes.slope[1])])
    errors = dataclasses.replace(RoundingErrors.of(play), slopes=Slopes(error, error, 0))
    chosen = Multipliers(None, np.array([[0], [(1 - given["opening"]) * slack]]), None, None)
    assert _slack_of_ties(play, errors, chosen, np.array([slack])).tolist() == [slack * is_rounding]
