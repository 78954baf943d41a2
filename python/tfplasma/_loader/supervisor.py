"""A fresh interpreter that loads the source once, and keeps a number of workers running.

The trainer cannot be forked safely while TensorFlow runs in it, and `multiprocessing`'s spawn would
run the user's script again.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import fcntl
import functools
import gc
import json
import mmap
import os
import signal
import stat
import sys
import threading
import traceback
import warnings
from typing import Any, NamedTuple, NoReturn

from tfplasma import _native
from tfplasma._errors import PlasmaObjectNotFound, StreamWarning
from tfplasma._loader import maker, parcel
from tfplasma._loader.maker import Recipe
from tfplasma._loader.worker import Worker
from tfplasma._protocol import Action, Kind

_MOST_DEATHS = 3  # An item that has killed this many workers fails its pass.
_PROGRESS_NUMBERS = 4  # Each worker shares the pass, epoch, position and item that it is making.
_PR_SET_PDEATHSIG = 1
_LOADER_IS_CLOSED = (ConnectionError, PlasmaObjectNotFound)
_BOOT = (
    "import json, sys; settings = json.loads(sys.argv[1]); sys.path[:] = settings['path']; "
    "from tfplasma._loader import supervisor; supervisor.main(settings)"
)


class Settings(NamedTuple):
    """What the trainer tells the supervisor. A worker that is not forked is told the same."""

    path: list[str]
    argv: list[str]
    socket: str
    queue_name: str
    incarnation: int  # It tells the queue from a later one with the same name.
    workers: int
    parent: int
    recipe_file: int
    ready_pipe: int = -1
    progress_file: int = -1
    worker: int = -1

    def command(self) -> list[str]:
        return [sys.executable, "-c", _BOOT, json.dumps(self._asdict())]

    def spec(self, components: tuple[tuple[bytes, int], ...] = ()) -> bytes:
        declared: list[_native.Component] = [(name, code, None) for name, code in components]
        name = self.queue_name.encode()
        return _native.queue_spec(
            int(Kind.SEQUENCE), name, False, self.incarnation, 0, 0, 0, declared
        )


def main(fields: dict[str, Any]) -> None:
    settings = Settings(**fields)
    sys.argv[:] = settings.argv
    warnings.simplefilter("ignore", StreamWarning)  # For a worker, a long wait is no fault.
    if settings.worker >= 0:
        _work(settings, [])
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == settings.parent or _end_everything())
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    with contextlib.suppress(*_LOADER_IS_CLOSED):
        _Supervisor(settings).run()
    _end_everything()


def _end_everything() -> NoReturn:
    """Kill the workers and whatever they have started.

    The trainer gave this process a group of its own, so nothing else is in it.
    """
    os.killpg(0, signal.SIGKILL)
    raise AssertionError("SIGKILL was survived")


class _Supervisor:
    def __init__(self, settings: Settings) -> None:
        progress_file = _native.memory_file("tfplasma-progress")
        os.set_inheritable(progress_file, True)
        os.ftruncate(progress_file, settings.workers * _PROGRESS_NUMBERS * 8)
        self._settings = settings._replace(parent=os.getpid(), progress_file=progress_file)
        self._client = _native.Client(os.fsencode(settings.socket))
        self._indices: dict[int, int] = {}  # Each worker's pid gives its index.
        self._deaths = collections.Counter[tuple[int, int]]()

    def _control(self, action: Action, producer: int = 0, failure: str = "") -> int:
        spec, text = self._settings.spec(), failure.encode(errors="replace")
        return _native.queue_control(self._client, spec, int(action), producer, text, -1)[0]

    def run(self) -> None:
        # It is the queue's producer, so the trainer gets an error if this process fails or dies.
        producer = self._control(Action.JOIN)
        os.write(self._settings.ready_pipe, b"ready")
        os.close(self._settings.ready_pipe)
        try:
            self._recipe: Recipe = parcel.unpack(self._settings.recipe_file)
            self._can_fork = _can_fork()
            gc.freeze()  # The collector would otherwise copy the source's pages into each worker.
            for index in range(self._settings.workers):
                self._start(index)
            while True:
                self._replace(*os.wait())
        except BaseException:
            self._control(Action.FINISH, producer, traceback.format_exc(-6)[-4000:])

    def _start(self, index: int) -> None:
        settings = self._settings._replace(worker=index)
        _progress_of(settings)[0] = _STARTING
        if self._can_fork:
            pid = os.fork()
            if pid == 0:
                _unshare_file_offsets()
                _work(settings, [self._recipe])
        else:
            pid = os.posix_spawn(sys.executable, settings.command(), os.environ)
        self._indices[pid] = index

    def _replace(self, pid: int, status: int) -> None:
        if pid not in self._indices:
            return  # The dead process is no worker: the source's own code started it.
        index, code = self._indices.pop(pid), os.waitstatus_to_exitcode(status)
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
        self._control(Action.SIZE)  # This raises if the loader has closed, which ends every worker.
        number, epoch, position, item = _progress_of(self._settings._replace(worker=index))
        blamed = (number, index if number == _STARTING else position)
        self._deaths[blamed] += 1
        if number == _STARTING and self._deaths[blamed] >= _MOST_DEATHS:
            raise RuntimeError(f"the Loader's workers keep ending as they start, with {how}")
        if number > 0 and self._deaths[blamed] >= _MOST_DEATHS:
            failure = (
                f"RuntimeError: {maker.describe(self._recipe, epoch, position, item)}, has killed "
                f"{_MOST_DEATHS} workers, the last with {how}. To debug it, pass workers=0"
            )
            spec = self._settings.spec()
            _native.queue_settle(self._client, spec, number, position, failure.encode())
        self._start(index)


_STARTING = -1  # A worker's progress has this for its pass until it has loaded the source.


def _progress_of(settings: Settings) -> Any:
    numbers = memoryview(mmap.mmap(settings.progress_file, 0)).cast("q")
    return numbers[settings.worker * _PROGRESS_NUMBERS :][:_PROGRESS_NUMBERS]


def _can_fork() -> bool:
    """Return False if loading the source has started threads, which a forked child would lack."""
    tensorflow = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    jax = sys.modules.get("jax._src.xla_bridge")
    runs_a_framework = getattr(tensorflow, "_initialized", False) or getattr(jax, "_backends", None)
    return not runs_a_framework and threading.active_count() == 1


def _unshare_file_offsets() -> None:
    """Open the source's files anew, or one worker's seek would move another's read."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # The listing's own descriptor is closed by now.
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
            is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
            if is_file and flags & os.O_ACCMODE == os.O_RDONLY:
                own = os.open(f"/proc/self/fd/{descriptor}", flags & ~os.O_NOFOLLOW)
                os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
                os.dup2(own, descriptor, os.get_inheritable(descriptor))
                os.close(own)


def _work(settings: Settings, loaded: list[Recipe]) -> NoReturn:
    """Be a worker.

    If this process is a fork of the supervisor, `loaded` has its recipe. That is used once, and a
    worker that needs a fresh source later unpacks it again.
    """
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == settings.parent:
            worker = Worker(
                _native.Client(os.fsencode(settings.socket)),
                functools.lru_cache(settings.spec),
                lambda: loaded.pop() if loaded else parcel.unpack(settings.recipe_file),
                _progress_of(settings),
            )
            worker.run(settings.worker, settings.workers)
    except _LOADER_IS_CLOSED:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
