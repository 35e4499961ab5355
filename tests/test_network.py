import numpy as np
import pytest
import torch

import shatterlab as sl
from reference import assert_close, parameters, random_network, torch_logits


@pytest.mark.parametrize(("n", "width"), [(1, 1), (50, 33), (700, 1000)])
def test_logits(n, width):
    network, (X, _) = random_network(4, width), sl.random_dataset(4, n)
    params = [torch.tensor(part, dtype=torch.float64) for part in parameters(network)]
    assert_close(network.logits(X), torch_logits(params, torch.tensor(X).double()), atol=1e-12)


def test_keeps_precision_and_owns_its_arrays():
    weights = np.array([[0.1]])
    network = sl.Network(weights, np.float32([0]), torch.ones(1).half(), 0.1)
    weights[0, 0] = 5
    assert (network.weights[0, 0], network.out_bias) == (0.1, 0.1)
    assert network.bias.dtype == network.out_weights.dtype == np.float32


def test_accuracy_follows_the_classes():
    X = [[-1], [1], [2], [3]]
    plain = sl.Network([[1]], [0], [1], 0)  # a logit of exactly 0 is the negative class
    for labels in [0, 1, 1, 0], [-1, 1, 1, -1], [1, 2, 2, 1], ["a", "b", "b", "a"], [1] * 4:
        assert plain.accuracy(X, labels) == 0.75
    named = sl.Network([[1]], [0], [1], 0, ("cat", "dog"))
    assert (named.accuracy(X, ["dog"] * 4), named.accuracy(X, ["cat"] * 4)) == (0.75, 0.25)
    with pytest.raises(ValueError, match="y has 'dog' and 'emu', but the classes are"):
        named.accuracy(X, ["dog", "emu"] * 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sl.Network([1, 2], [0], [1], 0), "weights must have shape"),
        (lambda: sl.Network([[1, 2]], [0, 0], [1], 0), "bias must have shape"),
        (lambda: sl.Network([[1, 2]], [0], [[1]], 0), "out_weights must have shape"),
        (lambda: sl.Network([[1, 2]], [0], [1], [0, 1]), "out_bias must be one number"),
        (lambda: sl.Network([[1, 2]], [0], [1], 0, (1, 0)), "classes must be"),
        (lambda: random_network(2, 3).logits([[1, 2, 3]]), r"X must have shape \(n, 2\)"),
        (lambda: random_network(2, 3).predict([[1, np.nan]]), r"X\[0, 1\] is nan"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
