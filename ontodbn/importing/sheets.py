"""What a sheet's columns mean, and what its cells say."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path

from ontodbn.errors import TableError, sentence_end, suggest
from ontodbn.tables import Table, parse_table, read_table
from ontodbn.wording import listing, printable

File = str | PathLike[str]
Columns = Mapping[str, str | Sequence[str]]  # a role, and the heading or headings that have it
IGNORE = "ignore"
MOST_COLUMNS = 16_384  # as in a spreadsheet

_NOTHING = re.compile(
    r"\W*|(none|no|not|nil)( (currently|known|yet|applicable|available|implemented))?\W*|n/?a|tbd|unknown"
)
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?) ?(%?)", re.IGNORECASE)


def words(text: str) -> list[str]:
    return re.findall(r"[^\s!-/:-@\[-`{-\xbf\u2000-\u206f\u3000-\u303f]+", unicodedata.normalize("NFKC", text))


@lru_cache(4096)  # a sheet repeats its types, units and answers
def key(text: str) -> str:
    """What two spellings of one name share: all but letter case, spaces and punctuation."""
    return "".join(words(text)).casefold()


def phrase(text: str) -> str:
    """What two spellings of one sentence share. Signs stay, since "T > 90" is not "T < 90"."""
    return "".join(re.sub(r"(?<=[^\W\d])[-_](?=[^\W\d])|[.!]+$", "", text.casefold()).split())


def says_nothing(text: str) -> bool:
    return _NOTHING.fullmatch(text.casefold()) is not None


def as_number(text: str) -> float | None:
    """A number with a decimal point or comma. A percentage is a hundredth."""
    match = _NUMBER.fullmatch(text)
    return float(match[1].replace(",", ".")) / (100 if match[2] else 1) if match else None


def refuse(origin: str, message: str, remedy: str) -> TableError:
    return TableError(printable(f"{origin}: {message}; {sentence_end(remedy)}"))


def numbered(rows: Iterable[int]) -> str:
    numbers = list(map(str, dict.fromkeys(rows)))
    return f"row{'s' if len(numbers) > 1 else ''} {listing(numbers, 20)}"


def unread_sheets(table: Table) -> list[str]:
    others = listing(table.other_sheets)
    return [f"Read the sheet {table.sheet}, and not {others}; --sheet chooses."] if others else []


@dataclass(frozen=True)
class Row:
    origin: str
    number: int
    cells: dict[str, dict[str, str]]  # by role and then by heading, without the blank ones

    def __getitem__(self, role: str) -> str:
        return printable(next(iter(self.cells[role].values()))) if role in self.cells else ""

    def each(self, role: str) -> dict[str, str]:
        return self.cells.get(role, {})

    def error(self, message: str, remedy: str) -> TableError:
        return refuse(self.origin, f"row {self.number} {message}", remedy)


class Sheet:
    """A table whose columns have roles. `roles` gives each role's usual headings, best first, with commas between.

    Where no column has the `needed` role, one with a heading among `stand_ins` takes it.
    """

    def __init__(
        self,
        path: File,
        roles: Mapping[str, str],
        needed: str,
        columns: Columns | None,
        sheet: str | None,
        stand_ins: Sequence[str] = (),
        content: bytes | None = None,  # in place of the file's
    ) -> None:
        self._usual = {key(name): (role, k) for role, names in roles.items() for k, name in enumerate(names.split(","))}
        self._recognise = cache(self._nearest)
        given = [(role, name) for role, it in (columns or {}).items() for name in ([it] if isinstance(it, str) else it)]
        for role, _ in given:
            if role not in (*roles, IGNORE):
                raise refuse(str(path), f"no column can be a {role}", f"use one of {', '.join({**roles, IGNORE: ''})}")
        self.given = {key(name): role for role, name in given}

        def score(cells: list[str]) -> float:
            found = {self._role(cell)[0] for cell in cells} - {""}
            return len(found) + len(roles) * (needed in found) if len(found) > 1 or needed in found else 0

        remedy = f"head one '{roles[needed].partition(',')[0]}', or name it with --column {needed}=HEADING"
        file = Path(path)
        table = read_table(file, score, sheet) if content is None else parse_table(file, content, score, sheet)
        if table is None:
            raise refuse(str(path), f"no column is recognised as the {needed}", remedy)
        self.table, self.origin, self.remarks = table, table.origin, unread_sheets(table)
        self.headings = [printable(cell).strip() or f"column {k}" for k, cell in enumerate(table.headings, 1)]
        for _, name in given:
            if key(name) not in map(key, self.headings):
                raise refuse(self.origin, f"no column is headed {name}", suggest(name, self.headings))
        if len(self.headings) > MOST_COLUMNS:
            raise refuse(self.origin, f"the table has over {MOST_COLUMNS:,} columns", "delete the empty ones")
        self.roles, self._ranks = map(list, zip(*map(self._role, self.headings)))
        keys = list(map(key, self.headings))
        for name in map(key, stand_ins):
            if needed not in self.roles and name in keys and name not in self.given:
                self.roles[keys.index(name)] = needed
        if needed not in self.roles:
            raise refuse(self.origin, f"none of {listing(self.headings, 20)} is recognised as the {needed}", remedy)
        header = list(map(key, table.headings))
        self.records = [row for row in table.rows() if any(key(cell) != name for cell, name in zip(row[1], header))]
        if not self.records:
            raise refuse(self.origin, "there is no row below the header", "add one")

    def _role(self, heading: str) -> tuple[str, int]:
        """A heading's role, and its rank among the headings for that role."""
        if role := self.given.get(key(heading)):
            return role, -1
        return self._recognise(heading) if len(heading) < 80 else ("", 0)

    def _nearest(self, heading: str) -> tuple[str, int]:
        bare = key(re.sub(r"[(\[].*?[)\]]|\d+ ?(-|–|to) ?\d+|\b(potential|possible|the)\b", "", heading.casefold()))
        if found := self._usual.get(key(heading)) or self._usual.get(bare):
            return found
        near = get_close_matches(bare, self._usual, 1, 0.84) if len(bare) > 4 else []
        return (self._usual[near[0]][0], len(self._usual)) if near else ("", 0)

    def column(self, place: int) -> list[str]:
        return [cells[place] for _, cells in self.records if not says_nothing(cells[place])]

    def rows(self, repeatable: Iterable[str]) -> list[Row]:
        """The rows by role. Of several columns for a role that is not repeatable, only the best headed is read."""
        taken, repeatable = dict[str, list[int]](), set(repeatable)
        filled = [k for k in range(len(self.roles)) if any(cells[k] for _, cells in self.records)]
        for place in sorted(filled, key=lambda k: self._ranks[k]):
            if (role := self.roles[place]) not in ("", IGNORE) and (role not in taken or role in repeatable):
                taken.setdefault(role, []).append(place)
        self.used = used = {place: role for role, places in taken.items() for place in places}
        self.remarks.append(f"Columns: {', '.join(f'{self.headings[k]} as {used[k]}' for k in sorted(used))}.")
        if unused := [self.headings[k] for k in filled if k not in used and self.roles[k] != IGNORE]:
            self.remarks.append(f"Not read: {listing(unused, 30)}. To read one, give --column ROLE=HEADING.")
        first = {name: k for k, name in reversed(list(enumerate(self.headings)))}
        names = [name if first[name] == k else f"{name} ({k + 1})" for k, name in enumerate(self.headings)]
        rows = []
        for number, cells in self.records:
            found = {role: {names[k]: cells[k] for k in places if cells[k]} for role, places in taken.items()}
            rows.append(Row(self.origin, number, {role: texts for role, texts in found.items() if texts}))
        return rows
