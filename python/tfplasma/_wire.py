"""The primitive types of the native protocol, on which the generated `_protocol` builds."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tfplasma._native import Client

_Item = TypeVar("_Item")


def _number(size: int, signed: bool) -> Callable[[int], bytes]:
    def encode(value: int) -> bytes:
        try:
            return operator.index(value).to_bytes(size, "little", signed=signed)
        except OverflowError:
            raise ValueError(f"the number {value} is out of range") from None

    return encode


u8, u32, u64, i64 = _number(1, False), _number(4, False), _number(8, False), _number(8, True)


def flag(value: bool) -> bytes:
    return b"\1" if value else b"\0"


def text(value: bytes) -> bytes:
    return u32(len(value)) + value


def items(encode: Callable[[_Item], bytes], values: Sequence[_Item]) -> bytes:
    return u32(len(values)) + b"".join(map(encode, values))


def shape(value: list[int] | None) -> bytes:
    return flag(value is not None) + items(i64, value or ())


class Reader:
    """Takes fields from the front of a reply."""

    def __init__(self, body: bytes) -> None:
        self._body, self._at = body, 0

    def _take(self, size: int) -> bytes:
        self._at += size
        return self._body[self._at - size : self._at]

    def u8(self) -> int:
        return self._take(1)[0]

    def u32(self) -> int:
        return int.from_bytes(self._take(4), "little")

    def u64(self) -> int:
        return int.from_bytes(self._take(8), "little")

    def i64(self) -> int:
        return int.from_bytes(self._take(8), "little", signed=True)

    def flag(self) -> bool:
        return self.u8() != 0

    def text(self) -> bytes:
        return self._take(self.u32())

    def items(self, read: Callable[[Reader], _Item]) -> list[_Item]:
        return [read(self) for _ in range(self.u32())]

    def shape(self) -> list[int] | None:
        has_rank, dimensions = self.flag(), self.items(Reader.i64)
        return dimensions if has_rank else None


def call(client: Client, kind: int, timeout_ms: int, body: bytes) -> Reader:
    """Make a request, and return its reply or raise its error."""
    return Reader(client.request(kind, body, int(timeout_ms)))


def send(client: Client, kind: int, body: bytes) -> None:
    """Make a request that has no reply."""
    client.send(kind, body)
