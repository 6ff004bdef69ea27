"""Figures from a waveform: levels, kurtosis, shaft orders, sidebands and envelope peaks. Each comes with its graph."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.signals.features import Feature, Stretch, Trace
from ontodbn.signals.series import hold, taken_by
from ontodbn.signals.waveforms import PADDING, Band, Wave, Waveform

SLIP = 0.02  # how far a peak may lie from its order: rolling elements slip, and speeds are seldom exact
FEWEST_TURNS, FEWEST_LINES = 8, 8
LOBE = 2  # lines on each side of a tone that the Hann window spreads it over
HARMONICS, SIDEBANDS = 3, 3
LOWEST_FLOOR = 0.01  # of modulation depth, or a long enough recording would make a peak of any ripple
TONE_LINES, TONE_HERTZ = 31, 100  # the least width of the medians that take tones out


class Graph(NamedTuple):
    """A figure, and the curve that it was read from, with the stretches of it that count."""

    value: float
    x: Array
    y: Array
    axes: tuple[str, str]
    marks: dict[str, Band]
    where: str = ""


@dataclass(frozen=True, kw_only=True)
class Graphed(Trace):
    graph: Callable[[int], Graph | None]  # of a row


class _Unknown(Exception):
    """Why a sound recording gives no figure."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Vibration(Feature):
    """Its sources are a waveform, and perhaps a feature that gives the rpm of recordings that have none."""

    band: Band = (0.0, math.inf)
    order: float = 0.0  # per turn of its own shaft; 0 when it needs no speed
    ratio: float = 1.0  # turns of its own shaft per turn of the one whose speed is given
    gain: tuple[float, int] = (1.0, 0)  # its unit is the waveform's times this number and this power of 2πf
    whitened: bool = False

    @abstractmethod
    def measure(self, wave: Wave, shaft: float) -> Graph:
        """The figure for one recording, in which the shaft turns `shaft` times a second."""

    def trace(self, stretch: Stretch) -> Trace:
        waveform = self.sources[0]
        assert isinstance(waveform, Waveform)
        source, count = stretch[waveform], stretch.readings.count
        outcomes: list[Graph | str] = [stretch.memory.get(self, "")]
        for row, wave in zip(np.arange(count)[source.rows], waveform.waves(stretch)):
            try:
                if math.isnan(source.values[row]):
                    raise _Unknown(source.words(row))
                outcomes.append(self.measure(wave, self._shaft(stretch, wave, row)))
            except _Unknown as reason:
                outcomes.append(f"{self.label} is unknown, as {reason}")
        stretch.memory[self] = outcomes[-1]
        figures = np.array([each.value if isinstance(each, Graph) else math.nan for each in outcomes])
        values = np.where(np.isnan(source.values), np.nan, hold(figures[1:], source.rows, count, figures[0]))

        def outcome(row: int) -> Graph | str:
            return source.words(row) if math.isnan(source.values[row]) else outcomes[taken_by(source.rows, row)]

        def words(row: int) -> str:
            own = outcome(row)
            return f"{self.label} is {self.quantity(own.value)}{own.where}" if isinstance(own, Graph) else own

        return Graphed(
            values, source.rows, words, graph=lambda row: g if isinstance(g := outcome(row), Graph) else None
        )

    def _shaft(self, stretch: Stretch, wave: Wave, row: int) -> float:
        rpm = wave.rpm
        if rpm is None and len(self.sources) > 1:
            rpm = stretch[self.sources[1]].values[row]
            if math.isnan(rpm) and self.order:
                raise _Unknown(stretch[self.sources[1]].words(row))
        if rpm == 0:
            raise _Unknown("the shaft stands still")
        if not self.order:
            return math.nan
        if rpm is None:
            raise ReadingsError(
                f"{wave.origin}: the recording has no shaft speed, which {self.name} needs;"
                f" save it in the file as rpm, give --rpm, or give {self.sources[0].name} an odb:shaftSpeed."
            )
        shaft = abs(rpm) / 60 * self.ratio
        if (needed := FEWEST_TURNS / min(self.order, 1) / shaft) * wave.resolution > 1:
            raise _Unknown(f"the recording lasts {1 / wave.resolution:.3g} s of the {needed:.3g} s needed")
        return shaft

    def _lines(self, wave: Wave) -> tuple[slice, Band]:
        """The band's lines, and its edges as far as the recording reaches."""
        if len(wave.frequencies[lines := wave.lines(self.band)]) < FEWEST_LINES:
            raise _Unknown(f"the recording is too short for its band, or stops below it at {wave.rate / 2:g} Hz")
        return lines, (self.band[0], min(self.band[1], wave.rate / 2))

    def _power(self, wave: Wave) -> Array:
        """The mean square in each line, in this feature's unit."""
        if self.unit and not wave.calibrated:
            raise _Unknown(f"a WAV file has no unit, and {self.sources[0].name} no odb:fullScale")
        factor, power = self.gain
        return np.asarray(wave.power * (factor * (2 * np.pi * wave.frequencies.clip(wave.resolution)) ** power) ** 2)

    def _spectrum(self, value: float, wave: Wave, power: Array, marks: dict[str, Band], where: str = "") -> Graph:
        unit = self.unit or self.sources[0].unit
        axes = "Frequency (Hz)", "RMS per line" + f" ({unit})" * bool(unit)
        return Graph(value, wave.frequencies, np.sqrt(power), axes, marks, where)

    def _find_order(self, wave: Wave, shaft: float) -> float:
        """The frequency of the highest line near the order, but never that of the next order."""
        centre = self.order * shaft
        reach = max(min(SLIP * centre, 0.4 * shaft), wave.resolution)
        if centre + reach >= wave.rate / 2:
            raise _Unknown(f"the recording stops below {centre:.5g} Hz")
        lines = wave.lines((centre - reach, centre + reach))
        return float(wave.frequencies[lines][wave.power[lines].argmax()])


def _tone(wave: Wave, power: Array, frequency: float) -> tuple[float, Band]:
    """The RMS of the tone at a frequency, and the band that it fills."""
    band = frequency - (LOBE + 0.5) * wave.resolution, frequency + (LOBE + 0.5) * wave.resolution
    return math.sqrt(power[wave.lines(band)].sum()), band


@dataclass(frozen=True, eq=False, kw_only=True)
class Level(Vibration):
    """The RMS within the band."""

    def measure(self, wave: Wave, shaft: float) -> Graph:
        (lines, band), power = self._lines(wave), self._power(wave)
        name = f"{band[0]:g} to {band[1]:g} Hz"
        return self._spectrum(math.sqrt(self._total(wave, power[lines])), wave, power, {name: band}, f" from {name}")

    def _total(self, wave: Wave, power: Array) -> float:
        return float(power.sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class Broadband(Level):
    """The RMS within the band without its steady tones, which move in and out of a band with the speed."""

    def _total(self, wave: Wave, power: Array) -> float:
        pieces = np.array_split(power, max(len(power) // max(TONE_LINES, int(TONE_HERTZ / wave.resolution)), 1))
        # The power in a line of noise is exponentially distributed, so its median is ln 2 of its mean.
        return float(sum(np.median(piece) * len(piece) for piece in pieces)) / math.log(2)


@dataclass(frozen=True, eq=False, kw_only=True)
class Kurtosis(Vibration):
    """The fourth moment over the squared second, within the band: 3 for Gaussian noise, and more with impacts."""

    def measure(self, wave: Wave, shaft: float) -> Graph:
        kept = np.zeros(len(wave.frequencies))
        kept[self._lines(wave)[0]] = 1
        samples = np.fft.irfft(wave.spectrum * kept, len(wave.samples))
        squares, times = samples**2, np.arange(len(samples)) / wave.rate
        if not squares.any():
            raise _Unknown("its band is empty")
        peak = float(times[squares.argmax()])
        axes, marks = ("Time (s)", self.sources[0].label), {"largest swing": (peak, peak)}
        return Graph(float((squares**2).mean() / squares.mean() ** 2), times, samples, axes, marks)


@dataclass(frozen=True, eq=False, kw_only=True)
class OrderLevel(Vibration):
    """The RMS of the tone at a multiple of the shaft speed."""

    def measure(self, wave: Wave, shaft: float) -> Graph:
        power, frequency = self._power(wave), self._find_order(wave, shaft)
        level, band = _tone(wave, power, frequency)
        return self._spectrum(level, wave, power, {f"{self.order:.4g}×": band}, f" at {frequency:.5g} Hz")


@dataclass(frozen=True, eq=False, kw_only=True)
class Sidebands(Vibration):
    """The amplitudes of the tones that lie one to three shaft speeds from an order, summed, over that of the order."""

    def measure(self, wave: Wave, shaft: float) -> Graph:
        frequency = self._find_order(wave, shaft)
        steps = [step for step in range(-SIDEBANDS, SIDEBANDS + 1) if 0 < frequency + step * shaft < wave.rate / 2]
        tones = {step: _tone(wave, wave.power, frequency + step * shaft) for step in steps}
        if not tones[0][0]:
            raise _Unknown(f"there is no tone at {frequency:.5g} Hz")
        marks = {f"{step:+}" if step else f"{self.order:.4g}×": band for step, (_, band) in tones.items()}
        share = sum(level for step, (level, _) in tones.items() if step) / tones[0][0]
        return self._spectrum(share, wave, wave.power, marks, f" around {frequency:.5g} Hz")


@dataclass(frozen=True, eq=False, kw_only=True)
class EnvelopePeak(Vibration):
    """How far an order's first harmonics stand above the envelope spectrum's median around them, as a geometric mean.

    They share one slip, and the highest counts as the second highest, so that a stray peak near one proves nothing.
    """

    def measure(self, wave: Wave, shaft: float) -> Graph:
        self._lines(wave)
        frequencies, depths = wave.envelope(self.band, self.whitened)
        centre, step, harmonics = self.order * shaft, wave.resolution / PADDING, range(1, HARMONICS + 1)
        if (highest := HARMONICS * centre * (1 + SLIP)) >= frequencies[-1]:
            raise _Unknown(f"the recording holds less than the {highest:.0f} Hz of its band that are needed")
        trials = centre * np.linspace(1 - SLIP, 1 + SLIP, 2 * math.ceil(SLIP * centre * HARMONICS / step) + 1)
        peaks = depths[np.rint(np.outer(trials, harmonics) / step).astype(int)]
        reach = max(shaft, 4 * SLIP * centre, 20 * wave.resolution)
        floors = np.array([np.median(depths[abs(frequencies - k * centre) < reach]) for k in harmonics])
        ratios = np.sort(peaks / floors.clip(LOWEST_FLOOR))
        heights = np.minimum(ratios, ratios[:, -2:-1]).prod(1) ** (1 / HARMONICS)
        found = float(trials[heights.argmax()])
        marks = {f"{k} × {self.order:.4g}": (k * centre * (1 - SLIP), k * centre * (1 + SLIP)) for k in harmonics}
        axes = "Envelope frequency (Hz)", "Depth of modulation"
        return Graph(float(heights.max()), frequencies, depths, axes, marks, f" times the floor at {found:.4g} Hz")
