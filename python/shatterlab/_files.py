"""Stored formats: safetensors with a kind and a version, written whole or not at all."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from shatterlab._arrays import Array

PathLike = str | os.PathLike[str]

VERSIONS = {"network": 1, "result": 1}
READERS = {"network": "Network.load", "result": "TrainResult.load"}


def write_atomically(path: PathLike, content: bytes) -> None:
    target = Path(path).resolve()  # through a link, not over it
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_arrays(path: PathLike, kind: str, arrays: dict[str, Array], facts: Any) -> None:
    metadata = {
        "format": f"shatterlab.{kind}",
        "version": str(VERSIONS[kind]),
        "facts": json.dumps(facts, default=_as_json),
    }
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, metadata))


@contextmanager
def read_arrays(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Array], Any]]:
    """Yields the arrays and the facts. An error in using them is reported as a damaged file."""
    Path(path).open("rb").close()  # for the usual errors about a missing file or a folder
    try:
        with safetensors.safe_open(path, "numpy") as file:
            _require_format(path, kind, file.metadata() or {})
            facts = file.metadata().get("facts", "")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:  # NumPy lacks some of its types
        raise ValueError(f"{path} is truncated, or is not a safetensors file ({error})") from error
    try:
        yield arrays, json.loads(facts)
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged shatterlab {kind}: {error!r}") from error


def _require_format(path: PathLike, kind: str, metadata: dict[str, str]) -> None:
    owner, _, found = metadata.get("format", "").partition(".")
    if owner != "shatterlab":
        raise ValueError(
            f"{path} was not saved by shatterlab; for a torch model, use Network.from_torch"
        )
    if found != kind:
        hint = f"; open it with {READERS[found]}" if found in READERS else ""
        raise ValueError(f"{path} holds a shatterlab {found}, not a {kind}{hint}")
    if metadata.get("version") != str(VERSIONS[kind]):
        raise ValueError(
            f"{path} has format version {metadata.get('version')}, and this shatterlab reads "
            f"version {VERSIONS[kind]}; upgrade it"
        )


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"only numbers, booleans and text can be saved, not {value!r}")
