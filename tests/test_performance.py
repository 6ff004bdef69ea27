"""The scores of closed cases."""

import pytest
from scipy.stats import binomtest
from servers import Visitor

from ontodbn.service.performance import share


@pytest.mark.parametrize(("count", "total"), [(0, 3), (7, 9), (40, 40)])
def test_the_interval_is_wilsons(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert (share(count, total).low, share(count, total).high) == pytest.approx(tuple(expected), abs=1e-6)


def test_what_nobody_looked_at_counts_neither_way(service, client):
    visitor, other = Visitor(client), ["Motor1.WindingFault"]
    assert "No case has been closed" in visitor.read("/performance")
    diagnosis = service.model.diagnose({"Gearbox1.Grinding": "present"})
    proposed = diagnosis.incidents[0].best_fault.faults
    endings = [("confirmed",), ("nothing",), ("different", other, proposed)]
    for number, ending in enumerate([*endings, ("different", other), ("nothing", [], []), ("uninspected",)], 1):
        service.kb.add(diagnosis)
        service.kb.cases.close(number, *ending)
    figures = visitor.data("/performance")
    rates = figures["overall"]["hit_rate"], figures["overall"]["false_alarms"], figures["calibration"][0]["present"]
    assert [(each["count"], each["total"]) for each in rates] == [(1, 3), (1, 4), (1, 3)]
    chance = next(each.probability for each in diagnosis.faults if each.name in proposed)
    assert figures["brier"] == pytest.approx(((1 - chance) ** 2 + 2 * chance**2) / 3)
    assert "answers to checks" in visitor.read("/performance")
    service.kb.cases.reopen(1)
    assert visitor.data("/performance")["overall"]["hit_rate"]["count"] == 0
