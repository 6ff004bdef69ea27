"""Join the changes of a live feed that are one event.

Tags with times of their own come, go and rise one by one, and a thousand of them need not be a thousand diagnoses.
"""

from collections.abc import Iterable, Iterator

from ontodbn.diagnosis.monitoring import Change
from ontodbn.service.arrivals import instant
from ontodbn.signals.samples import LATEST
from ontodbn.signals.series import SECOND


def joined(changes: Iterable[Change]) -> Iterator[Change]:
    """A change of flag joins those within a second of it, and lost or regained readings join whatever comes next.

    Two changes of one variable stay apart, so that no flag goes unrecorded.
    """
    held, until = None, LATEST
    for change in changes:
        moment = instant(change.diagnosis.time or "")[0]
        if held and moment < until and _are_apart(held, change):
            held = _both(held, change)
        else:
            if held:
                yield held
            held, until = change, LATEST
        if change.raised or change.cleared or not change.variables:
            until = min(until, moment + SECOND)
    if held:
        yield held


def _are_apart(first: Change, second: Change) -> bool:
    return first.variables.isdisjoint(second.variables) and first.raised.keys().isdisjoint(second.diagnosis.unknown)


def _both(first: Change, second: Change) -> Change:
    one, other = first.diagnosis.focus, second.diagnosis.focus
    return Change(
        second.diagnosis.focused_on(None if one is None or other is None else one | other),
        first.raised | second.raised,
        first.cleared + second.cleared,
        first.lost | second.lost,
        first.regained + second.regained,
        first.concerns | second.concerns,
    )
