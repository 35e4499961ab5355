"""Training speed beside JAX and torch, on one core or on a GPU. Prints a Markdown table."""

import argparse
import functools
import os

import numpy as np

from timing import print_header, print_row, processor, rate, use_cores

# d, n, width, networks, batch
CASES = {
    "cpu": [(2, 128, 100, 64, 32), (2, 1024, 1000, 8, 32)],
    "cuda": [(2, 128, 100, 4096, 32), (10, 1024, 1000, 256, 32), (10, 2048, 1000, 264, None)],
}


def check(name, weights, expected, start):
    """Rounding can flip a mask and send a unit elsewhere, so this bounds the mean difference."""
    error = np.abs(weights - expected).mean() / np.abs(expected - start).mean()
    if not error < 0.01:
        raise SystemExit(f"{name} differs from shatterlab by {error:.1%} of the distance trained")


def measure(work, duration):
    """Point-unit pairs a second, for each contender."""
    import trainers

    makers = [("shatterlab", trainers.shatterlab), ("JAX", trainers.jax_scan)]
    if work.d <= 4:
        makers.append(("JAX", functools.partial(trainers.jax_scan, matmul=False)))
    makers.append(("torch bmm", trainers.torch_bmm))
    if work.device == "cpu":
        makers.append(("torch loop", trainers.torch_loop))
    expected = trainers.shatterlab(work)(trainers.ORDERS)
    rates = {}
    for name, make in makers:
        run = make(work)
        check(name, run(trainers.ORDERS), expected, work.start[0][-1])
        rates[name] = max(rates.get(name, 0), work.pairs * rate(run, duration))
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=CASES, default="cpu")
    parser.add_argument("--seconds", type=float, default=1.0, help="length of one timed run")
    args = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if args.device == "cpu":
        use_cores(1)
    import trainers

    for index, case in enumerate(CASES[args.device]):
        work = trainers.Workload(*case, args.device)
        rates = measure(work, args.seconds)
        if index == 0:
            print(f"{work.train(0).device}, {processor()}; billions of point-unit pairs a second")
            print(f"JAX {trainers.jax.__version__}, torch {trainers.torch.__version__}\n")
            print_header("d", "n", "width", "networks", "batch", *rates, "over the best peer")
        ours, *peers = rates.values()
        figures = [f"{value / 1e9:,.{2 if value < 1e11 else 0}f}" for value in rates.values()]
        print_row(*case[:4], case[4] or "full", *figures, f"{ours / max(peers):.1f}×")


if __name__ == "__main__":
    main()
