import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def bundler(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundler") / "tfplasma-bundle"
    subprocess.run(["go", "build", "-o", path, "./go/cmd/tfplasma-bundle"], cwd=ROOT, check=True)
    return path


@pytest.fixture(scope="session")
def bundle(bundler, tmp_path_factory):
    """The folder of the training example. It lies alone in its parent."""
    parent = tmp_path_factory.mktemp("machine")
    subprocess.run([bundler, "examples/train", parent / "made"], cwd=ROOT, check=True)
    yield (parent / "made").rename(parent / "moved here")
    shutil.rmtree(parent)
