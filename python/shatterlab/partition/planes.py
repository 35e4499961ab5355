"""Arrangements of hyperplanes as the kernels take them: rows (w, b) of float64, end to end."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shatterlab._arrays import Integers, offsets_of, real_array, require_finite
from shatterlab._points import join
from shatterlab.network import Network


@dataclass(frozen=True)
class Planes:
    values: NDArray[np.float64]
    d: Integers
    width: Integers
    batched: bool

    @classmethod
    def read(cls, planes: Any) -> Self:
        """A Network, a torch Linear or (weights, bias); or a list of them, or stacked weights."""
        if _pair(planes) is not None:
            blocks = [_rows(planes, "planes", stacked=True)]
            batched = blocks[0].ndim == 3
        elif isinstance(planes, Sequence) and not isinstance(planes, str):
            blocks = [_rows(item, f"planes[{i}]", stacked=False) for i, item in enumerate(planes)]
            batched = True
        else:
            raise _not_planes(planes, "planes")
        copies = [len(block) if block.ndim == 3 else 1 for block in blocks]
        if sum(copies) == 0:
            raise ValueError("planes is an empty batch")
        width, columns = np.repeat([block.shape[-2:] for block in blocks], copies, axis=0).T
        return cls(join(blocks, "float64"), columns - 1, width, batched)

    def __len__(self) -> int:
        return len(self.d)

    @property
    def offsets(self) -> Integers:
        return offsets_of(self.width * (self.d + 1))


def _layer(planes: Any) -> tuple[Any, Any] | None:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(planes, torch.nn.Linear):
        return planes.weight, planes.bias
    return (planes.weights, planes.bias) if isinstance(planes, Network) else None


def _pair(planes: Any) -> tuple[Any, Any] | None:
    if isinstance(planes, tuple) and len(planes) == 2 and _layer(planes[0]) is None:
        return planes
    return _layer(planes)


def _not_planes(value: Any, name: str) -> TypeError:
    return TypeError(
        f"{name} must be a Network, a torch Linear or a tuple (weights, bias), "
        f"but its type is {type(value).__name__}"
    )


def _rows(planes: Any, name: str, *, stacked: bool) -> NDArray[np.float64]:
    pair = _pair(planes)
    if pair is None:
        raise _not_planes(planes, name)
    weights = real_array(pair[0], f"{name}: weights", exact=True)
    if weights.ndim not in (2, 2 + stacked) or weights.shape[-1] == 0:
        wanted = "(width, d) or (B, width, d)" if stacked else "(width, d)"
        raise ValueError(f"{name}: weights must have shape {wanted}, not {weights.shape}")
    rows = np.zeros((*weights.shape[:-1], weights.shape[-1] + 1))
    rows[..., :-1] = weights
    if pair[1] is not None:
        bias = real_array(pair[1], f"{name}: bias", exact=True)
        if bias.shape != weights.shape[:-1]:
            raise ValueError(f"{name}: bias must have shape {weights.shape[:-1]}, not {bias.shape}")
        rows[..., -1] = bias
    if not np.isfinite(rows).all():
        require_finite(rows[..., :-1], "weights", owner=name)
        require_finite(rows[..., -1], "bias", owner=name)
    return rows
