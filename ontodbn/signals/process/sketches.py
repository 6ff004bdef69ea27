"""What of a trace is worth drawing and keeping: the tags on its paths, causes first, over the rows around the onset."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ontodbn.signals.process.blocks import Floats

if TYPE_CHECKING:
    from ontodbn.signals.process.traces import Trace

MOST_TAGS, ROWS_BEFORE, MOST_ROWS = 14, 120, 360


def sketch(trace: "Trace") -> dict[str, Any]:
    """An onset is given as a share of the width."""
    onsets = {cause.tag: cause.onset for cause in trace.ranking}
    centre = next((row for row in (trace.onset, *map(onsets.get, trace.sensors)) if row is not None), len(trace.times))
    stop = min(max(centre - ROWS_BEFORE, 0) + MOST_ROWS, len(trace.times))
    start, tags = max(stop - MOST_ROWS, 0), _in_order(trace)
    rows = []
    for tag in tags[:MOST_TAGS]:
        roles = _roles(trace, tag)
        onset = onsets.get(tag) if {"root cause", "possible cause", "dead sensor"} & set(roles) else None
        onset = trace.onset if onset is None else onset
        trend = {name: _plain(values[start:stop]) for name, values in trace.trend(tag)._asdict().items()}
        share = (onset - start) / max(stop - start - 1, 1) if onset is not None and start <= onset < stop else None
        rows.append({"tag": tag, "roles": roles, "onset": share, **trend})
    links = [
        {"cause": cause, "effect": effect, "doubtful": (cause, effect) in trace.unoriented}
        for cause, effect in trace.steps
        if {cause, effect} <= set(tags[:MOST_TAGS])
    ]
    ends = {"start": trace.when(start), "end": trace.when(stop - 1)}
    return {"rows": rows, "links": links, "left_out": len(tags[MOST_TAGS:]), **ends}


def _in_order(trace: "Trace") -> list[str]:
    """The best path unbroken from the top, with each other one just above the tag at which it joins."""
    tags: list[str] = []
    for path in trace.paths:
        joint = next((tags.index(tag) for tag in path if tag in tags), len(tags))
        tags[joint:joint] = [tag for tag in path if tag not in tags]
    unreached = [] if trace.root in tags else [trace.root]
    return list(dict.fromkeys(filter(None, [*unreached, *tags, trace.target, *trace.sensors])))


def _roles(trace: "Trace", tag: str) -> list[str]:
    roles = {
        "root cause": tag == trace.root,
        "possible cause": tag not in (trace.root, trace.target) and any(path[0] == tag for path in trace.paths),
        "target": tag == trace.target,
        "dead sensor": tag in trace.sensors,
    }
    return [role for role, holds in roles.items() if holds]


def _plain(values: Floats) -> list[float | None]:
    copies = 1 + (len(values) == 1)  # so that a single row is drawn as a level
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values.tolist() * copies]
