"""ontodbn learn process, and ontodbn trace"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import click

from ontodbn import learn
from ontodbn.cli import options
from ontodbn.cli.results import showing_progress
from ontodbn.errors import QueryError
from ontodbn.formats import process_turtle
from ontodbn.formats.writing import write_file
from ontodbn.kb import KnowledgeBase
from ontodbn.model import load
from ontodbn.signals.process.network import Network
from ontodbn.signals.process.process import Process
from ontodbn.signals.process.traces import Trace
from ontodbn.wording import counted, listing, printable


@click.command("process")
@click.argument("readings", metavar="FILE...", nargs=-1, required=True)
@click.option("--graph", metavar="FILE", help="All links, from cause to effect: a table, GML or Turtle.")
@click.option("--model", "models", metavar="MODEL", multiple=True, help="Fixes, forbids or orients links. Repeatable.")
@click.option(
    "--false-alarm-rate", metavar="P", default=0.01, show_default=True, help="The share of normal rows to flag."
)
@click.option("--name", metavar="NAME", default="Process", show_default=True, help="The process's name or IRI.")
@click.option("-o", "--output", metavar="FILE", help="Where to write the Turtle, in place of standard output.")
@click.option("--credit", metavar="TEXT", default="", help="Whose data these are, to be kept in the Turtle.")
@options.tables
def learn_process(
    readings: options.Files,
    graph: str | None,
    models: tuple[str, ...],
    false_alarm_rate: float,
    name: str,
    output: str | None,
    credit: str,
) -> None:
    """Learn how a process's tags depend on each other in normal running.

    Each FILE is one normal run: a table with a column for each tag, or a log of times, tags and values.
    """
    with showing_progress("Learning") as progress:
        network = learn.process(
            readings, graph, model=models or None, false_alarm_rate=false_alarm_rate, on_progress=progress
        ).network
    sources = [Path(getattr(file, "origin", file)).name for file in [*readings, *filter(None, [graph])]]
    fitted = learn.Fitted(process_turtle(network, name, sources, credit), {})
    if output:
        fitted.save(output)
    else:
        click.echo(fitted.turtle.encode(), nl=False)
    if isinstance(network, Network):
        basis, unsure = counted(network.rows, "row"), sum(not link.oriented for link in network.links)
        idle, why = [tag.name for tag in network.tags if tag.constant], "Constant"
    else:
        basis, unsure = f"{counted(len(readings), 'log')} of states", len(network.undirected)
        idle, why = list(network.free), "Without settled values"
    lines = [f"Learned {counted(len(network.links), 'link')} among {counted(len(network.names), 'tag')} from {basis}."]
    lines += [f"Normal data cannot tell the direction of {counted(unsure, 'link')}."] * bool(unsure)
    lines += [f"{why}, and so raising no alarm: {listing(idle)}."] if idle else []
    click.echo("\n".join(map(printable, lines)), err=True)


@click.command()
@options.models
@click.option("--readings", metavar="FILE", required=True, multiple=True, help="The run to trace.")
@click.option("--target", "targets", metavar="TAG", multiple=True, help="The tag of concern. Repeatable for alarms.")
@click.option("--process", "name", metavar="NAME", help="The process, where the model has several.")
@click.option(
    "--top", metavar="K", default=5, show_default=True, type=click.IntRange(1), help="How many causes to list."
)
@click.option("--svg", metavar="FILE.svg", type=click.Path(path_type=Path), help="Draw the paths and trends.")
@click.option("--kb", metavar="FILE", type=click.Path(path_type=Path), help="Store the trace in this knowledge base.")
@options.as_json
@options.tables
def trace(
    models: tuple[str, ...],
    readings: options.Files,
    targets: tuple[str, ...],
    name: str | None,
    top: int,
    svg: Path | None,
    kb: Path | None,
    as_json: bool,
) -> None:
    """Say when a process went wrong, where that began, and by which path it spread.

    MODEL holds what `ontodbn learn process` wrote, or is a linear Gaussian network in JSON.
    """
    if len(readings) > 1:
        raise QueryError("A trace is of one run; give one --readings.")
    if svg and svg.suffix.lower() != ".svg":
        raise QueryError(f"{svg}: the picture is SVG; end its name in .svg.")
    process = (model := load(*models)).process(name)
    with showing_progress("Readings") as progress:
        if not isinstance(process, Process):
            found = process.trace(readings[0], targets, progress)
        elif len(targets) > 1:
            raise QueryError("A process of analog tags is traced to one tag at a time; give one --target.")
        else:
            found = process.trace(readings[0], next(iter(targets), None), progress)
    if svg:
        write_file(svg, found.svg().encode(), [], overwrite=True)
    if kb:
        origin = Path(str(getattr(readings[0], "origin", readings[0]))).name
        click.echo(f"Stored as {KnowledgeBase(kb).traces.add(found, origin, model.compiled)}.", err=True)
    if as_json:
        options.print_json(found.to_dict())
    else:
        click.echo("\n".join(_report(found, top)))


def _report(found: Trace, top: int) -> Iterator[str]:
    yield printable(found.conclusion)
    if found.onset is None:
        return
    causes = found.ranking[:top]
    width = max((len(printable(cause.tag)) for cause in causes), default=0)
    yield from ["", "Likeliest causes"] if causes else []
    for number, cause in enumerate(causes, 1):
        what = (
            cause.reason
            or f"departs by {cause.departure:.1f} spreads, with {cause.share:z.0%} of {found.target}'s deviation"
        )
        since = "" if cause.onset is None else f"from {found.when(cause.onset)}: "
        yield f"  {number}. {printable(cause.tag):<{width}}  {since}{printable(what)}"
    if paths := [path for path in found.paths if len(path) > 1]:
        yield from ["", "Paths"]
    for path in paths:
        steps = (f" {'↔' if (up, down) in found.unoriented else '→'} {down}" for up, down in pairwise(path))
        yield f"  {printable(path[0] + ''.join(steps))}"
    if found.unoriented:
        yield "  ↔ marks a link whose direction normal data cannot tell."
