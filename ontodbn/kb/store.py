"""The knowledge base's public face."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pyoxigraph import QuerySolutions, QueryTriples, Triple

from ontodbn.diagnosis import Diagnosis
from ontodbn.kb import exchange
from ontodbn.kb.accounts import Accounts
from ontodbn.kb.backups import Progress, back_up
from ontodbn.kb.cases import Cases
from ontodbn.kb.database import Database
from ontodbn.kb.diagnoses import Diagnoses, Entry, made_ready
from ontodbn.kb.filing import file_entry
from ontodbn.kb.orders import Orders
from ontodbn.kb.outbox import Outbox
from ontodbn.kb.readings import ReadingStore
from ontodbn.kb.silences import Silences
from ontodbn.kb.similar import Search
from ontodbn.kb.sparql.index import Index, Result
from ontodbn.kb.sparql.queries import Table
from ontodbn.kb.traces import Traces
from ontodbn.kb.versions import Versions
from ontodbn.ontology.guard import Answer


def _unseen(share: float) -> None:
    pass


class KnowledgeBase:
    """A knowledge base in one file, which the first write creates. Several threads and processes may use it at once.

    In a `with` block it keeps the file open, which makes many small writes much quicker.
    """

    def __init__(self, path: str | PathLike[str], language: str | None = None) -> None:
        self.path = Path(path)
        self.database = Database(self.path)
        self.versions = Versions(self.database, language)
        self.diagnoses = Diagnoses(self.database, self.versions)
        self.cases = Cases(self.database, self.versions, self.diagnoses)
        self.orders, self.similar = Orders(self.database), Search(self.database)
        self.readings = ReadingStore(self.database)
        self.traces = Traces(self.database, self.versions)
        self.silences = Silences(self.database)
        self.accounts = Accounts(self.database)
        self._index = Index(self.database)

    def __enter__(self) -> Self:
        self.database.keep_open()
        return self

    def __exit__(self, *error: object) -> None:
        self._index.close()
        self.database.close()

    def add(self, diagnoses: Diagnosis | Iterable[Diagnosis | Entry]) -> list[str]:
        """Store all the diagnoses, each with its cases, or on any error none. Returns their IRIs."""
        given, iris = [diagnoses] if isinstance(diagnoses, Diagnosis) else diagnoses, []
        with made_ready(given) as entries, self.database.writing() as connection:
            for entry in entries:
                self.versions.use(connection, entry.model)
                file_entry(connection, self.diagnoses, entry)
                iris.append(entry.iri)
        return iris

    def backup(self, path: str | PathLike[str], overwrite: bool = False, on_progress: Progress = _unseen) -> None:
        """Copy the file as it is at one moment, and check the copy. Others may write meanwhile."""
        back_up(self.database, Path(path), overwrite, on_progress)

    def export_rdf(self, path: str | PathLike[str], overwrite: bool = False, on_progress: Progress = _unseen) -> int:
        """Write all but the accounts as .nq or .trig, perhaps with .gz. Returns the number of quads."""
        return exchange.export_rdf(self.database, Path(path), overwrite, on_progress)

    def import_rdf(self, path: str | PathLike[str], on_progress: Progress = _unseen) -> int:
        """Create this knowledge base from an export. Returns the number of quads."""
        count = exchange.import_rdf(Path(path), self.path, on_progress)
        self.similar.refresh()
        return count

    def publish(self, url: str, again: bool = False, on_progress: Progress = _unseen) -> int:
        """Send a SPARQL update endpoint the graphs that it has not had, or `again` all. Returns their number."""
        return Outbox(self.database, url).publish(again, on_progress)

    def answer(self, query: str, read: Callable[[Answer], Result], on_progress: Progress = _unseen) -> Result:
        """What `read` makes of Oxigraph's answer. `on_progress` is told the share done of any indexing before it."""
        return self._index.answer(query, read, on_progress=on_progress)

    def query(self, query: str, on_progress: Progress = _unseen) -> list[dict[str, Any]] | list[Triple] | bool:
        """Rows of plain Python values for SELECT, a bool for ASK, and triples for CONSTRUCT and DESCRIBE."""
        return self.answer(query, _plain, on_progress)


def _plain(answer: Answer) -> list[dict[str, Any]] | list[Triple] | bool:
    if isinstance(answer, QuerySolutions):
        names, rows = Table.of(answer)
        return [dict(zip(names, row)) for row in rows]
    return list(answer) if isinstance(answer, QueryTriples) else bool(answer)
