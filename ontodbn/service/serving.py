"""The model that is served: it follows its files, approved proposals, and roll-backs in the knowledge base."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ontodbn import formats
from ontodbn.compiler import Compiled
from ontodbn.errors import ConflictError, ModelError, Problem
from ontodbn.kb.events import SYSTEM
from ontodbn.kb.versions import Versions
from ontodbn.model import Model
from ontodbn.ontology.endpoints import is_endpoint
from ontodbn.ontology.imports import CATALOG
from ontodbn.ontology.loading import SUFFIXES
from ontodbn.service.proposals import Proposal, carry_over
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
        self.held: Compiled | None = None  # the files, when they are sound but clash with edits made on the pages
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
                if self.held:
                    self._read = {}  # the clash may be gone

    def approve(self, proposal: Proposal, by: str, why: str) -> str:
        """Store and serve a proposal, unless it fails its checks or the served version has moved since it was made."""
        if (model := proposal.review.model) is None or proposal.errors:
            raise ModelError(*proposal.errors)
        if model.version == proposal.base:
            raise ConflictError("The served version already has exactly this; there is nothing to change.")
        with self._versions.unmoved(proposal.base):
            self._versions.serve(model, by, why, edits=proposal.edits)
        self.follow()
        return model.version

    def drop_edits(self, base: str, by: str, why: str) -> None:
        """Settle a clash by serving the files alone. The version with the edits stays stored."""
        if (files := self.held) is None:
            raise ConflictError("The files no longer clash with any edit; reload the page.")
        with self._versions.unmoved(base):
            self._versions.serve(files, by, why, "loaded")
        self.problems, self.held = [each for each in self.problems if each.severity != "error"], None
        self.follow()

    def _load(self) -> Model | None:
        stamps, review = self._seen, self._examine()
        self.problems, self.held = review.problems, None
        if review.model is None or review.errors:
            if self._versions.served():
                log.error("The files fail their checks, so the last good version stays:\n%s", ModelError(*self.errors))
            self._read = stamps
            return None
        self._versions.remember(review.model)
        if review.model.version != self._versions.served("loaded"):
            self._serve_files(review.model)
        self._imported = list(review.model.ontology.paths.values())
        self._seen = self._read = self._stamps() | stamps  # an edit made meanwhile is still to be read
        return Model(review.model)

    def _serve_files(self, files: Compiled) -> None:
        served = self._versions.served()
        try:
            carried = carry_over(self._versions, served, files) if served else None
        except ModelError as clash:
            log.error("The files clash with edits made on the pages, so the served version stays:\n%s", clash)
            self.problems, self.held = [*clash.problems, *self.problems], files
            return
        with self._versions.unmoved(served):  # or else the files stay unread, and are tried again
            self._versions.serve(files, SYSTEM, "Read from its files.", "loaded")
            if carried:
                note = " ".join(["Carried over the edits made on the pages.", *map(str, carried.masked)])
                self._versions.serve(carried.model, SYSTEM, note, edits=carried.edits)
                self.problems = [*carried.masked, *self.problems]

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
