"""Checkpoint files, as nested mappings of arrays. Nothing in one is ever run."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from shatterlab._arrays import Array
from shatterlab._device import require_memory
from shatterlab.weights.pickles import SAVE_AGAIN, read_torch

SHARD = re.compile(r"(.*-)(\d{5})(-of-(\d{5})\.\w+)")
INDEX = ".index.json"


def read_file(path: Path) -> Any:
    """`path` may also be a sharded model's folder, its index, or any one of its shards."""
    files = shards_of(path)
    if files[0].suffix.lower() not in READERS:
        raise ValueError(
            f"its format is not one of {', '.join(READERS)}; if it is, rename it. {SAVE_AGAIN}"
        )
    require_memory(3 * sum(file.stat().st_size for file in files), "reading it")
    parts = [READERS[file.suffix.lower()](file) for file in files]
    if len(parts) == 1:
        return parts[0]
    return dict(sorted(item for part in parts for item in part.items()))  # no order to trust


def shards_of(path: Path) -> list[Path]:
    path.stat()  # for the usual error about a missing file
    if path.is_dir():
        found = sorted(path.glob(f"*{INDEX}"), key=lambda each: "safetensors" not in each.name)[:1]
        models = {shards_of(each)[0] for each in found or path.glob("*.safetensors")}
        if len(models) != 1:
            raise ValueError(
                f"a folder must hold one safetensors model, not {len(models)}. Name its files, "
                f"as with {path / '*.pt'}; or if it is a zoo, open it with load_zoo"
            )
        path = found[0] if found else models.pop()
    if path.name.endswith(INDEX):
        try:
            names = sorted(
                {Path(x).name for x in json.loads(path.read_bytes())["weight_map"].values()}
            )
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"it is not an index of shards: {error!r}") from error
    elif match := SHARD.fullmatch(path.name):
        names = [f"{match[1]}{i + 1:05}{match[3]}" for i in range(int(match[4]))]
    else:
        return [path]
    files = [path.with_name(name) for name in names]
    if not files or (missing := [file.name for file in files if not file.exists()]):
        raise ValueError(f"its shard {missing[0]} is missing" if files else "it lists no shards")
    return files


def _read_safetensors(path: Path) -> dict[str, Array]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        stored = safetensors.deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is truncated, or is not a safetensors file ({error})") from error
    if metadata.get("format") == "shatterlab.result":
        raise ValueError("it holds a batch of networks; pass TrainResult.load(path).networks")
    tensors = {name: _array(**x) for name, x in stored}
    # save_model stores tied weights once, and notes the other names here.
    tied = {name: tensors[kept] for name, kept in metadata.items() if kept in tensors}
    return dict(sorted((tied | tensors).items()))


def _array(dtype: str, shape: list[int], data: bytes) -> Array:
    if dtype == "BF16":  # the top half of a float32; NumPy has no such type
        bits: Array = np.frombuffer(data, "<u2").astype("<u4") << 16
        return bits.view("<f4").reshape(shape)
    if dtype in ("F16", "F32", "F64"):
        return np.frombuffer(data, f"<f{int(dtype[1:]) // 8}").reshape(shape)
    return np.broadcast_to(np.int8(0), shape)  # a counter, a mask, or a kernel to be refused


def _read_npz(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            require_memory(sum(member.file_size for member in archive.infolist()), "reading it")
        with np.load(path, allow_pickle=False) as file:
            return dict(file)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"it is truncated, or is not an NPZ file ({error})") from error
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise ValueError(
            "it holds pickled objects; save it with np.savez(path, **arrays)"
        ) from error


READERS: dict[str, Callable[[Path], Any]] = {".safetensors": _read_safetensors, ".npz": _read_npz}
READERS |= dict.fromkeys((".pt", ".pth", ".ckpt", ".bin", ".tar"), read_torch)
