"""A knowledge base with the model that it serves, and the work that goes on in the background."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

from ontodbn.errors import OntodbnError
from ontodbn.formats import Roles
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.filing import dismiss_lapsed
from ontodbn.kb.machines import enrol, is_enrolled
from ontodbn.kb.outbox import Outbox
from ontodbn.kb.sparql.workers import Workers
from ontodbn.model import Model, examine
from ontodbn.service.holding import Holding
from ontodbn.service.intake import Intake
from ontodbn.service.serving import Serving
from ontodbn.service.silencing import Silencing
from ontodbn.service.tracing import Tracing

log = logging.getLogger("ontodbn")
SECONDS_BETWEEN_LOOKS = 0.4  # at the model's files
SECONDS_BETWEEN_SEARCH_UPDATES = 5
SECONDS_BETWEEN_PRUNINGS = 60
SECONDS_BETWEEN_INDEXINGS = 300


class Service:
    """Open it with `with`. Without `models`, it serves the version that the knowledge base served last."""

    def __init__(
        self, kb: str | Path, models: Sequence[str | Path] = (), language: str | None = None, roles: Roles | None = None
    ) -> None:
        self.kb, self.language = KnowledgeBase(kb, language), language
        self.queries = Workers(self.kb.database)
        self._models = [Path(each) for each in models]
        self._examine = partial(examine, list(models), language=language, **(roles or {}))
        self._stopping, self._resources = threading.Event(), ExitStack()
        self.intake = Intake(self.kb, lambda: self.model.compiled)
        self.silencing = Silencing(self.kb, self.intake, lambda: self.model.compiled)
        self.tracing = Tracing(self.kb, lambda: self.model)
        self.uploads = Holding()
        self.failures: dict[str, str] = {}  # why a background job failed the last time, by its name

    def __enter__(self) -> Self:
        with ExitStack() as self._resources:
            self._resources.enter_context(self.kb)
            self.serving = Serving(self.kb.versions, self._models, self._examine)
            self._enrol()
            self.every(SECONDS_BETWEEN_LOOKS, "model", self.serving.refresh)
            self.every(SECONDS_BETWEEN_SEARCH_UPDATES, "search", self.kb.similar.refresh)
            self.every(1, "readings", self.intake.settle)
            self.every(1, "silences", self.silencing.expire)
            self.every(SECONDS_BETWEEN_PRUNINGS, "cases", partial(dismiss_lapsed, self.kb.database))
            self._resources.callback(self.uploads.sweep, 0)
            self.every(SECONDS_BETWEEN_PRUNINGS, "uploads", self.uploads.sweep)
            self._resources.callback(self.queries.close)
            self.every(SECONDS_BETWEEN_INDEXINGS, "index", self.queries.keep_up)
            self._resources = self._resources.pop_all()
        return self

    def _enrol(self) -> None:
        """For a knowledge base that holds diagnoses, but has never been served."""
        with self.kb.database.reading() as connection:
            if is_enrolled(connection, self.model.compiled):
                return
        with self.kb.database.writing() as connection:
            enrol(connection, self.model.compiled)

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    @property
    def model(self) -> Model:
        return self.serving.model

    def keep_readings(self, days: float) -> None:
        """From now on, delete the raw readings that were stored longer ago than this."""
        self.every(SECONDS_BETWEEN_PRUNINGS, "retention", partial(self.kb.readings.prune, days))

    def every(self, seconds: float, name: str, job: Callable[[], object]) -> None:
        """Repeat a job on a thread of its own until the service closes. A failure shows in `health`."""

        def repeat() -> None:
            while not self._stopping.wait(seconds):
                try:
                    job()
                    self.failures.pop(name, None)
                except Exception as error:
                    if self.failures.get(name) != str(error):
                        log.error("%s", error, exc_info=not isinstance(error, OntodbnError))
                    self.failures[name] = str(error)

        (thread := threading.Thread(target=repeat, name=name, daemon=True)).start()
        self._resources.callback(thread.join)
        self._resources.callback(self._stopping.set)

    def publish_to(self, url: str) -> None:
        """Keep a remote store up to date until the service closes."""
        self.every(0.5, f"publish {url}", partial(Outbox(self.kb.database, url).keep_up, self._stopping.is_set))

    def health(self) -> dict[str, Any]:
        """Raises a StorageError when the file cannot be read."""
        troubles = [*map(str, self.serving.errors), *self.failures.copy().values()]
        troubles += filter(None, [self.kb.database.trouble])
        return {
            "status": "degraded" if troubles else "ok",
            "model_version": self.model.version,
            "diagnoses": self.kb.diagnoses.count(),
            "troubles": troubles,
        }
