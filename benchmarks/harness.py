"""What the benchmarks share: the public material, generated plants, and printing."""

import importlib.util
import json
import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def make_plant(folder: Path, *options: object) -> tuple[Path, dict[str, Any]]:
    """A generated ontology, with the variables and cases that it stands for."""
    stem = folder / "".join(map(str, options)).replace("-", "")
    subprocess.run([sys.executable, SHARED / "tools/make_plant.py", stem, *map(str, options)], check=True)
    return stem.with_suffix(".ttl"), json.loads(stem.with_suffix(".json").read_text("utf-8"))


def plant_reference() -> ModuleType:
    spec = importlib.util.spec_from_file_location("plant_reference", SHARED / "tools/plant_reference.py")
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def duration(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms" if value >= 1e-3 else f"{value * 1e6:.3g} µs"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def in_own_process(work: Callable[..., Any], *arguments: object) -> tuple[Any, float] | None:
    """The work's result and its process's peak megabytes, or None if it fails or passes 6 GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_limited, work, *arguments).result()
        except Exception as error:
            print(f"{work.__name__} failed with {error!r} on {arguments}"[:200], file=sys.stderr)
            return None


def _limited(work: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, 6 << 30))
    return work(*arguments), peak_megabytes()


def peak_megabytes(process: int | str = "self") -> float:
    """Not from getrusage, whose peak carries over from the parent process."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith("VmHWM")).split()[1]) / 1024


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:,.0f}×" if theirs / ours >= 10 else f"{theirs / ours:.1f}×"
