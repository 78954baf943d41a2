"""The exceptions that stand for the store's status codes."""

import functools
import sys
import warnings

from tfplasma._protocol import Code


class PlasmaObjectExists(Exception):
    """Another object already has the id."""


class PlasmaObjectNotFound(Exception):
    """The store has no such object or queue, or it is a cache and has evicted the object."""


class PlasmaStoreFull(Exception):
    """The store has no room, or one of its limits is reached. Nothing has been lost."""


class QueueClosed(Exception):
    """A write was refused because the staging area or barrier is closed."""


class OutOfRange(Exception):
    """The staging area or barrier is closed, and has fewer elements than the read asks for."""


class ProducerFailed(Exception):
    """A producer died or raised, and its epoch is over or no producer is left."""


class StreamWarning(UserWarning):
    """A staging area or barrier is not giving what its reader probably expects."""


_BY_CODE: dict[int, type[Exception]] = {
    Code.CANCELLED: QueueClosed,
    Code.INVALID_ARGUMENT: ValueError,
    Code.DEADLINE_EXCEEDED: TimeoutError,
    Code.NOT_FOUND: PlasmaObjectNotFound,
    Code.ALREADY_EXISTS: PlasmaObjectExists,
    Code.RESOURCE_EXHAUSTED: PlasmaStoreFull,
    Code.FAILED_PRECONDITION: ValueError,
    Code.ABORTED: ProducerFailed,
    Code.OUT_OF_RANGE: OutOfRange,
    Code.UNAVAILABLE: ConnectionError,
}


@functools.cache
def _also_arrow(code: int, arrow_exception: type) -> type[Exception]:
    """Return a subclass of our exception for `code` that is also a `pyarrow.ArrowException`.

    Programs written for Plasma catch its errors under that name.
    """
    ours = _BY_CODE[code]
    members = {"__module__": "tfplasma", "__reduce__": lambda error: (ours, error.args)}
    return type(ours.__name__, (ours, arrow_exception), members)


def from_status(code: int, message: bytes) -> Exception:
    """Return the exception for an error of the store. The extension module calls this."""
    cls = _BY_CODE.get(code, RuntimeError)
    arrow_exception = getattr(sys.modules.get("pyarrow"), "ArrowException", None)
    if arrow_exception is not None and cls.__module__ == __name__:
        cls = _also_arrow(code, arrow_exception)
    return cls(message.decode(errors="replace"))


def warn(message: bytes) -> None:
    """Issue a StreamWarning from the store or from a kernel. The extension module calls this."""
    # This may run on one of TensorFlow's threads, where there is no user's line to point to.
    warnings.warn_explicit(message.decode(errors="replace"), StreamWarning, "tfplasma", 0)
