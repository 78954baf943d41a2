"""A log of each worker's tasks, which a replacement can read again, and the worker's checkpoints.

All of it lies in one sparse file in memory. A place in a log is an offset in bytes.
"""

from __future__ import annotations

import enum
import mmap
import os
import struct
import weakref
from multiprocessing import reduction
from typing import Any, NamedTuple

from tfplasma import _native
from tfplasma._loader import pickling

_END, _DELIVERED, _DONE, _WORKED, _CHECKPOINTS = range(_NUMBERS := 5)  # The file starts with these.
_LOG_SIZE, _CHECKPOINT_SIZE = 1 << 44, 1 << 32  # A worker has room for a log, and as much again.
_MOST_CHECKPOINTS = _LOG_SIZE // _CHECKPOINT_SIZE
_TASK, _CHECKPOINT = struct.Struct("<QBqq"), struct.Struct("<qQ")  # Each is followed by a pickle.
_USUAL_TASK = 1 << 14
_LONGEST_REPLAY_SECONDS = 30
_KEPT_START = 1 << 24  # Every replacement reads the first task, so a log's start is never dropped.


class Verb(enum.IntEnum):
    BEGIN = 0  # An epoch begins.
    FETCH = 1  # Make the batch with this key.
    PASS = 2  # Let a turn go by, because a resumed epoch starts with a later worker.


class Task(NamedTuple):
    verb: int
    epoch: int  # It counts the epochs of these workers.
    turn: int  # It counts this worker's results in the epoch, and is -1 for the beginning.
    value: Any = None


class TaskLogs:
    """One for each worker. They can be pickled only while a process is being started.

    Args:
        depth: A worker has at most this many tasks whose results the trainer has not read.
        file: The descriptor of the file, which this then owns.
        bells: For each worker, an event descriptor that wakes it.
    """

    def __init__(self, depth: int, file: int, bells: list[int]) -> None:
        self._arguments = depth, file, bells
        weakref.finalize(self, _close_all, [file, *bells])
        numbers = memoryview(mmap.mmap(file, len(bells) * _NUMBERS * 8)).cast("q")
        slots = min(2 * depth + 3, _MOST_CHECKPOINTS)
        self.logs = [
            TaskLog(file, (2 * i + 1) * _LOG_SIZE, bell, numbers[i * _NUMBERS :], slots)
            for i, bell in enumerate(bells)
        ]

    @classmethod
    def create(cls, workers: int, depth: int) -> TaskLogs:
        os.ftruncate(file := _native.memory_file("tfplasma-tasks"), workers * _NUMBERS * 8)
        return cls(depth, file, [os.eventfd(0) for _ in range(workers)])

    def __reduce__(self) -> tuple[Any, ...]:
        depth, file, bells = self._arguments
        return _received, (depth, [reduction.DupFd(descriptor) for descriptor in (file, *bells)])


def _received(depth: int, sent: list[Any]) -> TaskLogs:
    file, *bells = (descriptor.detach() for descriptor in sent)
    return TaskLogs(depth, file, bells)


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


class TaskLog:
    """The trainer adds tasks, and one worker at a time reads them and saves checkpoints."""

    def __init__(self, file: int, start: int, bell: int, numbers: memoryview, slots: int) -> None:
        self._file, self._start, self._bell = file, start, bell
        self._numbers, self._slots = numbers, slots
        self._dropped_until = _KEPT_START

    def add(self, task: Task) -> int:
        """Give the worker a task, and return the place after it."""
        body = pickling.dumps(task.value)
        end = self._numbers[_END]
        end += self._write(_TASK.pack(len(body), *task[:3]) + body, end)
        self._numbers[_END] = end
        os.eventfd_write(self._bell, 1)
        return end

    def _write(self, data: bytes, at: int) -> int:
        written = 0
        while written < len(data):
            written += os.pwrite(self._file, data[written:], self._start + at + written)
        return written

    def has_task_at(self, place: int) -> bool:
        return self._numbers[_END] > place

    def wait_for_task_at(self, place: int) -> None:
        while self._numbers[_END] <= place:
            os.eventfd_read(self._bell)

    def read(self, place: int) -> tuple[Task, int]:
        """Return the task that is at a place, and the place after it."""
        data = os.pread(
            self._file, min(self._numbers[_END] - place, _USUAL_TASK), self._start + place
        )
        size, verb, epoch, turn = _TASK.unpack_from(data)
        if (end := _TASK.size + size) > len(data):
            data = os.pread(self._file, end, self._start + place)
        return Task(verb, epoch, turn, pickling.loads(memoryview(data)[_TASK.size :])), place + end

    @property
    def delivered(self) -> int:
        """The trainer needs no result of the tasks before this place."""
        return self._numbers[_DELIVERED]

    @delivered.setter
    def delivered(self, place: int) -> None:
        self._numbers[_DELIVERED] = place

    @property
    def settled(self) -> int:
        """The tasks before this place have been done, and their results are not needed."""
        return min(self._numbers[_DELIVERED], self._numbers[_DONE])

    def note_done(self, place: int, nanoseconds: int) -> None:
        """Record that the task before a place has been done, and how long that took."""
        if place > self._numbers[_DONE]:
            self._numbers[_WORKED] += nanoseconds
            self._numbers[_DONE] = place

    @property
    def is_long(self) -> bool:
        """Whether it would take too long to do all the tasks again, or some may be dropped."""
        is_slow = self._numbers[_WORKED] > _LONGEST_REPLAY_SECONDS * 1e9
        return is_slow or self.settled >= 2 * _KEPT_START

    def drop_settled(self) -> None:
        """Free the memory of the settled tasks, once there are many."""
        if (place := self.settled) - self._dropped_until >= _KEPT_START:
            size = (place - self._dropped_until) // mmap.PAGESIZE * mmap.PAGESIZE
            with mmap.mmap(self._file, size, offset=self._start + self._dropped_until) as memory:
                memory.madvise(mmap.MADV_REMOVE)
            self._dropped_until += size

    def save_checkpoint(self, place: int, pickled: bytes) -> None:
        """Keep the worker's state after the tasks before a place, unless a later one is kept."""
        count = self._numbers[_CHECKPOINTS]
        if count and self._header(count - 1)[0] >= place:
            return
        self._write(_CHECKPOINT.pack(place, len(pickled)) + pickled, self._slot(count))
        self._numbers[_CHECKPOINTS] = count + 1

    def checkpoint_at(self, place: int) -> tuple[int, Any] | None:
        """Return the last checkpoint that is not after a place, with its own place."""
        count = self._numbers[_CHECKPOINTS]
        # The oldest slot is the one that the worker may be writing.
        for number in range(count - 1, max(count - self._slots, -1), -1):
            own_place, size = self._header(number)
            if own_place <= place:
                at = self._start + self._slot(number) + _CHECKPOINT.size
                return own_place, pickling.loads(os.pread(self._file, size, at))
        return None

    def _slot(self, number: int) -> int:
        return _LOG_SIZE + number % self._slots * _CHECKPOINT_SIZE

    def _header(self, number: int) -> tuple[int, int]:
        at = self._start + self._slot(number)
        return _CHECKPOINT.unpack(os.pread(self._file, _CHECKPOINT.size, at))
