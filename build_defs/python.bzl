"""Runs a file of pytest tests under Bazel."""

def pytest_test(name, data = [], **kwargs):
    """Runs `<name>.py` with pytest. The test can import tfplasma and the modules in tests/support.

    Args:
      name: the file's name, without `.py`.
      data: other files that the test reads or runs.
      **kwargs: passed to py_test.
    """
    native.py_test(
        name = name,
        srcs = [name + ".py", "//tests/support:run_pytest.py"],
        main = "//tests/support:run_pytest.py",
        args = ["$(rootpath %s.py)" % name],
        data = data + ["//:pyproject.toml"],
        deps = ["//tests/support"],
        **kwargs
    )
