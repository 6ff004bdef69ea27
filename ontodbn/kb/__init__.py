"""The knowledge base: models, diagnoses and cases in one SQLite file, which SPARQL reads as RDF."""

from ontodbn.kb.case import Case
from ontodbn.kb.events import Event
from ontodbn.kb.orders import WorkOrder
from ontodbn.kb.similar import Hit
from ontodbn.kb.store import KnowledgeBase

__all__ = ["Case", "Event", "Hit", "KnowledgeBase", "WorkOrder"]
