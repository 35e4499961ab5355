"""Each formula as the paper prints it, evaluated in mpmath with digits to spare."""

import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shatterlab import theory

INDICES = [1e-300, 1e-12, 1e-4, 0.01, 0.49, 0.5, 0.51, 3, 1e6, 1e15, 1e300]
CELLS_AND_POINTS = [(1, 1), (5, 5), (25, 6), (25, 5), (300, 300), (365, 23), (365, 37), (1e3, 700)]
CELLS_AND_POINTS += [(5e5, 1000), (1e12, 20_000), (1e18, 10**9), (1e25, 10**12), (1e300, 20_000)]


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(400):
        yield


def near(expected, rel=1e-12):
    return pytest.approx(float(expected), rel=rel, abs=0)


def falling(cells, k):
    return mp.factorial(cells) / mp.factorial(mp.mpf(cells) - k)


@pytest.mark.parametrize(("cells", "n"), CELLS_AND_POINTS)
def test_equations_1_2_and_6(cells, n):
    S = mp.mpf(cells)
    assert theory.complete_separation_probability(cells, n) == near(falling(S, n) / S**n)
    if cells > n:
        stirling = mp.exp(-n) * (S / (S - n)) ** (S - n + 0.5)
        assert theory.complete_separation_stirling(cells, n) == near(stirling)
    for gamma in 0, 0.25, 0.875, 1:
        k = mp.mpf(gamma) * n
        expected = falling(S, k) * (S - k) ** (n - k) / S**n
        assert theory.incomplete_separation_probability(cells, n, gamma) == near(expected)


def test_more_points_than_cells_and_more_cells_than_floats():
    assert theory.complete_separation_probability([10, 10**400], 11).tolist() == [0, 1]
    assert theory.incomplete_separation_probability(10, 40, [0.25, 0.5]).tolist() == [0, 0]


@pytest.mark.parametrize(("a", "b"), [(1.7, 20), (2, 0.3), (2.2, 0.01)])
def test_equations_4_5_and_7_are_the_limits(a, b):
    n = 10**8
    exact = theory.complete_separation_probability(b * n**a, n)
    assert theory.complete_separation_asymptote(b, n, a) == near(exact, 1e-5)
    far = theory.complete_separation_asymptote(b, 10**200, a)
    assert theory.complete_separation_limit(b, a) == near(far)
    partly = theory.incomplete_separation_probability(b * n**2, n, 0.4)
    assert theory.incomplete_separation_limit(b, 0.4) == near(partly, 1e-5)


@pytest.mark.parametrize("b", [0.02, 0.5, 40])
def test_equation_8_is_a_law_whose_mean_is_equation_9(b):
    mass = theory.complete_separation_limit(b)
    for power, total in (0, 1), (1, theory.expected_separation(b)):
        part = mp.fp.quad(lambda g, p=power: g**p * theory.separation_density(b, g), [0, 0.1, 1])
        assert part + mass == near(total, 1e-9)


@pytest.mark.parametrize("b", INDICES)
def test_equations_9_and_11(b):
    B = mp.mpf(b)
    gamma = mp.sqrt(2 * mp.pi * B) / 2 * mp.erfi(1 / mp.sqrt(2 * B)) * mp.exp(-1 / (2 * B))
    assert theory.expected_separation(b) == near(gamma)
    assert theory.expected_accuracy(b) == near((1 + gamma) / 2, 1e-15)
    assert theory.separation_density(b, 0) == near(1 / B)


@pytest.mark.parametrize("accuracy", [0.5 + 2**-53, 0.500001, 0.6, 0.769, 0.99, 1 - 2**-53])
def test_the_inverse_of_equation_11(accuracy):
    z = 1 / mp.sqrt(2 * mp.mpf(theory.index_for_accuracy(accuracy)))
    gamma = mp.sqrt(mp.pi) / 2 * mp.erfi(z) * mp.exp(-(z**2)) / z
    assert float(gamma) == near(2 * accuracy - 1)
    assert float(1 - gamma) == near(2 * (1 - accuracy))


def test_the_ends_of_equation_11():
    assert theory.expected_accuracy([0, np.inf]).tolist() == [0.5, 1]
    assert theory.accuracy_from_log_index([-1e6, 1e6]).tolist() == [0.5, 1]
    assert theory.index_for_accuracy([0.5, 1]).tolist() == [0, np.inf]
    assert (np.diff(theory.expected_accuracy(np.logspace(-12, 10, 5000))) > 0).all()


@given(st.integers(1, 800), st.integers(1, 30_000))
def test_equations_12_and_13(d, width):
    exact = sum(math.comb(width, i) for i in range(d + 1))
    assert theory.max_regions(d, width) == exact
    assert theory.log_max_regions(d, width) == near(mp.log(exact))
    approximate = mp.mpf(width) ** d / mp.factorial(d)
    assert theory.log_approximate_regions(d, width) == pytest.approx(mp.log(approximate), abs=1e-10)


def test_equation_13_lies_on_either_side_of_12():
    assert (theory.approximate_regions(2, 100), theory.max_regions(2, 100)) == (near(5000), 5051)
    assert round(theory.approximate_regions(24, 100) / theory.max_regions(24, 100)) == 14
    assert theory.approximate_regions(784, 20_000) == np.inf


@given(st.integers(1, 800), st.integers(1, 2000))
def test_cover(d, n):
    expected = Fraction(sum(math.comb(n - 1, i) for i in range(d + 1)), 2 ** (n - 1))
    assert theory.cover_probability(d, n) == pytest.approx(float(expected), rel=1e-10, abs=1e-290)


def test_deep_regions():
    assert theory.deep_regions(3, [10]) == theory.max_regions(3, 10)
    assert theory.deep_regions(3, [10, 7, 5]) == 3 * 2 * (1 + 5 + 10 + 10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.expected_accuracy(-1), "b must be a number of at least 0"),
        (lambda: theory.expected_separation(np.nan), "b must be"),
        (lambda: theory.index_for_accuracy(0.4), "accuracy must be a number from 0.5 to 1"),
        (lambda: theory.separation_density(1, 2), "gamma must be"),
        (lambda: theory.complete_separation_stirling(5, 5), "cells must be more than n"),
        (lambda: theory.max_regions(10**6, 10**7), "d or width must be at most"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
