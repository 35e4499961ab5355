"""Sampled sizes of the tree of flats, and the time that walking all of it would take."""

import numpy as np
from scipy import special

from shatterlab import _core
from shatterlab._arrays import Array
from shatterlab._progress import Report
from shatterlab.partition.arrangements import Arrangements, Doubles

MAX_DEPTH = 64  # one flat this deep already means 2⁶⁴ regions
TRIAL_RUNS, TRIAL_PARTICLES = 2, 16  # enough to tell minutes from days

# Rough seconds of one core for a node: a point, a line, and a larger flat in R^d and in a box.
POINT_SECONDS, LINE_SECONDS, FLAT_SECONDS, BOXED_FLAT_SECONDS = 5e-9, 1e-7, 2e-7, 3e-6


def sample_depths(
    batch: Arrangements,
    index: int,
    rows: Doubles,
    *,
    runs: int,
    particles: int,
    seed: int,
    threads: int,
    report: Report | None = None,
) -> Doubles:
    """For each run, the logarithm of an unbiased estimate of the nodes at each depth.

    `rows` are the arrangement's planes that cut its box.
    """
    record = batch.records[[index]]
    record["planes"], record["width"] = 0, len(rows)
    logs = np.empty((runs, rows.shape[1]))
    cpu = _core.Cpu(threads)
    cpu.sample_regions(record, rows, batch.boxes, seed, particles, MAX_DEPTH, logs, report)
    return logs


def most_seconds(batch: Arrangements) -> Doubles:
    """For each arrangement, if it had the most regions that its size allows."""
    d, width = batch.records["d"][:, None], batch.records["width"][:, None]
    depth = np.arange(min(np.minimum(d, width).max(), MAX_DEPTH) + 1)
    return _seconds(np.where(depth <= d, special.binom(width, depth), 0), d, batch)


def likely_seconds(batch: Arrangements, index: int, threads: int) -> float:
    """From a quick sample, which sees the box and any degeneracy."""
    rows = batch.cutting(index)
    logs = sample_depths(
        batch, index, rows, runs=TRIAL_RUNS, particles=TRIAL_PARTICLES, seed=0, threads=threads
    )
    nodes = np.exp(np.minimum(logs, 600)).mean(axis=0)
    if not rows[:, -1].any():
        nodes[-1] = 0  # a central arrangement's points follow from its lines
    return float(_seconds(nodes, batch.records["d"][index], batch))


def _seconds(nodes: Array, d: Array, batch: Arrangements) -> Doubles:
    depth = np.arange(nodes.shape[-1])
    flat = BOXED_FLAT_SECONDS if batch.boxes.size else FLAT_SECONDS
    each = np.where(depth == d, POINT_SECONDS, np.where(depth == d - 1, LINE_SECONDS, flat))
    seconds: Doubles = (np.minimum(nodes, 1e280) * each).sum(axis=-1)
    return seconds
