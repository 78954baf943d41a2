"""A source that keeps another's items in a store."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import operator
import os
import secrets
import socket
import sys
import time
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfplasma import _native, _protocol, _tensors
from tfplasma._errors import PlasmaObjectNotFound, PlasmaStoreFull
from tfplasma._loader import failures, pickling
from tfplasma._loader.arguments import whole_number
from tfplasma._loader.fetch import generators, makers, reachable, seeding, tables
from tfplasma._loader.fetch.draws import Draws
from tfplasma._private_store import default_socket
from tfplasma._protocol import Action, Kind
from tfplasma._queues.base import encode_spec

_BYTES = _tensors.code_of(np.uint8)
_LONGEST_NAME = 1024


def cached(source: Any, name: str | None = None, limit: int | None = None) -> Cached:
    """Return a source that makes each item of another once, for all workers and all epochs.

        class Augmented:
            decoded = tfplasma.cached(Photographs())
            def __len__(self): return len(self.decoded)
            def __getitem__(self, index): return flip_at_random(self.decoded[index])

    It does not see later changes to its source. To read an item that draws random numbers raises
    ValueError, since every epoch would get the same draws: augment outside the cache.

    Args:
        source: Anything with `__len__` and `__getitem__`, whose items can be pickled.
        name: Processes that give one name share the items, if they use one store: that of the
            Loader's `store=`, or else $TFPLASMA_SOCKET. Such items last as long as the store. With
            no name they last as long as the result.
        limit: The most bytes to keep. Further items are made again each time. The default is half
            of the store's capacity.

    Raises:
        TypeError: The source has no items by index, or an argument has the wrong type.
        ValueError: The name is empty, or the limit is negative.
    """
    is_columns = isinstance(source, (str, bytes, tuple, Mapping)) or tables.is_table_or_column(
        source
    )
    if is_columns or not (hasattr(source, "__len__") and hasattr(source, "__getitem__")):
        raise TypeError(
            "cached needs an object whose __getitem__ makes an item from its index, and which has "
            f"a __len__, and not a {type(source).__name__}"
        )
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be a string, not {name!r:.50}")
    if name is not None and not 0 < len(name.encode()) <= _LONGEST_NAME:
        raise ValueError(f"name must have from 1 to {_LONGEST_NAME} bytes")
    if isinstance(limit, float) and limit.is_integer():
        limit = int(limit)
    return Cached(
        source, name, None if limit is None else whole_number("limit, in bytes,", limit, 0)
    )


class Cached:
    """What `cached` returns. Each read gives a new copy of the item, which may be written to."""

    def __init__(self, source: Any, name: str | None, limit: int | None) -> None:
        self.source, self._length, self._limit = source, len(source), limit
        self._socket, self._is_named = os.path.abspath(default_socket()), name is not None
        # Sources of different lengths cannot be the same, whatever their names.
        self._name = f"cache-{name or secrets.token_hex(8)}-{self._length}"
        self._local = _Local()
        if name is None:
            shelf = self._local.shelves[self._socket] = _Shelf(
                self._socket, self._name, limit, True
            )
            weakref.finalize(self, shelf.delete)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        index = range(self._length)[operator.index(index)]
        path = (self._is_named and makers.store_of_loader) or self._socket
        if (shelf := self._local.shelves.get(path)) is None:
            shelf = self._local.shelves[path] = _Shelf(path, self._name, self._limit, False)
        if (stored := shelf.get(index)) is None:
            with shelf.claim(index):
                if (stored := shelf.get(index)) is None:
                    item = self._make(index)
                    try:
                        stored = pickling.dumps(item)
                    except pickling.UNPICKLABLE as error:
                        raise TypeError(f"item {index} cannot be cached: {error}") from error
                    shelf.put(index, stored)
        return pickling.loads(stored)

    def _make(self, index: int) -> Any:
        local, roots = self._local, {"0": self.source}
        is_first = local.draws is None
        draws = local.draws = local.draws or Draws.of(roots)
        if is_first:
            local.others = _generators_of_frameworks(roots)
        before = draws.marks(), _marks_of_frameworks(local.others)
        item = self.source[index]
        has_drawn = (draws.marks(), _marks_of_frameworks(local.others)) != before
        # The source may have made its generator on first use. PyTorch's is made by its import.
        if is_first:
            local.draws = Draws.of(roots)
            has_drawn = has_drawn or bool(local.draws.names - {*draws.names, "torch"})
        if has_drawn:
            raise failures.Misuse(
                f"item {index} of a cached source has drawn random numbers, which every epoch "
                "would get again. Cache what is the same each time, and augment outside the cache"
            )
        return item


class _Local(reachable.Unsearched):
    """What a process has opened. A fork can go on using it, and a pickle leaves it behind."""

    def __init__(self) -> None:
        self.shelves: dict[str, _Shelf] = {}
        self.draws: Draws | None = None
        self.others: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return _Local, ()


def _generators_of_frameworks(roots: dict[str, Any]) -> list[Any]:
    """Return the states of Keras's and TensorFlow's generators that the roots can reach."""
    classes = [cls for cls in generators.kinds() if cls.__module__.startswith(("keras", "tensorf"))]
    found = (
        reachable.search(roots, tuple(classes)) if classes and seeding.may_run_tensorflow else {}
    )
    return [generator.state for generator in found.values()]


def _marks_of_frameworks(states: list[Any]) -> list[Any]:
    seeds = sys.modules.get("tfplasma._loader.fetch.tensorflow_seeds")
    of_keras = getattr(sys.modules.get(generators.KERAS_STATE), "get_global_attribute", None)
    if global_generator := of_keras and of_keras("global_seed_generator"):
        states = [*states, global_generator.state] if seeding.may_run_tensorflow else states
    return [seeds.count_draws() if seeds else 0, *(state.numpy().tolist() for state in states)]


class _Shelf:
    """A map staging area that has a pickle for each index.

    If it `is_private`, it ends with this process, even in a store that others share.
    """

    def __init__(self, path: str, name: str, limit: int | None, is_private: bool) -> None:
        self._client, self._owner = _native.Client(os.fsencode(path)), os.getpid()
        limit = self._client.capacity() // 2 if limit is None else limit
        declared = encode_spec(
            Kind.MAP, name, [(b"", _BYTES, None)], private=is_private, memory_limit=max(limit, 1)
        )
        _protocol.open_request(self._client, declared)
        self._spec = encode_spec(Kind.MAP, name, [(b"", _BYTES, None)])
        self._lock = f"\0tfplasma-{hashlib.sha256(os.fsencode(path + name)).hexdigest()[:32]}-"

    def get(self, index: int) -> Any:
        """Return the bytes at an index, or None."""
        with contextlib.suppress(TimeoutError):
            wanted = _protocol.encode_by_key(False, index, [0], True)
            return _native.queue_take(self._client, self._spec, wanted, 0, None)[1][0].data
        return None

    def put(self, index: int, data: bytes) -> None:
        """Keep the bytes, if there is room."""
        with contextlib.suppress(TimeoutError, PlasmaStoreFull):
            to = _protocol.encode_to_map(index, [0])
            _native.queue_write(self._client, self._spec, to, [(_BYTES, (len(data),), data)], 0)

    @contextlib.contextmanager
    def claim(self, index: int) -> Iterator[None]:
        """Keep others from making an item too. Linux frees the name if this process dies."""
        with socket.socket(socket.AF_UNIX) as lock:
            while True:
                try:
                    lock.bind(f"{self._lock}{index}")
                    break
                except OSError as error:
                    if error.errno != errno.EADDRINUSE:
                        raise
                    time.sleep(0.001)
            yield

    def delete(self) -> None:
        if os.getpid() == self._owner:
            with contextlib.suppress(ConnectionError, PlasmaObjectNotFound, TimeoutError):
                _protocol.control_request(self._client, self._spec, Action.DELETE, timeout_ms=1000)
