"""Two hosts on loopback, each with a store of its own."""

import contextlib
import os
import socket
import subprocess
import sys

import pytest

import tfplasma as plasma
from helpers import ROOT, report
from loopback_only import is_isolated

EXAMPLES = ROOT / "examples/machines"


class Host:
    def __init__(self, stack):
        self._stack = stack
        self._socket, _ = stack.enter_context(plasma.start_plasma_store(64 << 20))
        self.client = plasma.connect(self._socket)
        with socket.create_server(("localhost", 0)) as listener:
            self.address = f"localhost:{listener.getsockname()[1]}"

    def start(self, example, *arguments, **options):
        """Runs an example, which is killed at the end of the test."""
        process = subprocess.Popen(
            [sys.executable, EXAMPLES / example, *map(str, arguments)],
            env=os.environ | {"TFPLASMA_SOCKET": self._socket},
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def has_waiting_readers(self):
        return any(queue["readers"]["waiting"] for queue in report(self._socket)["queues"])


@pytest.fixture(scope="module")
def hosts():
    # TensorFlow's servers listen on every interface, with no authentication.
    assert is_isolated(), (
        "run these through tests/support/loopback_only.py: make test ONLY=machines"
    )
    with contextlib.ExitStack() as stack:
        yield [Host(stack), Host(stack)]


@pytest.fixture(scope="module")
def addresses(hosts):
    return [host.address for host in hosts]


@pytest.fixture(autouse=True)
def _without_earlier_points(hosts):
    for host in hosts:
        host.client.staging_area("points").delete()
