"""Sends a value to other processes in a file in memory, which holds its large arrays once."""

from __future__ import annotations

import os
import pickle
import struct
from typing import Any

from tfplasma import _native
from tfplasma._loader.workers.source_pickler import SourcePickler, SourceUnpickler, map_privately

_ALIGNMENT = 64
_SMALL_BUFFER = 4096  # A buffer of less than a page gains nothing from being mapped.
_TRAILER = struct.Struct("<Q")  # The file ends with where its list of buffers starts.


def can_pack(value: Any) -> bool:
    """Return whether `pack` would take the value."""
    try:
        with open(os.devnull, "wb") as nowhere:
            SourcePickler(nowhere, set(), lambda _: False).dump(value)
    except Exception:
        return False
    return True


def pack(value: Any, libraries: set[str] | None = None) -> int:
    """Return the descriptor of a new file that holds the value. The caller closes it.

    It adds to `libraries` the installed modules that `unpack` will import.

    Raises:
        TypeError: The value cannot be pickled.
    """
    buffers: list[memoryview] = []

    def keep_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALL_BUFFER:
            return True
        buffers.append(buffer.raw())
        return False

    with open(_native.memory_file("tfplasma-source"), "wb") as file:
        try:
            SourcePickler(file, set() if libraries is None else libraries, keep_in_pickle).dump(
                value
            )
        except Exception as error:
            raise TypeError(str(error)) from error
        spans = []
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            spans.append((file.tell(), buffer.nbytes))
            file.write(buffer)
        spans_start = file.tell()
        file.write(pickle.dumps(spans) + _TRAILER.pack(spans_start))
        return os.dup(file.fileno())


def unpack(descriptor: int) -> Any:
    """Return a new copy of the value. Its large arrays share the file's pages until written."""
    memory = memoryview(mapping := map_privately(descriptor))
    (spans_start,) = _TRAILER.unpack(memory[-_TRAILER.size :])
    spans = pickle.loads(memory[spans_start:])
    buffers = [memory[start : start + size] for start, size in spans]
    return SourceUnpickler(mapping, buffers=buffers).load()
