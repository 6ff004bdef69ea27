"""Readings as they arrive, from a feed or from files, as samples of a model's measurements."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.errors import NotFoundError, ReadingsError, sentence_end, suggest
from ontodbn.signals.feeds import Feed
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.samples import Samples
from ontodbn.signals.waveforms import Wave, Waveform, Waves
from ontodbn.wording import printable

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

Time = datetime | str | float  # in ISO 8601, or in seconds from 1970


class Reading(NamedTuple):
    """A value of None is a blank. `quality` is a flag as in a table: Good, Bad, 192 and the like."""

    tag: str
    time: Time
    value: float | str | None
    unit: str | None = None
    quality: str | int | None = None


class Arrival(NamedTuple):
    measurement: Measurement
    samples: Samples
    zoned: bool
    waves: Sequence[Wave] = ()


def instant(time: Time) -> tuple[int, bool]:
    """In nanoseconds from 1970, and whether it has a zone."""
    try:
        parsed = datetime.fromisoformat(time.strip()) if isinstance(time, str) else time
        parsed = parsed if isinstance(parsed, datetime) else datetime.fromtimestamp(parsed, UTC)
        if 1900 < parsed.year < 2200:
            epoch = datetime(1970, 1, 1, tzinfo=UTC if parsed.tzinfo else None)
            return (parsed - epoch) // timedelta(microseconds=1) * 1000, bool(parsed.tzinfo)
    except (ValueError, TypeError, OverflowError, OSError):
        pass
    raise ReadingsError(f"The time {printable(str(time))[:40]!r} cannot be read; write it like 2026-03-14T08:00:00Z.")


def plant_time(time: str, zoned: bool) -> int:
    """As readings would give it. Those without a zone keep the plant's time, which is taken to be the server's."""
    moment = datetime.fromisoformat(time)
    return instant(moment if zoned else moment.astimezone().replace(tzinfo=None))[0]


class Catalogue:
    """The measurements of one version of a model, by tag and by asset."""

    def __init__(self, model: Compiled) -> None:
        from ontodbn.signals.exports.layouts import Wanted  # Arrow is slow to import

        self.model, self.part = model, dict[str, int]()
        self.by_key: dict[str, Measurement] = {}
        for detector in model.detectors:
            for each in detector.measurements:
                self.by_key[each.key], self.part[each.key] = each, model.parts.holding(detector.variable)
        self.wanted, self._on_asset = Wanted(list(self.by_key.values()), []), defaultdict(list)
        for each in self.by_key.values():
            self._on_asset[each.asset].append(each)
        self.match = self.wanted.match
        self.waveforms = {key for key, each in self.by_key.items() if isinstance(each, Waveform)}

    def named(self, tag: str) -> Measurement:
        if (key := self.wanted.match(tag)[0]) is None:
            near = suggest(tag, [heading for each in self.by_key.values() for heading in each.headings])
            raise NotFoundError(f"The model reads no {printable(tag)!r}; {sentence_end(near)}")
        return self.by_key[key]

    def on(self, asset: str | None) -> list[Measurement]:
        """Those of an asset and its parts. None stands for the measurements that belong to no asset."""
        members = [None] if asset is None else [each.value for each in self.model.parts_of(asset)]
        return sorted((each for iri in members for each in self._on_asset.get(iri, ())), key=lambda each: each.key)


class Arrivals:
    """Those of one submission. It notes the tags that the model does not read, and what cannot be stored at all."""

    def __init__(self, catalogue: Catalogue, tags: Mapping[str, str] | None = None) -> None:
        """`tags` says which measurement, by its name or tag, each of some unknown columns holds."""
        from ontodbn.signals.exports.layouts import without_unit

        self._tags = {without_unit(heading): catalogue.named(name).key for heading, name in (tags or {}).items()}
        self.columns: tuple[tuple[str, str, str], ...] = ()  # as in Readings
        self.catalogue, self.unused, self.refused = catalogue, dict[str, None](), Counter[tuple[str, str]]()

    def from_sources(self, sources: "Source | Sequence[Source]", time: Time | None) -> Iterator[Arrival]:
        for piece in Feed(self.catalogue.model.detectors).pieces(sources, tags=self._tags):
            times, zoned = piece.times, piece.zoned
            if times is None:
                if time is None or piece.count > 1 or piece.progress < 1:
                    raise ReadingsError(
                        f"{piece.origin}: the readings have no times; add a column of them, or give the time of a"
                        " single row or recording."
                    )
                moment, zoned = instant(time)
                times = np.array([moment])
            self.unused |= dict.fromkeys(piece.unused)
            self.columns = piece.columns
            for key, series in piece.series.items():
                if len(series.values):
                    waves = series.waves if isinstance(series, Waves) else ()
                    yield Arrival(self.catalogue.by_key[key], Samples.of(series, times), zoned, waves)

    def from_feed(self, readings: Iterable[Reading], good_quality: Collection[str | int]) -> Iterator[Arrival]:
        from ontodbn.signals.exports.units import convert

        # A second reading for one time goes into a later group, and so counts as if it had been sent later.
        groups, turns, number = defaultdict(list), dict[tuple[str, int], int](), _numbers(good_quality)
        match, by_key, last, moment, zoned = self.catalogue.match, self.catalogue.by_key, object(), None, False
        for tag, time, value, unit, quality in readings:
            if time is not last:  # the readings of a row share it
                last, moment = time, None
                with suppress(ReadingsError):
                    moment, zoned = instant(time)
            key, tags_unit = match(tag)
            if key is None:
                self.unused[printable(tag)] = None
            elif key in self.catalogue.waveforms:
                self.refused[key, "is a waveform, and needs a recording"] += 1
            elif moment is None:
                self.refused[key, "has a time that is not written like 2026-03-14T08:00:00Z"] += 1
            else:
                turn = turns[key, moment] = turns.get((key, moment), -1) + 1
                groups[turn, key, unit or tags_unit, zoned].append((moment, *number(value, quality)))
        for (_, key, unit, zoned), rows in sorted(groups.items(), key=lambda group: group[0][0]):
            measurement, (times, values, reasons) = by_key[key], zip(*sorted(rows))
            try:
                numbers = convert("", key, np.array(values), unit, measurement.unit) if unit else np.array(values)
            except ReadingsError:
                self.refused[key, f"has the unit {printable(unit)[:40]!r}, not one of {measurement.unit}"] += len(rows)
                continue
            why = np.array(reasons, object) if any(reasons) else None
            yield Arrival(measurement, Samples(np.array(times), numbers, why), zoned)


def _numbers(good_quality: Collection[str | int]) -> Callable[[Any, Any], tuple[float, str | None]]:
    """From a value and its quality to the number, or why there is none, as a table's cell would give it."""
    from ontodbn.signals.exports.cells import LARGEST_READING, NUMBER, STATES, judge_quality

    why_bad = cache(lambda quality: judge_quality([quality.strip()], "", good_quality)[0])

    def number(given: Any, quality: Any) -> tuple[float, str | None]:
        if quality is not None and (why := why_bad(str(quality))):
            return math.nan, why
        if isinstance(value := given, str):
            text = given.strip().casefold()
            value = float(text) if re.match(NUMBER, text) else STATES.get(text, math.inf) if text else None
        if value is not None and abs(value) >= LARGEST_READING:
            return math.nan, f"reads {printable(str(given))[:40]!r}"
        return math.nan if value is None else float(value), None

    return number
