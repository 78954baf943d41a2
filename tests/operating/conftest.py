import contextlib
import os
import subprocess
import tempfile
from types import SimpleNamespace

import pytest

from tfplasma._store import EXECUTABLE


@pytest.fixture
def run_store(tmp_path):
    """Returns a function that starts a store, after the shell command `before`."""
    with contextlib.ExitStack() as stack:

        def run(*flags, before=":"):
            socket = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")) + "/socket"
            log, (ready, told) = tmp_path / "log", os.pipe()
            command = ["sh", "-ec", before + '; exec "$@"', "sh", EXECUTABLE, "store", "-s", socket]
            with log.open("w") as output, open(ready) as readiness:
                process = subprocess.Popen(
                    [*command, "--ready-fd", str(told), *flags], pass_fds=[told], stderr=output
                )
                stack.callback(lambda: (process.terminate(), process.wait()))
                os.close(told)
                answer = readiness.read().strip()
            return SimpleNamespace(socket=socket, process=process, log=log, answer=answer)

        yield run


@pytest.fixture
def mount_tmpfs(tmp_path):
    """Returns a function that mounts a file system of a size such as "64m", and gives its path."""
    with contextlib.ExitStack() as stack:

        def mount(size):
            directory = tmp_path / "small"
            directory.mkdir()
            command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", directory]
            if subprocess.run(command).returncode:
                pytest.skip("needs the privilege to mount a small tmpfs")
            stack.callback(subprocess.run, ["umount", "--lazy", directory], check=True)
            return directory

        yield mount
