"""Runs cells in a real notebook kernel."""

import contextlib
import sys

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager


class Notebook:
    def __init__(self, manager, client):
        self.interrupt = manager.interrupt_kernel
        self._client = client

    def start(self, code):
        self._client.execute(code)

    def output(self, until=None):
        """Returns what the cell prints or raises, up to its end or until it has printed `until`."""
        text, started = "", until is None
        while until is None or until not in text:
            message = self._client.get_iopub_msg(timeout=120)
            content = message["content"]
            text += content.get("text", "") + content.get("ename", "") + content.get("evalue", "")
            started = started or message["msg_type"] == "execute_input"
            if started and content.get("execution_state") == "idle":
                break
        return text

    def run(self, code):
        self.start(code)
        return self.output()


@contextlib.contextmanager
def notebook(directory):
    manager = KernelManager(transport="ipc", ip=str(directory / "k"))
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=command, language="python")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=60)
        yield Notebook(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
