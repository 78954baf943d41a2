"""tfplasma-bundle makes a folder that runs on a machine with nothing but glibc."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import ROOT

GLIBC = ["libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2", "librt.so.1"]


def libraries_of(program, **environment):
    listing = subprocess.check_output(["ldd", program], text=True, env=os.environ | environment)
    return {Path(path).name: Path(path) for path in re.findall(r"(/.*) \(0x", listing)}


def refusal(bundler, *arguments, **environment):
    finished = subprocess.run(
        [bundler, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert finished.returncode != 0
    return finished.stderr


def test_it_has_only_what_the_program_needs(bundle):
    assert {str(path.relative_to(bundle)) for path in bundle.rglob("*") if path.is_file()} == {
        "train",
        "lib/THIRD_PARTY_NOTICES.txt",
        "lib/libgcc_s.so.1",
        "lib/libstdc++.so.6",
        "lib/libtensorflow_cc.so.2",
        "lib/libtensorflow_framework.so.2",
        "lib/libtfplasma_ops.so",
        "lib/tensorflow_version",
    }


def test_it_runs_with_no_python_and_no_checkout(bundle):
    machine = bundle.parent
    for name, path in libraries_of(bundle / "train").items():
        if name in GLIBC or name.startswith("ld-linux"):
            copy = machine / path.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    for folder in ["dev", "proc", "tmp"]:
        (machine / folder).mkdir()
    enter = """
        mount --rbind /proc proc && touch dev/urandom && mount --bind /dev/urandom dev/urandom
        exec env -i "$(command -v chroot)" . "$0" -epochs 1
    """
    isolated = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-ec", enter]
    printed = subprocess.check_output(
        [*isolated, f"/{bundle.name}/train"],
        cwd=machine,
        env={"PATH": os.environ["PATH"] + ":/usr/sbin"},
        text=True,
        timeout=120,
    )
    assert printed.startswith("epoch 1: 100 steps")
    assert (machine / "checkpoints/epoch-1.index").exists()


def test_another_tensorflow_on_the_library_path_is_ignored(bundle):
    found = libraries_of(bundle / "train", LD_LIBRARY_PATH=str(ROOT / ".tools/tensorflow"))
    assert {path.parent for name, path in found.items() if "tensorflow" in name} == {bundle / "lib"}


def test_a_program_without_tensorflow_gets_no_libraries(bundler, tmp_path):
    subprocess.run([bundler, bundler, tmp_path], check=True)
    assert [path.name for path in tmp_path.iterdir()] == [bundler.name]
    assert "usage" in refusal(tmp_path / bundler.name)


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("README.md", "not a Linux program"),
        ("./missing", "neither a program nor a Go command"),
        ("go/plasma", "neither a program nor a Go command"),
    ],
)
def test_a_bad_program_is_refused(bundler, tmp_path, program, cause):
    assert cause in refusal(bundler, program, tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(bundler, tmp_path):
    (tmp_path / "lib").write_text("mine")
    assert "not empty" in refusal(bundler, bundler, tmp_path)
    assert (tmp_path / "lib").read_text() == "mine"


def test_a_missing_library_is_named(bundler, bundle, tmp_path):
    assert "go-env" in refusal(bundler, bundle / "train", tmp_path / "new", TFPLASMA_OP_LIBRARY="")
    alone = shutil.copy(bundle / "train", tmp_path)
    assert "libtensorflow_cc.so.2, which is not found" in refusal(bundler, alone, tmp_path / "new")
