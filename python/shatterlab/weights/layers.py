"""Named tensors, as layers: a kernel and a bias each."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from shatterlab._arrays import Array, first_nonfinite, host_array, is_tensor
from shatterlab.weights.checkpoints import Tensors

# fc.weight, in_proj_weight, weight_ih_l0, dense.kernel, W1
KERNEL = re.compile(r"(.*?)(?<![^._])(weights?|kernels?|coefs?_?|w)([_\d][^.]*)?", re.IGNORECASE)
BIASES = (
    "bias",
    "biases",
    "b",
    "B",
    "Bias",
    "intercept",
    "intercepts",
    "intercept_",
    "intercepts_",
)
BIAS = re.compile(r"(.*\.)?bias")
REPARAMETRISED = re.compile(r"weight_(orig|g)$|parametrizations\.|lora_[AB]")
EMBEDDING = re.compile(r"(.*[._])?(emb(ed(ding)?s?)?(_[a-z]+)?|wte|wpe)", re.IGNORECASE)
POSITIONAL = re.compile(r"arr_(\d+)")


class IgnoredWeightsWarning(UserWarning):
    """A matrix is not named as a layer's kernel, and counts for nothing."""


@dataclass(frozen=True)
class Layer:
    """One layer of B networks of one shape. Without a bias of its own, it has one of zeros."""

    name: str
    kernel: Array  # (B, outputs, inputs, *window)
    bias: Array  # (B, outputs)

    @property
    def outputs(self) -> int:
        return int(self.kernel.shape[1])

    @property
    def inputs(self) -> int:
        return int(self.kernel.shape[2])

    @property
    def is_convolution(self) -> bool:
        return self.kernel.ndim > 3


def find_layers(tensors: Tensors, *, orphans: bool) -> tuple[list[Layer], bool]:
    """The layers as stored, and whether that is merely the order of the alphabet.

    Normalisation layers and buffers are no layers. `orphans` allows a bias without its kernel.
    """
    for name in filter(REPARAMETRISED.search, tensors):
        raise ValueError(
            f"{name} belongs to a pruned, normalised or adapted weight; "
            "fold that into the weight first, as with torch.nn.utils.prune.remove"
        )
    if tensors and all(map(POSITIONAL.fullmatch, tensors)):
        tensors = _name_by_position(tensors)
    layers, used = [], set()
    for name, tensor in tensors.items():
        if not (match := KERNEL.fullmatch(name)):
            continue
        before, word, after = match.groups("")
        bias = next((x for x in (before + b + after for b in BIASES) if x in tensors), None)
        used |= {name, bias}
        if tensor.ndim >= 2 and not _is_elementwise(tensor, tensors.get(bias or "")):
            label = before.rstrip("._") + after or name
            layers.append(_layer(label, tensors, name, bias, word.lower().startswith("kernel")))
    if not layers:
        found = ", ".join(list(tensors)[:8]) or "no arrays"
        raise ValueError(
            f"it has no layers: it holds {found}. A layer is a matrix or a convolution's kernel, "
            "named like fc1.weight, with a bias named like fc1.bias"
        )
    rest = {name: tensor for name, tensor in tensors.items() if name not in used}
    for name in [x for x in rest if BIAS.fullmatch(x) and rest[x].ndim == 1 and not orphans]:
        raise ValueError(
            f"{name} has no weight. If that is tied to another, the file does not say which: save "
            "with torch.save or safetensors' save_model, or give order= to do without that layer"
        )
    if ignored := [name for name, tensor in rest.items() if tensor.ndim == 2 and _is_float(tensor)]:
        message = f"not named as a layer's weight, and left out: {', '.join(ignored[:8])}"
        warnings.warn(message, IgnoredWeightsWarning, stacklevel=5)
    names = [name for name in tensors if name in used]
    return layers, names == sorted(names)


def _is_elementwise(weight: Any, bias: Any) -> bool:
    """As a LayerNorm over several axes is. A layer with one input or output may only look so."""
    return bias is not None and bias.shape == weight.shape and min(weight.shape) > 1


def _layer(label: str, tensors: Tensors, name: str, bias_name: str | None, keras: bool) -> Layer:
    kernel = _values(tensors[name], name)
    bias = None if bias_name is None else _values(tensors[bias_name], bias_name).ravel()
    # An embedding has a row for each input, as a Keras kernel has.
    flipped = keras or (bias is None and kernel.ndim == 2 and bool(EMBEDDING.fullmatch(label)))
    outputs = kernel.shape[-1 if flipped else 0] if bias is None else len(bias)
    if outputs == kernel.shape[-1] and (flipped or outputs != len(kernel)):
        kernel = np.moveaxis(kernel, (-1, -2), (0, 1))
    elif outputs != len(kernel):  # a transposed convolution
        kernel = kernel.swapaxes(0, 1)
    return Layer(label, kernel[None], (np.zeros(outputs) if bias is None else bias)[None])


def _values(tensor: Any, name: str) -> Array:
    if not _is_float(tensor):
        raise ValueError(
            f"{name} does not hold real floats; if it is quantised, dequantise it first"
        )
    if is_tensor(tensor):
        if tensor.is_meta:
            raise ValueError(f"{name} is on the meta device, and has no values")
        tensor = tensor.to_dense()
    array = host_array(tensor, name)
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    if (index := first_nonfinite(array)) is not None:
        raise ValueError(f"{name}{list(index)} is {array[index]}: its training diverged")
    return array


def _is_float(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() if is_tensor(tensor) else tensor.dtype.kind == "f")


def _name_by_position(tensors: Tensors) -> Tensors:
    """For np.savez(path, *arrays): each vector is the bias of the kernel beside it."""
    arrays = [tensors[name] for name in sorted(tensors, key=lambda name: int(name[4:]))]
    named: Tensors = {}
    layer = 0
    for array in arrays:
        layer += array.ndim >= 2
        name = f"{layer}.weight" if array.ndim >= 2 else f"{layer + (arrays[0].ndim < 2)}.bias"
        if name in named:
            raise ValueError("its arrays have no names, and several vectors follow one another")
        named[name] = array
    return named
