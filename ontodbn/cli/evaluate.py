"""ontodbn evaluate"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

import click

from ontodbn.cli import options
from ontodbn.cli.results import showing_progress, warn_of
from ontodbn.formats import Roles
from ontodbn.model import load
from ontodbn.wording import about, counted, listing, percent, printable
from ontodbn.workbench.evaluation import Evaluation

WIDEST_MATRIX, MOST_SENSORS = 20, 5


@click.command()
@options.models
@click.option(
    "--cases", "readings", metavar="FILE", multiple=True, help="Findings or readings, with the true faults. Repeatable."
)
@click.option("--truth", metavar="COLUMN", help="The column that lists the true faults, if it is not 'fault'.")
@click.option(
    "--sensor",
    "sensors",
    metavar="NAME",
    multiple=True,
    help="What simulated cases observe; * is any text. Repeatable.",
)
@click.option("--count", metavar="N", type=int, help="How many cases to simulate.")
@click.option("--seed", metavar="N", default=0, show_default=True)
@click.option("--no-next-sensor", is_flag=True, help="Do not try each sensor that could be added.")
@click.option("--plot", metavar="FILE", help="Draw the figures into a .png, .svg or .pdf file.")
@options.roles
@options.as_json
@options.exports
def evaluate(
    models: tuple[str, ...],
    readings: options.Files,
    truth: str | None,
    sensors: tuple[str, ...],
    count: int | None,
    seed: int,
    no_next_sensor: bool,
    plot: str | None,
    as_json: bool,
    **roles: Unpack[Roles],
) -> None:
    """Measure hit rates, confusions, calibration and false alarms.

    Without --cases, the cases are simulated from the model.
    """
    model = load(*models, **roles)
    warn_of(model.compiled.omissions)
    with showing_progress("Cases") as progress:
        result = model.evaluate(readings or None, truth, sensors or None, count, seed, not no_next_sensor, progress)
    if as_json:
        options.print_json(result.to_dict())
    else:
        click.echo("\n".join(_report(result)))
    if plot:
        result.plot(plot)


def _report(result: Evaluation) -> Iterator[str]:
    machines = f" of {counted(result.machines, 'machine')}, each judged alone" if result.machines > 1 else ""
    kind = "simulated case" if result.simulated else "labelled case"
    yield printable(f"{counted(result.cases, kind)}{machines}, observing {listing(result.observed, 4)}.")
    yield from map(printable, result.notes)
    if result.simulated:
        yield "These figures hold if the model is right. Planted faults are weighted back to their true rates."
    if not result.exact:
        yield "Not exact: some cases' probabilities were sampled."
    yield from table(*result.summary)
    yield from table(
        ["Probability given", "On average", "Fault present", "Of"],
        (
            [
                f"{each.low:.0%} to {each.high:.0%}",
                f"{each.predicted:.2%}",
                str(each.present),
                f"{each.present.count:,}",
            ]
            for each in result.calibration
        ),
    )
    if result.brier:
        yield f"Brier score {about(result.brier.value, result.brier.standard_error)}"
    yield from _confusion(result)
    if result.sensors:
        yield from table(
            ["One more sensor", "Gain in top-1, simulated", "Sensors"],
            ([each.name, str(each.gain), str(len(each.variables))] for each in result.sensors[:MOST_SENSORS]),
        )
    yield f"\nModel {result.model_version}"


def _confusion(result: Evaluation) -> Iterator[str]:
    """The matrix, or where that would be too wide, the largest entries of each row."""
    kinds, rows = result.kinds, []
    for name, row in result.confusion.items():
        if len(kinds) <= WIDEST_MATRIX:
            cells = [f"{row.named[kind] * 100:.0f}" if kind in row.named else "." for kind in kinds]
        else:
            largest = sorted(row.named, key=row.named.__getitem__, reverse=True)[:3]
            cells = [", ".join(f"{kind} {percent(row.named[kind])}" for kind in largest)]
        rows.append([f"{kinds.index(name) + 1:>2} {name}", f"{row.count:,}", *cells])
    if len(kinds) > WIDEST_MATRIX:
        return table(["True fault", "Of", "Named as"], rows, left=(0, 2))
    rows += [
        [f"{k:>2} {name}", "0", *[""] * len(kinds)] for k, name in enumerate(kinds, 1) if name not in result.confusion
    ]
    rows.sort(key=lambda row: row[0])
    return table(["True fault, and % named as", "Of", *map(str, range(1, len(kinds) + 1))], rows)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)) -> Iterator[str]:
    lines = [list(map(printable, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    yield ""
    for line in lines:
        cells = (
            cell.ljust(width) if k in left else cell.rjust(width) for k, (cell, width) in enumerate(zip(line, widths))
        )
        yield "  ".join(cells).rstrip()
