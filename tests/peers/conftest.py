"""Real Plasma 11, from the environment that `make test-peers` installs."""

import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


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
def go_peer(tmp_path_factory):
    path = tmp_path_factory.mktemp("go") / "gopeer"
    subprocess.run(["go", "build", "-o", path, "./tests/conformance/gopeer"], cwd=ROOT, check=True)
    return path
