"""The OpenAPI document, from the endpoints' annotations and docstrings."""

import inspect
import re
from functools import cache
from importlib.metadata import version
from typing import Any

from flask import Response
from pydantic import TypeAdapter

from ontodbn.web.api.endpoints import ENDPOINTS, LONGEST_KEY, Endpoint, endpoint

_PLACE = re.compile(r"<(?:\w+:)?(\w+)>")
_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key gets the first answer, and changes nothing.",
    "schema": {"type": "string", "maxLength": LONGEST_KEY},
}


@endpoint("GET", "/openapi.json")
@cache
def openapi() -> dict[str, Any]:
    """This document."""
    typed = [
        ((each.view, name), "serialization" if name == "return" else "validation", TypeAdapter(hint))
        for each in ENDPOINTS
        for name, hint in each.hints.items()
        if hint is not Response
    ]
    found, shared = TypeAdapter.json_schemas(typed, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    schemas, paths = {key: schema for (key, _), schema in found.items()}, dict[str, dict[str, Any]]()
    for each in ENDPOINTS:
        own = {name: schemas[each.view, name] for name in each.hints if (each.view, name) in schemas}
        operation = _operation(each, own, shared["$defs"])
        paths.setdefault("/api" + _PLACE.sub(r"{\1}", each.rule), {})[each.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "ontodbn", "version": version("ontodbn")},
        "paths": paths,
        "components": {"schemas": shared["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}, {}],
    }


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _operation(each: Endpoint, schemas: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": schemas[name]} for name in _PLACE.findall(each.rule)
    ]
    if "query" in schemas:
        query = shared[schemas["query"]["$ref"].rpartition("/")[2]]
        parameters += [
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
            for name, schema in query["properties"].items()
        ]
    content: dict[str, Any] = (_json(schemas["body"]) if "body" in schemas else {}) | {kind: {} for kind in each.media}
    return {
        "operationId": each.view.__name__,
        "description": (inspect.getdoc(each.view) or "") + f" Role: {each.role}." * bool(each.role),
        "parameters": parameters + [_KEY] * (each.method == "POST"),
        **({"requestBody": {"required": True, "content": content}} if content else {}),
        "responses": {
            str(each.status): {
                "description": "Done.",
                "content": _json(schemas["return"]) if "return" in schemas else {"*/*": {}},
            },
            "default": {"description": "What is wrong, and the remedy.", "content": _json(_ERROR)},
        },
    }
