"""Answer a search, and keep the index up to date."""

import json
import sqlite3
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from ontodbn.diagnosis import Diagnosis
from ontodbn.errors import QueryError, StorageError, sentence_end, suggest
from ontodbn.kb.backups import Progress
from ontodbn.kb.case import read_case
from ontodbn.kb.database import Database
from ontodbn.kb.similar.documents import Document, Documents, Kind, Summary
from ontodbn.kb.similar.index import Index
from ontodbn.kb.similar.scorers import DEFAULT, SCORERS, Scorer, rank
from ontodbn.kb.similar.terms import FINDING, Term, finding_term, in_words, text_terms

MOST_UNSAVED = 8  # changed documents, which a search indexes in memory so that it need not wait to write
BATCH = 4096  # documents in a transaction, between which others can write


@dataclass(frozen=True, kw_only=True)
class Hit(Summary):
    score: float  # comparable only within one search
    terms: list[str]  # the query's words that it has
    findings: list[str]  # the query's findings that it has, without their assets


class Search:
    def __init__(self, database: Database) -> None:
        self._database = database

    def __call__(
        self,
        text: str = "",
        findings: Collection[str] | Diagnosis = (),
        like: int | None = None,
        top: int = 10,
        kind: Kind | None = None,
        scorer: Scorer = DEFAULT,
    ) -> list[Hit]:
        """Cases and work orders that resemble the text, the abnormal findings and the case `like`, best first."""
        for given, known in ((scorer, SCORERS), (kind or "case", get_args(Kind))):
            if given not in known:
                raise QueryError(f"A search knows no {given!r}; {sentence_end(suggest(given, known))}")
        if top < 1:
            raise QueryError(f"A search cannot give {top} hits; ask for 1 or more.")
        if not text.strip() and not findings and like is None:
            raise QueryError("The search is empty; give text, findings or a case.")
        asked = [(term, 1.0) for term in text_terms(text)] + finding_terms(findings)
        # Within the caller's transaction, which may only be reading, it saves nothing.
        if not self._database.in_transaction and self.behind() > MOST_UNSAVED:
            with suppress(StorageError):  # on a full disk it is only slower
                self.refresh()
        with self._database.reading() as connection:
            changed, index = _with_changes(connection, -1)
            without: list[int | slice] = [slice(int(kind == "case"), None, 2)] if kind else []
            if like is not None:
                without.append(own := 2 * read_case(connection, like).number)
                words = (changed.get(own) or _saved(connection, own)).words
                asked += [((term, words[term]), 1.0) for term, count in index.frequencies(words).items() if count > 1]
            weights, shown = dict[str, float](), dict[str, str]()
            for (term, word), weight in asked:
                weights[term] = weights.get(term, 0) + weight
                shown.setdefault(term, word)
            return [
                _hit(changed.get(number) or _saved(connection, number), score, shown)
                for number, score in rank(index, weights, scorer, top, without)
            ]

    def refresh(self, on_progress: Progress = lambda share: None) -> None:
        """Save the changed documents in the index. A search does so itself when there are more than a few."""
        total = self.behind()
        for done in range(0, total, BATCH):  # not until none is left, which a busy writer could put off for ever
            with self._database.writing() as connection:
                changed, index = _with_changes(connection, BATCH)
                index.save()
                rows = ((k, json.dumps(vars(each.summary)), json.dumps(each.words)) for k, each in changed.items())
                connection.executemany("REPLACE INTO search_summary VALUES (?, ?, ?)", rows)
                connection.executemany("DELETE FROM search_stale WHERE document = ?", zip(changed))
            on_progress(min((done + BATCH) / total, 1))

    def behind(self) -> int:
        """How many documents have changed since they were saved in the index."""
        with self._database.reading() as connection:
            return int(connection.execute("SELECT count(*) FROM search_stale").fetchone()[0])


def _with_changes(connection: sqlite3.Connection, limit: int) -> tuple[dict[int, Document], Index]:
    """The documents that have changed, and the index as it is with them."""
    documents, stale = Documents(connection), connection.execute("SELECT document FROM search_stale LIMIT ?", [limit])
    changed = {number: documents[number] for (number,) in stale}
    return changed, Index(connection, {number: each.counts for number, each in changed.items()})


def _saved(connection: sqlite3.Connection, number: int) -> Document:
    query = "SELECT summary, terms, words FROM search_summary JOIN search_document USING (document) WHERE document = ?"
    summary, counts, words = map(json.loads, connection.execute(query, [number]).fetchone())
    return Document(Summary(**summary), counts, words)


def finding_terms(findings: Collection[str] | Diagnosis) -> list[tuple[Term, float]]:
    """Work orders have no findings, so each finding's words are sought too, and together weigh as much as it does."""
    if isinstance(findings, Diagnosis):
        texts = {each.name: f"{each.label} {in_words([each.name])}" for each in findings.findings if each.abnormal}
    else:
        texts = {name: in_words([name]) for name in ([findings] if isinstance(findings, str) else findings)}
        if isinstance(findings, Mapping) or any("=" in name for name in texts):
            raise QueryError("A search takes no states; give only the names of abnormal findings, such as Fan1.Noise.")
    asked = [(finding_term(name), 1.0) for name in texts]
    return asked + [(term, 1 / len(terms)) for terms in map(text_terms, texts.values()) for term in terms]


def _hit(document: Document, score: float, shown: Mapping[str, str]) -> Hit:
    words = [word for term, word in shown.items() if term in document.counts and term[0] != FINDING]
    signs = [word for term, word in shown.items() if term in document.counts and term[0] == FINDING]
    paired = set("".join(word for word in words if len(word) == 2 and word.isalpha()))  # as Chinese is indexed
    return Hit(
        **vars(document.summary), score=score, terms=[word for word in words if word not in paired], findings=signs
    )
