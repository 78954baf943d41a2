"""Talks to a release's store, and writes down both sides for store_test.py to replay.

Each line of the transcript names a connection and a step. notation.py explains BYTES.

    connect VERSION BYTES       Connect, and expect these bytes as the store's first frame.
    send NUMBER KIND BYTES      Send a request.
    reply NUMBER BYTES          Expect this reply.
    text NUMBER CODE            Expect this status code, with a text for people in any wording.
    json NUMBER JSON            Expect JSON with at least these fields. A null may be any value.
    write OFFSET BYTES          Write to the store's memory.
    read OFFSET BYTES           Expect these bytes in the store's memory.
    close                       Disconnect.
"""

import json
import os
import struct

import notation
import raw_client as raw
from raw_client import control, list_of, offer, pack, spec, take

CAPACITY = 16 << 20
FLOAT32, INT32 = 1, 3
ONE, TWO, THREE, ABSENT = (letter * 20 for letter in (b"a", b"b", b"c", b"z"))

_UNSTABLE_FIELDS = {"pid", "pids", "uptime_seconds", "wait_seconds", "resident_bytes", "failure"}


class Recorder:
    """One connection. It adds each thing that it does to the transcript."""

    def __init__(self, script, name):
        self._script, self._name, self._number = script, name, 0
        self._connection = raw.Connection(script.socket, script.version)
        welcome = self._connection.welcome
        self.session = struct.unpack_from("<Q", welcome, raw.HEADER.size + 4)[0]
        self._note("connect", script.version, self._words(welcome))

    def _note(self, *fields):
        self._script.lines.append(" ".join(map(str, [self._name, *fields])).strip())

    def _words(self, data):
        return notation.write(data, self._script.variables)

    def send(self, kind, body=b"", number=None):
        if number is None:
            number = self._number = self._number + 1
        self._connection.send(number, kind, body)
        self._note("send", number, kind, self._words(body))
        return number

    def _receive(self, number, succeeds=True):
        got, code, body = self._connection.receive()
        assert (got, code == 0) == (number, succeeds), (got, code, body)
        return code, body

    def reply(self, number, random_at=None):
        """Receives a reply. `random_at` is the offset of a random u64 in it."""
        _, body = self._receive(number)
        if random_at is not None:
            variables = self._script.variables
            if (value := body[random_at : random_at + 8]) not in variables.values():
                variables[f"random{len(variables)}"] = value
        self._note("reply", number, self._words(body))
        return body

    def error(self, number):
        self._note("text", number, self._receive(number, succeeds=False)[0])

    def call(self, kind, body=b"", random_at=None):
        return self.reply(self.send(kind, body), random_at)

    def refused(self, kind, body=b""):
        self.error(self.send(kind, body))

    def sync(self):
        """Returns once the store has read all that this connection has sent."""
        self.call(raw.CONTAINS, ABSENT)

    def describe(self):
        number = self.send(raw.DESCRIBE)
        self._note("text", number, self._receive(number)[0])

    def inspect(self):
        def blank(fields):
            return {name: None if name in _UNSTABLE_FIELDS else fields[name] for name in fields}

        number = self.send(raw.INSPECT)
        report = json.loads(self._receive(number)[1], object_hook=blank)
        self._note("json", number, json.dumps(report))

    def list_one(self):
        """Lists a store that has one object. With more, the order would not be fixed."""
        number = self.send(raw.LIST)
        _, body = self._receive(number)
        sealed = body[52]
        times = "<:16>" if sealed else f"<:8> {body[44:52].hex()}"
        self._note("reply", number, self._words(body[:36]), times, self._words(body[52:]))

    def write(self, ref, data):
        offset = raw.REF.unpack_from(ref)[1]
        self._connection.memory[offset : offset + len(data)] = data
        self._note("write", offset, self._words(data))

    def read(self, ref):
        contents = b"".join(self._connection.contents(ref))
        self._note("read", raw.REF.unpack_from(ref)[1], self._words(contents))

    def release(self, ref, reclaimable=False):
        self.send(raw.RELEASE, ref[:8] + pack("Q?", 1, reclaimable))

    def get(self, object_id):
        ref = self.call(raw.GET, b"\0" + list_of([object_id]))[1:]
        self.read(ref)
        return ref

    def open(self, name, *arguments, wait=False, **options):
        """Opens a queue, and returns the spec that the store answers with."""
        body = spec(name, *arguments, **options) + pack("?", wait)
        return self.call(raw.OPEN, body, random_at=len(name) + 6)

    def join(self, queue):
        return struct.unpack_from("<Q", self.call(raw.CONTROL, control(queue, raw.JOIN), 0))[0]

    def taken(self, number):
        """Receives the reply to a take, then reads and releases what it holds."""
        body = self.reply(number)
        for i in range(struct.unpack_from("<I", body, 9)[0]):
            ref = body[13 + i * raw.REF.size :]
            self.read(ref)
            self.release(ref)
        self.sync()

    def take(self, *arguments, **options):
        self.taken(self.send(raw.TAKE, take(*arguments, **options)))

    def close(self):
        self._connection.close()
        self._note("close")


def _description(dtype, shape, size, grouping=2):
    tensor = pack("Iq", dtype, size) + raw.dimensions(shape)
    return b"\x93TENSOR\x01" + pack("Bq", grouping, 64) + list_of([tensor])


def _guarded(values):
    return bytes(16) + b"\xff" * 4 + bytes(44) + pack(f"{len(values)}i", *values)


def _offer(queue, values, inline=True, dtype=INT32, **options):
    data = _guarded(values)
    description = _description(dtype, [len(values)], 4 * len(values))
    return offer(queue, description, len(data), data if inline else b"", **options)


def _drafts(a, b):
    draft = a.call(raw.CREATE, ONE + pack("qq", 5, 2))
    a.write(draft, b"hellomd")
    b.refused(raw.CREATE, ONE + pack("qq", 5, 2))
    b.refused(raw.SEAL, draft[:8] + b"\0")
    b.call(raw.GET, b"\0" + list_of([ONE, ABSENT]))
    b.list_one()
    waiting = b.send(raw.GET, b"\1" + list_of([ONE]))
    b.sync()
    a.call(raw.SEAL, draft[:8] + b"\1")
    a.release(draft)
    a.sync()
    held = b.reply(waiting)[1:]
    b.read(held)
    b.list_one()
    b.call(raw.HASH, ONE)
    a.call(raw.DELETE, list_of([ONE, ABSENT]))
    a.list_one()
    b.release(held)
    b.call(raw.LIST)

    draft = a.call(raw.CREATE, ONE + pack("qq", 3, 0))
    a.call(raw.ABORT, draft[:8])
    a.release(draft)
    a.refused(raw.RECLAIM, ONE)
    draft = a.call(raw.CREATE, ONE + pack("qq", 3, 0))
    a.write(draft, b"abc")
    a.release(draft, reclaimable=True)
    draft = a.call(raw.RECLAIM, ONE)
    a.call(raw.SEAL, draft[:8] + b"\0")
    a.get(ONE)
    a.send(raw.RELEASE, draft[:8] + pack("Q?", 2, False))
    a.list_one()


def _objects(a, b):
    a.call(raw.PUT, raw.put(ONE, b"data", b"metadata"))
    a.call(raw.PUT, raw.put(TWO, _guarded([1, 2]), _description(INT32, [2], 8, 1), pin=True))
    a.refused(raw.PUT, raw.put(ONE, b"again"))
    b.call(raw.CONTAINS, ONE)
    b.call(raw.SURVEY, list_of([ONE, TWO, ABSENT]))
    waiting = b.send(raw.GET, b"\1" + list_of([ONE, ABSENT]))
    b.send(raw.CANCEL, number=waiting)
    b.release(b.reply(waiting)[1:])
    b.describe()
    b.inspect()
    a.call(raw.EVICT, pack("q", CAPACITY))
    a.call(raw.GET, b"\0" + list_of([ONE]))
    a.call(raw.PIN, TWO + b"\0")
    a.list_one()
    a.call(raw.PIN, TWO + b"\1")
    a.list_one()
    a.refused(raw.PIN, ABSENT + b"\1")
    a.refused(raw.HASH, ABSENT)
    a.refused(raw.CREATE, THREE + pack("qq", CAPACITY + 1, 0))
    a.call(raw.SET_QUOTA, pack("q", 1 << 20))
    a.refused(raw.CREATE, THREE + pack("qq", 2 << 20, 0))


def _frames_larger_than_a_ring(a, b):
    a.call(raw.PUT, raw.put(ONE, b"".join(bytes([n]) * 30_000 for n in range(1, 6))))
    b.get(ONE)
    b.call(raw.HASH, ONE)
    b.call(raw.GET, b"\0" + list_of([ABSENT] * 5000))


def _forks_and_page_locks(a, b):
    a.call(raw.PUT, raw.put(ONE, b"data"))
    held = a.get(ONE)
    b.refused(raw.ADOPT, pack("Q", a.session) + list_of([pack("Q", 999)]))
    b.call(raw.ADOPT, pack("Q", a.session) + list_of([held[:8]]))
    a.release(held)
    a.call(raw.LOCK, pack("q", 0))
    a.inspect()
    a.send(raw.UNLOCK, pack("q", 0))
    a.refused(raw.LOCK, pack("q", -1))
    a.inspect()
    b.send(raw.FORKED, pack("ii", os.getpid(), 1))
    b.list_one()


def _malformed_requests(a, b):
    a.refused(0xFFFF)
    for kind in (raw.CREATE, raw.SEAL, raw.PUT, raw.GET, raw.OPEN, raw.OFFER, raw.TAKE):
        a.refused(kind, b"\1")
    a.refused(raw.SURVEY, list_of([ONE] * 1025))
    a.refused(raw.COMMIT, pack("Q", 999))
    a.refused(raw.CONTROL, control(spec(b"area"), 200))
    b.sync()


def _staging_area(a, b):
    area = a.open(b"area", [raw.component(INT32, [-1], b"x")], limits=(2, 1000, 0))
    b.open(b"area", wait=True)
    b.refused(raw.OPEN, spec(b"area", [raw.component(FLOAT32)]) + b"\0")
    a.refused(raw.OFFER, _offer(area, [1], dtype=FLOAT32))
    a.call(raw.OFFER, _offer(area, [1, 2]))
    draft = a.call(raw.OFFER, _offer(area, [3], inline=False))
    a.write(draft, _guarded([3]))
    a.call(raw.COMMIT, draft[:8])
    a.release(draft)
    full = a.send(raw.OFFER, _offer(area, [4]))
    a.send(raw.CANCEL, number=full)
    a.error(full)
    b.call(raw.CONTROL, control(area, raw.SIZE))
    b.take(area, 1, peek=True)
    unwanted = b.send(raw.TAKE, take(area))
    b.reply(unwanted)
    b.send(raw.GIVE_UP, number=unwanted)
    b.take(area)
    b.inspect()
    a.call(raw.CONTROL, control(area, raw.CLEAR))
    draft = a.call(raw.OFFER, _offer(area, [5], inline=False))
    a.call(raw.ABORT, draft[:8])
    a.release(draft)
    waiting = b.send(raw.TAKE, take(area))
    b.sync()
    a.call(raw.OFFER, _offer(area, [6]))
    b.taken(waiting)
    a.call(raw.CONTROL, control(area, raw.CLOSE))
    a.refused(raw.OFFER, _offer(area, [7]))
    b.refused(raw.TAKE, take(area))
    a.call(raw.CONTROL, control(area, raw.REMOVE))
    b.refused(raw.TAKE, take(area))


def _producers_and_epochs(a, b):
    components = [raw.component(INT32)]
    area = a.open(b"epochs", components, limits=(0, 0, 1))
    producer = a.join(area)
    a.call(raw.OFFER, _offer(area, [1], producer=producer))
    a.call(raw.CONTROL, control(area, raw.END_EPOCH, producer))
    a.call(raw.OFFER, _offer(area, [2], producer=producer))
    b.take(area, epoch=-2)
    b.refused(raw.TAKE, take(area, epoch=0))
    b.take(area, epoch=-2)
    a.call(raw.CONTROL, control(area, raw.FINISH, producer))
    b.refused(raw.TAKE, take(area))

    failing = a.open(b"failing", components)
    a.call(raw.CONTROL, control(failing, raw.FINISH, a.join(failing), b"it failed"))
    b.refused(raw.TAKE, take(failing))

    orphaned, private = a.open(b"orphaned", components), a.open(b"own", components, private=True)
    a.join(orphaned)
    a.close()
    b.refused(raw.TAKE, take(orphaned))
    b.refused(raw.TAKE, take(private))


def _barrier(a, b):
    barrier = a.open(b"barrier", [raw.component(INT32, [])] * 2, barrier=True)
    a.call(raw.OFFER, _offer(barrier, [1, 2, 3, 4], keys=[b"k", b"l", b"m", b"n"]))
    a.refused(raw.OFFER, _offer(barrier, [1], keys=[b"k"]))
    b.call(raw.OFFER, _offer(barrier, [30, 10, 20], index=1, keys=[b"m", b"k", b"l"]))
    b.call(raw.CONTROL, control(barrier, raw.SIZE))
    b.take(barrier, 2)
    b.inspect()
    a.call(raw.CONTROL, control(barrier, raw.CLOSE))
    a.refused(raw.OFFER, _offer(barrier, [5], keys=[b"new"]))
    a.call(raw.CONTROL, control(barrier, raw.CLOSE_AND_CANCEL))
    b.refused(raw.TAKE, take(barrier, 2))
    b.take(barrier, 2, allow_small=True)
    b.call(raw.CONTROL, control(barrier, raw.SIZE))


SCENES = [
    _drafts,
    _objects,
    _frames_larger_than_a_ring,
    _forks_and_page_locks,
    _malformed_requests,
    _staging_area,
    _producers_and_epochs,
    _barrier,
]


def known_variables():
    return {"pid": pack("i", os.getpid())}


class Script:
    """Plays one scene, with two connections, against a new store. `lines` is the transcript."""

    def __init__(self, scene, socket, version):
        self.socket, self.version = socket, version
        self.lines, self.variables = [], known_variables()
        scene(Recorder(self, "a"), Recorder(self, "b"))
