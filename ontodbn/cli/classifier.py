"""ontodbn learn classifier"""

import click

from ontodbn import learn
from ontodbn.cli import fits, options
from ontodbn.cli.results import showing_progress
from ontodbn.errors import QueryError
from ontodbn.learn.fitting import Fitted
from ontodbn.model import load


@click.command()
@click.argument("readings", metavar="FILE", callback=lambda _, __, name: [name])
@click.argument("models", metavar="[MODEL]...", nargs=-1, type=click.Path())
@click.option("--label", metavar="HEADING", default="fault", show_default=True, help="The column of labels.")
@click.option("--input", "inputs", metavar="HEADING", multiple=True, help="Read only such columns. Repeatable.")
@click.option("--ignore", metavar="HEADING", multiple=True, help="A column to leave out. Repeatable.")
@click.option("--run", metavar="HEADING", help="The column that names each row's run.")
@click.option("--normal", metavar="LABEL", help="The healthy label, or none if all are faults.")
@click.option("--detects", metavar="SYMPTOM", help="Write a detector for this symptom of MODEL.")
@click.option("--state", "states", metavar="LABEL=STATE", multiple=True, help="The state of a label. Repeatable.")
@click.option("--seed", metavar="N", default=0, type=click.IntRange(0), help="The seed of the fit.")
@fits.output()
@fits.credit
@options.tables
def classifier(
    readings: options.Files,
    models: tuple[str, ...],
    label: str,
    inputs: tuple[str, ...],
    ignore: tuple[str, ...],
    run: str | None,
    normal: str | None,
    detects: str | None,
    states: tuple[str, ...],
    seed: int,
    output: str | None,
    credit: str,
) -> None:
    """Learn a classifier from the labelled rows of FILE.

    It is written as a whole model, or with MODEL and --detects as a detector to keep beside that model.
    """
    if bare := [pair for pair in states if "=" not in pair]:
        raise QueryError(f"--state {bare[0]} names no state; write LABEL=STATE.")
    model, mapped = load(*models) if models else None, dict(pair.rsplit("=", 1) for pair in states)
    with showing_progress("Learning") as progress:
        learned = learn.classifier(
            readings[0], label, inputs=inputs, ignore=ignore, run=run, seed=seed, on_progress=progress
        )
    turtle = learned.to_turtle(model, detects, normal=normal, states=mapped, credit=credit)
    fits.deliver(Fitted(turtle, {}), output)
    click.echo(learned.report(), err=True)
