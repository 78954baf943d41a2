"""Lays out what a worker makes of one task as an element of the store, and reads it back."""

from __future__ import annotations

import enum
import struct
from typing import Any

import numpy as np

from tfplasma._elements import Names
from tfplasma._loader import pickling
from tfplasma._loader.batch import Batch, tuple_of_arrays
from tfplasma._tensors import Array

_HEADER = struct.Struct("<qIB")  # It has the place after the task, the worker and the outcome.
_ROUNDED = 256  # The pickle is padded, so that like batches have one layout.


class Outcome(enum.IntEnum):
    BATCH = 0
    ERROR = 1  # The value is one of PyTorch's ExceptionWrappers.
    END = 2  # The worker's iterable dataset has run out.
    NOTHING = 3


def encode(place: int, worker: int, outcome: Outcome, value: Any) -> Batch:
    """Return a header with a pickle, and then the value's arrays. It raises as `dumps` does."""
    arrays: list[Array] = []
    data = _HEADER.pack(place, worker, outcome) + pickling.dumps(value, arrays)
    first = np.frombuffer(data + bytes(-len(data) % _ROUNDED), np.uint8)
    return Batch(tuple_of_arrays(1 + len(arrays)), [first, *arrays])


def decode(components: list[Array], tensors: list[Any] | None = None) -> tuple[int, int, int, Any]:
    """Return the arguments of `encode`. `tensors` is as for `pickling.loads`."""
    data = components[0].data
    value = pickling.loads(data[_HEADER.size :], components[1:], tensors)
    return (*_HEADER.unpack_from(data), value)


class AsItIs:
    """A `Packing` for the results of `encode`."""

    def components(self, batch: Batch) -> tuple[Names, list[Any]]:
        return (b"",) * len(batch.leaves), batch.leaves
