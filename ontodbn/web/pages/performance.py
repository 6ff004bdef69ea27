"""To be written."""

from ontodbn.web.pages.views import Data, page


@page("/performance", "base.html")
def performance() -> Data:
    return {}
