"""A held file of readings or of work orders: its preview, its options, and what came of storing it."""

import re
from collections.abc import Callable
from typing import Any

from flask import flash, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from ontodbn.errors import OntodbnError, QueryError
from ontodbn.importing.orders import ROLES, WorkOrders, work_orders
from ontodbn.service.holding import Held
from ontodbn.service.previews import FIRST_ROWS, Preview, preview
from ontodbn.signals.exports import DateOrder, Decimal
from ontodbn.web.context import account, service
from ontodbn.web.failures import explain
from ontodbn.web.pages.views import Data, Fields, action, done, page

MOST_CHOICES, MOST_COLUMNS = 2000, 200
_FLAGS = re.compile(r"--(date-order|decimal|time-column|good-quality|sheet|sample-rate|rpm|unit|column)\b")
_LABELS = {"decimal": "decimal mark", "rpm": "shaft speed", "good-quality": "good quality flags"}


class TableOptions(Fields):
    sheet: str | None = None
    date_order: DateOrder | None = None


class ReadingOptions(TableOptions):
    decimal: Decimal | None = None
    time_column: str | None = None
    good_quality: str = ""
    time: str | None = None
    sample_rate: float | None = None
    rpm: float | None = None
    correct: bool = False


def _options(fields: dict[str, str]) -> dict[str, str]:
    """The filled fields of the form. Those of a column are to:HEADING and unit:HEADING, and two more add a column."""
    given = {name: value.strip() for name, value in fields.items() if value.strip()}
    if heading := given.pop("other", None):
        given |= {f"{part}:{heading}": given[f"other_{part}"] for part in ("to", "unit") if f"other_{part}" in given}
    return {name: value for name, value in given.items() if ":" in name or name in ReadingOptions.model_fields}


def _headed(options: dict[str, str], part: str) -> dict[str, str]:
    return {name.partition(":")[2]: value for name, value in options.items() if name.startswith(f"{part}:")}


def _reading_arguments(held: Held) -> dict[str, Any]:
    given, tags = ReadingOptions.model_validate(held.options), _headed(held.options, "to")
    units = {tags.get(heading, heading): unit for heading, unit in _headed(held.options, "unit").items()}
    flags = given.good_quality.replace(",", " ").split()
    return given.model_dump() | {"tags": tags, "units": units, "good_quality": flags}


def _orders(held: Held) -> WorkOrders:
    given = TableOptions.model_validate(held.options).model_dump()
    return work_orders(held.name, content=held.read(), columns=_headed(held.options, "column"), **given)


def _in_page_words(message: str) -> str:
    """The readers' remedies name options as the command line spells them."""
    return _FLAGS.sub(lambda flag: f"the option “{_LABELS.get(flag[1], flag[1].replace('-', ' '))}”", message)


def _shown(held: Held, token: str) -> Data:
    return {"name": held.name, "options": held.options, "stored": held.result, "_token": token}


@page("/data/readings/<token>", "upload-readings.html")
def readings_upload(token: str) -> Data:
    held, intake = service().uploads.get(token, account().name, "readings"), service().intake
    with held.lock:
        if held.result:
            return _shown(held, token)
        try:
            seen = preview(intake, held.read(), held.name, **_reading_arguments(held))
        except ValidationError as error:
            seen = Preview(explain(error)[1])
    seen.error = seen.error and _in_page_words(seen.error)
    mapped, catalogue = _headed(held.options, "to"), intake.catalogue
    lines = {each.heading: each for each in seen.columns[:MOST_COLUMNS] if each.heading}
    others = [each for each in (*mapped, *_headed(held.options, "unit"), *seen.unused) if each not in lines]
    return _shown(held, token) | {
        "preview": seen,
        "_columns": seen.columns[:MOST_COLUMNS],
        "_others": {heading: catalogue.match(heading)[0] for heading in others},
        "_choices": list(dict.fromkeys([*seen.missing, *catalogue.by_key]))[:MOST_CHOICES],
        "_waveforms": bool(catalogue.waveforms),
    }


@page("/data/orders/<token>", "upload-orders.html")
def orders_upload(token: str) -> Data:
    held = service().uploads.get(token, account().name, "orders")
    with held.lock:
        shown = _shown(held, token) | {"_roles": [role for role in ROLES if role != "ignore"]}
        try:
            if held.result:
                return shown
            read = _orders(held)
        except (OntodbnError, ValidationError) as error:
            return shown | {"error": _in_page_words(explain(error)[1])}
    return shown | {
        "count": len(read.orders),
        "orders": read.orders[:FIRST_ROWS],
        "remarks": list(map(_in_page_words, read.remarks)),
    }


def _step(token: str, kind: str, store: Callable[[Held], object]) -> ResponseReturnValue:
    """Only what was previewed is stored, so changed options lead to a new preview."""
    held, step = service().uploads.get(token, account().name, kind), request.form.get("step")
    if step == "discard":
        service().uploads.drop(token)
        return done(None if held.result else "The file was discarded, and nothing was stored.", "pages.data")
    with held.lock:
        if held.result:
            pass  # the form was sent twice
        elif (options := _options(request.form.to_dict())) != held.options:
            held.options = options
            if step == "store":
                flash("The options changed, so nothing is stored yet. Check the new preview, and store it then.")
        elif step == "store":
            try:
                held.finish(store(held))
            except OntodbnError as error:
                raise QueryError(f"Nothing was stored. {_in_page_words(str(error))}") from None
    return done(None, f"pages.{kind}_upload", token=token)


@action("/data/readings/<token>", "technician", readings_upload)
def continue_readings(token: str) -> ResponseReturnValue:
    return _step(
        token, "readings", lambda held: service().intake.upload(held.read(), held.name, **_reading_arguments(held))
    )


@action("/data/orders/<token>", "engineer", orders_upload)
def continue_orders(token: str) -> ResponseReturnValue:
    return _step(token, "orders", lambda held: service().kb.orders.add(_orders(held)))
