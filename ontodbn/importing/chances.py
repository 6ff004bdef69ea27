"""An FMEA's ranks and rates as probabilities. Ranks only order things, so what they map to is an assumption."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pyoxigraph import NamedNode

from ontodbn.errors import suggest
from ontodbn.importing.sheets import File, Row, Sheet, as_number, key, refuse, says_nothing
from ontodbn.ontology import ODB

_TEN = [str(rank) for rank in range(1, 11)]
MAPPING: dict[str, dict[str, float]] = {  # the blank rank is for a row that gives none
    "occurrence": dict(zip(_TEN, [0.001, 0.002, 0.003, 0.006, 0.01, 0.02, 0.035, 0.06, 0.11, 0.2]))
    | {"": 0.01, "a": 0.2, "b": 0.1, "c": 0.03, "d": 0.003, "e": 0.001}
    | {"frequent": 0.2, "probable": 0.06, "occasional": 0.02, "remote": 0.003, "improbable": 0.001}
    | {"veryhigh": 0.2, "high": 0.06, "medium": 0.01, "moderate": 0.01, "low": 0.003, "verylow": 0.001},
    "detection": dict(zip(_TEN, [0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.45, 0.3, 0.15, 0.05])) | {"": 0.8},
    "effect": {"": 0.9},
    "false alarm": {"": 0.0005},
    "shared cause": {"": 0.3},
    "unlisted cause": {"": 0.1},
}
HOURS = {"hour": 1.0, "day": 24.0, "month": 730.0, "year": 8760.0, "million-hours": 1e6, "billion-hours": 1e9}
_UNITS = {  # as a heading spells each, in the order to try
    "billion-hours": r"\bfits?\b|(billion|(10\^?|10?e)-?0?9|10⁻?⁹)\W*h",
    "million-hours": r"fpmh|(million|\bm|(10\^?|10?e)-?0?6|10⁻?⁶)\W*h",
    "": r"\d\d|[02-9]|[⁰-⁹³]|million|thousand",  # any other multiple
    "year": r"\b(years?|yrs?|y|annum|annual)\b",
    "month": r"\bmonths?\b",
    "day": r"\b(days?|d)\b",
    "hour": r"\b(hours?|hrs?|h)\b",
}


@dataclass(frozen=True)
class Chance:
    probability: float
    basis: NamedNode | None = ODB.Assumed  # None when the sheet gives the probability itself


class Chances:
    def __init__(
        self, rows: Sequence[Row], mapping: File | None, scale: int | None, exposure: float | None, unit: str | None
    ) -> None:
        self._rows, self._scale, self._exposure, self._unit = rows, scale, exposure, unit
        if (exposure is not None and not 0 < exposure < math.inf) or (scale or 2) < 2 or unit not in (None, *HOURS):
            remedy = f"give an exposure above 0, a scale from 2 up, and a unit among {', '.join(HOURS)}"
            raise refuse(rows[0].origin, "an option is out of range", remedy)
        self._own = _read_mapping(mapping) if mapping else {}
        self._used: dict[str, dict[str, float]] = {what: {} for what in MAPPING}
        self._notes: dict[str, None] = {}
        self._largest: dict[str, float] = {}
        self._tops = {role: self._top(role) for role in ("occurrence", "detection")}

    @property
    def remarks(self) -> list[str]:
        """Every assumption that was used."""
        return [*self._notes] + [
            f"Assumed for {what}: "
            + ", ".join(
                f"{rank or 'no rank'} is {p:.3g}" if len(MAPPING[what]) > 1 else f"{p:.3g}"
                for rank, p in sorted(used.items(), key=lambda item: item[1])
            )
            + "."
            for what, used in self._used.items()
            if used
        ]

    def _top(self, role: str) -> int:
        """The highest possible rank, or 1 where the column holds probabilities."""
        cells = [(heading, text) for row in self._rows for heading, text in row.each(role).items()]
        numbers = [number for _, text in cells if (number := _rank(text)) is not None]
        if not numbers:
            return 10
        if "%" in cells[0][0] or (max(numbers) <= 1 and any(number % 1 for number in numbers)):
            return 1
        stated = re.search(r"\b[01] ?(?:-|–|to) ?(\d{1,9})", cells[0][0])
        top = self._scale or (int(stated[1]) if stated else 100 if max(numbers) > 10 else 10)
        if not self._scale and not stated and (top > 10 or max(numbers) <= 5):
            self._notes[
                f"The {role} ranks reach {max(numbers):g}, and are read as out of {top}; --scale sets that."
            ] = None
        return top

    def assumed(self, what: str, rank: str = "") -> Chance:
        self._used[what][rank] = self._own.get((what, key(rank)), MAPPING[what].get(key(rank), math.nan))
        return Chance(self._used[what][rank])

    def ranked(self, row: Row, role: str) -> Chance | None:
        """What a row's occurrence or detection stands for, if it gives one."""
        if says_nothing(text := row[role]):
            return None
        number, top = _rank(text), self._tops[role]
        if "%" in text or (number is not None and top == 1):
            return Chance(self.share(row, role), None)
        name = text if number is None else f"{number:g}"
        if (role, key(name)) in self._own or (
            key(name) in MAPPING[role] if number is None else name in _TEN and top == 10
        ):
            return self.assumed(role, name)
        if number is None or not 0 <= number <= top:
            raise row.error(
                f"has the {role} '{text}'", f"use a rank up to {top}, or explain it with --scale or --mapping"
            )
        ladder = np.log([max(self._own.get((role, rank), MAPPING[role][rank]), 1e-300) for rank in _TEN])
        self._used[role][name] = math.exp(np.interp(number, np.linspace(1, top, 10), ladder))
        return Chance(self._used[role][name])

    def occurrence(self, row: Row) -> Chance | None:
        """P(the mode arises in this way), from a rate before a rank."""
        role = next((role for role in ("rate", "mtbf") if not says_nothing(row[role])), None)
        if role is None:
            return self.ranked(row, "occurrence")
        heading, number = next(iter(row.each(role))), as_number(row[role])
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", row[role]) and (role == "mtbf" or "," in row[role]):
            raise row.error(f"has {row[role]}, which may be thousands or decimals", "write it like 1234 or 1.2340")
        if number is None or number < 0 or (role == "mtbf" and not number):
            raise row.error(f"has the {heading} '{row[role]}'", "use a plain number above 0")
        spelt = next((unit for unit, pattern in _UNITS.items() if re.search(pattern, heading.casefold())), "")
        if not (unit := self._unit or spelt):
            raise refuse(row.origin, f"the column {heading} names no known unit", f"give --unit {'|'.join(HOURS)}")
        if self._exposure is None:
            remedy = "give --exposure HOURS, the time for which a fault could have gone unnoticed"
            raise refuse(row.origin, f"the column {heading} gives no probability without a time", remedy)
        hourly = number / HOURS[unit] if role == "rate" else 1 / (number * HOURS[unit])
        share = 1 if says_nothing(row["ratio"]) else self.share(row, "ratio")
        self._notes[f"{heading} is in the unit {unit}, and gives 1 - exp(-rate × {self._exposure:g} hours)."] = None
        return Chance(-math.expm1(-hourly * share * self._exposure), ODB.FailureRate)

    def share(self, row: Row, role: str, heading: str = "") -> float:
        """A probability, from columns that are percentages when they go above 1."""
        heading = heading or next(iter(row.each(role)))
        if role not in self._largest:
            self._largest[role] = max(as_number(text) or 0 for each in self._rows for text in each.each(role).values())
        text, percent = row.each(role)[heading], self._largest[role] > 1
        if "%" in heading and "%" not in text and not percent and as_number(text):
            remedy = "take the % out of the heading, and write it like 0.005 or 0.5%"
            raise row.error(f"has {text} under {heading}, which may be a fraction or a percentage", remedy)
        if role == "beta" and "%" not in heading:  # ranks are often headed as probabilities
            percent = self._largest[role] > 10
        return fraction(row, text, percent)


def fraction(row: Row, text: str, percent: bool = False) -> float:
    number = as_number(text)
    if number is None or not 0 <= (number := number / 100 if percent and "%" not in text else number) <= 1:
        raise row.error(f"has '{text}' for a probability", "write it like 0.2 or 20%")
    return number


def _rank(text: str) -> float | None:
    """The number in "4", and in "4 - Occasional"."""
    return as_number(re.sub(r"(?<=\d)\s*[-–:=( ]\s*[^\W\d]{2}.*", "", text))


def _read_mapping(path: File) -> dict[tuple[str, str], float]:
    roles = {"what": "what,kind", "rank": "rank,level", "probability": "probability"}
    mapping = {}
    for row in Sheet(path, roles, "probability", None, None).rows(()):
        if (what := row["what"].casefold()) not in MAPPING:
            raise row.error(f"maps '{row['what']}' in its column 'what'", suggest(what, MAPPING))
        number = as_number(row["rank"])
        mapping[what, key(row["rank"] if number is None else f"{number:g}")] = fraction(row, row["probability"])
    return mapping
