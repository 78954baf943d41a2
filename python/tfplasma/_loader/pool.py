"""The trainer's side of a Loader that has workers."""

from __future__ import annotations

import contextlib
import itertools
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfplasma import _native
from tfplasma._elements import Names
from tfplasma._errors import OutOfRange, PlasmaObjectNotFound, ProducerFailed
from tfplasma._loader import batches, failures, parcel
from tfplasma._loader.backend import Progress
from tfplasma._loader.maker import Recipe
from tfplasma._loader.supervisor import Settings
from tfplasma._private_store import DEFAULT_CAPACITY
from tfplasma._protocol import CURRENT_EPOCH, Action, Kind
from tfplasma._store import StoreProcess
from tfplasma._tensors import Array

_LEAST_BATCHES_AHEAD = 8
_DEATH_SECONDS = 1
_WORKER_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "PYTHONUNBUFFERED": "1"}
_WORKER_DEFAULTS = {
    # The workers fill the cores themselves, and threads would not survive their fork.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # By default the allocator returns each freed batch to the system, and must fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "TF_CPP_MIN_LOG_LEVEL": "3",
}
_iterator_numbers = itertools.count(1)


def _build(names: Names, arrays: list[Array], _indices: object, _keys: object) -> Any:
    return batches.rebuild(names, arrays)


class Pool:
    """A `Backend` with worker processes. With no `socket`, it also runs a store of its own."""

    def __init__(self, recipe: Recipe, workers: int, socket: str) -> None:
        self._recipe, self._owner = recipe, os.getpid()
        self.queue_name = f"loader-{os.getpid()}-{secrets.token_hex(3)}"
        with contextlib.ExitStack() as cleanup:
            recipe_file = parcel.pack(recipe)
            try:
                if not socket:
                    store = StoreProcess(DEFAULT_CAPACITY, ["--log-level", "error"])
                    cleanup.callback(store.stop)
                    socket = store.socket
                self.socket = os.path.abspath(socket)
                settings = self._open_queue(workers, recipe_file)
                cleanup.callback(self._delete_queue)
                self._start_supervisor(settings, cleanup)
            finally:
                os.close(recipe_file)
            self._cleanup = cleanup.pop_all()

    def _open_queue(self, workers: int, recipe_file: int) -> Settings:
        self._client = _native.Client(os.fsencode(self.socket))
        ahead, name = max(2 * workers, _LEAST_BATCHES_AHEAD), self.queue_name.encode()
        # It is private, so it ends with this process even in a store that others share.
        declared = _native.queue_spec(int(Kind.SEQUENCE), name, True, 0, ahead, 0, 0, [])
        incarnation, _ = _native.queue_open(self._client, declared, False, -1)
        path = [os.fspath(folder) for folder in sys.path]
        settings = Settings(
            path,
            sys.argv,
            self.socket,
            self.queue_name,
            incarnation,
            workers,
            self._owner,
            recipe_file,
        )
        self._spec = settings.spec()
        return settings

    def _delete_queue(self) -> None:
        with contextlib.suppress(ConnectionError, PlasmaObjectNotFound, TimeoutError):
            _native.queue_control(self._client, self._spec, int(Action.DELETE), 0, b"", 1000)

    def _start_supervisor(self, settings: Settings, cleanup: contextlib.ExitStack) -> None:
        read_end, write_end = os.pipe()
        with open(read_end, "rb") as readiness:
            try:
                # A session of its own keeps the terminal's Ctrl-C from the workers.
                supervisor = subprocess.Popen(
                    settings._replace(ready_pipe=write_end).command(),
                    stdin=subprocess.DEVNULL,
                    env=_WORKER_DEFAULTS | os.environ | _WORKER_ENVIRONMENT,
                    pass_fds=[settings.recipe_file, write_end],
                    start_new_session=True,
                )
            finally:
                os.close(write_end)
            cleanup.callback(supervisor.wait)
            cleanup.callback(_kill_group, supervisor.pid)
            if readiness.read(len(b"ready")) != b"ready":
                raise ProducerFailed("the Loader's workers did not start: see their output above")

    def plan(self, seed: int, epoch: int, batch: int) -> None:
        recipe = self._recipe
        _native.queue_plan(
            self._client, self._spec, recipe.length, recipe.strands, seed, epoch, batch
        )

    def read_pass(self) -> Iterator[Any]:
        number, epoch = next(_iterator_numbers), CURRENT_EPOCH
        try:
            while True:
                request = (1, False, False, epoch, 0, number, 0)
                epoch, batch = _native.queue_take(self._client, self._spec, request, -1, _build)
                yield batch
                del batch
        except OutOfRange:
            return
        except ProducerFailed as error:
            raise failures.from_text(str(error)) from None
        finally:
            _native.queue_leave(self._client, self._spec, 0, number)

    def components(self) -> list[_native.Component]:
        return _native.queue_open(self._client, self._spec, True, -1)[1]

    def progress(self) -> Progress:
        return Progress(*_native.queue_progress(self._client, self._spec))

    def close(self) -> None:
        if os.getpid() == self._owner:  # A forked child leaves its parent's workers alone.
            self._cleanup.close()


def _kill_group(leader: int) -> None:
    """Kill the supervisor and its workers, and wait until they have let go of the store."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
    deadline = time.monotonic() + _DEATH_SECONDS
    # The workers are not our children, so no call can wait for them.
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        while _runs_in_group(pid, leader) and time.monotonic() < deadline:
            time.sleep(0.001)


def _runs_in_group(pid: int, leader: int) -> bool:
    try:
        return os.getpgid(pid) == leader and "\nState:\tZ" not in _status_of(pid)
    except OSError:
        return False


def _status_of(pid: int) -> str:
    return Path(f"/proc/{pid}/status").read_text(errors="replace")
