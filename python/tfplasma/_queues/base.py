"""What staging areas and barriers have in common: a declaration, producers and epochs."""

from __future__ import annotations

import contextlib
import copy
import copyreg
import itertools
import operator
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from tfplasma import _elements, _native, _tensors
from tfplasma._errors import OutOfRange, PlasmaObjectNotFound, QueueClosed
from tfplasma._protocol import ANY_EPOCH, CURRENT_EPOCH, GROUP_SEPARATOR, Action, Kind
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from typing_extensions import Self

Shape: TypeAlias = Sequence[int | None]
Component: TypeAlias = tuple[bytes, int, list[int] | None]  # A name, a dtype and a shape.
Result = TypeVar("Result")
# Makes a take's result from its names and arrays, and from a barrier's indices and keys. With None,
# the result is the list of arrays.
Build: TypeAlias = Callable[[_elements.Names, list[Array], list[int], list[bytes]], Result] | None

_NO_READER_IS_LEFT = (QueueClosed, PlasmaObjectNotFound, ConnectionError)
_iterator_numbers = itertools.count(1)

# A queue pickles its client as the socket's path. The new client connects on its first call.
copyreg.pickle(_native.Client, lambda client: (_native.Client, (os.path.abspath(client.socket()),)))


def declare(dtypes: Any, shapes: Any, names: Sequence[str] | None) -> list[Component]:
    """Return the components in the store's order, which is that of their names."""
    if dtypes is None:
        if shapes is not None or names is not None:
            raise ValueError("shapes and names need dtypes")
        return []
    leaf_names, leaf_dtypes = _elements.declared_leaves(dtypes, names)
    leaf_shapes = _elements.shapes_by_leaf(leaf_names, shapes)
    components = [
        (name, _tensors.code_of(dtype), _dimensions(shape))
        for name, dtype, shape in zip(leaf_names, leaf_dtypes, leaf_shapes, strict=True)
    ]
    return sorted(components, key=operator.itemgetter(0))


def _dimensions(shape: Shape | None) -> list[int] | None:
    return None if shape is None else [-1 if n is None else operator.index(n) for n in shape]


def group_name(area: str, group: str) -> str:
    """Return the name under which the store has one of an area's reader groups."""
    if not isinstance(group, str) or not group:
        raise ValueError(f"a group's name must be a string that is not empty, unlike {group!r}")
    return area + GROUP_SEPARATOR + group


def add_groups(client: _native.Client, area: str, groups: Iterable[str]) -> None:
    """Give an area these reader groups."""
    names = [groups] if isinstance(groups, str) else list(groups)
    for name in names:
        group_name(area, name)
    spec = _native.queue_spec(int(Kind.AREA), area.encode(), False, 0, 0, 0, 0, [])
    _native.queue_add_groups(client, spec, [name.encode() for name in names])


def new_reader_id() -> int:
    """Return a number by which the store tells one reader's iterators from another's."""
    return secrets.randbits(62) + 1


@contextlib.contextmanager
def finishing(finish: Callable[[bytes, int], object], has_ended: Callable[..., bool]) -> Any:
    """Tell the store how a producer's `with` block ended.

    Args:
        finish: Finishes the producer, given a failure's text or b"", and a timeout.
        has_ended: Picks out the exceptions that end the block quietly, as no failure.
    """
    owner = os.getpid()  # A forked child may leave the block too, and must not finish it.
    try:
        yield
        if os.getpid() == owner:
            finish(b"", -1)
    except BaseException as error:
        quietly = has_ended(error)
        if os.getpid() == owner:
            failure = "" if quietly else f"{type(error).__name__}: {error}"
            with contextlib.suppress(Exception):  # The first error is the one that explains.
                finish(failure.encode(errors="replace"), 0)
        if not quietly:
            raise


class Queue:
    """A staging area or a barrier. It can be pickled, and reconnects where it is unpickled."""

    _KIND: Kind

    def __init__(
        self,
        client: _native.Client,
        name: str,
        components: list[Component],
        capacity: int,
        memory_limit: int,
        producers: int,
    ) -> None:
        self.name = name
        self._client = client
        self._limits = (int(capacity), int(memory_limit), int(producers))
        self._producer = 0
        self._reader = new_reader_id()
        self._incarnation = 0
        self._incarnation, known = _native.queue_open(client, self._encode(components), False, -1)
        self._components = components or known
        self._names = tuple(name for name, _, _ in self._components)
        self._spec = self._encode(self._components)

    def _encode(self, components: list[Component]) -> bytes:
        return _native.queue_spec(
            int(self._KIND), self.name.encode(), False, self._incarnation, *self._limits, components
        )

    def _control(
        self, action: Action, failure: bytes = b"", timeout_ms: int = -1
    ) -> tuple[int, int]:
        return _native.queue_control(
            self._client, self._spec, int(action), self._producer, failure, int(timeout_ms)
        )

    def _request(
        self, count: int, peek: bool = False, allow_small: bool = False
    ) -> _native.TakeRequest:
        return operator.index(count), peek, bool(allow_small), ANY_EPOCH, self._reader, 0, 0

    def _take(
        self,
        count: int,
        timeout_ms: int,
        build: Build[Result],
        peek: bool = False,
        allow_small: bool = False,
    ) -> Result:
        request = self._request(count, peek, allow_small)
        return _native.queue_take(self._client, self._spec, request, int(timeout_ms), build)[1]

    def _epoch(self, count: int, timeout_ms: int, build: Build[Result]) -> Iterator[Result]:
        number, epoch = next(_iterator_numbers), CURRENT_EPOCH
        count, timeout_ms = operator.index(count), int(timeout_ms)
        try:
            while True:
                request = (count, False, False, epoch, self._reader, number, self._incarnation)
                epoch, result = _native.queue_take(
                    self._client, self._spec, request, timeout_ms, build
                )
                yield result
                del result  # It would keep its memory while the next take waits.
        except OutOfRange:
            return
        except BaseException:
            _native.queue_leave(self._client, self._spec, self._reader, number)
            raise

    @contextlib.contextmanager
    def producer(self, *, stop_quietly: bool = False) -> Iterator[Self]:
        """Be one of the producers for a `with` block, and yield an object to write through.

        If the block raises or this process dies, readers get a warning at once, and another
        producer can take its place. If none is left, they get `ProducerFailed` after what arrived.

        Args:
            stop_quietly: Leave the block with no error once the queue is closed or deleted, or its
                store has gone. That suits a loader whose trainer may stop early.

        Raises:
            QueueClosed: The queue was closed before this producer joined.
            ValueError: The queue already has all its producers.
        """
        producer = copy.copy(self)
        producer._producer = self._control(Action.JOIN)[0]
        with finishing(
            lambda failure, timeout_ms: producer._control(Action.FINISH, failure, timeout_ms),
            lambda error: stop_quietly and isinstance(error, _NO_READER_IS_LEFT) and self._ended(),
        ):
            yield producer

    def _ended(self) -> bool:
        """Return whether writes are over. The block's error may have come from something else."""
        try:
            self._control(Action.CHECK_OPEN)
        except _NO_READER_IS_LEFT:
            return True
        return False

    def end_epoch(self, timeout_ms: int = -1) -> None:
        """End this writer's part of the epoch. Its next write waits until all have ended it.

        Args:
            timeout_ms: How long to wait for the epoch before this one to end; -1 is for ever.

        Raises:
            QueueClosed: The queue is closed.
            TimeoutError: The time ran out, and nothing has changed.
        """
        self._control(Action.END_EPOCH, timeout_ms=timeout_ms)

    def delete(self) -> None:
        """Remove it from the store, with all that is in it, and free its name.

        Its waits and all later calls raise `PlasmaObjectNotFound`.
        """
        self._control(Action.DELETE)
