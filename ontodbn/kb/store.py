"""The knowledge base's public face."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pyoxigraph import QuerySolutions, QueryTriples, Triple

from ontodbn.diagnosis import Diagnosis
from ontodbn.kb import sparql
from ontodbn.kb.accounts import Accounts
from ontodbn.kb.cases import Cases
from ontodbn.kb.database import Database
from ontodbn.kb.diagnoses import Diagnoses, Entry
from ontodbn.kb.filing import file_entry
from ontodbn.kb.versions import Versions
from ontodbn.ontology.guard import Answer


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
        self.accounts = Accounts(self.database)

    def __enter__(self) -> Self:
        self.database.keep_open()
        return self

    def __exit__(self, *error: object) -> None:
        self.database.close()

    def add(self, diagnoses: Diagnosis | Iterable[Diagnosis]) -> list[str]:
        """Store all the diagnoses, each with its cases, or on any error none. Returns their IRIs."""
        entries = list(map(Entry, [diagnoses] if isinstance(diagnoses, Diagnosis) else diagnoses))
        with self.database.writing() as connection:
            for entry in entries:
                self.versions.use(connection, entry.model)
                file_entry(connection, self.diagnoses, entry)
        return [entry.iri for entry in entries]

    def answer(self, query: str) -> Answer:
        """Oxigraph's answer to a SPARQL query, or to the saved query of that name."""
        return sparql.answer(self.database, query)

    def query(self, query: str) -> list[dict[str, Any]] | list[Triple] | bool:
        """Rows of plain Python values for SELECT, a bool for ASK, and triples for CONSTRUCT and DESCRIBE."""
        answer = self.answer(query)
        if isinstance(answer, QuerySolutions):
            names = [variable.value for variable in answer.variables]
            return [{name: sparql.plain(solution[name]) for name in names} for solution in answer]
        return list(answer) if isinstance(answer, QueryTriples) else bool(answer)
