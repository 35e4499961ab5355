"""Rough costs of training, for balancing work and for saying how long it will take."""

from typing import Any

import numpy as np

CORE_RATE = 2e10


def epoch_cost(d: Any, n: Any, width: Any, batch_size: Any) -> Any:
    """In about the time of one point, unit and coordinate."""
    return (d + 2.0) * (width + 64.0) * (n + 8 * np.ceil(n / (batch_size or n)))


def likely_epochs(d: Any, n: Any, width: Any, patience: int | None) -> Any:
    return np.full(np.shape(n), np.inf if patience is None else 20.0 * patience)
