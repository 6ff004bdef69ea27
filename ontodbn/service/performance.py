"""How the diagnoses of closed cases compare with what people found. What nobody looked at counts neither way."""

import json
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from ontodbn.kb.database import Database
from ontodbn.workbench.evaluation.scoring import EDGES

Verdict = Literal["hit", "wrong", "false alarm", "undecided", "uninspected"]
Z = 1.959964  # for 95% of a normal distribution
MOST_WEEKS = 16  # past which the periods are months
NOTHING, UNMODELLED = "(nothing)", "(not in the model)"


@dataclass(frozen=True)
class Share:
    """`count` of `total`, with Wilson's 95% interval, which holds for few cases too."""

    count: int
    total: int
    value: float
    low: float
    high: float


def share(count: int, total: int) -> Share | None:
    if not total:
        return None
    centre, reach = count + Z**2 / 2, Z * math.sqrt(count * (total - count) / total + Z**2 / 4)
    low, high = (centre - reach) / (total + Z**2), (centre + reach) / (total + Z**2)
    return Share(count, total, count / total, low if count else 0.0, high if count < total else 1.0)


class Closed(NamedTuple):
    number: int
    closed_at: str
    outcome: str
    proposed: dict[str, str]
    found: dict[str, str]
    ruled_out: dict[str, str]
    chances: dict[str, float]

    @property
    def verdict(self) -> Verdict:
        if self.outcome == "uninspected":
            return "uninspected"
        if not self.found.keys().isdisjoint(self.proposed):
            return "hit"
        if self.proposed.keys() - self.ruled_out.keys():
            return "undecided"
        return "false alarm" if self.outcome == "nothing" else "wrong"


@dataclass(frozen=True)
class Scores:
    closed: int
    verdicts: dict[str, int]
    hit_rate: Share | None  # of the cases whose proposal was settled
    false_alarms: Share | None  # of those in which it is known whether anything was wrong


@dataclass(frozen=True)
class FaultScores:
    fault: str
    proposed: int
    right: Share | None  # found, of the times that it was proposed and looked for
    named: Share | None  # proposed, of the times that it was found
    false_alarms: int


@dataclass(frozen=True)
class Band:
    low: float
    high: float
    predicted: float
    present: Share | None


@dataclass(frozen=True)
class Instead:
    proposed: list[str]
    found: list[str]
    count: int
    cases: list[int]  # the newest


@dataclass(frozen=True)
class Performance:
    overall: Scores
    calibration: list[Band]
    brier: float | None
    faults: list[FaultScores]
    instead: list[Instead]
    period: Literal["week", "month"]
    periods: dict[str, Scores]  # by their first days


def performance(database: Database, since: str = "") -> Performance:
    """Of the cases that were closed on a day in UTC or later. It is worked out again only once another is closed."""
    with database.reading() as connection:
        query = "SELECT max(number) FROM event WHERE kind = ?"
        return _measure(
            database, since, *(connection.execute(query, [kind]).fetchone() for kind in ("closed", "reopened"))
        )


@lru_cache(8)
def _measure(database: Database, since: str, *stamp: object) -> Performance:
    paths = ", ".join(
        f"'$.{name}'" for name in ["number", "closed_at", "outcome", "faults", "found", "ruled_out", "chances"]
    )
    with database.reading() as connection:
        rows = connection.execute(f"SELECT json_extract(record, {paths}) FROM cases WHERE status = 'closed'")
        cases = [case for (row,) in rows if (case := Closed(*json.loads(row))).closed_at >= since]
    days = [date.fromisoformat(case.closed_at[:10]) for case in cases]
    weekly, periods = not days or (max(days) - min(days)).days < 7 * MOST_WEEKS, defaultdict(list)
    for day, case in zip(days, cases):
        periods[day - timedelta(day.weekday()) if weekly else day.replace(day=1)].append(case)
    # A fault that was not proposed is recorded mostly when it is found, and so would bias the calibration.
    judged = [
        (chance, name in case.found)
        for case in cases
        for name, chance in (case.chances or {}).items()
        if name in case.found or name in case.ruled_out
    ]
    return Performance(
        _scores(cases),
        _calibration(judged),
        sum((chance - present) ** 2 for chance, present in judged) / len(judged) if judged else None,
        _by_fault(cases),
        _instead(cases),
        "week" if weekly else "month",
        {day.isoformat(): _scores(own) for day, own in sorted(periods.items())},
    )


def _scores(cases: Sequence[Closed]) -> Scores:
    verdicts = Counter[str](case.verdict for case in cases)
    hits, false = verdicts["hit"], verdicts["false alarm"]
    faulty = sum(case.outcome in ("confirmed", "different") for case in cases)
    return Scores(
        len(cases), dict(verdicts), share(hits, hits + verdicts["wrong"] + false), share(false, false + faulty)
    )


def _calibration(judged: Sequence[tuple[float, bool]]) -> list[Band]:
    edges, bands = EDGES.tolist(), defaultdict(list)
    for chance, present in judged:
        bands[bisect_right(edges, chance, 1, len(edges) - 1)].append((chance, present))
    return [
        Band(edges[k - 1], edges[k], sum(p for p, _ in own) / len(own), share(sum(x for _, x in own), len(own)))
        for k, own in sorted(bands.items())
    ]


def _kind(name: str) -> str:
    return name.rpartition(".")[2]


def _by_fault(cases: Sequence[Closed]) -> list[FaultScores]:
    kinds = defaultdict[str, Counter[str]](Counter)
    for case in cases:
        for name in case.proposed:
            (own := kinds[_kind(name)])["proposed"] += 1
            own["right" if name in case.found else "absent" if name in case.ruled_out else "unknown"] += 1
            own["false"] += case.verdict == "false alarm"
        for name in case.found:
            kinds[_kind(name)]["found"] += 1
    return [
        FaultScores(
            kind, n["proposed"], share(n["right"], n["right"] + n["absent"]), share(n["right"], n["found"]), n["false"]
        )
        for kind, n in sorted(kinds.items(), key=lambda pair: (-pair[1]["proposed"], pair[0]))
    ]


def _instead(cases: Sequence[Closed]) -> list[Instead]:
    groups = defaultdict(list)
    for case in cases:
        if case.verdict in ("wrong", "false alarm") or (case.verdict == "undecided" and case.outcome != "nothing"):
            found = sorted(set(map(_kind, case.found))) or [NOTHING if case.outcome == "nothing" else UNMODELLED]
            groups[tuple(sorted(set(map(_kind, case.proposed))) or [NOTHING]), tuple(found)].append(case.number)
    ranked = sorted(groups.items(), key=lambda pair: -len(pair[1]))
    return [Instead([*proposed], [*found], len(own), sorted(own)[:-6:-1]) for (proposed, found), own in ranked]
