import functools

import numpy as np
import pytest
import sympy

import gametools as gt
from gametools.paper.scalar_game import expectation
from tests.games import mean_game

derive = functools.cache(gt.derive)
TOPICS = ["proposition-3", "payment", "equilibrium", "budget-balance", "two-rounds"]
seeds = pytest.mark.parametrize("seed", range(4))


def value(topic, name, **point):
    expression = derive(topic).expressions[name]
    means = point.pop("means", ())
    expression = expression.subs(sympy.Symbol("N"), point.get("N", 0)).doit()
    indexed = {sympy.IndexedBase("mu")[index]: mean for index, mean in enumerate(means)}
    return expression.subs(indexed).subs({sympy.Symbol(key): at for key, at in point.items()})


def random_point(seed):
    generator = np.random.default_rng(seed)
    means = generator.normal(scale=2, size=2 + seed)
    sigma, constant, c = generator.uniform([0.3, 0, 1], [2, 0.1, 3])
    return means, {"N": len(means), "mu_i": means[0], "mu_bar": means.mean(), "sigma": sigma, "C": constant, "c": c}


def gain(scenario, scaling, client=0, profile=None):
    return gt.evaluate(scenario, client, float(scaling), profile=profile).gain


def assert_best(scenario, scaling, client=0, profile=None):
    """A parabola that is level around a point, and lower on both sides, peaks there."""
    below, at, above = (gain(scenario, scaling + shift, client, profile) for shift in (-0.5, 0, 0.5))
    assert below == pytest.approx(above)
    assert at > above


@seeds
def test_proposition_3_agrees_with_the_engine(seed):
    means, point = random_point(seed)
    scenario, derived = (
        mean_game(means, 0, "|a|>=1", point["sigma"]),
        functools.partial(value, "proposition-3", **point),
    )
    assert float(derived("mse")) == pytest.approx(gt.evaluate(scenario, 0, point["c"]).losses[0])
    assert float(derived("truthful_mse")) == pytest.approx(gt.evaluate(scenario).losses[0])
    assert float(derived("gain")) == pytest.approx(gain(scenario, derived("optimal_scaling")))
    assert_best(scenario, derived("optimal_scaling"))
    assert bool(derived("condition")) == (gain(scenario, 1 + 1e-6) > 0)


@seeds
def test_the_best_response_under_rule_1_agrees_with_the_engine(seed):
    means, point = random_point(seed)
    scenario, derived = (
        mean_game(means, point["C"], "|a|>=1", point["sigma"]),
        functools.partial(value, "payment", **point),
    )
    assert_best(scenario, derived("best_response"))
    assert float(derived("gain")) == pytest.approx(gain(scenario, derived("best_response")))
    assert float(derived("sign_flip_gain")) == pytest.approx(gain(scenario, -1))
    least = float(derived("least_constant"))
    assert gain(mean_game(means, least, "|a|>=1", point["sigma"]), 1 + 1e-6) <= 0
    assert least == 0 or gain(mean_game(means, 0.99 * least, "|a|>=1", point["sigma"]), 1 + 1e-6) > 0


def test_known_values():
    point = {"N": 3, "mu_i": 3, "mu_bar": 1, "sigma": 1, "C": sympy.Rational(1, 10)}
    assert str(value("proposition-3", "gain", **point)) == "289/90"
    assert str(value("payment", "least_constant", **point)) == "17/90"
    assert str(value("payment", "best_response", **point)) == "27/19"
    epsilon = sympy.Symbol("epsilon")
    assert (
        derive("two-rounds").expressions["x2_gain"].equals(sympy.Rational(51, 128) + (8 * sympy.sqrt(2) - 6) / epsilon)
    )


@pytest.mark.parametrize("seed", range(2))
def test_the_equilibrium_agrees_with_the_engine(seed):
    means, point = random_point(seed)
    scenario = mean_game(means, point["C"], "|a|>=1", point["sigma"])
    point["theta_bar"] = value("equilibrium", "theta_bar", means=means, **point)

    def per_client(name):
        return np.array([value("equilibrium", name, means=means, **{**point, "mu_i": mean}) for mean in means], float)

    scalings = per_client("scaling")
    for client, scaling in enumerate(scalings):
        assert_best(scenario, scaling, client, scalings)
    costs = -np.array(gt.evaluate(scenario, 0, scalings[0], profile=scalings).utilities)
    truthful = -np.array(gt.evaluate(scenario).utilities)
    assert per_client("cost") == pytest.approx(costs)
    assert per_client("truthful_cost") == pytest.approx(truthful)
    assert per_client("extra_cost") == pytest.approx(costs - truthful)


@seeds
def test_budget_balance_agrees_with_the_engine(seed):
    means, point = random_point(seed)
    payments = gt.evaluate(mean_game(means, point["C"], "|a|>=1", point["sigma"])).payments
    powers = means**2 + point["sigma"] ** 2
    paid = value("budget-balance", "payment", q_i=powers[0], Q=powers.sum(), **point)
    assert float(paid) == pytest.approx(payments[0])
    assert float(derive("budget-balance").results["total_payment"]) == pytest.approx(sum(payments), abs=1e-12)


@seeds
def test_two_rounds_agree_with_the_engine(seed):
    names = ["mu_0", "mu_1", "gamma", "sigma", "C_1", "C_2", "a_1", "a_2"]
    drawn = np.random.default_rng(seed).uniform([-3, -3, 0.1, 0, 0, 0, -2, -2], [3, 3, 1, 2, 1, 1, 3, 3])
    scenario = gt.Scenario(
        {"optima": drawn[:2], "noise_std": drawn[3]}, {"rounds": 2, "step_size": drawn[2]}, {"constant": drawn[4:6]}
    )
    measured = gt.evaluate(scenario, 0, drawn[6:])
    derived = functools.partial(value, "two-rounds", **dict(zip(names, drawn, strict=True)))
    assert float(derived("gain")) == pytest.approx(measured.gain)
    assert float(derived("reward_gain")) == pytest.approx(measured.reward_gain)
    assert float(derived("payment_change_1") + derived("payment_change_2")) == pytest.approx(measured.payment_change)


@pytest.mark.parametrize("topic", TOPICS)
def test_the_text_reads_back_as_the_expression(topic):
    names = {
        "N": sympy.Symbol("N"),
        "Q": sympy.Symbol("Q"),
        "gamma": sympy.Symbol("gamma"),
        "mu": sympy.IndexedBase("mu"),
    }
    derivation = derive(topic)
    for name, text in derivation.to_dict()["results"].items():
        assert sympy.sympify(text, locals=names).free_symbols == derivation.expressions[name].free_symbols


def test_two_moments_do_not_give_a_fourth():
    z = sympy.Symbol("z")
    with pytest.raises(ValueError, match="quadratic"):
        expectation(z**4, [z])


def test_the_command(cli):
    assert {"mse", "truthful_mse", "optimal_scaling", "gain"} <= set(cli("derive", "--json").json["results"])
    assert r"\frac{\sigma^{2}}{N}" in cli("derive", "--latex").out
    misspelt = cli("derive", "equilibrum")
    assert misspelt.code == 2
    assert "Did you mean 'equilibrium'" in misspelt.err
    assert all(topic in "".join(cli("derive", "--help").out.split()) for topic in TOPICS)


def test_the_prose_of_the_latex_is_typeset_too():
    assert r"Assumed: $N \ge 2$, $\sigma > 0$." in gt.derive().to_latex()
    assert r"against $\mu_{i}$" in gt.derive().to_latex()
