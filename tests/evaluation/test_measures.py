from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from address_align.evaluation.measures import (
    average_precision,
    calibration_error,
    cluster_quality,
    split_pairs,
    threshold_for,
)


def test_pairwise_and_b_cubed():
    pairwise, b_cubed = cluster_quality(np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 1]))
    assert pairwise == pytest.approx((2 / 4, 2 / 4))
    assert b_cubed == pytest.approx(((1 + 1 + 1 / 3 + 2 / 3 + 2 / 3) / 5, (2 / 3 + 2 / 3 + 1 / 3 + 1 + 1) / 5))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=25), st.sampled_from([5, 1000]))
def test_split_pairs_are_those_that_counting_by_hand_finds(rows, limit):
    expected = {(i, j) for (i, x), (j, y) in combinations(enumerate(rows), 2) if x[0] == y[0] and x[1] != y[1]}
    a, b, total = split_pairs(*np.array(rows).T, limit)
    found = set(zip(np.minimum(a, b), np.maximum(a, b), strict=True))
    assert (total, len(found)) == (len(expected), min(len(expected), limit)) and found <= expected


def test_a_threshold_does_not_cut_through_a_tie():
    true, score = np.array([1, 1, 0, 1, 0], bool), np.array([0.9, 0.7, 0.7, 0.6, 0.2])
    assert threshold_for(true, score, 0.9) == (0.9, (1, pytest.approx(1 / 3)))
    assert threshold_for(true, score, 0.75) == (0.6, (0.75, 1))
    assert threshold_for(~true, score, 0.9) is None
    assert average_precision(true, score) == pytest.approx((1 + 2 / 3 + 3 / 4) / 3)


def test_calibration_error():
    true = np.array([1, 1, 1, 0], bool)
    assert (calibration_error(true, np.full(4, 0.75)), calibration_error(true, np.ones(4))) == (0, 0.25)
