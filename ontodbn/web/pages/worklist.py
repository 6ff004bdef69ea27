"""To be written."""

from ontodbn.web.pages.views import Data, page


@page("/", "base.html")
def worklist() -> Data:
    return {}
