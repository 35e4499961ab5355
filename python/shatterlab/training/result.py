"""What `train` returns."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from shatterlab._arrays import Array, Integers
from shatterlab.network import Network
from shatterlab.training.batch import State
from shatterlab.training.options import Options

if TYPE_CHECKING:
    import pandas as pd


class Networks(Sequence[Network]):
    """A batch's networks, each built when it is asked for: a batch may have 100,000."""

    def __init__(self, jobs: Array, params: NDArray[np.float32], low: Array, high: Array) -> None:
        self._jobs = jobs
        self._params = params
        self._classes = [np.broadcast_to(labels, len(jobs)) for labels in (low, high)]

    def __len__(self) -> int:
        return len(self._jobs)

    @overload
    def __getitem__(self, index: int) -> Network: ...
    @overload
    def __getitem__(self, index: slice) -> list[Network]: ...
    def __getitem__(self, index: Any) -> Network | list[Network]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        index = operator.index(index)
        start, d, width = (int(self._jobs[name][index]) for name in ("state", "d", "width"))
        end = start + (d + 2) * width
        rows = self._params[start:end].reshape(d + 2, width)
        low, high = (labels.item(index) for labels in self._classes)
        return Network(rows[:d].T, rows[d], rows[d + 1], self._params[end], (low, high))

    def __repr__(self) -> str:
        return f"<{len(self)} networks>"


@dataclass(frozen=True, eq=False, repr=False)
class TrainResult:
    """Every array has one entry for each network, also when there is just one.

    Attributes:
        accuracy: On the training data, of the returned weights.
        loss: Their mean binary cross-entropy, without the L2 term.
        epochs: Epochs run.
        status: "converged", "max_epochs" or "diverged".
        majority_accuracy: What always answering the commoner label would score.
        dead_units: Hidden units that are off at every training point.
        d, n: The shape of each network's data.
        networks: The trained networks.
        options: Each option's value for each network. "seed" is the one that repeats it alone.
        device: Where it ran, such as "cpu (avx2)".
    """

    accuracy: NDArray[np.float64]
    loss: NDArray[np.float64]
    epochs: Integers
    status: NDArray[np.str_]
    majority_accuracy: NDArray[np.float64]
    dead_units: Integers
    d: Integers
    n: Integers
    networks: Networks
    options: Options
    device: str
    _state: State

    def __len__(self) -> int:
        return len(self.accuracy)

    def __repr__(self) -> str:
        statuses = zip(*np.unique(self.status, return_counts=True), strict=True)
        counts = ", ".join(f"{count} {status}" for status, count in statuses)
        return f"<TrainResult on {self.device}: mean accuracy {self.accuracy.mean():.4f}, {counts}>"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each network: its shape, its results and its options."""
        import pandas as pd

        results = ("accuracy", "loss", "epochs", "status", "majority_accuracy", "dead_units")
        columns: dict[str, Any] = {"d": self.d, "n": self.n, "width": self.options["width"]}
        columns |= {name: getattr(self, name) for name in results} | self.options
        columns["init"] = [name if isinstance(name, str) else "given" for name in columns["init"]]
        return pd.DataFrame(columns).astype(
            {"batch_size": "Int64", "patience": "Int64", "tile_skipping": "boolean"}
        )
