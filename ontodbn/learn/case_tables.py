"""Samples from a table of cases, which may hold every period, only those with an alarm, or only repairs."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from ontodbn.compiler import Compiled
from ontodbn.errors import QueryError, TableError
from ontodbn.jit import Array
from ontodbn.learn.cases import UNSEEN
from ontodbn.learn.labelled import read_known
from ontodbn.learn.samples import Gathered, Sample
from ontodbn.signals.exports import Export
from ontodbn.wording import counted

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

Recorded = Literal["auto", "always", "alarms", "repairs"]
MEANINGS = {
    "always": "recorded whatever they showed",
    "alarms": "recorded only on an alarm",
    "repairs": "repairs, which give strengths but no priors or false-alarm rates",
}
SURPRISE = 0.05


def file_name(source: object) -> str:
    """A source's name, with a hash of its content if it is a file."""
    if not isinstance(source := source.source if isinstance(source, Export) else source, str | PathLike):
        return "A table"
    with Path(source).open("rb") as content:
        return f"{Path(source).name} (SHA-256 {hashlib.file_digest(content, 'sha256').hexdigest()[:16]})"


def add_table(
    into: Gathered, model: Compiled, source: "Source", truth: str | None, recorded: Recorded, inspected: bool
) -> None:
    if recorded not in get_args(Recorded):
        raise QueryError(f"Cases cannot be recorded {recorded!r}; use one of {', '.join(get_args(Recorded))}.")
    cases, space = read_known(model, source, truth, inspected), model.network.space
    marks = {node: column for node, column in zip(model.faults, cases.truth.T) if (column != UNSEEN).any()}
    nodes = sorted({*cases.observed, *marks})
    columns = np.flatnonzero(np.isin(space.owner, nodes))
    weights = np.concatenate([chunk[:, columns] for _, chunk in cases.batches()])
    own = {node: weights[:, slice(*np.searchsorted(space.owner[columns], [node, node + 1]))] for node in nodes}
    normal = {
        node: model.normal_slots[node] - space.state_start[node] for node in nodes if model.normal_slots[node] >= 0
    }
    for node, column in marks.items():
        is_normal = np.arange(own[node].shape[1]) == normal[node]
        np.copyto(
            own[node], is_normal != (column > 0)[:, None], where=((column != UNSEEN) & (own[node] == 1).all(1))[:, None]
        )
    seen = {node: np.asarray((each < 1).any(1)) for node, each in own.items()}
    abnormal = {node: own[node].max(1) > own[node][:, place] for node, place in normal.items()}
    symptoms = {node: seen[node] for node in nodes if model.elements[node].kind == "symptom"}

    def rates(among: Mapping[int, Array | bool]) -> tuple[Array, float]:
        """Which cases have one of these abnormal, and about how often the model expects that."""
        shown, quiet = np.zeros(len(weights), bool), np.ones(len(weights))
        for node, looked in among.items():
            shown |= abnormal.get(node, False)
            quiet *= np.where(looked, model.priors.vector(node)[model.normal_slots[node] - space.state_start[node]], 1)
        return shown[filled], float(1 - quiet[filled].mean())

    filled = np.any([np.zeros(len(weights), bool), *seen.values()], 0)
    if not filled.any():
        raise TableError(f"{cases.origin}: no row holds a finding or a fault; fill some in.")
    machines = {model.machines[node] for node in nodes}
    alarmed, alarm_rate = rates(symptoms)
    faulty, fault_rate = rates(dict.fromkeys((node for node in model.faults if model.machines[node] in machines), True))
    on_alarm, told = _too_many(alarmed, alarm_rate), recorded != "auto"
    if not told:
        repairs = _too_many(faulty, fault_rate / (alarm_rate if on_alarm and alarm_rate else 1)) or (
            faulty.all() and _too_many(faulty, fault_rate)
        )
        recorded = "repairs" if repairs else "alarms" if on_alarm else "always"
    on_alarm = recorded == "alarms" or (recorded == "repairs" and bool(alarmed.all()))
    parts, used = defaultdict(list), np.zeros(len(weights), bool)
    for node in nodes:
        parts[model.parts.holding(model.elements[node].name)].append(node)
    for number, part in parts.items():
        alarms = [node for node in part if node in symptoms and on_alarm]
        rows = np.any([abnormal[node] for node in alarms] if on_alarm else [seen[node] for node in part], 0) & np.ones(
            len(weights), bool
        )
        for node in alarms:  # an alarm is up or it is not
            state = np.where(abnormal[node], own[node].argmax(1), normal[node])
            own[node][seen[node]] = np.eye(own[node].shape[1])[state[seen[node]]]
        given = [
            n
            for n in model.parts.nodes[number]
            if recorded == "repairs" and model.elements[n].kind in ("fault", "condition")
        ]
        into.samples.append(
            Sample(
                [model.elements[node].name for node in part],
                np.hstack([own[node][rows] for node in part]),
                np.ones(rows.sum()),
                np.column_stack([seen[node][rows] & (node in symptoms) for node in part]) if on_alarm else None,
                [model.elements[node].name for node in given],
                recorded == "repairs",
            )
        )
        used |= rows
    into.sources.append(f"{file_name(source)}: {counted(int(used.sum()), 'case')}, {MEANINGS[recorded]}.")
    notes = {
        f"{alarmed.mean():.0%} of the cases show an alarm and {faulty.mean():.0%} a fault, so they are taken as"
        f" {MEANINGS[recorded]}; if that is wrong, give --recorded.": not told and (symptoms or marks),
        f"Left out {counted(int((~used).sum()), 'case')} with no {'alarm' if on_alarm else 'finding'}.": not used.all(),
    }
    into.notes += [*cases.notes, *filter(notes.get, notes)]


def _too_many(shown: Array, expected: float) -> bool:
    """Whether most cases show it, and more than chance allows. A wrong yes loses information, but adds no bias."""
    from scipy.special import bdtrc

    return bool(shown.mean() > 0.5 and bdtrc(shown.sum() - 1, len(shown), min(expected, 1)) < SURPRISE)
