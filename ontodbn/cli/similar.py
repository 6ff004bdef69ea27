"""ontodbn similar"""

from pathlib import Path
from typing import Any, get_args

import click

from ontodbn.cli import options
from ontodbn.cli.results import showing_progress
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.similar.documents import Kind
from ontodbn.kb.similar.scorers import DEFAULT, SCORERS
from ontodbn.kb.similar.search import BATCH
from ontodbn.wording import listing, printable


@click.command()
@click.argument("text", nargs=-1)
@click.option("--finding", "findings", metavar="NAME", multiple=True, help="An abnormal finding. Repeatable.")
@click.option("--like", metavar="CASE", type=int, help="The number of a case to resemble.")
@click.option("--top", type=click.IntRange(1), default=10, help="How many hits to give.")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only cases, or only work orders.")
@click.option("--scorer", type=click.Choice(list(SCORERS)), default=DEFAULT, help="The retrieval model.")
@options.kb
@options.as_json
def similar(text: tuple[str, ...], kb: Path, as_json: bool, **search: Any) -> None:
    """Search past cases and imported work orders."""
    with KnowledgeBase(kb) as base:
        if base.similar.behind() > BATCH:
            catch_up(base)
        hits = base.similar(" ".join(text), **search)
    if as_json:
        options.print_json([vars(hit) for hit in hits])
        return
    for place, hit in enumerate(hits, 1):
        heading = ", ".join(filter(None, (f"{hit.kind.capitalize()} {hit.id}", hit.asset, hit.time[:10])))
        click.secho(printable(f"{place}. {heading}: {hit.title}"), bold=True)
        matched = {"findings": hit.findings, "words": hit.terms}
        why = " ".join(f"Matching {what}: {listing(items, 12)}." for what, items in matched.items() if items)
        for line in filter(None, (hit.ending, why)):
            click.echo(f"   {printable(line)}")
    if not hits:
        click.echo("Nothing similar was found.")


def catch_up(kb: KnowledgeBase) -> None:
    with showing_progress("Indexing") as progress:
        kb.similar.refresh(progress)
