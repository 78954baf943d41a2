"""`go install` and `go get` from a git URL, with no cgo."""

import os
import shutil
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from user import ROOT, run

import tfplasma as plasma

pytestmark = pytest.mark.exhaustive

MODULE = "github.com/tfplasma/tfplasma"
ELF_MACHINE_ARM64 = 183


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def go(repository, home):
    """Runs go with no network: our module comes from `repository`, and others from this cache."""
    run("go", "mod", "download", cwd=ROOT)
    downloads = run("go", "env", "GOMODCACHE", cwd=ROOT).strip() + "/cache/download"
    (home / "gitconfig").write_text(f'[url "file://{repository}"]\ninsteadOf = https://{MODULE}\n')
    variables = {
        "CGO_ENABLED": 0,
        "GIT_CONFIG_GLOBAL": home / "gitconfig",
        "GOBIN": "",
        "GOFLAGS": "-modcacherw",
        "GOMODCACHE": home / "modules",
        "GOPATH": home,
        "GOPRIVATE": MODULE,
        "GOPROXY": f"file://{downloads}",
        "GOSUMDB": "off",
    }
    offline = [sys.executable, ROOT / "tests/support/loopback_only.py", "go"]
    return lambda *arguments, cwd=home, **more: run(
        *offline, *arguments, cwd=cwd, **variables, **more
    )


def test_the_installed_store_carries_a_go_programs_tensor_to_tensorflow(go, home, ops):
    go("install", f"{MODULE}/go/cmd/tfplasma@latest")
    module = home / "module"
    shutil.copytree(ROOT / "tests/install/gouser", module)
    go("mod", "init", "example.com/user", cwd=module)
    go("get", f"{MODULE}/go/plasma", cwd=module)
    go("build", cwd=module)

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = folder + "/socket"
        with subprocess.Popen([home / "bin/tfplasma", "store", "-s", socket, "-m", "1M"]) as store:
            try:
                plasma.connect(socket)
                object_id = bytes.fromhex(run(module / "user", socket, cwd=module))
                (tensor,) = ops.plasma_to_tensors(
                    object_id, [np.float32], plasma_store_socket_name=socket
                )
            finally:
                store.terminate()
    assert tensor.numpy().tolist() == [[1, 2], [3, 4]]


def test_the_command_builds_for_arm64(go, home):
    go("install", f"{MODULE}/go/cmd/tfplasma@latest", GOARCH="arm64")
    folder = "bin" if os.uname().machine == "aarch64" else "bin/linux_arm64"
    assert (home / folder / "tfplasma").read_bytes()[18] == ELF_MACHINE_ARM64
