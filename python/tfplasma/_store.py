"""Starts stores as child processes."""

import contextlib
import os
import secrets
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

EXECUTABLE = Path(__file__).parent / "_bin" / "tfplasma"
_MAX_SOCKET_PATH = 107


class StoreProcess:
    """A store that is ready, and that ends with its owner at the latest.

    By default its socket has a random name, and its owner is this process.
    """

    def __init__(
        self, capacity: int | str, options: list[str], socket: str = "", owner: int = 0
    ) -> None:
        self.socket = socket or socket_path(secrets.token_hex(8))
        self._owner = owner or os.getpid()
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
        """End the store, unless another process owns it, as a forked child's parent does."""
        if os.getpid() != self._owner:
            return
        self.process.terminate()
        try:
            self.process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        Path(self.socket).unlink(missing_ok=True)  # A killed store leaves it.


def socket_path(token: str) -> str:
    """Return the path of a socket in the temporary directory, or in /tmp if that is too long."""
    name = f"tfplasma-{token}.sock"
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
    *,
    spill: str | os.PathLike[str] | Literal[False] | None = None,
    spill_limit: int | str = 0,
    evict: bool | None = None,
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Run a store for the length of a `with` block, and yield its socket and its process.

    The store also ends if this process is killed.

    Args:
        plasma_store_memory: The capacity, in bytes or as text such as "2GiB".
        use_valgrind: Ignored, with a warning.
        use_profiler: Ignored, with a warning.
        plasma_directory: Keep the objects in an unnamed file there, and not in a memfd.
        use_hugepages: Use the system's reserved huge pages.
        external_store: With "hashtable://NAME", objects spill to the store's heap, not to a disk.
        spill: The directory to which objects move when memory is full. They come back when they
            are read. By default it is a temporary directory on a disk. False keeps them off it.
        spill_limit: The most to keep there, in bytes or as text. With 0, a directory given as
            `spill` has no limit, and the default one has the store's usual limit.
        evict: Whether the store is a cache, which drops objects that have been read when memory is
            full. As in Plasma it is one by default, unless `spill` names a directory.

    Raises:
        RuntimeError: The store did not start. The text says why.
    """
    if use_valgrind or use_profiler:
        warnings.warn(
            "use_valgrind and use_profiler are ignored: the store is a Go program", stacklevel=3
        )
    options = ["--directory", os.fspath(plasma_directory)] if plasma_directory else []
    options += ["--huge-pages"] if use_hugepages else []
    options += ["--external-store", external_store] if external_store else []
    options += ["--spill", os.path.expanduser(spill)] if spill else []
    options += ["--no-spill"] if spill is False else []
    options += ["--spill-limit", str(spill_limit)] if spill_limit else []
    options += ["--evict"] if (not spill if evict is None else evict) else []
    store = StoreProcess(plasma_store_memory, options)
    try:
        yield store.socket, store.process
    finally:
        store.stop()
