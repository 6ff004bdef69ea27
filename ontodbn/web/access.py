"""Who may ask, and from where."""

import hmac
import ipaddress
import secrets
from collections.abc import Callable, Collection
from functools import wraps
from typing import ParamSpec, TypeVar
from urllib.parse import urlsplit

from flask import Response, abort, g, redirect, request, url_for
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized
from werkzeug.wrappers import Response as BaseResponse

from ontodbn.kb.accounts import Account, Role
from ontodbn.kb.events import local_user
from ontodbn.web.context import account, from_program, service, wants_json

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
LOGIN_COOKIE, CSRF_COOKIE = "ontodbn_login", "ontodbn_csrf"
LARGEST_BODY = 8 * 2**20
LARGEST_UPLOAD = 128 * 2**20  # for a form with files, and for an API endpoint that takes one
_OPEN_TO_ALL = ("static", "bootstrap.static", "login.log_in", "api.health")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
    " connect-src 'self'; font-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Guard:
    """A server that is `exposed` to other machines always asks who is there. One that is not, only with accounts."""

    def __init__(self, exposed: bool, names: Collection[str]) -> None:
        self._exposed, self._names, self._owner = (
            exposed,
            {name.lower() for name in names},
            Account(local_user(), "engineer"),
        )

    def admit(self) -> BaseResponse | None:
        self._check_host()
        if request.method not in ("GET", "HEAD", "OPTIONS") or from_program():
            _check_origin()
        g.needs_login = self._exposed or service().kb.accounts.exist()
        g.account = _holder() if g.needs_login else self._owner
        if request.method == "POST" and not from_program():
            if request.mimetype == "multipart/form-data" and g.account and g.account.may_act_as("technician"):
                request.max_content_length = LARGEST_UPLOAD  # now, since looking for the token reads the whole form
            _check_csrf_token()
        if g.account or request.endpoint in _OPEN_TO_ALL:
            return None
        if from_program() or wants_json():
            message = "This needs an API token; send one from `ontodbn account token` as Authorization: Bearer."
            raise Unauthorized(message, www_authenticate=WWWAuthenticate("bearer"))
        return redirect(url_for("login.log_in", next=request.full_path.removesuffix("?")))

    def _check_host(self) -> None:
        """Another site can point a name of its own at this machine, but not an address."""
        host = request.host.lower()
        host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not (is_loopback(host) or host in self._names or (self._exposed and _address(host))):
            abort(400, "The server does not answer to this host name; start it with --allow-host NAME.")


def _check_origin() -> None:
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site", "none")
    followed_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    if (origin and origin.partition("://")[2].lower() != request.host.lower()) or not (
        site in ("none", "same-origin") or followed_link
    ):
        abort(403, "The request comes from another site's page, and is refused.")


def _check_csrf_token() -> None:
    expected, given = request.cookies.get(CSRF_COOKIE, ""), request.form.get("csrf_token", "")
    if not expected or not hmac.compare_digest(expected.encode(), given.encode()):
        abort(403, "The form has expired; go back, reload the page and send it again.")


def _holder() -> Account | None:
    """A token comes as a bearer's, as the password for clients that know only Basic, or in a browser's cookie."""
    given = request.authorization
    token = (given.token or given.password) if given else request.cookies.get(LOGIN_COOKIE)
    return service().kb.accounts.holder(token) if token else None


def csrf_token() -> str:
    return str(g.setdefault("csrf_token", request.cookies.get(CSRF_COOKIE) or secrets.token_urlsafe(32)))


def set_cookie(response: BaseResponse, name: str, value: str) -> None:
    secure = request.is_secure or urlsplit(request.headers.get("Origin", "")).scheme == "https"
    response.set_cookie(name, value, httponly=True, samesite="Lax", secure=secure)


def protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    if "csrf_token" in g and CSRF_COOKIE not in request.cookies:
        set_cookie(response, CSRF_COOKIE, g.csrf_token)
    return response


def needs(role: Role) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Keep a view for this role and those above it."""

    def decorate(view: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(view)
        def guarded(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
            if not account().may_act_as(role):
                abort(403, f"This needs the role {role}, and {account().name} has the role {account().role}.")
            return view(*arguments, **named)

        return guarded

    return decorate
