"""Fault diagnosis from OWL ontologies, with exact Bayesian inference and explained results."""

from ontodbn import importing, learn
from ontodbn.bayes import Network
from ontodbn.diagnosis import Assessment, Diagnosis, Method
from ontodbn.diagnosis.advice.troubleshooting import Prices
from ontodbn.errors import (
    BusyError,
    ConflictError,
    ImpossibleFindingsError,
    KnowledgeBaseError,
    ModelError,
    NotFoundError,
    OntodbnError,
    Problem,
    QueryError,
    QueryStoppedError,
    ReadingsError,
    RemoteError,
    SparqlError,
    StorageError,
    TableError,
    TooLargeError,
)
from ontodbn.fleet import Replay
from ontodbn.kb import Case, Event, Hit, KnowledgeBase, WorkOrder
from ontodbn.model import Model, check, from_pgmpy, load, to_pgmpy
from ontodbn.signals.exports import Export
from ontodbn.signals.recordings import Recording

__all__ = [
    "Assessment",
    "BusyError",
    "Case",
    "ConflictError",
    "Diagnosis",
    "Event",
    "Export",
    "Hit",
    "ImpossibleFindingsError",
    "KnowledgeBase",
    "KnowledgeBaseError",
    "Method",
    "Model",
    "ModelError",
    "Network",
    "NotFoundError",
    "OntodbnError",
    "Prices",
    "Problem",
    "QueryError",
    "QueryStoppedError",
    "ReadingsError",
    "Recording",
    "RemoteError",
    "Replay",
    "SparqlError",
    "StorageError",
    "TableError",
    "TooLargeError",
    "WorkOrder",
    "check",
    "from_pgmpy",
    "importing",
    "learn",
    "load",
    "to_pgmpy",
]
