"""Runs of the paper's experiment: fresh random data, one network, and its collisions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from shatterlab._arrays import Integers
from shatterlab._seeds import derive
from shatterlab.partition import collisions, estimate_regions
from shatterlab.training import train
from shatterlab.training.data import random_datasets

if TYPE_CHECKING:
    import pandas as pd

COLLISION_MEASURES = (
    "occupied",
    "singleton_fraction",
    "pair_rate",
    "cross_class_pair_rate",
    "leading_run",
    "cell_majority_accuracy",
)


def run_experiments(
    d: Integers,
    n: Integers,
    width: Integers,
    repeat: Integers,
    seed: Any,
    regions: bool = False,
    distribution: Any = "uniform",
    positive_fraction: Any = 0.5,
    **options: Any,
) -> "pd.DataFrame":
    """A row for each run. A run depends on its own five numbers, and not on the others.

    Its `seed` column repeats a run by hand, as the seed of both `random_dataset` and `train`.
    """
    seeds = derive(seed, d, n, width, repeat)
    datasets = random_datasets(d, n, seeds, distribution, positive_fraction)
    X, y = map(list, zip(*datasets, strict=True))
    result = train(X, y, width, seed=seeds, **options)
    runs = result.to_frame()
    runs.insert(3, "repeat", repeat)
    runs["distribution"], runs["positive_fraction"] = distribution, positive_fraction
    runs["device"] = result.device
    runs[list(COLLISION_MEASURES)] = np.nan
    if regions:
        runs[["regions", "regions_exact"]] = np.nan, True

    sound = np.flatnonzero(result.status != "diverged").tolist()
    if not sound:
        return runs
    networks = [result.networks[i] for i in sound]
    call = {name: options[name] for name in ("device", "threads", "progress") if name in options}
    if callable(call.get("progress")):
        call["progress"] = False  # it counts networks trained, and has heard the last of them
    found = collisions(networks, [X[i] for i in sound], [y[i] for i in sound], **call)
    for name in COLLISION_MEASURES:
        runs.loc[sound, name] = getattr(found, name)
    if regions:
        counts = estimate_regions(networks, box=(0, 1), **call)
        runs.loc[sound, "regions"] = as_floats([count.value for count in counts])
        runs.loc[sound, "regions_exact"] = [count.method == "exact" for count in counts]
    return runs


def as_floats(counts: list[int]) -> list[float]:
    return [float(count) if count.bit_length() < 1024 else np.inf for count in counts]
