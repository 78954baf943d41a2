"""A native connection that sends whatever bytes a test likes."""

import mmap
import os
import socket
import struct
import time

from tfplasma import _protocol

_RING_SIZE, _REQUESTS_AT = _protocol.RING_CAPACITY, _protocol.RING_REQUESTS_OFFSET
_WRITTEN = (_protocol.RING_CLIENT_OFFSET + _protocol.RING_END_WRITTEN_OFFSET) // 8
_READ_BY_STORE = (_protocol.RING_STORE_OFFSET + _protocol.RING_END_READ_OFFSET) // 8


class RawConnection(socket.socket):
    def __init__(self, path):
        super().__init__(socket.AF_UNIX)
        self.connect(path)
        self.send(_protocol.MAGIC.encode() + struct.pack("<II", _protocol.VERSION, 0))
        _, (memory, ring), _, _ = socket.recv_fds(self, 100, 2)
        self._ring, self._written = mmap.mmap(ring, 0), 0
        os.close(memory)
        os.close(ring)

    def sendall(self, data):
        """Sends through the ring. Raises TimeoutError if the store takes nothing for a second."""
        data, deadline = memoryview(data), time.monotonic() + 1
        while data:
            words = memoryview(self._ring).cast("Q")
            room = _RING_SIZE - self._written + words[_READ_BY_STORE]
            at = self._written % _RING_SIZE
            if count := min(room, _RING_SIZE - at, len(data)):
                self._ring[_REQUESTS_AT + at : _REQUESTS_AT + at + count] = data[:count]
                self._written, data = self._written + count, data[count:]
                words[_WRITTEN] = self._written
                self.send(b"\0")
                deadline = time.monotonic() + 1
            elif time.monotonic() > deadline:
                raise TimeoutError
