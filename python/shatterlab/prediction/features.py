"""`weight_features`: the paper's statistics, and two kinds that ignore a network's symmetries."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from shatterlab._options import each, one_of
from shatterlab.partition import collisions
from shatterlab.training import random_dataset
from shatterlab.weights.invariants import invariants
from shatterlab.weights.layers import Layer
from shatterlab.weights.sources import is_batch, read_stacks
from shatterlab.weights.statistics import Columns, check_layers, describe, tabulate

KINDS = ("statistics", "invariants", "partitions")
PROBES = 256  # in each cloud
PROBED_NETWORKS = 4096  # at a time
MEASURES = ("occupied", "singleton_fraction", "pair_rate")


def weight_features(
    source: Any,
    *,
    kinds: Any = KINDS,
    layers: Any = "all",
    order: Any = None,
    key: str | None = None,
) -> Any:
    """As `weight_statistics`, with any of three `kinds` of feature.

    "invariants" and "partitions" do not change when hidden ReLU units are permuted or rescaled.
    The first need a plain chain of layers. The second say how the first layer parts random points.

    >>> from shatterlab import Network
    >>> found = weight_features(Network([[3.0, 4.0]], [0.0], [2.0], 0.0))
    >>> found[["invariant.path_norm", "partition.cloud.occupied"]].tolist()
    [10.0, 2.0]
    """
    kinds, layers = check_kinds(kinds, "kinds"), check_layers(layers)
    table = tabulate(read_stacks(source, order, key), lambda x: features_of(x, kinds, layers))
    return table if is_batch(source) else table.iloc[0].rename(None)


def check_kinds(kinds: Any, name: str) -> list[str]:
    return each(kinds, name, one_of(KINDS))


def features_of(network: list[Layer], kinds: Sequence[str], layers: Any) -> Columns:
    columns = describe(network, layers) if "statistics" in kinds else {}
    if "invariants" in kinds:
        columns |= {f"invariant.{name}": x for name, x in invariants(network, layers).items()}
    if "partitions" in kinds:
        columns |= _partitions(network[0])
    return columns


def kind_of(name: str) -> str:
    start = name.partition(".")[0]
    return {"invariant": "invariants", "partition": "partitions"}.get(start, "statistics")


def recipe_of(names: Sequence[str]) -> tuple[list[str], Any]:
    """The `kinds` and `layers` that give these features."""
    places = [int(found[1]) for name in names if (found := re.search(r"layer(-?\d+)\.", name))]
    return sorted(set(map(kind_of, names))), list(dict.fromkeys(places)) or "pooled"


def sizes_of(network: list[Layer]) -> dict[str, int]:
    return {
        "layers": len(network),
        "convolutions": sum(layer.is_convolution for layer in network),
        "outputs": network[-1].outputs,
        "parameters": sum(layer.kernel[0].size + layer.outputs for layer in network),
    }


def _partitions(first: Layer) -> Columns:
    """Collisions of Gaussian points: in the whole input space, and in a random plane through it.

    In many dimensions, a few independent units part every pair. So the cloud shows how far the
    units have come to agree, and the plane how their biases compare with their weights.
    """
    weights = first.kernel.reshape(*first.bias.shape, -1).astype(np.float64)
    sound = np.isfinite(weights).all(axis=(1, 2)) & np.isfinite(first.bias).all(axis=1)
    d = weights.shape[2]
    cloud, plane, axes = (
        random_dataset(*shape, seed, distribution="gaussian")[0]
        for seed, shape in enumerate([(d, PROBES), (2, PROBES), (2, d)])
    )
    columns = {
        f"partition.{probes}.{name}": np.full(len(weights), np.nan)
        for probes in ("cloud", "plane")
        for name in MEASURES
    }
    for some in np.split(
        np.flatnonzero(sound), range(PROBED_NETWORKS, sound.sum(), PROBED_NETWORKS)
    ):
        if len(some):
            cuts = {
                "cloud": (weights[some], cloud),
                "plane": (weights[some] @ axes / math.sqrt(2), plane),
            }
            for probes, (normals, points) in cuts.items():
                found = collisions((normals, first.bias[some]), points, progress=False)
                for name in MEASURES:
                    columns[f"partition.{probes}.{name}"][some] = getattr(found, name)
    return columns
