import numpy as np
from scipy.spatial.distance import cdist

from tondo.geometry.spreading import spread_out


def test_each_row_is_the_farthest_from_those_before():
    places = np.random.default_rng(0).normal(size=(200, 3))
    rows, gaps = spread_out(places, 20, first=7)
    assert rows[0] == 7
    for taken in range(1, 20):
        apart = cdist(places, places[rows[:taken]]).min(axis=1)
        assert rows[taken] == apart.argmax() and np.isclose(gaps[taken], apart.max())


def test_no_row_is_taken_twice_where_places_repeat():
    assert sorted(spread_out(np.zeros((4, 2)), 9, first=2)[0]) == [0, 1, 2, 3]
