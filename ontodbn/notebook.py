"""How results look in a notebook: sentences and short tables, in the notebook's own style."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

MOST_ROWS, LONGEST_TEXT = 12, 400


class Rows(NamedTuple):
    headings: Sequence[str]
    rows: Iterable[Sequence[str]]


def html(headline: str, *parts: str | Rows | None) -> str:
    """Empty parts are left out. The classes keep a label's dollar signs from being set as mathematics."""
    body = (_table(part) if isinstance(part, Rows) else f"<p>{_text(part)}</p>" for part in parts if part)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_text(headline)}</b></p>{"".join(body)}</div>'


def _text(text: str) -> str:
    return escape(text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…")


def _table(table: Rows) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"

    if not (rows := list(table.rows)):
        return ""
    body = "".join(line("td", row) for row in rows[:MOST_ROWS])
    more = f"<p>and {len(rows) - MOST_ROWS:,} more</p>" if len(rows) > MOST_ROWS else ""
    return f"<table><thead>{line('th', table.headings)}</thead><tbody>{body}</tbody></table>{more}"
