"""What several commands share."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from ontodbn.errors import QueryError
from ontodbn.signals.exports import DateOrder, Decimal, Export
from ontodbn.signals.recordings import Recording

Files = Sequence[Any]  # names of files, each perhaps in an Export and a Recording

models = click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=click.Path())
observe = click.option(
    "--observe", metavar="NAME=STATE", multiple=True, help="A finding, such as Fan4.Noise=present. Repeatable."
)
readings = click.option("--readings", metavar="FILE", multiple=True, help="A file of readings. Repeatable.")
asset = click.option(
    "--asset", metavar="NAME", help="Look only for what explains the findings on this asset and its parts."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
kb = click.option(
    "--kb", metavar="FILE", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The knowledge base."
)
language = click.option(
    "--language", metavar="TAG", help="The language of labels, such as zh. By default your locale's."
)


def roles(command: Callable[..., None]) -> Callable[..., None]:
    """The options that give roles to the variables of a network file."""
    text = "The normal state of NAME, or of every variable that has this state. Repeatable."
    command = click.option("--normal", metavar="[NAME=]STATE", multiple=True, help=text)(command)
    for role in ("condition", "symptom", "fault"):
        text = f"A {role} in a network file; * stands for any text. Repeatable."
        command = click.option(f"--{role}", f"{role}s", metavar="NAME", multiple=True, help=text)(command)
    return command


def tables(command: Callable[..., None]) -> Callable[..., None]:
    """The options that settle what the tables in `readings` leave open. The command gets the files with them."""

    @click.option(
        "--unit", "units", metavar="TAG=UNIT", multiple=True, help="The unit of a tag's readings. Repeatable."
    )
    @click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="The order of day, month and year.")
    @click.option("--decimal", type=click.Choice(get_args(Decimal)), help="The decimal mark in the readings.")
    @click.option("--time-column", metavar="NAME", help="The column of times, or none to take the rows as they stand.")
    @click.option("--good-quality", metavar="FLAG", multiple=True, help="A quality flag that means good. Repeatable.")
    @click.option("--sheet", metavar="NAME", help="The sheet that holds the readings.")
    @wraps(command)
    def with_exports(readings: Files, units: tuple[str, ...], **others: Any) -> None:
        if bare := [pair for pair in units if "=" not in pair]:
            raise QueryError(f"--unit {bare[0]} names no tag; write TAG=UNIT, such as TT102=degF.")
        given = {name: others.pop(name) for name in ("date_order", "decimal", "time_column", "good_quality", "sheet")}
        given["units"] = dict(pair.rsplit("=", 1) for pair in units)
        if any(given.values()):
            readings = [Export(file, **given) for file in readings]
        command(readings=readings, **others)

    return with_exports


def exports(command: Callable[..., None]) -> Callable[..., None]:
    """The options for tables, and those for recordings."""

    @tables
    @click.option("--sample-rate", metavar="HZ", type=float, help="The sample rate of the recordings.")
    @click.option("--rpm", type=float, help="The shaft speed during the recordings.")
    @wraps(command)
    def with_recordings(readings: Files, sample_rate: float | None, rpm: float | None, **others: Any) -> None:
        if (sample_rate, rpm) != (None, None):
            readings = [Recording(file, sample_rate, rpm) for file in readings]
        command(readings=readings, **others)

    return with_recordings


def parse_findings(pairs: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    findings: dict[str, str] = {}
    for pair in pairs:
        # Imported networks have states such as ">=7.5", so the first "=" that ends a known name splits the pair.
        splits = [(pair[:k].strip(), pair[k + 1 :].strip()) for k, character in enumerate(pair) if character == "="]
        if not splits:
            raise QueryError(f"--observe {pair} gives no state; write NAME=STATE, such as {pair}=present.")
        name, state = next((split for split in splits if split[0] in known), splits[0])
        if findings.setdefault(name, state) != state:
            raise QueryError(f"--observe gives {name} as both {findings[name]} and {state}; keep one.")
    return findings


def print_json(value: Any, *, one_line: bool = False) -> None:
    click.echo(json.dumps(value, indent=None if one_line else 2, allow_nan=False))


def reach(command: Callable[..., None]) -> Callable[..., None]:
    """The options that say which checks a person can make."""
    for option in (
        click.option("--cannot", metavar="NAME", multiple=True, help="A check or symptom out of reach. Repeatable."),
        click.option("--shutdown", is_flag=True, help="Allow checks that need a shutdown."),
        click.option("--per", type=click.Choice(["cost", "hours"]), default="cost", help="What checks are ranked by."),
    ):
        command = option(command)
    return command
