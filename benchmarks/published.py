"""`verify` at its defaults on the 19 measured rows of the paper's Tables 1 and 2."""

import argparse
import time
import warnings

import pandas as pd

import shatterlab as sl
from shatterlab.reproduction.published import TABLE_1, TABLE_2
from timing import print_header, print_row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=8)
    args = parser.parse_args()
    warnings.simplefilter("ignore", sl.ExtrapolationWarning)  # one published row has width 94
    paper = pd.DataFrame(TABLE_1 + TABLE_2, columns=["d", "n", "width", "measured"])

    start = time.perf_counter()
    ours = sl.verify(paper["d"], paper["n"], paper["width"], progress=True, **vars(args))
    print(
        f"{args.repeats} repeats on {ours.attrs['device']}: {time.perf_counter() - start:.0f} s\n"
    )
    ours["published"] = paper["measured"]
    ours["error"] = ours["measured"] - ours["published"]
    print_header("n", "width", "published", "measured", "95% interval", "difference", "epochs")
    for row in ours.itertuples():
        interval = f"{row.measured_low:.3f} to {row.measured_high:.3f}"
        figures = f"{row.published:.3f}", f"{row.measured:.3f}", interval, f"{row.error:+.3f}"
        print_row(row.n, row.width, *figures, f"{row.epochs:,.0f}")
    print(f"\nMean absolute difference: {ours['error'].abs().mean():.4f}")
    print(f"Unconverged runs: {ours['unconverged'].sum()}")


if __name__ == "__main__":
    main()
