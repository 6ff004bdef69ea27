"""ontodbn learn modes"""

from dataclasses import replace
from pathlib import Path

import click

from ontodbn import learn
from ontodbn.cli import fits, options
from ontodbn.cli.results import showing_progress
from ontodbn.errors import QueryError
from ontodbn.kb import KnowledgeBase
from ontodbn.signals.exports import Export
from ontodbn.wording import counted, listing, printable


@click.command()
@click.argument("readings", metavar="[FILE]...", nargs=-1)
@click.option(
    "--kb", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Use its unexplained cases."
)
@click.option("--normal", metavar="FILE", multiple=True, help="A table of normal rows. Repeatable.")
@click.option("--ignore", metavar="HEADING", multiple=True, help="A column to leave out. Repeatable.")
@click.option("--name", metavar="HEADING", help="The column that names the rows.")
@click.option("--count", metavar="N", type=int, help="The number of modes. By default the data decide.")
@click.option("--refine/--no-refine", help="Refine k-means by the Bayesian optimisation algorithm.")
@click.option("--seed", metavar="N", default=0, help="The search's seed.")
@click.option("--prefix", metavar="TEXT", default="Mode", help="How the drafts' names start.")
@fits.output("Where to write the draft faults.")
@click.option("--force", is_flag=True, help="Overwrite earlier drafts.")
@click.option("--assign", metavar="DRAFTS", help="Assign the episodes to these saved modes, and find no new ones.")
@fits.credit
@options.as_json
@options.tables
def modes(
    readings: options.Files,
    kb: Path | None,
    normal: tuple[str, ...],
    ignore: tuple[str, ...],
    name: str | None,
    count: int | None,
    refine: bool,
    seed: int,
    prefix: str,
    output: str | None,
    force: bool,
    assign: str | None,
    credit: str,
    as_json: bool,
) -> None:
    """Find candidate fault modes among unexplained episodes.

    The episodes are the rows of the tables FILE, or the cases in --kb that the model does not explain.
    """
    if bool(readings) == bool(kb):
        raise QueryError("The episodes come from tables or from --kb; give one of the two.")
    source = KnowledgeBase(kb) if kb else list(readings)
    if assign:
        if normal or ignore or count or output:
            raise QueryError(
                "--assign takes the modes as they were saved; leave out --normal, --ignore, --count and -o."
            )
        with showing_progress("Cases") as progress:
            assignments = learn.Modes.read(assign).assign(source, name, progress)
        _show_assignments(assignments, as_json)
        return
    like = readings[0] if readings and isinstance(readings[0], Export) else Export("")
    with showing_progress("Modes") as progress:
        found = learn.modes(
            source,
            [replace(like, source=file) for file in normal] or None,
            count=count,
            refine=refine,
            seed=seed,
            ignore=ignore,
            name=name,
            prefix=prefix,
            credit=credit,
            on_progress=progress,
        )
    for remark in found.remarks:
        click.echo(printable(remark), err=True)
    if output:
        found.save(output, force)
    if as_json:
        options.print_json(found.to_dict())
    else:
        click.echo("\n".join(map(printable, _report(found, "case" if kb else "row"))))


def _report(found: learn.FoundModes, noun: str) -> list[str]:
    lines = [f"{counted(len(found.modes), 'mode')} in {counted(found.episodes, noun)}, by {listing(found.signs, 20)}."]
    for mode in found.modes:
        signature = ", ".join(f"{sign} {mode.signature[sign]:+.2f}" for sign in mode.leading)
        members = f"{counted(len(mode.members), noun)}: {listing(mode.members, 10)}"
        lines += ["", f"{mode.name}: {mode.label}", f"  Signature: {signature}", f"  {members}"]
    if found.unassigned:
        lines += ["", f"In no mode, {counted(len(found.unassigned), noun)}: {listing(found.unassigned, 10)}"]
    if normal := found.episodes - len(found.unassigned) - sum(len(mode.members) for mode in found.modes):
        lines += ["", f"Left out as normal: {counted(normal, noun)}."]
    return lines


def _show_assignments(assignments: list[learn.Assignment], as_json: bool) -> None:
    if as_json:
        options.print_json([each._asdict() for each in assignments])
        return
    for episode, mode, similarity, abnormal in assignments:
        verdict = f"{mode or 'no mode'} (similarity {similarity:.2f})" if abnormal else "normal"
        click.echo(printable(f"{episode}  {verdict}"))
