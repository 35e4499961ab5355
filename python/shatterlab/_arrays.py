"""Users' arrays, whatever they come as: NumPy, torch or nested lists. None is ever modified."""

import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Integers = NDArray[np.int64]


def is_tensor(value: object) -> bool:
    # Whoever holds a tensor has imported torch already.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def on_gpu(value: Any) -> bool:
    return is_tensor(value) and value.is_cuda


def library_of(array: Any) -> Any:
    """torch or NumPy, for the functions that both spell alike."""
    return sys.modules["torch"] if is_tensor(array) else np


def cast(array: Any, dtype: str) -> Any:
    """Copies only if the type changes. A value too large for it becomes infinite."""
    if is_tensor(array):
        return array.to(getattr(library_of(array), dtype))
    with np.errstate(over="ignore"):
        return array.astype(dtype, copy=False)


def host_array(value: Any, name: str) -> Array:
    if is_tensor(value):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()  # exact, and NumPy has no bfloat16
        value = value.numpy(force=True)
    elif isinstance(value, list | tuple) and value and is_tensor(value[0]):
        value = [host_array(item, name) for item in value]
    elif isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or remove them")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows differ in length") from error


def real_array(value: Any, name: str, *, exact: bool = False) -> Array:
    """An array of booleans, integers or floats. If `exact`, float64 must hold every one."""
    array = host_array(value, name)
    if array.dtype == object and all(isinstance(x, numbers.Real | np.bool_) for x in array.flat):
        try:
            floats = array.astype(np.float64)
        except OverflowError as error:
            raise ValueError(f"{name} holds a number too large for float64") from error
        if exact:
            _require_unrounded(array, name)
        return floats
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but its type is {array.dtype}")
    if exact and array.dtype.kind in "iu":
        _require_unrounded(array[(array > 2**53) | (array < -(2**53))].astype(object), name)
    elif exact and array.itemsize > 8:
        _require_unrounded(array, name)
    return array


def _require_unrounded(values: Array, name: str) -> None:
    for value in values.flat:
        if value == value and float(value) != value:
            raise ValueError(
                f"{name} holds {value}, which float64 would round; to accept that, pass floats"
            )


def first_nonfinite(array: Any) -> tuple[int, ...] | None:
    library = library_of(array)
    finite = library.isfinite(array)
    return None if finite.all() else tuple(library.argwhere(~finite)[0].tolist())


def require_finite(array: Any, name: str, owner: str | None = None) -> None:
    index = first_nonfinite(array)
    if index is not None:
        value = float(array[index])
        raise ValueError(f"{owner or name} must be finite, but {name}{list(index)} is {value}")


def offsets_of(sizes: Any) -> Integers:
    """Where each part starts, when parts of these sizes lie end to end."""
    ends: Integers = np.cumsum(sizes, dtype=np.int64)
    return ends - np.asarray(sizes, dtype=np.int64)


def batch_length(lengths: dict[str, int]) -> int:
    """The length that named sequences share. One of length 1 stands for a scalar."""
    longer = {name: length for name, length in lengths.items() if length != 1}
    if len(set(longer.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in longer.items())
        raise ValueError(f"sequences pair up, so they must have one length, but {listed}")
    return next(iter(longer.values()), 1)
