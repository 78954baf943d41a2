"""The client of a store."""

from __future__ import annotations

import os
import time
from typing import Any

from tfplasma import _native
from tfplasma._calls.managing import Managing
from tfplasma._calls.queues import Queues
from tfplasma._calls.reading import ObjectNotAvailable, Reading
from tfplasma._calls.subscribing import Subscribing
from tfplasma._calls.writing import Writing
from tfplasma._drafts import Drafts
from tfplasma._private_store import default_socket

__all__ = ["ObjectNotAvailable", "PlasmaClient", "connect"]

_DEFAULT_RETRIES = 80
_RETRY_SECONDS = 0.1


class PlasmaClient(Writing, Reading, Managing, Queues, Subscribing):
    """A connection to a store, made by `connect`.

    It is thread-safe, and a forked child may go on using it. It can be pickled, and connects again
    where it is unpickled. The arrays that it returns stay valid as long as they live, whatever
    becomes of the object, the client or the store.

    Besides the errors that it lists, a method raises `ConnectionError` if the store has gone or the
    client is disconnected, and `TypeError` if an id is not an `ObjectID`.
    """

    def __init__(self, path: str, allow_pickle: bool) -> None:
        self._path = path
        self._allow_pickle = allow_pickle
        self._native = _native.Client(os.fsencode(path))
        self._drafts = Drafts(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return PlasmaClient, (os.path.abspath(self._anchored_path()), self._allow_pickle)

    @property
    def store_socket_name(self) -> str:
        """The path of the store's socket."""
        return self._path

    def to_capsule(self) -> object:
        """Return a capsule named "tfplasma.Client" that points to the C++ client."""
        return self._native.capsule()

    def disconnect(self) -> None:
        """End this client's waits and subscription, and abort its unsealed objects.

        Arrays and buffers that it has returned stay valid. Later calls raise `ConnectionError`.
        """
        self._native.disconnect()
        if self._subscription is not None:
            self._subscription.close()


def connect(
    store_socket_name: str | os.PathLike[str] = "",
    *arguments: int | str,
    num_retries: int = -1,
    allow_pickle: bool = True,
    manager_socket_name: str = "",
    release_delay: int = 0,
) -> PlasmaClient:
    """Connect to a store.

    Args:
        store_socket_name: The path of the store's socket. The default is $TFPLASMA_SOCKET, or if
            that is unset a private store that is started for this process.
        *arguments: Plasma's positional arguments: either `num_retries`, or `manager_socket_name`,
            `release_delay` and `num_retries`.
        num_retries: How many more times to try, 100 ms apart, if the store is not there yet. A
            negative number means 80.
        allow_pickle: Whether `get` loads pickles, which can run any code.
        manager_socket_name: Ignored. Early versions of Plasma had it.
        release_delay: Ignored. Early versions of Plasma had it.

    Returns:
        The connected client.

    Raises:
        ConnectionError: No store answered.
        TypeError: There are too many positional arguments.
        ValueError: The path cannot be that of a socket.
    """
    if arguments and isinstance(arguments[0], str):
        arguments = arguments[2:]
    if len(arguments) > 1:
        raise TypeError("connect() was given too many positional arguments")
    num_retries = int(arguments[0]) if arguments else num_retries
    client = PlasmaClient(os.fspath(store_socket_name) or default_socket(), allow_pickle)
    for _ in range(_DEFAULT_RETRIES if num_retries < 0 else num_retries):
        try:
            client._native.connect()
        except ConnectionError:
            time.sleep(_RETRY_SECONDS)
        else:
            return client
    client._native.connect()
    return client
