"""Another Bazel workspace depends on ours."""

import shutil

import pytest
from user import ROOT, run

pytestmark = pytest.mark.exhaustive


def test_its_py_test_and_go_test_use_the_ops_and_a_store(repository, new_environment):
    environment = new_environment()
    pins = ROOT / "requirements/build.txt"
    environment.install("tensorflow", "nanobind", "--constraint", pins)
    workspace = environment.folder
    shutil.copytree(repository / "examples/bazel", workspace, dirs_exist_ok=True)
    declarations = workspace / "WORKSPACE"
    declarations.write_text(declarations.read_text().replace("../..", str(repository)))

    bazel = [ROOT / ".tools/bin/bazel", "--batch", f"--output_base={workspace}-output"]
    if (ROOT / "user.bazelrc").exists():  # It may name a cache.
        bazel.append(f"--bazelrc={ROOT / 'user.bazelrc'}")
    try:
        output = run(*bazel, "test", "--test_output=errors", "//:all", cwd=workspace)
    finally:
        run(*bazel, "clean", "--expunge", cwd=workspace)
    assert "2 tests pass" in output
