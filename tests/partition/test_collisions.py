"""Which points share a cell, on every back end, against exact fractions."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import shatterlab as sl
from reference import exact_cells, random_network

EXTREMES = [0.0, -0.0, 1.0, -1.0, 0.1, 0.3, 1 + 2**-52, 2**-53, 5e-324, -1e-200, 1e200, -1.7e308]


def assert_exact(weights, bias, X, device):
    weights, bias, X = (np.asarray(part, float) for part in (weights, bias, X))
    found = sl.collisions((weights, bias), X, device=device)
    assert found.cells.tolist() == exact_cells(weights.tolist(), bias.tolist(), X.tolist())
    return found


def cells_by_matmul(weights, bias, X):
    bits = np.packbits(X @ weights.T + bias > 0, axis=1)
    _, first, inverse = np.unique(bits, axis=0, return_index=True, return_inverse=True)
    return first[inverse.ravel()]


@pytest.mark.parametrize("width", [0, 1, 63, 64, 65, 200])
@pytest.mark.parametrize("d", [1, 2, 7])
def test_widths(device, d, width):
    rng = np.random.default_rng(width)
    assert_exact(rng.normal(size=(width, d)), rng.normal(size=width), rng.random((50, d)), device)


@pytest.mark.parametrize("width", [64, 65, 128, 129, 500])
def test_only_the_last_plane_parts_them(device, width):
    bias = np.full(width, 5.0)
    bias[-1] = -0.5
    found = assert_exact(np.ones((width, 1)), bias, [[0.0], [1.0], [0.25]], device)
    assert found.cells.tolist() == [0, 1, 0]


def test_duplicates_and_signed_zeros(device):
    X = [[0.0, 1], [-0.0, 1], [5e-324, 1], [0.0, 1], [-5e-324, 1], [5e-324, 1]]
    found = assert_exact([[1, 0], [-1, -0.0], [0, 0]], [-0.0, 0.0, -0.0], X, device)
    assert found.cells.tolist() == [0, 0, 2, 0, 4, 2]


def test_one_point(device):
    found = assert_exact([[1, 2]], [0], [[3, 4]], device)
    assert (found.occupied, found.pair_rate, found.complete) == (1, 0, True)


def test_points_on_planes(device):
    rng = np.random.default_rng(0)
    weights, bias = rng.integers(-2, 3, (150, 3)), rng.integers(-3, 4, 150)
    assert_exact(weights, bias, rng.integers(-2, 3, (80, 3)), device)


def test_points_a_rounding_error_from_planes(device):
    rng = np.random.default_rng(1)
    centre, weights = rng.random(3), rng.normal(size=(70, 3))
    X = centre + np.spacing(centre) * rng.integers(-2, 3, (60, 3))
    found = assert_exact(weights, -weights @ centre, X, device)
    assert not np.array_equal(found.cells, cells_by_matmul(weights, -weights @ centre, X))


@given(st.data(), st.integers(1, 4), st.integers(1, 3))
def test_overflow_underflow_and_cancellation(device, data, d, width):
    values = st.sampled_from(EXTREMES) | st.floats(allow_nan=False, allow_infinity=False)
    shapes = [(width, d), width, (12, d)]
    assert_exact(*(data.draw(arrays(float, s, elements=values)) for s in shapes), device)


def test_the_callers_flush_to_zero_is_ignored():
    X = np.array([[0.0], [5e-324]])
    torch.set_flush_denormal(True)
    try:
        assert sl.collisions(([[1.0]], [0.0]), X, device="cpu").occupied == 2
    finally:
        torch.set_flush_denormal(False)


@pytest.mark.parametrize(
    ("d", "n", "width"), [(1, 3000, 3000), (2, 5000, 1500), (10, 5000, 100), (2, 5000, 1)]
)
def test_thousands_of_clustered_points(device, d, n, width):
    rng = np.random.default_rng(d)
    X = rng.random((30, d))[rng.integers(30, size=n)] + rng.normal(size=(n, d)) * 0.01
    X[::7] = X[3]
    weights, bias = rng.normal(size=(width, d)), rng.normal(size=width)
    found = sl.collisions((weights, bias), X, device=device)
    assert np.array_equal(found.cells, cells_by_matmul(weights, bias, X))


def test_large_and_small_cuts_in_one_batch(hardware):
    X = [sl.random_dataset(2, n)[0].astype(float) for n in (30, 9000, 500, 5000)]
    weights, bias = np.random.default_rng(0).normal(size=(300, 2)), np.linspace(-1, 1, 300)
    X[-1] = X[-1] * 1e-9 + 5  # no plane cuts its box
    found = sl.collisions((weights, bias), X, device=hardware, threads=3)
    for cells, points in zip(found.cells, X, strict=True):
        assert np.array_equal(cells, cells_by_matmul(weights, bias, points))


def test_a_ragged_batch(device):
    shapes = [(2, 40, 10), (5, 1, 3), (1, 300, 200), (2, 40, 70), (3, 33, 1)]
    networks = [random_network(d, width) for d, _, width in shapes]
    X, y = zip(*(sl.random_dataset(d, n, width) for d, n, width in shapes), strict=True)
    batch = sl.collisions(networks, X, y, device=device)
    for i, network in enumerate(networks):
        alone = sl.collisions(network, X[i], y[i], device="cpu")
        for name, value in vars(alone).items():
            assert value is None or np.array_equal(getattr(batch, name)[i], value), name


def test_forms_of_planes(device):
    layer, (X, y) = torch.nn.Linear(3, 9), sl.random_dataset(3, 40)
    weights, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
    network = sl.Network(weights, bias, bias, 0)
    expected = exact_cells(weights.tolist(), bias.tolist(), X.tolist())
    for planes in layer, network, (layer.weight, layer.bias), (weights.tolist(), bias.tolist()):
        assert sl.collisions(planes, X, device=device).cells.tolist() == expected
    for planes, points, labels in [
        ((np.stack([weights] * 2), np.stack([bias] * 2)), X, y),
        ([layer, (weights, bias)], X, None),
        ((network, network), X, None),
        (network, [X, X], y),
        (network, X, [y, y]),
    ]:
        found = sl.collisions(planes, points, labels, device=device)
        assert [cells.tolist() for cells in found.cells] == [expected] * 2
    layer.bias = None
    central = exact_cells(weights.tolist(), [0] * 9, X.tolist())
    assert sl.collisions(layer, X, device=device).cells.tolist() == central


@pytest.mark.parametrize(
    ("planes", "X", "message"),
    [
        (np.ones((3, 2)), [[0, 0]], "planes must be a Network, a torch Linear or a tuple"),
        ([np.ones((3, 2)), np.ones(3)], [[0, 0]], r"planes\[0\] must be a Network"),
        ([], [[0, 0]], "planes is an empty batch"),
        (([1, 2], [0]), [[0, 0]], "planes: weights must have shape"),
        (([[1, 2]], [0, 0]), [[0, 0]], r"planes: bias must have shape \(1,\)"),
        (([[1, np.inf]], [0]), [[0, 0]], r"planes must be finite, but weights\[0, 1\] is inf"),
        (([[1, 2]], [np.nan]), [[0, 0]], r"planes must be finite, but bias\[0\] is nan"),
        (([[1, 2]], [0]), [[0, np.nan]], r"X\[0, 1\] is nan"),
        (([[1, 2]], [0]), [[0, 0, 0]], "planes have d = 2, but X has d = 3"),
        (([[1, 2]], [0]), [[0, 2**53 + 1]], "X holds 9007199254740993, which float64 would round"),
        (([[1, 10**30]], [0]), [[0, 0]], "weights holds 10+, which float64 would round"),
        ([([[1]], [0])] * 3, np.ones((2, 4, 1)), "planes has 3, X has 2"),
        ([([[1]], [0])] * 3000, np.ones((10**6, 1)), "X has 3,000,000,000 points"),
    ],
)
def test_bad_input(planes, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.collisions(planes, X, device="cpu")
