"""An inverted index in SQLite. A row holds a term's postings in one block of documents, as an array."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Counts = Mapping[str, int]  # how often a document has each term
BLOCK = 8192  # documents: a change rewrites one block of each term, and a search reads them all
POSTING = np.dtype([("document", "<u4"), ("count", "<u2"), ("length", "<u2")])
LONGEST = 2**16 - 1


class Index:
    """The stored index as it is with `changes`, which stay in memory until `save`. It lasts for one transaction."""

    def __init__(self, connection: sqlite3.Connection, changes: Mapping[int, Counts]) -> None:
        self._connection, self._changes = connection, changes
        self._added: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        self._removed: dict[str, list[int]] = defaultdict(list)
        self._sums: dict[object, Array] = {}
        self.size, self.length, last = connection.execute(
            "SELECT ifnull(sum(documents), 0), ifnull(sum(length), 0),"
            " (SELECT ifnull(max(document), 0) FROM search_document) FROM search_total"
        ).fetchone()
        self.end = max([last, *changes]) + 1
        query = "SELECT document, terms FROM json_each(?) CROSS JOIN search_document ON document = value"
        for document, text in connection.execute(query, [json.dumps(list(changes))]):
            counts = json.loads(text)
            self.size, self.length = self.size - 1, self.length - _length(counts)
            for term in counts:
                self._removed[term].append(document)
        for document, counts in changes.items():
            self.size, self.length = self.size + 1, self.length + (length := _length(counts))
            for term, count in counts.items():
                self._added[term].append((document, min(count, LONGEST), length))

    def frequencies(self, terms: Collection[str]) -> dict[str, int]:
        """In how many documents each term is. SQLite knows a blob's length without reading it."""
        query = (
            "SELECT value, (SELECT total(length(postings)) FROM search_posting WHERE term = value) FROM json_each(?)"
        )
        return {
            term: int(size) // POSTING.itemsize + len(self._added.get(term, ())) - len(self._removed.get(term, ()))
            for term, size in self._connection.execute(query, [json.dumps(list(terms))])
        }

    def postings(self, term: str) -> Array:
        rows = self._connection.execute("SELECT postings FROM search_posting WHERE term = ?", [term])
        return _changed(b"".join([row[0] for row in rows]), self._removed.get(term), self._added.get(term))

    def terms(self) -> list[str]:
        stored = {term for (term,) in self._connection.execute("SELECT DISTINCT term FROM search_posting")}
        return sorted(term for term, count in self.frequencies(stored | self._added.keys()).items() if count)

    def sums(self, weight: Callable[["Index", Array], Array]) -> Array:
        """Each document's total of a weight over all its terms. It reads the whole index."""
        if weight not in self._sums:
            self._sums[weight] = sums = np.zeros(self.end)
            for postings in map(self.postings, self.terms()):
                sums[postings["document"]] += weight(self, postings)
        return self._sums[weight]

    def save(self) -> None:
        execute = self._connection.execute
        for term in sorted(self._added.keys() | self._removed.keys()):
            added = {k: list(rows) for k, rows in groupby(sorted(self._added[term]), lambda row: row[0] // BLOCK)}
            for block in {*added, *(document // BLOCK for document in self._removed[term])}:
                row = execute("SELECT postings FROM search_posting WHERE term = ? AND block = ?", (term, block))
                postings = _changed((row.fetchone() or [b""])[0], self._removed[term], added.get(block))
                execute("REPLACE INTO search_posting VALUES (?, ?, ?)", (term, block, postings.tobytes()))
        self._connection.executemany(
            "REPLACE INTO search_document VALUES (?, ?)",
            ((document, json.dumps(counts, ensure_ascii=False)) for document, counts in self._changes.items()),
        )
        execute("REPLACE INTO search_total (rowid, documents, length) VALUES (1, ?, ?)", (self.size, self.length))


def _length(counts: Counts) -> int:
    return min(sum(counts.values()), LONGEST)


def _changed(stored: bytes, removed: list[int] | None, added: list[tuple[int, int, int]] | None) -> Array:
    whole = np.frombuffer(stored, "<u8")  # numpy copies plain numbers far quicker than records
    if removed:
        whole = whole[~np.isin(whole.view(POSTING)["document"], removed)]
    return (np.concatenate([whole, np.array(added, POSTING).view("<u8")]) if added else whole).view(POSTING)
