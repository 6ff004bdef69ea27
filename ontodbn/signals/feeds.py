"""From sources of readings to the stretches that some detectors judge."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.errors import ReadingsError, suggest
from ontodbn.signals.detectors import Detector
from ontodbn.signals.features import Stretch
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.recordings import Recording, listed, read_recordings
from ontodbn.signals.series import Readings
from ontodbn.signals.waveforms import Waveform
from ontodbn.wording import listing

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source


class Feed:
    """Readings for some detectors, in time order. Each stretch must be judged before the next is taken."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        self._all = detectors
        self._needed = {each.key: each for detector in detectors for each in detector.measurements}
        if not self._needed:
            raise ReadingsError(
                "The model has no detector to use readings with; declare one, or give findings instead."
            )
        self._memory: dict[object, Any] = {}
        self._found: set[str] = set()
        self._last_time: int | None = None
        self.detectors: list[Detector] = []  # those that the readings so far serve
        self.rows = self._count = 0  # before the current stretch, and with it

    def read(
        self, sources: "Source | Sequence[Source]", labels: Iterable[str] = (), whole: bool = False
    ) -> Iterator[Stretch]:
        """The next readings: in pieces of bounded size, or with `whole` in one."""
        return map(self.stretch, self.pieces(sources, labels, whole))

    def pieces(
        self,
        sources: "Source | Sequence[Source]",
        labels: Iterable[str] = (),
        whole: bool = False,
        tags: Mapping[str, str] | None = None,
    ) -> Iterator[Readings]:
        """What the sources hold for these detectors, with further `tags` for some keys. The feed stays as it is."""
        by_key = dict(self._needed)
        for tag, key in (tags or {}).items():
            by_key[key] = replace(by_key[key], headings=(*by_key[key].headings, tag))
        needed = list(by_key.values())
        if any(isinstance(each, Waveform | Recording) for each in (*needed, *listed(sources))):
            return read_recordings(sources, needed, labels, whole)
        from ontodbn.signals.reader import read_readings  # pandas is slow to import

        return read_readings(sources, needed, labels, whole)

    def stretch(self, readings: Readings) -> Stretch:
        self._admit(readings)
        self.rows, self._count = self._count, self._count + readings.count
        return Stretch(readings, self._memory)

    def copy(self) -> "Feed":
        """A feed that goes on from here, and leaves this one as it is."""
        other = copy.copy(self)
        other._memory, other._found = {key: _copied(each) for key, each in self._memory.items()}, set(self._found)
        return other

    @property
    def state(self) -> tuple[dict[object, Any], set[str], int]:
        """The detectors' memory, the keys that have had readings, and the number of rows."""
        return self._memory, self._found, self._count

    def resume(self, memory: dict[object, Any], found: set[str], count: int) -> None:
        """Go on from another feed's `state`."""
        self._memory, self._count = memory, count
        self._serve(found & self._needed.keys())

    def restart(self, detectors: Iterable[Detector]) -> None:
        """Empty their windows, delays and deadbands. What they have learned of the usual level stays."""
        for detector in detectors:
            derived = (f for each in detector.inputs for f in each.lineage() if not isinstance(f, Measurement))
            for key in (detector, (detector, "zones"), *derived):
                self._memory.pop(key, None)

    def _admit(self, readings: Readings) -> None:
        if readings.times is not None:
            if self._last_time is not None and readings.times[0] <= self._last_time:
                raise ReadingsError(
                    f"{readings.origin}: {readings.time(0)} is not after the last readings; keep to time order."
                )
            self._last_time = readings.times[-1]
        if not self._found.issuperset(readings.series):
            _refuse_part_of_a_machine(readings, self._needed.values(), self._found.union(readings.series))
            self._serve(self._found.union(readings.series))

    def _serve(self, found: set[str]) -> None:
        self._found = found
        self.detectors = [each for each in self._all if all(m.key in self._found for m in each.measurements)]


def _copied(memory: Any) -> Any:
    """Detectors change arrays in place, and replace everything else."""
    if type(memory) is tuple:
        return tuple(map(_copied, memory))
    return memory.copy() if isinstance(memory, np.ndarray) else memory


def _refuse_part_of_a_machine(readings: Readings, needed: Collection[Measurement], found: set[str]) -> None:
    """Readings may leave a whole machine out. To cover one in part is how a misspelt heading looks."""
    covered = {each.machine for each in needed if each.key in found}
    if missing := [each for each in needed if each.machine in covered and each.key not in found]:
        near = suggest(missing[0].headings[0], readings.unused)
        raise ReadingsError(
            f"{readings.origin}: there is no column for {listing([f'{m.headings[0]} ({m.label})' for m in missing])};"
            f" {near + '? Rename' if near.startswith('did') else 'rename'} the column that holds it,"
            " or add a blank one if the sensor is out."
        )
