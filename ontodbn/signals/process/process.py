"""A network put to work on new rows."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ontodbn.errors import QueryError, ReadingsError, sentence_end, suggest
from ontodbn.notebook import Rows, html
from ontodbn.signals.process.blocks import Block, Floats, Mask, matched
from ontodbn.signals.process.causes import ABNORMAL, EARLY_ROWS, Inquiry, episode
from ontodbn.signals.process.detection import CLIP, RECALL, alarms, frozen, white_limits
from ontodbn.signals.process.gaussian import Gaussian
from ontodbn.signals.process.network import Network
from ontodbn.signals.process.tables import block_of
from ontodbn.signals.process.traces import Cause, Trace, Trend
from ontodbn.wording import counted

MOST_CAUSES = 10
MOST_PATHS = 3
ROWS_AT_ONCE = 2048
LEAD = 2  # rows before the first alarm in which the fault may already show
ANSWER_ROWS = 10  # within which the process answers a reading that is flat but true


class Process:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.gaussian = Gaussian(network)

    def _repr_html_(self) -> str:
        network = self.network
        links = ((link.cause, link.effect, str(link.lag), f"{link.coefficient:.3g}") for link in network.links)
        headline = f"A process of {counted(len(network.tags), 'tag')} and {counted(len(network.links), 'link')}"
        return html(headline, Rows(("Cause", "Effect", "Lag", "Coefficient"), links))

    @cached_property
    def limits(self) -> tuple[float, ...]:
        return self.network.limits or white_limits(len(self.network.tags), self.network.false_alarm_rate)

    def flags(self, frame: Any) -> Mask:
        """Whether the process is abnormal in each row. A stuck sensor raises only the row in which it jumps."""
        block = block_of(frame, self.network.step)
        values, gaps = self._values(block), block.gaps()
        still = frozen(values, self.network)
        flags = self._alarms(np.where(still, np.nan, values), gaps)
        jumps = np.diff(still, axis=0, prepend=False) & still & (np.abs(values) > CLIP)
        return np.asarray(flags | jumps.any(1))[slice(None) if block.rows is None else block.rows]

    def trace(self, frame: Any, target: str | None = None, on_progress: Callable[[float], None] | None = None) -> Trace:
        """When the process went wrong, where that began, and by which paths it reached the target."""
        block, gaussian, names = block_of(frame, self.network.step, on_progress), self.gaussian, self.network.names
        if target is not None and str(target) not in names:
            raise QueryError(f"The process has no tag {target}; {sentence_end(suggest(target, names))}")
        observed, gaps = self._values(block), block.gaps()
        if np.isnan(observed).all():
            raise ReadingsError("The table has no readings of the process; give those from around the fault.")
        dead = self._dead(observed, gaps)
        values = np.where(dead, np.nan, observed)
        window = gaussian.windows(values, gaps)
        expected, spread = gaussian.predict(window)
        residuals = gaussian.misses(values, expected, spread)
        flags = self._alarms(values, gaps, residuals)
        onset, rows = self._fault(flags, residuals)
        inquiry = Inquiry(gaussian, window, expected, spread, rows)

        end = None if target is None else gaussian.places[str(target)]
        scores = inquiry.scores(end)
        end = inquiry.downstream(int(scores.argmax())) if end is None else end
        shares, upstream = inquiry.shares(end), inquiry.upstream(end)
        order = [tag for tag in np.argsort(-scores, kind="stable")[:MOST_CAUSES].tolist() if scores[tag] > 0]
        if onset is None and target is None and len(values) > EARLY_ROWS:
            order = []
        ranking = [
            Cause(
                names[tag],
                float(scores[tag]),
                float(inquiry.departures[tag]),
                None if np.isnan(inquiry.onsets[tag]) else rows.start + int(inquiry.onsets[tag]),
                float(shares[tag]),
                tuple(names[other] for other in gaussian.unoriented[tag]),
            )
            for tag in order
        ]
        roots = [tag for tag in order if tag == order[0] or scores[tag] > max(ABNORMAL, scores.max() / 3)]
        paths = [upstream[tag][::-1] for tag in roots if tag in upstream][:MOST_PATHS]
        steps = dict.fromkeys(step for path in paths for step in pairwise(path))
        sensors = [
            Cause(names[tag], 0.0, float(np.abs((observed - expected) / spread)[stuck, tag].mean()), start, 0.0)
            for tag in np.flatnonzero(dead.any(0)).tolist()
            for stuck, start in [(dead[:, tag], int(dead[:, tag].argmax()))]
        ]
        means, units, given = gaussian.means, gaussian.spreads, set(matched(block.tags, names).values())
        return Trace(
            ranking=tuple(sensors + ranking if onset is None or scores.max() < 2 * ABNORMAL else ranking + sensors),
            paths=[[names[tag] for tag in path] for path in paths],
            target=names[end] if order or target is not None else None,
            onset=onset,
            sensors=[sensor.tag for sensor in sensors],
            unoriented=[(names[up], names[down]) for up, down in steps if up in gaussian.unoriented[down]],
            tags=names,
            times=np.arange(len(values), dtype=float) if block.times is None else block.times,
            dated=block.dated,
            flags=flags,
            missing=tuple(name for name in names if name not in given),
            trends=Trend(block.columns(names), means + expected * units, spread * units),
        )

    def _values(self, block: Block) -> Floats:
        names = self.network.names
        if set(names).isdisjoint(matched(block.tags, names).values()):
            raise ReadingsError(f"The table has none of the process's tags; name its columns like {names[0]}.")
        return self.gaussian.standardised(block)

    def _alarms(self, values: Floats, gaps: list[int], residuals: Floats | None = None) -> Mask:
        """The charts start afresh after a gap. They run in pieces that fit the cache, led in by what they recall."""
        flags = np.zeros(len(values), bool)
        for first, last in pairwise([0, *gaps, len(values)]):
            for start in range(first, last, ROWS_AT_ONCE):
                lead, stop = max(start - RECALL - self.gaussian.lags, first), min(start + ROWS_AT_ONCE, last)
                own = self.gaussian.residuals(values[lead:stop]) if residuals is None else residuals[lead:stop]
                flags[start:stop] = alarms(own, self.network, self.limits)[start - lead :]
        return flags

    def _dead(self, values: Floats, gaps: list[int]) -> Mask:
        """Frozen readings, but for those that the process answers: a lost feed also reads zero, and is no sensor."""
        still = frozen(values, self.network)
        if still.any():
            flags = self._alarms(np.where(still, np.nan, values), gaps)
            for tag in np.flatnonzero(still.any(0)):
                start = still[:, tag].argmax()
                if flags[start : start + 2 * ANSWER_ROWS].mean() >= 0.5:
                    still[:, tag] = False
        return still

    def _fault(self, flags: Mask, residuals: Floats) -> tuple[int | None, slice]:
        """The fault's first row, if there is one, and the rows in which to look for its cause."""
        constant = [tag.constant for tag in self.network.tags]
        moved = np.asarray((np.abs(residuals[:, constant]) > CLIP).any(1))
        found = episode(flags) or episode(moved)
        if len(flags) <= EARLY_ROWS:
            return found and found.start, slice(0, len(flags))
        if found is None:
            worst = int(np.nan_to_num(np.abs(residuals)).max(1).argmax())
            return None, slice(worst, min(worst + EARLY_ROWS, len(flags)))
        rows = slice(max(found.start - LEAD, 0), min(found.start + EARLY_ROWS, found.stop))
        return None if self._is_chance(flags, residuals, found) else found.start, rows

    def _is_chance(self, flags: Mask, residuals: Floats, found: slice) -> bool:
        """Whether the alarms have ended, and are no more and no larger than those of a normal run of this length."""
        rate = self.network.false_alarm_rate
        largest = np.sqrt(2 * np.log(residuals.size / rate))
        stray = flags.sum() <= rate * len(flags) and not (np.abs(residuals[found]) > max(largest, CLIP)).any()
        return bool(stray and found.stop < len(flags))
