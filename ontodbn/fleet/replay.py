"""A replay that starts in this process, and moves to workers when they would repay their start."""

import logging
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.monitoring import Change
from ontodbn.errors import QueryError
from ontodbn.fleet.costs import Costs
from ontodbn.fleet.pools import cluster_pool, local_pool
from ontodbn.fleet.spreading import Step, spread
from ontodbn.fleet.tasks import Job, Sources, States
from ontodbn.fleet.units import Told, Unit, View, asked_units, in_order
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.diagnoses import Entry
from ontodbn.kb.events import now
from ontodbn.signals.series import Readings

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

CELLS_PER_UNIT, FEWEST_ROWS = 2**21, 2**9  # in a piece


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
        return (view for _, view in self._views())

    def with_entries(self) -> Iterator[tuple[Any, Entry]]:
        """Each view with its diagnosis made ready for `KnowledgeBase.add`, all by this process's clock."""
        for unit, (view, entry) in replace(self, view=partial(_with_entry, self.view, now()))._views():
            entry.model = unit.diagnoser.model
            yield view, entry

    def store(self, kb: KnowledgeBase) -> list[str]:
        """Store every change with its cases, or on any error none. Returns the diagnoses' IRIs."""
        return kb.add(entry for _, entry in replace(self, view=_nothing).with_entries())

    def _views(self) -> Iterator[tuple[Unit, Any]]:
        units = {unit.part: unit for unit in asked_units(self.diagnoser.model, self.request)}
        for told, progress in self._steps(list(units.values())):
            for each in told:
                if each.error:
                    raise each.error
                yield units[each.part], each.view
            if self.request.on_progress:
                self.request.on_progress(progress)

    def _steps(self, units: list[Unit]) -> Iterator[Step]:
        pieces = _cut(self._pieces(), max((len(unit.keys) for unit in units), default=1))
        workers, states = self.workers, States()
        if self.cluster is None and workers in (None, 1):
            workers, states = yield from self._here(units, pieces)
            if workers == 1:
                return
        job = Job(Sources.of(self.diagnoser.model), replace(self.request, on_progress=None), self.view)
        with local_pool(workers) if workers else cluster_pool(self.cluster) as pool:
            logging.getLogger("ontodbn").info("Replaying on %d workers.", pool.size)
            yield from spread(job, units, states, pieces, pool)

    def _here(self, units: list[Unit], pieces: Iterator[Readings]) -> Generator[Step, None, tuple[int, States]]:
        """Replay to the end, or until workers are worth starting. Returns their number, and where they go on from."""
        monitors, sizes = [unit.monitor(self.request) for unit in units], [len(unit.keys) for unit in units]
        costs, done = Costs(len(self.diagnoser.model.elements), max(sizes, default=1) / (sum(sizes) or 1)), 0.0
        view = costs.viewing(self.view)
        for piece in pieces:
            share, waiting = (piece.progress - done) / len(units), list[Told]()
            for number, (unit, monitor) in enumerate(zip(units, monitors)):
                changes = costs.watching(unit.watch(monitor, piece, view))
                if len(units) == 1:  # there is nothing to merge them with
                    yield from (Step([told], done + share * max(told.row, 0) / piece.count) for told in changes)
                else:
                    waiting += changes
                    yield Step([], done + share * number)
            yield Step(in_order(waiting), done := piece.progress)
            if self.workers is None and (workers := costs.workers_after(piece)) > 1:
                return workers, {unit.part: unit.pack(monitor) for unit, monitor in zip(units, monitors)}
        return 1, {}

    def _pieces(self) -> Iterator[Readings]:
        feed = self.diagnoser.feed()
        for piece in feed.pieces(self.readings):
            yield feed.stretch(piece).readings  # unless they are out of order, or cover a machine in part


def _cut(pieces: Iterator[Readings], width: int) -> Iterator[Readings]:
    """Pieces that are short enough for a unit of so many columns."""
    done = 0.0
    for whole in pieces:
        cells = CELLS_PER_UNIT // (1 if whole.progress < 0.75 else 2)  # so that workers finish together
        count = -(-whole.count // max(cells // width, FEWEST_ROWS))
        edges, shares = np.linspace(0, whole.count, count + 1, dtype=int), np.linspace(done, whole.progress, count + 1)
        for (start, stop), done in zip(pairwise(edges.tolist()), shares[1:].tolist()):
            yield replace(whole.between(start, stop), progress=done)


def _nothing(change: Change) -> None:
    pass


def _with_entry(view: View, stored_at: str, change: Change) -> tuple[Any, Entry]:
    return view(change), Entry(change.focused(), stored_at)
