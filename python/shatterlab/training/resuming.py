"""What a resumed run takes over, and what it may not change."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np

from shatterlab._arrays import Array
from shatterlab.training.options import Options
from shatterlab.training.result import TrainResult

P = ParamSpec("P")

FIXED = ("width", "seed", "optimizer", "batch_size", "standardize")
# A loss that differs by more than this between back ends is from other data.
LOSS_TOLERANCE = 1e-9


def inheriting_options(train: Callable[P, TrainResult]) -> Callable[P, TrainResult]:
    """With `resume`, an option that is left out keeps its value, and does not go to its default."""

    @functools.wraps(train)
    def call(*args: P.args, **kwargs: P.kwargs) -> TrainResult:
        earlier = kwargs.get("resume")
        if isinstance(earlier, TrainResult):
            for name in earlier.options.keys() - {"width", "max_epochs"}:
                kwargs.setdefault(name, earlier.options[name])
        elif earlier is not None:
            raise TypeError(f"resume must be a TrainResult, not {type(earlier).__name__}")
        return train(*args, **kwargs)

    return call


def require_same_run(earlier: TrainResult, jobs: Array, options: Options) -> None:
    if len(earlier) != len(jobs):
        raise ValueError(f"resume has {len(earlier)} network(s), but this call has {len(jobs)}")
    pairs: dict[str, Any] = {name: (earlier.options[name], options[name]) for name in FIXED}
    pairs |= {"d": (earlier.d, jobs["d"]), "n": (earlier.n, jobs["n"])}
    for name, (before, now) in pairs.items():
        for i in np.flatnonzero(before != now)[:1]:
            raise ValueError(
                f"resume cannot change {name}: network {i} had {before[i]}, and now has {now[i]}. "
                "To start afresh from its weights, pass init=result.networks"
            )


def require_same_data(earlier: TrainResult, loss: Array) -> None:
    """`loss` is that of the earlier networks on the data given now."""
    same = np.isclose(loss, earlier.loss, rtol=LOSS_TOLERANCE, atol=LOSS_TOLERANCE)
    for i in np.flatnonzero(~same & (earlier.status != "diverged"))[:1]:
        raise ValueError(
            f"resume needs the same X and y, but network {i} had the loss {earlier.loss[i]:.9g}, "
            f"and has {loss[i]:.9g} on these. For other data, pass init=result.networks"
        )
