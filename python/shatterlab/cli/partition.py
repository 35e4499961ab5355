"""`shatterlab regions` and `shatterlab collisions`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from shatterlab import partition, theory
from shatterlab._device import require_memory
from shatterlab._seeds import check_seed
from shatterlab.cli import arguments as arg
from shatterlab.cli.output import print_facts, print_json
from shatterlab.network import Network
from shatterlab.partition.regions import alternate, bounded
from shatterlab.training import random_dataset

Saved = Annotated[Path | None, typer.Argument(help="A file from Network.save.", show_default=False)]
D = Annotated[int | None, typer.Option("-d", min=1, help="The dimension of random planes.")]
Width = Annotated[int | None, typer.Option(min=0, help="How many random planes: Gaussian w and b.")]
Central = Annotated[bool, typer.Option("--central", help="Give random planes zero biases.")]


def regions(
    box: Annotated[
        str, typer.Option(metavar="LOW,HIGH|none", help="The box on every axis, or none for R^d.")
    ],
    network: Saved = None,
    d: D = None,
    width: Width = None,
    central: Central = False,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Estimate, with an interval.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Count even if it takes days.")] = False,
    seed: arg.Seed = 0,
    device: arg.Device = "auto",
    threads: arg.Threads = None,
    json: arg.Json = False,
) -> None:
    """Count the regions of a saved network's hidden planes, or of random ones."""
    planes = _planes(network, d, width, central, seed)
    width, d = planes[0].shape
    sides = _box(box)
    facts: dict[str, Any] = {"d": d, "width": width, "box": sides or f"R^{d}"}
    options: dict[str, Any] = {"device": device, "threads": threads, "progress": True}
    try:
        if estimate:
            found = asdict(partition.estimate_regions(planes, box=sides, seed=seed, **options))
            facts |= {"regions": found.pop("value")} | found
        elif sides:
            facts["regions"] = partition.count_regions(planes, box=sides, force=force, **options)
        else:
            whitney = partition.whitney_numbers(planes, force=force, **options)
            facts |= {"regions": sum(whitney), "bounded_regions": bounded(whitney)}
            facts |= {"whitney_numbers": whitney, "characteristic_polynomial": alternate(whitney)}
    except ValueError as error:
        advice = str(error).replace("estimate_regions", "--estimate")
        raise ValueError(advice.replace("force=True", "--force")) from error
    facts["max_regions"] = theory.max_regions(d, width)
    (print_json if json else print_facts)(facts)


def collisions(
    network: Saved = None,
    d: D = None,
    width: Width = None,
    central: Central = False,
    n: Annotated[int, typer.Option("-n", help="Random points in the unit cube.")] = 1000,
    seed: arg.Seed = 0,
    device: arg.Device = "auto",
    threads: arg.Threads = None,
    json: arg.Json = False,
) -> None:
    """Measure how points share the cells of a saved network's hidden planes, or of random ones."""
    planes = _planes(network, d, width, central, seed)
    width, d = planes[0].shape
    X, y = random_dataset(d, n, seed)
    found = partition.collisions(planes, X, y, device=device, threads=threads, progress=True)
    numbers = {name: value for name, value in vars(found).items() if np.isscalar(value)}
    facts = {"d": d, "width": width} | numbers
    if json:
        print_json(facts | {"occupancy": found.occupancy.tolist()})
    else:
        print_facts(facts | {"fullest_cell": len(found.occupancy) - 1})


def _planes(
    network: Path | None, d: int | None, width: int | None, central: bool, seed: int
) -> tuple[Any, Any]:
    if network is not None and d is None and width is None and not central:
        loaded = Network.load(network)
        return loaded.weights, loaded.bias
    if network is not None or d is None or width is None:
        raise ValueError("give either a saved network, or -d and --width for random planes")
    require_memory(24.0 * width * (d + 1), f"--width {width:,} at -d {d:,}")
    rows = np.random.default_rng(check_seed(seed, "seed")).normal(size=(width, d + 1))
    return rows[:, :-1], None if central else rows[:, -1]


def _box(text: str) -> list[float] | None:
    if text.lower() == "none":
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"--box takes LOW,HIGH such as 0,1, or none, not {text!r}") from None
    return [low, high]
