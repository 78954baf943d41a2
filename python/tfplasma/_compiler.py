"""Builds the package's shared libraries with nothing but a C++ compiler.

The wheel's build runs this file before the package can be imported, so it must not import it.
"""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

FLAGS = ("-std=c++17", "-O2", "-DNDEBUG", "-fPIC", "-pthread", "-fvisibility=hidden")

_MAX_PARALLEL_JOBS = 8  # Each run of the compiler can take 1 GB of memory.
_MAX_ERROR_LINES = 30


class BuildError(ImportError):
    """A library could not be built."""


def report(message: str) -> None:
    """Tell the user how a build is going, on standard error."""
    print(f"tfplasma: {message}", file=sys.stderr, flush=True)


class Sources:
    """The C++ files under `root`, chosen by the list that Bazel also reads.

    Attributes:
        client: The sources and headers of the C++ client, which both libraries contain.
        extension: Those that only the extension module has.
        ops: Those that only the op library has.
        op_exports: The linker script that says which symbols the op library exports.
        for_op_library: Every file that compiling the op library reads. A wheel ships these.
    """

    def __init__(self, root: Path) -> None:
        listing = root / "build_defs/cc_sources.bzl"
        lists = runpy.run_path(str(listing))

        def matching(folders: str, patterns: str) -> set[Path]:
            return {
                path
                for folder in lists[folders]
                for pattern in lists[patterns]
                for path in (root / folder).glob(pattern)
            }

        def files_in(folders: str) -> list[Path]:
            return sorted(matching(folders, "SOURCE_PATTERNS") - matching(folders, "TEST_PATTERNS"))

        self.client = files_in("CLIENT_FOLDERS")
        self.extension = files_in("EXTENSION_FOLDERS")
        self.ops = files_in("OP_FOLDERS")
        self.op_exports = root / "ops/exports.lds"
        shared = [root / "go/tf" / name for name in lists["OP_HEADERS_IN_GO"]]
        self.for_op_library = [*self.client, *self.ops, *shared, self.op_exports, listing]


class Compiler:
    """Runs the C++ compiler that $CXX names, or else the system's.

    Args:
        root: The folder that `#include "..."` paths start from.
        scratch: An existing folder for the object files. The caller removes it.

    Raises:
        BuildError: No compiler was found. The methods raise it when the compiler fails.
    """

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
        self._root, self._scratch = root, scratch
        self._object_count = 0

    def together(self, files: Iterable[Path]) -> list[Path]:
        """Return one source for each folder, which includes the sources among `files` there.

        As `cc_together` does in Bazel, this saves compiling the same headers again and again.
        """
        folders: dict[Path, str] = {}
        for path in (path.relative_to(self._root) for path in files if path.suffix != ".h"):
            joined = self._scratch / f"{path.parent.name}.cc"
            folders[joined] = folders.get(joined, "") + f'#include "{path}"\n'
        for joined, text in folders.items():
            joined.write_text(text)
        return list(folders)

    def compile(self, sources: Mapping[Path, Sequence[str]]) -> list[Path]:
        """Compile each source with its flags, several at once, and return the object files."""
        objects, names = [], {}
        pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_PARALLEL_JOBS))
        try:
            report(f"compiling {', '.join(source.name for source in sources)}")
            for source, flags in sources.items():
                self._object_count += 1
                objects.append(self._scratch / f"{self._object_count}.o")
                names[pool.submit(self._run, *flags, "-c", source, "-o", objects[-1])] = source.name
            for count, job in enumerate(as_completed(names), 1):
                job.result()
                report(f"[{count}/{len(names)}] compiled {names[job]}")
        finally:
            pool.shutdown(cancel_futures=True)
        return objects

    def link(self, objects: Sequence[Path], flags: Sequence[str], library: Path) -> None:
        """Link the object files into the shared library at `library`."""
        self._run("-shared", *objects, *flags, "-ldl", "-o", library)

    def _run(self, *arguments: str | Path) -> None:
        command = [*self._command, *map(str, arguments)]
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if result.returncode != 0:
            errors = "\n".join(result.stderr.splitlines()[:_MAX_ERROR_LINES])
            raise BuildError(
                f"the compiler exited with {result.returncode}: {shlex.join(command)}\n{errors}"
            )
