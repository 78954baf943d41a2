"""Arrow's own tests of Plasma, unedited, from the installed pyarrow 11."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

# Arrow's helper starts the store that lies beside it. This has it start ours, and counts.
SWAP_THE_STORE = """
import subprocess

class Popen(subprocess.Popen):
    def __init__(self, command, *arguments, **keywords):
        if str(command[0]).endswith("plasma-store-server"):
            command = [{store!r}, *command[1:]]
            with open("swaps", "a") as swaps:
                swaps.write("x")
        super().__init__(command, *arguments, **keywords)

subprocess.Popen = Popen
"""

CHANGE_THE_IMPORT = """
import sys, pyarrow, tfplasma
pyarrow.plasma = sys.modules["pyarrow.plasma"] = tfplasma
"""

# docs/migrating.md explains each.
DELIBERATE_DIFFERENCES = {
    "test_create_existing": "a dropped buffer does not keep its id",
    "test_plasma_list": "a dropped buffer is not listed",
    "test_put_and_get_raw_buffer": "it calls pyarrow.deserialize, which is gone",
    "test_put_and_get_serialization_context": "pyarrow's SerializationContext is gone",
    "test_plasma_deprecated": "nothing is deprecated",
}


def passing_tests(python, directory, target, startup=""):
    directory.mkdir(exist_ok=True)
    (directory / "sitecustomize.py").write_text(startup)
    command = [
        python,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
    ]
    command += ["--junitxml=report.xml", target]
    environment = os.environ | {"PYTHONPATH": str(directory)}
    subprocess.run(command, cwd=directory, env=environment, timeout=600)
    cases = ElementTree.parse(directory / "report.xml").iter("testcase")
    return {case.get("name") for case in cases if len(case) == 0}


@pytest.fixture(scope="module")
def passed_by_plasma(plasma11, tmp_path_factory):
    suite = plasma11.package / "tests/test_plasma.py"
    passed = passing_tests(plasma11.python, tmp_path_factory.mktemp("real"), suite)
    # Plasma itself now and then loses a race in its tests, which must not excuse us.
    assert len(passed) >= 31
    names = [
        line.split()[1].split("(")[0]
        for line in suite.read_text().splitlines()
        if line.strip().startswith("def test_")
    ]
    expected = set(names) - {"test_use_huge_pages"}
    assert len(expected) == 33
    return expected


def test_against_our_store(plasma11, passed_by_plasma, tmp_path):
    startup = SWAP_THE_STORE.format(store=str(plasma11.our_store))
    suite = plasma11.package / "tests/test_plasma.py"
    assert passed_by_plasma - passing_tests(plasma11.python, tmp_path, suite, startup) == set()
    assert len((tmp_path / "swaps").read_text()) >= 30


def test_through_our_client_with_a_current_pyarrow(plasma11, passed_by_plasma, tmp_path):
    suite = shutil.copy(plasma11.package / "tests/test_plasma.py", tmp_path)
    passed = passing_tests(sys.executable, tmp_path, suite, CHANGE_THE_IMPORT)
    assert passed_by_plasma - passed == set(DELIBERATE_DIFFERENCES)
