"""To be written."""

from ontodbn.web.pages.views import Data, page


@page("/model", "base.html")
def model() -> Data:
    return {}


@page("/model/variables/<path:name>", "base.html")
def variable(name: str) -> Data:
    return {}


@page("/model/sensitivity", "base.html")
def sensitivity() -> Data:
    return {}
