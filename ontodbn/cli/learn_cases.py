"""ontodbn learn parameters, and ontodbn learn links"""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, get_args

import click

from ontodbn import importing, learn
from ontodbn.cli import fits, options
from ontodbn.cli.evaluate import table
from ontodbn.cli.results import showing_progress
from ontodbn.errors import QueryError
from ontodbn.learn.case_tables import Recorded
from ontodbn.learn.gathering import WEEK
from ontodbn.learn.revisions import COLUMNS
from ontodbn.model import load
from ontodbn.wording import counted, printable

MOST_SHOWN = 20
_OPTIONS = (
    click.option(
        "--cases", "readings", metavar="FILE", multiple=True, help="A table of findings or readings. Repeatable."
    ),
    click.option("--truth", metavar="COLUMN", help="The column that lists the faults found, if it is not 'fault'."),
    click.option(
        "--recorded", type=click.Choice(get_args(Recorded)), default="auto", help="Which periods the tables hold."
    ),
    click.option("--inspected", is_flag=True, help="A fault that a row leaves out is absent, and not unknown."),
    click.option("--kb", metavar="FILE", help="A knowledge base, for its cases, readings and work orders."),
    click.option("--orders", metavar="FILE", multiple=True, help="An export of work orders. Repeatable."),
    click.option("--hours", metavar="[MACHINE=]HOURS", multiple=True, help="The running time that the repairs cover."),
    click.option(
        "--period", metavar="HOURS", default=WEEK, help="The time that one case stands for; a week by default."
    ),
    click.option("--weight", metavar="CASES", type=float, help="How many cases an expert's number is worth."),
    fits.output("Where to write the Turtle. Without it, only the report is shown."),
    fits.credit,
    options.as_json,
    options.models,
)


def _hours(given: tuple[str, ...]) -> float | dict[str, float] | None:
    try:
        if len(given) == 1 and "=" not in given[0]:
            return float(given[0])
        return {name: float(hours) for name, hours in (each.rsplit("=", 1) for each in given)} or None
    except ValueError:
        raise QueryError("--hours takes one number for all machines, or MACHINE=HOURS for each.") from None


def _learning(function: Callable[..., Any]) -> Callable[[Callable[[Any], Iterable[str]]], Callable[..., None]]:
    """Make a command of a report on what `function` learns."""

    def decorate(report: Callable[[Any], Iterable[str]]) -> Callable[..., None]:
        @wraps(report)
        def command(
            models: tuple[str, ...], readings: options.Files, output: str | None, as_json: bool, **given: Any
        ) -> None:
            date_order = click.get_current_context().params["date_order"]
            exports = [importing.work_orders(file, date_order=date_order) for file in given["orders"]]
            given |= {"orders": [order for export in exports for order in export], "hours": _hours(given["hours"])}
            with showing_progress("Learning") as progress:
                learned = function(load(*models), readings or None, on_progress=progress, **given)
            if output:
                learned.save(output)
            if as_json:
                options.print_json(learned.to_dict())
                return
            lines = [*learned.sources, *learned.notes, *report(learned)]
            if output:
                lines.append(f"Written to {output}; keep it beside the model's files.")
            elif learned.suggestions if isinstance(learned, learn.Links) else learned.estimates:
                lines.append("Give --output FILE to keep this.")
            click.echo("\n".join(map(printable, lines)))

        whole = options.exports(command)
        for option in reversed(_OPTIONS):
            whole = option(whole)
        return whole

    return decorate


@click.command()
@click.option("--seed", metavar="N", default=0, type=click.IntRange(0), help="Deals the cases that are held out.")
@_learning(learn.parameters)
def parameters(learned: learn.Parameters) -> Iterable[str]:
    """Learn strengths, priors and tables from cases and repairs.

    The expert's statements stay as they are. The result revises them, and is loaded beside them.
    """
    if moved := learned.moved:
        yield from table(COLUMNS, (each.cells() for each in moved[:MOST_SHOWN]))
    shown = f", of which these {MOST_SHOWN} moved most" * (len(moved) > MOST_SHOWN)
    yield from (
        "",
        f"Learned {counted(len(moved), 'number')}{shown}." + " Low and high bound a 90% interval." * bool(moved),
    )
    yield from learned.held_out.sentences if learned.held_out else ()


@click.command()
@_learning(learn.links)
def links(learned: learn.Links) -> Iterable[str]:
    """Suggest links that the cases call for and the model lacks."""
    for each in learned.suggestions:
        strength = f"strength {each.strength.value:.2f} ({each.strength.low:.2f} to {each.strength.high:.2f})"
        yield from ("", f"{each.cause} -> {each.effect}, {strength}", f"  {each.evidence}")
    yield from (
        "",
        f"The cases call for {len(learned.suggestions) or 'none'} of {counted(learned.tried, 'possible link')}.",
    )
