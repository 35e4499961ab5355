"""The shapes of a zoo's networks, whose parameters lie kernel then bias, layer by layer."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

WINDOW, STRIDE = 3, 2  # of the paper's convolutions, which have no padding

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Architecture:
    """`depth` hidden layers of `width` units or filters. A CNN then averages over the image."""

    model: str
    inputs: Shape
    depth: int
    width: int
    outputs: int

    @classmethod
    def of(cls, settings: dict[str, Any], width: int) -> Self:
        model, classes = settings["model"], len(settings["classes"])
        outputs = 1 if (model, classes) == ("mlp", 2) else classes
        return cls(model, tuple(settings["inputs"]), settings["depth"], int(width), outputs)

    @property
    def kernels(self) -> list[Shape]:
        """As torch has them."""
        window = (WINDOW, WINDOW) if self.model == "cnn" else ()
        units = [self.inputs[0], *[self.width] * self.depth]
        return [(out, into, *window) for into, out in pairwise(units)] + [
            (self.outputs, self.width)
        ]

    @property
    def sizes(self) -> list[int]:
        return [size for shape in self.kernels for size in (math.prod(shape), shape[0])]

    @property
    def parameters(self) -> int:
        return sum(self.sizes)

    @property
    def multiplications(self) -> int:
        """For one input, going forward."""
        sides, total = self.inputs[1:], self.width * self.outputs
        for shape in self.kernels[:-1]:
            sides = tuple((side - WINDOW) // STRIDE + 1 for side in sides)
            if min(sides, default=1) < 1:
                raise ValueError(
                    f"images of {self.inputs[1:]} are too small for depth = {self.depth}, "
                    f"which needs {2 ** (self.depth + 1) - 1} pixels a side"
                )
            total += math.prod(shape) * math.prod(sides)
        return total

    def split(self, flat: Any) -> list[tuple[Any, Any]]:
        """Each layer's kernels and biases, from an array or a tensor of shape (B, parameters)."""
        layers, at = [], 0
        for shape in self.kernels:
            end = at + math.prod(shape)
            layers.append((flat[:, at:end].reshape(-1, *shape), flat[:, end : end + shape[0]]))
            at = end + shape[0]
        return layers
