"""A proof that k planes make all 2^k regions, which no walk of the regions could reach in time."""

import numpy as np

from shatterlab.partition.arrangements import Doubles

PROJECTIONS = 200


def are_independent(rows: Doubles, box: Doubles | None) -> bool:
    """True only if the normals are independent, and the planes share a point of the open box.

    With R near a right inverse of A, ‖I − AR‖ ≤ ½ proves the rank. Then an exact solution lies
    within 2|R|·‖Ax + b‖ of any x. Each rounding error is bounded with a factor of two to spare.
    """
    k, d = len(rows), rows.shape[1] - 1
    if not 0 < k <= d:
        return False
    A, b = rows[:, :-1], rows[:, -1]
    rounding, tiny = (d + 2) * np.finfo(float).eps, np.finfo(float).tiny
    with np.errstate(all="ignore"):  # an overflow fails a comparison
        sizes = np.abs(A).max(axis=1)
        R = np.linalg.pinv(A / sizes[:, None]) / sizes
        defect = np.abs(np.eye(k) - A @ R) + rounding * (np.abs(A) @ np.abs(R))
        if not defect.sum(axis=1).max() < 0.49:
            return False
        if box is None:
            return True

        low, high = box
        x, margin = low / 2 + high / 2, (high - low) / 16
        for _ in range(PROJECTIONS):  # alternately onto the flat and into a smaller box
            x = x - R @ (A @ x + b)
            residual = np.abs(A @ x + b) + rounding * (np.abs(A) @ np.abs(x) + np.abs(b)) + tiny
            distance = 2 * np.abs(R).sum(axis=1) * residual.max()
            if ((low < x - distance) & (x + distance < high)).all():
                return True
            x = np.clip(x, low + margin, high - margin)
    return False
