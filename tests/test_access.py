"""Who may use the server, and from where."""

import re

import pytest
from models import FAN

from ontodbn.kb.accounts import ROLES
from ontodbn.web.api.endpoints import ENDPOINTS
from ontodbn.web.app import create_app

GRINDING = {"findings": {"Gearbox1.Grinding": "present"}}
PASSWORD = "correct horse"


def bearer(service, role):
    service.kb.accounts.put(role, role)
    return {"Authorization": f"Bearer {service.kb.accounts.new_token(role)}"}


def log_in(client, name, password, target="/login"):
    token = re.search(r'name="csrf_token" value="(.*?)"', client.get("/login").text)[1]
    return client.post(target, data={"name": name, "password": password, "csrf_token": token})


@pytest.mark.parametrize("option", [("--host", "0.0.0.0"), ("--allow-host", "plant.example")])
def test_other_machines_are_served_only_with_accounts(run, tmp_path, option):
    assert "no accounts" in run("serve", FAN, "--kb", tmp_path / "plant.kb", *option, status=1).stderr


def test_an_exposed_server_stays_shut_when_its_last_account_goes(service):
    client = create_app(service, exposed=True).test_client()
    assert [client.get(path).status_code for path in ("/api/cases", "/sparql", "/")] == [401, 401, 302]
    assert client.get("/api/health").json == {"status": "ok"}


def test_each_endpoint_needs_its_role(service, client):
    headers = {role: bearer(service, role) for role in ROLES}
    for each in (each for each in ENDPOINTS if each.role):
        path = "/api" + re.sub("<.*?>", "0", each.rule)
        assert client.open(path, method=each.method).status_code == 401
        refused = [client.open(path, method=each.method, headers=headers[role]).status_code == 403 for role in ROLES]
        assert refused == [ROLES.index(role) < ROLES.index(each.role) for role in ROLES]
        assert each.method == "GET" or each.role != "viewer" or each.rule == "/what-if"


def test_tokens_name_the_actor_are_not_stored_and_can_be_revoked(service, client, run):
    kb = ["--kb", service.kb.path]
    run("account", "add", "shift-a", "--role", "technician", *kb, input=f"{PASSWORD}\n{PASSWORD}\n")
    token = run("account", "token", "shift-a", *kb).stdout.strip()
    client.post("/api/diagnoses", json=GRINDING, headers={"Authorization": f"Bearer {token}"})
    client.post("/api/cases/1/note", json={"note": "heard it"}, auth=("any", token))
    assert service.kb.cases.history(1)[-1].by == "shift-a"
    stored = b"".join(path.read_bytes() for path in service.kb.path.parent.glob("plant.kb*") if path.is_file())
    assert (token.encode() in stored, PASSWORD.encode() in stored, b"shift-a" in stored) == (False, False, True)
    run("account", "revoke", "shift-a", *kb)
    assert client.get("/api/cases", auth=("any", token)).status_code == 401
    assert run("account", "list", *kb).stdout.split() == ["technician", "shift-a"]
    run("account", "remove", "shift-a", *kb)
    assert "no account" in run("account", "token", "shift-a", *kb, status=1).stderr


def test_accounts_as_people_type_them(service, client, run):
    kb = ["--kb", service.kb.path]
    run("account", "add", "ann ", "--role", "Engineer", *kb, input=f"{PASSWORD}\n{PASSWORD}\n")
    assert log_in(client, "ann", PASSWORD).status_code == 303
    assert run("account", "list", *kb).output == "engineer    ann\n"
    assert "lets anyone act as an engineer" in run("account", "remove", "Ann ", *kb).stderr


def test_a_mistyped_knowledge_base_is_noticed(run, tmp_path):
    kb = ["--kb", tmp_path / "plnat.kb"]
    for command in ("token", "revoke", "remove"):
        assert "no such knowledge base" in run("account", command, "ann", *kb, status=1).stderr
    assert list(tmp_path.iterdir()) == []
    assert "no such knowledge base" in run("account", "add", "ann", "--role", "viewer", "--no-password", *kb).stderr


def test_logging_in_and_out(service, client):
    service.kb.accounts.put("planner", "viewer", PASSWORD)
    assert client.get("/").location == "/login?next=/"
    assert client.post("/login", data={"name": "planner", "password": PASSWORD}).status_code == 403  # no CSRF token
    assert 'value="planner"' in log_in(client, "planner", "wrong").text
    answer = log_in(client, "Planner", PASSWORD, "/login?next=//elsewhere.example")
    assert (answer.location, "HttpOnly" in answer.headers["Set-Cookie"], client.get("/").status_code) == (
        "/",
        True,
        200,
    )
    token = client.get_cookie("ontodbn_login").value
    log_in(client, "", "", "/logout")
    assert service.kb.accounts.holder(token) is None


def test_failed_logins_are_capped(service, client):
    service.kb.accounts.put("planner", "viewer", PASSWORD)
    statuses = [log_in(client, "planner", password).status_code for password in ["wrong"] * 10 + [PASSWORD]]
    assert statuses == [403] * 10 + [429]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 400),
        ({"Host": "localhost.example"}, 400),
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000", "Sec-Fetch-Site": "same-origin"}, 201),
    ],
)
def test_host_and_origin_are_checked(client, headers, status):
    answer = client.post("/api/diagnoses", json=GRINDING, headers=headers)
    assert (answer.status_code, "default-src 'none'" in answer.headers["Content-Security-Policy"]) == (status, True)


def test_users_text_stays_text(service, client):
    text = "x'); DROP TABLE event; -- \" } <script>\r\nSet-Cookie: a=b \0 水"
    client.post("/api/diagnoses", json=GRINDING)
    client.post("/api/cases/1/close", json={"outcome": "different", "note": text})
    assert client.get("/api/cases/1/history").json[-1]["note"] == text
    assert service.kb.query("SELECT ?note { [] odb:eventKind 'closed' ; rdfs:comment ?note }") == [{"note": text}]
    assert client.get("/api/cases", query_string={"asset": text, "status": "all"}).json["total"] == 0
