"""A client of the native protocol, written from docs/protocol.md.

It must share no code with the project's codecs, or a change to them would change both sides.
"""

import mmap
import os
import select
import socket
import struct
import threading

HEADER = struct.Struct("<QII")  # The body's size, the request's number, and the kind.
REF = struct.Struct("<Qqqq")  # The handle, the offset, and the sizes of the data and the metadata.

(CREATE, SEAL, ABORT, PUT, GET, RELEASE, CANCEL, CONTAINS, DELETE, PIN) = range(1, 11)
(LIST, ADOPT, FORKED, RECLAIM, EVICT, SET_QUOTA, HASH, DESCRIBE, OPEN, OFFER) = range(11, 21)
(COMMIT, TAKE, CONTROL, GIVE_UP, INSPECT, SURVEY, LOCK, UNLOCK) = range(21, 29)
KINDS = range(CREATE, UNLOCK + 1)

(SIZE, CLEAR, CLOSE, CLOSE_AND_CANCEL, REMOVE, JOIN, END_EPOCH, FINISH) = range(8)

TIMEOUT_SECONDS = 30


def pack(codes, *values):
    return struct.pack("<" + codes, *values)


def list_of(items):
    return pack("I", len(items)) + b"".join(items)


def text(value):
    return pack("I", len(value)) + value


def dimensions(shape):
    return list_of([pack("q", size) for size in shape])


def component(dtype, shape=None, name=b""):
    return text(name) + pack("B?", dtype, shape is not None) + dimensions(shape or [])


def spec(name, components=(), barrier=False, private=False, incarnation=0, limits=(0, 0, 0)):
    """Names a queue. `limits` are its capacity, its memory limit and its number of producers."""
    fields = pack("?Qqqq", private, incarnation, *limits)
    return pack("?", barrier) + text(name) + fields + list_of(components)


def offer(queue, description, size, data=b"", producer=0, index=0, keys=()):
    rows = list_of([text(key) for key in keys])
    return queue + pack("Qq", producer, index) + rows + text(description) + pack("q", size) + data


def take(queue, count=1, peek=False, allow_small=False, epoch=-1):
    return queue + pack("q??q", count, peek, allow_small, epoch)


def control(queue, action, producer=0, failure=b""):
    return queue + pack("BQ", action, producer) + text(failure)


def put(object_id, data, metadata=b"", pin=False):
    return object_id + pack("qq?", len(data), len(metadata), pin) + data + metadata


def hello(version):
    return b"TFPLASMA" + pack("Q", version)


class Ring:
    """The client's end of the shared-memory pipe of version 2."""

    _SIZE = 64 << 10
    _REQUESTS, _REPLIES = 4096, 4096 + _SIZE
    # Indices of 8-byte words, which lie 128 bytes apart.
    _WRITTEN, _READ, _ASLEEP = 0, 16, 32
    _STORE_WRITTEN, _STORE_READ, _STORE_ASLEEP, _STORE_BLOCKED = 64, 80, 96, 112

    def __init__(self, descriptor, doorbell):
        self._memory = mmap.mmap(descriptor, self._REPLIES + self._SIZE)
        self._words = memoryview(self._memory).cast("Q")
        self._doorbell = doorbell
        self._fence = threading.Lock()

    def _publish(self, word, value):
        self._words[word] = value
        with self._fence:  # Python has no atomics, but a lock keeps later reads after the write.
            pass

    def _wake_store(self):
        if self._words[self._STORE_ASLEEP]:
            self._publish(self._STORE_ASLEEP, 0)
            self._doorbell.sendall(b"\0")

    def sendall(self, data):
        while data:
            written = self._words[self._WRITTEN]
            room = self._SIZE - (written - self._words[self._STORE_READ])
            start = written % self._SIZE
            piece = data[: min(room, self._SIZE - start)]
            self._memory[self._REQUESTS + start : self._REQUESTS + start + len(piece)] = piece
            self._publish(self._WRITTEN, written + len(piece))
            self._wake_store()
            data = data[len(piece) :]
            if not piece:
                self._await_room(written)

    def _await_room(self, written):
        for _ in range(TIMEOUT_SECONDS * 1000):
            if written - self._words[self._STORE_READ] < self._SIZE:
                return
            select.select([], [], [], 0.001)
        raise TimeoutError("the store does not read its ring")

    def recv(self, most):
        read = self._words[self._READ]
        while self._words[self._STORE_WRITTEN] == read:
            self._publish(self._ASLEEP, 1)
            if self._words[self._STORE_WRITTEN] == read and not self._doorbell.recv(64):
                return b""
            self._publish(self._ASLEEP, 0)
        start = read % self._SIZE
        size = min(most, self._words[self._STORE_WRITTEN] - read, self._SIZE - start)
        data = self._memory[self._REPLIES + start : self._REPLIES + start + size]
        self._publish(self._READ, read + size)
        if self._words[self._STORE_BLOCKED]:
            self._wake_store()
        return data


def receive_exactly(source, size):
    data = b""
    while len(data) < size:
        more = source.recv(size - len(data))
        if not more:
            raise ConnectionError("the other end has closed the connection")
        data += more
    return data


def receive_frame(source):
    """Returns the next frame's request number, kind and body."""
    size, number, kind = HEADER.unpack(receive_exactly(source, HEADER.size))
    return number, kind, receive_exactly(source, size)


def frame(number, kind, body):
    return HEADER.pack(len(body), number, kind) + body


class Connection:
    """Has the store's first frame as `welcome`, and the store's mapped file as `memory`."""

    def __init__(self, path, version):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(TIMEOUT_SECONDS)
        self._socket.connect(path)
        self._socket.sendall(hello(version))
        self.welcome, descriptors, _, _ = socket.recv_fds(self._socket, 1024, 4)
        assert len(descriptors) == version, "version 1 sends the memory, and 2 the ring too"
        self.memory = mmap.mmap(descriptors[0], 0)
        self._pipe = self._socket if version == 1 else Ring(descriptors[1], self._socket)
        for descriptor in descriptors:
            os.close(descriptor)

    def send(self, number, kind, body):
        self._pipe.sendall(frame(number, kind, body))

    def receive(self):
        return receive_frame(self._pipe)

    def call(self, kind, body):
        self.send(1, kind, body)
        _, code, reply = self.receive()
        assert code == 0, reply
        return reply

    def contents(self, ref):
        """Returns the data and the metadata of the ref at the start of these bytes."""
        _, start, data_size, metadata_size = REF.unpack_from(ref)
        end = start + data_size
        return self.memory[start:end], self.memory[end : end + metadata_size]

    def close(self):
        self._socket.close()
