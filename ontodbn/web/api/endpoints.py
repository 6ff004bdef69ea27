"""An endpoint is a function whose annotations give its validation and its part of the OpenAPI document."""

import hashlib
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Generic, Literal, TypeVar, get_origin, get_type_hints

from flask import Blueprint, Response, abort, request, url_for
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from ontodbn.errors import ConflictError
from ontodbn.kb.accounts import Role
from ontodbn.kb.graphs import pack
from ontodbn.web.access import LARGEST_UPLOAD, needs
from ontodbn.web.context import account, service

api = Blueprint("api", __name__, url_prefix="/api")
View = TypeVar("View", bound=Callable[..., Any])
Item = TypeVar("Item")
Text = Annotated[str, Field(max_length=10_000)]
Number = Annotated[int, Field(ge=0, le=2**53)]
KEY_SECONDS, LONGEST_KEY = 7 * 86_400, 200


class Given(BaseModel):
    """What a request gives. A misspelt field is an error, and never ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Paging(Given):
    limit: Annotated[int, Field(ge=1, le=500)] = 50
    offset: Number = 0

    def page(self, items: list[Item], total: int) -> "Page[Item]":
        arguments: dict[str, Any] = {**request.args, **(request.view_args or {}), "offset": self.offset + self.limit}
        return Page(items, total, url_for(request.endpoint or "", **arguments) if arguments["offset"] < total else None)


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    total: int
    next: str | None


@dataclass(frozen=True)
class Endpoint:
    method: str
    rule: str
    role: Role | None
    status: int
    view: Callable[..., Any]
    hints: dict[str, Any]
    media: tuple[str, ...]  # of the files that it takes as its body, beside JSON


ENDPOINTS: list[Endpoint] = []


def endpoint(
    method: Literal["GET", "POST"],
    rule: str,
    role: Role | None = "viewer",
    status: int = 200,
    media: tuple[str, ...] = (),
) -> Callable[[View], View]:
    """The view's `query` and `body` are validated models. What it returns is sent as JSON, unless it is a Response."""

    def register(view: View) -> View:
        hints = get_type_hints(view)

        def run(**named: Any) -> Any:
            if "query" in hints:
                named["query"] = hints["query"].model_validate(_arguments(hints["query"]))
            if "body" in hints and request.mimetype not in media:
                if request.get_data() and not request.is_json:
                    kinds = " or ".join(("application/json", *media))
                    abort(415, f"The body is not marked as JSON; send Content-Type: {kinds}.")
                named["body"] = hints["body"].model_validate_json(request.get_data() or b"{}")
            return result if isinstance(result := view(**named), Response) else to_json(result, inf_nan_mode="null")

        @wraps(view)
        def answer(**named: Any) -> Response:
            if request.mimetype in media:
                request.max_content_length = LARGEST_UPLOAD
            key = request.headers.get("Idempotency-Key") if method == "POST" else None
            body = _once(key, lambda: run(**named)) if key else run(**named)
            return body if isinstance(body, Response) else Response(body, status, mimetype="application/json")

        api.add_url_rule(rule, view_func=needs(role)(answer) if role else answer, methods=[method])
        ENDPOINTS.append(Endpoint(method, rule, role, status, view, hints, media))
        return view

    return register


def _arguments(query: type[BaseModel]) -> dict[str, Any]:
    """A parameter that is a list may be repeated."""
    lists = {name for name, field in query.model_fields.items() if get_origin(field.annotation) is list}
    return {name: values if name in lists else values[0] for name, values in request.args.lists()}


def _once(key: str, work: Callable[[], bytes]) -> bytes:
    """The reply is kept in the transaction that does the work, so a repeat after any crash does it once in all."""
    if len(key) > LONGEST_KEY:
        abort(422, f"The Idempotency-Key is over {LONGEST_KEY} characters long; use a UUID.")
    digest, actor = hashlib.sha256(request.full_path.encode() + b"\n" + request.get_data()).hexdigest(), account().name
    with service().kb.database.writing() as connection:
        connection.execute("DELETE FROM reply WHERE time < ?", [time.time() - KEY_SECONDS])
        if row := connection.execute(
            "SELECT digest, body FROM reply WHERE actor = ? AND key = ?", (actor, key)
        ).fetchone():
            if row[0] != digest:
                raise ConflictError("This Idempotency-Key was used for another request; give each its own.")
            return zlib.decompress(row[1])
        connection.execute(
            "INSERT INTO reply VALUES (?, ?, ?, ?, ?)", (actor, key, digest, time.time(), pack(body := work()))
        )
        return body
