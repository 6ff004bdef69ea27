"""ontodbn import"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from ontodbn import importing
from ontodbn.cli.options import kb
from ontodbn.cli.similar import catch_up
from ontodbn.importing.chances import HOURS
from ontodbn.importing.draft import BASE
from ontodbn.kb import KnowledgeBase
from ontodbn.ontology.loading import find_files
from ontodbn.signals.exports import DateOrder
from ontodbn.wording import printable


@click.group("import")
def import_() -> None:
    """Turn a spreadsheet, in CSV or xlsx, into Turtle, or store its work orders."""


@contextmanager
def _working(label: str) -> Iterator[None]:
    """A sign of life on a terminal. A workbook does not tell how much of it is left, so there is no bar."""
    from rich.console import Console

    with Console(stderr=True).status(label) if sys.stderr.isatty() else nullcontext():
        yield


def _command(read: Callable[..., importing.Imported]) -> click.Command:
    """What every import takes and prints."""

    @import_.command()
    @click.argument("path", metavar="SHEET", type=click.Path())
    @click.argument("models", metavar="[MODEL]...", nargs=-1, type=click.Path())
    @click.option("-o", "--output", metavar="FILE", help="Where to write the Turtle, in place of standard output.")
    @click.option("--force", is_flag=True, help="Replace the output if it exists.")
    @click.option("--sheet", metavar="NAME", help="The workbook's sheet, in place of the one that fits best.")
    @click.option("--base", metavar="IRI", default=BASE, show_default=True, help="The namespace of new names.")
    @wraps(read)
    def command(path: str, models: tuple[str, ...], output: str | None, force: bool, **options: Any) -> None:
        # A folder may hold the last import of this sheet, which is no part of the model that it must fit.
        files = [
            file
            for model in models
            for file in find_files([model])
            if not (output and Path(model).is_dir() and file.resolve() == Path(output).resolve())
        ]
        with _working("Reading"):
            imported = read(path, *files, **options)
        if output:
            imported.save(output, force)
        else:
            click.echo(imported.turtle.encode(), nl=False)
        for remark in [*imported.remarks, *([f"Wrote {printable(output)}."] if output else [])]:
            click.echo(remark, err=True)

    return command


def _roles(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for role, equals, heading in (each.partition("=") for each in given):
        if not equals:
            raise click.BadParameter("write it like mode=Defect.")
        columns.setdefault(role.strip().lower(), []).append(heading)
    return columns


_columns = click.option(
    "--column", "columns", metavar="ROLE=HEADING", multiple=True, callback=_roles, help="A column's role. Repeatable."
)


@_command
@_columns
@click.option("--library/--no-library", default=True, help="Whether a type may be one of the equipment library.")
def assets(*files: str, **options: Any) -> importing.Imported:
    """Read an asset register: types, parents, connections and sensor tags.

    MODEL may declare types that the register names.
    """
    return importing.assets(*files, **options)


@_command
@_columns
@click.option("--item", metavar="NAME", help="The type or asset that the whole sheet is about.")
@click.option("--scale", type=click.IntRange(2), metavar="TOP", help="The highest possible rank.")
@click.option("--mapping", metavar="FILE", help="A table of what, rank and probability, in place of the assumed ones.")
@click.option("--exposure", type=float, metavar="HOURS", help="The time over which a rate or MTBF gives a prior.")
@click.option("--unit", type=click.Choice(list(HOURS)), help="The time in which rates and MTBFs are given.")
def fmea(*files: str, **options: Any) -> importing.Imported:
    """Read an FMEA or FMECA sheet.

    Its items are the types or assets of MODEL, such as an imported register. Without one they become assets.
    """
    return importing.fmea(*files, **options)


@_command
@click.option("--states", metavar="A,B,...", help="The variables' states, where no model gives them.")
@click.option("--scale", metavar="LOW-HIGH", help="The range of the scores, from the first state to the last.")
@click.option("--mean", is_flag=True, help="Keep the mean score, in place of counting votes.")
@click.option("--add-votes", "added_votes", type=click.FloatRange(0, 1e6), default=0, help="Votes added to each state.")
@click.option("--ignore", metavar="HEADING", multiple=True, help="A column that is no expert. Repeatable.")
def panel(*files: str, states: str | None, scale: str | None, **options: Any) -> importing.Imported:
    """Pool experts' votes, scores or probabilities into priors.

    SHEET has a row per variable, named in the first column, and a column per expert. MODEL declares the variables.
    """
    ends = re.fullmatch(r"(-?\d+(?:\.\d+)?) ?(?:-|–|\.\.|:|,|to) ?(-?\d+(?:\.\d+)?)", scale or "")
    if scale and not ends:
        raise click.BadParameter("write it like 1-5.", param_hint="--scale")
    levels = [state.strip() for state in states.split(",")] if states else []
    return importing.panel(*files, states=levels, scale=(float(ends[1]), float(ends[2])) if ends else None, **options)


@import_.command()
@click.argument("path", metavar="SHEET", type=click.Path())
@kb
@_columns
@click.option("--sheet", metavar="NAME", help="The workbook's sheet, in place of the one that fits best.")
@click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="The order of day, month and year.")
def orders(path: str, kb: Path, **options: Any) -> None:
    """Store a maintenance system's export of work orders, for `ontodbn similar` to search."""
    with _working("Reading"):
        read = importing.work_orders(path, **options)
    for remark in read.remarks:
        click.echo(remark, err=True)
    with KnowledgeBase(kb) as base:
        with _working("Storing"):
            tally = base.orders.add(read)
        catch_up(base)
    click.echo(f"Work orders: {tally.new:,} new, {tally.changed:,} changed, {tally.unchanged:,} unchanged.")
