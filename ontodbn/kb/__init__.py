"""The knowledge base: models, diagnoses and cases in one SQLite file, which SPARQL reads as RDF."""

from ontodbn.kb.case import Case
from ontodbn.kb.events import Event
from ontodbn.kb.store import KnowledgeBase

__all__ = ["Case", "Event", "KnowledgeBase"]
