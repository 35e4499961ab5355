"""However a model is saved, its file gives the numbers of the plain model."""

import argparse
import json
import os
import zipfile
from collections import defaultdict

import numpy as np
import pytest
import torch
from safetensors.torch import save_file, save_model
from torch import nn

import shatterlab as sl
from models import cnn, layers_of, mlp, plain_statistics
from reference import assert_close, random_network

SUFFIXES = [".pt", ".pth", ".safetensors", ".npz"]


def save(tensors, path):
    if path.suffix == ".safetensors":
        save_file(dict(tensors), path)
    elif path.suffix == ".npz":
        np.savez(path, **{name: x.numpy() for name, x in tensors.items()})
    else:
        torch.save(tensors, path)
    return path


def assert_plain(path, model, **options):
    expected = plain_statistics(layers_of(model))
    assert_close(sl.weight_statistics(path, **options), expected, atol=1e-12)


REARRANGED = {
    "as it is": lambda state: state,
    "alphabetical": lambda state: dict(sorted(state.items())),
    "reversed": lambda state: dict(reversed(state.items())),
    "module.": lambda state: {f"module.{name}": x for name, x in state.items()},
    "compiled": lambda state: {f"_orig_mod.{name}": x for name, x in state.items()},
}


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("how", REARRANGED)
def test_order_and_prefixes(how, suffix, tmp_path):
    # In the deep one, "10" sorts before "2", and only its number says where it belongs.
    for model in cnn(), mlp(3, 4, 4, 4, 4, 4, 4, 2), nn.Sequential(*cnn(), nn.BatchNorm1d(5)):
        assert_plain(save(REARRANGED[how](model.state_dict()), tmp_path / f"m{suffix}"), model)


@pytest.mark.parametrize("suffix", [".pt", ".safetensors"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_precisions(dtype, suffix, tmp_path):
    model = cnn().to(dtype)
    assert_plain(save(model.state_dict(), tmp_path / f"m{suffix}"), model)


def test_tensors_saved_from_a_gpu(tmp_path, monkeypatch):
    model = cnn()
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:7")
        path = save(model.state_dict(), tmp_path / "m.pt")
    with zipfile.ZipFile(path) as archive:
        assert b"cuda:7" in archive.read("m/data.pkl")
    assert_plain(path, model)


@pytest.mark.parametrize("key", ["state_dict", "model", "weights_of_mine"])
def test_beside_an_epoch_and_an_optimizer(key, tmp_path):
    model = mlp(3, 5, 2)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(3)).sum().backward()
    optimizer.step()
    checkpoint = {"epoch": 3, "optimizer": optimizer.state_dict(), "best": np.float64(0.9)}
    checkpoint |= {"args": argparse.Namespace(out=tmp_path), "rng": torch.get_rng_state()}
    checkpoint |= {"numpy": np.random.MT19937(0).state, "log": defaultdict(list, loss=[np.ones(2)])}
    checkpoint[key] = nn.DataParallel(model).state_dict()
    assert_plain(save(checkpoint, tmp_path / "m.pt"), model)
    assert_plain(save((model.state_dict(), optimizer.state_dict(), 3), tmp_path / "m.pt"), model)


def test_two_models_need_a_key(tmp_path):
    models = {"student": mlp(3, 5, 2), "teacher": mlp(3, 5, 2, seed=1)}
    path = save({name: x.state_dict() for name, x in models.items()}, tmp_path / "m.pt")
    with pytest.raises(ValueError, match=r"several models.*'student', 'teacher'"):
        sl.weight_statistics(path)
    assert_plain(path, models["teacher"], key="teacher")
    with pytest.raises(ValueError, match="nothing under the key 'pupil'"):
        sl.weight_statistics(path, key="pupil")


def test_shards(tmp_path):
    model = cnn()
    state, names = model.state_dict(), [f"model-0000{i}-of-00002.safetensors" for i in (1, 2)]
    places = {name: names[i % 2] for i, name in enumerate(state)}
    for shard in names:
        save({name: x for name, x in state.items() if places[name] == shard}, tmp_path / shard)
    assert_plain(tmp_path, model)
    (index := tmp_path / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": places})
    )
    for path in tmp_path, index, tmp_path / names[1]:
        assert_plain(path, model)
    (tmp_path / names[0]).unlink()
    with pytest.raises(ValueError, match=f"{names[0]} is missing"):
        sl.weight_statistics(index)


@pytest.mark.parametrize("bias", [True, False])
def test_tied_weights(bias, tmp_path):
    model = mlp(4, 4, 4, 2, bias=bias)
    model[2].weight = model[0].weight
    assert_plain(save(model.state_dict(), tmp_path / "m.pt"), model)
    save_model(model, tmp_path / "m.safetensors")
    assert_plain(tmp_path / "m.safetensors", model)


def test_an_order_that_cannot_be_known_is_asked_for(tmp_path):
    model = nn.ModuleDict({name: nn.Linear(4, 4) for name in ("stem", "body", "head")})
    assert_plain(save(model.state_dict(), tmp_path / "m.pt"), model)
    path = save(model.state_dict(), tmp_path / "m.safetensors")
    with pytest.raises(ValueError, match=r"order of its layers cannot be known.*body, head, stem"):
        sl.weight_statistics(path)
    assert_plain(path, model, order=["stem", "body", "head"])
    with pytest.raises(ValueError, match=r"lacks \['head'\]"):
        sl.weight_statistics(path, order=["stem", "body"])


def test_an_order_may_give_the_beginnings_of_names(tmp_path):
    model = nn.ModuleDict({name: nn.Linear(4, 4) for name in ("stem", "layer2", "layer10", "fc")})
    path = save(model.state_dict(), tmp_path / "m.safetensors")
    assert_plain(path, model, order=["stem", "layer", "fc"])


def test_a_saved_network(tmp_path):
    network = random_network(3, 4)
    network.save(tmp_path / "n.safetensors")
    assert_plain(tmp_path / "n.safetensors", network.to_torch())


def test_a_pickle_is_never_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"extra": Marker()}, tmp_path / "m.pt")
    np.savez(tmp_path / "m.npz", extra=np.array([Marker()]))
    for name in "m.pt", "m.npz":
        with pytest.raises(ValueError, match="pickled"):
            sl.weight_statistics(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (mlp(2, 3), "m.pt", r"such as a whole module.*torch.save\(model.state_dict\(\)"),
        (mlp(2, 3).state_dict(), "m.onnx", "format is not one of .safetensors"),
        ({"epoch": 3}, "m.pt", "it has no layers"),
        ({"losses": torch.ones(3)}, "m.npz", "it has no layers: it holds losses"),
        (torch.ones(3, 3), "m.pt", "holds a Tensor, not named weights"),
    ],
)
def test_a_file_that_will_not_do_says_what_to_do(content, name, message, tmp_path):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        sl.weight_statistics(save(content, tmp_path / name))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.97])
def test_a_truncated_file(suffix, kept, tmp_path):
    content = (path := save(cnn().state_dict(), tmp_path / f"m{suffix}")).read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match="truncated"):
        sl.weight_statistics(path)
