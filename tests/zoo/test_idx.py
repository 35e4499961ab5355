import gzip
import struct

import numpy as np
import pytest

import shatterlab as sl
from commands import run
from shatterlab.zoo.tasks import FASHION_MNIST

IMAGES = np.random.default_rng(0).integers(256, size=(30, 8, 9), dtype=np.uint8)
LABELS = np.arange(30, dtype=np.uint8) % 4


def idx(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize(("code", "dtype"), [(8, "u1"), (11, ">i2"), (13, ">f4"), (14, ">f8")])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_each_type_packed_or_not(code, dtype, pack, tmp_path):
    # A browser may unpack a file and leave its name.
    (tmp_path / "x.gz").write_bytes(pack(idx(IMAGES.astype(dtype), code)))
    assert np.array_equal(sl.read_idx(tmp_path / "x.gz"), IMAGES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "truncated"),
        (b"<html></html>", "not an IDX file"),
        (idx(IMAGES)[:-1], "truncated"),
        (idx(IMAGES) + b"0", "has more in it"),
        (gzip.compress(idx(IMAGES))[:-20], "truncated"),
        (struct.pack(">HBB2I", 0, 8, 2, 2**31, 2**31), "memory"),
    ],
    ids=range(6),
)
def test_a_damaged_file(content, message, tmp_path):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        sl.read_idx(tmp_path / "x")


@pytest.mark.parametrize("mark", "-.")
def test_a_folder_gives_the_zoo_of_its_arrays(mark, tmp_path):
    for part, rows in ("train", slice(20)), ("t10k", slice(20, None)):
        (tmp_path / f"{part}-images{mark}idx3-ubyte").write_bytes(idx(IMAGES[rows]))
        (tmp_path / f"{part}-labels{mark}idx1-ubyte").write_bytes(idx(LABELS[rows]))
    run(f"zoo {tmp_path} --store {tmp_path}/a --count 4 --classes 0+2,1 --pool 2")
    arrays = {"data": (IMAGES[:20], LABELS[:20]), "test_data": (IMAGES[20:], LABELS[20:])}
    expected = sl.make_zoo(**arrays, store=tmp_path / "b", count=4, classes=[[0, 2], 1], pool=2)
    assert list(map(bytes, sl.load_zoo(tmp_path / "a").weights)) == list(
        map(bytes, expected.weights)
    )
    assert (expected.options["rows"], expected.options["inputs"]) == (15, [16])
    (tmp_path / f"train-labels{mark}idx1-ubyte").unlink()
    assert "has no labels beside it" in run(f"zoo {tmp_path} --store {tmp_path}/a", 2).stderr


@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist_has_its_published_counts():
    assert sl.read_idx(FASHION_MNIST / "t10k-images-idx3-ubyte.gz").shape == (10_000, 28, 28)
    labels = sl.read_idx(FASHION_MNIST / "t10k-labels-idx1-ubyte.gz")
    assert np.bincount(labels).tolist() == [1000] * 10
