"""Watching a torch module's ReLUs as it runs. Importing this imports torch."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from shatterlab._arrays import real_array, require_finite

Patterns = list[tuple[str, NDArray[np.bool_]]]

RELUS = {
    torch.relu,
    torch.relu_,
    torch.Tensor.relu,
    torch.Tensor.relu_,
    torch.nn.functional.relu,
    torch.nn.functional.relu_,
}


def read_inputs(module: Any, X: Any) -> Any:
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"module must be a torch module, but its type is {type(module).__name__}")
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise TypeError(
            "module holds TorchScript, whose ReLUs cannot be watched; pass the original"
        )
    if not torch.is_tensor(X):
        array = real_array(X, "X")
        X = torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))
    if X.ndim == 0 or len(X) == 0:
        raise ValueError(f"X must have a row for each point, but its shape is {tuple(X.shape)}")
    require_finite(X, "X")
    return X.detach()


class _Watcher(torch.overrides.TorchFunctionMode):
    """Sees every torch function called, which a hook on ReLU modules would not."""

    def __init__(self) -> None:
        self.inside: list[str] = []
        self.seen: list[tuple[str, Any]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in RELUS:
            value = args[0] if args else kwargs["input"]
            name = self.inside[-1] if self.inside else "relu"
            if value.isnan().any():
                raise ValueError(f"module feeds NaN to its ReLU '{name}'")
            self.seen.append((name, value > 0))
        return func(*args, **(kwargs or {}))


@contextmanager
def tracing(module: torch.nn.Module) -> Iterator[Callable[[Any], Patterns]]:
    """Yields a function from inputs to each ReLU's name and bits, then restores the module."""
    watcher = _Watcher()
    tensors = [*module.parameters(), *module.buffers()]
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), None)
    looks_up = any(
        isinstance(part, torch.nn.Embedding | torch.nn.EmbeddingBag) for part in module.modules()
    )

    def run(inputs: Any) -> Patterns:
        if like is not None:
            indices = looks_up and not inputs.is_floating_point()
            inputs = inputs.to(like.device, inputs.dtype if indices else like.dtype)
        watcher.seen = []
        with watcher:
            module(inputs.clone())  # an in-place ReLU may come first
        return _name_patterns(watcher.seen, len(inputs))

    with ExitStack() as undo, torch.no_grad():
        for path, part in module.named_modules():
            name = path if isinstance(part, torch.nn.ReLU) and path else f"{path}.relu".lstrip(".")
            undo.enter_context(
                part.register_forward_pre_hook(lambda *_, n=name: watcher.inside.append(n))
            )
            undo.enter_context(
                part.register_forward_hook(lambda *_: watcher.inside.__delitem__(-1))
            )
            undo.callback(setattr, part, "training", part.training)
            for key, buffer in part.named_buffers(recurse=False):
                undo.callback(setattr, part, key, buffer)
                setattr(part, key, buffer.clone())  # some modules count or adapt even in evaluation
        module.eval()
        yield run


def _name_patterns(seen: list[tuple[str, Any]], n: int) -> Patterns:
    if not seen:
        raise ValueError("module calls no ReLU")
    calls: Counter[str] = Counter()
    patterns = []
    for name, bits in seen:
        if bits.shape[:1] != (n,):
            raise ValueError(
                f"module gives its ReLU '{name}' the shape {tuple(bits.shape)} for {n} points; "
                "the points must lie along the first axis"
            )
        calls[name] += 1
        label = name if calls[name] == 1 else f"{name} #{calls[name]}"
        patterns.append((label, bits.reshape(n, -1).cpu().numpy()))
    return patterns
