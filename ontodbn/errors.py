"""Every failure that a user can cause and put right."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from typing import Any, Literal

MOST_PROBLEMS_SHOWN = 20


class OntodbnError(Exception):
    """The base of all expected failures. Its message names the place and the remedy."""


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong or doubtful in a model."""

    file: str
    entity: str
    message: str
    remedy: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        place = f"{self.file}: " if self.file else ""
        return f"{place}{self.entity} {self.message}; {sentence_end(self.remedy)}"


class ModelError(OntodbnError):
    """A model cannot be read or compiled."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems[:MOST_PROBLEMS_SHOWN]]
        if more := len(self.problems) - len(lines):
            lines.append(f"... and {more} more, which `ontodbn check` lists.")
        return "\n".join(lines)


class Problems:
    """Gathers a model's problems, each once. As a context manager it takes those of a ModelError and carries on."""

    def __init__(self) -> None:
        self.found: dict[Problem, None] = {}

    def add(self, *problems: Problem) -> None:
        self.found.update(dict.fromkeys(problems))

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.found if problem.severity == "error"]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, ModelError):
            self.add(*error.problems)
        return isinstance(error, ModelError)


class QueryError(OntodbnError):
    """A finding, name or option does not fit the model."""


class ImpossibleFindingsError(QueryError):
    """The model gives `findings` probability zero, though no smaller set of them."""

    def __init__(self, message: str, findings: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


class TooLargeError(OntodbnError):
    """An exact answer would pass the stated limit of memory or work."""


class TableError(OntodbnError):
    """A table or sheet cannot be read or imported."""


class ReadingsError(TableError):
    """Readings cannot be read, or do not fit the model."""


class KnowledgeBaseError(OntodbnError):
    """A knowledge base cannot be opened, written or queried."""


class StorageError(KnowledgeBaseError):
    """The knowledge base's file or disk is at fault, and not what was asked of it."""


class SparqlError(KnowledgeBaseError):
    """A query is not valid, or not allowed."""


class NotAcceptableError(SparqlError):
    """A query's answer cannot be written in any format that was asked for."""


class QueryStoppedError(KnowledgeBaseError):
    """A query passed its limit of time, memory or size."""


class BusyError(KnowledgeBaseError):
    """Too many queries are waiting."""


class NotFoundError(KnowledgeBaseError):
    """There is no such case, diagnosis, version or account."""


class ConflictError(KnowledgeBaseError):
    """A step does not fit the state that things are in, as when a case is already closed."""


class RemoteError(OntodbnError):
    """A SPARQL endpoint cannot be used. Its arguments are the endpoint's name, the trouble and the remedy."""

    def __str__(self) -> str:
        name, message, remedy = self.args
        return str(Problem(name, "the endpoint" if name else "The endpoint", message, remedy))


class MissingExtraError(OntodbnError):
    """An optional library is not installed. Its arguments are the library and the remedy."""

    def __str__(self) -> str:
        return "This needs {}, which is not installed; {}.".format(*self.args)


def import_extra(module: str, extra: str) -> Any:
    """A module that comes with one of the extras in pyproject.toml."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(module.partition(".")[0], f"run `pip install 'ontodbn[{extra}]'`") from error


def suggest(name: object, known: Iterable[str]) -> str:
    """A remedy for an unknown name: the nearest known ones, or else a sample of them."""
    names, typed = list(known), str(name).casefold()
    folded = {candidate.casefold(): candidate for candidate in names}
    near = [candidate for key, candidate in folded.items() if typed in (key, key.rpartition(".")[2])][:3]
    near = near or [folded[key] for key in get_close_matches(typed, folded, n=3, cutoff=0.7)]
    if near:
        return f"did you mean {' or '.join(near)}"
    if not names:
        return "the model has none"
    return f"use one of {', '.join(names[:8])}" + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def sentence_end(remedy: str) -> str:
    return remedy + ("?" if remedy.startswith("did you") else ".")


def cannot_read(path: object, error: OSError) -> str:
    return f"{path}: the file cannot be read ({error.strerror}); check its path."


def unwritable(path: object, error: OSError) -> OntodbnError:
    return OntodbnError(f"{path}: the file cannot be written ({error.strerror}); name another file.")
