"""To be written."""

from ontodbn.web.pages.views import Data, page


@page("/data", "base.html")
def data() -> Data:
    return {}
