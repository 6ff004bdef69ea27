"""What is known of a process's links before any data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ontodbn.errors import QueryError
from ontodbn.signals.process.blocks import Mask

Pairs = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Constraints:
    """Pairs of (cause, effect). An `oriented` pair need not be linked, but is never linked the other way."""

    required: Pairs = frozenset()
    forbidden: Pairs = frozenset()
    oriented: Pairs = frozenset()
    closed: frozenset[str] = frozenset()  # tags with no parents beyond those required or oriented

    def masks(self, tags: Sequence[str]) -> tuple[Mask, Mask]:
        """The required and the allowed links, by effect and cause. Required ones pass through tags without data."""
        if clashes := self.required & self.forbidden:
            raise QueryError("The link {} → {} is both required and forbidden; keep one.".format(*min(clashes)))
        places = {tag: place for place, tag in enumerate(tags)}
        if self.closed and self.required and self.closed.isdisjoint(tags):
            raise QueryError(f"No node of the graph is a tag of the data; name its nodes like {tags[0]}.")

        def mask(pairs: Pairs) -> Mask:
            found = np.zeros((len(tags), len(tags)), bool)
            for cause, effect in pairs:
                if cause in places and effect in places and cause != effect:
                    found[places[effect], places[cause]] = True
            return found

        oriented, forbidden = mask(self.oriented), mask(self.forbidden)
        required = mask(self._bridged(set(tags))) & ~forbidden
        unbounded = np.array([[tag not in self.closed] for tag in tags]) & ~required.T
        return required, required | ((unbounded | oriented) & ~forbidden & ~oriented.T)

    def _bridged(self, tags: set[str]) -> Pairs:
        causes = defaultdict(set)
        for cause, effect in self.required:
            causes[effect].add(cause)
        pairs: set[tuple[str, str]] = set()
        for effect in tags:
            reached, fresh = set[str](), causes[effect]
            while fresh:
                reached |= fresh
                fresh = {cause for hidden in fresh - tags for cause in causes[hidden]} - reached
            pairs.update((cause, effect) for cause in reached & tags)
        return frozenset(pairs)
