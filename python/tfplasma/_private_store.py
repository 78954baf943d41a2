"""The store that a program gets when it names none."""

import atexit
import hashlib
import multiprocessing
import os
import socket
import threading

from tfplasma._store import StoreProcess, socket_path

DEFAULT_CAPACITY = "30%"
_IMPORTING_PID = os.getpid()

_socket = ""
_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def default_socket() -> str:
    """Return $TFPLASMA_SOCKET, or else the socket of the private store, which this may start."""
    global _socket
    if configured := os.environ.get("TFPLASMA_SOCKET"):
        return configured
    with _lock:
        _socket = _socket or _find_or_start()
        return _socket


def _find_or_start() -> str:
    """Return the store that this process shares with its relatives under `multiprocessing`.

    They all inherit one secret key, however and whenever they were started, so the socket is named
    after it. Whichever needs the store first starts it.
    """
    parent = multiprocessing.parent_process()
    if parent is None and os.getpid() != _IMPORTING_PID:
        return _start("", os.getpid())  # After a bare fork, the parent may be about to exit.
    path = socket_path(hashlib.sha256(multiprocessing.current_process().authkey).hexdigest()[:16])
    if _is_our_live_store(path):
        return path
    try:
        return _start(path, (parent and parent.pid) or os.getpid())
    except RuntimeError:
        if _is_our_live_store(path):  # A relative was quicker.
            return path
        raise


def _start(path: str, owner: int) -> str:
    store = StoreProcess(DEFAULT_CAPACITY, [], path, owner)
    atexit.register(store.stop)
    return store.socket


def _is_our_live_store(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0 and os.stat(path).st_uid == os.geteuid()
