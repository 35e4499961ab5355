"""Rough costs of training, to balance work and to say how long it will take.

The constants were fitted to the shipped measurements. One run can be out by a factor of two.
"""

from typing import Any

import numpy as np

from shatterlab.theory.calibration import Calibration, log_bits, log_limits, uncapped_accuracy

CORE_RATE = 2e10  # of `epoch_cost` a second, on one 2 GHz core with AVX-512
POINT_UNITS = 64  # a point's shuffle, sigmoid and loss cost as much as this many units
STEP_POINTS = 8  # and the optimizer's step as much as this many points


def epoch_cost(d: Any, n: Any, width: Any, batch_size: int | None) -> Any:
    steps = np.ceil(n / (batch_size or n))
    return (d + 2.0) * (width + float(POINT_UNITS)) * (n + STEP_POINTS * steps)


def random_label_costs(d: Any, n: Any, width: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    """The cost of an epoch, and the epochs until the stopping rule is met."""
    model, (log_d, log_n, log_width) = Calibration.shipped(), np.log([d, n, width])
    live = width
    if options["l2"] == 0:  # dead units are then dropped, and the survival limit counts the rest
        survival = log_limits(model.limits, log_d, log_n, log_width)[-1]
        live = 1 / (1 / width + np.exp(-0.55 * survival) / 160)
    cost = epoch_cost(d, n, live, options["batch_size"])
    if options["patience"] is None:
        return cost, np.full(len(cost), np.inf)

    # Training is longest where the network can only just fit.
    log_rho = log_bits(model.limits, log_d, log_n, log_width) - log_n
    room = np.maximum((2 * uncapped_accuracy(log_rho, model.runaway) - 1) ** 2, 1e-9)
    rounds = 2.4 + 150 * d**-0.55 / (room**-0.7 + room**1.1)
    slowness = (np.minimum(options["batch_size"] or n, n) / 32 * 1e-3 / options["lr"]) ** 0.5
    return cost, options["patience"] * np.maximum(rounds * slowness, 1)
