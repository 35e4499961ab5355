"""Which networks train through the k-d tree. A network's own shape decides, never its batch."""

import numpy as np
from numpy.typing import NDArray

from shatterlab._arrays import Array
from shatterlab._device import Device
from shatterlab.training.options import or_else

# For each d, the least (n, width) where the tree wins on uniform points: benchmarks/skipping.py.
CPU_LEAST = {1: (200, 64), 2: (400, 64), 3: (500, 64), 4: (2000, 1000), 5: (5000, 5000)}
# From instruction counts. Below this n, a network can train in one block and stays dense.
GPU_LEAST = {1: (4097, 512), 2: (4097, 512), 3: (16_000, 512)}
CPU_MAX_D, GPU_MAX_D = 16, 3  # each back end's kMaxSkippingD


def skips_tiles(jobs: Array, wanted: Array, device: Device) -> NDArray[np.bool_]:
    full = jobs["batch"] == jobs["n"]
    choice = or_else(wanted, -1)
    for i in np.flatnonzero((choice == 1) & ~full)[:1]:
        raise ValueError(
            f"tile_skipping needs a full batch, but batch_size is {jobs['batch'][i]} "
            f"and n is {jobs['n'][i]}; pass batch_size=None"
        )
    most = GPU_MAX_D if device.is_gpu else CPU_MAX_D
    for d in jobs["d"][(choice == 1) & (jobs["d"] > most)][:1]:
        raise ValueError(f"tile_skipping on {device.label} needs d ≤ {most}, but d is {d}")
    pays = np.zeros_like(full)
    for d, (n, width) in (GPU_LEAST if device.is_gpu else CPU_LEAST).items():
        pays |= full & (jobs["d"] == d) & (jobs["n"] >= n) & (jobs["width"] >= width)
    return np.asarray(np.where(choice < 0, pays, choice == 1), bool)
