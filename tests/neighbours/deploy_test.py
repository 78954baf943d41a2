"""The systemd unit and the Kubernetes example pass their validators, and their commands work."""

import configparser
import grp
import json
import os
import shlex
import subprocess
import tempfile

import pytest

import tfplasma as plasma
from helpers import ROOT

UNIT, MANIFEST = ROOT / "examples/deploy/tfplasma.service", ROOT / "examples/deploy/sidecar.yaml"
TOOLS = ROOT / ".tools/neighbours/bin"
COMMAND = str(ROOT / "bin/tfplasma")


@pytest.fixture
def unit():
    return UNIT.read_text().replace("/usr/local/bin/tfplasma", COMMAND)


@pytest.fixture
def socket(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TFPLASMA_SOCKET", folder + "/store.sock")
        yield folder + "/store.sock"


def complaints(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def assert_serves(start, probe, socket):
    with subprocess.Popen(start) as store:
        try:
            assert plasma.connect(socket).store_capacity() == 8 << 30
            subprocess.run(probe, check=True, timeout=60)
        finally:
            store.terminate()
    assert store.returncode == 0


def test_systemd_accepts_the_unit(unit, tmp_path):
    def verify(text):
        (tmp_path / UNIT.name).write_text(text)
        return complaints(
            "systemd-analyze", "verify", "--recursive-errors=no", tmp_path / UNIT.name
        )

    assert verify(unit) == (0, "")
    assert "MemoryMux" in verify(unit.replace("MemoryMax", "MemoryMux"))[1]


def test_the_units_commands_run_a_store(unit, socket):
    group = grp.getgrgid(os.getgid()).gr_name
    sections = configparser.ConfigParser(interpolation=None)
    sections.read_string(
        unit.replace("${TFPLASMA_SOCKET}", socket).replace("--group tfplasma", f"--group {group}")
    )
    start, probe = (shlex.split(sections["Service"][key]) for key in ["ExecStart", "ExecStartPost"])
    assert_serves(start, probe, socket)


@pytest.mark.parametrize("version", ["1.33", "1.37"])
def test_kubernetes_schema_accepts_the_manifest(version, tmp_path):
    validate = [TOOLS / "kubernetes-validate", "--strict", "--kubernetes-version", version]
    code, said = complaints(*validate, MANIFEST)
    assert code == 0, said
    assert f"against version {version}" in said
    misspelt = tmp_path / MANIFEST.name
    misspelt.write_text(MANIFEST.read_text().replace("startupProbe", "startProbe"))
    assert complaints(*validate, misspelt)[0] != 0


def test_the_sidecars_commands_run_a_store(socket):
    to_json = "import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))"
    text = MANIFEST.read_text().replace("$(TFPLASMA_SOCKET)", socket)
    job = json.loads(
        subprocess.check_output([TOOLS / "python", "-c", to_json], input=text.encode())
    )
    (sidecar,) = job["spec"]["template"]["spec"]["initContainers"]
    commands = sidecar["command"], sidecar["startupProbe"]["exec"]["command"]
    assert {command[0] for command in commands} == {"tfplasma"}
    assert_serves(*([COMMAND, *command[1:]] for command in commands), socket)
