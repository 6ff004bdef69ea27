"""A replay that starts in this process, and moves to workers when they would repay their start."""

import logging
import multiprocessing
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from time import thread_time
from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.monitoring import Change, _one_ahead
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.errors import QueryError
from ontodbn.fleet.pools import cluster_pool, local_pool
from ontodbn.fleet.relay import Relay
from ontodbn.fleet.spreading import Step, spread
from ontodbn.fleet.tasks import Job, Sources, View
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.diagnoses import Entry
from ontodbn.kb.events import now
from ontodbn.signals.series import Readings

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

CELLS_HERE, CELLS_PER_TASK, FEWEST_ROWS = 2**22, 2**21, 2**9
START_SECONDS, START_SECONDS_PER_VARIABLE = 3.0, 3e-4  # for a worker to import the package, and to compile the model
SKIMMING = 4  # workers sense each reading twice and in smaller pieces, and it has to be sent to them
LEAST_GAIN = 1.2


@dataclass
class _Costs:
    """Processor seconds so far. The first piece is left out, as it loads the numerical code."""

    since: float | None = None
    done: float = 0.0
    sensing: float = 0.0
    diagnosing: float = 0.0

    def workers(self, start: float) -> int:
        """How many local workers to finish with."""
        ahead = (1 - self.done) / (self.done - self.since) if self.since is not None and self.done > self.since else 0
        if (alone := ahead * (self.sensing + self.diagnosing)) < start or multiprocessing.current_process().daemon:
            return 1
        import psutil
        from loky import cpu_count

        room = psutil.virtual_memory().available // psutil.Process().memory_info().rss
        count: int = max(min(cpu_count(), room), 1)
        shared = start + ahead * (SKIMMING * self.sensing + self.diagnosing) / count
        return count if LEAST_GAIN * shared < alone else 1


@dataclass(frozen=True)
class Replay:
    """The changes in a history, each as `view` gives it, in time order. Nothing runs until they are asked for."""

    diagnoser: Diagnoser
    request: Request
    readings: "Source | Sequence[Source]"
    view: View
    workers: int | None = None
    cluster: Any = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.cluster is not None:
            raise QueryError("A cluster has its own workers; give either a cluster or a number of workers.")
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers > 0):
            raise QueryError(f"There cannot be {self.workers!r} workers; give a whole number from 1.")

    def __iter__(self) -> Iterator[Any]:
        for views, progress in self._legs():
            yield from views
            if self.request.on_progress:
                self.request.on_progress(progress)

    def with_entries(self) -> Iterator[tuple[Any, Entry]]:
        """Each view with its diagnosis made ready for `KnowledgeBase.add`, all by this process's clock."""
        for view, entry in replace(self, view=partial(_with_entry, self.view, now())):
            entry.model = self.diagnoser.model
            yield view, entry

    def store(self, kb: KnowledgeBase) -> list[str]:
        """Store every change with its cases, or on any error none. Returns the diagnoses' IRIs."""
        return kb.add(entry for _, entry in replace(self, view=_nothing).with_entries())

    def _legs(self) -> Iterator[Step]:
        relay, pieces = Relay(self.diagnoser, self.request), _cut(self._pieces(), CELLS_HERE, 0.0)
        workers, done = self.workers, 0.0
        if self.cluster is None and workers in (None, 1):
            workers, done = yield from self._here(relay, pieces)
            if workers == 1:
                return
        model = self.diagnoser.model
        job = Job(Sources.of(model), replace(self.request, on_progress=None), self.view)
        with local_pool(workers) if workers else cluster_pool(self.cluster) as pool:
            logging.getLogger("ontodbn").info("Replaying on %d workers.", pool.size)
            yield from spread(job, model, relay, _cut(pieces, CELLS_PER_TASK, done), pool)

    def _here(self, relay: Relay, pieces: Iterator[Readings]) -> Generator[Step, None, tuple[int, float]]:
        """Replay to the end, or until workers are worth starting. Returns their number and the share done."""
        costs, workers, shown = _Costs(), 1, 0.0
        start = START_SECONDS + START_SECONDS_PER_VARIABLE * len(self.diagnoser.model.elements)

        def sensings() -> Iterator[Sensing]:
            while workers == 1 and (piece := next(pieces, None)):
                began = thread_time()
                sensing = relay.sense(piece)
                spent.append(thread_time() - began)
                yield sensing

        spent = deque[float]()
        for sensing in _one_ahead(sensings()):
            began, progress = thread_time(), sensing.readings.progress
            for row, change in relay.changes(sensing):
                view = self.view(change)
                costs.diagnosing += thread_time() - began
                yield [view], shown + (progress - shown) * row / sensing.readings.count
                began = thread_time()
            costs.diagnosing += thread_time() - began
            costs.sensing, costs.done = costs.sensing + spent.popleft(), progress
            costs = _Costs(since=progress) if costs.since is None else costs
            if workers == 1 and self.workers is None:
                workers = costs.workers(start)
            yield [], (shown := progress)
        return workers if shown < 1 else 1, shown

    def _pieces(self) -> Iterator[Readings]:
        feed = self.diagnoser.feed()
        for piece in feed.pieces(self.readings):
            yield feed.stretch(piece).readings  # unless they are out of order, or cover a machine in part


def _cut(pieces: Iterator[Readings], cells: int, done: float) -> Iterator[Readings]:
    """Pieces of at most about so many readings. `done` is the share that came before them."""
    for whole in pieces:
        most = cells // (2 if whole.progress > 0.75 else 1)  # so that workers finish together
        count = -(-whole.count // max(most // max(len(whole.series), 1), FEWEST_ROWS))
        edges, shares = np.linspace(0, whole.count, count + 1, dtype=int), np.linspace(done, whole.progress, count + 1)
        for (start, stop), done in zip(pairwise(edges.tolist()), shares[1:].tolist()):
            yield replace(whole.between(start, stop), progress=done)


def _nothing(change: Change) -> None:
    pass


def _with_entry(view: View, stored_at: str, change: Change) -> tuple[Any, Entry]:
    return view(change), Entry(change.diagnosis, stored_at)
