"""A real `ontodbn serve` in a process of its own, on a free port of loopback."""

import re
import subprocess
import sys
from contextlib import contextmanager

from models import ROOT


@contextmanager
def serving(*arguments, command="serve", **options):
    """The process and its address, with no slash at the end."""
    line = [sys.executable, "-m", "ontodbn", command, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, cwd=ROOT, **options) as process:
        try:
            yield process, next(found[0] for line in process.stdout if (found := re.search(r"http://[^/]+", line)))
        finally:
            process.terminate()
