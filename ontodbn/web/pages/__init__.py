"""The pages. Importing a module adds its own."""

from ontodbn.web.pages import (
    assets,
    changes,
    data,
    diagnoses,
    guide,
    model,
    performance,
    queries,
    sensitivity,
    versions,
    work,
    worklist,
)
from ontodbn.web.pages.views import pages

__all__ = [
    "assets",
    "changes",
    "data",
    "diagnoses",
    "guide",
    "model",
    "pages",
    "performance",
    "queries",
    "sensitivity",
    "versions",
    "work",
    "worklist",
]
