"""A trace as SVG: one row a tag on a shared time axis, causes above their effects, with the links in the margin.

It is drawn from the trace's record, so that a stored trace looks as a new one does. It has no styles or scripts.
"""

import math
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from typing import Any

from ontodbn.wording import printable

Record = dict[str, Any]
WIDTH, TOP, ROW, PLOT, SCALE = 400, 26, 88, 56, 44  # a row holds a heading and a plot, with its scale on the right
LANE, MOST_LANES, LONGEST_NAME = 10, 6, 26
INK, EXPECTED, BAND, ROOT, GREY = "#1d3a57", "#2f7fc1", "#d6e6f5", "#b3261e", "#5b6570"
DASHED: dict[str, Any] = {"stroke_dasharray": "4 3"}


def _tag(name: str, content: str = "", /, **attributes: object) -> str:
    values = {key.replace("_", "-"): round(v, 1) if isinstance(v, float) else v for key, v in attributes.items()}
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in values.items())
    return f"<{name}{written}>{content}</{name}>"


def _text(words: str, x: float, y: float, fill: str = GREY, **attributes: object) -> str:
    return _tag("text", escape(printable(words)), x=x, y=y, fill=fill, **attributes)


def _line(path: str, stroke: str, width: float = 1.3, **attributes: object) -> str:
    return _tag("path", d=path, fill="none", stroke=stroke, stroke_width=width, stroke_linejoin="round", **attributes)


def draw(record: Record) -> str:
    chart = record["chart"]
    places = {row["tag"]: place for place, row in enumerate(chart["rows"])}
    links = [(places[each["cause"]], places[each["effect"]], each["doubtful"]) for each in chart["links"]]
    left = 26 + LANE * min(max((abs(effect - cause) - 1 for cause, effect, _ in links), default=0), MOST_LANES)
    bottom, parts = TOP + ROW * len(places), [_legend()]
    parts += (_link(cause, effect, doubtful, left - 14) for cause, effect, doubtful in links)
    for place, row in enumerate(chart["rows"]):
        parts.append(_tag("g", _row(row, WIDTH - SCALE - left), transform=f"translate({left} {TOP + ROW * place})"))
    parts += (
        _text(chart["start"], left, bottom + 6),
        _text(chart["end"], WIDTH - SCALE, bottom + 6, text_anchor="end"),
    )
    notes = ["A dashed link with two heads: normal data cannot tell its direction."] * any(each[2] for each in links)
    notes += [f"{chart['left_out']} more tags on the paths are not drawn."] * bool(chart["left_out"])
    notes += ["No tag departs from normal running."] * (not places)
    parts += (_text(note, 6, bottom + 26 + 16 * k) for k, note in enumerate(notes))
    height, title = bottom + 16 + 18 * len(notes), escape(printable(record["conclusion"]))
    content = _tag("title", title) + _tag("rect", width=WIDTH, height=height, fill="#fff") + "".join(parts)
    frame = {"viewBox": f"0 0 {WIDTH} {height}", "width": WIDTH, "height": height, "role": "img"}
    return _tag("svg", content, xmlns="http://www.w3.org/2000/svg", font_family="sans-serif", font_size=11, **frame)


def _legend() -> str:
    return "".join(
        [
            _line("M6 11h20", INK) + _text("observed", 31, 15),
            _line("M100 11h20", BAND, 10) + _line("M100 11h20", EXPECTED, **DASHED),
            _text("expected ± 2 spreads", 125, 15),
            _line("M256 4v14", ROOT) + _text("onset", 262, 15),
        ]
    )


def _link(cause: int, effect: int, doubtful: bool, x: float) -> str:
    """Straight between neighbours, and otherwise around the rows between, the further out the more they are."""
    start, end, way = TOP + ROW * cause + 10, TOP + ROW * effect + 10, 1 if effect > cause else -1
    if lane := LANE * min(abs(effect - cause) - 1, MOST_LANES):
        path = f"M{x - 7} {start}H{x - 7 - lane}V{end}H{x - 8}"
        heads = [f"M{x - 6} {y}l-7 -4v8z" for y in (end, start)]
    else:
        path = f"M{x} {start + 8 * way}V{end - 10 * way}"
        heads = [f"M{x} {y - 7 * sign}l-4 {-8 * sign}h8z" for y, sign in ((end, way), (start, -way))]
    return _line(path, GREY, **(DASHED if doubtful else {})) + _tag("path", d="".join(heads[: 1 + doubtful]), fill=GREY)


def _row(row: Record, width: float) -> str:
    name, is_root = printable(row["tag"]), "root cause" in row["roles"]
    shown = name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME // 2]}…{name[1 - LONGEST_NAME // 2 :]}"
    colour = ROOT if is_root else INK
    heading = _tag("tspan", escape(shown), font_weight="bold", font_size=13, fill=colour)
    heading += _tag("tspan", escape(", ".join(row["roles"])), dx=8, fill=ROOT if is_root else GREY)
    parts = [
        _tag("title", escape(name)),
        _tag("circle", cx=-14, cy=10, r=5, fill=ROOT if is_root else "#fff", stroke=colour, stroke_width=1.5),
        _tag("text", heading, y=14),
        _tag("rect", y=20, width=width, height=PLOT, fill="none", stroke=ROOT if is_root else "#ced4da"),
        *_trend(row, width),
    ]
    if row["onset"] is not None:
        parts.append(_line(f"M{width * row['onset']:.1f} 20v{PLOT}", ROOT))
    return "".join(parts)


def _trend(row: Record, width: float) -> Iterator[str]:
    observed, expected, spread = row["observed"], row["expected"], row["spread"]
    lower, upper = (
        [None if mean is None or each is None else mean + 2 * side * each for mean, each in zip(expected, spread)]
        for side in (-1, 1)
    )
    if not (known := [value for value in (*observed, *expected, *lower, *upper) if value is not None]):
        yield _text("no readings", 8, 24 + PLOT / 2)
        return
    low, high = min(known), max(known)

    def runs(values: Sequence[float | None]) -> Iterator[list[str]]:
        """The points of each stretch without a gap."""
        for is_gap, run in groupby(enumerate(values), lambda point: point[1] is None):
            shares = (
                (at, (value - low) / (high - low) if high > low else 0.5) for at, value in run if value is not None
            )
            if not is_gap:
                yield [
                    f"{width * at / max(len(values) - 1, 1):.1f} {17 + PLOT - (PLOT - 6) * share:.1f}"
                    for at, share in shares
                ]

    outline = "".join(f"M{' '.join(top + bottom[::-1])}z" for top, bottom in zip(runs(upper), runs(lower)))
    yield _tag("path", d=outline, fill=BAND)
    yield _line("".join(f"M{' '.join(run)}" for run in runs(expected)), EXPECTED, **DASHED)
    yield _line("".join(f"M{' '.join(run)}h0" for run in runs(observed)), INK, stroke_linecap="round")
    digits = min(2 + round(math.log10(max(-low, high) / (high - low))), 6) if high > low else 4
    for value, y in ((high, 28), (low, 19 + PLOT)):
        yield _text(f"{float(f'{value:.{max(digits, 3)}g}'):g}", width + 4, y, font_size=10)
