"""Recordings as rows of readings: on their own, beside a table, or listed in one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ontodbn.errors import ReadingsError
from ontodbn.signals.channels import RATES, SPEEDS, is_recording, read_channels
from ontodbn.signals.exports import Export
from ontodbn.signals.measurements import NO_SERIES, Measurement
from ontodbn.signals.series import Readings
from ontodbn.signals.waveforms import Wave, Waveform, Waves
from ontodbn.wording import counted, listing

FILE = "file"  # heads the column that lists recordings


@dataclass(frozen=True)
class Recording:
    """A file or arrays, or a table that lists files, with a sample rate in Hz and a shaft speed to replace theirs."""

    source: Any
    sample_rate: float | None = None
    rpm: float | None = None
    lists_files: bool = True  # False for a visitor's table, which must not reach the files beside it

    @property
    def plain(self) -> Any:
        """The source without the options for tables, which the command line gives to every file."""
        return self.source.source if isinstance(self.source, Export) else self.source


def listed(sources: Any) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def read_recordings(
    sources: Any, measurements: Sequence[Measurement], labels: Iterable[str], whole: bool
) -> Iterator[Readings]:
    """Like `read_readings`, for a model with waveforms. Unless `whole`, a piece holds at most one recording."""
    if not (waveforms := [each for each in measurements if isinstance(each, Waveform)]):
        raise ReadingsError("The model reads no odb:Waveform; declare one, or give no sample rate or shaft speed.")
    given = [each if isinstance(each, Recording) else Recording(each) for each in listed(sources)]
    kinds = [is_recording(each.plain, waveforms) for each in given]
    loose, tables = ([each for each, kind in zip(given, kinds) if kind == wanted] for wanted in (True, False))
    headings = [each.headings[0] for each in waveforms]
    tags = {heading.casefold() for each in waveforms for heading in each.headings}
    for tag in (tag for each in given if isinstance(each.source, Export) for tag in each.source.units):
        if tag.casefold() in tags:
            raise ReadingsError(f"{tag} is a waveform, whose unit only the model gives; change its odb:unit.")
    if loose and not tables:
        origin = str(loose[0].plain) if isinstance(loose[0].plain, str | PathLike) else "The recording"
        pieces: Iterable[Readings] = [Readings(origin, {}, len(loose))]
    else:
        from ontodbn.signals.reader import read_readings  # pandas is slow to import

        columns = [each for each in measurements if each not in waveforms]
        texts = [*headings, FILE, *labels, *RATES, *SPEEDS]
        pieces = read_readings([each.source for each in tables], columns, dict.fromkeys(texts), whole or bool(loose))
    done = 0.0
    for table in pieces:
        if table.labels.keys() & headings or not (loose or table.series or FILE in table.labels):
            raise ReadingsError(
                f"{table.origin}: this is no recording, and lists none; save one as CSV, WAV, npz or mat with"
                f" {listing(headings)} in it, or name recordings in a column headed {FILE}."
            )
        placed = _beside(table, loose) if loose else _listed_in(table, tables)
        ends = [*([] if whole else list(placed)[1:]), table.count]
        for start, end in zip([0, *ends], ends):
            own = {row - start: placed[row] for row in range(start, end) if row in placed}
            piece = replace(table.between(start, end), progress=done + (table.progress - done) * end / table.count)
            yield _with_recordings(piece, own, measurements, waveforms)
        done = table.progress


def _beside(table: Readings, recordings: Sequence[Recording]) -> dict[int, Recording]:
    """One recording goes with a table's latest row, and several with a row each."""
    if len(recordings) not in (1, table.count):
        raise ReadingsError(
            f"{table.origin}: {len(recordings)} recordings cannot be matched to {counted(table.count, 'row')};"
            f" name each in its row, in a column headed {FILE}."
        )
    return dict(enumerate(recordings, table.count - len(recordings)))


def _listed_in(table: Readings, tables: Sequence[Recording]) -> dict[int, Recording]:
    """The files that a table names, which lie relative to it."""
    homes = [(Path(each.plain).parent if isinstance(each.plain, str | PathLike) else Path(), each) for each in tables]
    placed = {}
    for row, name in enumerate(table.labels.get(FILE, ())):
        if name:
            if not all(each.lists_files for each in tables):
                raise ReadingsError(f"{table.origin}: an upload cannot list files; send each recording by itself.")
            found = {folder / name: each for folder, each in homes if (folder / name).is_file()}
            if len(found) > 1:
                raise ReadingsError(f"{table.origin}: {name} lies beside several of the tables; give them one by one.")
            path, home = next(iter(found.items()), (homes[0][0] / name, homes[0][1]))
            placed[row] = replace(home, source=path)
    return placed


def _cell(table: Readings, names: Sequence[str], row: int) -> float | None:
    if not (text := next((table.labels[name][row] for name in names if name in table.labels), "")):
        return None
    try:
        return float(text)
    except ValueError:
        return None


def _with_recordings(
    table: Readings, placed: Mapping[int, Recording], measurements: Sequence[Measurement], waveforms: Sequence[Waveform]
) -> Readings:
    waves: dict[Waveform, dict[int, Wave]] = {each: {} for each in waveforms}
    for row, recording in placed.items():
        channels = read_channels(recording.plain, waveforms)
        stated = recording.sample_rate, recording.rpm, (_cell(table, RATES, row), _cell(table, SPEEDS, row))
        found = {each: wave for each in waveforms if (wave := channels.wave(each, *stated))}
        machines = {each.machine for each in found or waveforms}
        if lacking := [each for each in waveforms if each.machine in machines and each not in found]:
            raise channels.lacking(lacking[0])
        for waveform, wave in found.items():
            waves[waveform][row] = wave
    series = {**table.series, **{w.key: Waves.of(list(own.values()), list(own)) for w, own in waves.items() if own}}
    # A machine may come with only its table or only its recordings, and the rest is then unknown.
    tabled, covered = ({each.machine for each in measurements if each.key in keys} for keys in (table.series, series))
    for each in measurements:
        if each.machine in covered and (isinstance(each, Waveform) or each.machine not in tabled):
            series.setdefault(each.key, NO_SERIES)
    return replace(table, series=series)
