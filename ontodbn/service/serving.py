"""The model that is served: it follows its files, and roll-backs in the knowledge base."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ontodbn import formats
from ontodbn.errors import ModelError, Problem
from ontodbn.kb.events import SYSTEM
from ontodbn.kb.versions import Versions
from ontodbn.model import Model
from ontodbn.ontology.endpoints import is_endpoint
from ontodbn.ontology.imports import CATALOG
from ontodbn.ontology.loading import SUFFIXES
from ontodbn.workbench.review import Review

log = logging.getLogger("ontodbn")
_WATCHED = (*SUFFIXES, *formats.SUFFIXES, CATALOG)
SECONDS_BETWEEN_READS = 60  # of an endpoint, which cannot tell whether it has changed


class Serving:
    """`problems` are those of the files as they now are. While any is an error, the last good version is served."""

    def __init__(self, versions: Versions, sources: Sequence[Path], examine: Callable[[], Review]) -> None:
        self._versions, self._sources, self._examine = versions, sources, examine
        self._imported: list[Path] = []
        self._lock = threading.Lock()
        self._seen = self._read = self._stamps()
        self.problems: list[Problem] = []
        loaded = self._load() if sources else None
        if (served := versions.served() or (None if sources else versions.last_used())) is None:
            raise ModelError(
                *self.errors or [Problem("", "The knowledge base", "has no model", "name a model's files")]
            )
        self.model = loaded if loaded and loaded.version == served else Model(versions.compiled(served))
        if loaded and loaded.version != served:
            log.warning("Serving version %s, which was chosen after the files last changed.", served)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    def refresh(self) -> None:
        """Files are read once they have stayed the same between two calls, since an editor may be half way."""
        before, self._seen = self._seen, self._stamps()
        self.follow(self._load() if before == self._seen != self._read else None)

    def follow(self, loaded: Model | None = None) -> None:
        """Serve the version that the knowledge base names."""
        with self._lock:
            if (served := self._versions.served()) and served != self.model.version:
                self.model = loaded if loaded and loaded.version == served else Model(self._versions.compiled(served))
                log.info("Serving version %s.", served)

    def _load(self) -> Model | None:
        stamps, review = self._seen, self._examine()
        self.problems = review.problems
        if review.model is None or review.errors:
            if self._versions.served():
                log.error("The files fail their checks, so the last good version stays:\n%s", ModelError(*self.errors))
            self._read = stamps
            return None
        if review.model.version != self._versions.served("loaded"):
            self._versions.serve(review.model, SYSTEM, "Read from its files.", "loaded")
        self._imported = list(review.model.ontology.paths.values())
        self._seen = self._read = self._stamps() | stamps  # an edit made meanwhile is still to be read
        return Model(review.model)

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        """Of the files that were named or imported, and those beside them that an import could come to mean."""
        stamps, files = {}, {*self._sources, *self._imported}
        for folder in {path if path.is_dir() else path.parent for path in self._sources}:
            files.update(path for path in folder.glob("[!.]*") if path.name.lower().endswith(_WATCHED))
        for path in files:
            with suppress(OSError):
                if path.is_file():
                    stamps[path.absolute()] = path.stat().st_mtime_ns, path.stat().st_size
        if any(is_endpoint(str(source)) for source in self._sources):
            stamps[Path()] = int(time.monotonic() / SECONDS_BETWEEN_READS), 0
        return stamps
