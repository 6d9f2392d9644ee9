"""A witness reads the same whether its maps are tuples or a view of an array."""

import pickle

import numpy as np

from gametools.base.arrays import NestedView
from gametools.base.result import to_plain

TUPLES = (((0.0, 1.0), (2.0, 3.0)), ((4.0, 5.0), (6.0, 7.0)))


def test_a_view_stands_in_for_its_tuples():
    array = np.arange(8.0).reshape(2, 2, 2)
    view = NestedView(array)
    array[0] = -1
    assert view == TUPLES == view == pickle.loads(pickle.dumps(view))
    assert view not in (NestedView(array), TUPLES[:1], None)
    assert (tuple(view), view[-1], view[:1], len(view)) == (TUPLES, TUPLES[-1], TUPLES[:1], 2)
    assert (hash(view), repr(view), to_plain(view)) == (hash(TUPLES), repr(TUPLES), to_plain(TUPLES))
    assert np.array_equal(view, TUPLES)
