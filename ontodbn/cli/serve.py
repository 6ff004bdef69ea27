"""ontodbn serve"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import click

from ontodbn.cli import live, options
from ontodbn.formats import Roles

USUAL_PORT = 8000


@click.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1, type=click.Path())
@options.kb
@click.option(
    "--port", default=USUAL_PORT, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs accounts.")
@click.option("--allow-host", "names", metavar="NAME", multiple=True, help="A name by which it is reached. Repeatable.")
@click.option("--publish", metavar="URL", help="A SPARQL update endpoint to keep up to date.")
@click.option(
    "--keep-readings",
    metavar="DAYS",
    type=click.FloatRange(0, min_open=True),
    help="Delete raw readings this long after they were stored. By default they are kept.",
)
@live.feeds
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
    feeds: live.Feeds,
    language: str | None,
    **roles: Unpack[Roles],
) -> None:
    """Serve pages at /, JSON under /api, and SPARQL at /sparql.

    An edited MODEL is picked up without a restart. Without one, the knowledge base's last is served.
    """
    from ontodbn.service import Service
    from ontodbn.web.server import run  # the other commands need no Flask

    live.start_logging()
    with Service(kb, models, language, roles) as service, feeds.feeding(service):
        if publish:
            service.publish_to(publish)
        if keep_readings:
            service.keep_readings(keep_readings)
        run(service, host, [port], names, lambda address: click.echo(f"Serving {kb} at {address} until Ctrl+C."))


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="By default 8000, or a free one if that is taken.")
@click.option(
    "--kb", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Keep the demo's data here."
)
def demo(port: int | None, kb: Path | None) -> None:
    """Serve a small simulated plant with weeks of history and a few open cases."""
    from ontodbn.kb.backups import new_file
    from ontodbn.service import Service
    from ontodbn.service.demo import PLANT, simulate
    from ontodbn.web.server import run

    with TemporaryDirectory() as folder:
        kb = kb or Path(folder, "demo.kb")
        if not kb.exists():  # an existing file is served as it is, and never gets simulated data
            click.echo("Simulating six weeks of a cooling plant.", err=True)
            with new_file(kb, overwrite=False) as draft, Service(draft, [PLANT]) as service:
                simulate(service)
        with Service(kb) as service:
            ports = (USUAL_PORT, 0) if port is None else (port,)
            run(
                service,
                "127.0.0.1",
                ports,
                (),
                lambda address: click.echo(f"Open {address} in a browser. Ctrl+C stops it."),
            )
