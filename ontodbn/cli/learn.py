"""ontodbn learn"""

import hashlib
from pathlib import Path

import click

from ontodbn.cli import fits, learn_cases, options
from ontodbn.cli.classifier import classifier
from ontodbn.cli.modes import modes
from ontodbn.cli.process import learn_process
from ontodbn.cli.results import showing_progress
from ontodbn.errors import QueryError, ReadingsError
from ontodbn.learn import detectors as fit_detectors
from ontodbn.learn import limit as fit_limit
from ontodbn.learn.extremes import views
from ontodbn.learn.extremes.blocks import read_blocks
from ontodbn.learn.extremes.detector import Target
from ontodbn.model import load
from ontodbn.signals.exports import Export
from ontodbn.wording import counted


@click.group()
def learn() -> None:
    """Fit parts of a model to data, and write them as Turtle."""


learn.add_command(modes)
learn.add_command(learn_process)
learn.add_command(learn_cases.parameters)
learn.add_command(learn_cases.links)
learn.add_command(classifier)


@learn.command()
@options.models
@click.option("--readings", metavar="FILE", multiple=True, required=True, help="A file of labelled rows. Repeatable.")
@fits.output()
@fits.credit
@options.exports
def detectors(
    models: tuple[str, ...],
    readings: options.Files,
    output: str | None,
    credit: str,
) -> None:
    """Fit the model's classifiers to labelled rows.

    Every detector with an odb:labelColumn is fitted. Keep the output beside the model's other files.
    """
    fits.deliver(fitted := fit_detectors(load(*models), readings, credit), output)
    for name, rows in fitted.rows.items():
        click.echo(f"Fitted {name} to {counted(rows, 'row')}.", err=True)


@learn.command()
@click.argument("readings", metavar="FILE", callback=lambda _, __, name: [name])
@click.argument("models", metavar="[MODEL]...", nargs=-1, type=click.Path())
@click.option("--column", metavar="HEADING", help="The column to fit, where there are several.")
@click.option("--block", metavar="LENGTH", help="Cut raw readings into blocks: 1440 rows, 8h, 7d, day, month or year.")
@click.option("--period", metavar="N", default=100.0, help="Find the level passed once in N blocks; 100 by default.")
@click.option("--probability", metavar="P", default=0.95, show_default=True, help="The probability of the intervals.")
@click.option("--lower", is_flag=True, help="Find a lower limit, from minima.")
@click.option("--seed", metavar="N", default=0, type=click.IntRange(0), help="The sampler's seed.")
@click.option("--plot", metavar="FILE", type=click.Path(path_type=Path), help="Save a plot as .png, .svg or .pdf.")
@click.option("--detects", metavar="SYMPTOM", help="The symptom of MODEL that the limit detects.")
@click.option("--input", "feature", metavar="FEATURE", help="The feature of MODEL that the limit applies to.")
@fits.output("Where to write the limit detector.")
@fits.credit
@options.as_json
@options.tables
def limit(
    readings: options.Files,
    models: tuple[str, ...],
    column: str | None,
    block: str | None,
    period: float,
    probability: float,
    lower: bool,
    seed: int,
    plot: Path | None,
    detects: str | None,
    feature: str | None,
    output: str | None,
    credit: str,
    as_json: bool,
) -> None:
    """Find the level that is passed once in N blocks.

    FILE has one block's maximum in each row, or with --block raw readings. To write the level as a limit detector,
    give MODEL, --detects, --input and --output.
    """
    target = Target(load(*models).compiled, detects, feature) if models and detects and feature and output else None
    if not target and (models or detects or feature or output):
        raise QueryError("A limit detector needs MODEL, --detects, --input and --output; give all four, or none.")
    export = readings[0] if isinstance(readings[0], Export) else Export(readings[0])
    path = Path(str(export.source))
    extremes, column, remarks = read_blocks(export, column, block, lower, target.unit if target else "")
    for remark in remarks:
        click.echo(remark, err=True)
    try:
        with showing_progress("Fit") as progress:
            fit = fit_limit(extremes, lower, seed, progress)
    except ReadingsError as error:
        raise ReadingsError(f"{path}, column {column}: {error}") from None
    summary = fit.to_dict(period, probability)
    if plot:
        views.plot(fit, column, period, probability, plot)
    if target and output:
        with path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        source = f"{column} in {path.name}, in blocks of {block or 'one row'}. Seed {seed}.\nSHA-256 {digest}\n{credit}"
        target.write(fit, period, probability, source.strip()).save(output)
    if as_json:
        options.print_json({"column": column, **summary})
    else:
        click.echo(views.report(fit, column, period, probability))
