"""Collects the licences of the code that a wheel's binaries are linked with."""

import importlib.metadata
import subprocess
from pathlib import Path

# With this template, `go list` prints the name and folder of each module other than ours.
_MODULE = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"


def _of_go(root: Path, package: str) -> dict[str, str]:
    """Return the licence of each Go module that the package imports, by the module's name."""

    def go(*arguments: str) -> str:
        return subprocess.check_output(["go", *arguments], cwd=root, text=True).strip()

    folders = dict(
        line.split(" ", 1) for line in go("list", "-deps", "-f", _MODULE, package).splitlines()
    )
    # Some systems leave Go's licence out of GOROOT. golang.org/x/sys has the same text.
    folders["The Go runtime and standard library"] = folders["golang.org/x/sys"]
    return {
        name: "\n".join(
            path.read_text()
            for pattern in ("LICEN[CS]E*", "NOTICE*")
            for path in sorted(Path(folder).glob(pattern))
        )
        for name, folder in folders.items()
    }


def _of_binding() -> dict[str, str]:
    """Return the licences of the code that is compiled into the extension module."""
    nanobind = importlib.metadata.distribution("nanobind")
    header = nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h")
    return {
        "nanobind": nanobind.read_text("licenses/LICENSE") or "",
        "robin-map": header.read_text().partition("*/")[0],
    }


def notices(root: Path, go_package: str) -> str:
    """Return the text of the wheel's NOTICES.txt.

    Args:
        root: The folder that has go.mod.
        go_package: The Go command that the wheel ships.
    """
    texts = _of_go(root, go_package) | _of_binding()
    return "\n".join(f"==== {name}\n\n{text}" for name, text in sorted(texts.items()))
