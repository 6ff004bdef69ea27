"""Samples from work orders: how often each fault was repaired in a known running time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.errors import QueryError
from ontodbn.kb.case import Case
from ontodbn.kb.orders import WorkOrder, order_key
from ontodbn.learn.history import HOUR, instant
from ontodbn.learn.samples import Gathered, Sample
from ontodbn.wording import counted, listing

CANCELLED = re.compile(r"(?i)\b(can|cancell?ed|dlfl|void|rejected|duplicate)\b|取消")


def once_each(orders: Iterable[WorkOrder]) -> list[WorkOrder]:
    """A later order replaces an earlier one with its id, unless they name different sites."""
    sites: dict[str, dict[str, WorkOrder]] = defaultdict(dict)
    for order in orders:
        known, site = sites[order_key(order.id)], order_key(order.site)
        if site:
            known.pop("", None)
        known[next(iter(known)) if not site and len(known) == 1 else site] = order
    return [order for known in sites.values() for order in known.values()]


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold()).lstrip("0")


def _repaired(model: Compiled, orders: Sequence[WorkOrder]) -> tuple[dict[int, list[str]], list[WorkOrder]]:
    """When each fault was repaired, and the orders that name none. Free text is not searched: it may deny a fault."""
    faults: dict[tuple[str | None, str], set[int]] = defaultdict(set)
    for node in model.faults:
        element = model.elements[node]
        wholes = model.plant.wholes(element.asset) if element.asset else ()
        places: list[str | None] = [
            text for each in wholes for text in (model.plant.name(each), model.ontology.label(each))
        ]
        for place in places or [None]:
            for name in (element.term.name, element.term.label):
                faults[place and _plain(place), _plain(name)].add(node)
        faults[None, _plain(element.name)].add(node)
    repaired, others = defaultdict(list), []
    for order in orders:
        words = [_plain(each) for each in re.split(r"[\n;]", f"{order.cause}\n{order.problem}") if each]
        named = (faults.get((place, word), ()) for word in words for place in (_plain(order.asset), None))
        if not (nodes := {node for each in named if len(each) == 1 for node in each}):
            others.append(order)
        for node in nodes:
            repaired[node].append(order.opened or order.closed)
    return repaired, others


def add_repairs(
    into: Gathered,
    model: Compiled,
    orders: Sequence[WorkOrder],
    cases: Sequence[Case],
    hours: Mapping[str, float],
    period: float,
) -> None:
    """A fault was present in one period for each repair. One that is never named may go by another name, and stays."""
    live = [order for order in once_each(orders) if not CANCELLED.search(order.status)]
    repaired, others = _repaired(model, live)
    if live:
        into.sources.append(f"{counted(len(live), 'work order')}, of which {len(live) - len(others):,} name a fault.")
    if others:
        examples = listing(
            list(dict.fromkeys(f"{each.cause or each.problem!r} on {each.asset!r}" for each in others)), 4
        )
        into.notes.append(
            f"The cause and asset of {counted(len(others), 'work order')} are no fault of the model: {examples}."
        )
    if repaired and not hours:
        into.notes.append("Work orders give priors only with the running time that they cover; give the hours.")
    counts = {node: len(times) for node, times in repaired.items()}
    for case in cases:
        start, end = instant(case.since) - period * HOUR, instant(case.observed_at or case.since) + period * HOUR
        for node in (model.network.index[name] for name in case.found if name in model.network.index):
            ordered = any(not time or start <= instant(time) <= end for time in repaired.get(node, ()))
            counts[node] = counts.get(node, 0) + (not ordered)
    named = {model.elements[node].term for node in counts}
    for node in model.faults:
        if (element := model.elements[node]).term in named and (machine := model.machines[node]) in hours:
            count, periods = counts.get(node, 0), hours[machine] / period
            if count > periods:
                raise QueryError(
                    f"{element.name} has {counted(count, 'repair')} in {periods:.3g} periods;"
                    " give more hours, or a shorter period."
                )
            normal = np.array(element.term.states) == element.term.normal
            weights, shares = np.array([normal, *[~normal] * count], float), np.array([periods - count, *[1] * count])
            into.samples.append(Sample([element.name], weights, shares, given=model.network.variables[node].parents))
    if hours:
        total = f"{sum(hours.values()):,.0f} hours on {counted(len(hours), 'machine')}"
        into.sources.append(f"Stated running time: {total}, in periods of {period:g} hours.")
