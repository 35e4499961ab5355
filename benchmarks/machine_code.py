"""What the CUDA training kernels cost, read from the installed module. It needs no GPU.

Needs cuobjdump and nvdisasm: pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm
"""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

from shatterlab import _core
from timing import print_header, print_row

ARCHITECTURE = "sm_90"
LOOP_POINTS = 8  # in one turn of either loop of csrc/cuda/tile.cuh


def dump(option):
    """Each kernel's part of cuobjdump's output, by its mangled name."""
    folders = [*Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin"), os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, folders))}
    command = ["cuobjdump", option, "-arch", ARCHITECTURE, _core.__file__]
    text = subprocess.check_output(command, env=environment, text=True)
    _, *parts = re.split(r"Function(?: :)? (\w+)", text)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def inner_loops(code):
    """(multiply-adds, instructions) of each loop that holds no other, the most arithmetic first."""
    lines = [(int(at, 16), text) for at, text in re.findall(r"/\*([0-9a-f]{4,})\*/ +(.*?);", code)]
    jumps = [(re.search(r"BRA .*0x(\w+)", text), at) for at, text in lines]
    loops = [(int(to[1], 16), at) for to, at in jumps if to and int(to[1], 16) < at]
    bodies = [
        [text for at, text in lines if start <= at <= end]
        for start, end in loops
        if sum(start <= low and high <= end for low, high in loops) == 1
    ]
    return sorted(((sum("FFMA" in x for x in body), len(body)) for body in bodies), reverse=True)


def resident_warps(registers):
    """Each quarter of a multiprocessor has 16,384 registers, given out 256 at a time."""
    return 4 * min(16, 16_384 // (256 * -(-registers // 8)))


def main():
    usage, code = dump("--dump-resource-usage"), dump("--dump-sass")
    rows = []
    for name, text in usage.items():
        if shape := re.search(r"train_residentILi(\d+)ELi(\d+)", name):
            d, units = map(int, shape.groups())
            registers, stack = (int(re.search(rf"{x}:(\d+)", text)[1]) for x in ("REG", "STACK"))
            useful, issued = map(sum, zip(*inner_loops(code[name])[:2], strict=True))
            each = f"{issued / (units * LOOP_POINTS):.1f}", f"{useful / issued:.0%}"
            rows.append((d, units, registers, stack, resident_warps(registers), *each))
    resources = "registers", "spilled bytes", "warps an SM"
    print_header("d up to", "units a thread", *resources, "instructions a pair", "multiply-adds")
    for row in sorted(rows):
        print_row(*row)


if __name__ == "__main__":
    main()
