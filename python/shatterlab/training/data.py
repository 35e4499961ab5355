"""Random data, and the order in which training visits it."""

import numpy as np
from numpy.typing import NDArray

from shatterlab import _core
from shatterlab._arrays import Integers, offsets_of
from shatterlab._device import all_cores, require_memory
from shatterlab._options import integer
from shatterlab._points import MAX_DIMENSION, MAX_POINTS
from shatterlab._seeds import check_seed

Dataset = tuple[NDArray[np.float32], Integers]

check_d = integer(1, MAX_DIMENSION)
check_n = integer(1, MAX_POINTS)


def random_dataset(d: int, n: int, seed: int = 0) -> Dataset:
    """n float32 points uniform in [0, 1)^d, and labels: a random n // 2 are 1, the rest 0.

    >>> X, y = random_dataset(d=2, n=5)
    >>> X.shape, int(y.sum())
    ((5, 2), 2)
    """
    seeds = np.array([check_seed(seed, "seed")], dtype=np.uint64)
    return random_datasets(np.array([check_d(d, "d")]), np.array([check_n(n, "n")]), seeds)[0]


def random_datasets(d: Integers, n: Integers, seeds: NDArray[np.uint64]) -> list[Dataset]:
    """One `random_dataset` for each seed, drawn on all cores."""
    require_memory(
        float(np.dot(n.astype(float), 4 * d + 9)), f"data with n = {n.max():,} and d = {d.max():,}"
    )
    sets = np.zeros(len(seeds), _core.DATASET)
    sets["d"], sets["n"], sets["ones"], sets["seed"] = d, n, n // 2, seeds
    sets["points"], sets["labels"] = offsets_of(n * d), offsets_of(n)
    points, labels = np.empty(np.dot(n, d), np.float32), np.empty(n.sum(), np.uint8)
    _core.draw_datasets(sets, points, labels, all_cores())
    wide = labels.astype(np.int64)  # 2 * y - 1 would wrap around in bytes
    return [
        (points[at : at + rows * columns].reshape(rows, columns), wide[first : first + rows])
        for at, first, columns, rows, *_ in sets.tolist()
    ]


def epoch_order(n: int, seed: int, epoch: int) -> Integers:
    """The order of a network's points in an epoch, counted from 0, for replaying a run elsewhere.

    `seed` is the network's own, from `result.options["seed"]`. A full batch is not shuffled.

    >>> sorted(epoch_order(5, seed=0, epoch=0).tolist())
    [0, 1, 2, 3, 4]
    """
    order = np.empty(check_n(n, "n"), np.int64)
    _core.draw_order(check_seed(seed, "seed"), integer(0)(epoch, "epoch"), order)
    return order
