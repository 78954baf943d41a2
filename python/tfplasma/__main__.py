"""`python -m tfplasma go-env` prints what Go needs to build with go/tf and to find the ops."""

import argparse
import importlib.util
import os
import shlex
import shutil
import sys
from pathlib import Path

import tfplasma
from tfplasma import _op_library

# Go uses these flags only while CGO_LDFLAGS is unset, so they are repeated when we set it.
_DEFAULT_FLAGS = "-O2 -g"


def _fitting_library(tensorflow: Path) -> str:
    """Return the path of an op library for the TensorFlow in this folder, compiled if need be."""
    # Importing TensorFlow takes seconds, so pip's record of its version is checked first.
    if not tensorflow.with_name(f"tensorflow-{_op_library.shipped_version()}.dist-info").exists():
        try:
            tfplasma.build_plasma_tensorflow_op()
        except ImportError as error:
            sys.exit(str(error))
    return tfplasma.TF_PLASMA_OP_PATH


def _go_environment() -> dict[str, str]:
    """Return the variables to export. Flags that the user has already set are kept."""
    found = importlib.util.find_spec("tensorflow")
    if found is None or found.origin is None:
        sys.exit(f"tfplasma: TensorFlow is not installed for {sys.executable}")
    tensorflow = Path(found.origin).parent
    flags = {
        "CGO_CPPFLAGS": [f"-isystem{tensorflow / 'include'}"],
        "CGO_LDFLAGS": [f"-L{tensorflow}", f"-Wl,-rpath,{tensorflow}"],
    }
    if shutil.which("ld.gold") and "-fuse-ld" not in os.environ.get("CGO_LDFLAGS", ""):
        flags["CGO_LDFLAGS"].append("-fuse-ld=gold")  # It links TensorFlow four times as fast.
    environment = {"CGO_ENABLED": "1", "TFPLASMA_OP_LIBRARY": _fitting_library(tensorflow)}
    for name, ours in flags.items():
        theirs = os.environ.get(name, "" if name == "CGO_CPPFLAGS" else _DEFAULT_FLAGS)
        quoted = [f'"{flag}"' if " " in flag else flag for flag in ours]
        environment[name] = " ".join([flag for flag in quoted if flag not in theirs] + [theirs])
    return environment


def main() -> None:
    """Run the command line. It exits with a message if TensorFlow or the ops are missing."""
    parser = argparse.ArgumentParser(prog="python -m tfplasma")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("go-env", help='print exports for Go: eval "$(python -m tfplasma go-env)"')
    parser.parse_args()
    for name, value in _go_environment().items():
        print(f"export {name}={shlex.quote(value.strip())}")


if __name__ == "__main__":
    main()
