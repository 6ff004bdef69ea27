"""Put the Flask application together."""

import secrets
from collections.abc import Collection

from flask import Flask
from flask_bootstrap import Bootstrap5
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from ontodbn.errors import OntodbnError
from ontodbn.service import Service
from ontodbn.web import access, failures
from ontodbn.web.api import api
from ontodbn.web.filters import FILTERS
from ontodbn.web.login import login
from ontodbn.web.pages import pages
from ontodbn.web.sparql import sparql


def create_app(service: Service, exposed: bool = False, host_names: Collection[str] = ()) -> Flask:
    """`exposed` says that other machines can reach it, and `host_names` by which names."""
    app = Flask("ontodbn.web")
    app.config.update(
        MAX_CONTENT_LENGTH=access.LARGEST_BODY,
        BOOTSTRAP_SERVE_LOCAL=True,
        SESSION_COOKIE_NAME="ontodbn_messages",
        SESSION_COOKIE_SAMESITE="Lax",
    )
    app.extensions["ontodbn"] = service
    app.secret_key = secrets.token_bytes()  # it signs only the messages that follow a form
    app.before_request(access.Guard(exposed, host_names).admit)
    app.after_request(access.protect)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    Bootstrap5(app)
    app.jinja_env.filters.update(FILTERS)
    app.jinja_env.globals.update(csrf_token=access.csrf_token, service=service)
    for expected in (OntodbnError, ValidationError, HTTPException):
        app.register_error_handler(expected, failures.respond)
    for blueprint in (api, login, pages, sparql):
        app.register_blueprint(blueprint)
    return app
