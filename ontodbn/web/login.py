"""Logging in and out of the pages."""

import re
import threading
import time
from collections import deque

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ontodbn.web.access import LOGIN_COOKIE, set_cookie
from ontodbn.web.context import service

login = Blueprint("login", __name__)
MOST_FOR_A_NAME, MOST_FROM_AN_ADDRESS, WINDOW_SECONDS = 10, 50, 600


class Attempts:
    """The recent attempts that have not succeeded. One counts before it is checked, so parallel ones gain nothing."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, str, str]] = deque()
        self._lock = threading.Lock()

    def begin(self, name: str, address: str) -> tuple[float, str, str] | None:
        with self._lock:
            while self._recent and self._recent[0][0] < time.monotonic() - WINDOW_SECONDS:
                self._recent.popleft()
            for_name = sum(each[1] == name for each in self._recent)
            if for_name >= MOST_FOR_A_NAME or sum(each[2] == address for each in self._recent) >= MOST_FROM_AN_ADDRESS:
                return None
            self._recent.append(attempt := (time.monotonic(), name, address))
            return attempt

    def succeed(self, attempt: tuple[float, str, str]) -> None:
        with self._lock:
            self._recent.remove(attempt)


@login.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("login.html")
    name, attempts = (
        request.form.get("name", "").strip()[:100],
        current_app.extensions.setdefault("attempts", Attempts()),
    )
    if (attempt := attempts.begin(name.lower(), request.remote_addr)) is None:
        error = f"Too many attempts have failed; try again in {WINDOW_SECONDS // 60} minutes."
        return render_template("login.html", error=error), 429, {"Retry-After": str(WINDOW_SECONDS)}
    if (token := service().kb.accounts.log_in(name, request.form.get("password", ""))) is None:
        return render_template("login.html", error="The name or the password is wrong."), 403
    attempts.succeed(attempt)
    target = request.args.get("next", "")
    response = redirect(target if re.fullmatch(r"/(?![/\\])[^\x00-\x1f]*", target) else "/", 303)
    set_cookie(response, LOGIN_COOKIE, token)
    return response


@login.post("/logout")
def log_out() -> ResponseReturnValue:
    service().kb.accounts.log_out(request.cookies.get(LOGIN_COOKIE, ""))
    (response := redirect(url_for(".log_in"), 303)).delete_cookie(LOGIN_COOKIE)
    return response
