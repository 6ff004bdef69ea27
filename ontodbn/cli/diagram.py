"""ontodbn diagram"""

from typing import Unpack

import click

from ontodbn.cli import options
from ontodbn.errors import OntodbnError, unwritable
from ontodbn.formats import Roles
from ontodbn.model import load


@click.command()
@options.models
@click.option("--asset", metavar="NAME", help="Draw only this asset and its parts.")
@click.option("--around", metavar="NAME", help="Draw only this variable, with its direct causes and effects.")
@click.option("-o", "--output", metavar="FILE.svg", default="-", help="Where to write, in place of standard output.")
@options.language
@options.roles
def diagram(
    models: tuple[str, ...],
    asset: str | None,
    around: str | None,
    output: str,
    language: str | None,
    **roles: Unpack[Roles],
) -> None:
    """Draw a model's causes and effects as SVG."""
    if output != "-" and not output.lower().endswith(".svg"):
        raise OntodbnError(f"{output}: a diagram is SVG; name a file that ends in .svg.")
    if asset and around:
        raise OntodbnError("A diagram has one centre; give either --asset or --around.")
    svg = load(*models, language=language, **roles).diagram(asset, around)
    try:
        with click.open_file(output, "wb") as file:
            file.write(svg.encode())
    except OSError as error:
        raise unwritable(output, error) from None
