"""Remembers the objects that a client has created and not yet sealed."""

import weakref

from tfplasma import _buffer, _native
from tfplasma._buffer import PlasmaBuffer
from tfplasma._object_id import ObjectID, id_bytes
from tfplasma._tensors import Array


class Drafts:
    """Its references are weak, so that dropping an unsealed buffer or array aborts its object."""

    def __init__(self, client: _native.Client) -> None:
        self._client = client
        self._views = weakref.WeakValueDictionary[ObjectID, _native.ObjectView]()
        self._writables = weakref.WeakValueDictionary[ObjectID, PlasmaBuffer | Array]()

    def add(
        self, object_id: ObjectID, view: _native.ObjectView, writable: PlasmaBuffer | Array
    ) -> None:
        self._views[object_id], self._writables[object_id] = view, writable

    def seal(self, object_id: ObjectID, pin: bool) -> None:
        self._view(object_id).seal(pin)
        writable = self._forget(object_id)
        if isinstance(writable, PlasmaBuffer):
            _buffer.refresh(writable)
        elif writable is not None:
            writable.flags.writeable = False

    def abort(self, object_id: ObjectID) -> None:
        self._view(object_id).abort()
        self._forget(object_id)

    def _view(self, object_id: ObjectID) -> _native.ObjectView:
        # Programs written for Plasma often drop the buffer before they seal.
        raw_id = id_bytes(object_id)
        return self._views.get(object_id) or self._client.reclaim(raw_id)

    def _forget(self, object_id: ObjectID) -> PlasmaBuffer | Array | None:
        self._views.pop(object_id, None)
        return self._writables.pop(object_id, None)
