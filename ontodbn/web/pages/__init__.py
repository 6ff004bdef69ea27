"""The pages. Importing a module adds its own."""

from ontodbn.web.pages import (  # noqa: F401
    assets,
    changes,
    data,
    diagnoses,
    guide,
    learning,
    model,
    performance,
    queries,
    sensitivity,
    silences,
    traces,
    uploads,
    versions,
    work,
    worklist,
)
from ontodbn.web.pages.views import pages

__all__ = ["pages"]
