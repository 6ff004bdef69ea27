"""Similar cases: one index of cases and work orders, and the models that rank them."""

from ontodbn.kb.similar.search import Hit, Search

__all__ = ["Hit", "Search"]
