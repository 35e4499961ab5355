"""Training accuracy from (d, n, width), and width from accuracy."""

import warnings
from typing import Any

import numpy as np

from shatterlab._options import one_of
from shatterlab.theory._numbers import Result, broadcast, counts, exponential, floats, logarithm
from shatterlab.theory.accuracy import accuracy_from_log_index
from shatterlab.theory.fitted import line_coefficients, log_corrected_index, table_coefficients
from shatterlab.theory.regions import log_approximate_regions, log_max_regions

METHODS = ("paper", "table", "theory", "theory-exact")
FITTED_METHODS = ("paper", "table")
# The paper fitted on d up to 10, and tested up to 24.
TESTED_RANGES = {"d": (2, 24), "n": (100, 20_000), "width": (100, 20_000)}


class ExtrapolationWarning(UserWarning):
    """A fitted formula was used outside the sizes that it was fitted and tested on."""


def estimate_accuracy(d: Any, n: Any, width: Any, *, method: str = "paper") -> Result:
    """The training accuracy of a d-width-1 network on n uniform points with random labels.

    `method` says where the index b comes from: "paper" is Algorithm 1 (Eq. 17 and 15), "table" is
    Table 3 and Eq. 15 (d = 2 … 10), "theory" is Eq. 14, and "theory-exact" is Eq. 12 over n².

    >>> estimate_accuracy(2, [100, 1000], 1000).round(3).tolist()
    [0.884, 0.682]
    """
    log_b = _log_index(d, n, width, method)
    _warn_outside(method, d=d, n=n, width=width)
    return accuracy_from_log_index(log_b)


def log_ensemble_index(d: Any, n: Any, width: Any, *, method: str = "paper") -> Result:
    """The natural logarithm of b, which is finite even where b is not."""
    log_b = _log_index(d, n, width, method)
    _warn_outside(method, d=d, n=n, width=width)
    return log_b if np.ndim(log_b) else float(log_b)


def ensemble_index(d: Any, n: Any, width: Any, *, method: str = "paper") -> Result:
    """b by the given method; "theory" is Eq. 14."""
    log_b = _log_index(d, n, width, method)
    _warn_outside(method, d=d, n=n, width=width)
    return exponential(log_b)


def required_width(d: int, n: int, accuracy: float, *, method: str = "paper") -> int:
    """The least width whose estimate reaches `accuracy`, from ½ up to but not including 1.

    This inverts the formula, which describes one training protocol. Another may need far less.

    >>> required_width(8, 2000, 0.95)
    1283
    """
    for name, value in ("d", d), ("n", n), ("accuracy", accuracy):
        if np.ndim(value) != 0:
            raise TypeError(f"{name} must be one number, but it is {value!r}")
    if floats(accuracy, "accuracy", 0.5, 1) == 1:
        raise ValueError("accuracy must be below 1, which the formula reaches at no finite width")

    def enough(width: int) -> bool:
        return bool(accuracy_from_log_index(_log_index(d, n, width, method)) >= accuracy)

    # Bisection on Python's integers: the answer can be far beyond float64.
    low, high = 0, 1
    while not enough(high):
        low, high = high, 2 * high**2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    _warn_outside(method, d=d, n=n, width=high)
    return high


def _log_index(d: Any, n: Any, width: Any, method: str) -> Any:
    one_of(METHODS)(method, "method")
    broadcast(d=floats(d, "d", 1, 1e15, whole=True), n=counts(n, "n"), width=counts(width, "width"))
    if method in FITTED_METHODS:
        coefficients = line_coefficients(d) if method == "paper" else table_coefficients(d)
        return log_corrected_index(n, width, coefficients)
    log_cells = log_approximate_regions if method == "theory" else log_max_regions
    return log_cells(d, width) - 2 * logarithm(n, "n")


def _warn_outside(method: str, **sizes: Any) -> None:
    if method not in FITTED_METHODS:
        return
    outside = []
    for name, (low, high) in TESTED_RANGES.items():
        values = counts(sizes[name], name)
        for value in values[(values < low) | (values > high)][:1]:
            outside.append(f"{name} = {value:g} is outside {low} to {high:,}")
    if outside:
        warnings.warn(
            f"method '{method}' is a fit, and extrapolates here: {'; '.join(outside)}",
            ExtrapolationWarning,
            stacklevel=3,
        )
