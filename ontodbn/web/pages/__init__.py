"""The pages."""

from flask import Blueprint, render_template

from ontodbn.web.context import service

pages = Blueprint("pages", __name__)


@pages.get("/")
def worklist() -> str:
    return render_template("worklist.html", cases=service().kb.cases.find(limit=50))
