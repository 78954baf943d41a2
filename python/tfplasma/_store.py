"""Starts stores as child processes."""

import atexit
import contextlib
import os
import secrets
import subprocess
import tempfile
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path

EXECUTABLE = Path(__file__).parent / "_bin" / "tfplasma"
_MAX_SOCKET_PATH = 107
_PRIVATE_SHARE_OF_MEMORY = 0.3
_MEMORY_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class _StoreProcess:
    """A store that is ready, and that ends with this process at the latest."""

    def __init__(self, capacity: int | str, options: list[str]) -> None:
        self.socket = _new_socket_path()
        self._owner = os.getpid()
        read_end, write_end = os.pipe()
        command = [str(EXECUTABLE), "store", "-s", self.socket, "-m", str(capacity), *options]
        command += ["--ready-fd", str(write_end), "--parent-pid", str(self._owner)]
        with open(read_end, "rb") as readiness:
            try:
                # A session of its own keeps the terminal's Ctrl-C from it.
                self.process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, pass_fds=[write_end], start_new_session=True
                )
            finally:
                os.close(write_end)
            answer = readiness.readline().decode(errors="replace").strip()
        if answer != "ready":
            code = self.process.wait()
            raise RuntimeError(f"the store did not start: {answer or f'it exited with {code}'}")

    def stop(self) -> None:
        if os.getpid() != self._owner:  # A forked child is leaving its parent's `with` block.
            return
        self.process.terminate()
        try:
            self.process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        Path(self.socket).unlink(missing_ok=True)  # A killed store leaves it.


def _new_socket_path() -> str:
    name = f"tfplasma-{secrets.token_hex(8)}.sock"
    path = os.path.join(tempfile.gettempdir(), name)
    return path if len(os.fsencode(path)) <= _MAX_SOCKET_PATH else os.path.join("/tmp", name)


@contextlib.contextmanager
def start_plasma_store(
    plasma_store_memory: int | str,
    use_valgrind: bool = False,
    use_profiler: bool = False,
    plasma_directory: str | os.PathLike[str] | None = None,
    use_hugepages: bool = False,
    external_store: str | None = None,
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Run a store for the length of a `with` block, and yield its socket and its process.

    `plasma_store_memory` is the capacity, and the last three are the flags -d, -h and -e. The
    store also ends if this process is killed.
    """
    if use_valgrind or use_profiler:
        warnings.warn(
            "use_valgrind and use_profiler are ignored: the store is a Go program", stacklevel=3
        )
    options = ["--directory", os.fspath(plasma_directory)] if plasma_directory else []
    options += ["--huge-pages"] if use_hugepages else []
    options += ["--external-store", external_store] if external_store else []
    store = _StoreProcess(plasma_store_memory, options)
    try:
        yield store.socket, store.process
    finally:
        store.stop()


_private_store: _StoreProcess | None = None
_private_store_lock = threading.Lock()


def _renew_lock() -> None:
    global _private_store_lock
    _private_store_lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def default_socket() -> str:
    """Return $TFPLASMA_SOCKET, or else the socket of this process's private store."""
    global _private_store
    if configured := os.environ.get("TFPLASMA_SOCKET"):
        return configured
    with _private_store_lock:
        if _private_store is None:
            _private_store = _StoreProcess(int(_memory_limit() * _PRIVATE_SHARE_OF_MEMORY), [])
            atexit.register(_private_store.stop)
        return _private_store.socket


def _memory_limit() -> int:
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for path in _MEMORY_LIMIT_FILES:
        with contextlib.suppress(OSError, ValueError):
            limit = min(limit, int(Path(path).read_text()))
    return limit
