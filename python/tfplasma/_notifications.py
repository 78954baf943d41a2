"""Subscribes to a store's seals and removals.

Programs written for Plasma may read the messages straight from the socket. So a subscription uses
Plasma's protocol, and not the native one.
"""

from __future__ import annotations

import os
import socket
import struct
import threading
import weakref
from typing import TYPE_CHECKING

from tfplasma._object_id import ObjectID

if TYPE_CHECKING:
    from typing_extensions import Buffer

# An object's id, data size and metadata size. Both sizes are -1 if the object was removed.
Notification = tuple[ObjectID, int, int]

# These are message types of Arrow's plasma.fbs.
_CONNECT, _SUBSCRIBE = 19, 23
# This flatbuffer has no fields. It is the body of both requests.
_EMPTY_TABLE = struct.pack("<IHHi", 8, 4, 4, 4)
# These are the indices of fields in the table that describes one object.
_ID, _DATA_SIZE, _METADATA_SIZE, _IS_DELETION = 0, 1, 2, 7
_LENGTH = struct.Struct("<q")


def _frame(kind: int) -> bytes:
    return struct.pack("<qqq", 0, kind, len(_EMPTY_TABLE)) + _EMPTY_TABLE


class Subscription:
    """A subscription to the store at `path`. The notifications arrive on `socket`.

    Raises:
        OSError: The store cannot be reached, or it refused the subscription.
    """

    def __init__(self, path: str) -> None:
        self._lock = threading.Lock()
        # The start of the next message outlives a call, so that Ctrl-C loses no part of it.
        self._unread = bytearray()
        self._decoded: list[Notification] = []
        self._connection = socket.socket(socket.AF_UNIX)
        self.socket, theirs = socket.socketpair()
        _subscriptions.add(self)
        with theirs:
            self._connection.connect(path)
            self._connection.sendall(_frame(_SUBSCRIBE))
            socket.send_fds(self._connection, [b"\0"], [theirs.fileno()])
        # Subscribe has no reply. The store handles requests in order, so the reply to Connect
        # shows that the subscription has begun.
        self._connection.sendall(_frame(_CONNECT))
        if not self._connection.recv(256):
            raise ConnectionError(f"the store at {path} refused the subscription")

    @property
    def closed(self) -> bool:
        """Whether `close` was called. A fork closes the child's copy."""
        return self.socket.fileno() < 0

    def close(self) -> None:
        """End the subscription. Further calls do nothing."""
        self._connection.close()
        self.socket.close()

    __del__ = close

    def next(self) -> Notification:
        """Wait for the next notification, and return it.

        Raises:
            ConnectionError: The subscription has ended.
        """
        with self._lock:
            while not self._decoded:
                (size,) = _LENGTH.unpack(self._read_to(_LENGTH.size))
                message = self._read_to(_LENGTH.size + size)[_LENGTH.size :]
                self._decoded, self._unread = decode(message)[::-1], bytearray()
            return self._decoded.pop()

    def _read_to(self, size: int) -> bytearray:
        """Wait for the first `size` bytes of the next message, and return them."""
        while len(self._unread) < size:
            if not (more := self.socket.recv(size - len(self._unread))):
                raise ConnectionError(
                    "the subscription has ended: the store is gone, the client is disconnected, "
                    "or 64 MiB of notifications went unread"
                )
            self._unread += more
        return self._unread[:size]


_subscriptions: weakref.WeakSet[Subscription] = weakref.WeakSet()


def _close_all() -> None:
    for subscription in _subscriptions:
        subscription.close()


# A forked child that kept these sockets could read its parent's notifications. It would also keep
# the store from noticing that the parent has died.
os.register_at_fork(after_in_child=_close_all)


def decode(message: Buffer) -> list[Notification]:
    """Return the notifications in one message, which is a flatbuffer without its size prefix.

    Raises:
        ValueError: The bytes are not such a message.
    """
    data = bytes(message)

    def read(code: str, position: int) -> int:
        if position < 0:
            raise ValueError(position)
        value: int = struct.unpack_from("<" + code, data, position)[0]
        return value

    def follow(position: int) -> int:
        return position + read("I", position)

    def field(table: int, index: int) -> int | None:
        vtable, entry = table - read("i", table), 4 + 2 * index
        offset = read("H", vtable + entry) if entry < read("H", vtable) else 0
        return table + offset if offset else None

    def scalar(table: int, index: int, code: str) -> int:
        position = field(table, index)
        return 0 if position is None else read(code, position)

    def vector(table: int, index: int) -> tuple[int, int]:
        start = follow(field(table, index) or -1)
        return start + 4, read("I", start)

    def notification(info: int) -> Notification:
        start, size = vector(info, _ID)
        object_id = ObjectID(data[start : start + size])
        if scalar(info, _IS_DELETION, "B"):
            return object_id, -1, -1
        return object_id, scalar(info, _DATA_SIZE, "q"), scalar(info, _METADATA_SIZE, "q")

    try:
        first, count = vector(follow(0), 0)
        return [notification(follow(first + 4 * i)) for i in range(count)]
    except (struct.error, ValueError):
        raise ValueError("these bytes are not a notification") from None
