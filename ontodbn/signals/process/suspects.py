"""Follow alarms upward through a process of on/off signals, and rank the tags at which they may have begun."""

from collections import deque
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from ontodbn.signals.process.logs import Log
from ontodbn.signals.process.switches import Spell, Switches


class Standing(IntEnum):
    ROOT = 0  # abnormal, with no abnormal parent, on an unbroken abnormal path to a target
    LIKELIEST = 1  # the best guess for a target that has no such path
    FOLLOWER = 2  # on such a path, but with an abnormal parent
    REMOTE = 3  # abnormal, but tags that behaved lie between it and the target
    BEHAVED = 4
    TARGET = 5


class Suspect(NamedTuple):
    tag: str
    standing: Standing
    spell: Spell | None
    paths: list[list[str]]  # to each target that it may account for


class Search:
    """The suspects of one run. Without targets, these are the abnormal tags that have no abnormal child."""

    def __init__(self, model: Switches, log: Log, targets: Sequence[str]) -> None:
        self._model, self._log, self._spells = model, log, model.spells(log)
        self._parents: dict[str, list[str]] = {}
        for cause, effect in (*model.links, *(link[::-1] for link in model.undirected)):
            self._parents.setdefault(effect, []).append(cause)
        self.targets = list(targets) or self._ends()
        self.suspects = self._rank(bool(targets))

    def abnormal(self, tag: str) -> list[Spell]:
        return [spell for spell in self._spells.get(tag, ()) if spell.abnormal]

    def _ends(self) -> list[str]:
        """Of the tags still abnormal at the end, or else of all that were, those that lead to no other."""
        odd = [
            tag for tag in self._spells if self.abnormal(tag) and (tag in self._model.names or not self._model.complete)
        ]
        odd = self._changed(odd)
        odd = [tag for tag in odd if any(spell.end == self._log.end for spell in self.abnormal(tag))] or odd
        below = {tag: self._upward(tag, odd.__contains__) for tag in odd}
        return [tag for tag in odd if all(tag not in below[other] or other in below[tag] for other in odd)]

    def _changed(self, tags: list[str]) -> list[str]:
        """What stood wrong throughout the run, as a bridged switch does, counts only if nothing else went wrong."""
        standing = {tag for tag in tags if self._log.tags[tag].ticks[-1] == self._log.ticks[0]}
        return [tag for tag in tags if tag not in standing or self.abnormal(tag)[-1].kind == "late"] or tags

    def onset(self, target: str) -> int:
        """When a target last went wrong, or else last changed."""
        if spells := self.abnormal(target):
            return spells[-1].due
        own = self._log.tags.get(target)
        return int(own.ticks[-1]) if own and len(own.ticks) > 1 else self._log.end - 1

    def _spell(self, tag: str, onset: int) -> Spell | None:
        """What counts against a tag: an abnormal spell, best one at the onset, or else what came nearest to one."""
        if spells := self.abnormal(tag):
            return min(spells, key=lambda spell: (spell.end < onset, spell.due))
        return max(self._spells.get(tag, ()), key=lambda spell: spell.departure, default=None)

    def _upward(self, target: str, passes: Callable[[str], bool]) -> dict[str, list[str]]:
        """The shortest path to the target from each ancestor, through tags that pass."""
        paths, waiting = {target: [target]}, deque([target])
        while waiting:
            for parent in self._parents.get(tag := waiting.popleft(), ()):
                if parent not in paths and passes(parent):
                    paths[parent] = [parent, *paths[tag]]
                    waiting.append(parent)
        return paths

    def _suspects(self, target: str, named: bool) -> list[Suspect]:
        """Those of one target, best first."""
        onset, above = self.onset(target), self._upward(target, lambda _: True)
        if len(above) == 1 and named and not self._model.complete:  # tags that never change give no links to learn
            above |= {tag: [tag, target] for tag in self._spells if tag != target and self.abnormal(tag)}
        spells = {tag: self._spell(tag, onset) for tag in above}
        # A fault upsets the rest of a sequence too, so a delay that begins after the alarm is not its cause.
        active = {
            tag: spell
            for tag, spell in spells.items()
            if spell and spell.abnormal and spell.end >= onset and (spell.kind != "late" or spell.start <= onset)
        }
        active = {tag: active[tag] for tag in (*self._changed([*active.keys() - {target}]), target) if tag in active}
        chain, found = self._upward(target, active.__contains__), []
        for tag, path in (above | chain).items():
            if tag in chain and tag in active:
                standing = self._on_chain(tag, target, active, named)
            else:
                standing = (
                    Standing.TARGET if tag == target else Standing.REMOTE if self.abnormal(tag) else Standing.BEHAVED
                )
            if standing != Standing.BEHAVED or len(path) == 2:
                found.append(Suspect(tag, standing, spells[tag], [path]))
        found.sort(key=lambda suspect: (suspect.standing, *self._doubts(suspect, onset)))
        if found[0].standing != Standing.ROOT and (found[0].tag != target or target in active):
            found[0] = found[0]._replace(standing=Standing.LIKELIEST)
        return found

    def _on_chain(self, tag: str, target: str, active: dict[str, Spell], named: bool) -> Standing:
        """A delay is judged given the parents, so it is the tag's own. A new state may only follow theirs."""
        if active[tag].kind == "late":
            return Standing.ROOT
        parents = [parent for parent in self._parents.get(tag, ()) if parent in active and parent != target]
        if tag == target and (named or parents or active[tag].kind == "new"):
            return Standing.TARGET
        sure = active[tag].kind == "new" or any(not self._unjudged(parent) for parent in parents)
        return Standing.FOLLOWER if parents and sure else Standing.ROOT

    def _unjudged(self, tag: str) -> bool:
        """That an analog tag without normal data moved is weak evidence."""
        return tag not in self._model.recorded and not self._log.tags[tag].discrete

    def _doubts(self, suspect: Suspect, onset: int) -> tuple[float, ...]:
        """Orders the suspects of one standing."""
        tag, spell = suspect.tag, suspect.spell
        if not (spell and spell.abnormal):
            return 2, tag in self._model.recorded, -spell.departure if spell else 0
        # Without links, the last thing to go wrong before an alarm is the likeliest to have raised it.
        linked = tag in self._parents.get(suspect.paths[0][:2][-1], ())
        order = (len(suspect.paths[0]), spell.due) if linked else (len(self._spells), abs(onset - spell.due))
        return spell.end < onset, tag in self.targets, self._unjudged(tag), spell.due > onset, *order

    def _rank(self, named: bool) -> list[Suspect]:
        """By standing, with each target's best before any one's second, and then by targets explained and onset."""
        merged: dict[str, tuple[Suspect, int]] = {}
        for target in self.targets:
            own = [each for each in self._suspects(target, named) if each.standing != Standing.TARGET]
            for place, suspect in enumerate(own):
                if earlier := merged.get(suspect.tag):
                    best, place = min(earlier, (suspect, place), key=lambda pair: (pair[0].standing, pair[1]))
                    suspect = best._replace(paths=[*earlier[0].paths, *suspect.paths])
                merged[suspect.tag] = suspect, place
        linked = {tag for link in self._model.links for tag in link}

        def order(suspect: Suspect, place: int) -> tuple[int, ...]:
            start = suspect.spell.due if suspect.spell and suspect.spell.abnormal else self._log.end
            apart = self._model.complete and suspect.tag not in linked
            alarm = named and suspect.tag in self.targets and not (suspect.spell and suspect.spell.kind == "late")
            # Where nobody named the targets, a fault's later effects count among them, so time decides.
            turn = (place, -len(suspect.paths)) if named else ()
            return apart, alarm, suspect.standing, *turn, start

        return [suspect for suspect, _ in sorted(merged.values(), key=lambda pair: order(*pair))]
