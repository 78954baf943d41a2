"""What a Loader needs from whatever makes its batches."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Protocol, TypeAlias

from tfplasma._loader.advice import Totals
from tfplasma._loader.batch import Batch
from tfplasma._loader.fetch.plan import Place, Plan
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.workers.read_ahead import Holder

# It starts to upload a batch, and returns what gives the batch with its leaves on the GPU.
Upload: TypeAlias = Callable[[Batch, Holder], Callable[[], Batch]]


class Backend(Protocol):
    socket: str | None

    def read(self, upload: Upload | None = None) -> Generator[Batch, None, None]:
        """Yield the batches of the schedule's next pass. It starts when the first is asked for."""

    def sample(self, source: Source, plan: Plan) -> Generator[Batch, None, None]:
        """Yield the batches of a pass that the schedule and the totals do not count."""

    def catch_up(self) -> Totals:
        """Bring the schedule up to date with the readers that are not Python's."""

    def expect(self, place: Place) -> None:
        """Drop what has been made for the next pass, unless it starts at this place."""

    def close(self) -> None: ...
