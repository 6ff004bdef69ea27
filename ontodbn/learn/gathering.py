"""Everything that there is to learn from."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias, TypedDict

from ontodbn.compiler import Compiled
from ontodbn.errors import QueryError, sentence_end, suggest
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.orders import WorkOrder
from ontodbn.learn.case_tables import Recorded, add_table, file_name
from ontodbn.learn.history import add_history
from ontodbn.learn.repairs import add_repairs
from ontodbn.learn.samples import Gathered
from ontodbn.signals.recordings import listed

if TYPE_CHECKING:
    from ontodbn.signals.reader import Source

Tables: TypeAlias = "Source | Sequence[Source] | None"
WEEK = 168.0


class Data(TypedDict, total=False):
    truth: str | None  # the column that lists the faults found
    recorded: Recorded  # which periods the tables hold
    inspected: bool  # whether a fault that a row leaves out is absent, or else unknown
    kb: KnowledgeBase | str | PathLike[str] | None
    orders: Iterable[WorkOrder]
    hours: float | Mapping[str, float] | None  # the running time that the repairs cover: of every machine, or by name
    period: float  # the hours that one case stands for


def gather(
    model: Compiled,
    tables: Tables,
    on_progress: Callable[[float], None],
    truth: str | None = None,
    recorded: Recorded = "auto",
    inspected: bool = False,
    kb: KnowledgeBase | str | PathLike[str] | None = None,
    orders: Iterable[WorkOrder] = (),
    hours: float | Mapping[str, float] | None = None,
    period: float = WEEK,
) -> Gathered:
    gathered, orders, machines = Gathered(), list(orders), sorted({model.machines[node] for node in model.faults})
    if tables is None and kb is None and not orders:
        raise QueryError("There is nothing to learn from; give a table of cases, a knowledge base or work orders.")
    running = dict(hours) if isinstance(hours, Mapping) else {} if hours is None else dict.fromkeys(machines, hours)
    if unknown := sorted(running.keys() - set(machines)):
        raise QueryError(f"The model has no machine {unknown[0]!r}; {sentence_end(suggest(unknown[0], machines))}")
    for each in (period, *running.values()):
        if not 0 < each < math.inf:
            raise QueryError(f"{each!r} is no running time or period; give hours above 0.")
    read = set[str]()
    for source in () if tables is None else listed(tables):
        add_table(own := Gathered(), model, source, truth, recorded, inspected)
        if (content := (name := file_name(source)).partition("SHA-256")[2]) in read:
            gathered.notes.append(f"{name} was given twice, and counts once.")
            continue
        read.update(filter(None, [content]))
        gathered = Gathered(gathered.samples + own.samples, gathered.sources + own.sources, gathered.notes + own.notes)
    cases = []
    if kb is not None:
        kb = kb if isinstance(kb, KnowledgeBase) else KnowledgeBase(kb)
        with kb.database.reading():
            cases, orders = kb.cases.find("all", order="newest"), [*kb.orders.all(), *orders]
            add_history(gathered, model, kb, cases, period, running, on_progress)
    add_repairs(gathered, model, orders, cases, running, period)
    return gathered
