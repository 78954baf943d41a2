"""Notices that a forked process is waiting for a thread that the fork has left behind."""

from __future__ import annotations

import platform
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

_FUTEX = {"x86_64": "202"}.get(platform.machine(), "98")  # The system call's number.
_PRIVATE, _WAITS = 128, (0, 9)  # FUTEX_PRIVATE_FLAG; FUTEX_WAIT and FUTEX_WAIT_BITSET.
# A process is also taken to hang if all of its threads wait for each other for the first of these
# times, though with timeouts, as JAX does. So it is if its main thread does for the second. A wrong
# guess costs only time.
_ALL_WAIT_SECONDS, _MAIN_WAITS_SECONDS = 1, 20
_TENSORFLOW_CALLS = ("TFE_Py_Execute", "TFE_Py_ExecuteCancelable", "TFE_Py_FastPathExecute")


class HangWatch:
    """Watches one process for as long as it makes no progress."""

    def __init__(self, pid: int) -> None:
        self._tasks, self._pid = Path(f"/proc/{pid}/task"), pid
        self._asleep: list[list[str]] | None = None
        self._any_was_awake = self._main_was_awake = time.monotonic()

    def hangs(self) -> bool:
        """Look at the process, and return whether it has been seen to hang."""
        try:
            waits = {int(task.name): _futex_timeout(task) for task in self._tasks.iterdir()}
            # Only a process's own threads can wake a private futex. So if all of them wait on one
            # with no timeout, and none has run between two looks, none ever will.
            all_wait = all(timeout == 0 for timeout in waits.values())
            asleep = [_switches(self._tasks / str(task)) for task in waits] if all_wait else None
        except OSError:
            return False
        before, self._asleep, now = self._asleep, asleep, time.monotonic()
        if None in waits.values():
            self._any_was_awake = now
        if waits.get(self._pid) is None:
            self._main_was_awake = now
        return (
            (asleep is not None and asleep == before)
            or now - self._any_was_awake > _ALL_WAIT_SECONDS
            or now - self._main_was_awake > _MAIN_WAITS_SECONDS
        )


def _futex_timeout(task: Path) -> int | None:
    """Return None unless a thread waits on a private futex, and then 0 if it has no timeout."""
    try:
        number, *arguments = (task / "syscall").read_text().split()
    except (
        PermissionError,
        FileNotFoundError,
    ):  # The system does not say which kind of wait it is.
        return -1 if "futex" in (task / "wchan").read_text() else None
    if number != _FUTEX:
        return None
    operation, awaited, timeout = (int(argument, 16) for argument in arguments[1:4])
    # To join a thread is to wait on a shared futex that holds the thread's id.
    is_private = operation & _PRIVATE or task.with_name(str(awaited)).exists()
    return timeout if is_private and operation % 128 in _WAITS else None


def _switches(task: Path) -> list[str]:
    return [
        line for line in (task / "status").read_text(errors="replace").split("\n") if "ctxt" in line
    ]


def tensorflow_has_started() -> bool:
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    return bool(getattr(context, "_initialized", False))


def has_threads_to_lose() -> bool:
    """Return whether this process runs a framework or threads that a fork of it would lack."""
    runs_jax = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None)
    return tensorflow_has_started() or bool(runs_jax) or threading.active_count() > 1


def trap_tensorflow(trap: Callable[[], NoReturn]) -> None:
    """Call `trap` in place of any op. In a fork, an op that works may hang on a larger input."""
    for name in _TENSORFLOW_CALLS:
        setattr(sys.modules["tensorflow.python.pywrap_tfe"], name, lambda *_: trap())
