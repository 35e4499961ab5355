"""A ragged batch, laid out as csrc/common/training.h describes it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shatterlab import _core
from shatterlab._arrays import Array, cast, host_array, library_of, offsets_of
from shatterlab._device import Device, require_memory
from shatterlab._labels import Labels
from shatterlab._options import MAX_INT64
from shatterlab._points import Points, join
from shatterlab.training.options import OPTIMIZERS, Options, or_else
from shatterlab.training.skipping import skips_tiles

STATUSES = ("running", "converged", "max_epochs", "diverged")  # in the order of the native Status
# A column is centred if its mean is this many deviations from 0. Nearer, the gradient loses under
# three bits, which is not worth folding the centre into every bias at every step.
FAR_DEVIATIONS = 4


@dataclass(frozen=True)
class Batch:
    """What training reads."""

    jobs: Array
    points: Any
    labels: NDArray[np.uint8]
    centres: NDArray[np.float32]

    @classmethod
    def lay_out(cls, points: Points, labels: Labels, options: Options, device: Device) -> Self:
        jobs = np.zeros(len(options["width"]), _core.JOB)
        jobs["d"], jobs["n"], jobs["labels"] = points.d, points.n, labels.offsets
        for name in "width", "seed", "lr", "l2", "max_epochs", "tol":
            jobs[name] = options[name]
        jobs["batch"] = np.minimum(or_else(options["batch_size"], MAX_INT64), points.n)
        jobs["patience"] = or_else(options["patience"], MAX_INT64)
        for method, name in enumerate(OPTIMIZERS):
            jobs["method"][options["optimizer"] == name] = method
        jobs["skipping"] = skips_tiles(jobs, options["tile_skipping"], device)
        _require_room(jobs, points, device)

        points.require_finite("float32")
        blocks, centres = zip(*map(_centre, points.blocks), strict=True)
        centred = np.empty(len(points), bool)
        for members, centre in zip(points.members, centres, strict=True):
            centred[members] = centre.any(axis=1)
        jobs["centred"], jobs["centre"] = centred, points.offsets(points.d)
        jobs["points"] = points.offsets(points.n * points.d)
        jobs["state"] = offsets_of(parameter_counts(jobs))
        return cls(jobs, join(list(blocks), "float32"), labels.bits, join(list(centres), "float32"))

    def arrays(self) -> tuple[Array, Any, NDArray[np.uint8], NDArray[np.float32]]:
        return self.jobs, self.points, self.labels, self.centres


@dataclass(frozen=True)
class State:
    """What training changes: all that is needed to go on as if it had never stopped."""

    params: NDArray[np.float32]
    first: NDArray[np.float32]
    second: NDArray[np.float32]
    progress: Array

    @classmethod
    def blank(cls, jobs: Array) -> Self:
        progress = np.zeros(len(jobs), _core.PROGRESS)
        progress["best_loss"] = np.inf
        progress["status"][jobs["max_epochs"] == 0] = STATUSES.index("max_epochs")
        params, first, second = (np.zeros(parameter_counts(jobs).sum(), np.float32) for _ in "pmv")
        return cls(params, first, second, progress)


def parameter_counts(jobs: Array) -> Array:
    counts: Array = (jobs["d"].astype(np.int64) + 2) * jobs["width"] + 1
    return counts


def _centre(block: Any) -> tuple[Any, NDArray[np.float32]]:
    """Takes the mean off the columns that are far from the origin, before rounding to float32."""
    library = library_of(block)
    wide = cast(block, "float64")
    mean = library.einsum("snd->sd", wide) / block.shape[1]
    variance = library.einsum("snd,snd->sd", wide, wide) / block.shape[1] - mean**2
    centre = cast(library.where(mean**2 > FAR_DEVIATIONS**2 * variance, mean, 0), "float32")
    return wide - centre[:, None] if centre.any() else block, host_array(centre, "X")


def _require_room(jobs: Array, points: Points, device: Device) -> None:
    d, width = jobs["d"].astype(float), jobs["width"].astype(float)
    state = 12 * (d + 2) * width + 256
    what = (
        f"training {len(jobs):,} network(s) of width up to {width.max():,.0f} "
        f"on X of {points.size:,.0f} values"
    )
    # A CPU thread holds one network in its own layout; a GPU holds scratch for all of them.
    scratch = 16 * (d + 3) * (width + 64)
    scratch += np.where(
        jobs["batch"] == jobs["n"], 4 * (d + 3) * jobs["n"], 0
    )  # its points, as tiles
    scratch += np.where(jobs["skipping"], 8 * (d + 2) * width * np.log2(jobs["n"]), 0)  # lists
    live = 0 if device.is_gpu else np.sort(scratch)[-device.threads :].sum()
    require_memory(state.sum() + live + (20 * points.size if points.gpu is None else 0), what)
    device.require_memory(state.sum() + 4 * points.size, what)
