"""Tables whose columns no model names."""

import re
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ontodbn.errors import ReadingsError, sentence_end, suggest
from ontodbn.signals.exports import Export
from ontodbn.signals.measurements import Measurement

if TYPE_CHECKING:
    from ontodbn.signals.exports.grids import Grid


def preview(export: Export) -> "Grid":
    """The headings and first rows. The header is the row in which most cells start with a letter."""
    from ontodbn.signals.exports.grids import open_grid  # Arrow is slow to import

    with ExitStack() as files:
        grid = open_grid(export, lambda row: sum(bool(re.match(r"\s*[^\W\d]", cell)) for cell in row), [], files)
    if grid is None:
        raise ReadingsError(f"{export.origin}: the table has no header; put each column's name above it.")
    return grid


def no_column(origin: str, heading: str, headings: list[str]) -> ReadingsError:
    return ReadingsError(f"{origin}: there is no column {heading}; {sentence_end(suggest(heading, headings))}")


def measurement(heading: str, unit: str) -> Measurement:
    return Measurement(
        name=heading, label=heading, unit=unit, key=heading, headings=(heading,), machine="", term="", asset=None
    )
