"""Remembers the objects that a client has created and not yet sealed."""

import weakref

from tfplasma import _buffer, _native
from tfplasma._buffer import PlasmaBuffer
from tfplasma._object_id import ObjectID, id_bytes
from tfplasma._tensors import Array


class Drafts:
    """One client's drafts: the objects that it is still filling, by id.

    Each has a view of the store's memory, and the buffer or array that the user writes through.
    Both are referenced weakly, so that a user who drops the buffer or array aborts the draft.
    """

    def __init__(self, client: _native.Client) -> None:
        self._client = client
        self._views = weakref.WeakValueDictionary[ObjectID, _native.ObjectView]()
        self._writables = weakref.WeakValueDictionary[ObjectID, PlasmaBuffer | Array]()

    def add(
        self, object_id: ObjectID, view: _native.ObjectView, writable: PlasmaBuffer | Array
    ) -> None:
        """Remember a new draft."""
        self._views[object_id], self._writables[object_id] = view, writable

    def seal(self, object_id: ObjectID, pin: bool) -> None:
        """Publish a draft, and make the user's buffer or array read-only."""
        self._view(object_id).seal(pin)
        writable = self._forget(object_id)
        if isinstance(writable, PlasmaBuffer):
            _buffer.refresh(writable)
        elif writable is not None:
            writable.flags.writeable = False

    def abort(self, object_id: ObjectID) -> None:
        """Discard a draft, and free its id."""
        self._view(object_id).abort()
        self._forget(object_id)

    def _view(self, object_id: ObjectID) -> _native.ObjectView:
        # Programs written for Plasma often drop the buffer before they seal. That has aborted the
        # draft, but the store keeps its bytes until they are evicted, so it can be reclaimed.
        raw_id = id_bytes(object_id)
        return self._views.get(object_id) or self._client.reclaim(raw_id)

    def _forget(self, object_id: ObjectID) -> PlasmaBuffer | Array | None:
        self._views.pop(object_id, None)
        return self._writables.pop(object_id, None)
