"""ontodbn assess"""

import click

from ontodbn.cli import options
from ontodbn.cli.results import warn_of
from ontodbn.diagnosis import Assessment, Rating
from ontodbn.model import load
from ontodbn.wording import counted, percent, printable

SMALLEST_SHIFT = 0.005  # less would show as no points at all


@click.command()
@options.models
@options.observe
@options.language
@options.as_json
def assess(models: tuple[str, ...], observe: tuple[str, ...], language: str | None, as_json: bool) -> None:
    """Show each variable's distribution and band, and how far the findings moved it.

    Observe a result to see in reverse what it would need.
    """
    model = load(*models, language=language)
    warn_of(model.compiled.omissions)
    assessment = model.assess(options.parse_findings(observe, model.network.index))
    if as_json:
        options.print_json(assessment.to_dict())
    else:
        _print(assessment)


def _print(assessment: Assessment) -> None:
    if not assessment.exact:
        error = max(rating.standard_error for rating in assessment.values())
        click.echo(f"Not exact: sampled, with standard errors of up to {percent(error)}.\n")
    rows = [["Variable", "Distribution", "Band (score)", "Moved by the findings"], *map(_row, assessment.values())]
    columns = [[printable(cell) for cell in column] for column in zip(*rows) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns):
        click.echo("   ".join(map(str.ljust, row, widths)).rstrip())
    click.echo(f"\n{counted(len(assessment.findings), 'finding')}, model {assessment.model.version}")


def _row(rating: Rating) -> list[str]:
    distribution = "  ".join(f"{state} {percent(p):>4}" for state, p in rating.states.items())
    band = f"{rating.band} ({rating.score:.2f})" if rating.band else ""
    gains = {state: p - rating.before.states[state] for state, p in rating.states.items()}
    gainer = max(gains, key=gains.__getitem__)
    remarks = {
        "observed": rating.observed,
        f"{gainer} up from {percent(rating.before.states[gainer])}": rating.shift >= SMALLEST_SHIFT,
        f"was {rating.before.band}": rating.band != rating.before.band,
    }
    return [rating.name, distribution, band, ", ".join(text for text, holds in remarks.items() if holds)]
