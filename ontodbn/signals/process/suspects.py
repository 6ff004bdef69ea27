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
        """Those still abnormal at the end, if any are; and of those the ones with a parent, if any has."""
        odd = [
            tag for tag in self._spells if self.abnormal(tag) and (tag in self._model.names or not self._model.complete)
        ]
        odd = [tag for tag in odd if any(spell.end == self._log.end for spell in self.abnormal(tag))] or odd
        below = {tag: self._upward(tag, odd.__contains__) for tag in odd}
        return [tag for tag in odd if all(tag not in below[other] or other in below[tag] for other in odd)]

    def onset(self, target: str) -> int:
        """When a target last went wrong, or else last changed."""
        if spells := self.abnormal(target):
            return spells[-1].due
        own = self._log.tags.get(target)
        return int(own.ticks[-1]) if own and len(own.ticks) > 1 else self._log.end - 1

    def _spell(self, tag: str, onset: int) -> Spell | None:
        """What counts for or against a tag: an abnormal spell that reaches the onset, or else the nearest to one."""
        spells = self._spells.get(tag, ())
        return min(
            spells,
            key=lambda s: (not s.abnormal, s.end < onset, -s.departure * (not s.abnormal), s.start),
            default=None,
        )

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
        onset, above = self.onset(target), self._upward(target, lambda _: True)
        if len(above) == 1 and not self._model.complete and named:  # tags that never change give no links to learn
            above |= {tag: [tag, target] for tag in self._spells if tag != target and self.abnormal(tag)}
        spells = {tag: self._spell(tag, onset) for tag in above}
        active = {tag: s for tag, s in spells.items() if s and s.abnormal and s.end >= onset}
        # That a tag without normal data moved is no evidence beside a tag that is known to be abnormal.
        known = {tag for tag, spell in active.items() if spell.kind != "new" or self._log.tags[tag].discrete}
        chain, found = self._upward(target, known.__contains__), []
        for tag, path in (above | chain).items():
            spell, parents = spells[tag], self._parents.get(tag, ())
            if tag in chain and tag in active:
                follows = any(
                    p in chain and active[p].start <= active[tag].end for p in parents if p in active and p != target
                )
                own = tag != target or (
                    active[tag].kind == "late" or not parents if named else len(above) == 1 or active[tag].kind != "new"
                )
                standing = Standing.FOLLOWER if follows else Standing.ROOT
                standing = (
                    Standing.TARGET
                    if tag == target and (follows or not own or (len(above) > 1 and not parents))
                    else standing
                )
            elif tag == target:
                standing = Standing.TARGET
            elif spell and spell.abnormal:
                standing = Standing.REMOTE
            elif len(path) == 2:
                standing = Standing.BEHAVED
            else:
                continue
            found.append(Suspect(tag, standing, spell, [path]))
        found.sort(key=lambda each: (each.standing, *self._doubts(each, onset)))
        if found[0].standing != Standing.ROOT:
            found[0] = found[0]._replace(standing=Standing.LIKELIEST)
        return found

    def _doubts(self, suspect: Suspect, onset: int) -> tuple[float, ...]:
        """Orders the suspects of one standing."""
        spell = suspect.spell
        if spell and spell.abnormal:
            return (
                spell.end < onset,
                spell.start > onset,
                suspect.tag in self.targets,
                len(suspect.paths[0]) * (suspect.standing == Standing.REMOTE),
                spell.start,
            )
        return 2, suspect.tag in self._model.recorded, -spell.departure if spell else 0

    def _rank(self, named: bool) -> list[Suspect]:
        """By standing, then by how many targets each accounts for, and then by when it began."""
        merged: dict[str, tuple[Suspect, int]] = {}
        for target in self.targets:
            for place, suspect in enumerate(self._suspects(target, named)):
                if named and suspect.tag in self.targets and suspect.tag != target:
                    continue
                if earlier := merged.get(suspect.tag):
                    best, place = min(earlier, (suspect, place), key=lambda pair: (pair[0].standing, pair[1]))
                    suspect = best._replace(paths=[*earlier[0].paths, *suspect.paths])
                merged[suspect.tag] = suspect, place

        def order(suspect: Suspect, place: int) -> tuple[int, ...]:
            start = suspect.spell.start if suspect.spell and suspect.spell.abnormal else self._log.end
            alone = all(len(path) == 1 for path in suspect.paths)
            return (
                max(suspect.standing, Standing.REMOTE) if alone and named else suspect.standing,
                alone,
                -len(suspect.paths),
                place,
                start,
            )

        ranked = sorted(merged.values(), key=lambda pair: order(*pair))
        return [suspect for suspect, _ in ranked if suspect.standing != Standing.TARGET]
