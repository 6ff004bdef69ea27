"""ontodbn query"""

from pathlib import Path
from typing import Any

import click
from pyoxigraph import NamedNode, QueryBoolean, QueryResultsFormat, QuerySolutions, QueryTriples, RdfFormat, serialize

from ontodbn.cli import options
from ontodbn.cli.results import showing_progress
from ontodbn.kb import KnowledgeBase
from ontodbn.kb.sparql.content import models_in_use, prefixes_of
from ontodbn.kb.sparql.queries import Table, plain, saved_queries, shortened
from ontodbn.ontology import PREFIXES
from ontodbn.ontology.guard import Answer
from ontodbn.wording import counted, printable


@click.command(epilog=f"Saved queries: {', '.join(saved_queries())}.")
@click.argument("sparql")
@options.kb
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
def query(sparql: str, kb: Path, as_json: bool, as_csv: bool) -> None:
    """Ask the knowledge base.

    SPARQL is a query, a file ending in .rq or .sparql, - for standard input, or the name of a saved query. The
    model's prefixes and odb, sosa, prov, skos, rdf, rdfs, owl and xsd are predefined.
    """
    if sparql == "-" or sparql.lower().endswith((".rq", ".sparql")):
        try:
            with click.open_file(sparql, encoding="utf-8-sig") as file:
                sparql = file.read()
        except (OSError, UnicodeError) as error:
            raise click.FileError(sparql, getattr(error, "strerror", "save it as UTF-8")) from None
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, and not both.")
    with KnowledgeBase(kb) as base, showing_progress("Indexing") as progress:
        with base.database.reading() as connection:
            prefixes = prefixes_of(models_in_use(connection))

        def write(answer: Answer) -> str | bytes | None:
            progress.clear()
            return _written(answer, prefixes, as_json, as_csv)

        click.echo(base.answer(sparql, write, progress), nl=not as_csv)


def _written(answer: Answer, prefixes: dict[str, str], as_json: bool, as_csv: bool) -> str | bytes | None:
    if as_csv:
        return Table.of(answer).for_spreadsheets()
    if isinstance(answer, QueryTriples):
        return serialize(answer, format=RdfFormat.JSON_LD if as_json else RdfFormat.TURTLE, prefixes=PREFIXES)
    if as_json:
        return answer.serialize(format=QueryResultsFormat.JSON)
    return str(bool(answer)).lower() if isinstance(answer, QueryBoolean) else _table(answer, prefixes)


def _cell(term: Any, prefixes: dict[str, str]) -> str:
    if isinstance(term, NamedNode):
        return printable(shortened(term.value, prefixes))
    value = plain(term)
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def _table(solutions: QuerySolutions, prefixes: dict[str, str]) -> str:
    """Columns are padded and never wrapped or cut, so that each row can be searched and copied."""
    names = [variable.value for variable in solutions.variables]
    rows = [[_cell(term, prefixes) for term in solution] for solution in solutions]
    widths = [max(map(len, column)) for column in zip(names, *rows)]
    lines = (
        "  ".join(map(str.ljust, row, widths)).rstrip() for row in (names, ["-" * width for width in widths], *rows)
    )
    click.echo(counted(len(rows), "row"), err=True)
    return "\n".join(lines)
