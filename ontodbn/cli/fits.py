"""What the commands that write a fit share."""

from collections.abc import Callable
from typing import Any

import click

from ontodbn.learn.fitting import Fitted, checked_output

credit = click.option("--credit", metavar="TEXT", default="", help="Whose data these are, to be kept in the Turtle.")


def output(text: str = "Where to write the Turtle, in place of standard output.") -> Callable[[Any], Any]:
    """The name is checked before the work, which may be long."""
    return click.option(
        "-o", "--output", metavar="FILE", help=text, callback=lambda _, __, name: name and str(checked_output(name))
    )


def deliver(fitted: Fitted, file: str | None) -> None:
    if file:
        fitted.save(file)
    else:
        click.echo(fitted.turtle.encode(), nl=False)
