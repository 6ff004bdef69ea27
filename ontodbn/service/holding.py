"""Visitors' files, between their preview and their storing."""

import secrets
import threading
import time
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO, Any

from ontodbn.errors import NotFoundError

SECONDS_HELD, MOST_EACH, MOST_FILES, MOST_BYTES = 3600, 5, 50, 2**30


@dataclass
class Held:
    """Use it under its `lock`. Once it is stored, the `result` takes the file's place."""

    owner: str
    kind: str
    name: str
    size: int
    file: IO[bytes]
    used_at: float = field(default_factory=time.monotonic)
    options: dict[str, str] = field(default_factory=dict)
    result: Any = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def read(self) -> bytes:
        if self.file.closed:
            raise _gone()
        self.file.seek(0)
        return self.file.read()

    def finish(self, result: object) -> None:
        self.result, self.size = result, 0
        self.file.close()


class Holding:
    """The files have no names on disk, so nobody else can open them, and even a killed server leaves none behind."""

    def __init__(self) -> None:
        self._held, self._lock = dict[str, Held](), threading.Lock()

    def hold(self, owner: str, kind: str, name: str, content: bytes) -> str:
        """Returns the file's token. Past the limits, those that were left alone for longest make room."""
        (file := TemporaryFile()).write(content)  # noqa: SIM115
        with self._lock:
            self._held[token := secrets.token_urlsafe(16)] = Held(owner, kind, name, len(content), file)
        self.sweep()
        return token

    def get(self, token: str, owner: str, kind: str) -> Held:
        if (held := self._held.get(token)) is None or (held.owner, held.kind) != (owner, kind):
            raise _gone()
        held.used_at = time.monotonic()
        return held

    def drop(self, token: str) -> None:
        with self._lock:
            held = self._held.pop(token, None)
        if held:
            with held.lock:
                held.file.close()

    def sweep(self, seconds: float = SECONDS_HELD) -> None:
        kept: list[Held] = []
        for token, held in sorted(self._held.copy().items(), key=lambda pair: -pair[1].used_at):
            full = len(kept) >= MOST_FILES or sum(each.size for each in kept) + held.size > MOST_BYTES
            own = sum(each.owner == held.owner for each in kept)
            if full or own >= MOST_EACH or time.monotonic() - held.used_at >= seconds:
                self.drop(token)
            else:
                kept.append(held)


def _gone() -> NotFoundError:
    return NotFoundError("This upload is no longer held; choose the file again on the Data page.")
