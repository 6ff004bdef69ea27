"""Stored readings as rows on one timeline, without those of sensors that were marked as bad."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ontodbn.kb.readings import ReadingStore, Stored, stream
from ontodbn.kb.silences import distrusted
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.samples import Samples, on_timeline
from ontodbn.signals.series import Readings
from ontodbn.signals.waveforms import Waveform, Waves

RECORDINGS_AT_ONCE = 4


def replay(
    store: ReadingStore,
    connection: sqlite3.Connection,
    found: Mapping[str, Stored],
    starts: Mapping[Measurement, int],
    end: int,
    cuts: Sequence[int] = (),
) -> Iterator[Readings]:
    """Each measurement from its own start, in pieces of bounded size that break at the `cuts`."""
    streams, waveforms, bad = {}, [each for each in starts if isinstance(each, Waveform)], distrusted(connection)
    for each, start in starts.items():
        streams[each.key] = stream(connection, each, found, start, end)
        if each.key in bad:
            streams[each.key] = map(partial(_masked, bad[each.key]), streams[each.key])
    zoned, most = any(each.zoned for each in found.values()), {each.key: RECORDINGS_AT_ONCE for each in waveforms}
    for piece in on_timeline(streams, zoned, most, [end, *cuts]):
        yield replace(piece, series={**piece.series, **{each.key: _waves(store, each, piece) for each in waveforms}})


def _waves(store: ReadingStore, waveform: Waveform, piece: Readings) -> Waves:
    rows = np.arange(piece.count)[piece.series[waveform.key].rows]
    times = zip(rows.tolist(), piece.clock(waveform.key)[rows].tolist())
    kept = {row: wave for row, moment in times if (wave := store.recording(waveform, moment, moment))}
    # A recording that is marked as bad has that as the reason of its reading, as a flawed one has its flaw.
    reasons = {int(rows[place]): why for place, why in piece.series[waveform.key].rejected.items()}
    return Waves.of([replace(wave, distrust=reasons.get(row)) for row, wave in kept.items()], list(kept))


def _masked(spans: list[tuple[int, int, str]], samples: Samples) -> Samples:
    for first, last, reason in spans:
        if (bad := (samples.times >= first) & (samples.times <= last)).any():
            samples = Samples(samples.times, np.where(bad, np.nan, samples.values), np.where(bad, reason, samples.why))
    return samples
