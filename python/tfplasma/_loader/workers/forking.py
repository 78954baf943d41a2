"""Forks a process that may be running anything, and makes the child fit to be a supervisor."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import gc
import multiprocessing
import os
import signal
import socket
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping

import threadpoolctl

from tfplasma import _native
from tfplasma._loader.workers import descriptors

# TensorFlow would report the missing GPU in each worker.
_NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "TF_CPP_MIN_LOG_LEVEL": "3"}
# The workers fill the cores themselves.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# The trainer's handlers for these would save a checkpoint, or wait for children that are ours.
_TRAINERS_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGCHLD")
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def fork(
    kept: Collection[int], lifeline: tuple[int, int], run: Callable[[], None], isolates: bool = True
) -> int:
    """Start a process with a session of its own, and return its id.

    Args:
        kept: The descriptors that it may share with this process.
        lifeline: Its own end and the trainer's, as for `tie_to_trainer`.
        run: What it calls.
        isolates: Whether it loses this process's connections and GPUs.
    """
    inherited = descriptors.survey([*kept, *lifeline], isolates)
    _thread_pools(len(sys.modules))  # Every later child then has them at hand.
    _flush_output()  # Otherwise the child would print it again.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        with no_warnings():
            pid = _native.fork_when_idle(_other_threads())
        if pid != 0:
            return pid
        try:
            # To collect the parent's objects would copy their pages, and run their finalizers.
            gc.freeze()
            leave_trainer(lifeline)
            descriptors.separate(inherited)
            if isolates:
                os.environ.update(workers_environment(os.environ))
            run()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def workers_environment(trainers: Mapping[str, str]) -> dict[str, str]:
    return {**_ONE_THREAD, **trainers, **_NO_GPU}


def _other_threads() -> list[int]:
    others = [thread for thread in threading.enumerate() if thread.ident != threading.get_ident()]
    return [thread.native_id for thread in others if thread.native_id is not None]


def tie_to_trainer(own_end: int, trainers_end: int) -> None:
    """Have Linux kill this process's group as soon as either end of a pair of sockets is closed.

    So nothing that a worker has started lives on, whichever of the two processes is killed first.
    """
    # If both ends are closed at the same instant, neither gets the signal. So this process keeps a
    # second pair to itself, whose ends are closed one after the other when it dies.
    own_pair = [end.detach() for end in socket.socketpair()]
    for end in (own_end, trainers_end, *own_pair):
        fcntl.fcntl(end, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
    os.close(trainers_end)


@contextlib.contextmanager
def no_warnings() -> Iterator[None]:
    """Python and JAX warn that a fork of threads may hang. The supervisor watches for that."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # It is closed, or None.
            stream.flush()


@functools.lru_cache(maxsize=1)
def _thread_pools(module_count: int) -> threadpoolctl.ThreadpoolController:
    """Find the math libraries. That is slow, so it is done again only after an import."""
    with no_warnings():
        return threadpoolctl.ThreadpoolController()


def leave_trainer(lifeline: tuple[int, int]) -> None:
    """Give a new supervisor a session and signals of its own, and tie its life to the trainer's."""
    os.setsid()  # The terminal's Ctrl-C is for the trainer alone.
    tie_to_trainer(*lifeline)
    signal.set_wakeup_fd(-1)
    for name in _TRAINERS_SIGNALS:
        signal.signal(getattr(signal, name), signal.SIG_IGN)  # This drops one that is pending.
        signal.signal(getattr(signal, name), signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    multiprocessing.current_process().daemon = False  # Otherwise it could start no workers.
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]


def tune_for_workers() -> None:
    """Give the math libraries one thread, and have the allocator keep its memory.

    Call it just before the workers are forked, since OpenBLAS has threads spinning until then.
    """
    _thread_pools(len(sys.modules)).limit(limits=1)
    if set_threads := getattr(sys.modules.get("torch"), "set_num_threads", None):
        set_threads(1)
    if set_threads := getattr(sys.modules.get("cv2"), "setNumThreads", None):
        set_threads(0)  # With 1, OpenCV would wait for its missing threads to end.
    # By default the allocator returns each freed batch to the system, and must fault it in again.
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_MMAP_MAX, 0)
        set_option(_M_TRIM_THRESHOLD, 1 << 30)
