"""`layer_collisions`: collisions at each ReLU of a torch module."""

import hashlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shatterlab._labels import Labels
from shatterlab._options import integer
from shatterlab._progress import ProgressOption, reporting
from shatterlab.partition.patterns import hamming_distances, measure_keys, read_labels

if TYPE_CHECKING:
    import pandas as pd

MEASURES = ("occupied", "singleton_fraction", "pair_rate")
LABELLED_MEASURES = ("cross_class_pair_rate", "cell_majority_accuracy")


@dataclass
class _Layer:
    name: str
    ones: Any  # [class][unit]: how many points turn the unit on
    digests: list[bytes] = field(default_factory=list)


def layer_collisions(
    module: Any, X: Any, y: Any = None, *, batch_size: int = 256, progress: ProgressOption = None
) -> "pd.DataFrame":
    """Runs the module on X, and measures the patterns [input > 0] of each ReLU that it calls.

    It runs in evaluation mode on its own device, and is left as it was. ReLUs may be modules or
    functions, in place or used twice. The signs are those of the module's own arithmetic.

    There is a row for each ReLU, in the order called. Beside `layer` and `units`, the columns are
    measures of `pattern_collisions` for that layer alone, and with the prefix `cumulative_` for it
    and all before it together. A pattern is kept as a 128-bit digest, so memory does not grow with
    a layer's size.

    >>> import torch
    >>> net = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
    >>> layer_collisions(net, torch.rand(50, 2))[["layer", "units"]].values.tolist()
    [['1', 8]]
    """
    import pandas as pd

    from shatterlab.partition.tracing import read_inputs, tracing

    inputs = read_inputs(module, X)
    n, step = len(inputs), integer(1)(batch_size, "batch_size")
    labels = read_labels(y, n)
    classes = np.zeros(n, np.uint8) if labels is None else labels.bits
    layers: list[_Layer] = []
    with tracing(module) as run, reporting(progress, "Running points", n) as report:
        for start in range(0, n, step):
            patterns = run(inputs[start : start + step])
            layers = layers or [_Layer(name, np.zeros((2, b.shape[1]))) for name, b in patterns]
            if [(name, b.shape[1]) for name, b in patterns] != [
                (la.name, la.ones.shape[1]) for la in layers
            ]:
                raise ValueError("module calls different ReLUs on different parts of X")
            for layer, (_, bits) in zip(layers, patterns, strict=True):
                _absorb(layer, bits, classes[start : start + step])
            if report:
                report(min(start + step, n))

    rows = []
    keys, ones = np.zeros((n, 0), np.uint8), np.zeros((2, 0))
    for layer in layers:
        own = np.frombuffer(b"".join(layer.digests), np.uint8).reshape(n, -1)
        alone, _ = _measures(own, layer.ones, labels)
        ones = np.hstack([ones, layer.ones])
        together, cells = _measures(np.hstack([keys, own]), ones, labels)
        keys = cells.view(np.uint8).reshape(n, -1)
        rows.append(
            {"layer": layer.name} | alone | {f"cumulative_{k}": v for k, v in together.items()}
        )
    return pd.DataFrame(rows)


def _absorb(layer: _Layer, bits: NDArray[np.bool_], classes: NDArray[np.uint8]) -> None:
    packed = np.ascontiguousarray(np.packbits(bits, axis=1))
    layer.digests += [hashlib.blake2b(row, digest_size=16).digest() for row in packed]
    for c in 0, 1:
        layer.ones[c] += bits[classes == c].sum(axis=0)


def _measures(keys: Any, ones: Any, labels: Labels | None) -> tuple[dict[str, Any], Any]:
    found = measure_keys(keys, labels)
    row = {"units": ones.shape[1]} | {name: getattr(found, name) for name in MEASURES}
    if labels is not None:
        row |= {name: getattr(found, name) for name in LABELLED_MEASURES}
        row["hamming_within"], row["hamming_between"] = hamming_distances(ones, labels)
    return row, found.cells
