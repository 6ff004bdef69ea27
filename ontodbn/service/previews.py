"""What an upload of readings would store, worked out without storing it."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from ontodbn.errors import OntodbnError
from ontodbn.service.arrivals import Arrival, Arrivals, Catalogue, Time
from ontodbn.service.intake import Intake
from ontodbn.service.receipts import MOST_LISTED, Receipt, Rejected
from ontodbn.service.uploads import opened
from ontodbn.signals.exports import Export
from ontodbn.signals.recordings import Recording
from ontodbn.signals.samples import EARLIEST, LATEST
from ontodbn.signals.series import iso_time
from ontodbn.wording import printable

FIRST_ROWS, MOST_COMPARISONS = 8, 50_000


@dataclass(frozen=True)
class Column:
    """A column or tag of the file, and where it goes. A blank `stated` unit is taken to be the model's."""

    heading: str
    measurement: str
    label: str
    stated: str
    unit: str
    converted: bool


@dataclass
class Preview:
    """`receipt` has the counts that storing would give. With an `error`, only `unused` is known."""

    error: str | None = None
    receipt: Receipt = field(default_factory=Receipt)
    start: str | None = None
    end: str | None = None
    columns: list[Column] = field(default_factory=list)
    unused: dict[str, list[str]] = field(default_factory=dict)  # each with the measurements of a like name
    missing: list[str] = field(default_factory=list)  # the other measurements of the file's machines
    rows: dict[str, dict[str, float | str | None]] = field(default_factory=dict)  # by time: a value, or why none
    recordings: list[dict[str, Any]] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)  # the earliest


def preview(
    intake: Intake,
    content: bytes,
    name: str,
    time: Time | None = None,
    correct: bool = False,
    tags: Mapping[str, str] | None = None,
    **options: Any,
) -> Preview:
    """Takes what `Intake.upload` takes."""
    seen, catalogue, unused = Preview(), intake.catalogue, list[str]()
    try:
        with opened(catalogue, content, name, **options) as source:
            try:
                unused = _read(seen, intake, Arrivals(catalogue, tags), source, time, correct)
            except OntodbnError:
                unused = _unknown_headings(catalogue, source.source if isinstance(source, Recording) else source)
                raise
    except OntodbnError as error:
        seen = Preview(str(error))
    likely = [catalogue.by_key[key] for key in seen.missing] or list(catalogue.by_key.values())
    known = {heading.casefold(): each.key for each in likely for heading in each.headings}
    for count, heading in enumerate(unused[:MOST_LISTED]):
        near = get_close_matches(heading.casefold()[:100], known, 3) if count * len(known) < MOST_COMPARISONS else []
        seen.unused[heading] = list(dict.fromkeys(known[each] for each in near))
    return seen


def _read(
    seen: Preview, intake: Intake, arrivals: Arrivals, source: Any, time: Time | None, correct: bool
) -> list[str]:
    from ontodbn.signals.exports.units import spelling

    reasons, first, last, zoned, keys = Counter[tuple[str, str]](), LATEST, EARLIEST, False, dict[str, None]()
    for arrival in arrivals.from_sources(source, time):
        seen.rejected += intake.rehearse(arrival, correct, seen.receipt, reasons)
        seen.rejected = sorted(seen.rejected, key=lambda each: each.time)[:MOST_LISTED]
        times, zoned, keys[arrival.measurement.key] = arrival.samples.times, arrival.zoned, None
        first, last = min(first, int(times[0])), max(last, int(times[-1]))
        _add_first_rows(seen, arrival)
    seen.receipt.count_rejected(reasons)
    seen.start, seen.end = (iso_time(each, zoned) if keys else None for each in (first, last))
    by_key, tabled = arrivals.catalogue.by_key, {key for key, _, _ in arrivals.columns}
    for key, heading, stated in [*arrivals.columns, *((key, "", "") for key in keys if key not in tabled)]:
        units = spelling(stated).casefold(), spelling((each := by_key[key]).unit).casefold()
        seen.columns.append(Column(heading, key, each.label, stated, each.unit, all(units) and units[0] != units[1]))
    machines = {by_key[key].machine for key in keys}
    seen.missing = [key for key, each in by_key.items() if each.machine in machines and key not in keys]
    return list(arrivals.unused)


def _add_first_rows(seen: Preview, arrival: Arrival) -> None:
    key, head = arrival.measurement.key, arrival.samples[:FIRST_ROWS]
    for time, value, why in zip(head.times.tolist(), head.values.tolist(), head.why):
        seen.rows.setdefault(iso_time(time, arrival.zoned), {})[key] = why if math.isnan(value) else value
    seen.rows = dict(sorted(seen.rows.items())[:FIRST_ROWS])
    seen.recordings += [
        {"measurement": key, "seconds": len(wave.samples) / wave.rate, "rate": wave.rate, "rpm": wave.rpm}
        for wave in arrival.waves
    ]


def _unknown_headings(catalogue: Catalogue, export: Export) -> list[str]:
    """The columns or tags of a table that could not be read, so that the user can say what they hold."""
    from ontodbn.signals.exports.grids import open_grid
    from ontodbn.signals.exports.layouts import unknown_headings

    def wordiness(cells: list[str]) -> float:
        return sum(cell.strip()[:1].isalpha() for cell in cells) + 10 * catalogue.wanted.score(cells)

    with suppress(OntodbnError), ExitStack() as files:
        if grid := open_grid(export, wordiness, [], files):
            return list(map(printable, unknown_headings(grid, catalogue.wanted)))
    return []
