"""The batched algebra against NumPy's, in both orders of storage."""

import numpy as np
import pytest

from gametools.engines.exact.algebra import congruence, flat, inner, is_definite, product, zeros
from gametools.engines.exact.arithmetic import FRACTIONS


@pytest.mark.parametrize("blocks", [1, 31, 40])
@pytest.mark.parametrize(("height", "width"), [(2, 2), (1, 3), (3, 1), (2, 6)])
def test_products_do_not_depend_on_the_number_of_blocks(blocks, height, width):
    rng = np.random.default_rng(0)
    outer, middle = rng.normal(size=(3, 1, blocks, height, width)), rng.normal(size=(1, 2, blocks, width, width))
    assert product(outer, middle) == pytest.approx(outer @ middle)
    assert congruence(outer, middle) == pytest.approx(outer @ middle @ outer.mT)
    assert inner(product(outer, middle), outer) == pytest.approx(np.sum(outer @ middle * outer, axis=(2, 3, 4)))


@pytest.mark.parametrize("blocks", [1, 40])
def test_a_flat_view_follows_its_array(blocks):
    """The ascent reads each round's moments through one."""
    matrices = zeros((3, 2, blocks, 2, 2))
    view = flat(matrices)
    matrices[1] += 1
    assert view.sum(axis=(1, 2)).tolist() == [0, 8 * blocks, 0]


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_definiteness_is_that_of_the_least_eigenvalue(size):
    roots = np.random.default_rng(size).normal(size=(20, 1, size, size))
    squares = roots @ roots.mT
    share = np.tile([0.999, 1.001], 10)
    shifted = squares - (share[:, None] * np.linalg.eigvalsh(squares)[..., 0])[..., None, None] * np.eye(size)
    assert is_definite(shifted).tolist() == is_definite(FRACTIONS.exactly(shifted)).tolist() == (share < 1).tolist()


@pytest.mark.parametrize("fault", [np.nan, np.inf])
@pytest.mark.parametrize("place", [(0, 0), (2, 0), (0, 2), (1, 2), (2, 2)])
def test_a_matrix_that_overflowed_is_not_definite(fault, place):
    matrix = np.eye(3)
    matrix[place] = fault
    with np.errstate(all="ignore"):
        assert not is_definite(matrix[None])
