"""Where work runs, and whether it fits there."""

import os
import re
import sys
from dataclasses import dataclass
from typing import Any

from shatterlab import _core
from shatterlab._options import integer

MAX_THREADS = 4096


@dataclass(frozen=True)
class Device:
    kernels: _core.Cpu | _core.Cuda
    name: str  # the instruction set, or the GPU's model
    threads: int

    @property
    def is_gpu(self) -> bool:
        return not isinstance(self.kernels, _core.Cpu)

    @property
    def label(self) -> str:
        return f"{'cuda' if self.is_gpu else 'cpu'} ({self.name})"

    def require_memory(self, size: float, what: str) -> None:
        """Refuses `what` if the GPU lacks `size` bytes."""
        if not isinstance(self.kernels, _core.Cpu):
            _require(size, self.kernels.free_memory(), what, "the GPU has {} free")


def wants_cpu(device: object) -> bool:
    return str(device) == "cpu"


def check_device(device: Any) -> re.Match[str]:
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(device))
    if match is None:
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', but it is {device!r}")
    return match


def choose_device(device: Any, threads: Any = None, points_gpu: int | None = None) -> Device:
    """`points_gpu` is the GPU that holds the points, if one does."""
    count = all_cores() if threads is None else integer(1, MAX_THREADS)(threads, "threads")
    match = check_device(device)
    if wants_cpu(device) or (match[0] == "auto" and points_gpu is None and why_no_cuda()):
        cpu = _core.Cpu(count)
        return Device(cpu, cpu.name, count)

    if reason := why_no_cuda():
        cause = "X is on a GPU" if match[0] == "auto" else f"device is '{device}'"
        raise CudaUnavailableError(f"{cause}, but {reason}. Pass device='cpu' to do without")
    torch = sys.modules.get("torch")
    if match[1] is not None:
        index = int(match[1])
    elif points_gpu is not None:
        index = points_gpu
    else:
        index = torch.cuda.current_device() if torch and torch.cuda.is_initialized() else 0
    gpus = _core.Cuda.gpus()
    if index >= len(gpus):
        raise ValueError(f"device is '{device}', but the GPUs are numbered 0 to {len(gpus) - 1}")
    if points_gpu not in (None, index):
        raise ValueError(f"device is '{device}', but X is on cuda:{points_gpu}")
    stream = None
    if torch and points_gpu is not None:
        stream = torch.cuda.current_stream(index).cuda_stream
    return Device(_core.Cuda(index, stream), gpus[index][0], count)


class CudaUnavailableError(ValueError, RuntimeError):
    """A GPU was asked for, and none can be used."""


def why_no_cuda() -> str:
    """Empty if a GPU can be used."""
    return _core.Cuda.why_unusable()


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def require_memory(size: float, what: str) -> None:
    """Refuses `what` if `size` bytes are more than the machine has."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    _require(size, total, what, "this machine has {}")


def _require(size: float, limit: float, what: str, has: str) -> None:
    if size > limit:
        raise ValueError(
            f"{what} would need {size / 1e9:,.1f} GB of memory, "
            f"but {has.format(f'{limit / 1e9:,.1f} GB')}"
        )
