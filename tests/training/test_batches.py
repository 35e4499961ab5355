"""Ragged batches, and the promise that a network's bits depend on nothing but itself."""

import numpy as np
import pytest

import shatterlab as sl
from reference import assert_same_bits, flat, options_of

RAGGED = {
    "width": [5, 130, 33, 64, 600, 1],
    "optimizer": ["adam", "sgd", "rmsprop", "adam", "adam", "sgd"],
    "init": ["he_normal", "normal", "glorot_uniform", "he_uniform", "glorot_normal", "normal"],
    "batch_size": [32, None, 7, 40, 32, 100],
    "lr": [1e-3, 0.1, 1e-2, 1e-3, 1e-2, 0.5],
    "l2": [0, 0.1, 0, 0, 1e-3, 0],
    "max_epochs": [3, 5, 2, 40, 2, 0],
    "patience": [None, 1000, 5, 2, None, 1],
    "tol": [0, 0, 0, 1, 0, 0],
}


def ragged_data():
    shapes = [(2, 50), (2, 70), (35, 20), (40, 90), (20, 33), (2, 50)]
    sets = [sl.random_dataset(d, n, seed) for seed, (d, n) in enumerate(shapes)]
    sets[1] = sets[1][0] + 50, sets[1][1]
    return map(list, zip(*sets, strict=True))


def test_each_network_is_as_it_would_be_alone(device):
    X, y = ragged_data()
    batch = sl.train(X, y, seed=7, device=device, **RAGGED)
    assert batch.epochs.tolist() == [3, 5, 2, 3, 2, 0]
    for i in range(len(X)):
        alone = sl.train(X[i], y[i], device=device, **options_of(batch, i))
        assert_same_bits(alone.networks[0], batch.networks[i])
        for name in "accuracy", "loss", "epochs", "status", "dead_units", "majority_accuracy":
            assert getattr(alone, name)[0] == getattr(batch, name)[i]


def test_threads_change_no_bit():
    X, y = ragged_data()
    one, many = (sl.train(X, y, device="cpu", threads=count, **RAGGED) for count in (1, 5))
    assert one._state.params.tobytes() == many._state.params.tobytes()


@pytest.mark.parametrize("d", [2, 35])
def test_a_diverging_neighbour_harms_nobody(device, d):
    X, y = sl.random_dataset(d, 40)
    options = {"optimizer": "sgd", "max_epochs": 6, "seed": [1], "device": device}
    batch = sl.train(X, y, 33, lr=[0.1, 1e30, 0.1], **options)
    assert batch.status.tolist() == ["max_epochs", "diverged", "max_epochs"]
    assert not np.isfinite(flat(batch.networks[1])).all()
    assert batch.epochs[1] < 6
    alone = sl.train(X, y, 33, lr=0.1, **options).networks[0]
    assert_same_bits(batch.networks[0], alone)
    assert_same_bits(batch.networks[2], alone)


def test_shared_stacked_and_listed_data_agree(device):
    X, y = sl.random_dataset(3, 40)
    labels = np.stack([y, y[::-1], 1 - y])
    results = [
        sl.train(points, given, 9, max_epochs=2, device=device)._state.params
        for points, given in [(X, labels), (np.stack([X] * 3), labels), ([X] * 3, list(labels))]
    ]
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()


def test_scalar_seeds_share_no_run():
    X, y = sl.random_dataset(2, 10)
    runs = [sl.train(X, y, [4] * 50, seed=seed, max_epochs=0, device="cpu") for seed in (0, 1)]
    assert len({flat(network).tobytes() for run in runs for network in run.networks}) == 100


def test_every_back_end_starts_from_the_same_weights(device):
    X, y = sl.random_dataset(3, 10)
    here, cpu = (sl.train(X, y, 40, seed=5, max_epochs=0, device=name) for name in (device, "cpu"))
    assert_same_bits(here.networks[0], cpu.networks[0])


def test_a_hundred_thousand_networks(backend):
    X, y = sl.random_dataset(2, 16)
    result = sl.train(X, y, np.full(100_000, 4), max_epochs=3, device=backend)
    assert (result.epochs == 3).all()
    alone = sl.train(X, y, device=backend, **options_of(result, 99_999))
    assert_same_bits(alone.networks[0], result.networks[-1])


def test_long_runs_repeat_exactly(hardware):
    X, y = sl.random_dataset(2, 100)
    alone = sl.train(X, y, 300, seed=3, max_epochs=3000, device=hardware)
    among = sl.train(X, y, [40, 300, 300], seed=[1, 2, 3], max_epochs=3000, device=hardware)
    assert_same_bits(alone.networks[0], among.networks[2])


def test_frame():
    X, y = ragged_data()
    result = sl.train(X, y, device="cpu", **RAGGED)
    frame = result.to_frame()
    assert frame["d"].tolist() == [2, 2, 35, 40, 20, 2]
    assert frame["width"].tolist() == RAGGED["width"]
    assert frame["batch_size"].isna().tolist() == [size is None for size in RAGGED["batch_size"]]
    assert frame["accuracy"].tolist() == result.accuracy.tolist()
    assert [network.width for network in result.networks[1:3]] == [130, 33]
    assert "1 converged, 5 max_epochs" in repr(result)
