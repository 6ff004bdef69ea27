"""A process of on/off signals put to work on new logs, with the same results as a Gaussian one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ontodbn.errors import QueryError, ReadingsError, sentence_end, suggest
from ontodbn.jit import Array
from ontodbn.notebook import Rows, html
from ontodbn.signals.exports.times import PLAUSIBLE
from ontodbn.signals.process.blocks import Block, Mask, matched
from ontodbn.signals.process.logs import OFF, ON, Log, log_of_block, read_log
from ontodbn.signals.process.sources import open_table
from ontodbn.signals.process.suspects import Search, Standing, Suspect
from ontodbn.signals.process.switches import Spell, Switches
from ontodbn.signals.process.traces import Cause, Trace, Trend
from ontodbn.signals.series import SECOND, hold
from ontodbn.wording import counted

MOST_CAUSES = 10


class SwitchProcess:
    def __init__(self, network: Switches) -> None:
        self.network = network

    def _repr_html_(self) -> str:
        names, links = self.network.names, self.network.links
        headline = f"An on/off process of {counted(len(names), 'tag')} and {counted(len(links), 'link')}"
        return html(headline, Rows(("Cause", "Effect"), links))

    def flags(self, frame: Any) -> Mask:
        """Whether the process is abnormal in each row, of a change log as of a wide table."""
        log, rows = self._read(frame)
        flags = self.network.flags(log)
        return flags if rows is None else flags[log.ticks.searchsorted(rows)]

    def trace(
        self, frame: Any, target: str | Sequence[str] | None = None, on_progress: Callable[[float], None] | None = None
    ) -> Trace:
        """Where the faults behind one tag or several, such as the active alarms, began. Rows are distinct times."""
        network, log = self.network, self._read(frame, on_progress)[0]
        targets = [] if target is None else [target] if isinstance(target, str) else list(map(str, target))
        known = list(dict.fromkeys([*network.names, *log.tags]))
        strange, targets = [tag for tag in targets if tag not in known], [tag for tag in targets if tag in known]
        if strange and not targets:
            raise QueryError(f"The process has no tag {strange[0]}; {sentence_end(suggest(strange[0], known))}")
        search = Search(network, log, targets)
        suspects = search.suspects[:MOST_CAUSES]
        roots = [each for each in suspects if each.standing <= Standing.LIKELIEST] or suspects[:1]
        paths = [path for root in roots for path in root.paths]
        ranking = [self._cause(suspect, log, len(search.targets)) for suspect in suspects]
        onsets = [cause.onset for cause in ranking[: len(roots)]]
        onsets += [_row(log, search.onset(tag)) for tag in search.targets if search.abnormal(tag)]
        steps = dict.fromkeys(step for path in paths for step in pairwise(path))
        shown = tuple(dict.fromkeys([*network.names, *(tag for each in suspects for tag in each.paths[0]), *targets]))
        trends = zip(*(self._trend(log, tag, search.abnormal(tag)) for tag in shown))
        return Trace(
            ranking=tuple(ranking),
            paths=paths,
            target=paths[0][-1] if paths else next(iter(targets), None),
            onset=min((row for row in onsets if row is not None), default=None),
            sensors=[],
            strangers=tuple(strange),
            unoriented=[step for step in steps if {step, step[::-1]}.intersection(network.undirected)],
            tags=shown,
            times=log.ticks / (SECOND if log.timed else 1),
            dated=bool(log.timed and log.ticks[0] > PLAUSIBLE[0]),
            flags=network.flags(log),
            trends=Trend(*map(np.column_stack, trends)),
        )

    def _read(self, source: Any, on_progress: Callable[[float], None] | None = None) -> tuple[Log, Array | None]:
        if isinstance(source, Block):
            log, rows = log_of_block(source, self.network.timed), None
        else:
            with open_table(source) as table:
                log = read_log(table.pieces(on_progress))
                rows = table.row_times() if log.timed else None
        spelt = matched(log.tags, self.network.names)
        log = replace(log, tags={spelt[tag]: changes for tag, changes in log.tags.items()})
        if log.tags.keys().isdisjoint(names := self.network.names):
            raise ReadingsError(f"{log.origin}: no tag is one of the process's; name them like {names[0]}.")
        if log.timed != self.network.timed and self.network.limits:
            had, remedy = ("had times", "add a time column") if self.network.timed else ("had no times", "learn again")
            raise ReadingsError(f"{log.origin}: the normal runs {had}, unlike these readings; {remedy}.")
        return log, rows

    def _cause(self, suspect: Suspect, log: Log, targets: int) -> Cause:
        tag, spell = suspect.tag, suspect.spell
        odd = spell if spell and spell.abnormal else None
        quiet = "behaved normally" if tag in log.tags and tag in self.network.recorded else "cannot be judged"
        return Cause(
            tag,
            score=1 - suspect.standing / len(Standing),
            departure=spell.departure if spell else 0.0,
            onset=_row(log, odd.start) if odd else None,
            share=len(suspect.paths) / targets,
            alike=tuple(other for link in self.network.undirected if tag in link for other in link if other != tag),
            reason=odd.reason if odd else f"{quiet}, but acts on {suspect.paths[0][-1]}",
        )

    def _trend(self, log: Log, tag: str, spells: Sequence[Spell]) -> Trend:
        """An on/off tag is expected to be as it is, except in its abnormal spells. Other states are numbered."""
        observed = np.full(len(log.ticks), np.nan)
        if own := log.tags.get(tag):
            values = own.values
            if values.dtype == object:
                order = list(dict.fromkeys([OFF, ON, *self.network.states.get(tag, ()), *values]))
                values = np.array(list(map(order.index, values)), float)
            observed = hold(values, log.ticks.searchsorted(own.ticks), len(observed), np.nan)
        if tag in self.network.ranges:
            low, high = self.network.ranges[tag]
            return Trend(observed, np.full(len(observed), (low + high) / 2), np.full(len(observed), (high - low) / 6))
        expected = observed.copy()
        for spell in spells:
            rows = slice(*log.ticks.searchsorted([spell.start, spell.end]))
            expected[rows] = 1 - observed[rows] if np.isin(observed[rows], (0, 1)).all() else np.nan
        return Trend(observed, expected, np.zeros(len(observed)))


def _row(log: Log, tick: int) -> int:
    return min(int(log.ticks.searchsorted(tick)), len(log.ticks) - 1)
