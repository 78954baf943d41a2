"""The exceptions that stand for the store's status codes."""


class PlasmaObjectExists(Exception):
    """The id is taken."""


class PlasmaObjectNotFound(Exception):
    """The store has no such object."""


class PlasmaStoreFull(Exception):
    """The object does not fit, even with everything evictable gone. Nothing was evicted."""


_BY_CODE: dict[int, type[Exception]] = {
    3: ValueError,
    4: TimeoutError,
    5: PlasmaObjectNotFound,
    6: PlasmaObjectExists,
    8: PlasmaStoreFull,
    9: ValueError,
    14: ConnectionError,
}


def from_status(code: int, message: bytes) -> Exception:
    """Called by the extension module, with a `Code` of cc/client/status.h."""
    return _BY_CODE.get(code, RuntimeError)(message.decode(errors="replace"))
