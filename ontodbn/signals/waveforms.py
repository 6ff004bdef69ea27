"""A feature whose every reading is a whole recording, and the spectra of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.features import Stretch
from ontodbn.signals.measurements import NO_SERIES, Measurement
from ontodbn.signals.series import Series

FEWEST_SAMPLES = 256
MOST_CLIPPED = 0.005  # of the samples
PADDING = 4  # of an envelope spectrum, so that a peak between two lines keeps its height
Band = tuple[float, float]  # Hz


@dataclass(frozen=True, eq=False)
class Wave:
    """One channel of one recording. It is not `calibrated` when its samples are shares of an unknown full scale."""

    origin: str
    samples: Array
    rate: float  # Hz
    rpm: float | None
    calibrated: bool = True
    distrust: str | None = None  # why a person holds its sensor to be bad
    _envelopes: dict[tuple[Band, bool], tuple[Array, Array]] = field(default_factory=dict, repr=False)

    @property
    def resolution(self) -> float:
        """The hertz between two lines of the spectrum."""
        return self.rate / len(self.samples)

    @cached_property
    def flaw(self) -> str | None:
        """Why nothing can be learned from it."""
        samples = self.samples
        if self.distrust:
            return self.distrust
        if len(samples) < FEWEST_SAMPLES:
            return f"has only {len(samples)} of the {FEWEST_SAMPLES} samples needed"
        if not (sound := np.abs(samples) < 1e30).all():
            return f"has no number for sample {sound.argmin() + 1}"
        if (lowest := samples.min()) == (highest := samples.max()):
            return "is flat"
        pinned = ((samples[1:] == lowest) | (samples[1:] == highest)) & (samples[1:] == samples[:-1])
        return "is clipped" if (pinned[1:] & pinned[:-1]).mean() > MOST_CLIPPED else None

    @cached_property
    def centred(self) -> Array:
        return np.asarray(self.samples - self.samples.mean())

    @cached_property
    def spectrum(self) -> Array:
        """With no window."""
        return np.fft.rfft(self.centred)

    @cached_property
    def frequencies(self) -> Array:
        return np.fft.rfftfreq(len(self.samples), 1 / self.rate)

    @cached_property
    def power(self) -> Array:
        """The mean square in each line, under a Hann window. The lines of a tone or a band add up to its own."""
        window = np.hanning(len(self.samples))
        return np.asarray(2 * np.abs(np.fft.rfft(self.centred * window)) ** 2 / (len(window) * (window**2).sum()))

    def lines(self, band: Band) -> slice:
        return slice(
            max(math.ceil(band[0] / self.resolution), 1), int(min(band[1], self.rate / 2) / self.resolution) + 1
        )

    def envelope(self, band: Band, whitened: bool) -> tuple[Array, Array]:
        """The frequencies at which a band's amplitude varies, and the depth of that modulation at each.

        Whitening keeps only the phases. Steady tones and resonances then count for no more than any other line.
        """
        if (band, whitened) not in self._envelopes:
            lines = self.spectrum[self.lines(band)]
            size = 1 << (2 * len(lines)).bit_length()
            amplitude = np.abs(np.fft.ifft(np.exp(1j * np.angle(lines)) if whitened else lines, size))
            window, kept = np.hanning(size), PADDING * len(lines)
            swings = np.fft.rfft((amplitude / (amplitude.mean() or 1) - 1) * window, PADDING * size)[:kept]
            self._envelopes[band, whitened] = (
                np.arange(kept) * self.resolution / PADDING,
                2 * abs(swings) / window.sum(),
            )
        return self._envelopes[band, whitened]


@dataclass(frozen=True)
class Waves(Series):
    """Recordings in time order. The value of each is its RMS, which the checks of quality look at."""

    waves: Sequence[Wave] = ()

    @classmethod
    def of(cls, waves: Sequence[Wave], rows: Sequence[int]) -> "Waves":
        values = np.array([math.nan if wave.flaw else wave.samples.std() for wave in waves])
        return cls(values, np.array(rows, int), {k: wave.flaw for k, wave in enumerate(waves) if wave.flaw}, waves)

    def between(self, start: int, stop: int) -> Self:
        return replace(super().between(start, stop), waves=self.waves[self._places(start, stop)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Waveform(Measurement):
    """The model's `rate` and `rpm` serve recordings that give none."""

    rate: float | None = None
    rpm: float | None = None
    channel: int | None = None  # from 1, in a file whose channels have no names
    full_scale: float | None = None  # of a WAV file

    def waves(self, stretch: Stretch) -> Sequence[Wave]:
        """The recording at each of its trace's rows."""
        series = stretch.readings.series.get(self.key, NO_SERIES)
        return series.waves if isinstance(series, Waves) else ()
