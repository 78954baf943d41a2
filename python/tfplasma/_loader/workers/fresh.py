"""A fresh interpreter from which supervisors are forked, when a fork of the trainer cannot work.

It imports the libraries that the source needs, which is slow, once for all passes. It never runs
them, so it has no threads to lose. `multiprocessing`'s spawn would run the user's script again.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
from typing import NamedTuple

from tfplasma import _native
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.workers import forking, parcel, settings, supervisor
from tfplasma._loader.workers.crew import Crew
from tfplasma._loader.workers.messages import Channel, Job

_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from tfplasma._loader.workers import fresh; fresh.main(*map(int, sys.argv[2:]))"
)
_HASHED = "tfplasma"
_HASH_SECRET_SIZE = 24


class CannotStart(Exception):
    """Fresh workers are not to be had. The text says why."""


class _Order(NamedTuple):
    """Its descriptors are the supervisor's channel, both ends of its lifeline, and its parcel."""

    job: Job
    surroundings: settings.Surroundings
    libraries: list[str]


class FreshInterpreter:
    """Raises CannotStart if it does not start, or hashes strings unlike this process."""

    def __init__(self) -> None:
        self._channel, its_channel = Channel.pair()
        self._lifeline, its_lifeline = socket.socketpair()
        with contextlib.closing(its_channel), its_lifeline, open(_native.__file__, "rb") as library:
            ends = (its_channel.fileno(), its_lifeline.fileno(), self._lifeline.fileno())
            flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
            path = json.dumps([os.fspath(folder) for folder in sys.path])
            try:
                self._process = subprocess.Popen(
                    [sys.executable, *flags, "-c", _BOOT, path, *map(str, ends)],
                    stdin=subprocess.DEVNULL,
                    env=_environment(f"/proc/self/fd/{library.fileno()}"),
                    pass_fds=[*ends, library.fileno()],
                    start_new_session=True,
                )
            except (OSError, TypeError) as error:
                self._channel.close()
                self._lifeline.close()
                raise CannotStart(f"a fresh interpreter does not start ({error})") from error
        if self._channel.receive()[0] != (hash(_HASHED),):
            self.close()
            raise CannotStart("a fresh interpreter does not start with this one's hashes")

    def is_running(self) -> bool:
        return self._process.poll() is None

    def start_crew(self, job: Job, packed: Packed) -> Crew:
        def launch(channel: Channel, lifeline: tuple[int, int]) -> None:
            attached = [channel.fileno(), *lifeline, packed.file]
            self._channel.send(
                _Order(job, settings.Surroundings.here(), packed.libraries), attached
            )

        return Crew(job, launch)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._channel.close()
        self._lifeline.close()


def _environment(preloaded: str) -> dict[str, str]:
    """Return the variables under which Python takes this process's secret for its hashes.

    python/native/hash_secret.cc explains how.
    """
    secret = (ctypes.c_char * _HASH_SECRET_SIZE).in_dll(ctypes.pythonapi, "_Py_HashSecret")
    return forking.workers_environment(os.environ) | {
        "PYTHONHASHSEED": "random",
        "TFPLASMA_HASH_SECRET": secret.raw.hex(),
        "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {preloaded}",
    }


class Packed(NamedTuple):
    """A source with the settings that it depends on, in a parcel that the receiver closes."""

    file: int
    libraries: list[str]  # Loading it imports these installed modules.


def pack(source: Source) -> Packed:
    """Return the source as it is now, or raise CannotStart."""
    found = settings.Settings(source)
    try:
        return Packed(parcel.pack((source, found), found.libraries), sorted(found.libraries))
    except TypeError as error:
        raise CannotStart(f"the source cannot be sent to fresh workers ({error})") from error


def _load(packed: int) -> Source:
    loaded: tuple[Source, settings.Settings] = parcel.unpack(packed)
    source, found = loaded
    found.apply()
    return source


def main(channel: int, lifeline: int, trainers_end: int) -> None:
    """Be the fresh interpreter, until the trainer has gone."""
    trainer, parent = Channel.of(channel), os.getppid()
    forking.tie_to_trainer(lifeline, trainers_end)
    signal.signal(signal.SIGCHLD, lambda *_: _reap())
    trainer.send((hash(_HASHED),))
    while os.getppid() == parent:
        if trainer.poll(1):
            order, attached = trainer.receive()
            if order is None:
                break
            _start_supervisor(order, attached)


def _reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _start_supervisor(order: _Order, attached: list[int]) -> None:
    order.surroundings.apply()
    for name in order.libraries:
        with contextlib.suppress(Exception):  # If the source needs it, its worker reports that.
            importlib.import_module(name)
    channel, lifeline, trainers_end, packed = attached

    def run() -> None:
        supervisor.supervise(order.job, Channel.of(channel), lambda: _load(packed), {})

    forking.fork([channel], (lifeline, trainers_end), run)
    for descriptor in attached:
        os.close(descriptor)
