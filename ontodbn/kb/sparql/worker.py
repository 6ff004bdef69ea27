"""A process that answers queries or builds the cache for `ontodbn.kb.sparql.workers`, and ends when its input does."""

import io
import os
import pickle
import sys
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from pyoxigraph import QueryBoolean, QueryResultsFormat, QueryTriples, RdfFormat, serialize

from ontodbn.errors import NotAcceptableError, OntodbnError, QueryStoppedError
from ontodbn.kb.database import Database
from ontodbn.kb.sparql.index import BehindError, Index
from ontodbn.ontology import PREFIXES
from ontodbn.ontology.guard import Answer


def send(pipe: IO[bytes], *message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def forward(pipe: IO[bytes], messages: SimpleQueue[Any]) -> None:
    """Until the other end closes."""
    try:
        while True:
            messages.put(pickle.load(pipe))
    except (EOFError, OSError, pickle.UnpicklingError):
        return


class _Limited(io.BytesIO):
    def __init__(self, most: int) -> None:
        self._most = most

    def write(self, content: Any) -> int:
        if self.tell() + len(content) > self._most:
            raise QueryStoppedError(
                f"The answer is over {self._most / 2**20:g} MB; ask for less with LIMIT and OFFSET."
            )
        return super().write(content)


def _write(media_types: Mapping[str, str | None], most: int, answer: Answer) -> tuple[str, bytes]:
    form = "graph" if isinstance(answer, QueryTriples) else "ask" if isinstance(answer, QueryBoolean) else "select"
    if not (media_type := media_types[form]):
        offer = "text/turtle" if form == "graph" else "application/sparql-results+json"
        raise NotAcceptableError(f"This query's answer has none of the formats asked for; accept {offer}.")
    output = _Limited(most)
    if isinstance(answer, QueryTriples):
        serialize(answer, output, RdfFormat.from_media_type(media_type), prefixes=PREFIXES)
    else:
        answer.serialize(output, QueryResultsFormat.from_media_type(media_type))
    return media_type, output.getvalue()


def main(path: str) -> None:
    requests, reply = SimpleQueue[Any](), partial(send, sys.stdout.buffer)

    def listen() -> None:
        forward(sys.stdin.buffer, requests)
        os._exit(0)  # even in the middle of a query, during which Oxigraph lets other threads run

    threading.Thread(target=listen, daemon=True).start()
    index = Index(Database(Path(path)), partial(reply, "stage"))
    while True:
        try:
            match requests.get():
                case ("build",):
                    reply("done", index.repairing(lambda: index.cache.build(partial(reply, "progress"))))
                case (query, dataset, media_types, most):
                    answer = index.answer(query, partial(_write, media_types, most), dataset)
                    reply("done", (*answer, index.is_due))
        except (OntodbnError, BehindError) as error:
            reply("failed", error)
