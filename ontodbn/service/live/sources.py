"""What all sources of live readings share: an address, and the bounded queue that they fill."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol
from urllib.parse import SplitResult, urlsplit

from ontodbn.errors import RemoteError
from ontodbn.service.arrivals import Reading

if TYPE_CHECKING:
    from ontodbn.service.live.feeding import Live

MOST_WAITING = 100_000  # readings
LULL_SECONDS = 0.05


class Source(Protocol):
    name: str

    def listen(self, live: "Live", on_connected: Callable[[], None]) -> None:
        """Fill the inbox from one connection, until `live.closing` is set. Raises when the connection fails."""


def address(url: str, schemes: Sequence[str], example: str, how_to_log_in: str) -> SplitResult:
    """Neither message repeats the address, which may hold a password."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise RemoteError("", "has no valid address", f"give one such as {example}")
    if "@" in parts.netloc:
        raise RemoteError("", "has credentials in its address", how_to_log_in)
    return parts


class Delivery(NamedTuple):
    readings: Sequence[Reading]
    on_stored: Callable[[], None] | None = None


class Inbox:
    """A source that finds it full waits, and so leaves further readings with its broker or server."""

    def __init__(self) -> None:
        self._deliveries, self._count, self._room = list[Delivery](), 0, threading.Condition()
        self.closed = False

    def put(self, delivery: Delivery) -> None:
        with self._room:
            self._room.wait_for(lambda: self._count < MOST_WAITING or self.closed)
            if not self.closed:
                self._deliveries.append(delivery)
                self._count += len(delivery.readings) or 1

    def gather(self, seconds: float) -> list[Delivery]:
        """All that has come by the first lull, or after so long, since one large batch costs less than many small."""
        end, before = time.monotonic() + seconds, -1
        while before < self._count < MOST_WAITING and time.monotonic() < end:
            before = self._count
            time.sleep(LULL_SECONDS)
        with self._room:
            taken, self._deliveries, self._count = self._deliveries, [], 0
            self._room.notify_all()
        return taken

    def close(self) -> None:
        with self._room:
            self.closed = True
            self._room.notify_all()
