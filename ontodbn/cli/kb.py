"""ontodbn kb"""

from pathlib import Path

import click

from ontodbn.cli import options
from ontodbn.kb import KnowledgeBase
from ontodbn.wording import listing, printable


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
