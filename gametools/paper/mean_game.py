"""The paper's one-round topics: the games in ``games/``, and the further questions that it asks of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import sympy

from gametools.formulas.expressions import Expression
from gametools.one_round.deriving.derivation import DerivationStep, step
from gametools.one_round.deriving.incentives import Incentives, expected_terms
from gametools.one_round.deriving.moments import Profile
from gametools.one_round.game_file import read_game

N, c, C, mu_i, mu_bar, sigma, theta_bar = sympy.symbols("N c C mu_i mu_bar sigma theta_bar")


def bundled(name: str, assume: Sequence[str] = ()) -> Incentives:
    return Incentives(read_game(Path(__file__).parent / "games" / f"{name}.toml", assume), action="c")


def rule_one(constant: Expression, own: Expression, others: Expression, clients: Expression) -> Expression:
    """A client's payment, from its message's squared norm and the sum of the others'."""
    return constant * (own - others / (clients - 1))


def bias_and_variance(expected: Expression) -> Expression:
    """An expected value as its noise-free part plus its noise's part, each factored."""
    bias = expected.subs(sigma, 0)
    return sympy.factor(bias) + sympy.factor(expected - bias)


def proposition_3(game: Incentives) -> list[DerivationStep]:
    *conditions, best, gain = game.best_response()
    top, bottom = sympy.fraction(sympy.cancel(best.expression - 1))
    game.premises.prove("the denominator is positive", bottom, ">")
    return [
        step("The mean squared error of the server's estimate against `mu_i`", game.cost, "mse"),
        step("At `c = 1`", bias_and_variance(game.cost.subs(c, 1)), "truthful_mse"),
        *conditions,
        replace(best, name="optimal_scaling"),
        gain,
        step("The best scaling exceeds 1 exactly when", sympy.Gt(sympy.collect(top, N, sympy.factor), 0), "condition"),
    ]


def payment(game: Incentives) -> list[DerivationStep]:
    *steps, least = *game.best_response(), *game.threshold()
    flip = "On `abs(c) >= 1` truth is best only if, besides, `c = -1` gains nothing. Whatever `C` is, it gains"
    return [
        *(replace(each, name=None) for each in game.expected_cost()),
        *steps,
        replace(least, name="least_constant", text=str(least.expression)),
        step(flip, game.gain_at({c: sympy.S.NegativeOne}), "sign_flip_gain"),
    ]


def equilibrium(game: Incentives) -> list[DerivationStep]:
    """The clients differ, so each has its own scaling. They meet only through the mean estimate."""
    profile = Profile(game.game, "free", "c")
    terms = expected_terms(profile)
    c_j, mu_j, mean, squares, power = sympy.symbols("c_j mu_j others_mean others_squares others_power")
    names = {c_j * mu_j: mean, c_j**2: squares, (c_j * mu_j) ** 2: power - sigma**2 * squares}
    error, paid = (term.xreplace({profile.sums[key]: name for key, name in names.items()}) for term in terms)
    paid = sympy.factor(paid)
    cost = error + paid
    convex = game.premises.prove("the second derivative is positive", sympy.factor(cost.diff(c, 2)), ">")
    (scaling,) = map(sympy.factor, sympy.solve(cost.diff(c).subs(mean, N * theta_bar - c * mu_i), c))
    slope, intercept = sympy.Poly(scaling * mu_i / N, theta_bar).all_coeffs()

    def cost_when_all_play(scaling: Expression, estimate: Expression) -> Expression:
        own_power = c**2 * (mu_i**2 + sigma**2)
        all_squares, all_powers = sympy.symbols("squares powers", cls=sympy.Dummy)
        others = {mean: N * estimate - c * mu_i, squares: all_squares - c**2, power: all_powers - own_power}
        total = bias_and_variance(error.subs(others)) + sympy.factor(paid.subs(others))
        sums = {all_squares: N if scaling == 1 else _total(scaling**2), all_powers: _total(own_power.subs(c, scaling))}
        return total.subs(c, scaling).xreplace(sums)

    played, truthful = cost_when_all_play(scaling, theta_bar), cost_when_all_play(sympy.S.One, mu_bar)
    return [
        step(
            "Client `i`'s cost, where `others_mean`, `others_squares` and `others_power` sum `c_j*mu_j`, `c_j^2` and "
            "the mean squared reports over the others",
            cost,
        ),
        step("The first-order condition in `c`", sympy.Eq(sympy.factor(cost.diff(c)), 0, evaluate=False)),
        step("The second derivative is positive (proved), so a root of the first is the global minimum", convex),
        step("In terms of `theta_bar`, the mean of the server's estimate, it plays", scaling, "scaling"),
        step(
            "`theta_bar` is the average of the `c_j*mu_j`, a linear equation whose root is",
            _total(intercept) / (1 + _total(-slope)),
            "theta_bar",
        ),
        step("Client `i`'s cost there", played, "cost"),
        step("Its cost when all are truthful", truthful, "truthful_cost"),
        step(
            "What the equilibrium costs it, provided that every scaling is an allowed one",
            played - truthful,
            "extra_cost",
        ),
    ]


def _total(term: Expression) -> Expression:
    """The sum over all clients j of a term that is written for client i."""
    index = sympy.Symbol("j")
    return sympy.Sum(sympy.factor(term).subs(mu_i, sympy.IndexedBase("mu")[index]), (index, 0, N - 1))


def budget_balance() -> list[DerivationStep]:
    """An identity in the messages, with no action or draw, so it needs no game."""
    own, total = sympy.symbols("q_i Q")
    paid = rule_one(C, own, total - own, N)
    slope, intercept = sympy.Poly(paid, own).all_coeffs()
    summed = sympy.Add(slope * total, N * intercept, evaluate=False)
    return [
        step("With `q_i` a message's squared norm and `Q` the sum of all `N`, client `i` pays", paid, "payment"),
        step("That is affine in `q_i`, so the `N` payments sum to", summed),
        step("Which, for any `N` other than 1, is", sympy.cancel(summed), "total_payment"),
    ]
