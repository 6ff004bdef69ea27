"""ontodbn serve"""

import logging
from pathlib import Path
from typing import Unpack

import click

from ontodbn.cli import options
from ontodbn.formats import Roles


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1, type=click.Path())
@options.kb
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs accounts.")
@click.option("--allow-host", "names", metavar="NAME", multiple=True, help="A name by which it is reached. Repeatable.")
@click.option("--publish", metavar="URL", help="A SPARQL update endpoint to keep up to date.")
@click.option(
    "--keep-readings",
    metavar="DAYS",
    type=click.FloatRange(0, min_open=True),
    help="Delete raw readings this long after they were stored. By default they are kept.",
)
@options.language
@options.roles
def serve(
    models: tuple[str, ...],
    kb: Path,
    port: int,
    host: str,
    names: tuple[str, ...],
    publish: str | None,
    keep_readings: float | None,
    language: str | None,
    **roles: Unpack[Roles],
) -> None:
    """Serve pages at /, JSON under /api, and SPARQL at /sparql.

    An edited MODEL is picked up without a restart. Without one, the knowledge base's last is served.
    """
    from ontodbn.service import Service
    from ontodbn.web.server import run  # the other commands need no Flask

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("ontodbn").setLevel(logging.INFO)
    with Service(kb, models, language, roles) as service:
        if publish:
            service.publish_to(publish)
        if keep_readings:
            service.keep_readings(keep_readings)
        run(service, host, port, names, lambda address: click.echo(f"Serving {kb} at {address} until Ctrl+C."))
