"""ontodbn monitor"""

import json
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import click

from ontodbn.cli import live, options
from ontodbn.cli.results import Progress, deliver, one_line, warn_of
from ontodbn.diagnosis.monitoring import Change
from ontodbn.model import load
from ontodbn.wording import listing, printable

MOST_EVENTS = 12


@click.command()
@options.models
@options.observe
@click.option("--readings", metavar="FILE", multiple=True, help="Readings to replay. Repeatable.")
@options.asset
@click.option("--kb", metavar="FILE", type=click.Path(path_type=Path), help="Store each change in this knowledge base.")
@click.option("--workers", metavar="N", type=int, help="Processes to replay with. By default all cores, if it pays.")
@click.option("--cluster", metavar="ADDRESS", help="Replay on the Dask cluster with this scheduler.")
@live.feeds
@options.language
@options.as_json
@options.exports
def monitor(
    models: tuple[str, ...],
    observe: tuple[str, ...],
    readings: options.Files,
    asset: str | None,
    kb: Path | None,
    workers: int | None,
    cluster: str | None,
    feeds: live.Feeds,
    language: str | None,
    as_json: bool,
) -> None:
    """Replay readings or follow live ones, and report each change of diagnosis."""
    if feeds.is_live:
        if readings or observe or asset or workers or cluster:
            raise click.UsageError("Live readings go without --readings, --observe, --asset, --workers and --cluster.")
        live.follow(feeds, models, kb, language, lambda change: click.echo(_text(change, as_json)))
        return
    if not readings or feeds.webhook:
        raise click.UsageError("Give --readings to replay, or else --mqtt or --opcua, which --webhook needs.")
    model, progress = load(*models, language=language), Progress()
    warn_of(model.compiled.omissions)
    findings, view = options.parse_findings(observe, model.network.index), partial(_text, as_json=as_json)
    replay = model.replay(readings, findings, asset, on_progress=progress, view=view, workers=workers, cluster=cluster)
    deliver(replay.with_entries() if kb else zip(replay, repeat(None)), _echo, progress, kb)


def _echo(told: tuple[str, Any]) -> Any:
    """Show a change's text, and pass on what is to be stored."""
    click.echo(told[0])
    return told[1]


def _text(change: Change, as_json: bool) -> str:
    if as_json:
        return json.dumps(change.to_dict(), allow_nan=False)
    events = change.events
    events[MOST_EVENTS:] = [f"And {len(events) - MOST_EVENTS} more."] * (len(events) > MOST_EVENTS)
    model = change.diagnosis.model
    place = listing(list(filter(None, model.on_machine)), 3) if model.part_of else ""
    return "\n    ".join([one_line(change.diagnosis, printable(place)), *map(printable, events)])
