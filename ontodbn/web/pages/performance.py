"""Hit rate, calibration and false alarms, from closed cases."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from ontodbn.compiler import Compiled
from ontodbn.service.performance import performance as measured
from ontodbn.web.context import service
from ontodbn.web.pages.views import Data, Fields, page


class Period(Fields):
    days: Annotated[int, Field(ge=1, le=36_500)] | None = None


@lru_cache(1)
def _fault_labels(model: Compiled) -> dict[str, str]:
    return {(term := model.elements[node].term).name: term.label for node in model.faults}


@page("/performance", "performance.html")
def performance(query: Period) -> Data:
    since = (datetime.now(UTC) - timedelta(query.days)).date().isoformat() if query.days else ""
    figures = measured(service().kb.database, since)
    return vars(figures) | {"days": query.days, "_labels": _fault_labels(service().model.compiled)}
