"""Notice the tags that have fallen silent. Detectors alone cannot, since their time moves only with readings."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from ontodbn.diagnosis.monitoring import LOST_AFTER
from ontodbn.service.arrivals import Catalogue, Reading
from ontodbn.signals.measurements import FEWEST_GAPS, NEVER, STALE_GAPS, Measurement

LEAST_PATIENCE = 60.0  # seconds, unless the model says otherwise, since a network may hold up a quick tag


@dataclass(slots=True)
class _Heard:
    newest: datetime
    at: float  # by this machine's clock, since the source's may differ
    gaps: int = 0
    longest_gap: float = 0.0
    stale: bool = False

    def patience(self, measurement: Measurement) -> float | None:
        if measurement.stale_after:
            return None if measurement.stale_after == NEVER else measurement.stale_after.length / 1e9
        return max(STALE_GAPS * self.longest_gap, LEAST_PATIENCE) if self.gaps >= FEWEST_GAPS else None


class Silence:
    def __init__(self) -> None:
        self._heard: dict[str, _Heard] = {}

    def hear(self, key: str, time: datetime, now: float) -> None:
        if (heard := self._heard.get(key)) is None:
            self._heard[key] = _Heard(time, now)
        elif time > heard.newest:
            heard.longest_gap = max(heard.longest_gap, (time - heard.newest).total_seconds())
            heard.newest, heard.at, heard.gaps, heard.stale = time, now, heard.gaps + 1, False

    def marks(self, catalogue: Catalogue, now: float) -> list[Reading]:
        """Bad readings for the tags that have newly become stale, enough of them not to pass for one dropped."""
        marks = []
        for key, heard in self._heard.items():
            patience = None if heard.stale or key not in catalogue.by_key else heard.patience(catalogue.by_key[key])
            if patience and now - heard.at > patience:
                heard.stale = True
                times = (heard.newest + timedelta(0, patience, k + 1) for k in range(LOST_AFTER))
                marks += [Reading(key, time, None, quality="Stale") for time in times]
        return marks
