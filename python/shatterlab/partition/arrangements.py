"""Planes together with the box that their regions are counted in."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shatterlab import _core
from shatterlab._arrays import Array, offsets_of, real_array, require_finite
from shatterlab.partition.planes import Planes

MAX_WIDTH = 2**24 - 1

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Arrangements:
    """A batch as csrc/common/regions.h describes it."""

    values: Doubles
    batched: bool
    records: Array
    boxes: Doubles  # lows and then highs, once for each d in the batch; empty for all of R^d

    @classmethod
    def read(cls, planes: Any, box: Any) -> Self:
        read = Planes.read(planes)
        if read.width.max() > MAX_WIDTH:
            raise ValueError(f"planes has {read.width.max():,} rows, past the limit {MAX_WIDTH:,}")
        records = np.zeros(len(read), _core.ARRANGEMENT)
        records["planes"], records["d"], records["width"] = read.offsets, read.d, read.width
        records["counts"] = offsets_of(read.d + 1)
        if box is None:
            records["box"] = -1
            return cls(read.values, read.batched, records, np.zeros(0))
        dimensions, which = np.unique(read.d, return_inverse=True)
        records["box"] = offsets_of(2 * dimensions)[which]
        return cls(
            read.values,
            read.batched,
            records,
            np.concatenate([_read_box(box, d) for d in dimensions], None),
        )

    def __len__(self) -> int:
        return len(self.records)

    def select(self, indices: list[int]) -> Self:
        records = self.records[indices]
        records["counts"] = offsets_of(records["d"] + 1)
        return replace(self, records=records)

    def rows(self, index: int) -> Doubles:
        """One arrangement's (w, b), of shape (width, d + 1)."""
        start, d, width = self.records[["planes", "d", "width"]][index].tolist()
        return self.values[start : start + width * (d + 1)].reshape(width, d + 1)

    def box(self, index: int) -> Doubles | None:
        """Of shape (2, d)."""
        start, d = self.records["box"][index], self.records["d"][index]
        return None if start < 0 else self.boxes[start : start + 2 * d].reshape(2, d)

    def cutting(self, index: int) -> Doubles:
        """The rows (w, b) that have some of the box on each side."""
        rows = self.rows(index)
        flags = np.empty(len(rows), bool)
        _core.Cpu(1).mark_cutting(self.records[[index]], self.values, self.boxes, flags)
        kept: Doubles = rows[flags]
        return kept

    def unbatch(self, results: list[Any]) -> Any:
        return results if self.batched else results[0]


def _read_box(box: Any, d: int) -> Doubles:
    if isinstance(box, str) or not hasattr(box, "__len__") or len(box) != 2:
        raise TypeError(f"box must be None, for all of R^d, or (low, high), but it is {box!r}")
    sides = np.empty((2, d))
    for side, given, name in zip(sides, box, ("low", "high"), strict=True):
        values = np.atleast_1d(real_array(given, f"box: {name}", exact=True))
        if values.shape not in ((1,), (d,)):
            raise ValueError(f"box: {name} must be a scalar or {d} values, not {values.shape}")
        side[:] = values
        require_finite(side, name, owner="box")
    for j in np.flatnonzero(sides[0] >= sides[1])[:1]:
        raise ValueError(f"box must have low < high, but on axis {j} it is {sides[:, j].tolist()}")
    return sides
