import shutil
import subprocess

import pytest

from helpers import ROOT


@pytest.fixture(scope="session")
def bundler(go_program):
    return go_program("go/cmd/tfplasma-bundle")


@pytest.fixture(scope="session")
def bundle(bundler, tmp_path_factory):
    """The folder of the training example. It lies alone in its parent."""
    parent = tmp_path_factory.mktemp("machine")
    subprocess.run([bundler, "examples/train", parent / "made"], cwd=ROOT, check=True)
    yield (parent / "made").rename(parent / "moved here")
    shutil.rmtree(parent)
