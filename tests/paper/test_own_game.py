import itertools
import re

import numpy as np
import pytest

import gametools as gt
from gametools.paper.own_game.case import AuditedGame
from gametools.paper.own_game.constants import constants_of
from gametools.paper.own_game.result import checks
from tests.games import Location

X6 = gt.Scenario(
    {"optima": [3, 3]},
    {"rounds": 1, "step_size": 0.1, "domain": {"low": 0, "high": 1}},
    {"constant": "theorem6", "epsilon": 0.1},
)
X5 = gt.Scenario({"optima": [1, -1]}, {"rounds": 200, "step_size": "theorem9"}, epsilon=0.5)
TEN = gt.Scenario(
    {"optima": [1] * 5 + [-1] * 5},
    {"rounds": 50, "step_size": "theorem9"},
    {"constant": 1},
    {"scalings": "a>=1"},
    epsilon=0.25,
)


def claims(scenario, changes=None):
    return {check.id: check for check in gt.audit(scenario.replace(changes or {})).claims}


@pytest.mark.parametrize(
    ("name", "changes", "verdict", "unmet"),
    [
        ("x1", {}, "fails-here", ()),
        ("x2", {}, "fails-here", ()),
        ("x1", {"protocol.domain": {"low": -6, "high": 1}}, "fails-here", ()),
        ("x1", {"deviation.scalings": "a>=1"}, "holds-here", ()),
        # Shrinking gains here, but the paper does not allow it.
        ("x1", {"deviation.scalings": "a>=0"}, "holds-here", ()),
        ("x1", {"deviation.scalings": [-1, 1]}, "fails-here", ()),
        ("x2", {"clients.noise_std": 0.01, "protocol.domain": {"low": -1, "high": 7}}, "unknown", ()),
        ("x1", {"payment.epsilon": 1}, "holds-here", ()),
        ("x1", {"payment.lipschitz": 1}, "not-applicable", ("lipschitz", "compact-domain")),
        ("x2", {"clients.noise_std": 0.01}, "not-applicable", ("compact-domain",)),
        ("x2", {"payment.constant": 10}, "not-applicable", ("theorem-6-constants",)),
        ("x1", {"protocol.aggregator": "median"}, "not-applicable", ("fedsgd",)),
        ("x1", {"payment.rule": "distance"}, "not-applicable", ("rule-1",)),
        ("x1", {"payment.formula": "dot(m, m) + 1"}, "fails-here", ()),
        ("x1", {"payment.formula": "norm2(m)", "payment.balance": False}, "not-applicable", ("rule-1",)),
        ("x1", {"payment.formula": "norm2(m) - dot(m, previous)"}, "not-applicable", ("rule-1",)),
        ("x1", {"clients.curvature": [1, 0]}, "not-applicable", ("strong-convexity",)),
        ("x1", {"deviation.scalings": "a>=1", "protocol.domain": {"low": -6, "high": 1}}, "holds-here", ()),
    ],
)
def test_theorem_6(name, changes, verdict, unmet):
    check = claims(gt.load(name), changes)["theorem-6"]
    assert (check.verdict, check.unmet) == (verdict, unmet)
    assert all(hypothesis in check.evidence for hypothesis in unmet)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"protocol.weights": [1, 3]}, "protocol.weights"),
        ({"protocol.momentum": 0.5}, "protocol.momentum"),
        ({"protocol.participation": 2, "clients.optima": [1, 0, -1]}, "protocol.participation"),
        ({"protocol.message": "delta"}, "protocol.message"),
        ({"prior.optima_std": 1}, "prior.optima_std"),
        ({"deviation.messages": "any"}, "deviation.messages"),
        ({"deviation.coalition": 2}, "deviation.coalition"),
    ],
)
def test_no_claim_applies_to_a_game_that_is_not_the_papers(changes, reason):
    result = gt.audit(X5.replace({"protocol.rounds": 3, **changes}))
    assert [(check.verdict, check.bound) for check in result.claims] == [("not-applicable", None)] * 5
    assert all(reason in text for text in (repr(result), *(check.evidence for check in result.claims)))


@pytest.mark.parametrize(
    "payment",
    [{"formula": "2*norm2(m) - dot(m, others)", "constant": 1}, {"rule": "score"}, {"rule": "audited-groves"}],
)
def test_another_payment_leaves_only_theorem_9(payment):
    unpaid = X5.replace({"protocol.rounds": 3, "clients.optima": [1, 0, -1]})
    plain, result = gt.audit(unpaid), gt.audit(unpaid.replace({"payment": payment}))
    for check, unpaid_check in zip(result.claims, plain.claims, strict=True):
        if check.id.startswith("theorem-9"):
            assert (check.verdict, check.actual) == (unpaid_check.verdict, pytest.approx(unpaid_check.actual))
        else:
            assert (check.verdict, check.unmet[0]) == ("not-applicable", "rule-1")
    assert [row.utility_alone for row in result.clients] == pytest.approx([row.utility_alone for row in plain.clients])


def test_theorem_6_shows_x1s_figures():
    check = claims(gt.load("x1"))["theorem-6"]
    assert (check.actual, check.bound) == pytest.approx((3 / 8, 7 * 2**0.5 * 0.01 / 4))


def test_a_lie_that_leaves_the_lipschitz_region_is_no_failure():
    # Client 0 wants its own loss high. Flipping sends θ from 1 to 1.5, where its gradient exceeds L = 1.
    scenario = gt.Scenario(
        {"optima": [0, 1], "reward_weights": [[-1, 0], [0, 1]]},
        {"rounds": 1, "step_size": 1, "start": 1},
        {"constant": "theorem6", "epsilon": 0.01},
    )
    check = claims(scenario)["theorem-6"]
    assert check.actual > check.bound
    assert check.verdict == "unknown"


def test_proposition_8_fails_in_x6_and_holds_once_the_domain_has_the_optimum():
    check = claims(X6)["proposition-8"]
    assert check.verdict == "fails-here"
    assert (check.actual, check.bound) == pytest.approx((183 * 2**0.5 / 200, 63 * 2**0.5 / 200), rel=1e-5)
    assert claims(X6, {"protocol.domain.high": 3})["proposition-8"].verdict == "holds-here"
    assert claims(X6, {"clients.noise_std": 0.01})["proposition-8"].verdict == "unknown"


def test_theorem_9_fails_where_half_of_the_clients_lie_together():
    found = claims(TEN)
    check = found["theorem-9"]
    assert (check.verdict, found["theorem-9-truthful"].verdict) == ("fails-here", "holds-here")
    # Five of ten messages are ε too long, so θ settles at ε/2.
    assert (check.actual, check.bound) == pytest.approx((1 / 128, 16 * 0.25**2 / (3 * 10 * 55)), rel=1e-4)
    assert list(check.play) == [0, 1, 2, 3, 4]
    # Replayed by hand, and kept up for a hundred times as long.
    theta = 0.0
    for t in range(1, 5001):
        a = check.play[0][min(t, 50) - 1]
        assert (a - 1) * abs(theta - 1) <= 0.25
        theta -= 4 / (4 + t) * (a * (theta - 1) + theta + 1) / 2
    assert theta**2 / 2 == pytest.approx(1 / 128, rel=1e-4)


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"protocol.domain": {"low": -1, "high": 1}}, "fails-here"),
        ({"protocol.domain": {"low": -0.1, "high": 0.1}}, "unknown"),  # the projection acts
        ({"clients.noise_std": 0.01}, "unknown"),  # no compact Θ
        ({"clients.curvature": [1, 1, 1, 1, 1.1] * 2}, "unknown"),  # η = 4.4
        ({"deviation.scalings": [-1, 1.01]}, "unknown"),  # the lies that break it are not allowed
        ({"deviation.scalings": [1, 1]}, "holds-here"),
        ({"protocol.start": 100, "protocol.rounds": 3}, "holds-here"),
    ],
)
def test_theorem_9_fails_only_under_all_its_hypotheses(changes, verdict):
    assert gt.audit(TEN.replace(changes), claim="theorem-9").claims[0].verdict == verdict


def test_a_sample_mean_shows_nothing():
    noisy = TEN.replace({"clients.noise_std": 1, "epsilon": 0.001, "protocol.rounds": 10})
    for claim in "theorem-9", "theorem-9-truthful":
        exact, sampled = (gt.audit(noisy, engine, claim=claim).claims[0] for engine in ("exact", "simulation"))
        assert sampled.actual < sampled.bound
        assert (exact.verdict, sampled.verdict) == ("holds-here", "unknown")


def worst_of_many_plays(game, epsilon, generator):
    """The largest error and payment when each client, in each round, is truthful or distorts by ε, by a flip or not."""
    curvature, optima = game.population.quadratics.curvature[:, 0], game.population.quadratics.optima[:, 0]
    theta, paid = np.full((4000, 1), game.start[0]), 0
    habits = generator.integers(3, size=(4000, game.clients))
    for size, constant in zip(game.step_sizes, game.constants, strict=True):
        moves = np.where(generator.random(habits.shape) < 0.8, habits, generator.integers(3, size=habits.shape))
        gradients = curvature * (theta - optima)
        pushes = np.choose(moves, [0, 1, -1 * (2 * np.abs(gradients) <= epsilon)])
        messages = gradients + epsilon * np.sign(gradients) * pushes
        squares = messages**2
        paid += constant * (squares - (squares.sum(axis=1, keepdims=True) - squares) / (game.clients - 1))
        theta = theta - size * messages.mean(axis=1, keepdims=True)
        theta = theta if game.domain is None else np.clip(theta, game.domain.low, game.domain.high)
    best = curvature @ optima / curvature.sum()
    return {"theorem-9": curvature.mean() * np.max((theta - best) ** 2) / 2, "proposition-8": paid.max()}


def test_no_joint_play_breaks_what_is_said_to_hold():
    generator, seen = np.random.default_rng(0), set()
    for index in range(60):
        count, epsilon = int(generator.integers(2, 9)), 10 ** generator.uniform(-1.5, 0.3)
        optima = generator.normal(size=count) + generator.choice([0, 4])
        protocol = {
            "rounds": int(generator.integers(1, 25)),
            "step_size": "theorem9",
            "start": generator.uniform(-1, 1),
        }
        scenario = gt.Scenario(
            {"optima": optima, "curvature": generator.choice([1, 1.5], count).tolist()},
            protocol | ({"domain": {"low": -1, "high": 1}} if index % 2 else {}),
            {"constant": "theorem6", "epsilon": epsilon},
        )
        worst_by_claim = worst_of_many_plays(scenario.game, epsilon, generator)
        for check in checks(AuditedGame(scenario, "auto"), list(worst_by_claim)):
            worst = worst_by_claim[check.id]
            seen.add((check.id, check.verdict))
            if check.verdict == "holds-here":
                assert worst <= check.bound
            if proved := re.search(r"(?:exceeds|more than) ([\d.e+-]+) \(proved", check.evidence):
                assert worst <= float(proved[1]) * 1.001  # it is printed to four digits
    assert seen >= {("theorem-9", "holds-here"), ("proposition-8", "holds-here")}


def test_a_bound_past_float64_is_kept_as_a_logarithm():
    result = gt.audit(X5.replace({"protocol.rounds": 2200, "deviation.scalings": [1, 1]}))
    check = result.to_dict()["claims"][0]
    assert check["bound"] == "inf"
    assert 308 < check["log10_bound"] < 340
    assert "10^3" in repr(result)


def test_where_theorem_6_holds_only_without_sign_flips_the_report_says_so():
    headline, next_line = repr(gt.audit(gt.load("x1").replace({"deviation.scalings": "a>=1"}))).splitlines()[:2]
    assert headline.startswith("Holds here: theorem-6,")
    assert "any per-round scaling with a ≥ 1, and no other lie" in next_line


def test_training_alone_and_payments_match_their_closed_forms():
    first, second = gt.audit(gt.load("x2").replace({"payment.constant": [10, 20]})).clients
    assert (first.utility, second.utility) == pytest.approx((30551 / 32, -31081 / 32))
    assert (first.payment, second.payment) == pytest.approx((-960, 960))
    assert (first.utility_alone, second.utility_alone) == pytest.approx((-1 / 32, -49 / 32))
    assert (first.better_alone, second.better_alone) == (False, True)


@pytest.mark.parametrize("curvature", [1, [[1, 2], [3, 1], [2, 2]], [[[2, 1], [1, 2]]] * 3, [[[2, 1], [1, 2]], 1, 3]])
@pytest.mark.parametrize("domain", [None, {"low": [-1, -2], "high": [2, 1]}, {"radius": 2}])
def test_zeta_against_a_grid(curvature, domain):
    optima = np.array([[1, 0.5], [-2, 1], [0.3, -1]])
    protocol = {"rounds": 1, "step_size": 0.1, **({"domain": domain} if domain else {})}
    game = gt.Scenario({"optima": optima, "curvature": curvature}, protocol).game
    if domain is None:
        points = np.array([mix for mix in itertools.product(np.linspace(0, 1, 11), repeat=3) if sum(mix) <= 1]) @ optima
    else:
        points = game.domain.project(np.array(list(itertools.product(np.linspace(-3, 3, 121), repeat=2))))
    gradients = game.population.quadratics.gradients(points)
    gaps = np.sum(gradients**2, axis=-1) - np.sum(gradients.mean(axis=1, keepdims=True) ** 2, axis=-1)
    zeta, on_grid = constants_of(game, None)["zeta"], np.abs(gaps).max() ** 0.5
    assert zeta.value >= on_grid * (1 - 1e-12)
    assert zeta.kind == "bound" or zeta.value == pytest.approx(on_grid, rel=1e-3)


def test_minibatch_constants_are_estimates_and_nothing_fails_on_them():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(40, 2))
    clients = {"model": "logistic", "data": features, "target": 1 * (features[:, 0] > 0), "count": 2}
    scenario = gt.Scenario(
        {**clients, "l2": 0.1, "batch_size": 4},
        {"rounds": 2, "step_size": 0.5, "domain": {"radius": 3}},
        {"constant": "theorem6", "epsilon": 1e-4},
        simulation={"replicates": 32},
    )
    result = gt.audit(scenario)
    kinds = {name: constant.kind for name, constant in result.constants.items()}
    assert kinds == {
        **dict.fromkeys(["m", "H", "L", "zeta"], "bound"),
        "R": "exact",
        "sigma": "estimate",
        "rho": "estimate",
    }
    assert "fails-here" not in {check.verdict for check in result.claims}
    # At θ = 0 a row's gradient is x (1/2 − y).
    rows = scenario.game.population.learners.rows.training
    variances = [(each.features * (0.5 - each.target[:, None])).var(axis=0).sum() / 4 for each in rows]
    assert result.constants["sigma"].value == pytest.approx(max(variances) ** 0.5)


def test_a_model_of_unknown_curvature_gets_no_verdict():
    rows = {"data": np.arange(6.0)[:, None] % 4, "target": np.array([1.0, 5, 2, 7, 3, 4]), "count": 2}
    result = gt.audit(gt.Scenario({"model": Location(), **rows}, {"rounds": 1, "step_size": 0.5}))
    assert {(check.verdict, check.bound) for check in result.claims if "response" not in check.id} == {
        ("unknown", None)
    }
    assert "curvature is unknown" in repr(result)


def test_the_command(cli):
    outcome = cli("audit", "x1", "--set", "payment.epsilon=0.1", "--json")
    assert (outcome.code, outcome.json["epsilon"]) == (0, 0.1)
    assert outcome.json["claims"][0]["verdict"] == "fails-here"
    assert outcome.json["constants"]["L"] == {"value": 7, "kind": "exact"}
    brief, full = cli("audit", "x1").out, cli("audit", "x1", "--evidence").out
    assert "gains 0.375" not in brief
    assert "gains 0.375" in full
    assert 'set it to "theorem9"' in brief
    assert cli("audit", "x1", "--claim", "claim-18").code == 2
    assert cli("audit", "--set", "epsilon=1").code == 2
    assert cli("audit", "x1", "--set", "protocol.domain.radius=9", "--engine", "exact").code == 2
