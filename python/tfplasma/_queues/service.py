"""A service for NumPy: callers send rows, and servers answer them in batches."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tfplasma import _native, _protocol
from tfplasma._errors import OutOfRange
from tfplasma._protocol import Action, Kind, Selector, encode_answer, encode_to_servers
from tfplasma._queues import values
from tfplasma._queues.base import encode_spec, new_reader_id

if TYPE_CHECKING:
    from concurrent.futures import Executor

_USUAL_BATCH_SIZE = 32
_MOST_AWAITED_CALLS = 256
_CANCEL_CHECK_MS = 100

_tickets = itertools.count(1)


@functools.cache
def _threads(_pid: int) -> Executor:
    """Return the threads in which asyncio calls wait. A forked child needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_AWAITED_CALLS, "tfplasma-call")


def _remaining_ms(timeout_ms: int, start: float) -> int:
    if timeout_ms < 0:
        return -1
    return max(timeout_ms - int((time.monotonic() - start) * 1000), 0)


class Service:
    """Joins callers to servers by a name in the store. `PlasmaClient.service` makes it.

    Inputs and outputs are an array, or tuples and dicts of arrays that nest. The first axis of
    every array is its rows. It can be pickled, and threads may share it.

        outputs = client.service("model").call(inputs)

        for batch in client.service("model").batches(max_size=32, max_wait_ms=2):
            batch.reply(model(batch.inputs))
    """

    def __init__(self, client: _native.Client, name: str, capacity: int) -> None:
        self.name = name
        self._client = client
        # With no incarnation in the spec, callers carry on after a restart of the store.
        encode = functools.partial(encode_spec, Kind.SERVICE, name, capacity=int(capacity))
        self._spec = encode([])
        self._calls = values.RowWriter(client, encode)
        self._replies = values.RowWriter(client, encode)
        _protocol.open_request(client, self._spec)

    def call(self, inputs: Any, timeout_ms: int = -1) -> Any:
        """Send a copy of the inputs, and wait for a server's answer.

        Args:
            inputs: Arrays that all have the same number of rows.
            timeout_ms: How long to wait for room and for the answer together; -1 is for ever.

        Returns:
            This call's rows of the server's reply, as read-only arrays.

        Raises:
            TypeError: A tensor cannot hold one of the inputs.
            ValueError: The inputs differ in their rows, or the server has refused them.
            ProducerFailed: The server has died, or there is none any more.
            QueueClosed: The service is closed.
            PlasmaStoreFull: The store has no room.
            TimeoutError: The time ran out.
        """
        ticket, timeout_ms, start = next(_tickets), int(timeout_ms), time.monotonic()
        try:
            if answered := self._calls.call_if_plain(ticket, inputs, timeout_ms):
                return answered[1]
            self._calls.write(encode_to_servers(ticket), inputs, timeout_ms)
            return self._answer(ticket, _remaining_ms(timeout_ms, start))
        except BaseException:
            self._give_up(ticket)
            raise

    async def call_async(self, inputs: Any, timeout_ms: int = -1) -> Any:
        """Do what `call` does, for asyncio. Cancelling it withdraws the call.

        Up to 256 calls of one process are under way at once, and further ones wait their turn.
        """
        import asyncio

        ticket, timeout_ms, start = next(_tickets), int(timeout_ms), time.monotonic()
        cancelled, to = threading.Event(), encode_to_servers(ticket)

        def call() -> Any:
            try:
                # A wait for room cannot be withdrawn, so it is made in short steps.
                while not cancelled.is_set():
                    left = _remaining_ms(timeout_ms, start)
                    is_last = 0 <= left <= _CANCEL_CHECK_MS
                    with contextlib.suppress(*() if is_last else (TimeoutError,)):
                        self._calls.write(to, inputs, left if is_last else _CANCEL_CHECK_MS)
                        break
                if not cancelled.is_set():
                    return self._answer(ticket, _remaining_ms(timeout_ms, start))
            finally:
                self._give_up(ticket)

        try:
            return await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), call)
        except BaseException:
            cancelled.set()
            self._give_up(ticket)
            raise

    def _answer(self, ticket: int, timeout_ms: int) -> Any:
        request = encode_answer(ticket)
        return _native.queue_take(self._client, self._spec, request, timeout_ms, values.rebuild)[1]

    def _give_up(self, ticket: int) -> None:
        _protocol.leave_request(self._client, self._spec, encode_answer(ticket))

    def batches(
        self, max_size: int | None = None, max_wait_ms: float = 2, timeout_ms: int = -1
    ) -> Iterator[Batch]:
        """Be a server: yield batches to answer, until the service is closed and has no calls left.

        Args:
            max_size: The most rows in a batch. A larger call is split among batches. By default
                calls are joined up to 32 rows, and a larger one is a batch of its own.
            max_wait_ms: How long a call may wait for others to join it. It goes at once if the
                batch is full, or if no more callers are expected.
            timeout_ms: How long to wait for each batch; -1 is for ever.

        Raises:
            ValueError: `max_size` is below 1, or `max_wait_ms` is negative.
            TimeoutError: The time ran out.
        """
        size, max_wait = _USUAL_BATCH_SIZE if max_size is None else max_size, max_wait_ms * 1e6
        request = _protocol.encode_calls(new_reader_id(), size, round(max_wait), max_size is None)
        try:
            while True:
                yield self._next_batch(request, int(timeout_ms))
        except OutOfRange:
            return
        finally:
            _protocol.leave_request(self._client, self._spec, request)

    def _next_batch(self, request: Selector, timeout_ms: int) -> Batch:
        number, (size, inputs) = _native.queue_take(
            self._client, self._spec, request, timeout_ms, values.count_and_rebuild
        )
        return Batch(self, number, size, inputs)

    def close(self) -> None:
        """Refuse further calls. Servers get the calls that are left, and then their loops end."""
        _protocol.control_request(self._client, self._spec, Action.CLOSE)

    def delete(self) -> None:
        """Remove it, and free its name. Its waits raise `PlasmaObjectNotFound`."""
        _protocol.control_request(self._client, self._spec, Action.DELETE)


class Batch:
    """The rows of some calls, for a server to answer once. Its `len` is the number of rows.

    Attributes:
        inputs: The calls' inputs, joined along their first axis, as read-only arrays.
    """

    def __init__(self, service: Service, number: int, size: int, inputs: Any) -> None:
        self.inputs = inputs
        self._service, self._number, self._size = service, number, size

    def __len__(self) -> int:
        return self._size

    def reply(self, outputs: Any) -> None:
        """Send a copy of the outputs. If that raises, the batch has failed with that error.

        Args:
            outputs: Arrays that each have a row for every row of the inputs.

        Raises:
            TypeError: A tensor cannot hold one of the outputs.
            ValueError: The rows are not the batch's, or it was already answered.
            PlasmaStoreFull: The store has no room.
        """
        try:
            self._service._replies.write(_protocol.encode_to_callers(self._number), outputs, -1)
        except Exception as error:
            with contextlib.suppress(Exception):  # The first error is the one that explains.
                self.fail(error)
            raise

    def fail(self, cause: BaseException | str) -> None:
        """Say that the batch cannot be answered.

        If it holds one call, that raises ValueError with the cause. Otherwise its calls come again
        one by one, so that only the bad one fails.

        Raises:
            ValueError: The batch was already answered.
        """
        text = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
        service = self._service
        _protocol.refuse_request(
            service._client, service._spec, self._number, text.encode(errors="replace")
        )
