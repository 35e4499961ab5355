"""The emulator has to be able to fail."""

import math
import re
import shutil

import numpy as np
import pytest

import shatterlab as sl
from reference import assert_matches_torch
from shatterlab import _core
from simt import build


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("warp", "divergent warp collective"),
        ("barrier", "divergent barrier"),
        ("alignment", "misaligned"),
        ("pointer", "host pointer"),
        ("grid", "empty grid"),
        ("shared", "without the opt-in"),
    ],
)
def test_rejects_what_hardware_would(how, message):
    with pytest.raises(RuntimeError, match=message):
        build.load().misbehave(how)


def test_fresh_shared_and_global_memory_are_nan():
    assert all(map(math.isnan, build.load().misbehave("fresh")))


@pytest.mark.parametrize(
    ("kernel", "barrier", "d"),
    [
        ("resident.cuh", r"__syncthreads\(\);  // the first tile has arrived", 3),
        ("spanning.cuh", r"__syncthreads\(\);  // every warp has read v", 40),
    ],
)
def test_catches_a_removed_barrier(kernel, barrier, d, tmp_path, monkeypatch):
    def check(module):
        monkeypatch.setattr(_core, "Cuda", module.Cuda)
        for reverse in False, True:
            module.configure(reverse, 0)
            assert_matches_torch(*sl.random_dataset(d, 70), 300, "cuda", max_epochs=1)

    check(build.load())
    csrc = shutil.copytree(build.ROOT / "csrc", tmp_path / "csrc")
    source, removed = re.subn(barrier, "", (csrc / "cuda" / kernel).read_text())
    assert removed == 1
    (csrc / "cuda" / kernel).write_text(source)
    broken = build.load(csrc)
    with pytest.raises(AssertionError):
        check(broken)


def test_order_and_time_slices_change_no_bit(monkeypatch):
    module = build.load()
    monkeypatch.setattr(_core, "Cuda", module.Cuda)
    X, y = zip(*(sl.random_dataset(d, 100) for d in (2, 10, 40)), strict=True)
    states, polls = [], []
    for reverse, barrier_cycles in (False, 0), (True, 10**8), (False, 3 * 10**7):
        module.configure(reverse, barrier_cycles)
        calls = []
        result = sl.train(
            X, y, 200, max_epochs=3, device="cuda", progress=lambda *_, c=calls: c.append(1)
        )
        states.append(result._state)
        polls.append(len(calls))
    assert polls[1] > polls[0] + 5, "the work was not sliced"
    for state in states[1:]:
        for name in "params", "first", "second", "progress":
            assert np.array_equal(getattr(state, name), getattr(states[0], name))
