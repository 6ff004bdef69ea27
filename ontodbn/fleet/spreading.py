"""Spread a replay over workers, first by parts of the plant and then by time.

Some detectors remember for ever, so no overlap would bring them to their true state. Each group of parts therefore
skims the pieces in order, and hands over its state at every cut. From those states each leg of time is diagnosed on
its own. A leg runs on into the next piece up to the first change of flag there, which resets the monitor's marks.
Each seam is checked all the same, and a leg that began with other marks than the last one ended with is done again.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ontodbn.compiler import Compiled
from ontodbn.errors import OntodbnError
from ontodbn.fleet.pools import Future, Pool
from ontodbn.fleet.relay import Marks, Relay
from ontodbn.fleet.tasks import Job, Watched
from ontodbn.signals.series import Readings

Step = tuple[list[Any], float]  # some changes' views, and the share of the readings that is then done
Groups = dict[tuple[int, ...], set[str]]  # some parts, with the keys of their measurements


class Cut(NamedTuple):
    """A piece of readings, with every group's state at its start."""

    states: list[bytes]
    overlap: Readings | None  # its rows up to the first change of flag, which the leg before reports
    rest: Readings | None
    progress: float


class Leg(NamedTuple):
    start: Callable[[Marks, bool], Future[Watched]]
    future: Future[Watched]
    progress: float


def spread(job: Job, model: Compiled, relay: Relay, pieces: Iterator[Readings], pool: Pool) -> Iterator[Step]:
    """Go on from where `relay` is. Yields a step for each leg, in order."""
    marks, legs, failure = relay.marks, deque[Leg](), list[OntodbnError]()

    def settle(leg: Leg) -> Iterator[Step]:
        nonlocal marks
        if (watched := leg.future.result()).began != marks:
            watched = leg.start(marks, True).result()
        marks = watched.ended
        yield watched.views, leg.progress
        if watched.error:
            raise watched.error

    def begin(cut: Cut, onward: Readings | None) -> None:
        own = [each for each in (cut.rest, onward) if each]
        start = partial(pool.submit, job.watch, cut.states, cut.overlap, own)
        legs.append(Leg(start, start(marks, False), cut.progress))

    last = None
    for cut in _cuts(job, _groups(model, pool.size), relay.hand_over(), _until_error(pieces, failure), pool):
        if last:
            begin(last, cut.overlap)
        last = cut
        while legs and (len(legs) > 3 * pool.size or legs[0].future.done()):
            yield from settle(legs.popleft())
    if last:
        begin(last, None)
    while legs:
        yield from settle(legs.popleft())
    if failure:
        raise failure[0]


def _until_error(pieces: Iterator[Readings], failure: list[OntodbnError]) -> Iterator[Readings]:
    """A fault in the readings waits its turn, after the changes before it."""
    try:
        yield from pieces
    except OntodbnError as error:
        failure.append(error)


def _groups(model: Compiled, most: int) -> Groups:
    """The parts that have detectors, dealt out by size."""
    keys: dict[int, set[str]] = {}
    for detector in model.detectors:
        keys.setdefault(model.parts.holding(detector.variable), set()).update(m.key for m in detector.measurements)
    ranked = sorted(keys, key=lambda part: -len(keys[part]))
    hands = (tuple(ranked[first::most]) for first in range(min(most, len(ranked))))
    return {hand: set().union(*(keys[part] for part in hand)) for hand in hands}


def _cuts(job: Job, groups: Groups, state: bytes, pieces: Iterator[Readings], pool: Pool) -> Iterator[Cut]:
    """A round skims a piece for each worker. It is under way while the last round's cuts are used."""

    def skim(batch: Sequence[Readings], states: Sequence[bytes]) -> list[Future[Any]]:
        return [
            pool.submit(job.skim, parts, own, [_only(piece, keys) for piece in batch])
            for (parts, keys), own in zip(groups.items(), states)
            if batch
        ]

    states, first = [state] * len(groups), True
    futures = skim(batch := list(islice(pieces, pool.size)), states)
    while batch:
        coming, cuts = list(islice(pieces, pool.size)), []
        for piece, skimmed in zip(batch, zip(*(future.result() for future in futures))):
            change = min(each.first_change for each in skimmed)
            seam = 0 if first or change == piece.count else change + 1
            overlap, rest = (
                piece.between(*rows) if rows[0] < rows[1] else None for rows in ((0, seam), (seam, piece.count))
            )
            cuts.append(Cut(states, overlap, rest, piece.progress))
            states, first = [each.state for each in skimmed], False
        futures = skim(batch := coming, states)
        yield from cuts


def _only(piece: Readings, keys: set[str]) -> Readings:
    return replace(piece, series={key: each for key, each in piece.series.items() if key in keys}, columns=())
