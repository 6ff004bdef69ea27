"""How numbers and lists read in sentences."""

import math
from collections.abc import Sequence


def percent(probability: float) -> str:
    """A probability that never rounds to 0% or 100% unless it is."""
    if 0 < probability < 0.001:
        return "<0.1%"
    if 0.999 < probability < 1:
        return ">99.9%"
    return f"{probability:.1%}" if 0 < probability < 0.0995 or 0.99 < probability < 1 else f"{probability:.0%}"


def odds(weight: float, against: float) -> str:
    if weight > against * 1e6 or not against:
        return "over a million to 1"
    ratio = round(weight / against, 7)  # written numbers often give a half, which round-off would tip either way
    return f"{ratio:,.0f} to 1" if ratio >= 10 else f"{ratio:.2g} to 1"


def about(centre: float, spread: float) -> str:
    """A figure and its spread, to the spread's second digit."""
    places = 1 - math.floor(math.log10(spread))
    return " ± ".join(f"{round(float(figure), places) + 0.0:,.12g}" for figure in (centre, spread))


def listing(items: Sequence[str], most: int = 6) -> str:
    """Items joined by commas and a last "and", with those past `most` only counted."""
    shown = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else list(items)
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Users' text on one line, without the control characters that a terminal would obey."""
    return text if text.isprintable() else " ".join("".join(c if c.isprintable() else " " for c in text).split())


def amount(cost: float) -> str:
    return f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"
