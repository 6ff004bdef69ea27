"""What the commands that make diagnoses share: showing progress, and showing and storing each result."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import click

from ontodbn.diagnosis import Diagnosis
from ontodbn.errors import Problem
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.diagnoses import Entry
from ontodbn.wording import counted, printable

Result = TypeVar("Result")
MOST_WARNINGS = 3
QUIET_SECONDS, REDRAW_SECONDS, BAR_WIDTH = 1.5, 0.1, 36


class Progress:
    """A bar on a terminal's standard error, once the work has proved long. It makes way for each line of output."""

    def __init__(self, label: str = "Readings") -> None:
        self._label = label
        self._due, self._drawn = time.monotonic() + QUIET_SECONDS, False

    def __call__(self, share: float) -> None:
        if time.monotonic() > self._due and sys.stderr.isatty():
            self._due, self._drawn = time.monotonic() + REDRAW_SECONDS, True
            bar = "#" * round(share * BAR_WIDTH)
            click.echo(f"\r{self._label} [{bar:-<{BAR_WIDTH}}] {share:.0%}", nl=False, err=True)

    def clear(self) -> None:
        if self._drawn:
            self._drawn = False
            click.echo("\r\x1b[K", nl=False, err=True)


@contextmanager
def showing_progress(label: str) -> Iterator[Progress]:
    try:
        yield (progress := Progress(label))
    finally:
        progress.clear()


def deliver(
    results: Iterable[Result], show: Callable[[Result], Diagnosis | Entry], progress: Progress, kb: Path | None
) -> None:
    """Show each result, and store all or none."""

    def shown() -> Iterator[Diagnosis | Entry]:
        for result in results:
            if sys.stdout.isatty():
                progress.clear()
            try:
                yield show(result)
            except BrokenPipeError:  # a reader that stops early, as `head` does, must not stop the storing
                if kb is None:
                    raise
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                yield show(result)

    try:
        count = len(KnowledgeBase(kb).add(shown())) if kb else sum(1 for _ in shown())
    finally:
        progress.clear()
    if kb:
        click.echo(f"Stored {counted(count, 'result')} in {kb}.", err=True)


def warn_of(omissions: Sequence[Problem]) -> None:
    for problem in omissions[:MOST_WARNINGS]:
        click.echo(printable(f"warning: {problem.file}: {problem.entity} {problem.message}."), err=True)
    if omissions:
        more = f"{len(omissions) - MOST_WARNINGS} more and " if len(omissions) > MOST_WARNINGS else ""
        click.echo(f"Results may differ from what you meant. `ontodbn check` lists {more}the remedies.", err=True)


def one_line(diagnosis: Diagnosis, place: str = "") -> str:
    caveat = "" if diagnosis.exact else f" Not exact: {diagnosis.caveat}"
    return f"{diagnosis.time or f'row {diagnosis.row}'}  {place and f'{place}: '}{diagnosis.conclusion}{caveat}"
