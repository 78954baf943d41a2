"""Seeded random requests get the same answers from real Plasma 11 and from our store."""

import contextlib
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import plasma_wire as wire
from helpers import eventually
from plasma_wire import WireClient

CAPACITY = 10_000
AS_PLASMA = "--no-spill"  # Otherwise our store keeps the unread objects that Plasma drops.
IDS = [bytes([i]) * 20 for i in range(16)]


@contextlib.contextmanager
def running(executable, *flags):
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        path = os.path.join(directory, "socket")
        command = [executable, "-s", path, "-m", str(CAPACITY), *flags]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: accepts(path))
                yield path
            finally:
                process.terminate()


def accepts(path):
    with contextlib.suppress(OSError):
        return WireClient(path)


class Pair:
    """One client of each store. It steps around Plasma's defects, and nothing else."""

    def __init__(self, ours, real, rng):
        self.paths, self.rng = (ours, real), rng
        self.connect()

    def connect(self):
        self.ours, self.real = map(WireClient, self.paths)
        self.held, self.unsealed = [], []
        quota = self.rng.choice([0, 0, 3000, 5000])
        self.has_quota = (
            bool(quota)
            and self.both(lambda c: c.call(wire.SET_OPTIONS, b"n", quota).number(0)) == 0
        )

    def both(self, request):
        answer = request(self.ours)
        assert answer == request(self.real)
        return answer

    def write(self, request, evict):
        # Plasma evicts even for a request that then fails, so it is not sent those.
        error = request(self.ours)
        if error == wire.OK or not evict:
            assert request(self.real) == error
        return error

    def contents(self):
        return self.rng.randbytes(self.rng.choice([0, 10, 900, 2500])), self.rng.randbytes(
            self.rng.randrange(9)
        )

    def create(self):
        object_id, (data, metadata), evict = (
            self.rng.choice(IDS),
            self.contents(),
            self.rng.random() < 0.8,
        )
        if self.write(lambda c: c.create(object_id, data, metadata, evict), evict) == wire.OK:
            self.unsealed.append(object_id)

    def create_and_seal(self):
        fields = [
            self.rng.choice(IDS),
            self.rng.random() < 0.8,
            *self.contents(),
            self.rng.randbytes(8),
        ]
        self.write(lambda c: c.call(wire.CREATE_AND_SEAL, *fields).number(0), fields[1])

    def batch(self):
        ids = self.rng.sample(IDS, 2)
        data, metadata = map(list, zip(self.contents(), self.contents(), strict=True))
        self.write(
            lambda c: c.call(wire.BATCH, ids, True, data, metadata, [b"digest!!"] * 2).number(0),
            True,
        )

    def seal(self):
        if self.unsealed:
            self.held.append(object_id := self.unsealed.pop())
            self.both(lambda c: c.seal(object_id))

    def abort(self):
        # Plasma's quotas keep counting an object that is aborted, or deleted while it is held.
        if self.unsealed and not self.has_quota:
            object_id = self.unsealed.pop()
            self.both(lambda c: c.call(wire.ABORT, object_id).text(0))

    def get(self):
        ids = self.rng.sample(IDS, self.rng.randrange(3))
        timeout_ms = self.rng.choice([0, 0, 1, -5])
        found = self.both(lambda c: c.get(ids, timeout_ms))
        self.held += [
            i for i, value in zip(ids, found, strict=True) if value and i not in self.held
        ]

    def release(self):
        while self.held and self.rng.random() < 0.9:
            object_id = self.held.pop(self.rng.randrange(len(self.held)))
            self.both(lambda c, object_id=object_id: c.release(object_id) or c.contains(object_id))

    def delete(self, quotas):
        listing = self.ours.list()
        # Plasma's delete mark outlives an abort.
        ids = [
            i
            for i in self.rng.sample(IDS, 2)
            if i not in listing or (listing[i][3] and not (quotas and listing[i][2]))
        ]
        self.both(lambda c: c.delete(ids))

    def evict(self):
        size = self.rng.choice([0, 1, 2000])
        self.both(lambda c: c.call(wire.EVICT, size).long(0))

    def refresh(self):
        ids = self.rng.sample(IDS, 3)
        self.both(lambda c: c.call(wire.REFRESH, ids) and None)

    def reconnect(self):
        while self.unsealed and self.has_quota:
            self.seal()
        while self.held:  # Plasma would release them in no set order.
            self.release()
        for client in (self.ours, self.real):
            client.socket.sendall(wire.frame(0))
            assert client.socket.recv(1) == b""
        self.connect()


@pytest.mark.parametrize("seed", range(24))
def test_every_message(plasma11, seed):
    rng = random.Random(seed)
    with running(plasma11.our_store, AS_PLASMA) as ours, running(plasma11.real_store) as real:
        watchers = [WireClient(ours), WireClient(real)]
        for watcher in watchers:
            watcher.subscribe()
        pairs = [Pair(ours, real, rng) for _ in range(3)]
        actions = ["create", "create_and_seal", "seal", "get", "release"] * 3
        actions += ["batch", "abort", "delete", "evict", "refresh", "reconnect"]
        for step in range(400):
            pair, action = rng.choice(pairs), rng.choice(actions)
            if action == "delete":
                pair.delete(quotas=any(p.has_quota for p in pairs))
            else:
                getattr(pair, action)()
            assert watchers[0].list() == watchers[1].list(), (step, action)

        last, histories = b"last" * 5, [[], []]
        for watcher, history in zip(watchers, histories, strict=True):
            watcher.call(wire.CREATE_AND_SEAL, last, False, b"", b"", b"12345678")
            while (message := watcher.next_message())[0][0] != last:
                history.append(message)
        assert histories[0] == histories[1]
        assert len(histories[0]) > 20


@pytest.mark.parametrize("seed", range(4))
def test_the_python_clients(plasma11, seed):
    def trace(python, module, *store):
        with running(*store) as path:
            command = [python, "-W", "ignore", Path(__file__).with_name("random_program.py")]
            return subprocess.check_output(
                [*command, module, path, str(seed)], text=True
            ).splitlines()

    expected = trace(plasma11.python, "pyarrow.plasma", plasma11.real_store)
    assert len(expected) == 500
    assert trace(plasma11.python, "pyarrow.plasma", plasma11.our_store, AS_PLASMA) == expected
    assert trace(sys.executable, "tfplasma", plasma11.our_store, AS_PLASMA) == expected
