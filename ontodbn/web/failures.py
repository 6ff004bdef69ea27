"""Each expected failure as an HTTP status with one plain message."""

from flask import Response, jsonify, make_response, render_template, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from ontodbn.errors import (
    BusyError,
    ConflictError,
    NotAcceptableError,
    NotFoundError,
    OntodbnError,
    QueryStoppedError,
    SparqlError,
    StorageError,
)
from ontodbn.web.context import from_program, wants_json

_STATUSES = {NotFoundError: 404, ConflictError: 409, StorageError: 503}
_STATUSES |= {NotAcceptableError: 406, SparqlError: 400, BusyError: 429, QueryStoppedError: 503}


def explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, RequestEntityTooLarge):
        return 413, f"The request is over {(request.max_content_length or 0) >> 20} MB; send it in smaller pieces."
    if isinstance(error, HTTPException):
        return error.code or 500, error.description or error.name
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, each['loc'])) or 'The body'}: {each['msg']}" for each in error.errors()[:5])
        return 422, "; ".join(problems) + "."
    assert isinstance(error, OntodbnError)
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422), str(error)


def respond(error: Exception) -> Response:
    status, message = explain(error)
    if from_program() or wants_json():
        response = jsonify(error=message)
    else:
        response = make_response(render_template("error.html", status=status, message=message))
    if isinstance(error, HTTPException):
        response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    response.status_code = status
    return response
