"""Which networks train through the k-d tree. A network's own shape decides, never its batch."""

import numpy as np
from numpy.typing import NDArray

from shatterlab._arrays import Array
from shatterlab._device import Device
from shatterlab.training.options import or_else

# For each d, the least n at which the tree is faster on uniform points: benchmarks/skipping.py.
CPU_POINTS = {1: 200, 2: 400, 3: 1000, 4: 4000, 5: 16_000}
CPU_WIDTH = 64
# From instruction counts. Below this n or width, a network fits in one block and stays dense.
GPU_POINTS = {1: 4097, 2: 4097, 3: 16_000}
GPU_WIDTH = 512
CPU_MAX_D, GPU_MAX_D = 16, 3  # each back end's kMaxSkippingD


def skips_tiles(jobs: Array, wanted: Array, device: Device) -> NDArray[np.bool_]:
    full = jobs["batch"] == jobs["n"]
    points, width = (GPU_POINTS, GPU_WIDTH) if device.is_gpu else (CPU_POINTS, CPU_WIDTH)
    choice = or_else(wanted, -1)
    for i in np.flatnonzero((choice == 1) & ~full)[:1]:
        raise ValueError(
            f"tile_skipping needs a full batch, but batch_size is {jobs['batch'][i]} "
            f"and n is {jobs['n'][i]}; pass batch_size=None"
        )
    most = GPU_MAX_D if device.is_gpu else CPU_MAX_D
    for d in jobs["d"][(choice == 1) & (jobs["d"] > most)][:1]:
        raise ValueError(f"tile_skipping on {device.label} needs d ≤ {most}, but d is {d}")
    least = np.array([*points.values(), np.inf])[np.minimum(jobs["d"] - 1, len(points))]
    pays = full & (jobs["n"] >= least) & (jobs["width"] >= width)
    return np.asarray(np.where(choice < 0, pays, choice == 1), bool)
