"""Builds the package's shared libraries with nothing but a C++ compiler.

The wheel's build runs this file before the package exists, so it imports no part of that.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

CLIENT_FOLDERS = ("cc/client", "cc/copy")
OP_FOLDERS = ("ops", *CLIENT_FOLDERS)

FLAGS = ("-std=c++17", "-O2", "-DNDEBUG", "-fPIC", "-pthread", "-fvisibility=hidden")

_MOST_JOBS = 8  # Each can take 1 GB.
_LINES_OF_ERRORS = 30


class BuildError(ImportError):
    """A library could not be built."""


def report(message: str) -> None:
    print(f"tfplasma: {message}", file=sys.stderr, flush=True)


def files_in(root: Path, folders: Iterable[str]) -> list[Path]:
    """Return the sources, headers and linker scripts that lie directly in the folders."""
    return sorted(
        path
        for folder in folders
        for path in (root / folder).iterdir()
        if path.suffix in (".cc", ".h", ".lds") and not path.stem.endswith("_test")
    )


def sources_in(root: Path, folders: Iterable[str]) -> list[Path]:
    return [path for path in files_in(root, folders) if path.suffix == ".cc"]


class Compiler:
    """$CXX, or else the system's. It includes from `root`, and leaves objects in `scratch`."""

    def __init__(self, root: Path, scratch: Path) -> None:
        chosen = shlex.split(os.environ.get("CXX", ""))
        candidates = [chosen] if chosen else [["g++"], ["c++"], ["clang++"]]
        found = [command for command in candidates if shutil.which(command[0])]
        if not found:
            tried = ", ".join(command[0] for command in candidates)
            raise BuildError(
                f"no C++ compiler was found (tried {tried}): install g++, or name one in $CXX"
            )
        self._command = [*found[0], *FLAGS, f"-iquote{root}"]
        self._scratch = scratch
        self._objects = 0

    def compile(self, sources: Mapping[Path, Sequence[str]]) -> list[Path]:
        """Compile each source with its flags, several at once, and return the objects."""
        objects, names = [], {}
        pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_JOBS))
        try:
            for source, flags in sources.items():
                self._objects += 1
                objects.append(self._scratch / f"{self._objects}.o")
                names[pool.submit(self._run, *flags, "-c", source, "-o", objects[-1])] = source.name
            for count, job in enumerate(as_completed(names), 1):
                job.result()
                report(f"[{count}/{len(names)}] compiled {names[job]}")
        finally:
            pool.shutdown(cancel_futures=True)
        return objects

    def link(self, objects: Sequence[Path], flags: Sequence[str], library: Path) -> None:
        self._run("-shared", *objects, *flags, "-o", library)

    def _run(self, *arguments: str | Path) -> None:
        command = [*self._command, *map(str, arguments)]
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if result.returncode != 0:
            errors = "\n".join(result.stderr.splitlines()[:_LINES_OF_ERRORS])
            raise BuildError(
                f"the compiler exited with {result.returncode}: {shlex.join(command)}\n{errors}"
            )
