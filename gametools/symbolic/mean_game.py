"""Derivations in the mean game, for any number N of clients.

Client i draws x_i with mean mu_i and variance sigma², and reports c x_i. The server returns the
average report. A client's cost is that average's MSE against mu_i, plus Rule (1) with constant C.
Sums over the other clients enter as symbols, which keeps N symbolic.
"""

import sympy

from gametools.symbolic.derivation import Expression, Step, expectation, minimise, proved_positive, root_of, step

N, c, C, mu_i, mu_bar, sigma, theta_bar = sympy.symbols("N c C mu_i mu_bar sigma theta_bar")
ASSUMPTIONS = ("N >= 2", "sigma > 0", "C >= 0")

# Over the others, the sums of a_j mu_j and of a_j².
_others_mean, _others_squares = sympy.symbols("others_mean others_squares")
_others_power = sympy.Symbol("others_power")  # the sum of their expected squared reports
_own_noise, _others_noise = sympy.symbols("z_i z")
_TRUTHFUL_OTHERS = {_others_mean: N * mu_bar - mu_i, _others_squares: N - 1}

_report = c * (mu_i + sigma * _own_noise)
_estimate = (_report + _others_mean + sigma * sympy.sqrt(_others_squares) * _others_noise) / N


def rule_one(constant: Expression, own: Expression, others: Expression, clients: Expression) -> Expression:
    """A client's payment, from its message's squared norm and the sum of the others'."""
    return constant * (own - others / (clients - 1))


def _mse() -> Expression:
    return expectation((_estimate - mu_i) ** 2, [_own_noise, _others_noise])


def _payment() -> Expression:
    return rule_one(C, expectation(_report**2, [_own_noise]), _others_power, N)


def _cost_against_truth() -> Expression:
    return bias_and_variance(_mse().subs(_TRUTHFUL_OTHERS)) + sympy.factor_terms(_payment())


def bias_and_variance(expected: Expression) -> Expression:
    """An expected value as its noise-free part plus its noise's part, each factored."""
    bias = expected.subs(sigma, 0)
    return sympy.factor(bias) + sympy.factor(expected - bias)


def _exceeds_one(scaling: Expression) -> Expression:
    top, bottom = sympy.fraction(sympy.cancel(scaling - 1))
    proved_positive(bottom, ASSUMPTIONS)
    return sympy.Gt(sympy.collect(top, N, sympy.factor), 0)


def proposition_3() -> list[Step]:
    mse = bias_and_variance(_mse().subs(_TRUTHFUL_OTHERS))
    truthful = bias_and_variance(mse.subs(c, 1))
    best, conditions = minimise(mse, c, ASSUMPTIONS)
    return [
        step(
            "The server's estimate, where z_i and z are independent noises of mean 0 and variance 1",
            _estimate.subs(_TRUTHFUL_OTHERS),
        ),
        step("Its mean squared error against mu_i", mse, "mse"),
        step("At c = 1", truthful, "truthful_mse"),
        *conditions,
        step("The best scaling", best, "optimal_scaling"),
        step("It lowers the MSE by", sympy.factor(truthful - mse.subs(c, best)), "gain"),
        step("It exceeds 1 exactly when", _exceeds_one(best), "condition"),
    ]


def payment() -> list[Step]:
    cost = _cost_against_truth()
    best, conditions = minimise(cost, c, ASSUMPTIONS)
    slope_at_truth = cost.diff(c).subs(c, 1)

    def gain_at(scaling: Expression) -> Expression:
        return sympy.factor(cost.subs(c, 1) - cost.subs(c, scaling))

    return [
        step("The MSE plus the payment, where others_power sums the others' mean squared reports", cost),
        *conditions,
        step("The best response over all real c", best, "best_response"),
        step("Its gain", gain_at(best), "gain"),
        step(
            "The cost is convex, so on c >= 1 truth is best exactly when its slope at c = 1 is not negative",
            sympy.Ge(sympy.factor(slope_at_truth), 0),
        ),
        step("That slope grows with C (proved)", proved_positive(slope_at_truth.diff(C), ASSUMPTIONS)),
        step(
            "So the least C at which truth is best on c >= 1 is",
            sympy.Max(0, root_of(slope_at_truth, C), evaluate=False),
            "least_constant",
        ),
        step(
            "On |c| >= 1 truth is best only if, besides, c = -1 gains nothing. Whatever C is, it gains",
            gain_at(-1),
            "sign_flip_gain",
        ),
    ]


def equilibrium() -> list[Step]:
    cost = _mse() + _payment()
    _, conditions = minimise(cost, c, ASSUMPTIONS)
    at_estimate = {_others_mean: N * theta_bar - c * mu_i}
    scaling = root_of(cost.diff(c).subs(at_estimate), c)
    slope, intercept = sympy.Poly(scaling * mu_i / N, theta_bar).all_coeffs()
    offset, drag = sympy.symbols("offset drag", cls=sympy.Dummy)
    estimate = root_of(theta_bar - (offset - drag * theta_bar), theta_bar)
    estimate = estimate.subs({offset: _total(intercept), drag: _total(-slope)})

    played = _cost_when_all_play(scaling, theta_bar)
    truthful = _cost_when_all_play(sympy.S.One, mu_bar)
    return [
        step(
            "Client i's cost, where others_mean, others_squares and others_power sum a_j mu_j, a_j^2 and "
            "the mean squared reports over the others",
            cost,
        ),
        *conditions,
        step("In terms of theta_bar, the mean of the server's estimate, it plays", scaling, "scaling"),
        step("theta_bar is the average of the a_j mu_j, a linear equation whose root is", estimate, "theta_bar"),
        step("Client i's cost there", played, "cost"),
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


def _cost_when_all_play(scaling: Expression, mean_estimate: Expression) -> Expression:
    power = expectation(_report**2, [_own_noise])
    squares, powers = sympy.symbols("squares powers", cls=sympy.Dummy)
    others = {
        _others_mean: N * mean_estimate - c * mu_i,
        _others_squares: squares - c**2,
        _others_power: powers - power,
    }
    cost = bias_and_variance(_mse().subs(others)) + sympy.factor(_payment().subs(others))
    totals = {squares: N if scaling == 1 else _total(scaling**2), powers: _total(power.subs(c, scaling))}
    return cost.subs(c, scaling).xreplace(totals)


def budget_balance() -> list[Step]:
    own, total = sympy.symbols("q_i Q")
    paid = rule_one(C, own, total - own, N)
    slope, intercept = sympy.Poly(paid, own).all_coeffs()
    summed = sympy.Add(slope * total, N * intercept, evaluate=False)
    return [
        step("With q_i a message's squared norm and Q the sum of all N, client i pays", paid, "payment"),
        step("That is affine in q_i, so the N payments sum to", summed),
        step("Which, for any N other than 1, is", sympy.cancel(summed), "total_payment"),
    ]
