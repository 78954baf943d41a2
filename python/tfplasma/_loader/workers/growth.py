"""Decides when a crew needs more workers, for a Loader that was not given their number."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from tfplasma._loader.advice import Totals
from tfplasma._loader.machine import available_memory, usable_cores

MOST_WORKERS = 64  # A machine with more cores may have one for each.
_MEMORY_SHARE = 0.25  # The workers' own pages take at most this share of what was available.
_LOOK_SECONDS = 0.2  # Linux counts CPU time in hundredths of a second.
_NOTICEABLE_WAIT, _IDLE_CORES, _BUSY_SHARE, _FASTEST_GROWTH = 0.1, 0.5, 0.75, 4
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class _Look(NamedTuple):
    """The times are in seconds."""

    at: float
    totals: Totals
    idle: float  # The cores that the workers may use have been idle for this long.
    used: float  # The workers and their finished children have computed for this long.


class Growth:
    """Adds workers while the trainer waits for batches and cores are idle.

    Args:
        read_totals: Asks the store what the trainer has read.
        most: The source cannot use more workers than this.
    """

    def __init__(self, read_totals: Callable[[], Totals], most: int) -> None:
        self._read_totals, self._most = read_totals, most
        self._due = time.monotonic() + _LOOK_SECONDS
        self._before: _Look | None = None
        self._limits: tuple[int, float] | None = None

    def count_wanted(self, pids: Collection[int], busy: int) -> int:
        """Return how many workers there should be.

        Args:
            pids: The processes of those that there are.
            busy: How many of them are in the source's code. The others wait for work or for room.
        """
        count, before = len(pids), self._before
        if time.monotonic() < self._due or count >= self._most or busy < _BUSY_SHARE * count:
            return count
        self._due = time.monotonic() + _LOOK_SECONDS
        try:
            now = _Look(time.monotonic(), self._read_totals(), _idle_time(), _cpu_time(pids))
            # The store adds to the trainer's times only when that takes a batch.
            if before is not None and now.totals.reading_time == before.totals.reading_time:
                return count
            wanted = count if before is None else self._judge(before, now, pids)
        except (FileNotFoundError, ProcessLookupError, PermissionError):  # A worker has just died.
            now, wanted = None, count
        # New workers first start, and that says nothing about their work.
        self._before = now if wanted == count else None
        return wanted

    def _judge(self, before: _Look, now: _Look, pids: Collection[int]) -> int:
        count, seconds = len(pids), now.at - before.at
        waited = now.totals.reader_wait - before.totals.reader_wait
        if waited < _NOTICEABLE_WAIT * (now.totals.reading_time - before.totals.reading_time):
            return count
        self._limits = self._limits or (usable_cores(), available_memory() * _MEMORY_SHARE)
        cores, memory = self._limits
        used = max(now.used - before.used, 1 / _TICKS_PER_SECOND) / seconds
        spare = min((now.idle - before.idle) / seconds, cores - used)
        if spare < _IDLE_CORES:
            return count
        fit = int(memory // max(_own_memory(min(pids)), 1))
        wanted = count + int(spare / (used / count))
        limits = (wanted, _FASTEST_GROWTH * count, fit, max(MOST_WORKERS, cores), self._most)
        return max(min(limits), count)


def _idle_time() -> float:
    names = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    return sum(int(row[4]) + int(row[5]) for row in rows if row[0] in names) / _TICKS_PER_SECOND


def _cpu_time(pids: Collection[int]) -> float:
    rows = [Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split() for pid in pids]
    return sum(int(ticks) for row in rows for ticks in row[11:15]) / _TICKS_PER_SECOND


def _own_memory(pid: int) -> int:
    """Return the bytes of the pages that a process has written, and shares with no other."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("Private_Dirty"))
