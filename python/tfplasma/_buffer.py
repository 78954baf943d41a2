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
    """Bytes in the store, for `memoryview`, NumPy and DLPack. It holds their object while it lives.

    If pyarrow is imported by the time that it is made, it is a `pyarrow.Buffer` too.
    """

    __slots__ = ()
    _memory: Buffer

    def __init__(self) -> None:
        raise TypeError("buffers come from a client's `create` and `get_buffers`")

    @property
    def size(self) -> int:
        return len(self)

    @property
    def address(self) -> int:
        return np.frombuffer(self._memory, np.uint8).ctypes.data

    @property
    def is_mutable(self) -> bool:
        return not memoryview(self._memory).readonly

    @property
    def is_cpu(self) -> bool:
        return True

    def to_pybytes(self) -> bytes:
        """Return a copy."""
        return bytes(self._memory)

    def hex(self) -> bytes:
        return memoryview(self._memory).hex().upper().encode()

    def equals(self, other: Buffer) -> bool:
        return np.array_equal(np.frombuffer(self, np.uint8), np.frombuffer(other, np.uint8))

    def slice(self, offset: int = 0, length: int | None = None) -> PlasmaBuffer:
        """Return a part, with no copy."""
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
    __slots__ = ("__weakref__", "_memory")

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return bytes, (self.to_pybytes(),)


@functools.cache
def _arrow_class(arrow_buffer: type) -> Any:
    return type("PlasmaBuffer", (PlasmaBuffer, arrow_buffer), {"__slots__": ("_memory",)})


def wrap(memory: Buffer) -> PlasmaBuffer:
    # pyarrow's writers take nothing but its own class.
    arrow_buffer = getattr(sys.modules.get("pyarrow"), "Buffer", None)
    cls = _PlainBuffer if arrow_buffer is None else _arrow_class(arrow_buffer)
    buffer: PlasmaBuffer = (arrow_buffer or object).__new__(cls)
    buffer._memory = memory
    refresh(buffer)
    return buffer


def refresh(buffer: PlasmaBuffer) -> None:
    """Show pyarrow the buffer's memory as it is now: writable, or sealed."""
    if not isinstance(buffer, _PlainBuffer):
        # pyarrow has no way to initialize a subclass, so ours takes the insides of a plain one.
        _native.swap_fields(buffer, sys.modules["pyarrow"].py_buffer(buffer._memory))
