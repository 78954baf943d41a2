"""The user's cache of what was built on demand, which any number of processes may share."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from tfplasma._compiler import BuildError, report


def entry(name: str) -> Path:
    """Return the folder of a cache entry. The folder exists only once the entry is complete."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "tfplasma", name).absolute()


def ensure(folder: Path, fill: Callable[[Path], None]) -> None:
    """Create a cache entry, unless it exists or another process creates it first.

    Args:
        folder: The entry's folder, as `entry` returns it.
        fill: Writes the entry's files into the empty folder that it is given.

    Raises:
        BuildError: The cache cannot be written to.
    """
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _locked(folder):
            if not folder.exists():
                _make(folder, fill)
    except OSError as error:
        raise BuildError(
            f"cannot write to {folder.parent} ({error}): $XDG_CACHE_HOME names another place"
        ) from error


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with open(f"{folder}.lock", "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            report(f"waiting for another process to build {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # Closing the file would not unlock it while a forked child still has it open.
            fcntl.flock(lock, fcntl.LOCK_UN)


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    """Fill a temporary folder and then rename it, so that no one sees half an entry."""
    # The compilers that a killed process started may still be writing to its temporary folder.
    # So such a folder is removed, and never reused.
    prefix = f"{folder.name}.draft-"
    for abandoned in folder.parent.glob(prefix + "*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as parent:
        unfinished = Path(parent, folder.name)
        unfinished.mkdir()
        fill(unfinished)
        for path in unfinished.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        unfinished.rename(folder)
