"""The calibrated estimator beside Algorithm 1, on measurements that it was not fitted on.

Left alone, this scores the fresh triples in tests/data. `--store FOLDER` trains a draw of its own.
"""

import argparse
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import shatterlab as sl
from shatterlab.experiments.calibrating import BELOW_ONE, MEASUREMENTS
from shatterlab.experiments.fitting import r_squared
from shatterlab.experiments.measurements import mean_accuracies
from shatterlab.reproduction.published import TABLE_1, TABLE_2
from timing import print_header, print_row

FRESH = Path(__file__).parents[1] / "tests" / "data" / "fresh-triples.parquet"


def draw(seed, count):
    """d, n and width are log-uniform. Above d = 2 most such networks fit everything, so for two
    triples in three, n and width are drawn again until there are two points for each parameter.
    """
    rng = np.random.default_rng(seed)

    def triple(crowded):
        d = int(2 * 12.5 ** rng.random())
        while True:
            n, width = (100 * 200 ** rng.random(2)).astype(int)
            if d == 2 or not crowded or n >= 2 * (d + 2) * width:
                return d, n, width

    return np.array([triple(i % 3 > 0) for i in range(count)])


def predicted(table, method="calibrated"):
    sizes = table[["d", "n", "width"]].to_numpy().T
    low, high = sl.estimate_interval(*sizes, repeats=table["repeats"], method=method)
    return table.assign(
        paper=sl.estimate_accuracy(*sizes),
        calibrated=sl.estimate_accuracy(*sizes, method=method),
        covered=np.maximum(table["accuracy"], 0.5).between(low, high),
    )


def print_scores(name, table):
    errors = [(table[x] - table["accuracy"]).abs() for x in ("calibrated", "paper")]
    print_row(
        name,
        len(table),
        *(f"{error.mean():.4f}" for error in errors),
        f"{errors[0].max():.3f}",
        *(f"{r_squared(table['accuracy'], table[x]):.3f}" for x in ("calibrated", "paper")),
        f"{table['covered'].mean():.0%}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store")
    parser.add_argument("--seed", type=int, default=1, help="the fit's own runs have seed 0")
    parser.add_argument("--triples", type=int, default=60)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", sl.ExtrapolationWarning)
    if args.store:
        options = {"store": args.store, "seed": args.seed, "repeats": args.repeats}
        runs = sl.sweep(*draw(args.seed, args.triples).T, paired=True, progress=True, **options)
    else:
        runs = sl.load_sweep(FRESH)

    print_header(
        "",
        "cases",
        "mean error",
        "Algorithm 1's",
        "worst",
        "R²",
        "Algorithm 1's",
        "in the 90% interval",
    )
    fresh = predicted(mean_accuracies(runs))
    print_scores("Fresh triples", fresh)
    print_scores(f"Those below {BELOW_ONE}", fresh[fresh["accuracy"] < BELOW_ONE])
    print_scores("Their single runs", predicted(runs.assign(repeats=1)))

    fitted = sl.load_sweep(MEASUREMENTS)
    means = mean_accuracies(fitted)
    held = pd.concat(
        predicted(rows, sl.calibrate(fitted[fitted["d"] != d])) for d, rows in means.groupby("d")
    )
    hard = held[held["accuracy"] < BELOW_ONE]
    print_scores("Each d held out in turn", held)
    print_scores(f"Those below {BELOW_ONE}", hard)
    for d in 2, 3, 5, 10, 24:
        print_scores(f"Those at d = {d}", hard[hard["d"] == d])
    published = pd.DataFrame(TABLE_1 + TABLE_2, columns=["d", "n", "width", "accuracy"])
    print_scores("The paper's rows, as single runs", predicted(published.assign(repeats=1)))

    times = timeit.repeat(
        lambda: sl.estimate_accuracy(5, 5000, 200, method="calibrated"), number=1000
    )
    print(f"\nOne estimate takes {min(times) * 1000:.1f} µs.")


if __name__ == "__main__":
    main()
