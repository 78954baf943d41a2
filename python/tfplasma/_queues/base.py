"""What staging areas and barriers have in common: a declaration, producers and epochs."""

from __future__ import annotations

import contextlib
import copy
import copyreg
import functools
import itertools
import operator
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from tfplasma import _elements, _native, _protocol, _tensors
from tfplasma._errors import OutOfRange, PlasmaObjectNotFound, QueueClosed
from tfplasma._protocol import GROUP_SEPARATOR, Action, Kind, Selector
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


def encode_spec(kind: Kind, name: str, components: Iterable[Component] = (), **rest: Any) -> bytes:
    """Return what every request about a queue starts with. `rest` has a Spec's other fields."""
    encoded = [_protocol.encode_component(*component) for component in components]
    return _protocol.encode_spec(kind, name.encode(), components=encoded, **rest)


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
    encoded = [name.encode() for name in names]
    _protocol.add_groups_request(client, encode_spec(Kind.AREA, area), encoded)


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
        components: Sequence[Component],
        capacity: int,
        memory_limit: int,
        producers: int,
    ) -> None:
        self.name = name
        self._client = client
        self._limits = {
            "capacity": int(capacity),
            "memory_limit": int(memory_limit),
            "producers": int(producers),
        }
        self._producer, self._reader, self._incarnation = 0, new_reader_id(), 0
        self._to = _protocol.encode_to_area()
        known = _protocol.open_request(client, self._encode(components)).spec
        self._incarnation = known.incarnation
        self._components: Sequence[Component] = components or known.components
        self._names = tuple(name for name, _, _ in self._components)
        self._spec = self._encode(self._components)

    def _encode(self, components: Sequence[Component]) -> bytes:
        return encode_spec(
            self._KIND, self.name, components, incarnation=self._incarnation, **self._limits
        )

    def _control(
        self, action: Action, failure: bytes = b"", timeout_ms: int = -1
    ) -> _protocol.ControlReply:
        return _protocol.control_request(
            self._client, self._spec, action, self._producer, failure, timeout_ms
        )

    def _take(self, what: Selector, timeout_ms: int, build: Build[Result]) -> Result:
        return _native.queue_take(self._client, self._spec, what, int(timeout_ms), build)[1]

    def _epoch(self, count: int, timeout_ms: int, build: Build[Result]) -> Iterator[Result]:
        select = functools.partial(
            _protocol.encode_next, count, self._reader, next(_iterator_numbers), self._incarnation
        )
        what, known_epoch, timeout_ms = select(), None, int(timeout_ms)
        try:
            while True:
                epoch, result = _native.queue_take(
                    self._client, self._spec, what, timeout_ms, build
                )
                if known_epoch is None:  # A forked child's new connection must read the same epoch.
                    what, known_epoch = select(knows_epoch=True, epoch=epoch), epoch
                yield result
                del result  # It would keep its memory while the next take waits.
        except OutOfRange:
            return
        except BaseException:
            _protocol.leave_request(self._client, self._spec, what)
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
        producer._producer = self._control(Action.JOIN).producer
        producer._to = _protocol.encode_to_area(producer._producer)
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
