"""Adds the compiled parts to a wheel. It needs Go and a C++ compiler, but not Bazel.

For `pip install` from source, it adds the store, the extension module for the running Python, and
the sources of the op library. `make wheel` adds more through two environment variables:

  TFPLASMA_WHEEL_PYTHONS  A folder with the interpreters 3.10, 3.11 and 3.12, under those names.
  TFPLASMA_WHEEL_OPS      A folder with a built op library and its `tensorflow_version`.
"""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nanobind
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python/tfplasma"
STORE = "./go/cmd/tfplasma"
compiling = SimpleNamespace(**runpy.run_path(str(PACKAGE / "_compiler.py")))
SOURCES = compiling.Sources(ROOT)
notices = runpy.run_path(str(ROOT / "build_defs/notices.py"))["notices"]

# nanobind supports Python's stable ABI only from 3.12 on. So each older Python gets a module of its
# own. Python imports a module that is named for its version before one for the stable ABI.
OLDER_PYTHONS = ("3.10", "3.11")
STABLE_PYTHON, STABLE_ABI = "3.12", "-DPy_LIMITED_API=0x030C0000"


def build_store(executable: Path) -> None:
    """Build the `tfplasma` command at this path, or exit if Go is missing."""
    if shutil.which("go") is None:
        sys.exit("tfplasma: building from source needs Go: install it, or install the wheel")
    compiling.report("building the store")
    command = ["go", "build", "-trimpath", "-buildvcs=false", "-o", executable, STORE]
    environment = os.environ | {"CGO_ENABLED": "0", "GOWORK": "off"}
    subprocess.run(list(map(str, command)), cwd=ROOT, env=environment, check=True)


def ask_sysconfig(python: str, expression: str) -> str:
    """Return the value of `sysconfig.<expression>` in another interpreter."""
    program = f"import sysconfig; print(sysconfig.{expression})"
    return subprocess.check_output([python, "-I", "-c", program], text=True).strip()


def python_flags(python: str) -> list[str]:
    """Return the compiler's flags for an interpreter's headers, or exit if they are missing."""
    headers = ask_sysconfig(python, "get_path('include')")
    if not Path(headers, "Python.h").exists():
        sys.exit(f"tfplasma: {headers} has no Python.h: install python3-dev, or install the wheel")
    return [f"-isystem{headers}"]


def modules_for_every_python(interpreters: str) -> dict[str, list[str]]:
    """Return the compiler's flags for each extension module, by the module's file name."""
    modules = {"_native.abi3.so": [*python_flags(f"{interpreters}/{STABLE_PYTHON}"), STABLE_ABI]}
    for version in OLDER_PYTHONS:
        python = f"{interpreters}/{version}"
        suffix = ask_sysconfig(python, "get_config_var('EXT_SUFFIX')")
        modules["_native" + suffix] = python_flags(python)
    return modules


def build_modules(modules: dict[str, list[str]], folder: Path) -> None:
    """Build the extension modules into `folder`. The C++ client is compiled once for all."""
    home = Path(nanobind.__file__).parent
    includes = [f"-isystem{home / path}" for path in ("include", "ext/robin_map/include")]
    with tempfile.TemporaryDirectory() as scratch:
        compiler = compiling.Compiler(ROOT, Path(scratch))
        binding = [home / "src/nb_combined.cpp", *compiler.together(SOURCES.extension)]
        client = compiler.compile({source: [] for source in compiler.together(SOURCES.client)})
        for name, flags in modules.items():
            compiling.report(f"building {name}")
            objects = compiler.compile(
                {source: [*flags, *includes, "-fno-strict-aliasing"] for source in binding}
            )
            compiler.link(objects + client, [], folder / name)


class Hook(BuildHookInterface):  # type: ignore[misc]
    """Hatch calls `initialize` before it packs the wheel, and `finalize` afterwards."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        built = PACKAGE if version == "editable" else Path(self._scratch.name)
        build_data["pure_python"] = False
        if interpreters := os.environ.get("TFPLASMA_WHEEL_PYTHONS"):
            modules = modules_for_every_python(interpreters)
            build_data["tag"] = "cp310-abi3-" + sysconfig.get_platform().replace("-", "_")
        else:
            modules = {"_native.so": python_flags(sys.executable)}
            build_data["infer_tag"] = True
        build_store(built / "_bin/tfplasma")
        build_modules(modules, built)
        if version == "editable":
            return

        included = build_data["force_include"]
        included[str(built)] = "tfplasma"
        for path in SOURCES.for_op_library:
            included[str(path)] = f"tfplasma/_sources/{path.relative_to(ROOT)}"
        if ops := os.environ.get("TFPLASMA_WHEEL_OPS"):
            included[ops] = "tfplasma/_ops"
        (built / "NOTICES.txt").write_text(notices(ROOT, STORE))

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
