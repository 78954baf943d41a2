"""The wheel with a TensorFlow that its op library is not for."""

import pytest
from user import COMPILER, MAIN_JOB, NEWEST_TENSORFLOW, PREVIOUS_TENSORFLOW

pytestmark = pytest.mark.exhaustive


def test_the_library_is_compiled_once_by_racing_processes(wheel, new_environment):
    environment = new_environment()
    environment.install(f"{wheel}[tensorflow]", f"tensorflow=={PREVIOUS_TENSORFLOW}")

    without_compiler = environment.start("python", MAIN_JOB).communicate()[1]
    assert f"TensorFlow {NEWEST_TENSORFLOW}, but this is {PREVIOUS_TENSORFLOW}" in without_compiler
    assert "no C++ compiler" in without_compiler

    environment.add_tools(*COMPILER)
    racers = [environment.start("python", MAIN_JOB) for _ in range(3)]
    outputs, logs = zip(*(racer.communicate() for racer in racers), strict=True)
    assert [racer.returncode for racer in racers] == [0] * 3, logs
    assert sum("tfplasma: [1/" in log for log in logs) == 1
    assert sum("waiting for another process" in log for log in logs) == 2

    version, library = environment.main_job()
    assert set(outputs) == {f"{version} {library}\n"}
    assert version == library.with_name("tensorflow_version").read_text() == PREVIOUS_TENSORFLOW
    assert library.is_relative_to(environment.cache)
    assert str(library) in environment.run("python", "-m", "tfplasma", "go-env")

    # A library that claims this version, and that the linker refuses, is passed over too.
    (shipped,) = environment.bin.parent.glob("lib/*/site-packages/tfplasma/_ops")
    (shipped / "tensorflow_version").write_text(version)
    (shipped / library.name).write_bytes(b"not a library")
    load = "import tfplasma as p; p.load_plasma_tensorflow_op(); print(p.TF_PLASMA_OP_PATH)"
    assert environment.run("python", "-c", load) == f"{library}\n"
