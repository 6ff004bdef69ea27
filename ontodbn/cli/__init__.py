"""The `ontodbn` command."""

from typing import Any

import click

from ontodbn.cli.accounts import account
from ontodbn.cli.assess import assess
from ontodbn.cli.check import check
from ontodbn.cli.convert import convert
from ontodbn.cli.diagnose import diagnose
from ontodbn.cli.diagram import diagram
from ontodbn.cli.diff import diff
from ontodbn.cli.evaluate import evaluate
from ontodbn.cli.guide import guide
from ontodbn.cli.importing import import_
from ontodbn.cli.kb import kb
from ontodbn.cli.learn import learn
from ontodbn.cli.monitor import monitor
from ontodbn.cli.process import trace
from ontodbn.cli.query import query
from ontodbn.cli.sensitivity import sensitivity
from ontodbn.cli.serve import demo, serve
from ontodbn.cli.similar import similar
from ontodbn.cli.whatif import what_if
from ontodbn.errors import OntodbnError
from ontodbn.wording import printable


class _Commands(click.Group):
    """Turns each expected failure into one plain message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OntodbnError as error:
            raise click.ClickException("\n".join(map(printable, str(error).splitlines()))) from None


@click.group(
    cls=_Commands,
    commands=[
        demo,
        diagnose,
        guide,
        what_if,
        sensitivity,
        monitor,
        trace,
        assess,
        check,
        evaluate,
        diff,
        diagram,
        convert,
        import_,
        query,
        similar,
        serve,
        account,
        kb,
        learn,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="ontodbn")
def main() -> None:
    """Fault diagnosis from an ontology of your equipment."""
