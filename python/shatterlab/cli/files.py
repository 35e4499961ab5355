"""The files that commands write. Each path is checked before the work starts."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shatterlab._files import require_writable, write_atomically

PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_output(path: Path | None, option: str, *inputs: Path | None) -> None:
    if path is None:
        return
    if option == "--plot" and path.suffix.lower() not in PICTURES:
        raise ValueError(f"--plot takes a name that ends in one of {', '.join(PICTURES)}: {path}")
    require_writable(path, option)
    if any(source and source.resolve() == path.resolve() for source in inputs):
        raise ValueError(f"{option} would overwrite {path}, which this command also uses")


def check_outside(path: Path | None, option: str, stores: list[Path]) -> None:
    check_output(path, option, *stores)
    if path and path.resolve().parent in map(Path.resolve, stores) and path.name[0] != "_":
        raise ValueError(f"{option} must be outside the store, or pandas could no longer read that")


@contextmanager
def picture(path: Path, panels: int = 1, size: tuple[float, float] = (6, 6.4)) -> Iterator[Any]:
    """Yields a row of Axes, with no need of a screen, and then writes the file."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(panels * size[0], size[1]), layout="constrained")
    yield figure.subplots(1, panels, squeeze=False)[0]
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=130, bbox_inches="tight")
    write_atomically(path, content.getvalue())
