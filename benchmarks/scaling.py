"""Every feature through Python, the command line and HTTP, at its usual size and at ten times that.

`scaling.py [AREA ...]` times some of the modules in `features/`, by default all. The inputs are simulated.
"""

import importlib
import pkgutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import features
import psutil
from harness import duration, print_header, print_row, seconds

WARM_UP = 0.1  # the scale of an untimed pass, which pays for imports and for loading compiled code


def run(command: Sequence[object], folder: Path) -> tuple[float, float]:
    """A whole process's seconds, and its peak megabytes without those of any workers."""
    line, start, peak = [sys.executable, "-m", "ontodbn", *map(str, command)], time.perf_counter(), 0
    with (
        tempfile.TemporaryFile("w+") as errors,
        psutil.Popen(line, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors) as process,
    ):
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        errors.seek(0)
        assert process.returncode == 0, f"{command}: {errors.read()}"
    return time.perf_counter() - start, peak / 2**20


def measure(area: str) -> None:
    module, rows = importlib.import_module(f"features.{area}"), {}
    for scale in (WARM_UP, 1, 10):
        with tempfile.TemporaryDirectory() as name:
            for each in module.features(folder := Path(name), scale):
                python = each.python and seconds(each.python)
                command, peak = run(each.command, folder) if each.command and scale != WARM_UP else (None, None)
                times = python, command, each.http and seconds(each.http)
                if scale != WARM_UP:
                    rows.setdefault(each.name, []).append((each.size, times, peak))
    for name, ((size, usual, small), (_, tenfold, large)) in rows.items():
        cells = (f"{duration(one)}, {ten / one:.1f}×" if one else "" for one, ten in zip(usual, tenfold))
        print_row(name, size, *cells, f"{small:.0f}, {large:.0f}" if small else "")


if __name__ == "__main__":
    print("Each time is that of the usual size, and then what ten times the size multiplies it by.")
    print_header("Feature", "Usual size", "Python", "Command", "HTTP", "Command's MB at both")
    for area in sys.argv[1:] or [each.name for each in pkgutil.iter_modules(features.__path__)]:
        measure(area)
