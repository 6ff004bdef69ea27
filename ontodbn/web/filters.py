"""How numbers, times and names read on the pages."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from ontodbn.wording import amount, counted, listing, odds, percent

_SPANS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def local(time: str) -> datetime:
    """A time without a zone is the plant's own, which is taken to be the server's."""
    parsed = datetime.fromisoformat(time)
    return parsed.astimezone().replace(tzinfo=None) if parsed.tzinfo else parsed


def when(time: str) -> str:
    return f"{local(time):%Y-%m-%d %H:%M}"


def ago(time: str) -> str:
    seconds = (local(datetime.now(UTC).isoformat()) - local(time)).total_seconds()
    unit, size = next((span for span in _SPANS if abs(seconds) >= 2 * span[1]), ("", 0))
    if not unit:
        return "just now"
    span = counted(int(abs(seconds) // size), unit)
    return f"{span} ago" if seconds > 0 else f"in {span}"


def sentence(text: str) -> str:
    """Jinja's own `capitalize` would lower the rest, names included."""
    return text[:1].upper() + text[1:]


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (ago, amount, counted, listing, odds, percent, sentence, when)
}
