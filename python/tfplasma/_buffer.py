"""Buffers over an object's bytes."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tfplasma import _native

if TYPE_CHECKING:
    from typing_extensions import Buffer

_DLPACK_CPU = 1


class PlasmaBuffer(_native.Exporter):
    """An object's bytes in the store, which `memoryview`, NumPy and DLPack can use with no copy.

    Buffers come from `PlasmaClient.create` and `get_buffers`. The store does not reuse the memory
    while the buffer, or anything that views it, is alive. Indexing gives a byte's value, and
    slicing another buffer. If pyarrow was imported before the buffer was made, the buffer is also
    a `pyarrow.Buffer`.
    """

    __slots__ = ()
    _memory: Buffer

    def __init__(self) -> None:
        raise TypeError("buffers come from a client's `create` and `get_buffers`")

    @property
    def size(self) -> int:
        """The number of bytes."""
        return len(self)

    @property
    def address(self) -> int:
        """The address of the first byte in this process."""
        return np.frombuffer(self._memory, np.uint8).ctypes.data

    @property
    def is_mutable(self) -> bool:
        """Whether the bytes can be written, which is true from `create` until `seal`."""
        return not memoryview(self._memory).readonly

    @property
    def is_cpu(self) -> bool:
        """Always true: the store is in the host's memory, and not a GPU's."""
        return True

    def to_pybytes(self) -> bytes:
        """Return a copy of the contents as `bytes`."""
        return bytes(self._memory)

    def hex(self) -> bytes:
        """Return the contents as upper-case hexadecimal digits, in `bytes` as pyarrow does."""
        return memoryview(self._memory).hex().upper().encode()

    def equals(self, other: Buffer) -> bool:
        """Return whether `other`, any contiguous buffer, has the same bytes.

        Raises:
            TypeError: `other` is not a buffer.
        """
        return np.array_equal(np.frombuffer(self, np.uint8), np.frombuffer(other, np.uint8))

    def slice(self, offset: int = 0, length: int | None = None) -> PlasmaBuffer:
        """Return a buffer over a part of this one, with no copy.

        Args:
            offset: The index of the part's first byte.
            length: The number of bytes. By default the part runs to the end.

        Raises:
            IndexError: The part is not within this buffer.
        """
        end = len(self) if length is None else offset + length
        if not 0 <= offset <= end <= len(self):
            raise IndexError(f"bytes {offset} to {end} are not within a buffer of {len(self)}")
        return wrap(memoryview(self._memory)[offset:end])

    def __len__(self) -> int:
        return memoryview(self._memory).nbytes

    def __getitem__(self, key: Any) -> Any:
        part = memoryview(self._memory)[key]
        if isinstance(part, int):
            return part
        if not part.contiguous:
            raise IndexError("a slice of a buffer must have step 1")
        return wrap(part)

    def __eq__(self, other: Any) -> bool:
        try:
            return self.equals(other)
        except (TypeError, ValueError):
            return NotImplemented

    def __dlpack__(self, **options: Any) -> Any:
        return np.frombuffer(self._memory, np.uint8).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0

    def __repr__(self) -> str:
        return (
            f"<PlasmaBuffer of {len(self)} bytes, {'writable' if self.is_mutable else 'read-only'}>"
        )


class _PlainBuffer(PlasmaBuffer):
    """The class of the buffers that are made while pyarrow is not imported."""

    __slots__ = ("__weakref__", "_memory")

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return bytes, (self.to_pybytes(),)


@functools.cache
def _arrow_class(arrow_buffer: type) -> Any:
    """Return the class that derives from both `PlasmaBuffer` and `pyarrow.Buffer`."""
    return type("PlasmaBuffer", (PlasmaBuffer, arrow_buffer), {"__slots__": ("_memory",)})


def wrap(memory: Buffer) -> PlasmaBuffer:
    """Return a `PlasmaBuffer` over `memory`, with no copy."""
    # pyarrow's writers accept only a `pyarrow.Buffer`, so derive from that if pyarrow is in use.
    arrow_buffer = getattr(sys.modules.get("pyarrow"), "Buffer", None)
    cls = _PlainBuffer if arrow_buffer is None else _arrow_class(arrow_buffer)
    buffer: PlasmaBuffer = (arrow_buffer or object).__new__(cls)
    buffer._memory = memory
    refresh(buffer)
    return buffer


def refresh(buffer: PlasmaBuffer) -> None:
    """Update pyarrow's record of the buffer's memory. Call it again once that is read-only."""
    if not isinstance(buffer, _PlainBuffer):
        # pyarrow cannot initialize a subclass of its Buffer. So make an ordinary one over the same
        # memory, and move its C fields into ours.
        _native.swap_fields(buffer, sys.modules["pyarrow"].py_buffer(buffer._memory))
