"""`estimate_regions`, for arrangements that are too large to count."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import special

from shatterlab._device import Device, choose_device
from shatterlab._options import integer, one_of
from shatterlab._progress import ProgressOption, Report, offset, reporting
from shatterlab._seeds import check_seed
from shatterlab.partition.arrangements import Arrangements, Doubles
from shatterlab.partition.independent import are_independent
from shatterlab.partition.probes import probe
from shatterlab.partition.regions import count_depths, independent_depths
from shatterlab.partition.sampling import MAX_DEPTH, likely_seconds, most_seconds, sample_depths

RUNS = 16  # independent, so that their spread gives the interval
EXACT_SECONDS = 2.0
# Past this relative standard error one run dominates the mean, and the interval is unreliable.
MAX_ERROR = 0.5
BOUND_PROBES = 20_000


@dataclass(frozen=True)
class RegionEstimate:
    """A number of regions, as Python integers.

    `method` says what `low` and `high` are. "exact": both equal `value`. "sampling": a 95%
    interval. "bounds": the evidence was too thin, so they are rigorous bounds, and `value` is a
    guess between them.
    """

    value: int
    low: int
    high: int
    method: str


def estimate_regions(
    planes: Any,
    *,
    box: Any,
    seed: int = 0,
    samples: int = 2048,
    method: str = "auto",
    device: Any = "auto",
    threads: int | None = None,
    progress: ProgressOption = None,
) -> Any:
    """Estimates what `count_regions` would give: a RegionEstimate, or a list for a batch.

    Args:
        planes, box, threads, progress: As for `count_regions`.
        seed: The result depends on this and the arrangement, and not on the threads.
        samples: Flats sampled at each depth. Four times as many halve the interval.
        method: "auto" counts exactly where that takes seconds; "sampling" never does.
        device: For exact counts. Sampling runs on the CPU.

    >>> rng = np.random.default_rng(0)
    >>> e = estimate_regions((rng.normal(size=(500, 8)), rng.normal(size=500)), box=(0, 1))
    >>> e.method, 10**13 < e.low < e.value < e.high < 10**15
    ('sampling', True)
    """
    batch = Arrangements.read(planes, box)
    seed = check_seed(seed, "seed")
    particles = integer(2 * RUNS, 10**7)(samples, "samples") // RUNS
    cpu = choose_device("cpu", threads)
    if str(device) != "auto":
        choose_device(device)
    easy = []
    if one_of(("auto", "sampling"))(method, "method") == "auto":
        easy = [i for i, most in enumerate(most_seconds(batch)) if _is_easy(batch, i, most, cpu)]

    results = {}
    if easy:
        counts = count_depths(
            batch.select(easy), device=device, threads=threads, progress=progress, force=True
        )
        totals = zip(easy, map(sum, counts), strict=True)
        results = {i: RegionEstimate(total, total, total, "exact") for i, total in totals}
    if rest := [i for i in range(len(batch)) if i not in results]:
        with reporting(progress, "Estimating regions", len(rest)) as report:
            for done, i in enumerate(rest):
                results[i] = _sample(batch, i, seed, particles, cpu, offset(report, done, 1 / RUNS))
    return batch.unbatch([results[i] for i in range(len(batch))])


def _is_easy(batch: Arrangements, index: int, most: float, cpu: Device) -> bool:
    return (
        most < EXACT_SECONDS
        or independent_depths(batch, index) is not None
        or likely_seconds(batch, index, cpu.threads) < EXACT_SECONDS
    )


def _sample(
    batch: Arrangements, index: int, seed: int, particles: int, cpu: Device, report: Report | None
) -> RegionEstimate:
    rows = batch.cutting(index)
    width, d = len(rows), rows.shape[1] - 1
    logs = sample_depths(
        batch,
        index,
        rows,
        runs=RUNS,
        particles=particles,
        seed=seed,
        threads=cpu.threads,
        report=report,
    )
    totals = special.logsumexp(logs, axis=1)
    log_mean = special.logsumexp(totals) - math.log(RUNS)
    error = np.exp(totals - log_mean).std(ddof=1) / math.sqrt(RUNS)
    # Runs can all agree and yet miss what is rarer than 3 in `samples`: the rule of three.
    margin = special.stdtrit(RUNS - 1, 0.975) * error + 3 / (RUNS * particles)
    most = sum(math.comb(width, depth) for depth in range(min(width, d) + 1))
    value, low, high = (min(_exp(log_mean + step * margin), most) for step in (0, -1, 1))
    estimate = RegionEstimate(value, max(low, 1), high, "sampling")

    cut_short = min(width, d) > MAX_DEPTH and logs[:, MAX_DEPTH].max() > log_mean - 10
    if error <= MAX_ERROR and not cut_short:
        return estimate
    least = _least_regions(rows, batch.box(index), seed, cpu)
    return replace(estimate, value=max(value, least), low=least, high=most, method="bounds")


def _least_regions(rows: Doubles, box: Doubles | None, seed: int, cpu: Device) -> int:
    d = rows.shape[1] - 1
    probed = np.repeat([[-1.0], [1.0]], d, axis=1) if box is None else box
    seen = probe(rows, probed, BOUND_PROBES, seed, cpu, None).count
    count = min(len(rows), d)
    while count > 0 and not are_independent(rows[:count], box):
        count = count * 3 // 4
    return max(seen, 1 << count)


def _exp(log: float) -> int:
    return round(Decimal(float(log)).exp())
