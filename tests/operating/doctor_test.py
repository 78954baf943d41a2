"""`tfplasma doctor` finds faults, and says what to do."""

import json
import os
import subprocess
import sys

from tfplasma._store import EXECUTABLE


def examine(python, before=":", **environment):
    command = ["sh", "-ec", before + '; exec "$@"', "sh", EXECUTABLE, "doctor", "--json"]
    finished = subprocess.run(
        [*command, "--python", python], env=os.environ | environment, stdout=subprocess.PIPE
    )
    return finished.returncode, {f["check"]: f for f in json.loads(finished.stdout)}


def test_a_sound_installation(default_store):
    code, findings = examine(sys.executable)
    assert code == 0
    for check in ("Shared memory", "Store", "Python", "TensorFlow", "Op library"):
        assert findings[check]["state"] == "ok"
    assert findings.keys() >= {"GPU", "GPU kernels"}


def test_each_fault_has_a_remedy(tmp_path):
    code, findings = examine(
        tmp_path / "python",
        before="ulimit -n 100; ulimit -f 100000",
        TFPLASMA_SOCKET=str(tmp_path / "gone"),
        TMPDIR=str(tmp_path / "missing"),
    )
    assert code == 1
    states = {check: f["state"] for check, f in findings.items() if f.get("remedy")}
    assert states.items() >= {
        ("Shared memory", "fault"),
        ("Store", "fault"),
        ("ulimit -n", "warning"),
        ("ulimit -v, -f", "warning"),
        ("Python", "warning"),
    }
