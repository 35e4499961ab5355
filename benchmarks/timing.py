"""What the benchmarks share."""

import os
import platform
import re
import time
from pathlib import Path


def use_cores(count):
    """Call before JAX or torch starts its threads."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def processor():
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def seconds(function, repeats=3):
    """The fastest of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def rate(run, duration):
    """Units a second of run(units), with enough units to last about `duration`."""
    units = 1
    while (elapsed := seconds(lambda units=units: run(units), 1)) < duration / 2:
        units = max(units + 1, int(units * min(10, duration / elapsed)))
    return units / min(elapsed, seconds(lambda: run(units), 2))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|" + "---|" * len(cells))
