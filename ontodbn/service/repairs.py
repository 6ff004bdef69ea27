"""After a repair a machine's windows start afresh, or the readings from before it would open another case."""

import sqlite3
from typing import NamedTuple

from ontodbn.diagnosis.monitoring import Monitor
from ontodbn.kb.case import read_cases
from ontodbn.service.arrivals import plant_time
from ontodbn.signals.series import UNITS_OF_TIME


class Repair(NamedTuple):
    time: int  # of the close-out, as readings would give it
    machines: frozenset[str]


def find_repairs(connection: sqlite3.Connection, start: int, end: int, zoned: bool) -> list[Repair]:
    """The close-outs around these times that found a fault while its flags were still up."""
    clauses = """WHERE julianday(json_extract(record, '$.closed_at'))
        BETWEEN julianday('1970-01-01') + ? AND julianday('1970-01-01') + ?
        AND json_extract(record, '$.outcome') IN ('confirmed', 'different')
        AND json_extract(record, '$.cleared_at') IS NULL"""
    # A day on either side leaves room for time zones, and for a plant whose clock is ahead.
    cases = read_cases(connection, clauses, start / UNITS_OF_TIME["d"] - 1, end / UNITS_OF_TIME["d"] + 1)
    return [Repair(plant_time(each.closed_at or "", zoned), frozenset({each.asset, *each.machines})) for each in cases]


class RepairedMonitor(Monitor):
    _heeded: frozenset[Repair] = frozenset()

    def heed(self, repairs: list[Repair], time: int) -> None:
        """Before the readings from `time` on, start afresh on the machines that are newly repaired by then."""
        past = frozenset(each for each in repairs if each.time <= time)
        if machines := {machine for each in past - self._heeded for machine in each.machines}:
            on, index = self._model.machines, self._model.network.index
            self._feed.restart(each for each in self._model.detectors if on[index[each.variable]] in machines)
        self._heeded = past
