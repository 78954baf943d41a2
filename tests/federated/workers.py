"""Starts our worker and TFF's own, for the tests and the benchmark."""

import contextlib
import dataclasses
import os
import subprocess
import tempfile
from pathlib import Path

import portpicker
import tensorflow_federated as tff
from tfplasma_worker import connect

import loopback_only

ROOT = Path(__file__).parents[2]
OURS = ROOT / "bin/tfplasma-worker"
STOCK = Path(tff.__file__).parent / "data/worker_binary"


def require_loopback_alone():
    if not loopback_only.is_isolated():
        raise RuntimeError("TFF's worker would listen on every interface: run this through make")


@dataclasses.dataclass
class Worker:
    process: subprocess.Popen
    address: str
    socket: str
    context: object

    def run(self, computation, *arguments):
        tff.framework.set_default_context(self.context)
        return computation(*arguments)


@contextlib.contextmanager
def start(program, *flags, port=None, credentials=None):
    require_loopback_alone()
    port = port or portpicker.pick_unused_port()
    # The client's TensorFlow sets variables that are not meant for a worker's.
    environment = {"TF_CPP_MIN_LOG_LEVEL": "2", "PATH": os.environ["PATH"]}
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        store = f"{directory}/socket"
        if program == OURS:
            flags = (f"--socket={store}", "--memory=1GiB", *flags)
        with subprocess.Popen([program, f"--port={port}", *flags], env=environment) as process:
            try:
                address = f"127.0.0.1:{port}"
                yield Worker(process, address, store, connect(address, credentials, timeout=120))
            finally:
                process.kill()
