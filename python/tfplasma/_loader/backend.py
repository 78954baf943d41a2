"""What a Loader needs from whatever makes its batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from tfplasma import _native


class Progress(NamedTuple):
    """How far a loader has been read. The times are in nanoseconds, from its first batch on."""

    epoch: int
    batch: int
    batches_taken: int = 0
    lost_workers: int = 0
    reading_time: int = 0
    reader_wait: int = 0


class Backend(Protocol):
    def plan(self, seed: int, epoch: int, batch: int) -> None:
        """Say where the next pass starts."""

    def read_pass(self) -> Iterator[Any]:
        """Yield the batches of the next pass. Nothing happens until the first is asked for."""

    def components(self) -> list[_native.Component]:
        """Return the names, dtypes and common shapes of the first batches, and start no pass."""

    def progress(self) -> Progress: ...

    def close(self) -> None: ...
