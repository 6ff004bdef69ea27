"""A symptom that a person has seen, diagnosed with all else that is known around it."""

from dataclasses import replace

from ontodbn.compiler import Compiled
from ontodbn.diagnosis.records import recall
from ontodbn.kb import Case, KnowledgeBase
from ontodbn.kb.board import Board
from ontodbn.kb.case import save_case
from ontodbn.kb.events import log_event


def report(kb: KnowledgeBase, model: Compiled, name: str, state: str, by: str, note: str = "") -> Case | None:
    """The case that it opens or continues. There it counts as an answer, so that later readings do not drop it."""
    part = model.around([name])
    machine = part.machines[part.network.index[name]]
    with kb.database.writing() as connection:
        board = Board(connection, model)
        findings = [
            each.finding
            for other in board.named(part.on_machine).values()
            for each in board.sightings(other.name).values()
            if each.finding and (not other.overdue or other.state == "case")
        ]
        earlier = {"findings": [each for each in findings if each["name"] != name], "request": {"withdrawn": []}}
        earlier["unknown"] = {name: ""}  # which keeps the diagnosis to this part of the plant
        kb.add(recall(model, earlier).assume({name: state}))
        if not (cases := board.cases_on([machine], 100)):
            log_event(connection, "reported", by, note, findings={name: state})
            return None
        case = next((each for each in cases if name in each.findings), cases[0])
        return save_case(
            connection, replace(kb.cases.check(case.number, {name: state}, (), by, note), status=case.status)
        )
