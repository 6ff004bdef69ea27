"""Ways to use the server: as a process of its own on a free port of loopback, and as a visitor to its pages."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

from models import ROOT


@contextmanager
def serving(*arguments, command="serve", **options):
    """The process and its address, with no slash at the end."""
    line = [sys.executable, "-m", "ontodbn", command, *map(str, arguments), "--port", "0"]
    environment = options.pop("env", os.environ) | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=environment, **options) as process:
        try:
            yield process, next(found[0] for line in process.stdout if (found := re.search(r"http://[^/]+", line)))
        finally:
            process.terminate()


class Visitor:
    """Someone at the pages, through Flask's test client."""

    def __init__(self, client):
        self.client = client
        client.set_cookie("ontodbn_csrf", "token")

    def read(self, path, status=200):
        answer = self.client.get(path)
        assert answer.status_code == status, answer.text
        return answer.text

    def data(self, path):
        return self.client.get(path, headers={"Accept": "application/json"}).json

    def send(self, path, status=200, **fields):
        """Send a form, and return the page that follows."""
        answer = self.client.post(path, data=fields | {"csrf_token": "token"}, follow_redirects=True)
        assert answer.status_code == status, answer.text
        return answer.text
