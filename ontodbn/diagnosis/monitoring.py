"""Follow readings through time, and report each change of diagnosis."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.diagnosis.diagnoser import Diagnoser, Request
from ontodbn.diagnosis.result import Diagnosis
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.errors import ImpossibleFindingsError
from ontodbn.jit import Array, kernel
from ontodbn.signals.detectors import UNKNOWN, Detector
from ontodbn.signals.feeds import Feed
from ontodbn.signals.series import Readings
from ontodbn.wording import listing

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

UNSEEN = -2
RISE = 0.15  # how far a fault's probability must rise, while a flag is up, to be worth diagnosing again
LOST_AFTER = 3  # rows without a verdict, so that one dropped reading is no news
CELLS_PER_BATCH = 2**18


@dataclass(frozen=True)
class Change:
    """A diagnosis that differs from the one before, and what happened to the flags."""

    diagnosis: Diagnosis
    raised: dict[str, str]  # each variable whose flag rose or changed, with its state
    cleared: list[str]
    lost: dict[str, str]  # each variable that became unknown, with the reason
    regained: list[str]
    concerns: frozenset[str] = frozenset()  # the variables whose flags changed or are up, and those that were reported

    def focused(self, also: Iterable[str] = ()) -> Diagnosis:
        """The diagnosis as news of the machines of these variables, for one who has stored every change before it."""
        model = self.diagnosis.model
        return self.diagnosis.focused_on(model.machines[model.network.index[name]] for name in (*self.concerns, *also))

    @property
    def variables(self) -> set[str]:
        """Those that something happened to."""
        return {*self.raised, *self.cleared, *self.lost, *self.regained}

    @property
    def events(self) -> list[str]:
        """What happened, in words."""
        model = self.diagnosis.model

        def labels(names: list[str]) -> str:
            return listing([model.elements[model.network.index[name]].label for name in names], 4)

        by_reason: dict[str, list[str]] = {}
        for name, reason in self.lost.items():
            by_reason.setdefault(reason, []).append(name)
        return [
            *(f"Flagged: {self.diagnosis.finding(name).text}." for name in self.raised),
            *[f"Cleared: {labels(self.cleared)}."] * bool(self.cleared),
            *(f"Unknown: {labels(names)}: {reason}." for reason, names in by_reason.items()),
            *[f"Known again: {labels(self.regained)}."] * bool(self.regained),
        ]

    def to_dict(self) -> dict[str, Any]:
        events = {key: getattr(self, key) for key in ("raised", "cleared", "lost", "regained")}
        return events | self.diagnosis.to_dict(support=False)


@kernel
def _rises(chances: Array, forced: Array, highest: Array) -> Array:
    """Which rows to diagnose: the forced ones, and those where a chance is well above its highest since the last.

    Falls wait for a forced row, or noise around one level would be reported for as long as it lasted.
    """
    due = forced.copy()
    for row in range(len(chances)):
        for k in range(len(highest)):
            due[row] |= chances[row, k] > highest[k] + RISE
        for k in range(len(highest) if due[row] else 0):
            highest[k] = chances[row, k] if forced[row] else max(highest[k], chances[row, k])
    return due


@kernel
def _follow(flags: Array, normal: int, state: Array, due: Array, alarmed: Array, blurred: Array) -> Array:
    """One variable's flags with brief gaps bridged. `state` is the last of those, and the length of the current gap.

    Marks the rows in which the flag changes, is up, or is only bridged.
    """
    steady, last, gap = np.empty(len(flags), np.int16), state[0], state[1]
    for row in range(len(flags)):
        gap = gap + 1 if flags[row] == UNKNOWN else 0
        flag = last if 0 < gap < LOST_AFTER and last != UNSEEN else flags[row]
        due[row] |= flag != last
        alarmed[row] |= flag != normal and flag != UNKNOWN
        blurred[row] |= flag != flags[row]
        steady[row] = last = flag
    state[0], state[1] = last, gap
    return steady


def _one_ahead(sensings: Iterator[Sensing]) -> Iterator[Sensing]:
    """Let the detectors judge the next stretch on another thread while this one is diagnosed."""
    with ThreadPoolExecutor(1) as pool:
        sensing = next(sensings, None)
        while sensing:
            coming = pool.submit(next, sensings, None) if sensing.readings.progress < 1 else None
            yield sensing
            sensing = coming.result() if coming else next(sensings, None)


class Monitor:
    """Takes readings in time order, in pieces of any size, and gives the same changes however they are cut.

    A change is a flag that rises, falls, or is lost or regained with its readings; or, while a flag is up, another
    set of faults becoming the likely explanation. An episode that is interrupted by unknown readings goes on.
    """

    def __init__(self, diagnoser: Diagnoser, request: Request, detectors: Sequence[Detector] = ()) -> None:
        self._diagnoser, self._request, self._model = diagnoser, request, diagnoser.model
        self._feed = Feed(detectors) if detectors else diagnoser.feed()
        self._normals = {each.variable: each.normal for each in self._model.detectors}
        self._flags: dict[str, int] = {}
        self._gaps: dict[str, Array] = defaultdict(lambda: np.array([UNSEEN, 0]))
        self._held: dict[str, int] = {}  # the last flag that was known
        self._verdict: set[tuple[str, ...]] | None = None
        self._faults = self._model.normal_slots[list(self._model.faults)]
        self._chances = np.zeros(len(self._faults))

    def push(self, readings: "Source | Sequence[Source]") -> list[Change]:
        """Take the next readings, and return the changes in them."""
        return list(self.replay(readings))

    def replay(self, readings: "Source | Sequence[Source]") -> Iterator[Change]:
        """Like `push`, but lazily and in bounded memory, for a long history."""
        feed = self._feed
        for sensing in _one_ahead(Sensing(stretch, feed.detectors, feed.rows) for stretch in feed.read(readings)):
            yield from (change for _, change in self.changes(sensing))
            if self._request.on_progress:
                self._request.on_progress(sensing.readings.progress)

    def sense(self, readings: Readings) -> Sensing:
        """What the detectors make of the next readings, to be given to `changes`."""
        stretch = self._feed.stretch(readings)
        return Sensing(stretch, self._feed.detectors, self._feed.rows)

    def changes(self, sensing: Sensing, on_error: Callable[[str], None] | None = None) -> Iterator[tuple[int, Change]]:
        """Each with its row."""
        flags, rows = self._due_rows(sensing)
        for row, diagnosis in self.diagnoses(sensing, rows, on_error):
            if change := self._change(diagnosis, {name: int(each[row]) for name, each in flags.items()}):
                yield row, change

    def diagnoses(
        self, sensing: Sensing, rows: list[int], on_error: Callable[[str], None] | None = None
    ) -> Iterator[tuple[int, Diagnosis]]:
        """With `on_error`, a row whose findings cannot occur together is reported to it and left out."""
        done = 0
        while done < len(rows):
            try:
                for diagnosis in self._diagnoser.at_rows(self._request, sensing, rows[done:]):
                    yield rows[done], diagnosis
                    done += 1
            except ImpossibleFindingsError as error:
                if on_error is None:
                    raise
                on_error(f"At {sensing.readings.time(rows[done])}: {str(error).partition(': ')[2]}")
                done += 1

    @property
    def standing(self) -> tuple[dict[str, int], list[tuple[str, ...]]]:
        """The flags and the likely faults, as of the last change."""
        return self._flags, sorted(self._verdict or ())

    @property
    def is_alarmed(self) -> bool:
        return bool(self._raised(self._flags))

    def _raised(self, flags: dict[str, int]) -> list[str]:
        return [name for name, flag in flags.items() if flag != UNKNOWN and flag != self._normals[name]]

    def copy(self) -> "Monitor":
        """A monitor that goes on from here, and leaves this one as it is."""
        other = copy.copy(self)
        other._feed, other._held, other._chances = self._feed.copy(), dict(self._held), self._chances.copy()
        other._gaps = copy.copy(self._gaps)
        other._gaps.update((name, gap.copy()) for name, gap in self._gaps.items())
        return other

    @property
    def state(self) -> tuple[Any, ...]:
        """All that it remembers, for a monitor of the same model to `resume` from."""
        return self._feed.state, dict(self._gaps), self._flags, self._held, self._verdict, self._chances

    def resume(self, state: tuple[Any, ...]) -> None:
        feed, gaps, self._flags, self._held, self._verdict, self._chances = state
        self._feed.resume(*feed)
        self._gaps.update(gaps)

    def skim(self, sensing: Sensing) -> None:
        """Come to the state that `changes` would leave, with a diagnosis of the last due row alone."""
        flags, rows = self._due_rows(sensing, last=True)
        for row, diagnosis in self.diagnoses(sensing, rows[-1:]):
            self._change(diagnosis, {name: int(each[row]) for name, each in flags.items()})
        self._held |= {name: int(known[-1]) for name, each in flags.items() if len(known := each[each != UNKNOWN])}

    def _due_rows(self, sensing: Sensing, last: bool = False) -> tuple[dict[str, Array], list[int]]:
        """Each variable's flags, and the few rows that get a whole diagnosis. The rest are screened in batches."""
        (due, alarmed, blurred, spare), flags = np.zeros((4, sensing.readings.count), bool), {}
        for name in sensing.variables:
            if name not in self._request.findings:
                up = alarmed if self._model.normal_slots[self._model.network.index[name]] >= 0 else spare
                flags[name] = _follow(sensing.flags(name), self._normals[name], self._gaps[name], due, up, blurred)
        watched = np.flatnonzero(alarmed & (due | ~blurred))
        if last:  # only the last due row is asked for, and a change of flag sets the chances afresh
            watched = watched[watched >= watched[due[watched]].max(initial=0)]
        size = max(CELLS_PER_BATCH // len(self._model.network.space.owner), 1)
        for start in range(0, len(watched), size):
            rows = watched[start : start + size]
            posteriors = self._diagnoser.screen(self._request, sensing, rows, self._faults)
            due[rows] = _rises(1 - posteriors, due[rows], self._chances)
        return flags, np.flatnonzero(due).tolist()

    def _change(self, diagnosis: Diagnosis, flags: dict[str, int]) -> Change | None:
        changed = [name for name, flag in flags.items() if flag != self._flags.get(name)]
        moved = [name for name in changed if flags[name] not in (UNKNOWN, self._held.get(name, self._normals[name]))]
        unknown = diagnosis.unknown if UNKNOWN in (flags[name] for name in changed) else {}
        change = Change(
            diagnosis,
            {
                name: self._model.network[name].states[flags[name]]
                for name in moved
                if flags[name] != self._normals[name]
            },
            [name for name in moved if flags[name] == self._normals[name]],
            {name: unknown[name] for name in changed if name in unknown},
            [name for name in changed if self._flags.get(name) == UNKNOWN],
            frozenset([*changed, *self._raised(flags), *self._request.findings]),
        )
        likely = (incident.best_fault for incident in diagnosis.incidents if incident.fault_probability >= 0.5)
        verdict = {hypothesis.faults for hypothesis in likely if hypothesis}
        differs = bool(changed) or verdict != self._verdict
        self._flags, self._verdict = flags, verdict
        self._held |= {name: flags[name] for name in moved}
        return change if differs else None
