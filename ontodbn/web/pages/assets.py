"""One asset: a site, a machine or a part. A site shows its machines, and leaves their readings to their own pages."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from flask.typing import ResponseReturnValue

from ontodbn.compiler import Compiled
from ontodbn.errors import NotFoundError, QueryError, sentence_end, suggest
from ontodbn.kb import Case
from ontodbn.kb.board import Board
from ontodbn.kb.machines import seconds
from ontodbn.kb.roster import natural, roster
from ontodbn.kb.sightings import Sighting
from ontodbn.ontology import ODB, RDF, Resource
from ontodbn.service.reports import report
from ontodbn.signals.measurements import Measurement
from ontodbn.signals.waveforms import Waveform
from ontodbn.web.context import account, service
from ontodbn.web.pages.paging import PageNumber, Paging, paged
from ontodbn.web.pages.spectra import recorded_at
from ontodbn.web.pages.trends import POINTS, chart, limits_on
from ontodbn.web.pages.views import Data, Fields, action, done, page
from ontodbn.web.pages.worklist import summary

PERIODS = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}  # in days
MOST_CASES, PARTS, READINGS, HISTORY = 10, 25, 12, 10  # on one page


class Choice(Fields):
    period: Literal["day", "week", "month", "quarter", "year"] = "month"
    parts: PageNumber = 1
    readings: PageNumber = 1
    history: PageNumber = 1


class Report(Fields):
    finding: str = ""  # NAME=STATE
    note: str = ""


@page("/assets/<path:name>", "asset.html")
def asset(name: str, query: Choice) -> Data:
    model = service().model.compiled
    node, plant, known = _asset(model, name), model.plant, roster(model)
    inside = model.parts_of(name)
    machine = plant.machine(node)
    is_site = not any(model.ontology.is_a(each, ODB.Equipment) for each in plant.wholes(node)) and any(
        plant.machine(each) != machine for each in inside
    )
    machines = {machine, *(plant.machine(each) for each in inside if is_site)}
    own = {node} if is_site else inside
    nodes = [each for each in model.on_machine.get(machine, ()) if model.elements[each].asset in own]
    detectors, iris = known.detectors.get(machine, []), {each.value for each in own}
    measured = [each for each in service().intake.catalogue.on(name) if each.asset in iris] if model.detectors else []
    parts = sorted(map(plant.name, model.ontology.objects(node, ODB.hasPart)), key=natural)
    parts, by_parts = paged(parts, query.parts, PARTS, "parts")
    measured, by_readings = paged(measured, query.readings, READINGS, "readings")
    names = {spelling for each in map(plant.name, inside) for spelling in (each, known.label(each))}
    with service().kb.database.reading() as connection:
        board = Board(connection, model)
        states, sightings = board.named([machine, *parts]), board.sightings(machine)
        cases = board.cases_on(machines, MOST_CASES)
        by_history = Paging.of(query.history, board.count_history(machines, names), HISTORY, "history")
        history = board.history(machines, names, HISTORY, by_history.offset)
        shown = {model.elements[each].name for each in nodes}
        return {
            "name": name,
            "label": known.label(name),
            "types": _types(model, node),
            "within": _within(model, node),
            "machine": states.get(machine),
            "parts": [
                {"name": each, "label": known.label(each), "machine": states.get(each)}
                | {"types": _types(model, model.assets[each]) if each in model.assets else []}
                for each in parts
            ],
            "cases": list(map(summary, cases)),
            "symptoms": _symptoms(model, nodes, sightings, cases),
            "spectra": [
                {"detector": each.name, "label": model.elements[model.network.index[each.variable]].label, "at": at}
                for each in detectors
                if each.variable in shown and (at := recorded_at(each))
            ],
            "history": [{"case": summary(each)} if isinstance(each, Case) else {"order": each} for each in history],
            "paging": {"parts": by_parts, "readings": by_readings, "history": by_history},
            "period": query.period,
            "_periods": PERIODS,
            "_waveforms": {each.key for each in measured if isinstance(each, Waveform)},
            "_is_site": is_site,
            **_readings(board, model, machine, measured, sightings, PERIODS[query.period]),
        }


@action("/assets/<path:name>", "technician", asset)
def report_symptom(name: str, form: Report) -> ResponseReturnValue:
    model, (variable, _, state) = service().model.compiled, form.finding.partition("=")
    _asset(model, name)
    if variable not in model.network.index or service().model[variable].asset not in model.parts_of(name):
        raise QueryError(f"That is no symptom of {name}; choose one from the list.")
    if case := report(service().kb, model, variable, state, account().name, form.note):
        return done(f"Your report is in case {case.number}.", "pages.case", number=case.number)
    return done("Your report is stored. It opens no case.", "pages.asset", name=name)


def _asset(model: Compiled, name: str) -> Resource:
    if name not in model.assets:
        raise NotFoundError(f"The model has no asset {name!r}; {sentence_end(suggest(name, sorted(model.assets)))}")
    return model.assets[name]


def _types(model: Compiled, node: Resource) -> list[str]:
    """The narrowest of its classes."""
    types = [each for each in model.ontology.objects(node, RDF.type) if "//www.w3.org/" not in each.value]
    narrowest = (each for each in types if not any(model.plant.is_narrower(other, each) for other in types))
    return sorted(map(model.ontology.label, narrowest))


def _within(model: Compiled, node: Resource) -> list[str]:
    """What contains it, the largest first."""
    around = model.ontology.subjects(ODB.contains, node)
    return list(
        map(model.plant.name, sorted(around, key=lambda each: len(model.ontology.subjects(ODB.contains, each))))
    )


def _symptoms(
    model: Compiled, nodes: Sequence[int], sightings: dict[str, Sighting], cases: Sequence[Case]
) -> list[dict[str, Any]]:
    """Flagged ones first, and those never observed last. An answer in an open case outweighs a detector."""
    answers, symptoms = {name: each for case in cases for name, each in case.answers.items()}, []
    for element in (model.elements[node] for node in nodes if model.elements[node].kind == "symptom"):
        symptom: dict[str, Any] = {"name": element.name, "label": element.label, "state": None, "flagged": False}
        symptom |= {"states": element.term.states, "normal": element.term.normal, "time": None, "text": ""}
        if isinstance(answer := answers.get(element.name), str):
            symptom |= {"state": answer, "flagged": answer != element.term.normal, "text": "reported by a person"}
        elif seen := sightings.get(element.name):
            finding = seen.finding or {}
            text = finding.get("text", "").partition(": ")[2] if seen.sensed else "reported by a person"
            state = finding.get("flag") or finding.get("state")
            symptom |= {"state": state, "flagged": seen.flagged, "text": seen.why or text, "time": seen.time}
        symptoms.append(symptom)
    return sorted(symptoms, key=lambda each: (not each["flagged"], not each["state"]))


def _readings(
    board: Board, model: Compiled, machine: str, measured: list[Measurement], sightings: dict[str, Sighting], days: int
) -> Data:
    """Where nothing was read in the period up to now, the trends end with the last reading."""
    if not measured:
        return {"readings": [], "trends": []}
    intake, latest = service().intake, service().kb.readings.latest(measured)
    judged = {key: why for each in sightings.values() for key, why in each.faulty.items()}
    judged |= dict.fromkeys(board.overdue([each.key for each in measured]), "is overdue")
    readings = [
        vars(each)
        | ({"quality": judged[each.measurement]} if each.value is not None and each.measurement in judged else {})
        for each in latest
    ]
    span, newest = days * 86_400, max((each.time for each in latest if each.time), key=seconds, default=None)
    if newest is None:
        return {"readings": readings, "trends": []}
    end = seconds(newest) if seconds(newest) < time.time() - span else max(time.time(), seconds(newest))
    start = datetime.fromtimestamp(end - span, UTC if datetime.fromisoformat(newest).tzinfo else None)
    repairs = board.repairs(machine, start.astimezone(UTC).isoformat())
    trends = [intake.history(each.key, start, points=POINTS) for each in measured]
    limits = [limits_on(each, roster(model).detectors.get(machine, ()), trend) for each, trend in zip(measured, trends)]
    return {
        "readings": readings,
        "trends": [vars(trend) | {"limits": own} for trend, own in zip(trends, limits)],
        "repairs": [{"case": each.number, "time": each.closed_at} for each in repairs],
        "_charts": [chart(trend, own, repairs, end - span, end) for trend, own in zip(trends, limits)],
    }
