"""`train`."""

from dataclasses import replace
from typing import Any

import numpy as np

from shatterlab._arrays import Array, Integers
from shatterlab._device import Device, choose_device, wants_cpu
from shatterlab._labels import Labels
from shatterlab._points import Points
from shatterlab._progress import ProgressOption, reporting
from shatterlab.training.batch import STATUSES, State, plan_jobs, require_room
from shatterlab.training.examples import Examples
from shatterlab.training.held_out import lay_out_test
from shatterlab.training.options import resolve
from shatterlab.training.parameters import Networks
from shatterlab.training.recording import Recording, check_epochs
from shatterlab.training.result import TrainResult
from shatterlab.training.resuming import inheriting_options, require_same_data, require_same_run
from shatterlab.training.scaling import Scaling, warn_if_badly_scaled
from shatterlab.training.starts import fill_starts


@inheriting_options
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
    standardize: Any = False,
    tile_skipping: Any = None,
    test_data: Any = None,
    record_at: Any = None,
    resume: TrainResult | None = None,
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
        standardize: Whether to train on columns of mean 0 and deviation 1. That is folded into
            the weights, so every network, given or returned, takes raw input.
        tile_skipping: Whether a full batch goes through a k-d tree, which skips the planes that
            miss a tile of points. None does so at the sizes where that is faster on uniform data.
        test_data: A pair (X, y) for `test_accuracy`, shared or batched as X and y are.
        record_at: The epochs for `history` and `snapshots`; 0 is the start. It changes no result.
        resume: An earlier result on the same X and y, to go on from as if it had never stopped.
            `max_epochs` counts from the first start. Other options that are left out keep their
            earlier values; `lr`, `l2`, `tol`, `patience` and `tile_skipping` may change.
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
        "standardize": standardize,
        "tile_skipping": tile_skipping,
    }
    options = resolve(given, {"X": len(points), "y": len(labels)})
    target = choose_device(device, threads, points.gpu)
    epochs = check_epochs(record_at)
    jobs = plan_jobs(points, options, target)
    require_room(jobs, points, len(epochs), target)
    raw = Examples.lay_out(jobs, points, labels)
    test = None if test_data is None else lay_out_test(test_data, jobs, labels, points.gpu)

    scaled, scaling, seen = options["standardize"], Scaling({}), raw
    if scaled.any():
        scaling, standard = Scaling.standardize(points)
        seen = raw.replaced(scaled, Examples.lay_out(jobs, standard, labels))
    elif resume is None:
        warn_if_badly_scaled(points)

    if resume is None:
        state = State.blank(jobs)
        fill_starts(jobs, options, scaling, state.params, target.threads)
    else:
        require_same_run(resume, jobs, options)
        require_same_data(resume, raw.score(resume.networks.params, target)["loss"])
        state = resume._state.copy()
    state.apply_stopping_rule(jobs)

    recording = _run(seen, state, epochs, target, progress)
    params = scaling.fold(state.params, jobs, scaled)
    recording = replace(recording, params=scaling.fold(recording.params, jobs, scaled))
    if resume is not None:
        recording = recording.after(resume._recording, jobs)

    n = jobs["n"].astype(np.int64)
    ones = np.add.reduceat(labels.bits, labels.offsets, dtype=np.int64)
    return TrainResult(
        **raw.score(params, target),
        epochs=state.progress["epoch"].copy(),
        status=np.array(STATUSES)[state.progress["status"]],
        test_accuracy=test.score(params, target)["accuracy"] if test else None,
        majority_accuracy=np.maximum(ones, n - ones) / n,
        d=jobs["d"].astype(np.int64),
        n=n,
        networks=Networks(jobs, params, labels.low, labels.high),
        options=options,
        device=target.label,
        _state=state,
        _recording=recording,
        _history=_history(recording, raw, test, target),
    )


def _run(
    examples: Examples, state: State, epochs: Integers, device: Device, progress: ProgressOption
) -> Recording:
    began = state.progress["epoch"].copy()
    snapshots = np.tile(state.params, (len(epochs), 1))  # right for the epoch at which each begins
    with reporting(progress, "Training networks", len(began)) as report:
        device.kernels.train(
            *examples.arrays(),
            state.params,
            state.first,
            state.second,
            state.progress,
            epochs,
            snapshots,
            report,
        )
    passed = (began <= epochs[:, None]) & (epochs[:, None] <= state.progress["epoch"])
    reached = passed.any(axis=1)
    return Recording(epochs[reached], snapshots[reached], passed[reached])


def _history(
    recording: Recording, train: Examples, test: Examples | None, device: Device
) -> dict[str, Array]:
    networks, rows = np.nonzero(recording.taken.T)
    columns = {"network": networks, "epoch": recording.epochs[rows]}
    columns |= train.score(recording.params, device, recording.taken)
    if test:
        columns["test_accuracy"] = test.score(recording.params, device, recording.taken)["accuracy"]
    return columns
