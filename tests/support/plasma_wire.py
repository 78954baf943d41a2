"""A bare client of Plasma's protocol, for the messages and mistakes that pyarrow cannot send."""

import mmap
import os
import socket
import struct

import flatbuffers
from flatbuffers import number_types as types
from flatbuffers.table import Table

CREATE, CREATE_AND_SEAL, ABORT, SEAL, GET, RELEASE, DELETE, CONTAINS = range(1, 17, 2)
LIST, CONNECT, EVICT, SUBSCRIBE = 17, 19, 21, 23
SET_OPTIONS, DEBUG_STRING, BATCH, REFRESH = 28, 30, 32, 34
OK, EXISTS, NOT_FOUND, OUT_OF_MEMORY, NOT_SEALED, IN_USE = range(6)
SPEC = struct.Struct("<i4xqqqqi4x")


def frame(kind, *fields):
    """Each field is bytes, a list of bytes, a bool, or an int, which narrower fields read alike."""
    builder = flatbuffers.Builder()

    def prepare(field):
        if isinstance(field, bytes):
            return builder.CreateString(field)
        items = [prepare(item) for item in field]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    offsets = {i: prepare(f) for i, f in enumerate(fields) if isinstance(f, (bytes, list))}
    builder.StartObject(len(fields))
    for i, field in enumerate(fields):
        if i in offsets:
            builder.PrependUOffsetTRelativeSlot(i, offsets[i], 0)
        else:
            builder.PrependInt64Slot(i, int(field), 0)
    builder.Finish(builder.EndObject())
    return struct.pack("<qqq", 0, kind, len(builder.Output())) + builder.Output()


class Message(Table):
    @classmethod
    def root(cls, data):
        return cls(data, struct.unpack_from("<I", data)[0])

    def number(self, field, kind=types.Int32Flags):
        return self.GetSlot(4 + 2 * field, 0, kind)

    def long(self, field):
        return self.number(field, types.Int64Flags)

    def present(self, field):
        offset = self.Offset(4 + 2 * field)
        assert offset, f"a real client would crash on the missing field {field}"
        return offset

    def text(self, field):
        return self.String(self.Pos + self.present(field))

    def positions(self, field, size):
        offset = self.present(field)
        return [self.Vector(offset) + size * i for i in range(self.VectorLen(offset))]

    def numbers(self, field, code):
        return [
            struct.unpack_from(code, self.Bytes, p)[0]
            for p in self.positions(field, struct.calcsize(code))
        ]

    def texts(self, field):
        return [self.String(position) for position in self.positions(field, 4)]

    def tables(self, field):
        return [Message(self.Bytes, self.Indirect(p)) for p in self.positions(field, 4)]


class WireClient:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(path)
        self.socket.settimeout(30)
        self.segments = {}
        self.capacity = self.call(CONNECT).long(0)

    def read(self, size, source=None):
        data = b""
        while len(data) < size:
            if not (more := (source or self.socket).recv(size - len(data))):
                raise EOFError
            data += more
        return data

    def call(self, kind, *fields):
        self.socket.sendall(frame(kind, *fields))
        version, reply_kind, size = struct.unpack("<qqq", self.read(24))
        assert (version, reply_kind) == (0, kind + 1)
        return Message.root(self.read(size))

    def map(self, key, size):
        if key not in self.segments:
            _, (fd,), _, _ = socket.recv_fds(self.socket, 1, 1)
            self.segments[key] = mmap.mmap(fd, size - 8)
            os.close(fd)

    def create(self, object_id, data, metadata=b"", evict=True):
        reply = self.call(CREATE, object_id, evict, len(data), len(metadata))
        key, start, size, middle, rest, _ = SPEC.unpack_from(
            reply.Bytes, reply.Pos + reply.present(1)
        )
        assert reply.text(0) == object_id
        if reply.number(2) == OK:
            assert (start % 64, size, middle, rest) == (0, len(data), start + size, len(metadata))
            assert reply.number(3) == key
            self.map(key, reply.long(4))
            self.segments[key][start : middle + rest] = data + metadata
        return reply.number(2)

    def seal(self, object_id, digest=b"12345678"):
        return self.call(SEAL, object_id, digest).number(1)

    def get(self, ids, timeout_ms=0):
        reply = self.call(GET, ids, timeout_ms)
        assert reply.texts(0) == ids
        for key, size in zip(reply.numbers(2, "<i"), reply.numbers(3, "<q"), strict=True):
            self.map(key, size)
        specs = [SPEC.unpack_from(reply.Bytes, p) for p in reply.positions(1, SPEC.size)]
        return [
            None
            if size == -1
            else (
                self.segments[key][start : start + size],
                self.segments[key][middle : middle + rest],
            )
            for key, start, size, middle, rest, _ in specs
        ]

    def release(self, object_id):
        self.socket.sendall(frame(RELEASE, object_id))

    def contains(self, object_id):
        return self.call(CONTAINS, object_id).number(1)

    def delete(self, ids):
        return self.call(DELETE, len(ids), ids).numbers(2, "<i")

    def list(self):
        """Maps each id to its sizes, its reference count and its digest."""
        infos = self.call(LIST).tables(0)
        return {i.text(0): (i.long(1), i.long(2), i.number(3), i.text(6)) for i in infos}

    def subscribe(self):
        self.notifications, theirs = socket.socketpair()
        self.notifications.settimeout(30)
        with theirs:
            theirs.setblocking(False)
            self.socket.sendall(frame(SUBSCRIBE))
            socket.send_fds(self.socket, [b"x"], [theirs.fileno()])
        self.call(CONNECT)

    def next_message(self):
        """Returns each object's id with its sizes and digest, or with None for a removal."""
        (size,) = struct.unpack("<q", self.read(8, self.notifications))
        return [
            (i.text(0), None if i.number(7, types.BoolFlags) else (i.long(1), i.long(2), i.text(6)))
            for i in Message.root(self.read(size, self.notifications)).tables(0)
        ]
