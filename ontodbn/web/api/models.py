"""/api/models and /api/health"""

from dataclasses import dataclass
from io import BytesIO
from pathlib import PurePath
from typing import Any

from flask import Response, g, send_file

from ontodbn.errors import NotFoundError, Problem
from ontodbn.kb import Event
from ontodbn.kb.versions import Version
from ontodbn.web.api.cases import Step
from ontodbn.web.api.endpoints import endpoint
from ontodbn.web.context import service
from ontodbn.wording import printable


@dataclass(frozen=True)
class Models:
    served: str
    problems: list[Problem]
    versions: list[Version]
    history: list[Event]


@endpoint("GET", "/health", None)
def health() -> dict[str, Any]:
    """The status is ok, or degraded with the troubles. Without a token, where one is needed, only the status shows."""
    report = service().health()
    return report if g.account else {"status": report["status"]}


@endpoint("GET", "/models")
def list_versions() -> Models:
    """The model's versions, and the problems of its files as they now are."""
    versions = service().kb.versions
    return Models(service().model.version, service().serving.problems, versions.all(), versions.history())


@endpoint("GET", "/models/<version>/files/<int:number>")
def download_file(version: str, number: int) -> Response:
    """One of a version's files with its original bytes, counting from 0."""
    if number >= len(files := list(service().kb.versions.files(version).items())):
        raise NotFoundError(f"The version has no file {number}; use a number under {len(files)}.")
    name, content = files[number]
    return send_file(BytesIO(content), "application/octet-stream", True, printable(PurePath(name).name))


@endpoint("POST", "/models/<version>/serve", "engineer")
def serve_version(version: str, body: Step) -> dict[str, str]:
    """Roll back, or forward, to a stored version. It is served until the files next change."""
    served = service().kb.versions.serve(version, **body.arguments())
    service().serving.follow()
    return {"served": served}
