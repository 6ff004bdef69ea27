"""The JSON API, through Flask's test client."""

GRINDING = {"findings": {"Gearbox1.Grinding": "present"}}


def test_a_case_goes_from_diagnosis_to_close_out(client):
    stored = client.post("/api/diagnoses", json=GRINDING)
    assert (stored.status_code, stored.json["cases"]) == (201, [1])
    check = stored.json["checks"][0]["reveals"][0]
    assert client.post("/api/cases/1/check", json={"findings": {check: "present"}}).json["status"] == "checking"
    assert client.post("/api/cases/1/order").json["status"] == "ordered"
    assert client.post("/api/cases/1/close", json={"outcome": "confirmed"}).json["status"] == "closed"
    assert [event["kind"] for event in client.get("/api/cases/1/history").json] == [
        "opened",
        "checked",
        "ordered",
        "closed",
    ]
    assert client.get("/api/openapi.json").json["paths"]["/api/cases/{number}"]
    assert client.get("/").status_code == 200
