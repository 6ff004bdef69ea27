"""Whether local workers would finish a replay sooner than the process that began it."""

import multiprocessing
from collections.abc import Iterator
from time import process_time, thread_time
from typing import Any

from ontodbn.diagnosis.monitoring import Change
from ontodbn.fleet.units import Told, View
from ontodbn.signals.series import Readings

START_SECONDS, START_SECONDS_PER_VARIABLE = 3.0, 4e-4  # for a worker to import the package, and to compile the model
SECONDS_PER_CELL = 3e-8  # to send a reading to a worker
OVERHEAD = 1.3  # of a worker's tasks, which unpack and pack each monitor
LEAST_GAIN = 1.2


class Costs:
    """Processor seconds, taken on the thread that replays. `largest` is the largest unit's share of the plant."""

    def __init__(self, variables: int, largest: float) -> None:
        self._start, self._largest = START_SECONDS + START_SECONDS_PER_VARIABLE * variables, largest
        self._since: tuple[float, float, float] | None = None  # the share done, and the thread's and process's clocks
        self._watching = self._viewing = self._sending = 0.0

    def watching(self, changes: Iterator[Told]) -> Iterator[Told]:
        """Count the work that workers could take over."""
        began = thread_time()
        for told in changes:
            self._watching += thread_time() - began
            yield told
            began = thread_time()
        self._watching += thread_time() - began

    def viewing(self, view: View) -> View:
        """Count that part of it which is sure to be shared, even within one unit."""

        def timed(change: Change) -> Any:
            began, viewed = thread_time(), view(change)
            self._viewing += thread_time() - began
            return viewed

        return timed

    def workers_after(self, piece: Readings) -> int:
        """How many to finish with. The first piece does not count, as it loads the numerical code."""
        if self._since is None:
            self._since, self._watching, self._viewing = (piece.progress, thread_time(), process_time()), 0.0, 0.0
        done, thread, process = (
            now - then for now, then in zip((piece.progress, thread_time(), process_time()), self._since)
        )
        if not done:
            return 1
        self._sending += piece.count * len(piece.series) * SECONDS_PER_CELL
        ahead = (1 - piece.progress) / done
        if ahead * self._watching < self._start or multiprocessing.current_process().daemon:
            return 1
        import psutil
        from loky import cpu_count

        room = psutil.virtual_memory().available // psutil.Process().memory_info().rss
        count: int = max(min(cpu_count(), room), 1)
        in_turn = self._largest * (self._watching - self._viewing)  # at most: a unit's pieces are sensed in order
        work = OVERHEAD * (self._watching + in_turn * (self._largest * count > 1))
        everything = process - self._watching + self._sending + work
        shared = max(everything / count, OVERHEAD * in_turn, thread - self._watching + self._sending)
        alone = max(thread, process / cpu_count())
        return count if LEAST_GAIN * (self._start + ahead * shared) < ahead * alone else 1
