"""ontodbn what-if"""

from typing import Unpack

import click

from ontodbn.cli import options
from ontodbn.cli.results import warn_of
from ontodbn.errors import QueryError
from ontodbn.formats import Roles
from ontodbn.model import load
from ontodbn.wording import percent, printable

LEAST_CHANGE = 0.001


@click.command("what-if")
@options.models
@options.observe
@options.readings
@click.option("--assume", metavar="NAME=STATE", multiple=True, help="A finding that might be made. Repeatable.")
@click.option(
    "--break", "breaks", metavar="FAULT[=STATE]", multiple=True, help="A fault that might come about. Repeatable."
)
@click.option("--repair", metavar="FAULT", multiple=True, help="A fault that might be repaired. Repeatable.")
@options.language
@options.as_json
@options.roles
@options.exports
def what_if(
    models: tuple[str, ...],
    observe: tuple[str, ...],
    readings: options.Files,
    assume: tuple[str, ...],
    breaks: tuple[str, ...],
    repair: tuple[str, ...],
    language: str | None,
    as_json: bool,
    **roles: Unpack[Roles],
) -> None:
    """Assume a finding, predict a fault's symptoms, or see what a repair would leave."""
    if sum(map(bool, (assume, breaks, repair))) != 1:
        raise QueryError("Ask one question: give either --assume, --break or --repair.")
    model = load(*models, language=language, **roles)
    warn_of(model.compiled.omissions)
    now = model.diagnose(options.parse_findings(observe, model.network.index), readings or None)
    if assume:
        then = now.assume(options.parse_findings(assume, model.network.index))
        before = {fault.name: fault.probability for fault in now.faults}
        rows = [
            (before[f.name], f.probability, f.label)
            for f in then.faults
            if abs(before[f.name] - f.probability) > LEAST_CHANGE
        ]
        title, result = then.conclusion, then.to_dict() if as_json else None
    else:
        states = {name.strip(): state.strip() for name, _, state in (each.partition("=") for each in breaks)}
        forecasts = (now.predict(states) if breaks else now.after_repair(repair)).values()
        rows = [(each.probability_now, each.probability, each.label) for each in forecasts]
        title, result = "The chance that each is abnormal:", {"forecasts": [each.to_dict() for each in forecasts]}
    if as_json:
        options.print_json(result)
        return
    lines = (f"{percent(old):>6}  {percent(new):>6}  {printable(label)}" for old, new, label in rows)
    click.echo(
        "\n".join(
            [title, "", "   now    then" if rows else "No fault's probability would change by over 0.1 points.", *lines]
        )
    )
