"""`train`."""

from typing import Any

import numpy as np

from shatterlab import _core
from shatterlab._device import choose_device, wants_cpu
from shatterlab._labels import Labels
from shatterlab._points import Points
from shatterlab._progress import ProgressOption, reporting
from shatterlab.training.batch import STATUSES, Batch, State
from shatterlab.training.options import resolve
from shatterlab.training.result import Networks, TrainResult
from shatterlab.training.starts import fill_starts


def train(
    X: Any,
    y: Any,
    width: Any,
    *,
    seed: Any = 0,
    init: Any = "glorot_uniform",
    init_scale: Any = 1.0,
    optimizer: Any = "adam",
    lr: Any = 1e-3,
    batch_size: Any = 32,
    l2: Any = 0.0,
    max_epochs: Any = 1_000_000,
    tol: Any = 1e-4,
    patience: Any = 1000,
    tile_skipping: Any = None,
    device: Any = "auto",
    threads: int | None = None,
    progress: ProgressOption = None,
) -> TrainResult:
    """Trains a batch of d-width-1 networks on binary cross-entropy, in float32, in one native call.

    `width` and every option up to `tile_skipping` is a scalar, or a sequence with one value for
    each network. Sequences pair up; they do not form a grid.

    Args:
        X: (n, d), shared by all networks; (B, n, d); or a list of 2-D arrays of any shapes. A CUDA
            tensor stays on its GPU.
        y: Any two values, the larger being the positive class: (n,), (B, n) or a list.
        width: Hidden units.
        seed: For the start and the shuffling. A scalar is mixed with each network's index.
        init: "glorot_uniform", "glorot_normal", "he_uniform", "he_normal", "normal" (deviation
            0.05), or a Network. Drawn starts have zero biases.
        init_scale: Multiplies drawn weights.
        optimizer: "adam", "sgd" or "rmsprop", as in torch.optim at its defaults.
        lr: The learning rate.
        batch_size: Points in a step, reshuffled each epoch; None is the full batch.
        l2: torch.optim's weight_decay.
        max_epochs: The most epochs to run.
        tol: The least fall in an epoch's loss that counts as a new best.
        patience: Stop after this many epochs without a new best; None never does.
        tile_skipping: Whether a full batch goes through a k-d tree, which skips the planes that
            miss a tile of points. None does so at the sizes where that is faster on uniform data.
        device: "auto" (a GPU if one can be used), "cpu", "cuda" or "cuda:N".
        threads: CPU threads; None is all cores.
        progress: None shows it in a terminal or notebook, True always, False never. A function is
            called with (networks done, networks in all), and may raise to cancel.

    >>> from shatterlab import random_dataset
    >>> X, y = random_dataset(d=8, n=40)
    >>> result = train(X, y, width=[64, 128], lr=0.01, max_epochs=1000)
    >>> result.accuracy.tolist()
    [1.0, 1.0]
    """
    points = Points.read(X, host=wants_cpu(device))
    labels = Labels.read(y, points.n).with_both_classes()
    given = {
        "width": width,
        "seed": seed,
        "init": init,
        "init_scale": init_scale,
        "optimizer": optimizer,
        "lr": lr,
        "batch_size": batch_size,
        "l2": l2,
        "max_epochs": max_epochs,
        "tol": tol,
        "patience": patience,
        "tile_skipping": tile_skipping,
    }
    options = resolve(given, {"X": len(points), "y": len(labels)})
    target = choose_device(device, threads, points.gpu)
    batch = Batch.lay_out(points, labels, options, target)
    jobs = batch.jobs
    state = State.blank(jobs)
    fill_starts(jobs, options["init"], options["init_scale"], state.params, target.threads)

    scores = np.zeros(len(jobs), _core.SCORE)
    with reporting(progress, "Training networks", len(jobs)) as report:
        target.kernels.train(
            *batch.arrays(),
            state.params,
            state.first,
            state.second,
            state.progress,
            np.zeros(0, np.int64),
            np.zeros(0, np.float32),
            report,
        )
        target.kernels.score(*batch.arrays(), state.params, scores)

    n = jobs["n"].astype(np.int64)
    ones = np.add.reduceat(labels.bits, labels.offsets, dtype=np.int64)
    return TrainResult(
        accuracy=scores["correct"] / n,
        loss=scores["loss"].copy(),
        epochs=state.progress["epoch"].copy(),
        status=np.array(STATUSES)[state.progress["status"]],
        majority_accuracy=np.maximum(ones, n - ones) / n,
        dead_units=scores["dead_units"].astype(np.int64),
        d=jobs["d"].astype(np.int64),
        n=n,
        networks=Networks(jobs, state.params, labels.low, labels.high),
        options=options,
        device=target.label,
        _state=state,
    )
