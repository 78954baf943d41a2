"""A client's methods for notifications."""

from __future__ import annotations

import socket
from typing import TYPE_CHECKING

from tfplasma import _notifications
from tfplasma._calls.base import Calls
from tfplasma._object_id import ObjectID

if TYPE_CHECKING:
    from typing_extensions import Buffer


class Subscribing(Calls):
    _subscription: _notifications.Subscription | None = None

    def subscribe(self) -> None:
        """Start to receive notifications, which `get_next_notification` reads.

        There is one for each object that is sealed now, and then one for each seal and removal. A
        second call does nothing while the subscription lasts.
        """
        self._native.connect()
        if self._subscription is None or self._subscription.closed:
            self._subscription = _notifications.Subscription(self._anchored_path())

    def get_next_notification(self) -> tuple[ObjectID, int, int]:
        """Wait for the next notification.

        Returns:
            An object's id, data size and metadata size. Both sizes are -1 if it was removed.

        Raises:
            ValueError: This process has not called `subscribe`.
        """
        return self._subscribed().next()

    def get_notification_socket(self) -> socket.socket:
        """Give direct access to the notifications, for example to poll for them.

        Returns:
            A duplicate of the subscription's socket. Each message on it is an int64 size, and then
            that many bytes for `decode_notifications`.

        Raises:
            ValueError: This process has not called `subscribe`.
        """
        return self._subscribed().socket.dup()

    def decode_notifications(self, buf: Buffer) -> tuple[list[ObjectID], list[int], list[int]]:
        """Decode one message from `get_notification_socket`.

        Args:
            buf: The message, without the size that precedes it.

        Returns:
            Three lists: the ids, the data sizes and the metadata sizes. Both sizes are -1 for an
            object that was removed.

        Raises:
            ValueError: The bytes are not such a message.
        """
        found = _notifications.decode(buf)
        return [n[0] for n in found], [n[1] for n in found], [n[2] for n in found]

    def _subscribed(self) -> _notifications.Subscription:
        if self._subscription is None or self._subscription.closed:
            raise ValueError("this process has no subscription: call subscribe() first")
        return self._subscription
