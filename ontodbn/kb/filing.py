"""Put each new diagnosis with the cases that it belongs to, opening and clearing them."""

import json
import sqlite3
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ontodbn.compiler import Compiled
from ontodbn.diagnosis import Diagnosis
from ontodbn.errors import QueryError
from ontodbn.kb.case import Case, read_case, read_cases, save_case
from ontodbn.kb.database import Database
from ontodbn.kb.diagnoses import Diagnoses, Entry
from ontodbn.kb.episodes import Episode, find_episodes, merged
from ontodbn.kb.events import SYSTEM, log_event, now
from ontodbn.kb.machines import note_sightings, seconds
from ontodbn.kb.silences import all_raised, all_shelved, follow_flags

QUIET = timedelta(days=1)  # without a flag, after which the next one starts another episode
LAPSE = timedelta(days=7)  # without a flag, after which a case that nobody has touched leaves the worklist
WITH_FINDING = "WHERE number IN (SELECT case_number FROM json_each(?) CROSS JOIN case_finding ON node = value)"


def file_entry(connection: sqlite3.Connection, diagnoses: Diagnoses, entry: Entry) -> None:
    episodes: dict[int, list[Episode]] = defaultdict(list)
    for episode in entry.episodes:
        if (own := _continued(connection, entry, episode)) or not all_shelved(connection, episode.findings.values()):
            episodes[(own or _opened(connection, entry, episode)).number].append(episode)
    calmed = {case.number: case for case in read_cases(connection, WITH_FINDING, json.dumps(list(entry.calm)))}
    newer = (case for case in calmed.values() if _is_before(entry.time, case.observed_at))
    follow_flags(connection, entry, still_up={iri for case in newer for iri in case.findings.values()})
    cases = calmed | {number: read_case(connection, number) for number in episodes}
    entry.insert(connection, cases.values())
    note_sightings(connection, entry.model, entry.sightings)
    for number, case in cases.items():
        if number in episodes and entry.time and timedelta() < _instant(case.since) - _instant(entry.time) <= QUIET:
            case = save_case(connection, replace(case, since=entry.time))  # late readings show that it began earlier
        if case.status == "closed" or _is_before(entry.time, case.observed_at):
            continue
        standing = {name: iri for name, iri in case.findings.items() if iri not in entry.calm and not case.cleared_at}
        case = replace(case, observed_at=entry.time or case.observed_at)
        if number in episodes:
            episode = merged(episodes[number])
            case = _told(case, episode, entry.iri)
            case = replace(case, findings=standing | episode.findings, cleared_at=None, basis=entry.iri)
            with suppress(QueryError):  # the new findings contradict the answers, and are the newer
                case = with_answers(connection, diagnoses, case, entry.model)
        elif standing:
            case = replace(case, findings=standing)
        else:
            case = replace(case, cleared_at=entry.time or entry.stored_at)
        save_case(connection, case)


def answered(diagnoses: Diagnoses, case: Case, model: Compiled | None) -> Diagnosis:
    """A case's diagnosis from its latest findings and all its answers."""
    diagnosis = diagnoses.reproduce(case.basis, model)
    return diagnosis.assume(case.answers).under(cannot=case.cannot) if case.checks else diagnosis


def with_answers(
    connection: sqlite3.Connection, diagnoses: Diagnoses, case: Case, model: Compiled | None, always: bool = False
) -> Case:
    """The case as it stands with its answers, whose diagnosis is stored."""
    if not case.checks and not always:
        return case
    entry = Entry(diagnosis := answered(diagnoses, case, model))
    entry.insert(connection, [case])
    own = [
        episode
        for episode in find_episodes(diagnosis, every=True)
        if episode.place == case.place or episode.findings.keys() & {*case.findings, *case.answers}
    ]
    if own:
        return replace(_told(case, merged(own), entry.iri), findings=case.findings)
    nothing = Episode(case.asset, case.place, case.machines, case.findings, "No finding is abnormal.", 0.0, {}, "")
    return _told(case, nothing, entry.iri)


def _told(case: Case, episode: Episode, diagnosis: str) -> Case:
    """A case follows its root cause to another machine only until work is ordered."""
    told = replace(case, **vars(episode), diagnosis=diagnosis)
    return replace(told, asset=case.asset, place=case.place) if case.status == "ordered" else told


def _instant(time: str) -> datetime:
    return (parsed := datetime.fromisoformat(time)).replace(tzinfo=parsed.tzinfo or UTC)


def _is_before(time: str | None, other: str | None, by_over: timedelta = timedelta()) -> bool:
    return bool(time and other and _instant(other) - _instant(time) > by_over)


def _continued(connection: sqlite3.Connection, entry: Entry, episode: Episode) -> Case | None:
    """The case that is under way on the episode's machine or for one of its findings, or that covered its time."""
    active = read_cases(connection, "WHERE place = ? AND +status != 'closed'", episode.place)
    active = active or read_cases(connection, WITH_FINDING, json.dumps(list(episode.findings.values())))
    begun = [each for each in active if not (each.observed_at and _is_before(entry.time, each.since, QUIET))]
    begun.sort(key=lambda each: (_instant(each.since), each.number))
    case = begun.pop() if begun else None
    if entry.time and (case is None or _is_before(entry.time, case.since)):
        case = _covering(connection, episode, entry.time) or case
    if case and case.status == "open" and _is_before(case.cleared_at, entry.time or entry.stored_at, QUIET):
        _dismiss(connection, case, "Its flags fell, and a new episode began.")
        return None
    for late in begun:  # opened by late readings, which now turn out to run on into the case
        if case and case.status != "closed" and late.number > case.number and _runs_on(late, episode):
            _dismiss(connection, late, f"It is the beginning of case {case.number}.")
            case = save_case(connection, replace(case, since=late.since))
    return case


def _runs_on(case: Case, episode: Episode) -> bool:
    return case.status == "open" and not case.cleared_at and not case.findings.keys().isdisjoint(episode.findings)


def _covering(connection: sqlite3.Connection, episode: Episode, time: str) -> Case | None:
    """A case lasts to its latest readings, and takes those of its last day that arrive only after its close-out."""
    clauses = """WHERE place = ?1 AND julianday(json_extract(record, '$.since')) <= julianday(?2)
        AND (julianday(json_extract(record, '$.observed_at')) >= julianday(?2)
            OR abs(julianday(json_extract(record, '$.closed_at')) - julianday(?2)) < 2) ORDER BY number DESC"""
    still_up = all_raised(connection, episode.findings.values())
    for case in read_cases(connection, clauses, episode.place, time):
        if case.observed_at and not _is_before(case.observed_at, time):
            return case
        same = still_up and episode.findings.keys() <= case.findings.keys()
        if same and case.closed_at and 0 <= seconds(case.closed_at) - seconds(time) <= QUIET.total_seconds():
            return case
    return None


def dismiss_lapsed(database: Database) -> None:
    """Close the cases whose flags fell long ago, if nobody has touched them and nothing was filed with them since."""
    clauses = """WHERE status = 'open' AND julianday(json_extract(record, '$.cleared_at')) < julianday(?1)
        AND NOT EXISTS (SELECT 1 FROM event WHERE case_number = cases.number AND kind != 'opened')
        AND (SELECT stored_at FROM case_diagnosis JOIN diagnosis ON diagnosis.number = diagnosis
            WHERE case_number = cases.number ORDER BY case_diagnosis.diagnosis DESC LIMIT 1) < ?1"""
    before = (_instant(now()) - LAPSE).isoformat()
    with database.reading() as connection:
        if not read_cases(connection, f"{clauses} LIMIT 1", before):
            return
    with database.writing() as connection:
        for case in read_cases(connection, clauses, before):
            _dismiss(connection, case, f"Its flags fell, and nobody took it up in {LAPSE.days} days.")


def _dismiss(connection: sqlite3.Connection, case: Case, why: str) -> None:
    save_case(connection, replace(case, status="closed", outcome="uninspected", closed_at=now()))
    log_event(connection, "closed", SYSTEM, why, case, outcome="uninspected")


def _opened(connection: sqlite3.Connection, entry: Entry, episode: Episode) -> Case:
    (number,) = connection.execute("SELECT ifnull(max(number), 0) + 1 FROM cases").fetchone()
    since = entry.time or entry.stored_at
    case = Case(number=number, iri=uuid.uuid4().urn, since=since, diagnosis=entry.iri, basis=entry.iri, **vars(episode))
    log_event(connection, "opened", SYSTEM, episode.conclusion, save_case(connection, case))
    return case
