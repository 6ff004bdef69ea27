"""Learn from normal logs which states tags take, and how soon each follows its parents."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from statistics import median

import numpy as np

from ontodbn.errors import QueryError, ReadingsError
from ontodbn.learn.processes.constraints import Constraints
from ontodbn.signals.process.logs import Changes, Log
from ontodbn.signals.process.switches import Limit, Switches
from ontodbn.signals.series import SECOND

Pair = tuple[str, str]
Context = tuple[str, ...]
FEWEST_STAYS = 3  # of some parents' states, before anything is concluded from them
MARGIN = 2  # times the longest normal stay
UNEVEN = 4  # times the usual stay
WIDENING = 0.25  # of an analog tag's normal span, on each side
PARTS = 5  # that a lone run is cut into, to see whether one part foretells another
MOST_STATES = 12
OUT_OF_STEP = 0.5  # of the time in a tag's rarer state, for which one that it follows may disagree
LEAD = 0.8  # the share of the changes that gives a link its direction
RISING = 0.95  # the share of the steps that makes a tag a counter


def fit_switches(logs: Sequence[Log], known: Constraints) -> Switches:
    if len({log.timed for log in logs}) > 1:
        raise ReadingsError("Only some of the normal runs have times; give all the same kind of time column.")
    states, ranges, free = {}, {}, []
    for tag in dict.fromkeys(tag for log in logs for tag in log.tags):
        runs = [log.tags[tag] for log in logs if tag in log.tags]
        if all(run.discrete for run in runs) or any(run.values.dtype == object for run in runs):
            parts = [set(part) for part in _parts([run.states() for run in runs])]
            seen = set().union(*parts)
            lone = sum(sum(state in part for part in parts) == 1 for state in seen)
            if len(seen) > MOST_STATES or (
                len(seen) > 2 and lone > 1
            ):  # such as a job's name, for which a new state is no news
                free.append(tag)
            else:
                states[tag] = tuple(sorted(seen))
        elif span := _range(runs):
            ranges[tag] = span
        else:
            free.append(tag)
    if known.closed and known.closed.isdisjoint(tags := [*states, *ranges, *free]):
        raise QueryError(f"No node of the graph is a tag of the data; name its nodes like {tags[0]}.")
    links, undirected, complete = sorted(known.required), [], bool(known.closed)
    if not complete:
        banned = {*known.forbidden, *(pair[::-1] for pair in (*known.oriented, *links))}
        found = list(_links(logs, [tag for tag in states if len(states[tag]) == 2], links, banned))
        links, undirected = [*links, *(pair for pair, _ in found)], [pair for pair, sure in found if not sure]
    links = sorted(set(links))
    few = {tag for tag in states if len(states[tag]) > 1}
    limits = _limits(logs, states, [(cause, effect) for cause, effect in links if {cause, effect} <= few])
    return Switches(
        states, ranges, tuple(free), tuple(links), tuple(sorted(undirected)), limits, logs[0].timed, complete
    )


def _parts(runs: list[np.ndarray]) -> list[np.ndarray]:
    return runs if len(runs) > 2 else [part for run in runs for part in np.array_split(run, PARTS) if len(part)]


def _range(runs: Sequence[Changes]) -> tuple[float, float] | None:
    """An analog tag's range, unless it is a counter or some part of the data leaves the range of the rest."""

    def widened(ends: np.ndarray) -> tuple[float, float]:
        low, high = float(ends.min()), float(ends.max())
        return low - WIDENING * (high - low), high + WIDENING * (high - low)

    steps = np.concatenate([np.diff(run.values) for run in runs])
    if len(steps) > FEWEST_STAYS and (steps > 0).mean() > RISING:
        return None
    ends = np.array([(part.min(), part.max()) for part in _parts([run.values for run in runs])])
    others = [widened(np.delete(ends, k, 0)) for k in range(len(ends))] if len(ends) > 2 else []
    return None if any(own[0] < low or own[1] > high for own, (low, high) in zip(ends, others)) else widened(ends)


def _lengths(logs: Sequence[Log], tags: Context) -> dict[Context, list[int]]:
    """How long each combination of these tags' states lasted, each time."""
    lengths = defaultdict(list)
    for stays in (log.stays(tags) for log in logs if all(tag in log.tags for tag in tags)):
        for length, *states in zip((stays.ends - stays.starts).tolist(), *stays.states):
            lengths[tuple(states)].append(length)
    return lengths


def _limits(logs: Sequence[Log], states: dict[str, Context], links: Sequence[Pair]) -> tuple[Limit, ...]:
    """The states that only ever pass, given one parent's state or those of all."""
    passing = []
    for tag in dict.fromkeys(effect for _, effect in links):
        parents = tuple(cause for cause, effect in links if effect == tag and cause != tag)
        for given in [*((parent,) for parent in parents), *[parents] * (len(parents) > 1)]:
            together = _lengths(logs, (tag, *given))
            for context, lengths in sorted(_lengths(logs, given).items()):
                if len(lengths) >= FEWEST_STAYS:
                    for state in states[tag]:
                        if 2 * MARGIN * max(stays := together.get((state, *context), [0])) < max(lengths):
                            passing.append((tag, state, tuple(zip(given, context)), stays, max(lengths)))
    # Signals are not logged at the same instant, so even a state never seen may show for as long as others do.
    least = median([max(stays) for *_, stays, _ in passing if max(stays)] or [0])

    def is_response(stays: list[int]) -> bool:
        """Long stays that are few or uneven are waits for something else."""
        return max(stays) <= UNEVEN * least or (len(stays) >= FEWEST_STAYS and max(stays) <= UNEVEN * median(stays))

    return tuple(
        Limit(tag, state, given, MARGIN * max(*stays, least) / (SECOND if logs[0].timed else 1))
        for tag, state, given, stays, available in passing
        if 2 * MARGIN * least < available and is_response(stays)
    )


def _links(
    logs: Sequence[Log], tags: Sequence[str], known: Collection[Pair], banned: Collection[Pair]
) -> Iterator[tuple[Pair, bool]]:
    """Link tags that mirror each other, from the one that changes first, and tell whether it nearly always does.

    The closest pairs come first, and none closes a loop, so that a sequence becomes a chain.
    """
    counts = {tag: sum(len(log.tags[tag].ticks) - 1 for log in logs if tag in log.tags) for tag in tags}
    found = []
    for pair in combinations([tag for tag in tags if counts[tag] >= FEWEST_STAYS], 2):
        if max(map(counts.__getitem__, pair)) <= MARGIN * min(map(counts.__getitem__, pair)) and _mirror(logs, pair):
            delays = np.concatenate([_delays(*(log.tags[tag] for tag in pair)) for log in logs if _has(log, pair)])
            after, before = (delays > 0).sum(), (delays < 0).sum()
            ways = [way for way in ((pair, pair[::-1]) if after >= before else (pair[::-1], pair)) if way not in banned]
            if ways and len(delays):
                sure = len(ways) == 1 or max(after, before) >= LEAD * len(delays)
                found.append((float(np.abs(delays).mean()), ways[0], bool(sure)))
    group = {tag: tag for pair in (*known, tags) for tag in pair}
    for length, (cause, effect), sure in [*((-1.0, pair, True) for pair in known), *sorted(found)]:
        if (joined := group[cause]) != (other := group[effect]):
            group = {tag: joined if own == other else own for tag, own in group.items()}
            if length >= 0:
                yield (cause, effect), sure


def _has(log: Log, pair: Pair) -> bool:
    return all(tag in log.tags for tag in pair)


def _mirror(logs: Sequence[Log], pair: Pair) -> bool:
    """Whether each state of either tag goes with one state of the other for most of its time."""
    time = {states: sum(lengths) for states, lengths in _lengths(logs, pair).items()}
    sides = [sorted({states[k] for states in time}) for k in (0, 1)]
    table = np.array([[time.get((first, second), 0) for second in sides[1]] for first in sides[0]], float)
    if table.shape != (2, 2):
        return False
    return bool(max(table.trace(), table[::-1].trace()) >= table.sum() - OUT_OF_STEP * table.sum(0).min())


def _delays(first: Changes, second: Changes) -> np.ndarray:
    """From each change of the first tag to the nearest of the second."""
    own, others = first.ticks[1:], second.ticks[1:]
    if not len(others):
        return others
    after = others.searchsorted(own)
    late, early = others[np.minimum(after, len(others) - 1)] - own, others[np.maximum(after - 1, 0)] - own
    return np.where(np.abs(late) <= np.abs(early), late, early)
