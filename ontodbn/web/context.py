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
