"""A client's methods that look after the store's contents."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tfplasma._calls.base import Calls
from tfplasma._object_id import ObjectID, id_bytes

_NANOSECONDS = 10**9


class Managing(Calls):
    def store_capacity(self) -> int:
        """Return the most bytes of data and metadata that the store can hold."""
        return self._native.capacity()

    def delete(self, object_ids: Iterable[ObjectID | None]) -> None:
        """Delete objects, pinned or not.

        An object that some client still views goes when its last view does. Until then it can be
        read, and its id stays taken.

        Args:
            object_ids: The objects' ids. Unknown ids and None are ignored.
        """
        self._native.delete([id_bytes(i) for i in object_ids if i is not None])

    def pin(self, object_id: ObjectID) -> None:
        """Keep an object from eviction until `unpin` or `delete`, even after this client has gone.

        Args:
            object_id: The id of a sealed object.

        Raises:
            PlasmaObjectNotFound: No sealed object has this id.
        """
        self._native.set_pinned(id_bytes(object_id), True)

    def unpin(self, object_id: ObjectID) -> None:
        """Let an object be evicted again.

        Args:
            object_id: The id of a sealed object.

        Raises:
            PlasmaObjectNotFound: No sealed object has this id.
        """
        self._native.set_pinned(id_bytes(object_id), False)

    def list(self) -> dict[ObjectID, dict[str, Any]]:
        """Describe every object in the store, sealed or not.

        Returns:
            A dict for each id. `data_size` and `metadata_size` are in bytes. `state` is "created"
            or "sealed". `create_time` is in seconds since 1970, and `construct_duration` is the
            seconds from then until the seal, or -1. `holders` has the process id of each connection
            that holds the object, and `ref_count` is their number. `pinned` and `pending_delete`
            are flags; the latter means that the object was deleted while held.
        """
        listing = {}
        for (
            raw_id,
            size,
            metadata_size,
            created,
            sealed_at,
            sealed,
            pinned,
            pending_delete,
            holders,
        ) in self._native.list():
            listing[ObjectID(raw_id)] = {
                "data_size": size,
                "metadata_size": metadata_size,
                "ref_count": len(holders),
                "create_time": created // _NANOSECONDS,
                "construct_duration": (sealed_at - created) // _NANOSECONDS if sealed else -1,
                "state": "sealed" if sealed else "created",
                "pinned": pinned,
                "pending_delete": pending_delete,
                "holders": holders,
            }
        return listing

    def evict(self, num_bytes: int) -> int:
        """Evict the least recently used objects that are neither held nor pinned.

        Args:
            num_bytes: Stop once this many bytes are freed.

        Returns:
            How many bytes were freed, which may be more or fewer.
        """
        return self._native.evict(int(num_bytes))

    def set_client_options(self, client_name: str, limit_output_memory: int) -> None:
        """Reserve part of the store, a quota, for the objects that this client creates from now on.

        Other clients cannot evict those objects. This client evicts its own oldest ones to stay
        within the quota.

        Args:
            client_name: Ignored. Plasma had it.
            limit_output_memory: The size of the quota, in bytes.

        Raises:
            PlasmaStoreFull: The client already has a quota, or the store cannot spare that much.
            ValueError: The size is negative.
        """
        self._native.set_quota(int(limit_output_memory))

    def debug_string(self) -> str:
        """Return a summary of the store for people to read."""
        return self._native.debug_string().decode()
