"""The exceptions that stand for the store's status codes."""

import functools
import sys


class PlasmaObjectExists(Exception):
    """The id is taken."""


class PlasmaObjectNotFound(Exception):
    """The store has no such object."""


class PlasmaStoreFull(Exception):
    """The object does not fit, even with everything evictable gone. Nothing was evicted."""


class QueueClosed(Exception):
    """The staging area or barrier takes no more."""


class OutOfRange(Exception):
    """The staging area or barrier is closed, and too little is left."""


class ProducerFailed(Exception):
    """A producer died or raised, and too little is left."""


_BY_CODE: dict[int, type[Exception]] = {
    1: QueueClosed,
    3: ValueError,
    4: TimeoutError,
    5: PlasmaObjectNotFound,
    6: PlasmaObjectExists,
    8: PlasmaStoreFull,
    9: ValueError,
    10: ProducerFailed,
    11: OutOfRange,
    14: ConnectionError,
}


@functools.cache
def _also_arrow(code: int, arrow_exception: type) -> type[Exception]:
    """Programs written for Plasma catch its errors as `pyarrow.ArrowException`."""
    ours = _BY_CODE[code]
    members = {"__module__": "tfplasma", "__reduce__": lambda error: (ours, error.args)}
    return type(ours.__name__, (ours, arrow_exception), members)


def from_status(code: int, message: bytes) -> Exception:
    """Called by the extension module, with a `Code` of cc/client/status.h."""
    cls = _BY_CODE.get(code, RuntimeError)
    arrow_exception = getattr(sys.modules.get("pyarrow"), "ArrowException", None)
    if arrow_exception is not None and cls.__module__ == __name__:
        cls = _also_arrow(code, arrow_exception)
    return cls(message.decode(errors="replace"))
