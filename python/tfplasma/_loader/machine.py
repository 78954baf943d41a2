"""Finds the cores and the memory that this process may really use."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores(memberships: Path = _MEMBERSHIPS, groups: Path = _GROUPS) -> int:
    """Return the number of cores that the process may run on, within its container's CPU quota."""
    files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"]
    pairs = _limits_of("cpu", files, memberships, groups)
    quotas = [math.ceil(quota / period) for quota, period in pairs if quota > 0]
    return min([len(os.sched_getaffinity(0)), *quotas])


def available_memory(memberships: Path = _MEMBERSHIPS, groups: Path = _GROUPS) -> int:
    """Return the bytes that the machine has available, or its container's limit if that is less."""
    files = ["memory.limit_in_bytes"], ["memory.max"]
    limits = [numbers[0] for numbers in _limits_of("memory", files, memberships, groups)]
    fields = Path("/proc/meminfo").read_text().split()
    return min([int(fields[fields.index("MemAvailable:") + 1]) << 10, *limits])


def _limits_of(
    controller: str, files: tuple[list[str], list[str]], memberships: Path, groups: Path
) -> Iterator[list[int]]:
    """Yield the numbers of each control group that this process is in, and of those above them.

    `files` has the names of the files that hold them in version 1 of control groups, and in 2.
    """
    lines = memberships.read_text(errors="replace").splitlines() if memberships.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers and controller not in controllers.split(","):  # Only version 1 names them.
            continue
        names, group = files[not controllers], Path(path.lstrip("/"))
        for folder in (groups / controllers / above for above in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError):  # The group has no limit.
                yield [int(n) for name in names for n in (folder / name).read_text().split()]
