"""A connection to the queue in which workers leave batches for the trainer.

docs/protocol.md explains the requests.
"""

from __future__ import annotations

import contextlib
import functools
import os
import secrets
from collections.abc import Callable
from typing import NamedTuple

from tfplasma import _native, _protocol
from tfplasma._elements import Names
from tfplasma._errors import PlasmaObjectNotFound
from tfplasma._loader.advice import Totals
from tfplasma._loader.fetch.plan import Plan
from tfplasma._private_store import DEFAULT_CAPACITY
from tfplasma._protocol import Action, Kind, PassState
from tfplasma._queues.base import encode_spec
from tfplasma._store import StoreProcess

GONE = (ConnectionError, PlasmaObjectNotFound)  # The store has died, or the Loader is closed.


class Address(NamedTuple):
    socket: str
    name: str
    incarnation: int  # It tells the queue from a later one with the same name.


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
        declared = encode_spec(Kind.SEQUENCE, name, private=True, capacity=ahead)
        incarnation = _protocol.open_request(client, declared).spec.incarnation
        return cls(Address(socket, name, incarnation), client)

    def delete(self) -> None:
        with contextlib.suppress(*GONE, TimeoutError):
            _protocol.control_request(self.client, self.spec, Action.DELETE, timeout_ms=1000)

    def release_page_locks(self) -> None:
        """Unlock the store's memory that this process has page-locked for its GPUs, if any."""
        _native.release_page_locks(os.fsencode(self.address.socket))

    def plan(self, number: int, reader: int, plan: Plan | None, crew: int = 0) -> int:
        """Add a pass if `number` is 0, and return its number. With no plan, it has one position."""
        counts = (plan.length, plan.strands, plan.place.batch, plan.ahead or 0) if plan else (1,)
        encoded = _protocol.encode_plan(reader, *counts)
        return _protocol.plan_request(self.client, self.spec, number, encoded, crew).pass_number

    def leave(self, reader: int, iterator: int = 0) -> None:
        """Drop an iterator's pass, or else the reader's passes that have not started."""
        _protocol.leave_request(self.client, self.spec, _protocol.encode_next(1, reader, iterator))

    def supervise(self, crew: int, workers: int) -> None:
        _protocol.supervise_request(self.client, self.spec, crew, workers)

    def settle(self, number: int, position: int, failure: str) -> None:
        encoded = failure.encode(errors="replace")
        _protocol.settle_request(self.client, self.spec, number, position, encoded)

    def remark(self, number: int, position: int, text: str) -> None:
        _protocol.remark_request(self.client, self.spec, number, position, text.encode())

    def progress(self, changes: int = 0) -> Progress:
        now = _protocol.progress_request(self.client, self.spec, changes).progress
        totals = Totals(now.taken, now.lost_workers, now.reading_time, now.reader_wait, now.workers)
        return Progress(now.changes, {state.pass_number: state for state in now.passes}, totals)


def own_sequence(
    socket: str, ahead: int, end_workers: Callable[[], None]
) -> tuple[Sequence, Callable[[], None]]:
    """Return a new queue, and what deletes it and ends its workers.

    With no socket the queue is in a store of its own, which ends last. In a forked child the
    second result does nothing.
    """
    with contextlib.ExitStack() as cleanup:
        if not socket:
            store = StoreProcess(DEFAULT_CAPACITY, ["--no-spill", "--log-level", "error"])
            cleanup.callback(store.stop)
            socket = store.socket
        sequence = Sequence.create(os.path.abspath(socket), ahead)
        cleanup.callback(sequence.release_page_locks)
        cleanup.callback(end_workers)
        cleanup.callback(sequence.delete)
        return sequence, functools.partial(_close_in, os.getpid(), cleanup.pop_all())


def _close_in(owner: int, cleanup: contextlib.ExitStack) -> None:
    if os.getpid() == owner:
        cleanup.close()


def _spec(address: Address, names: Names, codes: tuple[int, ...]) -> bytes:
    components = [(name, code, None) for name, code in zip(names, codes, strict=True)]
    return encode_spec(Kind.SEQUENCE, address.name, components, incarnation=address.incarnation)
