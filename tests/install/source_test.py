"""`pip install` from source, with Go and a compiler but no Bazel."""

import pytest
from user import COMPILER, GPU_KERNELS, NEWEST_TENSORFLOW, built

pytestmark = pytest.mark.exhaustive


def test_git_and_the_source_distribution_run_the_main_job(repository, new_environment):
    environment = new_environment()
    environment.add_tools("git", "go", *COMPILER)
    tensorflow = (f"tensorflow-cpu=={NEWEST_TENSORFLOW}", "numpy<2.6")
    environment.install(*tensorflow, f"git+file://{repository}")
    _, library = environment.main_job()
    assert library.is_relative_to(environment.cache)
    assert environment.run("python", "-c", GPU_KERNELS) == "['CPU', 'GPU']\n"
    compiled_at = library.stat().st_mtime_ns

    environment.install("--force-reinstall", "--no-deps", "--no-cache-dir", built("*.tar.gz"))
    assert environment.run("tfplasma", "version").startswith("tfplasma ")
    assert environment.main_job()[1] == library
    assert library.stat().st_mtime_ns == compiled_at


def test_without_go_the_error_says_so(new_environment):
    with pytest.raises(AssertionError, match="building from source needs Go"):
        new_environment().install("--no-deps", "--no-cache-dir", built("*.tar.gz"))
