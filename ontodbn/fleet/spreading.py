"""Spread a replay over workers: by units of the plant and, where one is too large for that, by time.

The units are dealt out to lanes. A lane's task for one piece of readings gives the state that its next starts from.
Some detectors remember for ever, so no overlap could stand in for that state. A lane with more than one worker's share
gets it sooner from a skim, and so has several pieces diagnosed at once.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ontodbn.errors import OntodbnError
from ontodbn.fleet.pools import Future, Pool
from ontodbn.fleet.tasks import Job, States, Watched
from ontodbn.fleet.units import Told, Unit, in_order, only
from ontodbn.signals.series import Readings

LANES_PER_WORKER = 2  # so that each has a task waiting while a result travels


class Step(NamedTuple):
    told: list[Told]
    progress: float  # the share of the readings that is then done


class _Lane:
    def __init__(self, job: Job, pool: Pool, units: Sequence[Unit], states: States, skims: bool) -> None:
        self._job, self._pool, self._units, self._skims = job, pool, units, skims
        self._states = {unit.part: states.get(unit.part, b"") for unit in units}
        self._last: Future[Watched] | None = None

    def start(self, piece: Readings) -> Future[Watched]:
        work = self._last.result().states if self._last else self._states, only(piece, self._units)
        skimmed = self._pool.submit(self._job.skim, *work) if self._skims and piece.progress < 1 else None
        watched = self._pool.submit(self._job.watch, *work)
        self._last = skimmed or watched
        return watched


def spread(job: Job, units: Sequence[Unit], states: States, pieces: Iterator[Readings], pool: Pool) -> Iterator[Step]:
    """A step for each piece, in order. A unit without a state starts afresh."""
    hands, total = _dealt(units, LANES_PER_WORKER * pool.size), _size(units)
    lanes = [_Lane(job, pool, hand, states, _size(hand) * pool.size > total) for hand in hands]
    rounds, failure = deque[tuple[list[Future[Watched]], float]](), list[OntodbnError]()

    def oldest() -> Step:
        futures, progress = rounds.popleft()
        return Step(in_order(each for future in futures for each in future.result().told), progress)

    for piece in _until_error(pieces, failure):
        rounds.append(([lane.start(piece) for lane in lanes], piece.progress))
        while rounds and (len(rounds) > 2 * pool.size or all(future.done() for future in rounds[0][0])):
            yield oldest()
    while rounds:
        yield oldest()
    if failure:
        raise failure[0]


def _until_error(pieces: Iterator[Readings], failure: list[OntodbnError]) -> Iterator[Readings]:
    """A fault in the readings waits its turn, after the changes before it."""
    try:
        yield from pieces
    except OntodbnError as error:
        failure.append(error)


def _size(units: Sequence[Unit]) -> int:
    return sum(len(unit.keys) for unit in units)


def _dealt(units: Sequence[Unit], most: int) -> list[list[Unit]]:
    """Hands of about equal size."""
    hands, sizes = [list[Unit]() for _ in units[:most]], [0] * min(len(units), most)
    for unit in sorted(units, key=lambda unit: -len(unit.keys)):
        hands[least := sizes.index(min(sizes))].append(unit)
        sizes[least] += len(unit.keys)
    return hands
