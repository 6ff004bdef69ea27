"""Answer a search, and keep the index up to date."""

import re
import sqlite3
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from ontodbn.diagnosis import Diagnosis
from ontodbn.errors import QueryError, StorageError, sentence_end, suggest
from ontodbn.kb.case import read_case
from ontodbn.kb.database import Database
from ontodbn.kb.similar.documents import Documents, Kind, Summary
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
        with self._database.reading() as connection:
            behind = len(_stale(connection, MOST_UNSAVED + 1)) > MOST_UNSAVED
        if behind:
            with suppress(StorageError):  # on a full disk it is only slower
                self.refresh()
        with self._database.reading() as connection:
            documents = Documents(connection)
            index = Index(connection, {each: documents[each].counts for each in _stale(connection, -1)})
            without: list[int | slice] = [slice(int(kind == "case"), None, 2)] if kind else []
            if like is not None:
                own = documents[2 * read_case(connection, like).number]
                frequencies, counts = index.frequencies(own.counts), own.counts
                # Once each, and none that only this case has.
                asked += [(term, 1 / counts[term[0]]) for term in own.terms if frequencies[term[0]] > 1]
                without.append(2 * like)
            weights, shown = dict[str, float](), dict[str, str]()
            for (term, word), weight in asked:
                weights[term] = weights.get(term, 0) + weight
                shown.setdefault(term, word)
            hits = []
            for number, score in rank(index, weights, scorer, top, without):
                has = (document := documents[number]).counts
                words = _whole([word for term, word in shown.items() if term in has and term[0] != FINDING])
                signs = [word for term, word in shown.items() if term in has and term[0] == FINDING]
                hits.append(Hit(**vars(document.summary), score=score, terms=words, findings=signs))
            return hits

    def refresh(self, progress: Callable[[int], object] = lambda documents: None) -> None:
        """Save the changed documents in the index. A search does so itself when there are more than a few."""
        while left := self.behind():
            with self._database.writing() as connection:
                documents, stale = Documents(connection), _stale(connection, BATCH)
                Index(connection, {each: documents[each].counts for each in stale}).save()
                connection.execute("DELETE FROM search_stale WHERE document <= ?", [max(stale, default=0)])
            progress(len(stale))
            if left <= BATCH:  # and not until none is left, which a busy writer could put off for ever
                break

    def behind(self) -> int:
        """How many documents have changed since they were saved in the index."""
        with self._database.reading() as connection:
            return int(connection.execute("SELECT count(*) FROM search_stale").fetchone()[0])


def _stale(connection: sqlite3.Connection, limit: int) -> list[int]:
    return [each for (each,) in connection.execute("SELECT document FROM search_stale ORDER BY 1 LIMIT ?", [limit])]


def finding_terms(findings: Collection[str] | Diagnosis) -> list[tuple[Term, float]]:
    """Work orders have no findings, so each finding's words are sought too, and together weigh as much as it does."""
    if isinstance(findings, Diagnosis):
        texts = {each.name: each.label for each in findings.findings if each.abnormal}
    else:
        texts = {name: in_words([name]) for name in ([findings] if isinstance(findings, str) else findings)}
        if isinstance(findings, Mapping) or any("=" in name for name in texts):
            raise QueryError("A search takes no states; give only the names of abnormal findings, such as Fan1.Noise.")
    asked = [(finding_term(name), 1.0) for name in texts]
    return asked + [(term, 1 / len(terms)) for terms in map(text_terms, texts.values()) for term in terms]


def _whole(words: list[str]) -> list[str]:
    """Without the single characters of a pair that matched."""
    paired = set("".join(word for word in words if re.fullmatch(r"[^\0-\u0dff]{2}", word)))
    return [word for word in words if word not in paired]
