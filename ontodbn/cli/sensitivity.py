"""ontodbn sensitivity"""

from typing import Unpack

import click

from ontodbn.cli import options
from ontodbn.cli.results import showing_progress, warn_of
from ontodbn.diagnosis.advice.sensitivity import Bar
from ontodbn.figures import save_figure
from ontodbn.formats import Roles
from ontodbn.model import load
from ontodbn.wording import printable

HALF_WIDTH = 12


@click.command()
@options.models
@options.observe
@options.readings
@click.option("--target", metavar="NAME[=STATE]", help="The posterior to study. By default, the likeliest fault.")
@click.option("--plot", metavar="FILE", help="Write the tornado chart to this .png, .svg or .pdf file.")
@options.as_json
@options.roles
@options.exports
def sensitivity(
    models: tuple[str, ...],
    observe: tuple[str, ...],
    readings: options.Files,
    target: str | None,
    plot: str | None,
    as_json: bool,
    **roles: Unpack[Roles],
) -> None:
    """Show which of the model's numbers a posterior depends on most."""
    model = load(*models, **roles)
    warn_of(model.compiled.omissions)
    study = model.sensitivity(target, options.parse_findings(observe, model.network.index), readings or None)
    if plot:
        save_figure(study.plot(), plot)
    if as_json:
        with showing_progress("Numbers") as progress:
            result = study.to_dict(progress)
        options.print_json(result)
        return
    bars, centre = study.tornado(), study.probability
    widest = max((abs(end - centre) for bar in bars for end in (bar.low, bar.high)), default=0) or 1
    lead = "With each number 10% lower and higher:\n" if bars else "None of the model's probabilities moves it."
    click.echo(f"P({printable(study.target)}) is {centre:.4f}. {lead}")
    for bar in bars:
        left, right = (
            round(abs(pick(bar.low, bar.high, centre) - centre) / widest * HALF_WIDTH) for pick in (min, max)
        )
        held = f"; {_held(bar)}" if study.suspects else ""
        click.echo(f"{bar.low:.4f}  {bar.high:.4f}  {'#' * left:>{HALF_WIDTH}}|{'#' * right:<{HALF_WIDTH}}  ", nl=False)
        click.echo(f"{printable(bar.parameter.label)}, {bar.parameter.value:.3g}{held}")


def _held(bar: Bar) -> str:
    edges = [f"{side} {edge:.3g}" for side, edge in zip(("below", "above"), bar.holds) if edge is not None]
    return f"the best hypothesis changes {' or '.join(edges)}" if edges else "the best hypothesis never changes"
