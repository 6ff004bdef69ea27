"""One measurement's stored readings, as compressed chunks that do not overlap in time."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ontodbn.errors import StorageError
from ontodbn.jit import Array
from ontodbn.signals.samples import EARLIEST, LATEST, NO_SAMPLES, Samples

FULL, TAIL = 4096, 128  # the most readings in a chunk, and in one that each new reading rewrites
SKETCH = 16  # spans in a chunk's outline
DAY = 86_400
_OVERLAPPING = """FROM chunk WHERE series = :series AND first <= :end AND last >= :start
    AND first >= ifnull((SELECT max(first) FROM chunk WHERE series = :series AND first <= :start), :start)"""


def _pack(samples: Samples) -> bytes:
    """The count, the steps between times, the values, and the reasons in JSON, after their size if compressed.

    A tail is rewritten too often to repay that, and zlib would be the slowest step for the others.
    """
    head = np.concatenate([[len(samples)], samples.times[:1], samples.times[1:] - samples.times[:-1]]).astype("<i8")
    plain = head.tobytes() + samples.values.astype("<f8").tobytes() + json.dumps(samples.rejected).encode()
    if len(samples) < TAIL:
        return bytes(4) + plain
    import pyarrow as pa

    return len(plain).to_bytes(4) + bytes(pa.compress(plain, "zstd", asbytes=True))


def _unpack(packed: bytes) -> Samples:
    import pyarrow as pa

    try:
        size = int.from_bytes(packed[:4])
        return _samples(pa.decompress(packed[4:], size, "zstd", asbytes=True) if size else packed[4:])
    except (OSError, ValueError, IndexError, OverflowError):
        raise StorageError("The knowledge base's readings are damaged; restore it from a backup.") from None


def _samples(plain: bytes) -> Samples:
    count, reasons = int.from_bytes(plain[:8], "little"), None
    if (text := plain[8 + 16 * count :]) != b"{}":
        rejected = json.loads(text)
        (reasons := np.full(count, None))[list(map(int, rejected))] = list(rejected.values())
    times, values = np.frombuffer(plain, "<i8", count, 8), np.frombuffer(plain, "<f8", count, 8 + 8 * count)
    return Samples(times.cumsum(), values.copy(), reasons)


@dataclass(frozen=True)
class Chunks:
    connection: sqlite3.Connection
    series: int

    def _select(self, columns: str, start: int, end: int) -> sqlite3.Cursor:
        values = {"series": self.series, "start": start, "end": end}
        return self.connection.execute(f"SELECT {columns} {_OVERLAPPING} ORDER BY first", values)

    def between(self, start: int, end: int) -> Iterator[Samples]:
        return (_unpack(packed).between(start, end) for (packed,) in self._select("samples", start, end))

    def outline(self, start: int, end: int, spans: int) -> Samples:
        """The peaks of each span. Where a span covers much of a chunk, the chunk's own outline serves."""
        (count,) = self._select("count(*)", start, end).fetchone()
        coarse = "first >= :start AND last <= :end" if count * SKETCH > 2 * spans else "0"
        rows = self._select(f"iif({coarse}, ifnull(outline, samples), samples)", start, end)
        return Samples.joined([_unpack(packed) for (packed,) in rows]).between(start, end).thinned(spans)

    def away(self, start: int, count: int) -> int:
        """The time of the reading that lies so many after a time, or before it if the count is negative."""
        query = "SELECT samples FROM chunk WHERE series = ? AND first < ? ORDER BY first DESC"
        runs: Iterable[Array] = (
            (each.times for each in self.between(start + 1, LATEST))
            if count > 0
            else (
                _unpack(packed).between(EARLIEST, start - 1).times[::-1]
                for (packed,) in self.connection.execute(query, (self.series, start))
            )
        )
        left = abs(count)
        for times in runs:
            if left <= len(times):
                return int(times[left - 1])
            left -= len(times)
        return LATEST if count > 0 else EARLIEST

    def append(self, samples: Samples) -> None:
        """Add readings after all others. Small chunks are joined, but only those of one day, so that they expire."""
        query = "SELECT first, last, count, stored_at FROM chunk WHERE series = ? ORDER BY first DESC LIMIT ?"
        today, small = time.time() // DAY, []
        for first, last, count, stored_at in self.connection.execute(query, (self.series, FULL // TAIL)).fetchall():
            if count >= FULL // 2 or stored_at // DAY != today:
                break
            small.append((first, last, count))
        if sum(count for *_, count in small) + len(samples) < FULL // 2:
            small = [each for each in small[:1] if each[2] < TAIL]
        old = self.between(small[-1][0], small[0][1]) if small else ()
        self._write(Samples.joined([*old, samples]))

    def merge(self, samples: Samples, replace: bool) -> tuple[Array, Array]:
        """Add readings among the others. Returns which were stored, and which were not since they differ."""
        firsts = [first for (first,) in self._select("first", int(samples.times[0]), int(samples.times[-1]))]
        cuts = sorted({0, *samples.times.searchsorted(firsts).tolist(), len(samples)})
        new, differing = zip(*(self._merge_one(samples[start:end], replace) for start, end in pairwise(cuts)))
        return np.concatenate(new), np.concatenate(differing)

    def _merge_one(self, samples: Samples, replace: bool) -> tuple[Array, Array]:
        """Readings that overlap one chunk at most. A chunk that gains nothing is not written, and so keeps its age."""
        rows = self._select("samples", int(samples.times[0]), int(samples.times[-1]))
        old = Samples.joined([_unpack(packed) for (packed,) in rows])
        new, differs, kept = np.ones(len(samples), bool), np.zeros(len(samples), bool), NO_SAMPLES
        if len(old):
            twins = old[places := old.times.searchsorted(samples.times).clip(max=len(old) - 1)]
            known = twins.times == samples.times
            same = np.where(np.isnan(samples.values), np.isnan(twins.values), twins.values == samples.values)
            differs = known & samples.given & twins.given & ~same
            new = ~known | (samples.given & ~twins.given) | (differs & replace)
            kept = old[np.delete(np.arange(len(old)), places[known & new])]
        if new.any():
            merged = Samples.joined([kept, samples[new]])
            self._write(merged[np.argsort(merged.times, kind="stable")])
        return new, differs & ~new

    def _write(self, samples: Samples) -> None:
        """In place of the chunks in their span, in equal pieces."""
        span = self.series, int(samples.times[0]), int(samples.times[-1])
        self.connection.execute("DELETE FROM chunk WHERE series = ? AND first BETWEEN ? AND ?", span)
        size = -(-len(samples) // -(-len(samples) // FULL))
        for start in range(0, len(samples), size):
            own = samples[start : start + size]
            outline = _pack(own.thinned(SKETCH)) if len(own) > 2 * TAIL else None
            self.connection.execute(
                "INSERT INTO chunk VALUES (?, ?, ?, ?, ?, ?, ?)",
                (self.series, int(own.times[0]), int(own.times[-1]), len(own), time.time(), outline, _pack(own)),
            )
