"""Writes down the requests that a client sends to a store."""

import contextlib
import os
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import notation
import raw_client as raw


class _TappedConnection:
    """Passes frames both ways. It asks the store for version 1, so that they use the socket."""

    def __init__(self, client, store_path, variables):
        self._client, self._variables = client, variables
        self._store = socket.socket(socket.AF_UNIX)
        self._store.connect(store_path)
        self._requests, self._latest = [], {}  # The latter has an index for each request number.
        self._answered = set()

    def run(self):
        with self._client, self._store:
            greeting = raw.receive_exactly(self._client, 16)
            assert greeting[:8] == b"TFPLASMA"
            assert int.from_bytes(greeting[8:], "little") >= 2
            self._store.sendall(raw.hello(1))
            welcome, descriptors, _, _ = socket.recv_fds(self._store, 1024, 1)
            socket.send_fds(self._client, [welcome], descriptors)
            os.close(descriptors[0])
            replies = threading.Thread(target=self._pass_replies)
            replies.start()
            self._pass_requests()
            self._store.shutdown(socket.SHUT_RDWR)
            replies.join()
        return self._lines()

    def _pass_requests(self):
        with contextlib.suppress(ConnectionError):
            while True:
                number, kind, body = raw.receive_frame(self._client)
                if kind in (raw.CANCEL, raw.GIVE_UP):
                    ended_kind = self._requests[self._latest[number]][0]
                    self._requests.append((kind, body, f"/{ended_kind}"))
                else:
                    self._latest[number] = len(self._requests)
                    self._requests.append((kind, body, ""))
                self._store.sendall(raw.frame(number, kind, body))

    def _pass_replies(self):
        with contextlib.suppress(ConnectionError):
            while True:
                number, code, body = raw.receive_frame(self._store)
                if number in self._latest:
                    self._answered.add(self._latest[number])
                    if code == 0:
                        self._learn_random_values(self._requests[self._latest[number]][0], body)
                self._client.sendall(raw.frame(number, code, body))

    def _learn_random_values(self, kind, reply):
        """Names each queue's incarnation and each producer's number, which later requests carry."""
        if kind == raw.OPEN:
            value = reply[6 + int.from_bytes(reply[1:5], "little") :][:8]
        elif kind == raw.CONTROL and any(reply[3:8]):  # A size is never as large.
            value = reply[:8]
        else:
            return
        if value not in self._variables.values():
            self._variables[f"random{len(self._variables)}"] = value

    def _lines(self):
        lines = []
        for index, (kind, body, remark) in enumerate(self._requests):
            if kind == raw.FORKED:
                body = bytes(8) + body[8:]  # The two process ids differ from run to run.
            if kind in raw.KINDS or index in self._answered:
                words = notation.write(body, self._variables)
                lines.append(f"{kind}{remark} {words}".strip())
        return lines


def requests_of(run_client, store_path):
    """Calls `run_client` with a socket, and returns a line for each request that it sent.

    A line has the request's kind and its body, as notation.py writes it. A request that ends
    another has both kinds, such as `7/5`. Connections follow each other whole, each after the line
    `connect`. Requests of new kinds that have no reply are left out.
    """
    connections, variables = [], {}

    def accept():
        with contextlib.suppress(OSError):
            while True:
                tapped = _TappedConnection(listener.accept()[0], store_path, variables)
                connections.append(pool.submit(tapped.run))

    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX) as listener,
        ThreadPoolExecutor(16) as pool,
    ):
        listener.bind(f"{folder}/socket")
        listener.listen()
        pool.submit(accept)
        try:
            run_client(f"{folder}/socket")
        finally:
            listener.shutdown(socket.SHUT_RDWR)
    return [line for connection in connections for line in ["connect", *connection.result()]]
