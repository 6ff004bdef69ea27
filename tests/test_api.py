"""The JSON API, through Flask's test client."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis.errors import Unsatisfiable
from models import FAN
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

import ontodbn
from ontodbn.web.app import create_app

GRINDING = {"findings": {"Gearbox1.Grinding": "present"}}


def test_a_diagnosis_over_http_is_the_result_object(client):
    expected = json.loads(json.dumps(ontodbn.load(FAN).diagnose(GRINDING["findings"]).to_dict()))
    stored = client.post("/api/diagnoses", json=GRINDING).json
    for answer in (
        stored,
        client.post("/api/what-if", json=GRINDING).json,
        client.get(f"/api/diagnoses/{stored['id']}/reproduced").json,
    ):
        assert [answer[key] for key in ("conclusion", "faults", "checks")] == [
            expected[key] for key in ("conclusion", "faults", "checks")
        ]
    assert client.get("/api/diagnoses").json == {"items": [stored], "total": 1, "next": None}


def test_a_case_goes_from_diagnosis_to_close_out(client):
    stored = client.post("/api/diagnoses", json=GRINDING)
    assert (stored.status_code, stored.json["cases"]) == (201, [1])
    check = stored.json["checks"][0]["reveals"][0]
    assert client.post("/api/cases/1/check", json={"findings": {check: "present"}}).json["status"] == "checking"
    assert client.post("/api/cases/1/order").json["status"] == "ordered"
    assert client.post("/api/cases/1/close", json={"outcome": "confirmed"}).json["status"] == "closed"
    assert client.post("/api/cases/1/close", json={"outcome": "nothing"}).status_code == 409
    kinds = [event["kind"] for event in client.get("/api/cases/1/history").json]
    assert kinds == ["opened", "checked", "ordered", "closed"]
    assert [client.get(f"/api/cases?status={status}").json["total"] for status in ("active", "closed")] == [0, 1]


def test_pages_of_cases_cover_each_once(client):
    for number in range(1, 6):
        client.post("/api/diagnoses", json=GRINDING)
        client.post(f"/api/cases/{number}/close", json={"outcome": "uninspected"})
    numbers, link = [], "/api/cases?status=all&order=newest&limit=2"
    while link:
        page = client.get(link).json
        numbers, link = numbers + [case["number"] for case in page["items"]], page["next"]
    assert numbers == [5, 4, 3, 2, 1]


def test_a_request_with_a_key_counts_once(service):
    app = create_app(service)

    def post(body=GRINDING, key="k"):
        return app.test_client().post("/api/diagnoses", json=body, headers={"Idempotency-Key": key})

    assert post({"findings": {"Nonesuch": "present"}}).status_code == 422  # a failure does not use the key up
    with ThreadPoolExecutor(8) as pool:
        assert len({(each.status_code, each.data) for each in pool.map(lambda _: post(), range(8))}) == 1
    assert post(GRINDING | {"top": 2}).status_code == 409
    assert (post(key="other").status_code, service.kb.diagnoses.count()) == (201, 2)


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"json": {"findings": {"Gearbox1.Grindng": "present"}}}, 422, "did you mean Gearbox1.Grinding"),
        ({"json": {"finding": {}}}, 422, "finding: Extra"),
        ({"data": "{", "content_type": "application/json"}, 422, "Invalid JSON"),
        ({"data": "[" * 100_000, "content_type": "application/json"}, 422, "recursion"),
        ({"data": r'{"findings": {"\ud800": "x"}}', "content_type": "application/json"}, 422, "Invalid JSON"),
        ({"data": json.dumps(GRINDING), "content_type": "text/plain"}, 415, "application/json"),
        ({"data": " " * 2**24, "content_type": "application/json"}, 413, "8 MB"),
    ],
    ids=range(7),
)
def test_a_bad_request_gets_its_cause(client, request_, status, words):
    answer = client.post("/api/diagnoses", **request_)
    assert (answer.status_code, words in answer.json["error"]) == (status, True), answer.json


def test_requests_generated_from_the_openapi_document_get_answers_that_fit_it(service, client):
    client.post("/api/diagnoses", json=GRINDING)
    schema = schemathesis.openapi.from_wsgi("/api/openapi.json", create_app(service))
    schema.validate()
    for operation in (each.ok() for each in schema.get_all_operations()):
        for mode in schemathesis.GenerationMode:

            @settings(
                max_examples=8, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
            )
            @given(operation.as_strategy(generation_mode=mode))
            def ask(case):
                case.call_and_validate(checks=[not_a_server_error, response_schema_conformance])

            with suppress(Unsatisfiable, SkipTest):  # an operation without parameters cannot be asked wrongly
                ask()


def test_without_advice_the_hypotheses_and_the_case_are_the_same(client):
    brief, full = (client.post("/api/diagnoses", json=GRINDING | {"advice": advice}).json for advice in (False, True))
    assert (brief["hypotheses"], brief["cases"]) == (full["hypotheses"], full["cases"])
    assert ["checks" in brief, "advice" in brief["incidents"][0], "advice" in full["incidents"][0]] == [
        False,
        False,
        True,
    ]
