"""What a new user has: a shell that knows nothing of the checkout, and clean environments."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
MAIN_JOB = Path(__file__).with_name("main_job.py")
NEWEST_TENSORFLOW, PREVIOUS_TENSORFLOW = "2.22.0", "2.21.0"
COMPILER = ("g++", "as", "ld")
GPU_KERNELS = """
import tfplasma.tensorflow
from tensorflow.python.framework.kernels import get_registered_kernels_for_op as kernels
print(sorted({kernel.device_type for kernel in kernels("PlasmaToTensors").kernel}))
"""

_OURS = ("PYTHON", "TFPLASMA_", "TF_PYTHON", "VIRTUAL_ENV", "CGO_", "CXX")


def shell(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_OURS)}
    return inherited | {name: str(value) for name, value in variables.items()}


def run(*command, cwd, **variables):
    """Returns the output of a command that must succeed."""
    result = subprocess.run(
        command, cwd=cwd, env=shell(**variables), capture_output=True, text=True, timeout=3600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def built(pattern):
    paths = list((ROOT / "dist").glob(pattern))
    assert len(paths) == 1, "run `make wheel` first"
    return paths[0]


class Environment:
    """A virtual environment. Its PATH has no Go, Bazel or compiler until they are added."""

    def __init__(self, folder, interpreter=sys.executable):
        self.folder, self.cache = folder, folder / "cache"
        self.bin = folder / ".venv/bin"
        self.python = self.bin / "python"
        self._variables = {"PATH": self.bin, "XDG_CACHE_HOME": self.cache}
        run(interpreter, "-m", "venv", "--without-pip", ".venv", cwd=folder)

    def add_tools(self, *names):
        for name in names:
            (self.bin / name).symlink_to(shutil.which(name))

    def install(self, *requirements):
        # One pip serves them all, and keeps its downloads in the usual cache.
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        run(*pip, "install", "--no-compile", *requirements, cwd=self.folder, PATH=self.bin)

    def run(self, *command):
        return run(*command, cwd=self.folder, **self._variables)

    def start(self, *command):
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=shell(**self._variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def main_job(self):
        """Runs it, and returns the version of TensorFlow and the path of the op library."""
        version, library = self.run("python", MAIN_JOB).split()
        return version, Path(library)

    def remove(self):
        shutil.rmtree(self.folder)
