"""Games that tests of several layers play."""

import gametools as gt


def mean_game(means, constant=0, scalings="a>=1", noise=1, epsilon=0.01, **clients):
    return gt.Scenario(
        {"model": "mean", "optima": means, "noise_std": noise, **clients},
        payment={"constant": constant},
        deviation={"scalings": scalings},
        epsilon=epsilon,
    )
