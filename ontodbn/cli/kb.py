"""ontodbn kb"""

from pathlib import Path

import click

from ontodbn.cli import options
from ontodbn.cli.results import showing_progress
from ontodbn.kb import KnowledgeBase
from ontodbn.wording import counted, listing, printable

FILE = click.Path(dir_okay=False, path_type=Path)
force = click.option("--force", is_flag=True, help="Replace OUT if it exists.")


@click.group("kb")
def kb() -> None:
    """Look after a knowledge base. A server may be running on it."""


@kb.command()
@options.kb
def versions(kb: Path) -> None:
    """List the model's versions, newest first."""
    for each in KnowledgeBase(kb).versions.all():
        files = printable(listing([Path(name).name for name in each.files]))
        click.echo(f"{each.version}  {each.stored_at[:19]}  {'served' * each.served:6}  {files}")


@kb.command()
@click.argument("version")
@click.option("--note", default="", help="Why.")
@options.kb
def rollback(version: str, note: str, kb: Path) -> None:
    """Serve a stored version until the model's files next change."""
    click.echo(f"Version {KnowledgeBase(kb).versions.serve(version, note=note)} is served.")


@kb.command()
@click.argument("target", metavar="OUT", type=FILE)
@force
@options.kb
def backup(target: Path, force: bool, kb: Path) -> None:
    """Copy the knowledge base as it is at one moment, and check the copy."""
    with showing_progress("Backup") as progress:
        KnowledgeBase(kb).backup(target, force, progress)
    click.echo(printable(f"Backed {kb} up to {target}."))


@kb.command()
@click.argument("target", metavar="OUT", type=FILE)
@force
@options.kb
def export(target: Path, force: bool, kb: Path) -> None:
    """Write everything but the accounts as RDF. OUT ends in .nq or .trig, and perhaps .gz."""
    with showing_progress("Export") as progress:
        quads = KnowledgeBase(kb).export_rdf(target, force, progress)
    click.echo(printable(f"Wrote {counted(quads, 'quad')} to {target}."))


@kb.command("import")
@click.argument("source", metavar="IN", type=FILE)
@options.kb
def import_(source: Path, kb: Path) -> None:
    """Make a new knowledge base from an export."""
    with showing_progress("Import") as progress:
        quads = KnowledgeBase(kb).import_rdf(source, progress)
    click.echo(printable(f"Read {counted(quads, 'quad')} into {kb}. It has no accounts yet."))


@kb.command()
@click.argument("url")
@click.option("--again", is_flag=True, help="Send everything, as to a store that has lost its data.")
@options.kb
def publish(url: str, again: bool, kb: Path) -> None:
    """Send a remote store what it has not yet had. URL is its address for SPARQL updates."""
    with showing_progress("Publishing") as progress, KnowledgeBase(kb) as opened:
        sent = opened.publish(url, again, progress)
    click.echo(f"Published {counted(sent, 'graph')}.")
