"""A real Dask cluster on loopback."""

import os
import threading

import pandas as pd
import pytest

import shatterlab as sl
from commands import run
from shatterlab.experiments.engine.workers import Cluster
from sweeping import assert_same_runs, die_in_a_resumed_task, spy_on_tasks, wait_for

distributed = pytest.importorskip("distributed")  # the GPU check can do without it

GRID = {"d": [2, 3], "n": [30, 300], "width": 300, "repeats": 2, "device": "cpu"}
GRID |= {"max_epochs": 12, "patience": None}

# Dask leaves its sockets to the collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


def local_cluster(**options):
    return distributed.LocalCluster(
        host="127.0.0.1", dashboard_address="127.0.0.1:0", threads_per_worker=1, **options
    )


def test_a_worker_is_killed_midway_and_none_can_see_the_store(tmp_path, monkeypatch):
    expected = sl.sweep(**GRID, store=tmp_path / "local")
    monkeypatch.setattr(Cluster, "seconds", 0)  # a task is one epoch, however fast the processor
    seen = spy_on_tasks(monkeypatch)
    (tmp_path / "workers").mkdir()
    with local_cluster(n_workers=2) as cluster, distributed.Client(cluster) as client:
        victim, _ = client.run(os.chdir, tmp_path / "workers")
        client.run(die_in_a_resumed_task, workers=[victim])
        monkeypatch.chdir(tmp_path)
        runs = sl.sweep(**GRID, store="remote", executor=client)
        assert victim not in client.nthreads()
    assert_same_runs(runs, expected)
    assert len(pd.read_parquet(tmp_path / "remote")) == len(expected)
    assert seen == []
    assert list((tmp_path / "workers").iterdir()) == []


def test_the_command_waits_for_a_worker_and_passes_on_its_errors(tmp_path):
    with local_cluster(n_workers=0, processes=False, protocol="tcp://") as cluster:

        def join_late():
            wait_for((tmp_path / "options.parquet").exists)
            cluster.scale(1)

        threading.Thread(target=join_late).start()
        line = f"sweep -d 2 -n 100 --width 100 --max-epochs 5 --store {tmp_path}"
        line += f" --scheduler {cluster.scheduler_address}"
        run(f"{line} --repeats 2 --device cpu")
        assert "cuda:99" in run(f"{line} --device cuda:99", status=2).stderr
    expected = sl.sweep(
        2, 100, 100, store=tmp_path / "_local", repeats=2, max_epochs=5, device="cpu"
    )
    assert_same_runs(sl.load_sweep(tmp_path), expected)
