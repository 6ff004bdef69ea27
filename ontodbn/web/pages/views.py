"""A page is a function that returns its data. HTML and JSON are two views of that."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from flask import (
    Blueprint,
    Response,
    after_this_request,
    flash,
    g,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json
from werkzeug.datastructures import MultiDict

from ontodbn.errors import OntodbnError
from ontodbn.kb.accounts import Role
from ontodbn.web.access import needs
from ontodbn.web.context import wants_json
from ontodbn.web.failures import explain

pages = Blueprint("pages", __name__)
Data = dict[str, Any]  # keys that start with _ are for the template alone
Render = Callable[..., Response]
Handler = TypeVar("Handler", bound=Callable[..., Any])


class Fields(BaseModel):
    """What a form or a query string gives. A blank field counts as left out."""

    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True, str_max_length=100_000)


def _with_fields(view: Callable[..., Any], name: str, source: Callable[[], MultiDict[str, str]]) -> Callable[..., Any]:
    if (model := view.__annotations__.get(name)) is None:
        return view
    lists = {key for key, field in model.model_fields.items() if isinstance(field.default, list)}

    def call(**named: Any) -> Any:
        given = {key: list(filter(None, values)) for key, values in source().lists()}
        fields = {key: values if key in lists else values[-1] for key, values in given.items() if values}
        return view(**named, **{name: model.model_validate(fields)})

    return call


def page(rule: str, template: str) -> Callable[[Callable[..., Data]], Render]:
    """The view's `query` is validated Fields. `?format=json`, or asking for JSON, gives the twin."""

    def register(view: Callable[..., Data]) -> Render:
        gather = _with_fields(view, "query", lambda: request.args)

        @wraps(view)
        def render(**named: Any) -> Response:
            data = gather(**named)
            if wants_json():
                public = {key: value for key, value in data.items() if not key.startswith("_")}
                return Response(to_json(public, inf_nan_mode="null"), mimetype="application/json")
            g.path = url_for(f"pages.{view.__name__}", **named)  # not the request's, which may be a failed form's
            g.twin = f"{g.path}?" + "&".join(filter(None, [request.query_string.decode("latin-1"), "format=json"]))
            return make_response(render_template(template, **{key.lstrip("_"): value for key, value in data.items()}))

        pages.add_url_rule(rule, view_func=render)
        return render

    return register


def action(rule: str, role: Role, form_page: Render) -> Callable[[Handler], Handler]:
    """A form's handler, whose `form` is validated Fields. It returns a response, usually from `done`.

    After an expected failure `form_page` is shown again with the message, and its fields hold what was typed.
    """

    def register(handler: Handler) -> Handler:
        handle = _with_fields(handler, "form", lambda: request.form)

        @wraps(handler)
        def answer(**named: Any) -> Any:
            try:
                return handle(**named)
            except (OntodbnError, ValidationError) as error:
                status, g.error = explain(error)
                return ({"error": g.error} if wants_json() else form_page(**named)), status

        pages.add_url_rule(rule, view_func=needs(role)(answer), methods=["POST"])
        return handler

    return register


def with_error(error: OntodbnError) -> Data:
    """For a page that shows its own failure above its form, with the failure's status."""
    status, g.error = explain(error)

    @after_this_request
    def set_status(response: Response) -> Response:
        response.status_code = status
        return response

    return {"error": g.error}


def done(message: str | None, endpoint: str, **values: Any) -> ResponseReturnValue:
    """Go on to a page, so that reloading does not send the form again."""
    if message:
        flash(message)
    return redirect(url_for(endpoint, **values), 303)
