"""Uploads with their previews."""

import io

import pytest
from models import FAN
from servers import Visitor
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from ontodbn.errors import NotFoundError
from ontodbn.service.holding import MOST_EACH, Holding


def choose(visitor, text, kind="readings", name="<b>.csv"):
    form = {"csrf_token": "token", "file": (io.BytesIO(text.encode()), name)}
    return visitor.client.post(f"/data/{kind}", data=form).location


def test_the_example_is_previewed_and_then_stored(visitor, demo):
    assert "Try the example" in visitor.read("/data")
    path = visitor.client.post("/data/readings", data={"csrf_token": "token", "example": "1"}).location
    assert "240 new readings" in visitor.read(path)  # 48 rows of 5
    assert {each.time for each in demo.intake.latest("Fan1")} == {None}
    stored = visitor.send(path, step="store")
    (case,) = demo.kb.cases.find(asset="Fan1")
    assert f"/cases/{case.number}" in stored
    assert "240 new readings" in visitor.send(path, step="store")


def test_options_and_mappings_need_no_new_file(client, service):
    visitor = Visitor(client)
    path = choose(visitor, "time,Oil <i> [°F]\n01/02/2026 08:00,212\n01/02/2026 09:00,I/O Timeout\n")
    page = visitor.read(path)
    assert ('name="to:Oil &lt;i&gt; [°F]"' in page, "<b>" in page, "<i>" in page) == (True, False, False)
    options = {"to:Oil <i> [°F]": "CT1_TT102"}
    assert "the option “date order” dmy" in visitor.send(path, **options)
    page = visitor.send(path, step="store", date_order="dmy", **options)
    assert "nothing is stored yet" in page and "Converted from °F" in page
    rejected = visitor.data(path)["preview"]["rejected"]
    assert [(each["time"], each["reason"]) for each in rejected] == [("2026-02-01T09:00:00", "reads 'I/O Timeout'")]
    visitor.send(path, step="store", date_order="dmy", **options)
    assert service.intake.history("CT1_TT102").values == [100, None]


def test_a_preview_names_near_matches_and_differing_readings(client, service):
    service.intake.submit(FAN / "unbalance.csv")
    path = choose(
        visitor := Visitor(client), "time,CT1_TT102,CT1_IT1O3\n2026-03-14 00:00,70,1\n2026-03-14 01:00,61.7,1\n"
    )
    seen = visitor.data(path)["preview"]
    assert seen["unused"]["CT1_IT1O3"][0] == "Motor1.Current"
    assert [seen["receipt"][key] for key in ("taken", "repeated", "rejected")] == [0, 1, 1]


def test_a_recording_is_given_its_time(visitor):
    path = choose(visitor, "MakeUpBearing.Acceleration\n" + "".join(f"{k * k % 97}\n" for k in range(3000)))
    assert "3 s at 1000 Hz" in visitor.send(path, sample_rate="1000", time="2026-03-14 08:00")


def test_work_orders(client, service):
    path = choose(visitor := Visitor(client), "Ref,Description\n7,Oil leak\n", "orders")
    assert "Store the work orders" not in visitor.read(path)
    assert "Oil leak" in visitor.send(path, **{"column:id": "Ref"})
    assert "1 new work order" in visitor.send(path, step="store", **{"column:id": "Ref"})
    assert [each.id for each in service.kb.orders.all()] == ["7"]


def test_only_those_who_may_upload_can_send_a_large_form(client, service):
    boundary, body = encode_multipart(
        {"csrf_token": "token", "file": FileStorage(io.BytesIO(b"x" * 9 * 2**20), "x.csv")}
    )
    client, form = Visitor(client).client, {"data": body, "content_type": f"multipart/form-data; boundary={boundary}"}
    assert client.post("/data/readings", **form).location.startswith("/data/readings/")
    service.kb.accounts.put("someone", "engineer")
    assert client.post("/data/readings", **form).status_code == 413


def test_held_files_are_private_and_bounded():
    holding = Holding()
    first, *_, last = (holding.hold("a", "readings", "x.csv", b"x") for _ in range(MOST_EACH + 1))
    for token, owner in ((first, "a"), (last, "b")):
        with pytest.raises(NotFoundError):
            holding.get(token, owner, "readings")
    assert (held := holding.get(last, "a", "readings")).read() == b"x"
    holding.sweep(0)
    assert held.file.closed
