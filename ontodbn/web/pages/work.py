"""To be written."""

from ontodbn.web.pages.views import Data, page


@page("/cases/<int:number>/check", "base.html")
def guide(number: int) -> Data:
    return {}


@page("/cases/<int:number>/order", "base.html")
def work_order(number: int) -> Data:
    return {}
