"""Columns of cells, as numbers and as flags of quality.

Arrow imports pandas to take a Python scalar or to give a numpy array, which would double the time that a small
diagnosis takes. So the usual paths here do neither.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.wording import printable

Cells: TypeAlias = Any  # an Arrow array

LARGEST_READING = 1e100
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_PAIRS = "true/false on/off yes/no running/stopped run/stop open/closed opened/close active/inactive enabled/disabled"
STATES = {word: 1.0 - k for pair in _PAIRS.split() for k, word in enumerate(pair.split("/"))} | {"nan": np.nan}
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # the decimal mark, and the one that then groups thousands


def as_numpy(cells: Cells, dtype: type) -> Array:
    """A view of cells of a fixed width. What it holds for a null is arbitrary."""
    if not len(cells):
        return np.empty(0, dtype)
    cells = cells.cast(pa.uint8()) if dtype is bool else cells
    return np.frombuffer(cells.buffers()[1], dtype, len(cells) + cells.offset)[cells.offset :]


def as_text(cells: Cells) -> Cells:
    texts = cells.cast(pa.string())
    return pc.utf8_trim(texts.fill_null("") if texts.null_count else texts, ' \t\r\n\xa0"')


def distinct(cells: Cells) -> tuple[list[str], Array]:
    """The texts that occur, and which of them each cell holds."""
    coded = as_text(cells).dictionary_encode()
    return coded.dictionary.to_pylist(), as_numpy(coded.indices, np.int32)


def matching(texts: Cells, pattern: str) -> Array:
    return as_numpy(pc.match_substring_regex(texts, pattern), bool)


def filled(cells: Cells) -> Array:
    return as_numpy(cells.is_valid(), bool) if pa.types.is_floating(cells.type) else matching(as_text(cells), ".")


def read_numbers(where: str, cells: Cells, decimal: str | None, usual: str | None) -> tuple[Array, Array | None]:
    """Each cell's number or else NaN, and where any cell is rejected the reasons.

    `decimal` is the mark that the user gave. `usual` is "comma" where the table's style suggests it, and "either"
    where it merely has commas among digits.
    """
    if pa.types.is_float64(cells.type) or pa.types.is_integer(cells.type):
        values = as_numpy(cells if pa.types.is_float64(cells.type) else cells.cast("double", safe=False), float).copy()
        if cells.null_count:
            values[as_numpy(cells.is_null(), bool)] = np.nan
        if not (np.abs(values) >= LARGEST_READING).any():
            return values, None
        decimal = "point"
    coded = as_text(cells).dictionary_encode()  # which also gives a float32 the digits that it was meant to have
    texts, codes = _with_points(where, coded.dictionary, decimal, usual), as_numpy(coded.indices, np.int32)
    values, numeric = np.full(len(texts), np.nan), pc.match_substring_regex(texts, NUMBER)
    values[as_numpy(numeric, bool)] = as_numpy(texts.filter(numeric).cast(pa.float64()), np.float64)
    reasons = np.full(len(texts), None)
    for k in np.flatnonzero(~(np.abs(values) < LARGEST_READING)):
        text = coded.dictionary[k].as_py()
        values[k] = STATES.get(text.casefold(), np.nan)
        reasons[k] = f"reads {_shown(text)}" if text and text.casefold() not in STATES else None
    return values[codes], reasons[codes] if reasons.any() else None


def read_categories(cells: Cells, categories: Sequence[str]) -> tuple[Array, Array | None]:
    """As `read_numbers`, with each text's place among the categories as its number."""
    places, (texts, codes) = {name.casefold(): place for place, name in enumerate(categories)}, distinct(cells)
    values = np.array([places.get(text.casefold(), np.nan) for text in texts], float)
    reasons = np.array([f"reads {_shown(t)}" if t and v != v else None for t, v in zip(texts, values)], object)
    return values[codes], reasons[codes] if reasons.any() else None


def _shown(text: str) -> str:
    return repr(printable(text)[:40])


def _with_points(where: str, texts: Cells, decimal: str | None, usual: str | None) -> Cells:
    """Numbers with a decimal point and no marks between thousands."""
    if not (decimal or usual or matching(texts, r"[,'’−\pZ]").any()):
        return texts
    texts = pc.replace_substring_regex(pc.replace_substring(texts, "−", "-"), r"(\d)['’\pZ](\d{3})", r"\1\2")
    if (decimal := decimal or _grouping_style(where, texts, usual)) is not None:
        mark, group = _MARKS[decimal]
        grouped = pc.match_substring_regex(texts, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+({mark}\d*)?$")
        texts = pc.if_else(grouped, pc.replace_substring_regex(texts, group, ""), texts)
    return pc.replace_substring(texts, ",", ".")


def _grouping_style(where: str, texts: Cells, usual: str | None) -> str | None:
    """The decimal mark of a column that groups thousands by the other mark. None when either mark is decimal."""
    if not matching(texts, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}\b").any():
        return None
    for style, (mark, group) in _MARKS.items():
        if matching(texts, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+({group}\d{{3}}|{mark}\d+)$").any():
            return style
    points, commas = (matching(texts, rf"^[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?$") for mark in ".,")
    either = matching(texts, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    for marked, doubtful in ((commas, usual != "comma" or points.any()), (points, usual or commas.any())):
        if doubtful and marked.any() and either[marked].all():
            raise ReadingsError(
                f"{where} has {texts[marked.argmax()].as_py()}, which may be thousands or decimals;"
                " give --decimal point or --decimal comma."
            )
    return None


def read_quality(cells: Cells, heading: str, good: Collection[str | int]) -> Array | None:
    """Why each reading is bad or uncertain, where any is."""
    flags, codes = distinct(cells)
    reasons = judge_quality(flags, heading, good)
    return np.array(reasons, object)[codes] if any(reasons) else None


def judge_quality(flags: list[str], heading: str, good: Collection[str | int]) -> list[str | None]:
    numbers = [_code(flag) for flag in flags]
    # Zero is bad in OPC DA and good in OPC UA, whose other codes are far larger.
    unified = "statuscode" in heading or any(number is not None and number >= 2**30 for number in numbers)

    def is_good(flag: str, number: int | None) -> bool:
        if good:
            return flag.casefold() in {str(each).casefold() for each in good}
        if number is None:
            return bool(re.match(r"good|(ok|true|valid|normal)$", flag, re.IGNORECASE))
        return number < 2**30 if unified else number & 0xC0 == 0xC0

    return [f"has the quality {_shown(f)}" if f and not is_good(f, n) else None for f, n in zip(flags, numbers)]


def _code(flag: str) -> int | None:
    with suppress(ValueError):
        return (int(flag, 16) if flag[:2].lower() == "0x" else int(flag.removesuffix(".0"))) % 2**32
    return None
