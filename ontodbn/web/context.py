"""What a view needs to know of the request that it answers."""

from typing import cast

from flask import current_app, g, request

from ontodbn.kb.accounts import Account
from ontodbn.service import Service


def service() -> Service:
    return cast(Service, current_app.extensions["ontodbn"])


def account() -> Account:
    return cast(Account, g.account)


def from_program() -> bool:
    """Whether the request is for the API or SPARQL, and not for a page."""
    return request.path.startswith(("/api/", "/sparql"))


def wants_json() -> bool:
    """Whether a page's JSON twin is asked for."""
    preferred = request.accept_mimetypes.best_match(["text/html", "application/json"])
    return request.args.get("format") == "json" or preferred == "application/json"
