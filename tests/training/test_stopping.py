import numpy as np
import pytest

import shatterlab as sl
from reference import options_of, random_network, torch_train


def stopping_epoch(losses, tol, patience):
    best, best_epoch = np.inf, 0
    for epoch, loss in enumerate(losses, 1):
        if loss < best - tol:
            best, best_epoch = loss, epoch
        if epoch - best_epoch >= patience:
            return epoch
    return None


@pytest.mark.parametrize(("tol", "patience"), [(10, 1), (10, 4), (0.02, 3), (0.01, 2)])
@pytest.mark.parametrize("d", [2, 35])
def test_stops_where_the_rule_says(device, d, tol, patience):
    X, y = sl.random_dataset(d, 40)
    start = random_network(d, 10)
    options = {"optimizer": "sgd", "lr": 0.2, "max_epochs": 60, "tol": tol, "patience": patience}
    result = sl.train(X, y, 10, init=start, device=device, **options)
    _, losses = torch_train(start, X, y, **options_of(result))
    assert result.status[0] == "converged"
    assert result.epochs[0] == stopping_epoch(losses, tol, patience)


def test_without_patience_it_never_stops(device):
    result = sl.train(
        *sl.random_dataset(2, 5), 3, tol=10, patience=None, max_epochs=1100, device=device
    )
    assert (result.status[0], result.epochs[0]) == ("max_epochs", 1100)


@pytest.mark.parametrize("d", [2, 35])
def test_an_overflow_that_relu_hides_is_divergence(device, d):
    X, y = sl.random_dataset(d, 8)
    weights = np.ones((2, d))
    weights[1] = 1e30  # weight decay throws this to −∞, where the loss no longer sees it
    start = sl.Network(weights, [0, 0], [1, 0], 0)
    options = {"optimizer": "sgd", "l2": 1e10, "lr": 1e-11, "max_epochs": 3}
    result = sl.train(X, y, 2, init=start, device=device, **options)
    assert (result.status[0], result.epochs[0]) == ("diverged", 1)


def test_fits_what_can_be_fitted(hardware):
    X, y = sl.random_dataset(10, 60)
    result = sl.train(X, y, [64, 100], lr=0.01, device=hardware)
    assert result.status.tolist() == ["converged"] * 2
    assert result.accuracy.tolist() == [1, 1]
    assert (result.loss < 1e-3).all()
