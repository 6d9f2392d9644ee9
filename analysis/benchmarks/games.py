"""The games that the exact check is timed on."""

import numpy as np

import gametools as gt


def timed_game(clients=10, dimension=10, rounds=200, *, diagonal=False, pay=0.1, scalings="a>=1"):
    """Curvatures between 0.5 and 2, and a payment of ``pay`` · γ/N, at which lying pays."""
    rng, step = np.random.default_rng(0), 0.1
    curvature = rng.uniform(0.5, 2, (clients, dimension))
    if not diagonal:
        rotations = np.linalg.qr(rng.normal(size=(clients, dimension, dimension))).Q
        curvature = rotations * curvature[:, None] @ rotations.mT
    return gt.Scenario(
        gt.Clients(optima=rng.normal(size=(clients, dimension)), curvature=curvature, noise_std=0.5),
        gt.Protocol(rounds=rounds, step_size=step, start=3),
        gt.Payment(constant=pay * step / clients),
        gt.Deviation(scalings=scalings),
    )
