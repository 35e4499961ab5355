import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import shatterlab as sl
from models import cnn, layers_of, mlp, plain_statistics, seven
from reference import assert_close, random_network


def assert_plain(source, layers, **options):
    assert_close(sl.weight_statistics(source, **options), plain_statistics(layers), atol=1e-12)


@given(st.lists(st.integers(1, 9), min_size=2, max_size=13), st.booleans())
def test_any_mlp_and_its_state_dict(sizes, bias):
    model = mlp(*sizes, bias=bias)
    assert_plain(model, layers_of(model))
    assert_plain(model.state_dict(), layers_of(model))


def test_names_and_a_network():
    network = random_network(3, 5)
    assert_plain(network, layers_of(network.to_torch()))
    names = list(sl.weight_statistics(network).index)
    statistics = "mean", "var", "q0", "q25", "q50", "q75", "q100"
    assert names[:7] == [f"layer0.kernel.{x}" for x in statistics]
    assert (names[7], names[-1], len(names)) == ("layer0.bias.mean", "layer1.bias.q100", 28)


@pytest.mark.parametrize(
    ("layers", "places"),
    [
        ("first4", [0, 1, 2, 3]),
        ("first+last3", [0, -3, -2, -1]),
        ("first+last", [0, -1]),
        ("last", [-1]),
        ([1, -2], [1, -2]),
    ],
)
def test_layer_choices_have_the_same_names_at_any_depth(layers, places):
    models = [mlp(2, 3, 4, 5, 6), mlp(7, 6, 5, 4, 3, 2, 1)]
    table = sl.weight_statistics(models, layers=layers)
    expected = [plain_statistics([layers_of(model)[i] for i in places]) for model in models]
    assert_close(table, expected, atol=1e-12)


def test_the_whole_vector():
    model = cnn()
    expected = seven(nn.utils.parameters_to_vector(model.parameters()))
    assert_close(sl.weight_statistics(model, layers="pooled"), expected, atol=1e-12)


def test_a_batch_keeps_its_order():
    result = sl.train(*sl.random_dataset(2, 20), width=[3, 7, 3, 1], max_epochs=3)
    expected = [plain_statistics(layers_of(each.to_torch())) for each in result.networks]
    assert_close(sl.weight_statistics(result), expected, atol=1e-12)


@pytest.mark.parametrize("convolution", [nn.Conv1d, nn.Conv2d, nn.Conv3d])
def test_convolutions_count_and_normalisation_does_not(convolution):
    norms = nn.BatchNorm1d(4), nn.LayerNorm([4, 4]), nn.PReLU(4)
    model = nn.Sequential(convolution(2, 4, 3, bias=False), *norms, nn.Linear(8, 3))
    assert_plain(model, layers_of(model))


def test_float16_does_not_overflow():
    model = mlp(400, 300, 2).half()
    with torch.no_grad():
        model[0].weight.mul_(1e4).abs_()
    assert model[0].weight.sum().isinf()
    assert_close(sl.weight_statistics(model), plain_statistics(layers_of(model)), rtol=1e-12)


def test_wrappers_and_tied_weights():
    model = mlp(4, 4, 4, 2)
    model[2].weight = model[0].weight
    assert_plain(model, layers_of(model))
    assert_plain(nn.DataParallel(model), layers_of(model))


def test_a_module_declared_out_of_order_is_put_in_order_by_its_shapes():
    model = nn.ModuleDict({"head": nn.Linear(5, 2), "body": nn.Linear(3, 5)})
    with pytest.warns(sl.LayerOrderWarning, match="taken as body, head"):
        assert_plain(model, [model["body"], model["head"]])


def test_shapes_that_chain_by_chance_do_not_overrule_numbers():
    layers = [nn.Linear(10, 32), nn.Linear(42, 32), nn.Linear(32, 10)]  # the input joins at fc2
    assert_plain(nn.ModuleDict({f"fc{i + 1}": x for i, x in enumerate(layers)}), layers)


def test_an_embedding_is_a_layer_on_one_hot_inputs():
    model, same = nn.ModuleDict({"emb": nn.Embedding(7, 4), "fc": nn.Linear(4, 7)}), mlp(7, 4, 7)
    same[0].weight.data, same[0].bias, same[2] = model["emb"].weight.data.T, None, model["fc"]
    assert_close(sl.weight_features(model), sl.weight_features(same), atol=1e-12)


def test_keras_kernels_and_nameless_arrays():
    model = mlp(3, 5, 2)
    arrays = [x.detach().numpy() for x in model.parameters()]
    names = "dense/kernel:0", "dense/bias:0", "dense_1/kernel:0", "dense_1/bias:0"
    assert_plain(dict(zip(names, (x.T for x in arrays), strict=True)), layers_of(model))
    assert_plain({f"arr_{i}": x for i, x in enumerate(arrays)}, layers_of(model))


def test_a_matrix_that_is_no_layer_is_named():
    model = mlp(3, 2)
    with pytest.warns(sl.IgnoredWeightsWarning, match="positions"):
        assert_plain(model.state_dict() | {"positions": torch.ones(3, 3)}, layers_of(model))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (nn.BatchNorm1d(3), {}, "no layers"),
        ({}, {}, "no layers"),
        ([], {}, "empty sequence"),
        (mlp(2, 3, 1), {"layers": "first4"}, "needs 4 layers, but there are 2"),
        (mlp(2, 3, 1), {"layers": "second"}, "layers must be"),
        ([mlp(2, 1), mlp(2, 3, 1)], {}, "differ in depth"),
        (mlp(2, 3, device="meta"), {}, "meta device"),
        ({"fc.weight": np.array([[1, np.nan]])}, {}, r"fc.weight\[0, 1\] is nan"),
        ({"fc.weight": np.ones((2, 2), np.int8)}, {}, "quantised"),
        (nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)), {}, "fold that"),
        (3, {}, "not int"),
    ],
)
def test_bad_input(source, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.weight_statistics(source, **options)
