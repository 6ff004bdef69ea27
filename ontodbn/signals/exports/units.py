"""Convert readings to the model's units. Pint does the arithmetic; this module knows how plants spell them."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ontodbn.errors import ReadingsError
from ontodbn.jit import Array
from ontodbn.signals.features import settle

ATMOSPHERE = 101_325  # Pa
# Pint lacks these, or takes them for something else: to it a mil is an angle, and cfm a centifermi.
_PLANT = {
    **{"ips": "(inch/s)", "mil": "thou", "mils": "thou", "um": "micrometer", "gpm": "(gallon/min)", "lpm": "(l/min)"},
    **{"cfm": "(ft**3/min)", "amps": "A", "inwc": "inH2O", "inwg": "inH2O", "cel": "degC", "pct": "percent"},
    **{"rpm": "(1/min)", "cpm": "(1/min)", "rev": "1"},  # so that 60 rpm is 1 Hz, and not 2π
}
# What a word may also mean, where the spelling as it stands gives no unit of the right kind.
_CASED = "degC degF K A mA kA V mV kV W kW MW kWh MWh Pa hPa kPa MPa Hz kHz N kN inHg mmHg inH2O mmH2O"
_OTHERWISE = {name.lower(): name for name in _CASED.split()} | {"c": "degC", "f": "degF", "g": "g_0", "nm": "(N*m)"}
_PRESSURE = re.compile(r"(psi|m?bar|[hkm]?pa) ?[(_]?(g|a|gauge|abs)\)?", re.IGNORECASE)


@lru_cache(1024)
def spelling(unit: str) -> str:
    """A unit without the differences of typography. Blank when the text states none."""
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).strip()
    text = re.sub(r"^\[(.*)\]$|^\((.*)\)$", r"\1\2", text).strip()
    text = re.sub(r"(?:°|deg(?:rees?)?)[ ._]*([cf])\b", lambda match: f"deg{match[1].upper()}", text, flags=re.I)
    return "" if text.lower() in ("-", "n/a", "none") else re.sub(r"\bμm\b", "um", text)


def is_unit(text: str, wanted: str) -> bool:
    """Whether a cell states a unit, of the same kind as `wanted` if that is given."""
    stated, wanted = spelling(text), spelling(wanted)
    if not stated or stated == wanted:
        return bool(stated)
    return bool(_pair(stated, wanted) if wanted else any(_meanings(stated)))


def convert(where: str, tag: str, values: Array, stated: str, wanted: str) -> Array:
    """Values in the `wanted` unit. Where either unit is blank, they are taken to be in it."""
    source, target = spelling(stated), spelling(wanted)
    if not source or not target or source == target:
        return values
    if not (pair := _pair(source, target)):
        if source.casefold() == target.casefold():
            return values
        cause = f"cannot be converted to the model's {wanted}" if any(_meanings(source)) else "is unknown"
        raise ReadingsError(
            f"{where}: {tag} has the unit {stated[:40]!r}, which {cause};"
            f" say what it is, as in --unit '{tag}={wanted}'."
        )
    (bare, datum), (_, wanted_datum) = _datum(source), _datum(target)
    if datum and not wanted_datum:
        raise ReadingsError(
            f"{where}: {tag} is in {stated}, but the model's {wanted} may be gauge or absolute; write {wanted}(g) or"
            f" {wanted}(a) there, or give --unit '{tag}={bare}' if both count from the same zero."
        )
    quantity = _registry().Quantity
    result, zero = (quantity(each, pair[0]).m_as(pair[1]) for each in (values, 0.0))
    if datum and datum != wanted_datum:
        zero = quantity(ATMOSPHERE if datum == "g" else -ATMOSPHERE, "Pa").m_as(pair[1])
        result = result + zero
    return settle(np.array(result, float), np.abs(result) + abs(zero))  # or 165.2 °F would pass a limit of 74 °C


def _datum(unit: str) -> tuple[str, str]:
    """A pressure's unit, and "g" or "a" if it says that it is gauge or absolute."""
    return (match[1], match[2][0].lower()) if (match := _PRESSURE.fullmatch(unit)) else (unit, "")


@cache
def _registry() -> Any:
    import pint  # slow to import and to set up

    return pint.UnitRegistry()


@lru_cache(1024)
def _pair(source: str, target: str) -> tuple[Any, Any] | None:
    for pair in ((one, other) for other in _meanings(target) for one in _meanings(source)):
        # Pint would turn degrees into per cent, as both are ratios to it, and a difference into a temperature.
        if len({_registry().get_root_units(unit)[1] for unit in pair}) == 1:
            with suppress(TypeError):
                _registry().Quantity(1.0, pair[0]).to(pair[1])
                return pair
    return None


def _meanings(unit: str) -> Iterator[Any]:
    """The units that a spelling may stand for, the likeliest first."""
    text = re.sub(r"(?<=[a-zA-Z])\^?([23])\b", r"**\1", _datum(unit)[0])
    text = re.sub(r"(?i)[ _]rms$", "", text)
    if len(text) > 60 or re.search(r"(\*\*|\^)(?!-?\d(?![\d\s)]*[*^]{2}|[\d\s)]*\^|\d))", text):
        return  # Pint would work out any tower of powers
    for others in ({}, _OTHERWISE):

        def word(match: re.Match[str], others: dict[str, str] = others) -> str:
            lower = match[0].lower()
            return _PLANT.get(lower) or (others.get(lower, lower) if others else match[0])

        with suppress(Exception):  # its parser passes on whatever Python's tokenizer raises
            yield _registry().parse_units(re.sub(r"[^\W\d]\w*", word, text))
