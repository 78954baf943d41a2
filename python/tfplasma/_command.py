"""The commands that pip installs: `tfplasma`, `plasma_store` and `plasma-store-server`."""

import os
import signal
import sys

from tfplasma._store import EXECUTABLE


def main() -> None:
    """Replace this process with the Go program, which picks the command by the name in argv[0]."""
    # Python ignores these signals, and the Go program would inherit that.
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.environ["TFPLASMA_PYTHON"] = sys.executable  # `tfplasma doctor` checks this one.
    os.execv(EXECUTABLE, sys.argv)
