"""A connection to the queue in which workers leave batches for the trainer.

docs/protocol.md explains the requests.
"""

from __future__ import annotations

import contextlib
import functools
import os
import secrets
from typing import NamedTuple

from tfplasma import _native
from tfplasma._elements import Names
from tfplasma._errors import PlasmaObjectNotFound
from tfplasma._loader.advice import Totals
from tfplasma._loader.fetch.plan import Plan
from tfplasma._protocol import Action, Kind

GONE = (ConnectionError, PlasmaObjectNotFound)  # The store has died, or the Loader is closed.


class Address(NamedTuple):
    socket: str
    name: str
    incarnation: int  # It tells the queue from a later one with the same name.


class PassState(NamedTuple):
    number: int
    reader: int
    head: int
    counted: int
    is_started: bool
    is_stalled: bool
    is_over: bool
    is_dropped: bool


class Progress(NamedTuple):
    changes: int
    passes: dict[int, PassState]
    totals: Totals


class Sequence:
    def __init__(self, address: Address, client: _native.Client | None = None) -> None:
        self.address = address
        self.client = client or _native.Client(os.fsencode(address.socket))
        self.spec_for = functools.lru_cache(64)(functools.partial(_spec, address))
        self.spec = self.spec_for((), ())

    @classmethod
    def create(cls, socket: str, ahead: int) -> Sequence:
        """Return a new queue whose workers make this many batches ahead. The result owns it."""
        client = _native.Client(os.fsencode(socket))
        name = f"loader-{os.getpid()}-{secrets.token_hex(3)}"
        # It is private, so it ends with this process even in a store that others share.
        declared = _native.queue_spec(int(Kind.SEQUENCE), name.encode(), True, 0, ahead, 0, 0, [])
        incarnation, _ = _native.queue_open(client, declared, False, -1)
        return cls(Address(socket, name, incarnation), client)

    def delete(self) -> None:
        with contextlib.suppress(*GONE, TimeoutError):
            _native.queue_control(self.client, self.spec, int(Action.DELETE), 0, b"", 1000)

    def plan(self, number: int, reader: int, plan: Plan | None, crew: int = 0) -> int:
        """Add a pass if `number` is 0, and return its number. With no plan, it has one position."""
        counts = (plan.length, plan.strands, plan.place.batch) if plan else (1, 0, 0)
        return _native.sequence_plan(self.client, self.spec, number, reader, *counts, crew)

    def leave(self, reader: int, iterator: int = 0) -> None:
        """Drop an iterator's pass, or else the reader's passes that have not started."""
        _native.queue_leave(self.client, self.spec, reader, iterator)

    def supervise(self, crew: int) -> None:
        _native.sequence_supervise(self.client, self.spec, crew)

    def settle(self, number: int, position: int, failure: str) -> None:
        encoded = failure.encode(errors="replace")
        _native.sequence_settle(self.client, self.spec, number, position, encoded)

    def remark(self, number: int, position: int, text: str) -> None:
        _native.sequence_remark(self.client, self.spec, number, position, text.encode())

    def progress(self, changes: int = 0) -> Progress:
        changes, passes, totals = _native.sequence_progress(self.client, self.spec, changes)
        return Progress(changes, {state[0]: PassState(*state) for state in passes}, Totals(*totals))


def _spec(address: Address, names: Names, codes: tuple[int, ...]) -> bytes:
    pairs = zip(names, codes, strict=True)
    components: list[_native.Component] = [(name, code, None) for name, code in pairs]
    return _native.queue_spec(
        int(Kind.SEQUENCE), address.name.encode(), False, address.incarnation, 0, 0, 0, components
    )
