"""The wheel, with no Go, Bazel or compiler at hand."""

import re
import signal
import tempfile
import zipfile

import pytest
from user import GPU_KERNELS, NEWEST_TENSORFLOW, ROOT, Environment

PYTHONS, NEWEST_PYTHON = ROOT / ".tools/pythons", "3.14"
PUT = "import sys, tfplasma; print(tfplasma.connect(sys.argv[1], 600).put(1).binary().hex())"
AS_ARROW_BUFFER = """
import pyarrow, tfplasma
with tfplasma.start_plasma_store(10**6) as (socket, _):
    client = tfplasma.connect(socket)
    (buffer,) = client.get_buffers([client.put_raw_buffer(b"bytes")])
    print(isinstance(buffer, pyarrow.Buffer), pyarrow.BufferReader(buffer).read())
"""


def exhaustive(value):
    return pytest.param(value, marks=pytest.mark.exhaustive)


@pytest.fixture(scope="module")
def bare(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("user"))
    environment.install(wheel)
    yield environment
    environment.remove()


def test_it_brings_only_numpy_and_three_small_packages(bare):
    installed = bare.bin.parent.glob("lib/*/site-packages/*.dist-info")
    assert sorted(path.name.split("-")[0] for path in installed) == [
        "cloudpickle",
        "ml_dtypes",
        "numpy",
        "tfplasma",
        "threadpoolctl",
    ]


def test_it_is_portable_and_typed(wheel):
    assert "-cp310-abi3-manylinux_" in wheel.name
    names = zipfile.ZipFile(wheel).namelist()
    assert {"tfplasma/py.typed", "tfplasma/_native.pyi"} <= set(names)
    assert not [name for name in names if "_test." in name or "BUILD" in name or ".libs" in name]


def test_it_has_the_licences_of_what_it_links(wheel):
    notices = zipfile.ZipFile(wheel).read("tfplasma/NOTICES.txt").decode()
    texts = dict(re.findall(r"^==== (.*)\n\n((?:(?!====).*\n?)*)", notices, re.MULTILINE))
    assert {"github.com/spf13/cobra", "nanobind", "robin-map"} <= set(texts)
    assert [name for name, text in texts.items() if len(text) < 100] == []


def test_its_sources_include_only_what_it_ships(wheel):
    archive, root = zipfile.ZipFile(wheel), "tfplasma/_sources/"
    shipped = {name.removeprefix(root) for name in archive.namelist() if name.startswith(root)}
    text = "".join(archive.read(root + name).decode() for name in shipped)
    included = set(re.findall(r'#include "((?:cc|ops)/.*)"', text))
    assert "cc/client/client.h" in included
    assert included <= shipped


@pytest.mark.parametrize("command", ["tfplasma store", "plasma_store", "plasma-store-server"])
def test_each_command_runs_a_store(bare, command):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = folder + "/socket"
        with bare.start(*command.split(), "-s", socket, "-m", "1000000") as store:
            try:
                object_id = bare.run("python", "-c", PUT, socket).strip()
                assert object_id in bare.run("tfplasma", "ls", "--json", "-s", socket)
            finally:
                store.send_signal(signal.SIGTERM)
        assert store.returncode == 0


@pytest.mark.parametrize("version", ["3.10", exhaustive("3.11"), "3.12", exhaustive(NEWEST_PYTHON)])
def test_the_clients_tests_pass_on_each_python(wheel, new_environment, version):
    environment = new_environment(PYTHONS / version)
    environment.install(wheel, "pytest>=9", "hypothesis")
    environment.add_tools("seq", "sleep")  # Some of the Loader's test sources start these.
    environment.run("pytest", "-q", "-p", "no:cacheprovider", ROOT / "python/tests")


@pytest.mark.exhaustive
def test_the_stable_abis_module_makes_arrow_buffers(wheel, new_environment):
    environment = new_environment(PYTHONS / NEWEST_PYTHON)
    environment.install(wheel, "pyarrow")
    assert environment.run("python", "-c", AS_ARROW_BUFFER) == "True b'bytes'\n"


def assert_runs_on_the_shipped_library(environment):
    version, library = environment.main_job()
    assert version == NEWEST_TENSORFLOW
    assert library.is_relative_to(environment.bin.parent)
    assert str(library) in environment.run("python", "-m", "tfplasma", "go-env")


def test_the_main_job_runs_on_tensorflow_cpu(wheel, new_environment):
    environment = new_environment(PYTHONS / "3.11")
    environment.install(wheel, f"tensorflow-cpu=={NEWEST_TENSORFLOW}")
    assert_runs_on_the_shipped_library(environment)
    assert environment.run("python", "-c", GPU_KERNELS) == "['CPU', 'GPU']\n"
    assert re.search(r"ok +Op library", environment.run("tfplasma", "doctor"))


@pytest.mark.exhaustive
def test_the_main_job_runs_with_the_extra_on_the_newest_python(wheel, new_environment):
    environment = new_environment(PYTHONS / NEWEST_PYTHON)
    (environment.folder / "pins").write_text(f"tensorflow=={NEWEST_TENSORFLOW}")
    environment.install(f"{wheel}[tensorflow]", "--constraint", "pins")
    assert_runs_on_the_shipped_library(environment)


@pytest.mark.exhaustive
def test_the_doctor_names_a_numpy_that_is_too_new_for_tensorflow(wheel, new_environment):
    environment = new_environment(PYTHONS / NEWEST_PYTHON)
    environment.install(wheel, f"tensorflow-cpu=={NEWEST_TENSORFLOW}", "numpy==2.6.0")
    with environment.start("tfplasma", "doctor") as doctor:
        report, _ = doctor.communicate()
    assert doctor.returncode == 1
    assert "pip install 'numpy<2.6'" in report
