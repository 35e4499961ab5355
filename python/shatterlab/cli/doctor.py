"""`shatterlab doctor`."""

import platform
from typing import Any

import numpy as np
import typer

from shatterlab import __version__, _core
from shatterlab._device import all_cores, choose_device, why_no_cuda
from shatterlab.cli import arguments as arg
from shatterlab.cli.output import print_facts, print_json
from shatterlab.network import Network
from shatterlab.partition import collisions, count_regions
from shatterlab.theory import max_regions
from shatterlab.training import random_dataset, train


def doctor(json: arg.Json = False) -> None:
    """Show the build, the processor and the GPUs, and check each back end on a tiny problem."""
    problem = why_no_cuda()
    gpus = [
        f"{name} (sm_{major}{minor}, {processors} multiprocessors, {memory / 2**30:.0f} GiB)"
        for name, major, minor, processors, memory in _core.Cuda.gpus()
    ]
    devices = ["cpu", *(f"cuda:{index}" for index in range(0 if problem else len(gpus)))]
    facts: dict[str, Any] = {
        "version": __version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "compiler": _core.COMPILER,
        "cuda_build": _core.CUDA_BUILD or None,
        "instruction_set": choose_device("cpu").name,
        "instruction_sets": _core.Cpu.instruction_sets(),
        "cores": all_cores(),
        "gpus": gpus,
        "cuda_problem": problem or None,
    }
    checks = {device: check_device(device) for device in devices}
    if json:
        print_json(facts | {"checks": checks})
    else:
        print_facts(facts | {f"check {name}": verdict for name, verdict in checks.items()})
    if set(checks.values()) != {"ok"}:
        raise typer.Exit(1)


def check_device(device: str) -> str:
    """Sets a gradient step and a collision count beside NumPy's, in both size regimes."""
    try:
        for d in 3, 40:
            X, y = random_dataset(d, 50)
            start = train(X, y, 20, max_epochs=0, device="cpu").networks[0]
            options: dict[str, Any] = {"optimizer": "sgd", "lr": 1, "batch_size": None}
            result = train(X, y, 20, init=start, max_epochs=1, device=device, **options)
            step = start.weights - result.networks[0].weights
            if not np.allclose(step, _gradient(start, X, y), rtol=0, atol=1e-6):
                return f"failed: a gradient at d = {d} differs from NumPy's"
            patterns = np.unique(X.astype(float) @ start.weights.T > 0, axis=0)
            if collisions(start, X, device=device).occupied != len(patterns):
                return f"failed: a collision count at d = {d} differs from NumPy's"
        if count_regions(
            (start.weights[:, :3], start.weights[:, 3]), box=None, device=device
        ) != max_regions(3, 20):
            return "failed: a region count differs from Eq. 12"
    except (RuntimeError, ValueError) as error:
        return f"failed: {error}"
    return "ok"


def _gradient(network: Network, X: Any, y: Any) -> Any:
    delta = (1 / (1 + np.exp(-network.logits(X))) - y) / len(y)
    active = X.astype(float) @ network.weights.T + network.bias > 0
    return network.out_weights[:, None] * (active.T @ (delta[:, None] * X))
