"""Runs of the paper's experiment: fresh random data, one network, and its collisions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from shatterlab._arrays import Integers
from shatterlab._seeds import derive
from shatterlab.partition import collisions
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
    d: Integers, n: Integers, width: Integers, repeat: Integers, seed: Any, **options: Any
) -> "pd.DataFrame":
    """A row for each run. A run depends on its own five numbers, and not on the others.

    Its `seed` column repeats a run by hand, as the seed of both `random_dataset` and `train`.
    """
    seeds = derive(seed, d, n, width, repeat)
    X, y = map(list, zip(*random_datasets(d, n, seeds), strict=True))
    result = train(X, y, width, seed=seeds, **options)
    runs = result.to_frame()
    runs.insert(3, "repeat", repeat)
    runs["device"] = result.device
    runs[list(COLLISION_MEASURES)] = np.nan

    sound = np.flatnonzero(result.status != "diverged").tolist()
    if sound:
        found = collisions(
            [result.networks[i] for i in sound],
            [X[i] for i in sound],
            [y[i] for i in sound],
            device=options.get("device", "auto"),
            threads=options.get("threads"),
            # The user's own function counts networks trained, and has heard the last of them.
            progress=False if callable(options.get("progress")) else options.get("progress"),
        )
        for name in COLLISION_MEASURES:
            runs.loc[sound, name] = getattr(found, name)
    return runs
