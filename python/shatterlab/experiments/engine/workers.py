"""Where tasks run: threads of this process, or the workers of a Dask cluster."""

import functools
import threading
import uuid
from collections.abc import Hashable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from shatterlab import _core
from shatterlab._device import check_device, choose_device
from shatterlab.experiments.engine.tasks import Outcome, Task, Work


class Workers(Protocol):
    seconds: float  # that a task should take

    def slots(self) -> list[Hashable]:
        """A name for each task that can run at once. A cluster's come and go."""

    def submit(self, slot: Any, task: Task, busy: int) -> Future[Outcome]:
        """`busy` slots will be at work, this one among them."""


class Threads:
    """A thread for each core, or for each GPU. The kernels release the GIL."""

    seconds = 1.5

    def __init__(self, work: Work, device: Any, threads: int | None, cleanup: ExitStack) -> None:
        target = choose_device(device, threads)
        self._work, self._cores = work, target.threads
        if not target.is_gpu:
            self._devices = ["cpu"] * target.threads
        elif ":" in str(device):
            self._devices = [str(device)]
        else:
            self._devices = [f"cuda:{i}" for i in range(len(_core.Cuda.gpus()))]
        self._pool = cleanup.enter_context(ThreadPoolExecutor(len(self._devices)))
        self._closing = threading.Event()
        cleanup.callback(self._closing.set)

    def slots(self) -> list[Hashable]:
        return list(range(len(self._devices)))

    def submit(self, slot: int, task: Task, busy: int) -> Future[Outcome]:
        threads = max(1, self._cores // busy)  # idle cores can help with a large batch size
        call = functools.partial(self._work, device=self._devices[slot], threads=threads)
        return self._pool.submit(call, task, progress=self._poll)

    def _poll(self, done: float, total: int) -> None:
        if self._closing.is_set():
            raise CancelledError


class Cluster:
    """A slot for each thread of each worker. Dask runs a dead worker's task again elsewhere."""

    seconds = 15.0  # a run's state crosses the network twice for each task

    def __init__(
        self, work: Work, client: Any, device: Any, threads: int | None, cleanup: ExitStack
    ) -> None:
        self._client = client
        call = functools.partial(work, device=str(device), threads=threads or 1, progress=False)
        # A zoo's work holds its data. As a task's result, that reaches each worker only once.
        self._call = self._send("work", _unbox, _Box(call))
        self._sent: set[Any] = {self._call}
        cleanup.callback(lambda: [future.release() for future in list(self._sent)])

    def slots(self) -> list[Hashable]:
        threads = self._client.nthreads()
        return [(worker, i) for worker, count in threads.items() for i in range(count)]

    def submit(self, slot: tuple[str, int], task: Task, busy: int) -> Future[Outcome]:
        from distributed import KilledWorker

        where = {"workers": [slot[0]], "allow_other_workers": True}
        remote = self._send("task", _perform, self._call, _Box(task), **where)
        local: Future[Outcome] = Future()
        self._sent.add(remote)

        def fetch(_: Any) -> None:
            try:
                local.set_result(remote.result())
            except (KilledWorker, CancelledError) as error:
                local.set_exception(ConnectionError(f"the cluster gave up a task: {error}"))
            except BaseException as error:
                local.set_exception(error)
            self._sent.discard(remote)

        remote.add_done_callback(fetch)
        return local

    def _send(self, name: str, *call: Any, **options: Any) -> Any:
        import dask

        # Data is in the graph on purpose: scattered, it would die with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"}):
            return self._client.submit(
                *call, key=f"shatterlab-{name}-{uuid.uuid4().hex}", **options
            )


class _Box:
    """Dask would take a dataclass apart, to look for futures in it."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _unbox(box: _Box) -> Any:
    return box.content


def _perform(call: Any, task: _Box) -> Any:
    return call(task.content)


def check_executor(executor: Any, device: Any, threads: int | None) -> None:
    if executor is None:
        choose_device(device, threads)
    elif isinstance(executor, str) or hasattr(executor, "nthreads"):
        check_device(device)  # this machine need not have what the workers have
        choose_device("cpu", threads)
    else:
        raise TypeError(
            f"executor must be None, a Dask Client or a scheduler's address, but it is {executor!r}"
        )


@contextmanager
def connect(work: Work, executor: Any, device: Any, threads: int | None) -> Iterator[Workers]:
    with ExitStack() as cleanup:
        if executor is None:
            yield Threads(work, device, threads, cleanup)
            return
        if isinstance(executor, str):
            try:
                from distributed import Client
            except ImportError as error:
                raise ValueError('a scheduler needs Dask: install the extra "cluster"') from error
            executor = cleanup.enter_context(Client(executor, set_as_default=False))
        yield Cluster(work, executor, device, threads, cleanup)
