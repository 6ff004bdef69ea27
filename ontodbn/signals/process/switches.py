"""A process of on/off signals and other states, as plain data, and when its tags depart from normal.

A tag departs when it takes a state or value that it never took, or keeps a state for longer than it ever did while its
parents stood as they do now: a limit switch that does not follow its command, or that drops out by itself.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ontodbn.jit import Array
from ontodbn.signals.process.logs import ON, Log
from ontodbn.signals.series import SECOND


class Limit(NamedTuple):
    """How long a tag may keep a state while its parents have the `given` states, in seconds or else in rows."""

    tag: str
    state: str
    given: tuple[tuple[str, str], ...]
    longest: float


class Spell(NamedTuple):
    """A stretch in which a tag stood otherwise than it normally rests. It is abnormal from `due`, if it gets there."""

    start: int
    due: int
    end: int
    reason: str
    kind: str  # "state" for one never seen, "late" for one kept too long, "new" for a tag without normal data

    @property
    def abnormal(self) -> bool:
        return self.end > self.due

    @property
    def departure(self) -> float:
        """From 0 to 1, and over a half when abnormal."""
        return (self.end - self.start) / (self.end + self.due - 2 * self.start)


@dataclass(frozen=True)
class Switches:
    states: Mapping[str, tuple[str, ...]]  # those seen in normal running
    ranges: Mapping[str, tuple[float, float]]  # of the analog tags
    free: tuple[str, ...]  # the tags that may take any value, such as counters
    links: tuple[tuple[str, str], ...]  # from cause to effect; either may lack normal data
    undirected: tuple[tuple[str, str], ...]  # the links whose direction normal data do not tell
    limits: tuple[Limit, ...]
    timed: bool
    complete: bool  # whether a graph was given, so that tags without a link are known to be unrelated

    @cached_property
    def recorded(self) -> tuple[str, ...]:
        return (*self.states, *self.ranges, *self.free)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.recorded, *(tag for link in self.links for tag in link)]))

    def spells(self, log: Log) -> dict[str, list[Spell]]:
        """Each tag's spells, in order of their start."""
        found = {tag: list(self._unseen(log, tag)) for tag in log.tags}
        for limit in self.limits:
            tags, states = zip((limit.tag, limit.state), *limit.given)
            if all(tag in log.tags for tag in tags):
                stays, allowed = log.stays(tags), round(limit.longest * (SECOND if self.timed else 1))
                holds = np.logical_and.reduce([own == state for own, state in zip(stays.states, states)])
                given = " and ".join(f"{parent} was {state}" for parent, state in limit.given)
                reason = f"was {limit.state} for over {limit.longest:.2g} {'s' if self.timed else 'rows'} while {given}"
                found[limit.tag] += [
                    Spell(start, start + allowed, end, reason, "late")
                    for start, end in zip(stays.starts[holds].tolist(), stays.ends[holds].tolist())
                ]
        return {tag: sorted(spells) for tag, spells in found.items()}

    def _unseen(self, log: Log, tag: str) -> Iterator[Spell]:
        own, kind = log.tags[tag], "state"
        if tag in self.states:
            odd = np.array([state not in self.states[tag] for state in own.states()])
            reason = "went {}, which it never does in normal running"
        elif tag in self.ranges and own.values.dtype != object:
            low, high = self.ranges[tag]
            odd, reason = (own.values < low) | (own.values > high), f"went to {{}}, outside {low:.4g} to {high:.4g}"
        elif tag in self.recorded:
            return
        elif (own.discrete and own.values.dtype != object) or set(own.values) <= {ON, "off"}:
            # A log leaves out an alarm that never came on. One that went off and stayed so has changed as well.
            odd = own.states() == ON if len(own.ticks) == 1 else own.states() != own.states()[0]
            odd, reason, kind = odd & (len(own.ticks) > 1 or own.ticks[0] > log.ticks[0]), _NEW.format("went {}"), "new"
        else:
            odd, reason, kind = np.arange(len(own.ticks)) > 0, _NEW.format("moved to {}"), "new"
        starts, ends = np.flatnonzero(np.diff(odd, prepend=False, append=False)).reshape(-1, 2).T
        ticks, names = np.append(own.ticks, log.end).tolist(), own.states() if len(starts) else own.values
        for start, end in zip(starts, ends):
            yield Spell(ticks[start], ticks[start], ticks[end], reason.format(names[start]), kind)

    def flags(self, log: Log) -> Array:
        """For each tick, whether some tag of the process is abnormal."""
        steps = np.zeros(len(log.ticks) + 1, int)
        for tag, spells in self.spells(log).items():
            for spell in spells if tag in self.names else ():
                if spell.abnormal and (spell.kind != "new" or log.tags[tag].discrete):
                    steps[log.ticks.searchsorted(spell.due)] += 1
                    steps[log.ticks.searchsorted(spell.end)] -= 1
        return np.asarray(steps.cumsum()[:-1] > 0)


_NEW = "{}, and has no normal data"
