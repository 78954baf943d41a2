"""The latest value under a name, for NumPy."""

from __future__ import annotations

import operator
from typing import Any

from tfplasma import _native, _protocol, _tensors
from tfplasma._protocol import Action, Kind
from tfplasma._queues import values
from tfplasma._queues.base import encode_spec


def publish(client: _native.Client, name: str, value: Any) -> int:
    """Do the work of `PlasmaClient.publish`."""
    names, leaves = values.flatten(value)
    tensors = [_tensors.encode(_tensors.as_array(leaf, None)) for leaf in leaves]
    spec = encode_spec(Kind.LATEST, name, values.declare(names, tensors))
    return _native.queue_publish(client, spec, tensors)


def read(client: _native.Client, name: str, after: int, timeout_ms: int) -> tuple[int, Any]:
    """Do the work of `PlasmaClient.latest`."""
    spec = encode_spec(Kind.LATEST, name)
    return _native.queue_latest(
        client, spec, operator.index(after), int(timeout_ms), values.rebuild
    )


def delete(client: _native.Client, name: str) -> None:
    """Do the work of `PlasmaClient.delete_latest`."""
    _protocol.control_request(client, encode_spec(Kind.LATEST, name), Action.DELETE)
