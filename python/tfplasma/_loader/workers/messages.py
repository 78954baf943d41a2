"""What a Loader's processes tell each other, and the sockets that carry it."""

from __future__ import annotations

import contextlib
import enum
import os
import socket
from collections.abc import Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple

from tfplasma._loader.fetch.cursor import Naming
from tfplasma._loader.workers.sequence import Address


class Way(enum.IntEnum):
    """Where batches are made. A Loader moves on to the next way when one cannot work."""

    FORKED = enum.auto()  # The supervisor is a fork of the trainer.
    FRESH = enum.auto()  # It comes from a fresh interpreter, and loads the source for all workers.
    FRESH_APART = enum.auto()  # Each worker loads the source, because that starts threads.
    CALLER = enum.auto()  # There are no workers.
    # The supervisor starts as one of PyTorch's workers would. Its workers keep the trainer's
    # connections and GPUs, and there is no other way to turn to.
    AS_IN_PYTORCH = enum.auto()

    @property
    def is_fresh(self) -> bool:
        return self in (Way.FRESH, Way.FRESH_APART)

    @property
    def gives_way_to_hangs(self) -> bool:
        """Whether the next way is tried if a worker misses threads or connections in its fork."""
        return self < Way.FRESH_APART


class Job(NamedTuple):
    """What a supervisor is to do."""

    address: Address
    crew: int
    way: Way
    workers: int
    first_pass: int
    first_position: int
    naming: Naming
    needs_preview: bool = False  # One worker starts alone, and says how many are needed.
    most_workers: int = 0  # The supervisor may add workers up to this number.
    timeout: float | None = None  # An item that takes this many seconds fails.


class Ready(NamedTuple):
    """The supervisor has started its crew."""

    pid: int


class Preview(NamedTuple):
    """A worker has tried its first batch."""

    processes: int
    batch: bytes | None  # It is a pickle, or None if the attempt failed or no one is to check it.
    was_fatal: bool = False


class Slow(NamedTuple):
    """The preview is taking long."""

    text: str


class Unfit(NamedTuple):
    """This way cannot make the batches."""

    reason: str
    # If no worker can make them, the pass fails with this. With None, the caller makes them.
    failure: str | None = None


class Failed(NamedTuple):
    """The crew cannot go on, in any way."""

    failure: str


class AddPass(NamedTuple):
    """The crew gets another pass. Its descriptors are the assignment's parcel and its file."""

    number: int
    naming: Naming


class DropPass(NamedTuple):
    number: int


class AskForPass(NamedTuple):
    """A worker needs a pass's descriptors. The answer is the list of the passes that are left."""

    number: int


class Stop(NamedTuple):
    pass


class Channel:
    """One end of a socket that carries pickled messages, each with some descriptors."""

    def __init__(self, connection: Connection[Any, Any]) -> None:
        self._connection = connection

    @staticmethod
    def pair() -> tuple[Channel, Channel]:
        first, second = Pipe()
        return Channel(first), Channel(second)

    @staticmethod
    def of(descriptor: int) -> Channel:
        return Channel(Connection(descriptor))

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        """Send a message. If the other end has gone, it does nothing."""
        with contextlib.suppress(ConnectionError):
            self._connection.send((message, len(descriptors)))
            for descriptor in descriptors:
                # `multiprocessing` has a function for this, but from Python 3.14 on it waits for
                # the receiver, which may not have started yet.
                with self._as_socket() as carrier:
                    socket.send_fds(carrier, [b"."], [descriptor])

    def poll(self, seconds: float = 0) -> bool:
        """Return whether `receive` would not wait."""
        return self._connection.poll(seconds)

    def receive(self) -> tuple[Any, list[int]]:
        """Return a message and its descriptors, which the caller closes. None means the end."""
        try:
            message, count = self._connection.recv()
            descriptors = [self._receive_descriptor() for _ in range(count)]
        except (EOFError, OSError):
            return None, []
        return message, descriptors

    def _receive_descriptor(self) -> int:
        with self._as_socket() as carrier:
            _, descriptors, _, _ = socket.recv_fds(carrier, 1, 1)
        if not descriptors:
            raise EOFError
        os.set_inheritable(descriptors[0], False)
        return descriptors[0]

    def _as_socket(self) -> socket.socket:
        carrier = socket.fromfd(self.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
        carrier.setblocking(True)  # The user's `socket.setdefaulttimeout` is not meant for it.
        return carrier

    def close(self) -> None:
        self._connection.close()
