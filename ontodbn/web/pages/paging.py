"""Long lists, a page at a time."""

from dataclasses import dataclass
from typing import Annotated, Self, TypeVar
from urllib.parse import urlencode

from flask import g, request
from pydantic import Field

from ontodbn.web.pages.views import Fields

Row = TypeVar("Row")
PageNumber = Annotated[int, Field(ge=1, le=10**9)]


class Listing(Fields):
    page: PageNumber = 1


@dataclass(frozen=True)
class Paging:
    page: int
    pages: int
    total: int
    offset: int
    key: str  # in the query string

    @classmethod
    def of(cls, page: int, total: int, size: int, key: str = "page") -> Self:
        """A page past the end is the last, since lists shrink."""
        pages = max(-(-total // size), 1)
        return cls(page := min(page, pages), pages, total, (page - 1) * size, key)

    def link(self, page: int) -> str:
        return f"{g.path}?{urlencode(request.args.to_dict() | {self.key: page})}"


def paged(rows: list[Row], page: int, size: int = 50, key: str = "page") -> tuple[list[Row], Paging]:
    """One page's rows, and where it lies."""
    paging = Paging.of(page, len(rows), size, key)
    return rows[paging.offset : paging.offset + size], paging
