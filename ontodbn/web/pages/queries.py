"""To be written."""

from ontodbn.web.pages.views import Data, page


@page("/query", "base.html")
def query() -> Data:
    return {}
