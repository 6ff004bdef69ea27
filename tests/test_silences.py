"""Acknowledging, shelving and bad sensors."""

from datetime import UTC, datetime, timedelta

import pytest
from models import FAN
from servers import Visitor

from ontodbn.kb.events import dated
from ontodbn.service import Reading, Service

HOT, OIL = "Gearbox1.HotOil", "Gearbox1.OilTemperature"


def feed(service, hours, value):
    return service.intake.take(Reading(OIL, f"2026-03-14T{hour:02}:00:00", value + hour / 100) for hour in hours)


def ahead(hours):
    return datetime.now(UTC) + timedelta(hours=hours)


@pytest.mark.parametrize(("last", "cases"), [(90, 1), (60, 0)])
def test_a_shelved_symptom_opens_a_case_at_its_expiry_if_still_flagged(service, last, cases):
    service.silencing.shelve(HOT, "trial run", ahead(1))
    assert feed(service, range(6), 90).diagnosed
    feed(service, range(6, 12), last)
    assert (service.kb.cases.count("all"), service.kb.silences.count()) == (0, 1)
    with dated(ahead(2)):
        service.silencing.expire()
    assert (service.kb.cases.count(), service.kb.silences.count()) == (cases, 0)


def test_unshelving_opens_a_case_after_a_closed_one(service):
    feed(service, range(6), 90)
    service.silencing.shelve(HOT, "known", ahead(1))
    service.kb.cases.close(1, "uninspected")
    service.silencing.take_back("shelved", HOT)
    assert [case.number for case in service.kb.cases.find()] == [2]


def test_an_acknowledgement_changes_no_case_and_ends_with_its_flag(service, client):
    body = {"name": HOT, "reason": "seen", "until": ahead(1).isoformat()}
    assert client.post("/api/silences/acknowledge", json=body | {"until": "2020-01-01T00:00"}).status_code == 422
    assert client.post("/api/silences/acknowledge", json=body).json["reason"] == "seen"
    assert len(feed(service, range(6), 90).cases) == 1
    feed(service, range(6, 12), 60)
    assert client.get("/api/silences").json == []


def test_a_bad_sensor_is_unknown_at_once_and_after_a_restart(tmp_path):
    with Service(tmp_path / "plant.kb", [FAN]) as service:
        feed(service, range(6), 90)
        service.silencing.mark_bad("CT1_TT102", "loose probe")
        assert "loose probe" in service.kb.diagnoses.latest()[0]["unknown"][HOT]
        assert service.kb.cases.get(1).probability == 0
    with Service(tmp_path / "plant.kb") as service:
        assert feed(service, range(6, 12), 90).taken == 6
        assert "loose probe" in service.kb.diagnoses.latest()[0]["unknown"][HOT]
        service.silencing.take_back("bad", OIL)
        feed(service, range(12, 18), 90)
        assert service.kb.cases.get(1).probability > 0


def test_the_forms_return_to_their_page(visitor, demo):
    key = "MakeUpBearing.Acceleration"
    page = visitor.send("/silenced", kind="bad", name=key, reason="<b>cable", back="/data?search=accel")
    assert "Tags that the model reads" in page and "&lt;b&gt;cable" in page
    assert "cable" in str(demo.kb.diagnoses.latest()[0]["unknown"])
    assert "Silenced now" in visitor.send("/silenced/take-back", kind="bad", name=key, mistaken="true", back="//x")
    assert not demo.kb.diagnoses.latest()[0]["unknown"]


def test_an_error_keeps_the_reason(client):
    page = Visitor(client).send("/silenced", 422, kind="shelved", name=HOT, reason="trial", until="2020-01-01T00:00")
    assert 'value="trial"' in page
