"""The readings in an MQTT message."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from ontodbn.service.arrivals import Reading

LARGEST_MESSAGE = 8 << 20
TIMES = ("time", "timestamp", "ts")
NOT_TAGS = {*TIMES, "quality"}
MILLISECONDS = 1e11  # a number of seconds would not be this large before the year 5000


def read_message(topic: str, payload: bytes, retained: bool, is_read: Callable[[str], object]) -> list[Reading]:
    """Raises a ValueError for what is no reading. A retained one without a time may be of any age, and is left out."""
    from pydantic_core import from_json

    if len(payload) > LARGEST_MESSAGE:
        raise ValueError(f"it is larger than {LARGEST_MESSAGE >> 20} MB")
    if not (text := payload.decode("utf-8-sig").strip()):  # which only deletes a retained message
        return []
    content = from_json(text) if text[0] in '[{"' else text
    levels, now = topic.split("/"), None if retained else datetime.now(UTC)
    return [
        each if each.tag and is_read(each.tag) else each._replace(tag=_completed(each.tag, levels, is_read))
        for item in (content if isinstance(content, list) else [content])
        for each in _readings(item, now)
    ]


def _completed(tag: str, levels: list[str], is_read: Callable[[str], object]) -> str:
    """A tag with as much of the topic before it as the model's name for it has."""
    path = [*levels, tag] if tag else levels
    names = (mark.join(path[start:]) for start in range(max(len(path) - 16, 0), len(path)) for mark in "/.")
    return next(filter(is_read, names), tag or "/".join(path))


def _readings(item: Any, now: datetime | None) -> Iterator[Reading]:
    fields = {key.casefold(): each for key, each in item.items()} if isinstance(item, dict) else {"value": item}
    time = next((fields[key] for key in TIMES if fields.get(key) is not None), now)
    tag, unit, quality = (fields.get(key) for key in ("tag", "unit", "quality"))
    if not (isinstance(tag, str | None) and isinstance(unit, str | None)):
        raise ValueError("a tag or unit is not text")
    if time is None:
        return
    if isinstance(time, int | float) and MILLISECONDS < time < 1e15:
        time /= 1000
    if "value" in fields:
        if isinstance(fields["value"], list | dict):
            raise ValueError("a value is not one number")
        yield Reading(tag or "", time, fields["value"], unit, quality)
    else:  # a row
        for name, value in item.items():
            if name.casefold() not in NOT_TAGS and not isinstance(value, (list, dict)):
                yield Reading(name, time, value, None, quality)
