"""Training speed beside JAX and torch, on one core or on a GPU: Markdown tables, and a chart."""

import argparse
import functools
import os

import numpy as np

import peak
from timing import print_header, print_row, processor, rates, use_cores

# d, n, width, networks, batch
SUITES = {
    "targets": [
        (2, 128, 100, 64, 32),
        (2, 1024, 1000, 8, 32),
        (10, 1024, 100, 16, 32),
        (24, 1024, 1000, 2, 32),
        (10, 2048, 2000, 1, None),
        (2, 5000, 5000, 1, None),
    ],
    "dimensions": [(d, 512, 256, 4, 32) for d in [*range(1, 33), 64, 784]],
    "full": [(d, 2048, 1000, 1, None) for d in (2, 4, 10, 24, 64, 784)],
    "narrow": [(d, 128, width, 256, 32) for d in (2, 10) for width in (2, 8, 17)],
    "gpu": [(2, 128, 100, 4096, 32), (10, 1024, 1000, 256, 32), (10, 2048, 1000, 264, None)],
    # One ragged batch of all these, whose networks stop at different times.
    "ragged": [[(2, 128, 100, 512, 32), (4, 256, 200, 256, 32), (10, 512, 500, 64, 32)]],
}
DEFAULTS = {"cpu": ["targets", "dimensions", "full", "narrow"], "cuda": ["gpu", "ragged"]}


def check(name, weights, expected, start):
    """Rounding can flip a mask and send a unit elsewhere, so this bounds the mean difference."""
    error = np.abs(weights - expected).mean() / np.abs(expected - start).mean()
    if not error < 0.01:
        raise SystemExit(f"{name} differs from shatterlab by {error:.1%} of the distance trained")


def contenders(works, all_peers):
    """(name, run) for each way to train the workloads, all checked against shatterlab."""
    import trainers

    peers = [("JAX", trainers.jax_scan)]
    if works[-1].d <= 4:
        peers.append(("JAX", functools.partial(trainers.jax_scan, matmul=False)))
    if all_peers:
        peers.append(("torch bmm", trainers.torch_bmm))
    if all_peers and works[0].device == "cpu":
        peers.append(("torch loop", trainers.torch_loop))
    if len(works) == 1:
        runs = [("shatterlab", trainers.shatterlab(works[0]))]
        runs.append(("dense", trainers.shatterlab(works[0], **trainers.EVERY_PAIR)))
    else:
        runs = [("shatterlab", trainers.ragged(works))]
    runs += [(name, trainers.in_turn(list(map(make, works)))) for name, make in peers]
    expected = runs[0][1](trainers.ORDERS)
    for name, run in runs[1:]:
        check(name, run(trainers.ORDERS), expected, works[-1].start[0][-1])
    return runs


def measure(case, device, all_peers, duration):
    """Point-unit pairs a second, for each contender."""
    import trainers

    works = [
        trainers.Workload(*sizes, device) for sizes in (case if isinstance(case, list) else [case])
    ]
    names, runs = zip(*contenders(works, all_peers), strict=True)
    pairs = works[0].pairs if len(works) == 1 else sum(w.pairs * w.lifetimes.mean() for w in works)
    best = {}
    for name, rate in zip(names, rates(runs, duration), strict=True):
        best[name] = max(best.get(name, 0), pairs * rate)
    return best


def run_suite(name, device, find_peak, duration):
    results = []
    for case in SUITES[name]:
        before = find_peak()  # around each row, since a shared machine's speed drifts
        speeds = measure(case, device, name in ("targets", "gpu", "ragged"), duration)
        most = max(before, find_peak())
        dense = speeds.pop("dense", None)
        if not results:
            print(f"\n{name}\n")
            sizes = "d", "n", "width", "networks", "batch"
            print_header(*sizes, *speeds, "over JAX", "over the best peer", "peak", "dense share")
        ours, jax, *others = speeds.values()
        sizes = [*case[:4], case[4] or "full"] if dense else ["ragged"] * 5
        share = f"{dense * 2 * (case[0] + 1) / most:.0%}" if dense else ""
        ratios = [f"{ours / peer:.1f}×" for peer in (jax, max([jax, *others]))]
        figures = [f"{value / 1e9:.3g}" for value in speeds.values()]
        print_row(*sizes, *figures, *ratios, f"{most / 1e9:.0f}", share)
        results.append((sizes, speeds))
    return results


def draw(results, title, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 1.4 + 0.45 * len(results)), layout="constrained")
    ax = figure.subplots()
    looks = zip(results[0][1], ["#0072B2", "#E69F00", "#009E73", "#CC79A7"], "osD^", strict=False)
    for name, colour, marker in looks:
        speeds = [row[name] / 1e9 for _, row in results]
        ax.plot(speeds, range(len(results)), marker, color=colour, label=name, markersize=8)
    for place, (_, row) in enumerate(results):
        ratio = f"{row['shatterlab'] / row['JAX']:.1f}× JAX"
        ax.annotate(ratio, (row["shatterlab"] / 1e9, place), (9, -3), textcoords="offset points")
    label = "d = {}, n = {}, width {}\n{} network(s), batch {}"
    ax.set_yticks(range(len(results)), [label.format(*sizes) for sizes, _ in results], fontsize=8)
    ax.set(
        xscale="log",
        xlabel="billions of point-unit pairs a second",
        ylim=(len(results) - 0.5, -0.5),
    )
    ax.set_xlim(right=ax.get_xlim()[1] * 5)
    ax.set_title(title, fontsize=10)
    ax.grid(color="0.9")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=DEFAULTS, default="cpu")
    parser.add_argument("--suites", nargs="+", choices=SUITES)
    parser.add_argument("--seconds", type=float, default=0.5, help="length of one timed run")
    parser.add_argument("--chart", default="training.png", help="for the first suite")
    args = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if args.device == "cpu":
        use_cores(1)
    import trainers

    where = trainers.Workload(1, 2, 1, 1, None, args.device).train(0).device
    if args.device == "cpu":
        find_peak = functools.partial(peak.of_core, where.removeprefix("cpu (").removesuffix(")"))
        where = f"one core of {processor()}, {where}"
    else:
        find_peak = peak.of_gpu
    print(f"{where}; JAX {trainers.jax.__version__}, torch {trainers.torch.__version__}")
    print("Billions of point-unit pairs a second; the peak is in billions of multiply-adds.")
    for index, name in enumerate(args.suites or DEFAULTS[args.device]):
        results = run_suite(name, args.device, find_peak, args.seconds)
        if index == 0:
            draw(results, where, args.chart)


if __name__ == "__main__":
    main()
