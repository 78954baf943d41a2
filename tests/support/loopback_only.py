"""Runs a command in a network namespace that has loopback alone: loopback_only.py COMMAND..."""

import fcntl
import os
import socket
import struct
import sys

_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1


def _interface_flags(request, name, flags=0):
    with socket.socket() as control:
        reply = fcntl.ioctl(control, request, struct.pack("16sH22x", name.encode(), flags))
    return struct.unpack_from("16xH", reply)[0]


def is_isolated():
    up = [name for _, name in socket.if_nameindex() if _interface_flags(_GET_FLAGS, name) & _UP]
    return up == ["lo"]


if __name__ == "__main__":
    if sys.argv[1] != "--inside":
        unshare = ["unshare", "--map-root-user", "--net"]
        os.execvp("unshare", [*unshare, sys.executable, __file__, "--inside", *sys.argv[1:]])
    _interface_flags(_SET_FLAGS, "lo", _UP)
    os.execvp(sys.argv[2], sys.argv[2:])
