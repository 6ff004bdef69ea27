"""Refuse a user's SPARQL that could reach the network or end the process, before it sees any data."""

import re
from collections.abc import Mapping
from itertools import accumulate

from pyoxigraph import QueryBoolean, QuerySolutions, QueryTriples, Store

Answer = QuerySolutions | QueryBoolean | QueryTriples
LONGEST_QUERY = 100_000
DEEPEST_NESTING = 100
MOST_TOKENS = 2_000

_SERVICE = re.compile("(?i)(?<=servic)e")
_TEXT = re.compile(
    r"""\\. | <[^<>"{}|^`\\\s]*> | \#[^\r\n]*                 # an escape, an IRI or a comment
    | (?P<long>"{3}|'{3}) (?:\\.|[^\\])*? (?P=long)
    | (?P<short>["']) (?:\\.|[^\\\n])*? (?P=short)""",
    re.VERBOSE,
)
_VALUES = re.compile(r"(?i)(?<![\w?$:])values\b[\w\s?$()]*\{[^{}]*\}")
_TOKEN = re.compile(r"[\w?$:]+|\S")


class RefusedError(Exception):
    """What is wrong with a query, and the remedy."""


def bare(query: str) -> str:
    """A query without its comments, texts and full IRIs. The rest stays on its lines."""
    return _TEXT.sub(lambda text: (" " if text[0][0] == "#" else " _ ") + "\n" * text[0].count("\n"), query)


def try_query(query: str, prefixes: Mapping[str, str], base: str | None = None) -> Answer:
    """A plain query's answer on no data, which shows its form.

    Oxigraph follows SERVICE with no way to switch that off. Misspelling the word everywhere leaves names, strings and
    comments valid but breaks the keyword, so the parser itself says whether the query uses it.
    """
    _check_size(query)
    try:
        return Store().query(
            _SERVICE.sub("q", query),
            base_iri=base,
            prefixes={_SERVICE.sub("q", name): iri for name, iri in prefixes.items()},
        )
    except (SyntaxError, RuntimeError, ValueError) as error:
        place = re.match(r"error at (\d+):(\d+)", str(error))
        where = f"at line {place[1]}, column {place[2]}" if place else f"({error})"
        remote = re.search(r"(?i)(?<![\w?$:])service", bare(query))
        remedy = "SERVICE is not supported" if remote else "check its spelling and prefixes"
        raise RefusedError(f"is not valid {where}", remedy) from None


def _check_size(query: str) -> None:
    """Oxigraph recurses once per bracket and per link of a chain such as 1+1+1, and a full stack ends the process."""
    if len(query) > LONGEST_QUERY:
        raise RefusedError(f"is over {LONGEST_QUERY:,} characters long", "shorten it")
    tokens = _TOKEN.findall(_VALUES.sub("_", bare(query)))
    depths = accumulate((token in "[({") - (token in "])}") for token in tokens)
    if len(tokens) > MOST_TOKENS or max(depths, default=0) > DEEPEST_NESTING:
        raise RefusedError(
            f"is over {MOST_TOKENS:,} words and signs long or {DEEPEST_NESTING} brackets deep",
            "simplify it, and put long lists in VALUES",
        )
