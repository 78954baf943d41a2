"""Real Plasma 11, from the environment that `make test-peers` installs."""

import subprocess
import textwrap

import pytest

from helpers import ROOT


class Plasma11:
    python = ROOT / ".tools/plasma11/bin/python"
    package = ROOT / ".tools/plasma11/lib/python3.11/site-packages/pyarrow"
    real_store = package / "plasma-store-server"
    our_store = ROOT / "bin/plasma-store-server"

    def run(self, source, *arguments):
        program = "import sys, numpy as np, pyarrow.plasma as plasma\n" + textwrap.dedent(source)
        command = [self.python, "-W", "ignore", "-c", program, *map(str, arguments)]
        return subprocess.check_output(command, text=True, timeout=120).strip()


@pytest.fixture(scope="session")
def plasma11():
    return Plasma11()


@pytest.fixture(scope="session")
def go_peer(go_program):
    return go_program("tests/conformance/gopeer")
