"""The pages. Importing a module adds its own."""

from ontodbn.web.pages import assets, data, diagnoses, model, performance, queries, silences, uploads, work, worklist
from ontodbn.web.pages.views import pages

__all__ = [
    "assets",
    "data",
    "diagnoses",
    "model",
    "pages",
    "performance",
    "queries",
    "silences",
    "uploads",
    "work",
    "worklist",
]
