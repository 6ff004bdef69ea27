"""Acknowledge or shelve a symptom, mark a sensor as bad, and take each back."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ontodbn.compiler import Compiled
from ontodbn.errors import ConflictError, NotFoundError, QueryError, sentence_end, suggest
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.case import read_cases, save_case
from ontodbn.kb.diagnoses import Entry
from ontodbn.kb.episodes import nodes_named
from ontodbn.kb.events import SYSTEM, log_event, now
from ontodbn.kb.filing import WITH_FINDING, file_entry, with_answers
from ontodbn.kb.silences import Kind, Silence, begin, end, read_silences
from ontodbn.service.arrivals import plant_time
from ontodbn.service.intake import Intake
from ontodbn.signals.samples import EARLIEST, LATEST
from ontodbn.wording import printable

LONGEST = timedelta(days=366)


class Silencing:
    """Each step is an event with who acts, by default this program's user. A time without a zone is the server's."""

    def __init__(self, kb: KnowledgeBase, intake: Intake, model: Callable[[], Compiled]) -> None:
        self._kb, self._intake, self._model = kb, intake, model

    def acknowledge(self, name: str, reason: str, until: datetime, by: str | None = None) -> Silence:
        """Show a symptom as seen, until then or until its flag falls. It is still evidence, and still opens cases."""
        return self._silence("acknowledged", name, reason, until, by)

    def shelve(self, name: str, reason: str, until: datetime, by: str | None = None) -> Silence:
        """Keep a symptom from opening a case until then. It is still evidence."""
        return self._silence("shelved", name, reason, until, by)

    def mark_bad(self, tag: str, reason: str, by: str | None = None) -> Silence:
        """Make a measurement unknown to every detector, from its newest reading on, and diagnose its part again."""
        key = (measurement := self._intake.catalogue.named(tag)).key
        with self._kb.database.writing() as connection:
            if any(each.kind == "bad" for each in self._kb.silences.find(key)):
                raise ConflictError(f"{key} is already marked as bad; mark it as good first.")
            stored = self._kb.readings.find([measurement]).get(key)
            first = min(stored.last, plant_time(now(), stored.zoned)) if stored else EARLIEST
            silence = begin(connection, "bad", key, by, reason, spans=[(first, LATEST)])
            for told in self._intake.reconsider(key, first if stored else LATEST).diagnoses[-1:]:
                self._revise_cases(connection, silence, f"urn:uuid:{told.id}")
        return silence

    def take_back(self, kind: Kind, name: str, by: str | None = None, note: str = "", mistaken: bool = False) -> None:
        """A sensor counts again from its next reading, or if the mark was `mistaken` as if it had never been bad."""
        with self._kb.database.writing() as connection:
            if kind == "bad":
                self._mark_good(connection, self._intake.catalogue.match(name)[0] or name, by, note, mistaken)
            else:
                end(connection, kind, name, by, note)
                if kind == "shelved":
                    self._open_case(connection, name)

    def expire(self) -> None:
        """End those whose time is up."""
        due = "ended_at IS NULL AND until <= ?"
        with self._kb.database.reading() as connection:
            if not read_silences(connection, due, now()):
                return
        with self._kb.database.writing() as connection:
            for each in read_silences(connection, due, now()):
                self.take_back(each.kind, each.name, SYSTEM, "It expired.")

    def _silence(self, kind: Kind, name: str, reason: str, until: datetime, by: str | None) -> Silence:
        model, present = self._model(), datetime.fromisoformat(now())
        if name not in model.network.index:
            near = suggest(name, (each.name for each in model.elements if each.kind != "condition"))
            raise NotFoundError(f"The model has no symptom {printable(name)!r}; {sentence_end(near)}")
        if model.elements[model.network.index[name]].kind == "condition":
            raise QueryError(f"{name} is a condition, which raises no flag; choose a symptom.")
        if abs(until.year - present.year) > 2 or not present < until.astimezone(UTC) <= present + LONGEST:
            raise QueryError("The expiry must lie in the future, and at most a year ahead.")
        with self._kb.database.writing() as connection:
            expiry, node = until.astimezone(UTC).isoformat(), nodes_named(model, [name])[name]
            return begin(connection, kind, name, by, reason, expiry, node)

    def _open_case(self, connection: sqlite3.Connection, name: str) -> None:
        """For a symptom that is still flagged, and in no case."""
        if name not in (model := self._model()).network.index:
            return
        query = "SELECT diagnosis FROM raised_flag WHERE node = ?1 AND ?1 NOT IN (SELECT node FROM case_finding)"
        if not (row := connection.execute(query, [nodes_named(model, [name])[name]]).fetchone()):
            return
        record = self._kb.diagnoses.get(row[0])
        reported = not any(each["name"] == name and each.get("detector") for each in record["findings"])
        if reported and any(name in self._kb.cases.get(number).findings for number in record["cases"]):
            return  # a person's report ends with the case that dealt with it
        try:
            entry = Entry(self._kb.diagnoses.reproduce(row[0], model))
        except QueryError:  # the model has changed, and no longer takes these findings
            entry = Entry(self._kb.diagnoses.reproduce(row[0]))
        # The case begins now, whichever one covered the readings' time, and other cases stay as they are.
        entry.time, entry.calm, entry.unknown = None, set(), set()
        entry.episodes = [episode for episode in entry.episodes if name in episode.findings]
        file_entry(connection, self._kb.diagnoses, entry)

    def _revise_cases(self, connection: sqlite3.Connection, silence: Silence, diagnosis: str) -> None:
        """Those that rested on a bad sensor follow the diagnosis without it. Unknown is not well, so they stay open."""
        model, unknown = self._model(), self._kb.diagnoses.get(diagnosis)["unknown"]
        reading = {each.variable for each in model.detectors if any(m.key == silence.name for m in each.measurements)}
        lost = nodes_named(model, reading.intersection(unknown))
        for case in read_cases(connection, WITH_FINDING, json.dumps(list(lost.values()))):
            log_event(connection, "noted", silence.by, f"Marked {silence.name} as bad: {silence.reason}", case)
            if case.basis != diagnosis:
                case = replace(case, basis=diagnosis)
                save_case(connection, with_answers(connection, self._kb.diagnoses, case, None, always=True))

    def _mark_good(self, connection: sqlite3.Connection, key: str, by: str | None, note: str, mistaken: bool) -> None:
        query = "SELECT number, since, spans ->> '$[0][0]' FROM silence WHERE name = ? AND kind = 'bad'"
        row = connection.execute(f"{query} AND ended_at IS NULL", [key]).fetchone()
        end(connection, "bad", key, by, note, mistaken=mistaken)
        (number, since, first), measurement = row, self._intake.catalogue.by_key.get(key)
        stored = self._kb.readings.find([measurement] if measurement else []).get(key)
        # The readings that came meanwhile stay bad, and so do those that were taken meanwhile and are still to come.
        spans = [(first, stored.last)] if stored else []
        spans.append((plant_time(since, zoned := bool(stored and stored.zoned)), plant_time(now(), zoned)))
        connection.execute(
            "UPDATE silence SET spans = ? WHERE number = ?", (None if mistaken else json.dumps(spans), number)
        )
        if mistaken and stored:
            self._intake.reconsider(key, first)
