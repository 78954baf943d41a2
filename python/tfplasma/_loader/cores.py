"""Counts the cores that this process may really use."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


def usable_cores(
    memberships: Path = Path("/proc/self/cgroup"), groups: Path = Path("/sys/fs/cgroup")
) -> int:
    """Return the number of cores that the process may run on, within its container's CPU quota."""
    return min([len(os.sched_getaffinity(0)), *_quotas(memberships, groups)])


def _quotas(memberships: Path, groups: Path) -> Iterator[int]:
    """Yield the quota of each control group that this process is in, and of those above them."""
    lines = memberships.read_text(errors="replace").splitlines() if memberships.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        # Version 1 of control groups names its controllers, and keeps the two numbers apart.
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = Path(path.lstrip("/"))
        for folder in (groups / controllers / above for above in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError):  # The group has no quota.
                quota, period = (
                    int(n) for name in names for n in (folder / name).read_text().split()
                )
                if quota > 0:
                    yield math.ceil(quota / period)
