"""Overlapping intervals get lanes of their own, and no more lanes than they need."""

import numpy as np
import pytest

from rocproxy.analysis.lanes import Lanes


def test_each_interval_takes_the_lowest_free_lane():
    starts, ends = np.array([[200, 500], [100, 300], [300, 400], [600, 600], [350, 360]]).T
    assert Lanes().place(starts, ends).tolist() == [1, 0, 0, 0, 2]


@pytest.mark.parametrize("parts", [1, 7, 600])
@pytest.mark.parametrize("in_order", [True, False])
def test_intervals_on_one_lane_never_overlap(parts, in_order):
    random = np.random.default_rng(parts)
    starts = random.integers(0, 5000, 500)
    starts = np.sort(starts) if in_order else starts
    ends = starts + random.integers(1, 30, 500)
    lanes = Lanes()
    pieces = zip(np.array_split(starts, parts), np.array_split(ends, parts), strict=True)
    placed = np.concatenate([lanes.place(*piece) for piece in pieces])

    overlap = (starts[:, None] < ends) & (starts < ends[:, None])
    assert (overlap & (placed[:, None] == placed)).sum() == 500  # each with itself
    if in_order or parts == 1:
        assert len(lanes) == ((starts <= starts[:, None]) & (starts[:, None] < ends)).sum(1).max()
