"""To be written."""

from ontodbn.web.pages.views import Data, page


@page("/assets/<path:name>", "base.html")
def asset(name: str) -> Data:
    return {}
