"""The most float32 multiply-adds a second that one core, or one GPU, can do."""

import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
FLAGS = {"avx512": ["-march=x86-64-v4"], "avx2": ["-march=x86-64-v3"], "baseline": []}
SCRATCH = tempfile.TemporaryDirectory()


def of_core(instruction_set):
    """Measured now, with the kernels' own vectors."""
    program = Path(SCRATCH.name, instruction_set)
    if not program.exists():
        flags = ["-std=c++20", "-O3", f"-I{HERE.parent / 'csrc'}", f"-DSL_ISA={instruction_set}"]
        command = ["c++", *flags, *FLAGS[instruction_set], HERE / "peak.cpp", "-o", program]
        subprocess.run(command, check=True)
    return float(subprocess.check_output(program))


def of_gpu():
    """Float32 lanes times the highest clock, as NVIDIA rates a card."""
    import torch

    card = torch.cuda.get_device_properties(0)
    lanes = 64 if (card.major, card.minor) <= (8, 0) else 128
    query = ["nvidia-smi", "--query-gpu=clocks.max.sm", "--format=csv,noheader,nounits"]
    return card.multi_processor_count * lanes * 1e6 * int(subprocess.check_output(query).split()[0])
