"""Keeps a forked process from sharing file positions and connections with its parent."""

from __future__ import annotations

import collections
import contextlib
import fcntl
import os
import socket
import stat
import sys
from collections.abc import Collection
from typing import NamedTuple

_STANDARD = (0, 1, 2)


class Inherited(NamedTuple):
    descriptor: int
    file: tuple[int, int]  # Its device and inode.
    is_connection: bool


def survey(kept: Collection[int], with_connections: bool) -> list[Inherited]:
    """Return the descriptors that a child must not share, other than those that are `kept`.

    Call it before the fork, which gives the child connections of its own to the stores.
    """
    states = {}
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # The listing's own descriptor is closed by now.
            states[descriptor] = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
    files = {fd: (status.st_dev, status.st_ino) for fd, (status, _) in states.items()}
    modes = collections.defaultdict(set)
    for descriptor, (_, flags) in states.items():
        modes[files[descriptor]].add(flags & os.O_ACCMODE)
    shared = {files.get(descriptor) for descriptor in (*_STANDARD, _resource_tracker())}
    found = []
    for descriptor, (status, flags) in states.items():
        file = files[descriptor]
        # A file that is only written is a log, whose writers need one position.
        if stat.S_ISREG(status.st_mode) and flags & os.O_ACCMODE != os.O_WRONLY:
            is_connection = False
        # A pipe with both ends here is a queue, such as those of `multiprocessing`.
        elif stat.S_ISFIFO(status.st_mode) and len(modes[file]) == 1:
            is_connection = True
        elif not (is_connection := stat.S_ISSOCK(status.st_mode) and not _is_datagrams(descriptor)):
            continue
        if (
            file not in shared
            and descriptor not in kept
            and (with_connections or not is_connection)
        ):
            found.append(Inherited(descriptor, file, is_connection))
    return found


def _resource_tracker() -> int:
    """Return the pipe by which all of a program's processes register their shared memory."""
    module = sys.modules.get("multiprocessing.resource_tracker")
    return getattr(getattr(module, "_resource_tracker", None), "_fd", None) or -1


def _is_datagrams(descriptor: int) -> bool:
    """Return whether it is a socket such as that of a log or of metrics, which needs no answer."""
    with contextlib.suppress(OSError):
        # With this type, Python leaves the socket's blocking mode alone, whatever its default is.
        borrowed = socket.socket(0, socket.SOCK_STREAM | socket.SOCK_NONBLOCK, 0, descriptor)
        try:
            return borrowed.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_DGRAM
        finally:
            borrowed.detach()
    return False


def separate(inherited: list[Inherited]) -> None:
    """In the child, open each file anew, and make each use of a connection fail with EBADF."""
    useless = os.open(os.devnull, os.O_PATH)
    for descriptor, file, is_connection in inherited:
        with contextlib.suppress(OSError):  # It has been closed since.
            status = os.fstat(descriptor)
            if (status.st_dev, status.st_ino) != file:
                continue
            if is_connection:
                os.dup2(useless, descriptor, inheritable=False)
            else:
                _reopen(descriptor)
    os.close(useless)


def _reopen(descriptor: int) -> None:
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & ~(os.O_NOFOLLOW | os.O_TMPFILE)
    own = os.open(f"/proc/self/fd/{descriptor}", flags)
    try:
        os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(own, descriptor, os.get_inheritable(descriptor))
    finally:
        os.close(own)
