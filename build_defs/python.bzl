"""Runs a file of pytest tests under Bazel."""

def pytest_test(name, data = [], **kwargs):
    """Runs `<name>.py`, with the package and tests/support on its path."""
    native.py_test(
        name = name,
        srcs = [name + ".py", "//tests/support:run_pytest.py"],
        main = "//tests/support:run_pytest.py",
        args = ["$(rootpath %s.py)" % name],
        data = data + ["//:pyproject.toml"],
        deps = ["//tests/support"],
        **kwargs
    )
