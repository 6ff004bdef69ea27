"""The JSON API. Importing a module adds its endpoints."""

from ontodbn.web.api import cases, diagnoses, models, openapi, readings, silences, similar, traces
from ontodbn.web.api.endpoints import api

__all__ = ["api", "cases", "diagnoses", "models", "openapi", "readings", "silences", "similar", "traces"]
