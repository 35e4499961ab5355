"""Collisions beside NumPy's matmul, packbits and unique, with Gaussian planes, on one core."""

import functools
import os
import subprocess
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import shatterlab as sl
from timing import print_header, print_row, processor, seconds, two_threads

GROWTH = """
import sys, time, numpy as np, shatterlab as sl
peak = lambda: int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
rng = np.random.default_rng(0)
X = rng.random((int(sys.argv[1]), 2))
planes = rng.normal(size=(20_000, 2)), rng.normal(size=20_000)
before, start = peak(), time.perf_counter()
sl.collisions(planes, X, device="cpu", threads=1)
print(time.perf_counter() - start, peak() - before)
"""


def numpy_plain(weights, bias, X):
    return len(np.unique(np.packbits(X @ weights.T + bias > 0, axis=1), axis=0))


def numpy_tuned(weights, bias, X):
    """In blocks that stay in cache, and with each row as one item."""
    blocks = np.array_split(X, len(X) // 32)
    bits = np.concatenate([np.packbits(block @ weights.T > -bias, axis=1) for block in blocks])
    return len(np.unique(bits.view(f"V{bits.shape[1]}")))


def main():
    print(f"{processor()}, n = width = 20,000\n")
    peers = "NumPy", "ratio", "tuned NumPy", "ratio"
    print_header("d", "occupied", "one thread", "two threads over one", *peers)
    for d in 2, 10:
        rng = np.random.default_rng(0)
        planes = rng.standard_normal((20_000, d), "f4"), rng.standard_normal(20_000, "f4")
        X, _ = sl.random_dataset(d, 20_000)

        def ours(threads=1, planes=planes, X=X):
            return sl.collisions(planes, X, device="cpu", threads=threads).occupied

        if ours() != numpy_tuned(*(np.float64(part) for part in (*planes, X))):
            raise SystemExit(f"the counts differ at d = {d}")
        one, ratio = two_threads(ours, 101)
        figures = [f"{one * 1e3:.1f} ms", f"{ratio:.2f}×"]
        for peer in numpy_plain, numpy_tuned:
            theirs = seconds(functools.partial(peer, *planes, X))
            figures += [f"{theirs * 1e3:,.0f} ms", f"{theirs / one:.0f}×"]
        print_row(d, f"{ours():,}", *figures)

    print("\nd = 2, width 20,000\n")
    print_header("n", "one thread", "two threads over one", "memory added", "bytes a point")
    planes = rng.normal(size=(20_000, 2)), rng.normal(size=20_000)
    for n in 10**5, 10**6, 10**7:
        took, kb = map(
            float, subprocess.check_output([sys.executable, "-c", GROWTH, str(n)]).split()
        )
        count = functools.partial(sl.collisions, planes, rng.random((n, 2)), device="cpu")
        _, ratio = two_threads(lambda threads, count=count: count(threads=threads), 7)
        memory = f"{kb / 1000:.0f} MB", f"{kb * 1000 / n:.0f}"
        print_row(f"{n:,}", f"{took:.2f} s", f"{ratio:.2f}×", *memory)


if __name__ == "__main__":
    main()
