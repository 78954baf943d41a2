"""The commands that pip installs: `tfplasma`, `plasma_store` and `plasma-store-server`."""

import os
import signal
import sys

from tfplasma._store import EXECUTABLE


def main() -> None:
    """Become the Go program, which tells from its name which of them it is."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(EXECUTABLE, sys.argv)
