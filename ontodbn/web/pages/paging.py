"""Long lists, a page at a time."""

from dataclasses import dataclass
from typing import Annotated, Self
from urllib.parse import urlencode

from flask import request
from pydantic import Field

PageNumber = Annotated[int, Field(ge=1, le=10**9)]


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
        return "?" + urlencode(request.args.to_dict() | {self.key: page})
