"""Work orders from a maintenance system, as they are kept."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ontodbn.kb.database import Database


@dataclass(frozen=True, kw_only=True)
class WorkOrder:
    """What an export leaves out is empty. Times are in ISO 8601."""

    id: str
    site: str = ""
    asset: str = ""
    status: str = ""
    opened: str = ""
    closed: str = ""
    description: str = ""
    notes: str = ""
    problem: str = ""  # what was wrong
    cause: str = ""  # the fault behind it
    remedy: str = ""


@dataclass(frozen=True)
class Tally:
    new: int
    changed: int
    unchanged: int


def order_key(name: str) -> str:
    """What spellings of one id share. SAP pads ids with zeros, and spreadsheets format them as numbers."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    if number := re.fullmatch(r"(\d{1,3}(?:[,. ]\d{3})+|\d+)(?:[.,]00?)?", name):
        name = re.sub(r"\D", "", number[1])
    return name.lstrip("0")


class Orders:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, orders: Iterable[WorkOrder]) -> Tally:
        """Store all, or on any error none. One replaces the order with its id, unless they name different sites."""
        rows = [(order_key(it.id), order_key(it.site), json.dumps(vars(it), ensure_ascii=False)) for it in orders]
        tally = Counter[str]()
        with self._database.writing() as connection:
            for key, site, record in rows:
                query = "SELECT number, site, record FROM work_order WHERE key = ? AND (site IN (?2, '') OR ?2 = '')"
                known = connection.execute(query, (key, site)).fetchall()
                if len(known) > 1:  # without a site it could be any of them, and must replace none
                    known = [row for row in known if row[1] == site]
                number, earlier_site, earlier = known[0] if known else (None, "", None)
                tally["unchanged" if earlier == record else "changed" if known else "new"] += 1
                if earlier != record:
                    connection.execute(
                        "REPLACE INTO work_order VALUES (?, ?, ?, ?)", (number, key, site or earlier_site, record)
                    )
        return Tally(tally["new"], tally["changed"], tally["unchanged"])

    def all(self) -> list[WorkOrder]:
        with self._database.reading() as connection:
            rows = connection.execute("SELECT record FROM work_order ORDER BY number")
            return [WorkOrder(**json.loads(record)) for (record,) in rows]
