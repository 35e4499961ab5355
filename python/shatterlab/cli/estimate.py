"""`shatterlab estimate`."""

from typing import Any

import numpy as np

from shatterlab._arrays import batch_length
from shatterlab.cli import arguments as arg
from shatterlab.cli.output import number, print_json, print_table
from shatterlab.theory import METHODS, estimate_accuracy


def estimate(d: arg.D, n: arg.N, width: arg.Width, json: arg.Json = False) -> None:
    """Estimate training accuracy on random labels in closed form, by every method.

    Lists pair up. 'paper' is the published algorithm, and 'table' its fits for d = 2 to 10.
    'theory' and 'theory-exact' count cells and fit nothing.
    """
    sizes = {
        "d": arg.integers(d, "-d"),
        "n": arg.integers(n, "-n"),
        "width": arg.integers(width, "--width"),
    }
    count = batch_length({name: len(values) for name, values in sizes.items()})
    columns: dict[str, Any] = {
        name: np.broadcast_to(np.array(values, object), count) for name, values in sizes.items()
    }
    triples = np.stack(list(columns.values()))
    for method in METHODS:
        known = (triples[0] >= 2) & (triples[0] <= 10) | (method != "table")
        columns[method] = np.full(count, np.nan)
        columns[method][known] = estimate_accuracy(*triples[:, known], method=method)

    rows = list(zip(*(column.tolist() for column in columns.values()), strict=True))
    if json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        print_table(
            list(columns), [[*row[:3], *(number(x, ".4f") for x in row[3:])] for row in rows]
        )
