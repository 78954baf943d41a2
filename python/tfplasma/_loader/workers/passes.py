"""One pass through the store, and whoever makes its batches."""

from __future__ import annotations

import contextlib
import dataclasses
import os

from tfplasma import _native
from tfplasma._errors import OutOfRange, ProducerFailed
from tfplasma._loader import failures
from tfplasma._loader.fetch import maker_of
from tfplasma._loader.fetch.makers import Maker
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.workers.crew import Crew
from tfplasma._loader.workers.sequence import GONE, Sequence
from tfplasma._loader.workers.staffing import Opening, Staffing
from tfplasma._loader.workers.writer import Assignment, Refused, Writer
from tfplasma._protocol import NO_CREW, encode_next
from tfplasma._tensors import Array

_ITERATOR = 1  # Each of Python's passes has a reader of its own.


@dataclasses.dataclass
class KeptCrew:
    """A crew that serves one pass after another."""

    crew: Crew | None = None


class Pass:
    """Plans a pass in the store. Its workers start when its iterator first has to wait.

    Args:
        sequence: The queue.
        number: That of a pass which an iterator has started, or 0 for a new one.
        reader: Whose iterator gets the pass.
        source: What `Source.opened` has returned.
        assignment: Its plan, and how its batches are written.
        staffing: Starts its crew.
        kept: With None, the pass has a crew of its own, which ends with it.
    """

    def __init__(
        self,
        sequence: Sequence,
        number: int,
        reader: int,
        source: Source,
        assignment: Assignment,
        staffing: Staffing,
        kept: KeptCrew | None = None,
    ) -> None:
        self.plan, self.reader = assignment.plan, reader
        self.number = sequence.plan(number, reader, self.plan)
        self._sequence, self._source, self._assignment = sequence, source, assignment
        self._staffing, self._kept, self._owner = staffing, kept, os.getpid()
        self._request = encode_next(1, reader, _ITERATOR)
        self._crew: Crew | None = None
        self._maker: Maker | None = None  # With this, the pass is made in this process.

    def take(self, timeout_ms: int = -1) -> list[Array] | None:
        """Return the components of the next batch, or None at the end.

        Raises:
            ProducerFailed: The batch has failed.
            TimeoutError: It has not come in time.
        """
        client, spec = self._sequence.client, self._sequence.spec
        while True:
            try:
                return _native.queue_take(client, spec, self._request, timeout_ms, None)[1]
            except OutOfRange:
                return None
            except ProducerFailed as error:
                raise failures.from_text(str(error)) from None
            except ValueError as error:
                if str(error) != NO_CREW:
                    raise
            self.attend()

    def attend(self) -> None:
        """Start workers for a pass that has stalled, or else make the batch that it waits for.

        Raises:
            ProducerFailed: The workers have failed.
        """
        progress = self._sequence.progress()
        state = progress.passes.get(self.number)
        if state is None or state.over:
            return
        if self._maker is None:
            self._staff(state.head, progress.totals.workers)
        if self._maker is not None:
            self._make_here(self._maker, state.head)

    def _staff(self, head: int, workers_before: int) -> None:
        ended, self._crew = self._crew, None
        # Of the passes that a kept crew has served, only the first to miss it hears why it ended.
        if ended is not None and (self._kept is None or self._kept.crew is ended):
            if self._kept is not None:
                self._kept.crew = None
            self._staffing.learn_from(ended)
        if self.join_kept_crew():
            return
        address, source, assignment = self._sequence.address, self._source, self._assignment
        opening = Opening(address, self.number, head, source, assignment, workers_before)
        self._crew = self._staffing.start_crew(opening)
        if self._crew is None:
            self._maker = maker_of(self._source, in_caller=True)
            return
        if self._kept is not None:
            self._kept.crew = self._crew
        self._sequence.plan(self.number, self.reader, self.plan, self._crew.job.crew)

    def join_kept_crew(self) -> bool:
        """Give the pass to the kept crew, and return whether there is one."""
        if self._kept is None or self._kept.crew is None:
            return False
        self._crew = self._kept.crew
        self._crew.add_pass(self.number, self._assignment)
        self._sequence.plan(self.number, self.reader, self.plan, self._crew.job.crew)
        return True

    def _make_here(self, maker: Maker, position: int) -> None:
        try:
            Writer(self._sequence, self._assignment, self.number, position).make_and_write(maker)
        except Refused:
            pass
        except Exception as error:
            what = self.plan.naming.describe(position, maker.cursor.get())
            self._sequence.settle(self.number, position, failures.to_text(error, what))

    def close(self) -> None:
        """Drop a pass that Python reads."""
        if os.getpid() == self._owner:
            with contextlib.suppress(*GONE):
                self._sequence.leave(self.reader, _ITERATOR)
                self._sequence.leave(self.reader)
            self.release()

    def release(self) -> None:
        """Let the workers go, once the store has dropped the pass."""
        crew, self._crew = self._crew, None
        if crew is not None and self._kept is not None:
            crew.drop_pass(self.number)
        elif crew is not None:
            self._staffing.dismiss(crew)
