"""The pages. Importing a module adds its own."""

from ontodbn.web.pages import assets, data, diagnoses, guide, model, performance, queries, work, worklist
from ontodbn.web.pages.views import pages

__all__ = ["assets", "data", "diagnoses", "guide", "model", "pages", "performance", "queries", "work", "worklist"]
