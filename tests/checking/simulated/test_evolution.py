import numpy as np

from gametools.checking.simulated.evolution import evolve


def test_it_climbs_a_narrow_slanted_ridge_of_steps():
    generator, top = np.random.default_rng(0), np.arange(1.0, 7)
    axes = np.linalg.qr(generator.standard_normal((6, 6)))[0] * np.geomspace(1, 100, 6)

    def heights(points):
        return -np.ceil(100 * np.linalg.norm((points - top) @ axes, axis=1))

    assert np.abs(evolve(heights, 6, 32, 100, generator)[-1] - top).max() < 0.02
