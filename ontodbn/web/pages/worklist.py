"""The worklist: open cases by risk, and then the other machines by their state."""

from typing import Any, Literal

from ontodbn.kb import Case
from ontodbn.kb.board import Board, Machine
from ontodbn.kb.roster import natural, roster
from ontodbn.kb.sightings import State
from ontodbn.web.context import service
from ontodbn.web.pages.paging import Listing, Paging
from ontodbn.web.pages.views import Data, page
from ontodbn.wording import listing

PAGE_SIZE = 20


class Choice(Listing):
    state: State | Literal["closed"] | None = None
    search: str = ""


@page("/", "worklist.html")
def worklist(query: Choice) -> Data:
    model, closed = service().model.compiled, query.state == "closed"
    with service().kb.database.reading() as connection:
        board = Board(connection, model, query.search)
        counts = board.counts()
        covered, counts["case"] = counts["case"], board.count_cases(False)
        ended = board.count_cases(True) if closed or not query.search else None  # a search would read the whole history
        shown = {state: count for state, count in counts.items() if query.state in (None, state)}
        paging = Paging.of(query.page, (ended or 0) if closed else sum(shown.values()), PAGE_SIZE)
        cases = board.cases(closed, PAGE_SIZE, paging.offset) if closed or "case" in shown else []
        machines, offset = list[Machine](), max(paging.offset - shown.pop("case", 0), 0)
        for state, count in shown.items():
            if offset < count and (room := PAGE_SIZE - len(cases) - len(machines)):
                machines += board.machines(state, room, offset)
            offset = max(offset - count, 0)
        overdue = {name for name, each in board.named({case.asset for case in cases}).items() if each.overdue}
        health = service().health()
    return {
        "counts": {**counts, "closed": ended},
        "machines_in_cases": covered,
        "cases": [summary(case) | {"overdue": case.asset in overdue and not closed} for case in cases],
        "machines": machines,
        "paging": paging,
        "silenced": service().kb.silences.count(),
        "health": health,
        "model_errors": len(service().serving.errors),
        "_query": query,
    }


def summary(case: Case) -> dict[str, Any]:
    """A case in a line. `fault` is named only when it is at least half likely."""
    model, likely = service().model.compiled, min(case.probability, case.label_probability) >= 0.5
    found = (model.elements[model.network.index[n]].label if n in model.network.index else n for n in case.found)
    kept = "number", "asset", "status", "outcome", "since", "cleared_at", "closed_at", "probability", "risk", "signs"
    return {key: getattr(case, key) for key in kept} | {
        "asset_label": roster(model).label(case.asset),
        "covers": sorted(set(case.machines) - {case.asset, ""}, key=natural),
        "fault": case.label if likely else None,
        "best_guess": case.label,
        "best_guess_probability": case.label_probability,
        "found": listing(list(found)),
        "next_step": _next_step(case),
    }


def _next_step(case: Case) -> str:
    if case.status == "closed":
        return ""
    if case.status == "ordered":
        work = listing([action["label"] for action in case.actions], 2) or "do the work"
        return "close it out" if case.cleared_at else f"{work}, then close it out"
    if case.cleared_at:
        return "find out why, and close it"
    return case.brief_step or ("decide on the work" if case.probability >= 0.5 else "watch it, or close it")
