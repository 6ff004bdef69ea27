"""ontodbn convert"""

from typing import Unpack

import click

from ontodbn.cli import options
from ontodbn.formats import Roles
from ontodbn.model import load
from ontodbn.wording import counted, printable


@click.command()
@click.argument("models", metavar="IN...", nargs=-1, required=True, type=click.Path())
@click.argument("output", metavar="OUT", type=click.Path())
@options.language
@options.roles
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
def convert(models: tuple[str, ...], output: str, language: str | None, force: bool, **roles: Unpack[Roles]) -> None:
    """Turn a network file into an editable ontology, or a model into a network file.

    IN is a network in BIF, XMLBIF, XDSL, Hugin NET, Netica DNE or UAI, or an ontology. OUT ends in .ttl, .bif or .xdsl.
    """
    model = load(*models, language=language, **roles)
    remarks = model.save(output, overwrite=force)
    count = len(model.network.variables)
    tags = 0 if count else sum(len(each.names) for each in model.compiled.processes.values())
    click.echo(f"Wrote {counted(count or tags, 'variable' if count else 'tag')} to {printable(output)}.", err=True)
    for remark in remarks:
        click.echo(printable(remark), err=True)
