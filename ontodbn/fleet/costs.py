"""Whether local workers would finish a replay sooner than the process that began it."""

import multiprocessing
from dataclasses import dataclass, field
from time import process_time, thread_time

START_SECONDS, START_SECONDS_PER_VARIABLE = 3.0, 4e-4  # for a worker to import the package, and to compile the model
SECONDS_PER_CELL = 2e-8  # to send a reading to a worker
OVERHEAD = 1.3  # of a worker's tasks, which unpack and pack each monitor
LEAST_GAIN = 1.2


@dataclass
class Costs:
    """Processor seconds since some share of the readings was done. Make and ask it on the thread that replays."""

    since: float
    variables: int
    largest: float  # unit, as a share of all
    cells: int = 0
    viewing: float = 0.0
    _began: tuple[float, float] = field(default_factory=lambda: (thread_time(), process_time()))

    def workers(self, done: float) -> int:
        """How many to finish with."""
        own, ahead = thread_time() - self._began[0], (1 - done) / (done - self.since) if done > self.since else 0.0
        start = START_SECONDS + START_SECONDS_PER_VARIABLE * self.variables
        if ahead * own < start or multiprocessing.current_process().daemon:
            return 1
        import psutil
        from loky import cpu_count

        room = psutil.virtual_memory().available // psutil.Process().memory_info().rss
        count: int = max(min(cpu_count(), room), 1)
        reading, sending = max(process_time() - self._began[1] - own, 0), self.cells * SECONDS_PER_CELL
        in_turn = self.largest * (own - self.viewing)  # a unit's pieces are sensed and screened one after the other
        skimming = in_turn if self.largest * count > 1 else 0.0
        alone = max(own, (own + reading) / cpu_count())
        shared = max((OVERHEAD * (own + skimming) + reading + sending) / count, OVERHEAD * in_turn, sending)
        return count if LEAST_GAIN * (start + ahead * shared) < ahead * alone else 1
