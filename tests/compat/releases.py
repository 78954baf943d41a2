"""Finds what was recorded of each release, and runs the tools that tests and recorder share."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
RECORDED = HERE / "recorded"


def recordings(argument, pattern):
    """Runs a test once for each path that matches the pattern in the folder of some release."""
    paths = sorted(RECORDED.glob(f"*/{pattern}"))
    assert paths, f"no release has a recording at {pattern}"
    return pytest.mark.parametrize(argument, paths, ids=lambda p: str(p.relative_to(RECORDED)))


def run(*command, **options):
    """Returns what a command prints. If it fails, so does the test, with its messages."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_go_client(tree, folder):
    """Builds gopeer against the Go packages of a checkout, and returns the program."""
    program = folder / "gopeer"
    run(
        "go",
        "build",
        "-o",
        program,
        *sorted(CHECKOUT.glob("tests/conformance/gopeer/*.go")),
        cwd=tree,
    )
    return program


def apidiff(action, tree, folder):
    run("go", "run", ".", action, tree, folder, cwd=HERE / "apidiff")
