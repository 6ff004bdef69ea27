"""/api/readings"""

import re
from typing import Annotated

from flask import abort, request
from pydantic import Field, RootModel

from ontodbn.errors import ReadingsError
from ontodbn.kb.readings import Latest, Trend
from ontodbn.service.arrivals import Reading
from ontodbn.service.receipts import Receipt
from ontodbn.signals.exports import DateOrder, Decimal
from ontodbn.web.api.endpoints import Given, endpoint
from ontodbn.web.context import service

MEDIA = (
    "text/csv",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.apache.parquet",
    "application/jsonl",
    "application/x-ndjson",
    "audio/wav",
    "application/octet-stream",
)
Word = Annotated[str, Field(max_length=500)]


class Sample(Given):
    tag: Word = Field(examples=["CT1_TT102"])
    time: Word | float = Field(examples=["2026-03-14T08:00:00"])
    value: float | bool | Word | None
    unit: Word | None = None
    quality: Word | bool | int | None = None


class Batch(RootModel[list[Sample]]):
    pass


class Options(Given):
    """`correct` and `good_quality` serve JSON too, and the others only a file."""

    correct: bool = False
    good_quality: list[Word] = []
    name: Word | None = None
    time: Word | None = None
    unit: list[Annotated[Word, Field(pattern="=")]] = []
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    time_column: Word | None = None
    sheet: Word | None = None
    sample_rate: float | None = None
    rpm: float | None = None


class Window(Given):
    measurement: Word = Field(examples=["CT1_TT102"])
    start: Word | None = None
    end: Word | None = None
    points: Annotated[int, Field(ge=5, le=100_000)] = 1000


class OnAsset(Given):
    asset: Word | None = None


NO_BATCH = Batch([])


@endpoint("POST", "/readings", "technician", media=MEDIA)
def submit_readings(query: Options, body: Batch = NO_BATCH) -> Receipt:
    """Store readings, as JSON or as a file, and store each change of diagnosis with its cases."""
    intake = service().intake
    if body is not NO_BATCH:
        if stray := sorted(query.model_fields_set - {"correct", "good_quality"}):
            abort(422, f"{stray[0]} is an option for files; in JSON, give each reading its own time and unit.")
        return intake.take((Reading(**vars(each)) for each in body.root), query.good_quality, query.correct)
    name = query.name or ("upload.wav" if request.mimetype == "audio/wav" else "The upload")
    units = dict(pair.rsplit("=", 1) for pair in query.unit)
    try:
        return intake.upload(request.get_data(), name, units=units, **query.model_dump(exclude={"name", "unit"}))
    except ReadingsError as error:  # its remedy names an option as the command line spells it
        options = "|".join(Options.model_fields).replace("_", "-")
        raise ReadingsError(re.sub(rf"--({options})\b", lambda m: "?" + m[1].replace("-", "_"), str(error))) from None


@endpoint("GET", "/readings")
def reading_history(query: Window) -> Trend:
    """A measurement's readings, by its name or tag. Thinning to `points` keeps the peaks."""
    return service().intake.history(query.measurement, query.start, query.end, query.points)


@endpoint("GET", "/readings/latest")
def latest_readings(query: OnAsset) -> list[Latest]:
    """The newest reading of each measurement on an asset and its parts, or without one of those on no asset."""
    return service().intake.latest(query.asset)
