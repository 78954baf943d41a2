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
    """Return the folder of an entry. If it exists, it is whole."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "tfplasma", name).absolute()


def ensure(folder: Path, fill: Callable[[Path], None]) -> None:
    """Make an entry unless another process does so first. `fill` gets an empty folder."""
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
            fcntl.flock(lock, fcntl.LOCK_UN)  # A forked child may have kept the file open.


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    # A killed builder's compilers may still be writing, so its draft is removed and never reused.
    prefix = f"{folder.name}.draft-"
    for abandoned in folder.parent.glob(prefix + "*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as parent:
        draft = Path(parent, folder.name)
        draft.mkdir()
        fill(draft)
        for path in draft.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        draft.rename(folder)
