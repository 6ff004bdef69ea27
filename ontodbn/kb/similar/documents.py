"""Cases and work orders as documents: what is searched in each, and what a hit says of it."""

import json
import sqlite3
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ontodbn.kb.case import Case, read_case
from ontodbn.kb.events import SYSTEM, read_events
from ontodbn.kb.orders import WorkOrder
from ontodbn.kb.similar.terms import finding_term, in_words, local, text_terms
from ontodbn.wording import listing

Kind = Literal["case", "order"]
_OUTCOMES = {
    None: "Not closed",
    "confirmed": "Confirmed",
    "different": "A different fault",
    "nothing": "Nothing found",
    "uninspected": "Not inspected",
}


@dataclass(frozen=True, kw_only=True)
class Summary:
    kind: Kind
    id: str  # a case's number, or an order's id in its own system
    asset: str
    time: str  # when it began
    title: str
    status: str
    outcome: str | None  # a case's
    found: list[str]  # a case's faults by name, or an order's cause
    ending: str  # how it ended, in words


@dataclass(frozen=True)
class Document:
    summary: Summary
    counts: Mapping[str, int]
    words: Mapping[str, str]  # how a case spells each term, for searches like it


class Documents:
    """Reads documents by their numbers in the index, within one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._diagnosis, self._record = "", dict[str, Any]()  # the last one read, which a plant's cases share

    def __getitem__(self, document: int) -> Document:
        number, is_order = divmod(document, 2)
        if not is_order:
            return self._of_case(read_case(self._connection, number))
        (record,) = self._connection.execute("SELECT record FROM work_order WHERE number = ?", [number]).fetchone()
        return _of_order(WorkOrder(**json.loads(record)))

    def _of_case(self, case: Case) -> Document:
        if case.diagnosis != self._diagnosis:
            row = self._connection.execute("SELECT record FROM diagnosis WHERE iri = ?", [case.diagnosis]).fetchone()
            self._diagnosis, self._record = case.diagnosis, json.loads(zlib.decompress(row[0]))
        answers = case.answers
        signs = {
            each["name"]: each["text"].partition(": ")[0].removesuffix(" is present")  # without its readings
            for each in self._record["findings"]
            if each["name"] in case.findings or (each["name"] in answers and each["abnormal"])
        }
        signs = {name: in_words([name]) for name in case.findings} | signs
        labels = {each["name"]: each["label"] for each in self._record["faults"] if each["name"] in case.found}
        found = [labels.get(name, name) for name in case.found]
        actions = [action["label"] for action in case.actions]
        events = [each for each in read_events(self._connection, "case_number = ?", case.number) if each.by != SYSTEM]
        closing = [each.note for each in events if each.kind == "closed" and case.outcome][-1:]
        ending = {_OUTCOMES[case.outcome]: listing(found), "Ordered": listing(actions), "Note": "".join(closing)}
        summary = Summary(
            kind="case",
            id=str(case.number),
            asset=case.asset,
            time=case.since,
            title=case.label or case.conclusion,
            status=case.status,
            outcome=case.outcome,
            found=list(case.found),
            ending=_sentences(ending) if found else f"{_OUTCOMES[case.outcome]}. {_sentences(ending)}".strip(),
        )
        # The conclusion's label, without the words and percentages that all conclusions have.
        text = " ".join([case.asset, summary.title, *signs.values(), *found, *actions])
        unlabelled = in_words(name for name in (*signs, *case.faults, *case.found) if local(name) in text)
        text = " ".join([text, unlabelled, *(each.note for each in events)])
        terms = [*map(finding_term, signs), *text_terms(text)]
        return Document(summary, Counter([term for term, _ in terms]), dict(terms))


def _of_order(order: WorkOrder) -> Document:
    summary = Summary(
        kind="order",
        id=order.id,
        asset=order.asset,
        time=order.opened or order.closed,
        title=order.description or order.problem or order.notes[:200],
        status=order.status,
        outcome=None,
        found=order.cause.splitlines(),
        ending=_sentences({"Problem": order.problem, "Cause": order.cause, "Remedy": order.remedy})
        or _sentences({"Note": order.notes[:200] + "…" * (len(order.notes) > 200), "Status": order.status}),
    )
    texts = (order.id, order.asset, order.description, order.notes, order.problem, order.cause, order.remedy)
    return Document(summary, Counter([term for term, _ in text_terms(" ".join(texts))]), {})


def _sentences(parts: Mapping[str, str]) -> str:
    return " ".join(f"{name}: {'; '.join(text.rstrip('.').splitlines())}." for name, text in parts.items() if text)
