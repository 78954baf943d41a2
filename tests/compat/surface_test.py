"""Every public name of a release is still there, and can still be used as it was."""

from zipfile import ZipFile

from releases import CHECKOUT, HERE, apidiff, recordings, run


@recordings("folder", "go")
def test_the_go_packages(folder):
    apidiff("check", CHECKOUT, folder)


@recordings("file", "python.zip")
def test_the_python_package(file, tmp_path):
    ZipFile(file).extractall(tmp_path)
    python = CHECKOUT / ".tools/compat/bin/python"
    run(python, HERE / "python_surface.py", tmp_path, CHECKOUT / "python")
