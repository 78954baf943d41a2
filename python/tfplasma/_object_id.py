"""The names of objects."""

from __future__ import annotations

import os

_SIZE = 20


class ObjectID:
    """The name of an object. Ids can be compared, hashed and pickled.

    Args:
        object_id: Any twenty bytes.

    Raises:
        ValueError: `object_id` is not a `bytes` of that length.
    """

    __slots__ = ("__weakref__", "_bytes")

    def __init__(self, object_id: bytes) -> None:
        if not isinstance(object_id, bytes) or len(object_id) != _SIZE:
            raise ValueError(f"an object id must be {_SIZE} bytes, not {object_id!r:.100}")
        self._bytes = object_id

    @staticmethod
    def from_random() -> ObjectID:
        """Return a new random id.

        It comes from the operating system, so neither seeding `random` nor forking repeats it.
        """
        return ObjectID(os.urandom(_SIZE))

    def binary(self) -> bytes:
        """Return the id's twenty bytes, which is the form that the TensorFlow ops take."""
        return self._bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectID) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __repr__(self) -> str:
        return f"ObjectID({self._bytes.hex()})"

    def __reduce__(self) -> tuple[type[ObjectID], tuple[bytes]]:
        return ObjectID, (self._bytes,)


# A pickle records the module of its class. This makes it the public one, which is never renamed.
ObjectID.__module__ = "tfplasma"


def id_bytes(object_id: ObjectID) -> bytes:
    """Return the bytes of an id that a user has passed, or raise TypeError if it is no id."""
    if not isinstance(object_id, ObjectID):
        raise TypeError(f"expected an ObjectID, not {type(object_id).__name__}")
    return object_id._bytes
