"""What one recording holds: its arrays from CSV, WAV, npz or mat, and which of them is each waveform."""

import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ontodbn.errors import ReadingsError, cannot_read
from ontodbn.jit import Array
from ontodbn.signals.matlab import read_mat
from ontodbn.signals.waveforms import Wave, Waveform
from ontodbn.wording import listing, printable

LARGEST_FILE = 2**30  # bytes, unpacked
HEAD = 2**16  # bytes that settle whether a text file is a recording
RATES, SPEEDS = ("fs", "fs_hz", "sr", "sample_rate", "sampling_rate"), ("rpm",)
TIME = re.compile(r"(?:t|time|seconds)[ _]*[(\[]?(ms|s|sec)?[)\]]?", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Channels:
    """Arrays by name, or else in the order of a file that gives no names."""

    origin: str
    named: Mapping[str, Any] = field(default_factory=dict)
    unnamed: Sequence[Array] = ()
    scaled: bool = False  # whether the samples are shares of a full scale

    def _find(self, names: Sequence[str]) -> str | None:
        """The array with one of these names, or else with one as a word in its own, as DE is in X105_DE_time."""
        for pattern in ("^{}$", "(?<![a-z]){}(?![a-z0-9])"):
            wanted = re.compile("|".join(pattern.format(re.escape(name)) for name in names), re.IGNORECASE)
            if len(found := [name for name in self.named if wanted.search(name)]) > 1:
                raise ReadingsError(f"{self.origin}: {listing(found)} could each be {names[0]}; keep one.")
            if found:
                return found[0]
        return None

    def _numbers(self, name: str) -> Array:
        try:
            values = np.squeeze(self.named[name])
            if values.ndim <= 1 and values.dtype.kind in "iufO":
                return np.atleast_1d(values.astype(float))
        except (ValueError, TypeError):
            pass
        raise ReadingsError(f"{self.origin}: {name} is not one row of numbers; save each channel as its own array.")

    def figure(self, names: Sequence[str]) -> float | None:
        """A number that goes with the whole recording. A column of them gives its mean."""
        values = self._numbers(name) if (name := self._find(names)) else np.empty(0)
        return float(known.mean()) if len(known := values[np.isfinite(values)]) else None

    def _clock(self) -> float | None:
        """The sample rate that a column of times gives."""
        match = next(filter(None, map(TIME.fullmatch, self.named)), None)
        if not match or np.asarray(self.named[match[0]]).dtype.kind not in "iuf":
            return None
        times = self._numbers(match[0]) / (1000 if (match[1] or "").lower() == "ms" else 1)
        if np.isfinite(times).sum() < 2:
            return None
        if not _is_clock(times):
            raise ReadingsError(f"{self.origin}: the times have gaps or are not evenly spaced; give one unbroken run.")
        return float((len(times) - 1) / (times[-1] - times[0]))

    def wave(self, waveform: Waveform, rate: float | None, rpm: float | None, listed: Sequence[Any]) -> Wave | None:
        """The rate and speed that are given come first, then the file's, then those `listed` in a table."""
        if name := self._find(waveform.headings):
            samples = self._numbers(name)
        elif waveform.channel and waveform.channel <= len(self.unnamed):
            samples = self.unnamed[waveform.channel - 1]
        else:
            return None
        if rate is None:
            rate = _first(self.figure(RATES) or self._clock(), listed[0], waveform.rate)
        rpm = _first(self.figure(SPEEDS), listed[1], waveform.rpm) if rpm is None else rpm
        if rate is None or not 0 < rate < math.inf:
            raise ReadingsError(
                f"{self.origin}: the recording has {'no sample rate' if rate is None else f'the sample rate {rate:g}'};"
                f" save it in the file as fs, give --sample-rate, or give {waveform.name} an odb:sampleRate."
            )
        if rpm is not None and not math.isfinite(rpm):
            raise ReadingsError(f"{self.origin}: the shaft speed is {rpm}; give a number of rpm.")
        scale = waveform.full_scale if self.scaled else 1.0
        return Wave(self.origin, samples * (scale or 1.0), rate, rpm, scale is not None)

    def lacking(self, waveform: Waveform) -> ReadingsError:
        if self.unnamed:
            return ReadingsError(
                f"{self.origin}: none of the {len(self.unnamed)} unnamed channels is {waveform.key};"
                " give each waveform its odb:channel, or name the channels."
            )
        held = listing([printable(name) for name in self.named], 8) if self.named else "nothing"
        return ReadingsError(
            f"{self.origin}: the recording has no {waveform.headings[0]}, but {held}; rename one, or give its odb:tag."
        )


def _first(*figures: float | None) -> float | None:
    return next((figure for figure in figures if figure is not None), None)


@np.errstate(all="ignore")
def _is_clock(times: Array) -> bool:
    """Whether values climb evenly, as far as their rounding shows."""
    even, step = np.linspace(times[0], times[-1], len(times), retstep=True)
    return bool(step > 0 and np.abs(times - even).max() < 2 * step)


def _in_columns(origin: str, samples: Array) -> Channels:
    """Channels without names, after any column of seconds."""
    columns = list(np.atleast_2d(samples.T if len(samples) > samples.shape[-1] else samples).astype(float))
    if len(columns) > 1 and len(columns[0]) > 1 and _is_clock(columns[0]):
        counts = columns[0][1] - columns[0][0] == 1  # rows that are numbered, not timed
        return Channels(origin, {} if counts else {"time": columns[0]}, columns[1:])
    return Channels(origin, {}, columns)


def _npz(path: Path) -> Channels:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_FILE:
            raise ValueError(f"it unpacks to more than {LARGEST_FILE >> 20} MB")
    with np.load(path, allow_pickle=False) as arrays:
        return Channels(str(path), dict(arrays))


def _mat(path: Path) -> Channels:
    def fields(struct: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for name, value in struct.items():
            flat |= fields(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        return {name: value for name, value in flat.items() if not name.startswith("__")}

    return Channels(str(path), fields(read_mat(path), ""))


def _wav(path: Path) -> Channels:
    from scipy.io import wavfile

    with warnings.catch_warnings(action="ignore"):  # recorders add chunks of their own
        rate, samples = wavfile.read(path)
    if whole := samples.dtype.kind != "f":
        half = 2.0 ** (8 * samples.itemsize - 1)
        samples = samples / half - (samples.dtype.kind == "u")
    return Channels(str(path), {"fs": rate}, list(np.atleast_2d(samples.T).astype(float)), whole)


def _layout(path: Path, waveforms: Sequence[Waveform]) -> tuple[int, str, bool] | None:
    """The lines before a text recording's table, its separator, and whether it has a header. None for other files."""
    try:
        with path.open("rb") as file:
            lines = file.read(HEAD).decode("utf-8-sig", "replace").splitlines()
    except OSError:
        return None
    headings, titled = {heading.casefold() for each in waveforms for heading in each.headings}, False
    for number, line in enumerate(lines[:50]):
        separator = next((mark for mark in "\t;," if mark in line), ";")  # a lone column's commas are decimal
        cells = [cell.strip(' "').casefold() for cell in line.split(separator) if cell.strip()]
        if not headings.isdisjoint(cells):
            return number, separator, True
        if cells and all(map(NUMBER.fullmatch, cells)):
            return None if titled else (number, separator, False)
        titled |= bool(cells) and not line.startswith("#")
    return None


def _text(path: Path, skipped: int, separator: str, headed: bool) -> Channels:
    import pandas as pd

    text = path.read_text("utf-8-sig").split("\n", skipped)[-1]
    text = (text if separator == "," else text.replace(",", ".")).replace("−", "-")
    frame = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        header=0 if headed else None,
        index_col=False,
        skipinitialspace=True,
        low_memory=False,
    )
    frame = frame.apply(pd.to_numeric, errors="coerce")
    # A row of units and empty rows at the ends are no samples, but one in the middle is a gap.
    frame = frame.loc[frame.first_valid_index() : frame.last_valid_index()]
    if headed:
        return Channels(str(path), {str(name).strip(): column.to_numpy(float) for name, column in frame.items()})
    return _in_columns(str(path), frame.to_numpy(float))


READERS: dict[str, Callable[[Path], Channels]] = {".npz": _npz, ".mat": _mat, ".wav": _wav}


def is_recording(source: Any, waveforms: Sequence[Waveform]) -> bool:
    """A table is one when a waveform heads a column, or when it has nothing but numbers."""
    if isinstance(source, str | PathLike):
        return Path(source).suffix.lower() in READERS or _layout(Path(source), waveforms) is not None
    names = {str(name).strip().casefold() for name in source} if hasattr(source, "keys") else set()
    return isinstance(source, np.ndarray) or any(h.casefold() in names for each in waveforms for h in each.headings)


def read_channels(source: Any, waveforms: Sequence[Waveform]) -> Channels:
    if isinstance(source, np.ndarray):
        if source.ndim not in (1, 2) or source.dtype.kind not in "iuf" or not source.size:
            raise ReadingsError("The recording is not an array of numbers; give it a column for each channel.")
        return _in_columns("The recording", source)
    if not isinstance(source, str | PathLike):
        return Channels("The recording", {str(name).strip(): values for name, values in source.items()})
    path = Path(source)
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is larger than {LARGEST_FILE >> 20} MB")
        if reader := READERS.get(path.suffix.lower()):
            return reader(path)
        if not (layout := _layout(path, waveforms)):
            raise ValueError(f"no column is headed {waveforms[0].headings[0]}")
        return _text(path, *layout)
    except Exception as error:  # the libraries raise almost anything on a damaged file
        if isinstance(error, OSError) and error.strerror:
            raise ReadingsError(cannot_read(path, error)) from None
        raise ReadingsError(
            f"{path}: the file is not a readable recording ({printable(str(error)).strip()});"
            " save it as CSV in UTF-8, WAV, npz, or mat up to version 7."
        ) from None
