"""To be written."""

from ontodbn.web.pages.views import Data, page


@page("/cases/<int:number>", "base.html")
def case(number: int) -> Data:
    return {}


@page("/diagnoses/<name>", "base.html")
def diagnosis(name: str) -> Data:
    return {}
