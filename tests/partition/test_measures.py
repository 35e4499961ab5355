import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shatterlab as sl


def in_cells(cells, y=None):
    """Puts point i in the interval cells[i] of a line that is cut at every integer."""
    cuts = np.arange(1, np.max(cells) + 1)
    X = np.asarray(cells)[..., None] + 0.5
    return sl.collisions((np.ones((len(cuts), 1)), -cuts), X, y, device="cpu")


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=2, max_size=25))
def test_against_the_definitions(points):
    cells, y = zip(*points, strict=True)
    found, n, sizes = in_cells(cells, y), len(points), Counter(cells)
    pairs = list(itertools.combinations(points, 2))
    together = [a[0] == b[0] for a, b in pairs]
    across = [a[0] == b[0] for a, b in pairs if a[1] != b[1]]
    votes = Counter(points)
    assert found.occupied == len(sizes)
    assert found.complete is (len(sizes) == n)
    assert found.singleton_fraction == sum(sizes[cell] == 1 for cell in cells) / n
    assert found.pair_rate == sum(together) / len(pairs)
    assert found.effective_cells == (1 / found.pair_rate if any(together) else math.inf)
    assert found.cross_class_pair_rate == (sum(across) / len(across) if across else 0)
    assert found.cell_majority_accuracy == sum(max(votes[c, 0], votes[c, 1]) for c in sizes) / n
    assert found.leading_run == len(list(itertools.takewhile(lambda c: sizes[c] == 1, cells))) / n
    assert found.occupancy.tolist() == np.bincount(list(sizes.values())).tolist()


def test_without_labels():
    found = in_cells([0, 0, 1])
    assert found.cell_majority_accuracy is None
    assert found.cross_class_pair_rate is None


def test_equation_9_describes_the_leading_run_and_not_the_share_alone():
    n, cells = 100, 5000
    found = in_cells(np.random.default_rng(0).integers(cells, size=(1000, n)))
    assert found.leading_run.mean() == pytest.approx(sl.theory.expected_separation(0.5), abs=0.04)
    alone = sl.theory.equal_cell_singleton_fraction(cells, n)
    assert found.singleton_fraction.mean() == pytest.approx(alone, abs=0.003)
    apart = sl.theory.complete_separation_probability(cells, n)
    assert found.complete.mean() == pytest.approx(apart, abs=0.05)
